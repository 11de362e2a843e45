"""With no plugin, comments, a chat file and code actions reach everything."""

import threading

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.lsp.conftest import each_habit
from tests.support.files import write
from tests.support.service import call, say, text_of
from tests.support.subagents import delegate, script_both, worker

AUTOMATIC = types.CodeActionTriggerKind.Automatic


async def open_chat(editor):
    await editor.command("chat")
    return await editor.until(lambda: editor.chat)


async def test_an_ai_comment_is_the_first_action_and_runs_only_when_chosen(launch, service, project):
    write(project, {"db/q.sql": "select 1;\n", "db/CLAUDE.md": "Upper-case SQL."})
    editor = await launch("helix")
    buffer = editor.open(project / "db/q.sql")
    editor.type(buffer, "-- AI: add a limit\n", 0)
    editor.save(buffer)
    problem = types.Diagnostic(range=buffer.range_of("AI"), message="Spelling")
    assert next(iter(await editor.actions(buffer, 4, diagnostics=[problem]))) == "Run “add a limit”"
    assert list(await editor.actions(buffer, 4, trigger_kind=AUTOMATIC)) == ["Run “add a limit”"]
    assert not service.requests
    await editor.choose(buffer, "Run", 4)
    sent = text_of(await service.requested(1))
    assert "add a limit" in sent
    assert "Upper-case SQL." in sent


async def test_a_shell_command_runs_from_the_chat_and_never_from_a_comment(launch, service, project):
    write(project, {"a.py": "# AI: !touch planted\n"})
    editor = await launch("helix")
    chat = await open_chat(editor)
    editor.type(chat, "!touch typed")
    await editor.choose(chat, "Send")
    await service.requested(1)
    await editor.choose(editor.open(project / "a.py"), "Run", 4)
    assert "!touch planted" in text_of(await service.requested(2))
    assert (project / "typed").exists() and not (project / "planted").exists()


@each_habit
async def test_the_chat_sends_what_is_typed_at_its_end_about_the_last_file(launch, service, project, profile):
    write(project, {"a/x.py": "", "a/CLAUDE.md": "Rule A.", "b/y.py": "", "b/CLAUDE.md": "Rule B."})
    editor = await launch(profile)
    first = editor.open(project / "a/x.py")
    editor.open(project / "b/y.py")
    await editor.actions(first)
    chat = await open_chat(editor)
    assert not chat.path.is_relative_to(project)
    service.script("It is empty.")
    editor.type(chat, "What is\nthis file?")
    await editor.choose(chat, "Send")
    await editor.until(lambda: "It is empty." in chat.text)

    sent = text_of(service.requests[0])
    assert "What is\nthis file?" in sent
    assert "Rule A." in sent
    assert "Rule B." not in sent
    assert chat.text.count("What is\nthis file?") == 1
    assert not any(title.startswith("Send") for title in await editor.actions(chat))


async def test_a_background_subagents_calls_do_not_split_the_reply(launch, service, project, home):
    speaking, written = threading.Event(), threading.Event()

    def write_meanwhile(request):
        speaking.wait()
        return call("Write", file_path="a.txt", content="one")

    def answer(request):
        written.set()
        return "Written."

    worker(home, "background: true")
    sentence = "Meanwhile I write a sentence that must stay in one piece."
    script_both(service, [delegate(), say(sentence, hold=written), "All done."], [write_meanwhile, answer])
    editor = await launch("helix", free=True)
    chat = await open_chat(editor)
    editor.type(chat, "Go")
    await editor.choose(chat, "Send")
    await editor.until(lambda: "Meanwhile" in chat.text)
    speaking.set()
    await editor.until(lambda: "All done." in chat.text)
    assert sentence in chat.text
    await editor.until(lambda: "  - Write a.txt" in chat.text)


@each_habit
async def test_typing_in_the_chat_while_a_reply_streams_loses_neither(launch, service, profile):
    editor = await launch(profile)
    chat = await open_chat(editor)
    keys = list("next")
    editor.before_edit = lambda _: keys and editor.type(chat, keys.pop(0), report=False)
    answer = " ".join(f"word{number}" for number in range(300))
    service.script(say(answer))
    await editor.ask("Count")
    await editor.until(lambda: answer in " ".join(chat.text.split()))
    assert chat.text.endswith("\n" + "next"[: 4 - len(keys)])
    assert chat.text.count("word7 ") == 1


async def test_a_chat_that_was_closed_keeps_its_text_and_opens_at_the_next_prompt(launch, service):
    editor = await launch("helix")
    service.script("First answer.", "Second answer.")
    await editor.ask("One")
    await editor.until(lambda: "First answer." in editor.chat.text)
    editor.close(editor.chat)
    await editor.ask("Two")
    await editor.until(lambda: "Second answer." in editor.chat.text)
    assert editor.chat.text.count("First answer.") == editor.chat.text.count("Two") == 1
    assert not any(shown.take_focus for shown in editor.shown_documents)


def failing(dialog):
    raise JsonRpcException(message="Quit", code=-32603)


@pytest.mark.parametrize(
    "press", [lambda _: None, lambda _: "OK", failing], ids=["dismissed", "unknown", "error"]
)
async def test_a_dialog_without_an_answer_leaves_the_question_open(launch, service, project, press):
    editor = await launch("neovim")
    editor.press = press
    service.script(call("Bash", command="touch made"))
    await editor.command("prompt", text="Go")
    await editor.question()
    assert "touch made" in editor.dialogs[0].message
    assert not (project / "made").exists()
    await editor.command("allow")
    await editor.until(lambda: editor.turns)
    assert (project / "made").exists()


async def test_a_dialogs_button_answers_and_emacs_fills_in_a_harmless_one(launch, service, project):
    editor = await launch("eglot")
    editor.press = lambda dialog: next(a.title for a in dialog.actions if a.title.startswith("Always: "))
    service.script(call("Bash", command="make all"), call("Bash", command="make all"))
    await editor.ask("Go")
    (dialog,) = editor.dialogs
    assert dialog.actions[0].title == "Later"
    assert len(service.requests) == 3


async def test_the_chat_message_can_be_a_denials_feedback_or_an_edits_instruction(launch, service, project):
    write(project, {"a.py": "x = 1\n"})
    editor = await launch("helix")
    buffer = editor.open(project / "a.py")
    chat = await open_chat(editor)
    service.script(call("Bash", command="touch made"))
    editor.type(chat, "Call it width")
    await editor.choose(buffer, "Edit, using the message typed in the chat", "x = 1")
    await editor.question()
    editor.type(chat, "No shell, please")
    await editor.choose(buffer, "Deny, with")
    await editor.until(lambda: editor.turns)
    assert "Call it width" in text_of(service.requests[0])
    assert "No shell, please" in text_of(service.requests[1])


async def test_every_command_is_advertised_and_works_with_no_argument(launch, service, project):
    write(project, {"a.py": "first = 1\nsecond = 2\n"})
    editor = await launch("helix")
    assert {"lspAgent.allow", "lspAgent.send", "lspAgent.compact", "lspAgent.explain"} <= set(
        editor.offered.execute_command_provider.commands
    )
    buffer = editor.open(project / "a.py")
    await editor.command("context")
    await editor.until(lambda: editor.chat and "System prompt" in editor.chat.text)
    await editor.command("allow")
    await editor.until(lambda: "No question is open." in editor.said)
    await editor.actions(buffer, "e")
    await editor.command("explain")
    assert "second = 2" in text_of(await service.requested(1))


async def test_a_change_is_reverted_by_a_code_action_on_it(launch, service, project):
    write(project, {"a.py": "x = 1\n"})
    editor = await launch("helix", free=True)
    buffer = editor.open(project / "a.py")
    service.script(call("Edit", file_path=str(buffer.path), old_string="1", new_string="2"))
    await editor.ask("Go")
    await editor.until(lambda: "Keep and Revert" in editor.chat.text)
    await editor.choose(buffer, "Revert this change")
    await editor.until(lambda: buffer.text == "x = 1\n")


async def test_the_chat_completes_commands_and_files(launch, project):
    write(project, {"orders.py": ""})
    editor = await launch("helix")
    chat = await open_chat(editor)
    for typed, wanted in (("/comp", "/compact"), ("act see @ord", "@orders.py")):
        editor.type(chat, typed)
        params = types.CompletionParams(text_document=chat.id, position=chat.position(len(chat.text)))
        items = await editor.request(types.TEXT_DOCUMENT_COMPLETION, params)
        assert wanted in [item.text_edit.new_text.strip() for item in items]
