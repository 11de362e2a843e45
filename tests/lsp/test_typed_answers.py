"""A prompt that is typed while a question waits answers it."""

import json

import pytest

from tests.extensions.guarding import specific, waiting_for
from tests.lsp.conftest import PLUGIN
from tests.lsp.test_going_back import edit, slash
from tests.support.files import write
from tests.support.questions import DATABASE, ask
from tests.support.service import call, reply, results_of
from tests.support.settings import configure, hook
from tests.support.subagents import delegate, requests_of_worker, script_both, worker


def create(name):
    return call("Write", file_path=name, content="x\n")


@pytest.fixture
async def editor(launch):
    return await launch("vscode", PLUGIN)


async def reply_to(editor, number, text, **fields):
    question = await editor.question(number)
    await editor.command("prompt", **{"text": text, "answers": question["id"]} | fields)


async def ended(editor):
    return (await editor.until(lambda: editor.of_type("turnEnd")))[0]


def summaries(editor):
    return [event["summary"] for event in editor.of_type("answered")]


def last_message(service):
    return json.dumps(service.requests[-1]["messages"][-1])


async def test_yes_allows_no_denies_and_other_words_are_feedback(editor, service, project):
    service.script(create("a"), create("b"), create("c"), reply(create("d"), create("e")), ask(DATABASE))
    await editor.command("prompt", text="Go", id="go")
    await reply_to(editor, 1, "Yes.", id="1", answers=None)
    await reply_to(editor, 2, "no", id="2")
    await reply_to(editor, 3, "yes, but call it z", id="3")
    await reply_to(editor, 4, "all", id="4")
    await reply_to(editor, 5, "2", id="5")
    assert (await ended(editor))["prompts"] == ["go", "1", "2", "3", "4", "5"]
    assert summaries(editor) == [
        "Allowed",
        "Denied",
        "Denied: yes, but call it z",
        "Allowed both edits",
        "SQLite",
    ]
    assert [name for name in "abcde" if (project / name).exists()] == ["a", "d", "e"]
    assert "call it z" in results_of(service.requests[3])[0] and len(editor.of_type("prompt")) == 1


async def test_a_yes_for_something_else_approves_nothing(editor, service, project):
    service.script(create("a"), create("b"))
    await editor.command("prompt", text="Go")
    first = await editor.question()
    await reply_to(editor, 1, "no")
    await reply_to(editor, 2, "yes", answers=first["id"])
    await reply_to(editor, 2, "yes", answers=False)
    await reply_to(editor, 2, "yes", codeAction=True)
    await slash(editor, "/help")
    assert summaries(editor) == ["Denied"] and not (project / "b").exists()
    assert [event["text"] for event in editor.of_type("prompt") if event["queued"]] == ["yes", "yes"]


async def test_a_yes_that_was_meant_for_a_withdrawn_question_is_queued(launch, service, home, project):
    approves = f"{waiting_for('[ -e ~/go ]')}; {specific(decision={'behavior': 'allow'})}"
    configure(home, hooks={"PermissionRequest": [hook(approves, "Bash")]})
    service.script(reply(call("Bash", command="touch a"), create("b")))
    editor = await launch("vscode", PLUGIN)
    await editor.command("prompt", text="Go")
    await editor.question()
    write(home, {"go": ""})
    await reply_to(editor, 2, "yes", answers=None)
    await editor.until(lambda: any("was queued" in event["text"] for event in editor.of_type("notice")))
    assert summaries(editor) == ["Cancelled"] and not (project / "b").exists()


@pytest.mark.parametrize(("text", "summary"), [("yes", "Allowed"), ("Do it like this", "Denied")])
async def test_what_is_attached_reaches_the_model(editor, service, text, summary):
    service.script(create("a"))
    await editor.command("prompt", text="Go", id="go")
    await reply_to(editor, 1, text, id="1", attachments=[{"label": "Log", "text": "the pasted log"}])
    assert (await ended(editor))["prompts"] == ["go", "1"] and summaries(editor) == [summary]
    assert "the pasted log" in last_message(service) and text in last_message(service)


async def test_the_words_do_not_get_past_a_hook_on_prompts(launch, service, home):
    configure(home, hooks={"UserPromptSubmit": [hook("if grep -q hunter2; then exit 2; fi")]})
    service.script(create("a"))
    editor = await launch("vscode", PLUGIN)
    await editor.command("prompt", text="Go")
    await reply_to(editor, 1, "Use the key hunter2")
    await ended(editor)
    assert summaries(editor) == ["Denied"] and "hunter2" not in json.dumps(service.requests)


async def test_words_for_a_subagents_question_reach_both_agents(launch, service, project):
    worker(project)
    script_both(service, [delegate()], [create("a")])
    editor = await launch("vscode", PLUGIN)
    await editor.command("prompt", text="Go")
    await reply_to(editor, 1, "Leave the files alone")
    await ended(editor)
    assert "Leave the files alone" in results_of(requests_of_worker(service)[-1])[0]
    assert "Leave the files alone" in last_message(service)


async def test_only_a_plain_answer_decides_on_trust(launch, service, project):
    write(project, {".claude/settings.json": json.dumps({"permissions": {"allow": ["Bash"]}})})
    editor = await launch("vscode", PLUGIN)
    await editor.command("prompt", text="Go")
    assert (await editor.question())["kind"] == "trust"
    await reply_to(editor, 1, "Fix the bug")
    await reply_to(editor, 1, "yes", answers=None)
    await slash(editor, "/help")
    assert summaries(editor) == []
    await reply_to(editor, 1, "yes", id="1")
    await editor.until(lambda: any("1" in end["prompts"] for end in editor.of_type("turnEnd")))
    assert summaries(editor) == ["Trusted"]


async def test_words_stop_a_command_that_waits_for_a_save_and_feedback_is_not_lost(launch, service, project):
    write(project, {"a.txt": "a\n"})
    editor = await launch("vscode", PLUGIN, free=True)
    editor.type(editor.open(project / "a.txt"), "typed")
    service.script(call("Bash", command="touch b"), call("Bash", command="touch c"))
    await editor.command("prompt", text="Go")
    await reply_to(editor, 1, "Wait, not that")
    await editor.command("answer", id=(await editor.question(2))["id"], choice="allow", feedback="Then lint")
    await ended(editor)
    assert not (project / "b").exists() and (project / "c").exists()
    assert "Wait, not that" in json.dumps(service.requests[1]) and "Then lint" in last_message(service)


async def test_an_answer_outside_a_turn_has_its_own_end(launch, service, project):
    write(project, {"a.txt": "a\n"})
    editor = await launch("vscode", PLUGIN, free=True)
    buffer = editor.open(project / "a.txt")
    service.script(edit("a\n", "one two\n"))
    await editor.ask("Go")
    editor.type(buffer, "mine ", at=4)
    await editor.command("revert")
    await reply_to(editor, 1, "no", id="1")
    await editor.until(lambda: editor.of_type("turnEnd")[-1]["prompts"] == ["1"])
    assert "mine" in buffer.text


async def test_an_amended_proposal_goes_with_a_typed_answer(editor, service, project):
    service.script(create("a"), create("b"))
    await editor.command("prompt", text="Go")
    await reply_to(editor, 1, "yes", amended="mine\n")
    await reply_to(editor, 2, "more like this", amended="a sketch\n")
    await ended(editor)
    assert (project / "a").read_text() == "mine\n"
    assert "a sketch" in last_message(service)
