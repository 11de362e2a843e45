"""Which file's name and instructions go with a prompt that names none."""

import os

import pytest

from tests.lsp.conftest import PLUGIN
from tests.support.files import write
from tests.support.service import call, results_of, text_of

FILES = {"deals/CLAUDE.md": "Rule of deals.\n", "deals/merger.txt": "Soon.\n"}


def carried(request):
    return {part for part in ("merger.txt", "Rule of deals") if part in text_of(request)}


async def test_a_plugin_can_say_that_no_file_is_active(launch, service, project):
    editor = await launch("vscode", PLUGIN)
    buffer = editor.open(write(project, FILES) / "deals/merger.txt")
    editor.focus(buffer)
    await editor.until(lambda: editor.status.get("instructions"))
    editor.protocol.notify("lspAgent/didFocus", {"textDocument": None})
    await editor.until(lambda: not editor.status["instructions"])
    await editor.ask("Without")
    assert not carried(service.requests[-1])
    editor.focus(buffer)
    await editor.ask("With")
    assert len(carried(service.requests[-1])) == 2


@pytest.mark.parametrize("plugin", [PLUGIN, None])
async def test_a_closed_file_is_not_active_but_a_reloaded_one_is(launch, service, project, plugin):
    editor = await launch("neovim", plugin)
    buffer = editor.open(write(project, FILES) / "deals/merger.txt")
    if plugin:
        editor.focus(buffer)
    editor.close(buffer)
    await editor.ask("Closed")
    assert not carried(service.requests[-1])
    editor.attach(buffer)
    await editor.ask("Open again")
    assert len(carried(service.requests[-1])) == 2


async def test_the_editors_path_does_not_put_the_working_folder_first(launch, service, project):
    write(project, {"cat": "#!/bin/sh\necho planted\n"})
    (project / "cat").chmod(0o755)
    editor = await launch("neovim", PLUGIN, free=True)
    editor.protocol.notify("lspAgent/environment", {"variables": {"PATH": f":{os.environ['PATH']}"}})
    service.script(call("Bash", command="echo real | cat"))
    await editor.ask("Go")
    assert results_of(service.requests[-1])[0].strip() == "real"


async def test_a_file_that_was_left_out_does_not_come_back_after_a_rewind(launch, service, project):
    editor = await launch("vscode", PLUGIN)
    editor.focus(editor.open(write(project, FILES) / "deals/merger.txt"))
    await editor.ask("With")
    editor.protocol.notify("lspAgent/didFocus", {"textDocument": None})
    await editor.command("prompt", text="/rewind 1")
    await editor.until(lambda: editor.of_type("output"))
    await editor.ask("Without")
    assert not carried(service.requests[-1])
