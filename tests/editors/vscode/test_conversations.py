"""Conversations side by side."""

import json
import os
import threading

import pytest
from playwright.sync_api import expect

from tests.editors.vscode.code_server import PROGRAMS, CodeServer
from tests.editors.vscode.test_review import edit
from tests.editors.vscode.workbench import GLANCE_MS, Workbench, insist
from tests.support.files import git_init, write
from tests.support.service import Service, call, reply, say, text_of

ENDLESS = "An answer that never ends. " * 4


def start_endless_turn(vscode, service):
    service.script(say(ENDLESS, hold=threading.Event()))
    vscode.send("The long task")
    expect(vscode.reply("never ends")).to_be_visible()


def queued(vscode):
    return vscode.chat.locator(".queued .plain")


def test_each_conversation_keeps_its_chat_draft_and_attachments(vscode, service):
    start_endless_turn(vscode, service)
    vscode.open("attached.txt", "some text\n")
    vscode.keys.press("Shift+End")
    vscode.command("Agent: Attach Selection")
    chips = vscode.chat.get_by_role("listitem")
    expect(chips).to_have_count(2)
    vscode.prompt.fill("half typed")

    vscode.command("Agent: Switch Conversation…")
    vscode.pick("New conversation")
    expect(vscode.prompt).to_have_value("")
    expect(chips).to_have_count(1)
    service.script("A quick answer.")
    vscode.send("The quick task")
    vscode.wait_for_reply("A quick answer.")
    expect(vscode.chat.locator(".prompt .plain")).to_have_text(["The quick task"])
    assert "The long task" not in text_of(service.requests[-1])
    expect(vscode.count).to_contain_text("1 working")

    vscode.switcher.locator(".current").click()
    rows = vscode.quick_input.locator(".monaco-list-row")
    expect(rows.filter(has_text="The long task")).to_contain_text("working · shop")
    expect(rows.filter(has_text="The quick task")).to_contain_text("idle · shop")
    vscode.pick("The long task")
    expect(vscode.reply("never ends")).to_be_visible()
    expect(vscode.prompt).to_have_value("half typed")
    expect(chips).to_have_count(2)

    vscode.command("Agent: Close Conversation")
    expect(vscode.reply("A quick answer.")).to_be_visible()
    expect(vscode.count).to_be_hidden()
    expect(vscode.prompt).to_have_value("")
    vscode.prompt.press("ArrowUp")
    expect(vscode.prompt).to_have_value("half typed")
    vscode.command("Agent: Clear Conversation")
    expect(vscode.reply("A quick answer.")).to_have_count(0)
    expect(vscode.prompt).to_have_value("half typed")


def test_a_background_question_is_counted_takes_nothing_and_is_one_key_away(vscode, service, tmp_path):
    hold = threading.Event()
    service.script(reply("Writing.", call("Write", file_path="behind.txt", content="hi\n"), hold=hold))
    vscode.send("Behind")
    expect(vscode.reply("Writing.")).to_be_visible()
    vscode.new_conversation("In front")
    vscode.open("mine.txt", "")
    hold.set()

    expect(vscode.toast("“Behind” waits for you")).to_be_visible()
    expect(vscode.count).to_contain_text("1 waiting")
    expect(vscode.switcher).to_contain_text("1 waiting")
    vscode.page.screenshot(path=tmp_path / "waiting.png")
    vscode.keys.type("mine")
    expect(vscode.line("mine")).to_be_visible()
    vscode.command("Agent: Allow")
    expect(vscode.toast("not waiting for an answer")).to_be_visible()
    expect(vscode.tab("(proposed)")).to_have_count(0)
    expect(vscode.question).to_have_count(0)
    expect(vscode.chat.get_by_text("waits for you")).to_have_count(0)

    vscode.keys.press("Control+Alt+u")
    expect(vscode.tab("behind.txt (proposed)")).to_be_visible()
    vscode.press("Allow")
    vscode.wait_for_file("behind.txt", "hi\n")
    expect(vscode.count).to_contain_text("2 open")


def test_an_inline_edit_during_a_turn_is_answered_in_place_with_the_chat_closed(vscode, service, tmp_path):
    service.script(call("Write", file_path="slow.txt", content="slow\n"))
    vscode.open("inline.py", "price = 1.5\n")
    vscode.send("The long task")
    expect(vscode.tab("slow.txt (proposed)")).to_be_visible()
    vscode.command("View: Show Explorer")
    service.script(call("Read", file_path="inline.py"), edit("inline.py", "1.5", "150"), "In cents.")
    vscode.line("price").click()
    vscode.keys.press("Control+Alt+k")
    vscode.answer_input("Agent: Edit", "Use cents")

    proposals = vscode.page.locator(".editor-group-container", has=vscode.page.locator(".monaco-diff-editor"))
    expect(proposals).to_have_count(2)
    expect(vscode.editor).to_contain_class("focused")
    expect(vscode.count).to_contain_text("2 waiting")
    vscode.command("Agent: Allow")
    expect(vscode.quick_input.locator(".quick-input-title")).to_have_text("Allow which?")
    vscode.page.screenshot(path=tmp_path / "which.png")
    expect(vscode.quick_input.locator(".monaco-list-row")).to_contain_text(["slow.txt", "inline.py"])
    vscode.keys.press("Escape")
    vscode.notification("Edit inline.py").get_by_role("button", name="Allow").click()
    vscode.wait_for_file("inline.py", "price = 150\n")
    expect(vscode.notification("has finished")).to_be_visible()
    expect(vscode.page.locator(".explorer-folders-view")).to_be_visible()
    expect(vscode.count).to_contain_text("1 waiting")
    assert not (vscode.project / "slow.txt").exists()
    assert "The long task" not in text_of(service.requests[-1])


def test_two_conversations_hunks_in_one_file_are_kept_and_reverted_apart(vscode, service, tmp_path):
    middle = "".join(f"line {number}\n" for number in range(10))
    vscode.open("shared.txt", f"top\n{middle}bottom\n")
    vscode.name_conversation("Upper")
    for word in ["top", "bottom"]:
        if word == "bottom":
            vscode.new_conversation("Lower")
        service.script(call("Read", file_path="shared.txt"), edit("shared.txt", word, word.upper()), "Loud.")
        vscode.accept_edits()
        vscode.send("Shout")
        vscode.wait_for_reply("Loud.")
    lenses = vscode.editor.locator(".codelens-decoration")
    expect(lenses).to_contain_text(["by “Upper”", "by “Lower”"])
    expect(vscode.page.get_by_role("treeitem").filter(has_text="Upper")).to_contain_text("1 change in 1 file")
    vscode.page.screenshot(path=tmp_path / "hunks.png")

    lenses.filter(has_text="Upper").get_by_text("Revert").click()
    vscode.wait_for_file("shared.txt", f"top\n{middle}BOTTOM\n")
    vscode.switch_to("Upper")
    vscode.command("Agent: Revert All Changes")
    expect(vscode.quick_input.locator(".quick-input-title")).to_contain_text("which conversation")
    vscode.pick("Lower")
    vscode.wait_for_file("shared.txt", f"top\n{middle}bottom\n")
    vscode.toast("Reverted 1 change").get_by_role("button", name="Undo").click()
    vscode.wait_for_file("shared.txt", f"top\n{middle}BOTTOM\n")

    row = vscode.page.get_by_role("treeitem").filter(has_text="Lower")

    def keep_from_the_row():
        """Its buttons show only under the mouse, and the list may still be moving."""
        row.hover()
        row.get_by_role("button", name="Keep This Conversation's Changes").click(timeout=GLANCE_MS)

    insist(keep_from_the_row)
    expect(lenses).to_have_count(0)


def test_queued_messages_are_edited_and_withdrawn_and_all_comes_back_after_a_reload(
    vscode, service, tmp_path
):
    service.script("Noted.")
    vscode.send("The other one")
    vscode.wait_for_reply("Noted.")
    vscode.new_conversation("Queueing")
    start_endless_turn(vscode, service)
    for text in ["One", "Two", "Three"]:
        vscode.send(text)
    expect(queued(vscode)).to_have_text(["One", "Two", "Three"])
    vscode.chat.get_by_role("button", name="Withdraw").nth(1).click()
    vscode.chat.get_by_role("button", name="Edit", exact=True).first.click()
    field = vscode.chat.get_by_role("textbox", name="Queued message")
    field.fill("One, reworded")
    vscode.page.screenshot(path=tmp_path / "queue.png")
    field.press("Enter")
    expect(queued(vscode)).to_have_text(["One, reworded", "Three"])

    vscode.reload()
    vscode.show_chat()
    expect(vscode.switcher).to_contain_text("2 open")
    expect(queued(vscode)).to_have_text(["One, reworded", "Three"])
    vscode.switch_to("The other one")
    expect(vscode.chat.locator(".log > .reply")).to_have_text(["Noted."])

    vscode.restart_server()
    expect(vscode.switcher.locator(".current")).to_have_text("The other one")
    vscode.switch_to("Queueing")
    vscode.chat.get_by_role("button", name="Withdraw").last.click()
    expect(queued(vscode)).to_have_text(["One, reworded"])
    vscode.chat.get_by_role("button", name="Send now").click()
    vscode.wait_for_reply("Done.")
    sent = text_of(service.requests[-1]["messages"])
    assert [text in sent for text in ["One, reworded", "Two", "Three"]] == [True, False, False]


def test_an_unfinished_edit_of_a_message_that_joins_moves_to_the_prompt_box(vscode, service):
    hold = threading.Event()
    service.script(reply("Looking.", call("Glob", pattern="*.md"), hold=hold), "Both done.")
    vscode.send("First")
    expect(vscode.reply("Looking.")).to_be_visible()
    vscode.send("Second")
    vscode.chat.get_by_role("button", name="Edit", exact=True).click()
    vscode.chat.get_by_role("textbox", name="Queued message").fill("Second, too late")
    hold.set()
    vscode.wait_for_reply("Both done.")
    expect(vscode.prompt).to_have_value("Second, too late")


def test_leaving_or_restarting_asks_first_only_while_a_turn_runs(vscode, service, tmp_path):
    start_endless_turn(vscode, service)
    vscode.new_conversation("Idle")
    dialog = vscode.page.locator(".monaco-dialog-box")
    with vscode.page.expect_event("dialog") as asked:
        vscode.page.evaluate("() => { setTimeout(() => location.reload()) }")
    assert asked.value.type == "beforeunload"
    asked.value.dismiss()
    expect(dialog).to_contain_text("is in progress")
    vscode.page.screenshot(path=tmp_path / "leaving.png")
    dialog.get_by_role("button", name="Cancel").click()

    vscode.command("Agent: Restart Server")
    expect(dialog).to_contain_text("stops the turn of “The long task”")
    dialog.get_by_role("button", name="Cancel").click()
    assert not service.hung_up.is_set()

    vscode.command("Agent: Cancel")
    vscode.pick("The long task")
    expect(vscode.count).to_contain_text("2 open")
    expect(vscode.page.locator(".notification-toast")).to_have_count(0)
    dialogs = []

    def note(each):
        dialogs.append(each)
        each.accept()

    vscode.page.on("dialog", note)
    vscode.reload()
    vscode.page.remove_listener("dialog", note)
    assert not dialogs


def test_a_mode_that_shift_tab_does_not_reach_has_a_label(vscode, request):
    settings = vscode.project / ".claude/settings.json"
    write(vscode.project, {".claude/settings.json": json.dumps({"permissions": {"defaultMode": "dontAsk"}})})
    request.addfinalizer(settings.unlink)
    vscode.command("Agent: New Conversation")
    expect(vscode.meter).to_contain_text("Never ask")
    expect(vscode.chat.locator(".controls .mode")).to_have_text("Never ask")


def test_explain_during_a_turn_answers_in_the_hover(vscode, service):
    start_endless_turn(vscode, service)
    vscode.open("explained.txt", "one plus one\n")
    vscode.keys.press("Shift+End")
    service.script("It adds up.")
    vscode.code_action("Agent: Explain")
    expect(vscode.toast("has finished")).to_be_visible()
    expect(vscode.show_hover("It adds up.")).to_be_visible()
    expect(vscode.chat.locator(".prompt .plain")).to_have_text(["The long task"])


def test_a_worktree_is_opened_from_the_picker_linked_to_and_merged(vscode, service, tmp_path):
    vscode.command("Agent: Switch Conversation…")
    vscode.pick("New conversation in a worktree")
    expect(vscode.switcher.locator(".codicon-git-branch")).to_be_visible()
    vscode.command("Agent: Rename Conversation…")
    vscode.answer_input("/rename", "Apart")
    service.script(call("Write", file_path="apart.txt", content="apart\n"), "Wrote `apart.txt`.")
    vscode.accept_edits()
    vscode.send("Write it")
    vscode.wait_for_reply("Wrote")
    vscode.restart_server()
    expect(vscode.switcher.locator(".current")).to_have_text("Apart")
    vscode.reply("Wrote").locator("a").click()
    expect(vscode.line("apart")).to_be_visible()
    assert not (vscode.project / "apart.txt").exists()

    vscode.command("Agent: Merge Worktree")
    vscode.wait_for_file("apart.txt", "apart\n")
    vscode.open("apart.txt")
    expect(vscode.editor.locator(".codelens-decoration").first).to_contain_text("Revert")
    vscode.page.screenshot(path=tmp_path / "merged.png")
    vscode.command("Agent: Close Conversation")
    expect(vscode.switcher.locator(".codicon-git-branch")).to_be_hidden()


@pytest.fixture
def two_projects(browser, vsix, tmp_path):
    folder = tmp_path.resolve() / "editor"
    for name in ["shop", "blog"]:
        git_init(write(folder / name, {f"{name}.txt": f"The {name}.\n"}))
    write(folder, {"both.code-workspace": json.dumps({"folders": [{"path": "shop"}, {"path": "blog"}]})})
    with Service() as service:
        editor = CodeServer(folder, service.variables | {"PATH": f"{PROGRAMS}{os.pathsep}{os.defpath}"})
        editor.install(vsix)
        with editor, Workbench(browser, editor, folder / "both.code-workspace") as workbench:
            workbench.wait_until_started()
            yield workbench, service


def test_a_file_of_another_project_does_not_hide_a_question(two_projects):
    vscode, service = two_projects
    service.script(call("Bash", command="touch made.txt"), "Made in `shop.txt`.", "A post.")
    vscode.open("shop/shop.txt")
    vscode.show_chat()
    vscode.send("Make it")
    expect(vscode.question).to_be_visible()

    vscode.open("blog/blog.txt")
    expect(vscode.question).to_have_count(0)
    expect(vscode.count).to_contain_text("1 waiting")
    vscode.switcher.get_by_role("button", name="1 waiting").click()
    vscode.press("Allow")
    vscode.wait_for_file("shop/made.txt", "")
    expect(vscode.reply("Made in").locator("a")).to_have_text("shop.txt")

    vscode.switch_to("Untitled")
    vscode.send("Write a post")
    vscode.wait_for_reply("A post.")
    vscode.new_conversation("Second post")
    vscode.reload()
    vscode.show_chat()
    expect(vscode.switcher).to_contain_text("3 open")
    expect(vscode.switcher.locator(".current")).to_have_text("Second post")
    vscode.open("blog/blog.txt")
    vscode.open("shop/shop.txt")
    expect(vscode.reply("Made in")).to_be_visible()

    vscode.switch_to("Write a post")
    vscode.restart_server()
    vscode.send("And another")
    vscode.wait_for_reply("Done.")
    expect(vscode.chat.locator(".prompt .plain")).to_have_text(["Write a post", "And another"])
