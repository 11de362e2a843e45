"""Revert, rewind and undo with open buffers, through the protocol."""

import asyncio
import os

import pytest

from tests.lsp.conftest import PLUGIN
from tests.support.files import git, git_init, write
from tests.support.service import call, text_of
from tests.support.subagents import delegate, script_both, worker

TEXT = "".join(f"line {n}\n" for n in range(10))


def edit(old, new, name="a.txt"):
    return call("Edit", file_path=name, old_string=old, new_string=new)


async def slash(editor, text):
    """The command's output, or the notice of its failure."""
    seen = len(editor.events)
    await editor.command("prompt", text=text)
    return await answer_after(editor, seen)


async def answer_after(editor, seen):
    def answers():
        return [e for e in editor.events[seen:] if e["type"] == "output" or e.get("level") == "error"]

    return (await editor.until(answers))[0]


async def under_review(editor, count):
    def hunks():
        return [hunk for review in editor.reviews[-1:] for file in review["files"] for hunk in file["hunks"]]

    await editor.until(lambda: editor.reviews and len(hunks()) == count)
    return hunks()


@pytest.fixture
async def editor(launch, project):
    git_init(write(project, {"a.txt": TEXT}))
    return await launch("vscode", PLUGIN | {"reload": True}, free=True)


async def restarted(launch, editor, kill=False):
    conversation = (await editor.until(lambda: editor.status))["conversation"]["id"]
    if kill:
        editor.process.kill()
    else:
        await editor.shutdown_session()
    await editor.process.wait()
    return await launch("vscode", PLUGIN, free=True, options={"resume": [conversation]})


async def test_unsaved_typing_is_asked_about_and_comes_back_after_a_restart(editor, launch, service, project):
    service.script(call("Write", file_path="new.txt", content=TEXT))
    await editor.ask("Go")
    buffer = editor.open(project / "new.txt")
    editor.type(buffer, "mine\n", at=7)
    typed = buffer.text
    for number, choice in enumerate(("deny", "allow"), 1):
        seen = len(editor.events)
        await editor.command("prompt", text="/revert")
        question = await editor.question(number)
        assert "unsaved typing in new.txt" in question["title"]
        assert (buffer.text, buffer.path.read_text()) == (typed, TEXT)
        await editor.command("answer", id=question["id"], choice=choice)
        told = (await answer_after(editor, seen))["text"]
    assert told == "Reverted 1 change in 1 file.\n\nDeleted new.txt."
    assert not buffer.path.exists()
    editor = await restarted(launch, editor)
    assert "Restored new.txt." in (await slash(editor, "/undo"))["text"]
    assert buffer.path.read_text() == typed
    await under_review(editor, 1)


async def test_hunks_stay_across_turns_and_a_crash_until_kept_or_committed(editor, launch, service, project):
    for line in ("line 1", "line 4", "line 7"):
        service.script(edit(line, "agent"))
        await editor.ask("Go")
    first, *others = await under_review(editor, 3)
    await editor.command("keep", hunk=first["id"])
    assert await under_review(editor, 2) == others
    editor = await restarted(launch, editor, kill=True)
    assert await under_review(editor, 2) == others
    whole = (project / "a.txt").read_text()
    git_init(write(project, {"a.txt": whole.replace("6\nagent", "6\nline 7")}))
    write(project, {"a.txt": whole})
    assert "1 change in 1 file" in (await slash(editor, "/changes"))["text"]
    await slash(editor, "/revert")
    assert (project / "a.txt").read_text() == whole.replace("6\nagent", "6\nline 7")


async def test_an_old_button_does_not_act_on_newer_work(editor, service, project):
    service.script(edit("line 1", "first"))
    await editor.ask("One")
    keep, revert = (await slash(editor, "/changes"))["offers"]
    assert revert["title"] == "Revert all (1 change in 1 file)"
    [rewind] = (await slash(editor, "/rewind"))["offers"]
    service.script(edit("line 5", "second"))
    await editor.ask("Two")
    both = (project / "a.txt").read_text()
    for button in (keep, revert):
        fresh = await slash(editor, button["text"])
        assert fresh["text"].startswith("Nothing was done")
        assert (project / "a.txt").read_text() == both
    [undo] = (await slash(editor, fresh["offers"][1]["text"]))["offers"]
    assert (project / "a.txt").read_text() == TEXT
    await slash(editor, undo["text"])
    assert "undone already" in (await slash(editor, undo["text"]))["text"]
    assert (project / "a.txt").read_text() == both
    assert "before: One" in (await slash(editor, rewind["text"]))["text"]


async def test_a_rewind_restores_the_disk_beneath_an_unsaved_buffer(editor, service, project):
    buffer = editor.open(project / "a.txt")
    service.script(edit("line 1", "agent"))
    await editor.ask("Go")
    editor.type(buffer, "mine\n")
    assert "Restored a.txt." in (await slash(editor, "/rewind 1"))["text"]
    assert (buffer.text, buffer.path.read_text()) == (TEXT + "mine\n", TEXT)
    await slash(editor, "/undo")
    edited = TEXT.replace("line 1", "agent")
    assert (buffer.text, buffer.path.read_text()) == (edited + "mine\n", edited)


async def test_a_revert_in_an_unsaved_buffer_says_that_the_disk_is_unchanged(editor, service, project):
    buffer = editor.open(project / "a.txt")
    service.script(edit("line 1", "agent"))
    await editor.ask("Go")
    editor.type(buffer, "mine\n")
    told = (await slash(editor, "/revert"))["text"]
    assert "Changed in the editor only: a.txt." in told and "Restored" not in told
    assert buffer.text == TEXT + "mine\n"


async def test_a_rewind_restores_the_disk_in_an_editor_that_cannot_save(launch, service, project):
    write(project, {"a.txt": TEXT})
    editor = await launch("helix", free=True)
    buffer = editor.open(project / "a.txt")
    service.script(edit("line 1", "agent"))
    await editor.ask("Go")
    editor.save(buffer)
    await editor.command("prompt", text="/rewind 1")
    await editor.until(lambda: any("Restored a.txt" in text for text in editor.said))
    assert (buffer.text, buffer.path.read_text()) == (TEXT, TEXT)


@pytest.mark.parametrize("command", ["/revert", "/rewind 1"])
async def test_bytes_that_the_editor_tidied_on_saving_come_back(editor, service, project, command):
    original = b"line 0\r\nline 1\nline 2"
    buffer = editor.open(write(project, {"a.txt": original}) / "a.txt", text="line 0\nline 1\nline 2\n")
    service.script(edit("line 1", "agent"))
    await editor.ask("Go")
    assert buffer.path.read_bytes() == b"line 0\nagent\nline 2\n"
    await slash(editor, command)
    assert buffer.path.read_bytes() == original


@pytest.mark.parametrize("name", [".env", "private/notes.txt", "plain.txt"])
async def test_what_the_user_types_into_a_secret_is_not_quoted(launch, service, project, name):
    rules = {"allow": [f"Edit({name})"]}
    editor = await launch("vscode", PLUGIN, options={"settings": {"permissions": rules}})
    service.script(call("Write", file_path=name, content="KEY=placeholder\n"))
    await editor.ask("Go")
    write(project, {".claude/settings.json": '{"permissions": {"deny": ["Read(private/**)"]}}'})
    editor.type(editor.open(project / name), "walrus", at=4, over=11)
    await editor.ask("Next")
    sent = text_of(service.requests[-1])
    assert f"The user edited your change to {name}" in sent
    assert ("walrus" in sent) == (name == "plain.txt")


async def test_typing_that_is_saved_at_once_during_a_command_is_the_users(editor, service, project):
    buffer = editor.open(project / "a.txt")
    os.mkfifo(gate := project.parent / "gate")
    service.script(call("Bash", command=f"echo began; cat {gate}; echo x > made"))
    await editor.command("prompt", text="Go")
    await editor.until(lambda: editor.of_type("toolOutput"))
    editor.type(buffer, "mine\n", report=False)
    buffer.path.write_text(buffer.text)
    editor.save(buffer)
    await editor.request("lspAgent/commands")
    await asyncio.to_thread(gate.write_text, "")
    await editor.until(lambda: editor.turns)
    assert (await slash(editor, "/revert"))["text"].split("\n\n") == [
        "Reverted 1 change in 1 file.",
        "Deleted made.",
        "Changes that commands made outside the project or to git-ignored build output are not reverted.",
    ]


@pytest.mark.parametrize("writes", [True, False])
async def test_a_command_that_was_running_at_a_crash_is_named(editor, launch, service, project, writes):
    command = "echo more >> a.txt; echo begun; sleep 300" if writes else "cat a.txt pipe"
    os.mkfifo(project / "pipe")
    service.script(edit("line 1", "agent"), call("Bash", command=command))
    await editor.command("prompt", text="Go")
    await editor.until(lambda: any(event["type"] == "toolOutput" for event in editor.events))
    editor = await restarted(launch, editor, kill=True)
    await under_review(editor, 1)
    told = (await slash(editor, "/revert"))["text"]
    warnings = [event["text"] for event in editor.events if event.get("level") == "warning"]
    assert (project / "a.txt").read_text() == TEXT + "more\n" * writes
    assert len(warnings) == 2 * writes
    for words in (f"could record what `{command}` did", "a.txt changed after that command began"):
        assert sum(words in text for text in warnings) == writes
    assert ("not restored: the server was killed" in told) == writes


async def test_the_users_commands_do_not_run_after_a_crash(editor, launch, service, project):
    await editor.command("prompt", text="!echo once | tee -a log; sleep 300")
    await editor.until(lambda: any(event["type"] == "toolOutput" for event in editor.events))
    await editor.command("prompt", text="!touch made")
    await editor.until(lambda: any(event.get("queued") for event in editor.events))
    editor = await restarted(launch, editor, kill=True)
    await editor.ask("Go on")
    assert "never ran" in text_of(service.requests[-1]) and not (project / "made").exists()
    assert (project / "log").read_text() == "once\n"


async def test_a_background_subagents_command_at_a_crash_is_named_once(editor, launch, service, home):
    worker(home, "background: true")
    script_both(service, [delegate()], [call("Bash", command="echo more >> a.txt; echo begun; sleep 300")])
    await editor.command("prompt", text="Go")
    await editor.until(lambda: any(event["type"] == "toolOutput" for event in editor.events))
    await editor.until(lambda: any("Waiting for the" in event.get("text", "") for event in editor.events))
    editor = await restarted(launch, editor, kill=True)
    await editor.ask("Next")
    assert "not restored: the server was killed" in (await slash(editor, "/rewind 2"))["text"]
    warnings = [event["text"] for event in editor.events if event.get("level") == "warning"]
    assert sum("could record what `echo more" in text for text in warnings) == 1


async def test_a_fresh_start_says_how_many_uncommitted_hunks_wait(editor, launch, service, project):
    service.script(edit("line 1", "agent"), call("Write", file_path="new.txt", content=TEXT))
    await editor.ask("Go")
    await editor.shutdown_session()
    git(project, "commit", "--quiet", "--all", "--message", "Take the edit")
    editor = await launch("vscode", PLUGIN, free=True)
    [notice] = await editor.until(lambda: [e for e in editor.events if e.get("topic") == "review"])
    assert notice["text"].startswith("The last conversation has 1 change in 1 file still to review.")
    await slash(editor, notice["offers"][0]["text"])
    [hunk] = await under_review(editor, 1)
    assert hunk["added"] == TEXT.splitlines()


@pytest.mark.parametrize("in_background", [False, True])
async def test_a_buffer_that_we_update_and_save_is_not_the_users_save(
    launch, service, project, in_background
):
    git_init(write(project, {"a.txt": TEXT}))
    editor = await launch("vscode", PLUGIN, free=True)
    buffer = editor.open(project / "a.txt")
    wait = [call("BashOutput", id="1", wait=60)] * in_background
    service.script(call("Bash", command="echo more >> a.txt", run_in_background=in_background), *wait)
    await editor.ask("Go")
    assert buffer.text == TEXT + "more\n"
    await slash(editor, "/rewind 1")
    assert buffer.path.read_text() == TEXT
