"""Several folders, a lone file, two editors, and the ways in which the server ends."""

import asyncio
import signal
import threading

import pytest
from lsprotocol import types

from tests.lsp.conftest import PLUGIN
from tests.support.files import git_init, write
from tests.support.processes import alive, ended
from tests.support.service import call, reply, say, text_of


async def long_command(editor, service):
    """Starts a command that never ends, and returns its process id."""
    service.script(call("Bash", command="echo run >> runs; echo pid $$; exec sleep 600"))
    await editor.command("prompt", text="Run the long thing")
    (output, *_) = await editor.until(lambda: editor.of_type("toolOutput"))
    return int(output["text"].split()[1])


async def test_each_folder_has_its_own_conversation_and_may_come_and_go(launch, service, project):
    write(
        project, {"one/CLAUDE.md": "Rule one.", "one/a.py": "", "two/CLAUDE.md": "Rule two.", "two/b.py": ""}
    )
    editor = await launch("vscode", PLUGIN, folders=[project / "one"])
    editor.change_folders(added=[project / "two"])
    first, second = editor.open(project / "one/a.py"), editor.open(project / "two/b.py")
    await editor.ask("About the first", uri=first.uri)
    editor.focus(second)
    await editor.until(lambda: editor.status["folder"] == "two")
    await editor.ask("About the second")
    sent = text_of(service.requests[1])
    assert "Rule two." in sent
    assert "Rule one." not in sent
    assert "About the first" not in sent
    assert [event["root"] for event in editor.of_type("turnEnd")] == [
        str(project / "one"),
        str(project / "two"),
    ]

    service.script(say("A reply that never ends", hold=threading.Event()))
    await editor.command("prompt", text="More")
    await asyncio.to_thread(service.holding.wait, 60)
    editor.change_folders(removed=[project / "two"])
    assert await asyncio.to_thread(service.hung_up.wait, 60)
    await editor.until(lambda: editor.status["folder"] == "one")


@pytest.mark.parametrize("in_git", [True, False])
async def test_a_lone_file_is_seen_from_its_repository_or_its_folder(launch, service, project, in_git):
    write(project, {"src/a.py": "", "src/CLAUDE.md": "Near rule."})
    if in_git:
        git_init(project)
    editor = await launch(plugin=PLUGIN, folders=[])
    buffer = editor.open(project / "src/a.py")
    await editor.ask("Hello", uri=buffer.uri)
    assert editor.status["root"] == str(project if in_git else project / "src")
    assert "Near rule." in text_of(service.requests[0])


async def test_two_editors_on_one_project_keep_their_conversations_and_chats_apart(launch, service):
    editors = {"Helix": await launch("helix"), "Neovim": await launch("neovim")}
    for number in range(3):
        await asyncio.gather(*(editor.ask(f"From {name} {number}") for name, editor in editors.items()))
    for request in service.requests:
        assert ("From Helix" in text_of(request)) != ("From Neovim" in text_of(request))
    assert all("0" in text_of(request["messages"][0]) for request in service.requests)
    assert editors["Helix"].chat.path != editors["Neovim"].chat.path


async def test_changed_editor_settings_apply_at_once(launch):
    editor = await launch("vscode", PLUGIN)
    settings = {"lspAgent": {"contextWindow": 64_000}}
    editor.workspace_did_change_configuration(types.DidChangeConfigurationParams(settings=settings))
    await editor.until(lambda: editor.status and editor.status["context"]["window"] == 64_000)


async def test_cancelling_the_progress_stops_the_command(launch, service):
    editor = await launch("vscode", PLUGIN, free=True)
    command = await long_command(editor, service)
    (token,) = await editor.until(lambda: [token for token, seen in editor.progress_reports.items() if seen])
    editor.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token=token))
    await editor.until(lambda: editor.turns and editor.status["state"] == "idle")
    assert not alive(command)


@pytest.mark.parametrize("how", ["shutdown", "end of input", "SIGTERM", "SIGKILL"])
async def test_however_the_server_ends_no_command_outlives_it_and_the_conversation_resumes(
    launch, service, project, how
):
    editor = await launch(plugin=PLUGIN, free=True)
    command = await long_command(editor, service)
    conversation = (await editor.until(lambda: editor.status))["conversation"]["id"]
    if how == "shutdown":
        await editor.shutdown_session()
    elif how == "end of input":
        editor.process.stdin.close()
    else:
        editor.process.send_signal(getattr(signal, how))
    assert await editor.process.wait() == (-signal.SIGKILL if how == "SIGKILL" else 0)
    await ended([command], seconds=10)

    editor = await launch(plugin=PLUGIN, free=True, options={"resume": ["unknown", conversation]})
    await editor.until(
        lambda: any(event["text"] == "Run the long thing" for event in editor.of_type("prompt"))
    )
    await editor.command("prompt", text="Go on")
    assert "Run the long thing" in text_of(await service.requested(2))
    assert (project / "runs").read_text() == "run\n"


async def test_a_long_write_shows_in_the_progress_of_an_editor_without_a_plugin(launch, service):
    service.script(reply(call("Write", file_path="long.py", content="x = 1\n" * 500), hold=threading.Event()))
    editor = await launch("helix")
    await editor.command("prompt", text="Write it")
    await editor.until(lambda: "Write long.py: " in str(editor.progress_reports))
