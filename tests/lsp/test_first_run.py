"""An editor with no folder open, or no API key that works."""

from pathlib import Path

import pytest
from pygls.exceptions import JsonRpcException

from tests.lsp.conftest import PLUGIN
from tests.support.files import git_init, write

KEY_BOX = PLUGIN | {"apiKey": True}


@pytest.mark.parametrize("dotfiles_in_git", [False, True])
async def test_the_home_folder_is_no_project_until_it_is_opened_as_one(launch, service, dotfiles_in_git):
    home = write(Path.home(), {"notes.md": "Notes\n", ".claude/CLAUDE.md": "Be brief.\n", "tool/a.py": ""})
    if dotfiles_in_git:
        git_init(home)
    editor = await launch("vscode", PLUGIN, folders=[])
    editor.protocol.notify("lspAgent/didFocus", {"textDocument": None})
    for name in ["notes.md", ".claude/CLAUDE.md"]:
        editor.focus(buffer := editor.open(home / name))
        assert not await editor.actions(buffer)
        assert not await editor.hover(buffer, "e")
        with pytest.raises(JsonRpcException, match="Open a project's folder"):
            await editor.command("prompt", text="Hello", uri=buffer.uri)
    assert not editor.statuses
    assert not service.requests

    editor.focus(editor.open(home / "tool/a.py"))
    await editor.until(lambda: editor.status.get("root") == str(home / "tool"))
    editor.change_folders(added=[home])
    await editor.ask("Hello", root=str(home))
    assert editor.of_type("turnEnd")[-1]["root"] == str(home)


@pytest.mark.parametrize(
    ("plugin", "key", "ending"),
    [
        (KEY_BOX, "", "needs an API key."),
        (KEY_BOX, "wrong", "refused the API key. It may be mistyped or revoked."),
        (PLUGIN, "wrong", "revoked. Set ANTHROPIC_API_KEY, and start the editor again."),
    ],
)
async def test_a_missing_or_refused_key_is_told_in_brief(launch, monkeypatch, plugin, key, ending):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    editor = await launch("vscode", plugin)
    await editor.ask("Hello")
    (notice,) = [each for each in editor.of_type("notice") if each["topic"] == "credentials"]
    assert notice["text"].endswith(ending)
    assert len(notice["text"]) < 130


async def test_an_editor_is_not_told_to_ask_for_a_key_that_would_not_be_used(launch, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "wrong")
    editor = await launch("vscode", KEY_BOX)
    await editor.ask("Hello")
    (notice,) = [each for each in editor.of_type("notice") if each["level"] == "error"]
    assert notice["topic"] == ""
    assert "ANTHROPIC_AUTH_TOKEN" in notice["text"]
