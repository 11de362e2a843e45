"""What the LSP specification asks of a server, and the order of code actions."""

import asyncio
import json

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.support.editor import PATIENCE, Editor
from tests.support.files import write
from tests.support.service import text_of

MISTYPED = {"CLAUDE.md": "See @docs/stlye.md\n", "docs/style.md": "Be brief.\n"}


async def test_a_request_after_shutdown_is_invalid_even_while_the_server_closes(launch):
    editor = await launch("helix")
    closing = editor.send_raw(types.SHUTDOWN, b"null")
    for _ in ("meanwhile", "afterwards"):
        with pytest.raises(JsonRpcException) as refused:
            await editor.command("context")
        assert refused.value.code == types.ErrorCodes.InvalidRequest
        await closing
    editor.exit(None)
    assert await asyncio.wait_for(editor.process.wait(), PATIENCE) == 0


async def test_free_fixes_come_first_and_paid_ones_claim_no_rank(launch, project):
    write(project, MISTYPED | {"a.py": "x = 1  # AI: rename\n"})
    editor = await launch("helix")
    for name, word in (("a.py", "x"), ("CLAUDE.md", "stlye")):
        buffer = editor.open(project / name)
        problem = types.Diagnostic(range=buffer.range_of(word), message="Wrong")
        actions = await editor.actions(buffer, word, diagnostics=[problem])
        paid = [action for action in actions.values() if action.title.startswith("Agent: ")]
        assert actions["Fix"] in paid
        assert not [action for action in paid if action.is_preferred or action.diagnostics]
    assert next(iter(actions.values())).edit


async def test_a_client_without_literals_gets_commands_that_do_the_same(
    launch, service, project, monkeypatch
):
    initialize = Editor.initialize_session

    def without_literals(editor, params):
        params.capabilities.text_document.code_action = None
        return initialize(editor, params)

    monkeypatch.setattr(Editor, "initialize_session", without_literals)
    write(project, MISTYPED)
    editor = await launch("helix")
    assert editor.offered.code_action_provider is True
    buffer = editor.open(project / "CLAUDE.md")

    async def offered():
        cursor = {"line": 0, "character": 12}
        place = {"textDocument": {"uri": buffer.uri}, "range": {"start": cursor, "end": cursor}}
        params = json.dumps(place | {"context": {"diagnostics": []}}).encode()
        found = await editor.send_raw(types.TEXT_DOCUMENT_CODE_ACTION, params)
        assert {action["command"] for action in found} <= set(
            editor.offered.execute_command_provider.commands
        )
        return {action["title"]: types.Command(**action) for action in found}

    outdated = next(iter((await offered()).values()))
    editor.type(buffer, "More.\n")
    await editor.run(outdated)
    await editor.until(lambda: any("Choose it again" in text for text in editor.said))
    commands = await offered()
    await editor.run(next(iter(commands.values())))
    await editor.until(lambda: buffer.text == "See @docs/style.md\nMore.\n")
    await editor.run(commands["Agent: Explain"])
    assert "See @docs/style.md" in text_of(await service.requested(1))
