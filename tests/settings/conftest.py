import pytest

from tests.support.settings import configure


@pytest.fixture
def managed(tmp_path, monkeypatch):
    """Writes a file in the organisation's folder."""
    folder = tmp_path / "managed"
    for module in ("settings.source", "instructions.walk"):
        monkeypatch.setattr(f"lsp_agent.{module}.managed_folder", lambda: folder)
    return lambda name="managed-settings.json", **values: configure(folder, name, **values)
