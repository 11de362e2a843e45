"""Answering questions in the chat."""

import threading

from playwright.sync_api import expect

from tests.editors.vscode.test_chat_work import CLIPPED
from tests.support.service import call, reply, text_of

ANSWERS = "Enter answers the question."


def bash(command):
    return call("Bash", command=command)


def asked(vscode, text):
    expect(vscode.question.filter(has_text=text)).to_be_visible()


def test_the_prompt_box_answers_only_a_question_that_was_there_before_the_typing(vscode, service):
    hold = threading.Event()
    service.script(
        bash("touch yes.txt"),
        bash("touch no.txt"),
        reply("One more.", bash("touch late.txt"), hold=hold),
        "Answered.",
    )
    banner = vscode.chat.locator(".answering")
    vscode.send("Go")
    for command, words in [("yes.txt", "yes"), ("no.txt", "Use another name")]:
        asked(vscode, command)
        expect(banner).to_be_visible()
        expect(banner).to_contain_text(ANSWERS)
        vscode.send(words)

    expect(vscode.reply("One more.")).to_be_visible()
    assert "Use another name" in text_of(service.requests[-1])
    expect(vscode.row("no.txt")).to_have_attribute("data-state", "denied")
    expect(vscode.row("no.txt").locator(".answered")).to_have_text("Denied: Use another name")
    vscode.prompt.fill("yes")
    hold.set()
    expect(banner).to_be_visible()
    expect(banner).to_contain_text("Enter queues this message.")
    vscode.prompt.press("Enter")
    expect(vscode.chat.locator(".queued .plain")).to_have_text("yes")
    asked(vscode, "late.txt")

    vscode.prompt.fill("Too late for that")
    expect(banner).to_contain_text(ANSWERS)
    vscode.press("Deny")
    vscode.wait_for_reply("Answered.")
    assert "Too late for that" in text_of(service.requests[-1])
    expect(vscode.prompt).to_have_value("")
    assert [(vscode.project / f"{name}.txt").exists() for name in ("yes", "no", "late")] == [
        True,
        False,
        False,
    ]


def test_feedback_goes_with_any_answer_and_outlives_a_stop(vscode, service):
    service.script(
        *(bash(f"mkdir -p {name}") for name in ("fed1", "fed2", "fed3", "fed4")), bash("touch never")
    )
    feedback = vscode.question.get_by_role("textbox", name="Feedback")
    vscode.send("Go")
    asked(vscode, "fed1")
    feedback.fill("Said before Allow")
    vscode.press("Allow")
    asked(vscode, "fed2")
    assert "Said before Allow" in text_of(service.requests[-1])
    second_click = "button => button.dispatchEvent(new MouseEvent('click', {detail: 2, bubbles: true}))"
    vscode.question.get_by_role("button", name="Allow", exact=True).evaluate(second_click)
    feedback.fill("Said before the palette")
    vscode.command("Agent: Allow")
    asked(vscode, "fed3")
    assert "Said before the palette" in text_of(service.requests[-1])
    expect(vscode.prompt).to_have_value("")

    vscode.question.get_by_role("button", name="Always").click()
    asked(vscode, "never")
    assert (vscode.project / "fed4").exists()
    feedback.fill("Not sent")
    feedback.press("Escape")
    expect(vscode.prompt).to_have_value("Not sent")
    expect(vscode.prompt).to_be_focused()


def test_a_replys_edits_are_one_review_that_fits_a_narrow_side_bar(vscode, service):
    names = [f"together{number}.txt" for number in range(3)]
    service.script(
        [call("Write", file_path=name, content=f"The text of {name}\n") for name in names], "Written."
    )
    vscode.send("Write three")
    asked(vscode, "1 of 3")
    expect(vscode.question.locator(".upcoming .added")).to_have_text([f"+The text of {n}" for n in names[1:]])
    asked(vscode, "Allow and Deny are for the first: Write together0.txt")
    assert vscode.chat.locator("body").evaluate(CLIPPED) == []
    width = vscode.page.locator(".part.sidebar").bounding_box()["width"]
    vscode.resize_side_bar(175)
    try:
        vscode.prompt.evaluate(
            "async () => { while (innerWidth > 180) await new Promise(requestAnimationFrame) }"
        )
        assert vscode.chat.locator("body").evaluate(CLIPPED) == []
        vscode.press("Allow all 3 edits")
    finally:
        vscode.resize_side_bar(width)
    vscode.wait_for_reply("Written.")
    assert all((vscode.project / name).exists() for name in names)
    expect(vscode.chat.locator(".turn")).to_contain_text("3 files, +3")


def test_a_plan_is_sent_back_as_edited_and_then_approved_with_auto_accept(vscode, service):
    plans = [call("ExitPlanMode", plan=f"1. Round {what}\n") for what in ("the total", "it down")]
    service.script(*plans, "Carried out.")
    vscode.send("/mode plan")
    vscode.send("Plan it")
    buttons = vscode.question.locator(".buttons button")
    expect(buttons).to_have_text(["Approve", "Approve and auto-accept", "Keep planning"])
    vscode.press("Edit plan")
    vscode.line("Round the total").click()
    vscode.keys.press("End")
    vscode.keys.insert_text(" downwards")
    expect(vscode.tab("Plan.md")).to_contain_class("dirty")
    vscode.press("Keep planning")
    asked(vscode, "Round it down")
    assert "Round the total downwards" in text_of(service.requests[-1])

    vscode.press("Approve and auto-accept")
    vscode.wait_for_reply("Carried out.")
    expect(vscode.meter).to_contain_text("Auto-accept")
    expect(vscode.chat.locator(".log")).not_to_contain_text("ExitPlanMode")


def test_words_typed_on_a_button_go_to_the_prompt_box_and_a_command_reads_as_it_runs(vscode, service):
    service.script(bash("touch unwanted.txt # \u202egnp.x"), "Left alone.")
    vscode.send("Go")
    asked(vscode, r"# \u202egnp.x")
    expect(vscode.chat.locator(".answering")).to_be_visible()
    vscode.meter.click()
    expect(vscode.question.get_by_role("button", name="Allow", exact=True)).to_be_focused()
    vscode.keys.type("not that one\n")
    vscode.wait_for_reply("Left alone.")
    assert "not that one" in text_of(service.requests[-1])
    assert not (vscode.project / "unwanted.txt").exists()
