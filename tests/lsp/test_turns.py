"""What a chat is told of a whole turn: its changes, its checks, its end, and the way back to before it."""

import threading

import pytest
from pygls.exceptions import JsonRpcException

from tests.lsp.conftest import PLUGIN
from tests.lsp.test_going_back import TEXT, edit, restarted, slash
from tests.support.files import git_init, write
from tests.support.service import call, http_error, say

NO_PRINT = "rule: No print.\npaths: ['*.py']\nforbid_text: 'print\\('\n"
NO_TODO = "rule: No TODO.\npaths: ['*.py']\nforbid_text: TODO\n"
NO_VAR = "rule: No var.\npaths: ['*.js']\nforbid_text: 'var '\n"


@pytest.fixture
async def editor(launch, project):
    git_init(write(project, {"a.txt": TEXT, "b.txt": "b\n", "c.txt": "c\n"}))
    return await launch("vscode", PLUGIN, free=True)


async def replayed(editor, *kinds):
    events = (await editor.request("lspAgent/transcript", {}))["events"]
    return [event for event in events if event["type"] in kinds]


async def ways_back(editor, prompt):
    return await editor.request("lspAgent/choices", {"command": "rewind", "prompt": prompt})


async def test_a_turn_ends_with_its_net_changes_also_after_a_restart(editor, launch, service):
    service.script(
        edit("line 1\n", "first\n"),
        edit("first\n", "one\nand a half\n"),
        call("Bash", command="printf 'x\\ny\\n' > new.txt; rm b.txt; echo x > temporary"),
        call("Bash", command="rm temporary"),
        call("Move", source="c.txt", destination="d.txt"),
        "Done.",
        "Hello.",
    )
    await editor.ask("Change things")
    await editor.ask("Say hello")
    assert [end["changes"] for end in editor.of_type("turnEnd")] == ["4 files, +4 −2", ""]
    editor = await restarted(launch, editor)
    events = await replayed(editor, "prompt", "pastTurn", "turnEnd")
    assert [event["type"] for event in events] == ["prompt", "pastTurn", "prompt"]
    assert (events[1]["outcome"], events[1]["changes"]) == ("done", "4 files, +4 −2")
    assert not editor.of_type("turnEnd")


async def test_the_status_counts_the_changes_that_are_not_reviewed(editor, service):
    service.script(edit("line 1\n", "one\n"), edit("line 8\n", "eight\n"), "Done.")
    await editor.ask("Go")
    await editor.until(lambda: editor.status["unreviewed"] == 2)
    await editor.command("keep", hunk=editor.reviews[-1]["files"][0]["hunks"][0]["id"])
    await editor.until(lambda: editor.status["unreviewed"] == 1)
    await editor.command("revert")
    await editor.until(lambda: editor.status["unreviewed"] == 0)


async def test_a_turn_ends_with_the_state_of_the_checks_that_cover_its_files(editor, service, project):
    write(project / ".claude/checks", {"print.yml": NO_PRINT, "todo.yml": NO_TODO, "var.yml": NO_VAR})
    service.script(call("Write", file_path="a.py", content="x = 1\n"), "Done.")
    await editor.ask("Keep the rules")
    service.script(edit("line 1", "one"), "Done.")
    await editor.ask("Touch nothing that they cover")
    service.script(call("Bash", command="echo 'print(x)' >> a.py"), *["Done."] * 4)
    await editor.ask("Break one")
    states = ["Checks: 2 passed", "", "Checks: 1 broken, 1 passed"]
    assert [end["checks"] for end in editor.of_type("turnEnd")] == states
    *_, notice, end = await replayed(editor, "notice", "pastTurn")
    assert (end["checks"], end["broken"][0]["name"]) == (states[-1], "print")
    assert "No print." in notice["text"]


async def test_a_stopped_or_failed_reply_says_so_after_a_restart(editor, launch, service):
    hold = threading.Event()
    service.script(http_error(403, "Not for you"), edit("line 1", "one"), say("Half of a reply", hold=hold))
    await editor.ask("Fail")
    await editor.command("prompt", text="Go")
    await editor.until(lambda: editor.of_type("text"))
    editor = await restarted(launch, editor)
    hold.set()
    notice, *ends = await replayed(editor, "notice", "pastTurn")
    assert "Not for you" in notice["text"]
    assert [(end["outcome"], end["changes"]) for end in ends] == [
        ("error", ""),
        ("cancelled", "1 file, +1 −1"),
    ]


async def test_a_turn_that_a_crash_cut_off_is_drawn_as_stopped(launch, service, project):
    write(project, {"a.txt": TEXT})
    editor = await launch("vscode", PLUGIN)
    service.script([edit(f"line {n}", "changed") for n in (1, 5, 8)])
    await editor.command("prompt", text="Go")
    await editor.command("answer", id=(await editor.question())["id"], choice="allow")
    await editor.question(2)
    editor = await restarted(launch, editor, kill=True)
    (end,) = await editor.until(lambda: editor.of_type("pastTurn"))
    assert [each["state"] for each in editor.of_type("toolResult")] == ["done", "cancelled", "cancelled"]
    assert (end["outcome"], (project / "a.txt").read_text().count("changed")) == ("cancelled", 1)


@pytest.mark.parametrize("restart", [False, True])
async def test_rewinding_from_a_prompt_puts_it_back_in_the_box(editor, launch, service, project, restart):
    service.script("One.", edit("line 1", "one"), "Two.", "Three.")
    for text in ("First", "Second,\nin two lines", "Third"):
        await editor.ask(text)
    editor = await restarted(launch, editor) if restart else editor
    second = (await replayed(editor, "prompt") if restart else editor.of_type("prompt"))[1]["id"]
    both, _, code, *_ = await ways_back(editor, second)
    assert (both["title"], both["detail"]) == ("Rewind the chat and the code", "1 file changed since")
    await slash(editor, code["text"])
    assert ((project / "a.txt").read_text(), editor.of_type("draft")) == (TEXT, [])
    await slash(editor, both["text"])
    assert [draft["text"] for draft in editor.of_type("draft")] == ["Second,\nin two lines"]
    assert [prompt["text"] for prompt in await replayed(editor, "prompt")] == ["First"]
    assert await replayed(editor, "pastTurn") == []
    with pytest.raises(JsonRpcException, match="not part of this conversation"):
        await ways_back(editor, second)


async def test_a_change_of_mode_is_transient_and_has_plain_words(editor):
    output = await slash(editor, "/mode acceptEdits")
    assert (output["transient"], "acceptEdits" in output["text"]) == (True, False)
    await editor.until(lambda: editor.status and " · auto-accept edits · " in editor.status["line"])
    assert not (await slash(editor, "/status"))["transient"]
