"""What the chat file shows of calls, answers and turns."""

import random
import threading
from pathlib import Path

import pytest
from lsprotocol import types

from lsp_agent.api import events
from lsp_agent.lsp.plain.scrolling import FOLLOWED, padded, scrolling_edits, unpadded
from lsp_agent.lsp.plain.transcript import Transcript
from lsp_agent.lsp.plain.wrapping import WIDTH, wrapped
from tests.lsp.conftest import each_habit
from tests.lsp.test_plain_editors import open_chat
from tests.support.files import git_init, write
from tests.support.service import call, reply, say, text_of


def edit(name, old="1", new="2"):
    return call("Edit", file_path=name, old_string=old, new_string=new)


@each_habit
async def test_a_turn_shows_its_reads_edits_commands_and_summary(launch, service, project, profile):
    git_init(write(project, {"a.py": "top\nx = 1\n", "b.py": "y = 1\n"}))
    editor = await launch(profile)
    chat = await open_chat(editor)
    reads = reply(call("Read", file_path="a.py"), call("Read", file_path="b.py"))
    service.script(
        reads, edit("a.py", "1", "2\nz = 3"), call("Bash", command="seq 40; touch c; exit 3"), "Over."
    )
    await editor.command("prompt", text="Go")
    for number in (1, 2):
        await editor.question(number)
        await editor.until(lambda: "Code actions: Allow / " in chat.text)
        await editor.command("allow")
    await editor.until(lambda: "*2 files, +2 −1" in chat.text)

    rows = [line for line in chat.text.splitlines() if line.startswith("- ")]
    assert rows[:2] == ["- Read a.py, b.py", "- Edit a.py:2 · +2 −1 · Allowed"]
    assert len(rows) == 3 and rows[2].startswith("- ✗ ") and "exit 3" in rows[2]
    assert chat.text.count("  -x = 1\n  +x = 2\n  +z = 3\n") == 1
    assert "  39\n  40\n" in chat.text and "Question" not in chat.text
    params = types.DefinitionParams(text_document=chat.id, position=chat.range_of("Edit a.py").start)
    place = await editor.request(types.TEXT_DOCUMENT_DEFINITION, params)
    assert (place.uri, place.range.start.line) == ((project / "a.py").as_uri(), 1)


async def test_a_replys_edits_are_one_review_in_the_dialog_the_actions_and_the_chat(launch, service, project):
    names = ("a.py", "b.py", "c.py")
    write(project, {name: f"{name[0]} = 1\n" for name in names})
    editor = await launch("neovim")
    chat = await open_chat(editor)
    service.script(reply(*(call("Read", file_path=name) for name in names)), reply(*map(edit, names)))
    await editor.command("prompt", text="Go")
    await editor.question()
    (dialog,) = editor.dialogs
    assert "(1 of 3)" in dialog.message and "c.py +1 −1" in dialog.message
    assert "Allow all 3 edits" in [action.title for action in dialog.actions]
    await editor.until(lambda: "(1 of 3)" in chat.text and "+c = 2" in chat.text)
    assert "Allow: Edit a.py (1 of 3)" in await editor.actions(chat)
    await editor.choose(chat, "Allow all 3 edits")
    await editor.until(lambda: editor.turns)
    assert [(project / name).read_text()[-2] for name in names] == ["2"] * 3


async def test_the_chat_answers_a_question_and_a_held_write_is_no_failure(launch, service, project):
    write(project, {"db/CLAUDE.md": "Upper-case SQL."})
    editor = await launch("helix")
    chat = await open_chat(editor)
    create = call("Write", file_path="db/q.sql", content="select 1;\n")
    service.script(create, call("Bash", command="touch one"), call("Bash", command="touch two"))
    await editor.command("prompt", text="Go")
    for number, words in enumerate(("yes", "Not that one"), start=1):
        await editor.question(number)
        editor.type(chat, words)
        await editor.choose(chat, f"Send “{words}” as the answer")
    await editor.until(lambda: "Done." in chat.text)
    assert (project / "one").exists() and not (project / "two").exists()
    assert "Not that one" in text_of(service.requests[-1]["messages"][-1])
    assert "touch two · Denied: Not that one" in chat.text
    assert "- Write db/q.sql · " in chat.text and "✗" not in chat.text and "Upper-case" not in chat.text


async def test_a_draft_that_is_sent_while_the_chat_is_being_written_is_cleared(launch, service):
    editor = await launch("helix")
    chat = await open_chat(editor)
    editor.type(chat, "Second")
    (send,) = [each.command for title, each in (await editor.actions(chat)).items() if "Send" in title]

    def send_meanwhile(_):
        editor.before_edit = None
        params = types.ExecuteCommandParams(send.command, send.arguments)
        editor.workspace_execute_command(params)

    editor.before_edit = send_meanwhile
    service.default = lambda request: "Got both." if "Second" in text_of(request) else "Got one."
    await editor.command("prompt", text="First")
    await editor.until(lambda: "Got both." in chat.text)
    assert chat.text.count("Second") == 1


async def test_each_command_waits_for_the_users_own_save(launch, service, project):
    write(project, {"a.py": "x = 1\n"})
    editor = await launch("neovim", free=True)
    buffer = editor.open(project / "a.py")
    copy = [call("Bash", command=f"cp a.py seen{number}") for number in range(3)]
    service.script(edit("a.py"), copy[0], edit("a.py", "2", "3"), copy[1], edit("a.py", "3", "4"), copy[2])
    await editor.command("prompt", text="Go")
    for number in (1, 2):
        await editor.question(number)
        editor.save(buffer)
    await editor.question(3)
    await editor.command("allow")
    await editor.until(
        lambda: any(text.startswith("The agent cannot save files in this editor") for text in editor.said)
    )
    await editor.command("prompt", text="yes")
    await editor.until(lambda: any(text.startswith("Agent: Commands see only") for text in editor.said))
    assert [action.title for action in editor.dialogs[0].actions] == ["I will save", "Run without saving"]
    assert not [title for title in await editor.actions(buffer) if title.startswith(("Allow", "Save"))]
    await editor.choose(buffer, "Run without saving")
    await editor.until(lambda: editor.turns)
    assert [(project / f"seen{number}").read_text()[-2] for number in range(3)] == ["2", "3", "3"]


async def test_an_approved_plan_is_shown_once_and_a_rule_is_saved_in_plain_words(launch, service, project):
    editor = await launch("helix", options={"settings": {"permissions": {"defaultMode": "plan"}}})
    chat = await open_chat(editor)
    service.script(
        call("ExitPlanMode", plan="Add a file."), call("Write", file_path="a", content=""), "Over."
    )
    await editor.command("prompt", text="Go")
    await editor.until(lambda: "**Question:** Approve the plan" in chat.text)
    await editor.command("allow")
    await editor.question(2)
    await editor.choose(chat, "Always: any file in this project (save the rule)")
    await editor.until(lambda: "Over." in chat.text)
    assert chat.text.count("Add a file.") == 1
    assert "Edit(/**)" in (project / ".claude/settings.local.json").read_text()


async def test_a_plugin_that_cannot_save_is_not_offered_a_save(launch, service, project):
    write(project, {"a.py": "x = 1\n"})
    editor = await launch("vscode", {}, free=True)
    buffer = editor.open(project / "a.py")
    service.script(edit("a.py"), call("Bash", command="touch b"), edit("a.py", "2", "3"))
    service.script(call("Bash", command="touch c"))
    await editor.command("prompt", text="Go")
    assert (await editor.question())["buttons"] == [{"choice": "deny", "label": "Run without saving"}]
    editor.save(buffer)
    await editor.command("answer", id=(await editor.question(2))["id"], choice="allow")
    await editor.until(lambda: editor.turns)
    assert [each["summary"] for each in editor.of_type("answered")] == ["Saved", "Chose not to save"]
    assert (project / "c").exists()


async def test_a_rewind_returns_the_prompt_and_a_replay_says_what_was_stopped(launch, service):
    editor = await launch("helix")
    await editor.command("mode")
    await editor.until(lambda: any("accept" in text.lower() for text in editor.said))
    assert not editor.shown_documents
    chat = await open_chat(editor)
    service.script(say("A long reply.", hold=threading.Event()))
    await editor.command("prompt", text="First")
    await service.requested(1)
    await editor.command("cancel")
    await editor.until(lambda: editor.turns)
    await editor.ask("Second")
    editor.type(chat, "half typed")
    await editor.command("rewind", text="1")
    await editor.until(lambda: "-->\nSecond\n\n" in chat.text)
    assert chat.text.endswith("half typed") and "/mode" not in chat.text
    replay = chat.text.split("# Conversation")[1]
    assert "*Stopped.*" in replay and editor.turns == 2


async def test_what_the_user_types_in_a_row_that_changes_is_kept(launch, service):
    editor = await launch("helix")
    chat = await open_chat(editor)
    service.script(call("Bash", command="touch made"), "Made.")
    await editor.command("prompt", text="Go")
    await editor.until(lambda: "Code actions" in chat.text)
    editor.type(chat, "MY NOTE ", chat.text.index("Code actions"))
    await editor.command("allow")
    await editor.until(lambda: "Made." in chat.text)
    assert "MY NOTE" in chat.text


@pytest.mark.parametrize("seed", range(30))
def test_the_text_is_the_same_however_often_it_is_taken(seed):
    chance, often, once = random.Random(seed), Transcript(wrapped), Transcript(wrapped)
    running, written = [], ""
    for number in map(str, range(80)):
        kind, parent = chance.choice(["read", "read", "command"]), chance.choice([None, None, "sub"])
        event = chance.choice(
            [
                events.Text(chance.choice(["some words " * 5, "\n", "```\n"])),
                events.ToolCall(number, "Tool", f"Read {number}", parent, kind),
                events.ToolResult(
                    chance.choice(running or [""]), "", state=chance.choice(["done", "done", "failed"])
                ),
                events.Notice("Note", topic=chance.choice(["", "retry"])),
            ]
        )
        running = [*running[-1:], number] if isinstance(event, events.ToolCall) else running
        often.add(event)
        once.add(event)
        final, rest = often.take(Path())
        written += final
    assert written + rest == "".join(once.take(Path()))


@pytest.mark.parametrize("seed", range(30))
def test_scrolling_edits_give_the_text_and_keep_each_views_distance_from_the_end(seed):
    chance = random.Random(seed)
    lines = [chance.choice(["", "a", "bé", "a b"]) for _ in range(chance.randrange(200))]
    texts = ["\n".join(["Title", "", "x", *lines[: chance.randint(0, len(lines))]]) for _ in range(2)]
    old, new = map(padded, texts)
    assert [unpadded(old), unpadded(new)] == texts
    for centred in (True, False):
        text, edits = old, scrolling_edits(old, new, just_centred=centred)
        for each in reversed(edits):
            text = text[: each.start] + each.text + text[each.end :]
        assert text == new
    for distance in range(1, FOLLOWED):
        top = len(old.rsplit("\n", distance)[0]) + 1
        top += sum(len(each.text) - (each.end - each.start) for each in edits if each.start < top)
        assert new[top - 1 :].count("\n") == distance


def test_wrapping_keeps_the_words_and_leaves_code_and_tables_alone():
    long = "some words " * 20 + "end"
    kept = f"````\n```\n{long}\n````\n| {long} |"
    assert wrapped(kept) == kept
    for lead, indent in (("", ""), ("- ", "  "), ("> ", "> ")):
        first, *others = wrapped(f"{kept}\n{lead}{long}").removeprefix(f"{kept}\n").split("\n")
        assert max(map(len, [first, *others])) <= WIDTH
        assert " ".join([first, *(line.removeprefix(indent) for line in others)]) == lead + long
