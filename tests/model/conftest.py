import pytest

from lsp_agent.model import catalog, retries
from lsp_agent.model.client import Client
from lsp_agent.model.types import ModelRequest


@pytest.fixture
async def client():
    client = Client()
    yield client
    await client.close()


@pytest.fixture
def updates():
    return []


@pytest.fixture
def ask(client, updates, monkeypatch):
    """Sends a prompt, or whole messages, with no backoff between retries."""
    monkeypatch.setattr(retries, "FIRST_WAIT", 0)

    def ask(prompt="Hello", **changes):
        messages = [{"role": "user", "content": [{"type": "text", "text": prompt}]}]
        fields = {"model": catalog.DEFAULT, "system": "Be brief.", "tools": [], "max_tokens": 1000}
        return client.respond(ModelRequest(**{**fields, "messages": messages, **changes}), updates.append)

    return ask
