"""The chat view and its prompt box."""

import base64
import io
import json
import re
import threading

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.editors.vscode.code_server import until
from tests.support.service import call, cut, reply, say, text_of, thinking


def test_ask_from_the_palette_streams_markdown_with_links_to_files(vscode, service):
    hold = threading.Event()
    answer = "It is **summed** in `api/orders.py:2`, not `os.path`.\n\n"
    answer += "```python\nreturn sum(items)\n```\n\nThe end."
    service.script(say(answer, hold=hold))
    vscode.open("web/cart.py")
    vscode.command("Agent: Ask")
    vscode.answer_input("cart.py", "Where is the total?")

    expect(vscode.chat.locator(".reply strong")).to_have_text("summed")
    expect(vscode.reply("The end.")).to_have_count(0)
    hold.set()
    vscode.wait_for_reply("The end.")
    assert "Where is the total?" in text_of(service.requests[0])
    expect(vscode.chat.locator("pre .hljs-keyword")).to_have_text("return")
    expect(vscode.chat.locator(".reply a")).to_have_text(["api/orders.py:2"])
    vscode.chat.locator(".reply a").click()
    expect(vscode.line("return sum(items)")).to_be_visible()
    expect(vscode.page.locator("#status\\.editor\\.selection")).to_contain_text("Ln 2")


def test_markup_commands_and_images_in_a_reply_stay_inert(vscode, service):
    markup = "<img src=x onerror=\"document.title='ran'\">"
    links = "[run](command:workbench.action.terminal.new) [app](vscode://settings) [js](javascript:void(0))"
    (vscode.project / "markup.txt").write_text(markup)
    service.script(call("Read", file_path="markup.txt"), f"{markup}\n\n{links} ![pixel]({service.url}/a.png)")
    vscode.send(markup)

    vscode.wait_for_reply(markup)
    vscode.chat.get_by_role("button", name="Details").click()
    expect(vscode.chat.locator(".tool .output")).to_contain_text(markup)
    expect(vscode.chat.locator(".prompt")).to_contain_text(markup)
    expect(vscode.reply("[run](command:workbench.action.terminal.new)")).to_be_visible()
    expect(vscode.chat.locator(".log img")).to_have_count(0)
    expect(vscode.chat.locator(".log a")).to_have_text(["markup.txt", "pixel"])
    assert vscode.prompt.evaluate("() => document.title") != "ran"
    policy = vscode.chat.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert "img-src" not in policy


def test_thinking_and_a_subagents_steps_are_folded_and_a_retry_voids_the_cut_reply(vscode, service):
    service.script(
        reply(thinking("A search will tell."), call("Agent", description="Find the cart", prompt="Find it")),
        call("Grep", pattern="CART"),
        "In the web folder.",
        cut("A first try, which the connection will drop before its end."),
        "Found it.",
    )
    vscode.send("Where is the cart?")
    vscode.wait_for_reply("Found it.")

    expect(vscode.chat.locator(".log > .reply")).to_have_text(["Found it."])
    for fold, inside in [("summary", "A search will tell."), (".toggle", "In the web folder.")]:
        expect(vscode.chat.get_by_text(inside)).to_be_hidden()
        vscode.chat.locator(f".log {fold}").first.press("Enter")
        expect(vscode.chat.get_by_text(inside)).to_be_visible()
    expect(vscode.chat.locator(".steps > .tool > .row")).to_contain_text("CART")


def test_the_prompt_box_completes_files_and_commands_and_recalls_history(vscode, service):
    vscode.prompt.press_sequentially("/compa")
    expect(vscode.chat.get_by_role("option").first).to_contain_text("/compact")
    vscode.prompt.fill("")
    vscode.prompt.fill("Read @api/orde")
    expect(vscode.chat.get_by_role("option").first).to_contain_text("@api/orders.py")
    vscode.prompt.press("Tab")
    expect(vscode.prompt).to_have_value("Read @api/orders.py ")
    vscode.prompt.press("Enter")
    vscode.wait_for_reply("Done.")
    assert "return sum(items)" in text_of(service.requests[0])

    prose = {
        "see issue #1": None,
        "mind the @orders": "@api/orders.py",
        "ask me@web": None,
        "#cart": "web/cart.py",
    }
    for text, offered in prose.items():
        vscode.prompt.fill(text)
        if offered:
            expect(vscode.chat.get_by_role("option").first).to_contain_text(offered)
        vscode.prompt.press("Enter")
        expect(vscode.chat.locator(".log .prompt .plain").last).to_have_text(text)
        vscode.wait_until_idle()
    for text, keys in [("@api/orde", ["Enter"]), ("@orders", ["ArrowDown", "Enter"])]:
        vscode.prompt.fill(text)
        expect(vscode.chat.get_by_role("option").first).to_contain_text("@api/orders.py")
        for key in keys:
            vscode.prompt.press(key)
        expect(vscode.prompt).to_have_value("@api/orders.py ")

    vscode.prompt.fill("half typed")
    vscode.prompt.press("ArrowUp")
    expect(vscode.prompt).to_have_value("#cart")
    vscode.prompt.press("ArrowDown")
    expect(vscode.prompt).to_have_value("half typed")


def test_a_selection_goes_with_the_prompt_until_its_chip_is_removed(vscode, service):
    service.script("One.", "Two.")
    private = ["first line", "chip.txt", "No inline styles"]
    vscode.open("web/chip.txt", "first line\nsecond line\n")
    vscode.keys.press("Shift+End")
    expect(vscode.chat.get_by_role("listitem")).to_have_text("chip.txt:1")
    vscode.chat.get_by_role("button", name="Remove chip.txt:1").click()
    vscode.send("Without it")
    vscode.wait_for_reply("One.")
    assert not [part for part in private if part in text_of(service.requests[0])]

    vscode.focus_editor()
    vscode.keys.press("Shift+ArrowDown")
    expect(vscode.chat.get_by_role("listitem")).to_have_text("chip.txt:1-2")
    vscode.send("With it")
    vscode.wait_for_reply("Two.")
    assert all(part in text_of(service.requests[1]) for part in private)


@pytest.mark.parametrize("then", ["restart", "close"])
def test_a_file_with_no_chip_goes_with_no_prompt(vscode, service, then):
    service.script("One.")
    vscode.open("web/cart.py")
    expect(vscode.chat.get_by_role("listitem")).to_have_text("cart.py")
    if then == "restart":
        vscode.chat.get_by_role("button", name="Remove cart.py").click()
        vscode.restart_server()
    else:
        vscode.command("View: Close All Editor Groups")
    expect(vscode.chat.get_by_role("listitem")).to_have_count(0)
    vscode.command("Agent: Ask")
    vscode.answer_input("Agent: Ask", "From the palette")
    vscode.wait_for_reply("One.")
    assert "cart.py" not in text_of(service.requests[0])
    assert "No inline styles" not in text_of(service.requests[0])


def test_an_image_the_problems_list_and_a_terminal_selection_can_be_attached(vscode, service):
    picture = io.BytesIO()
    Image.new("RGB", (8, 8), "red").save(picture, "PNG")
    paste = """(box, bytes) => {
        const clipboardData = new DataTransfer();
        clipboardData.items.add(new File([new Uint8Array(bytes)], "red.png", {type: "image/png"}));
        box.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
    }"""
    chips = vscode.chat.get_by_role("listitem")
    vscode.prompt.evaluate(paste, list(picture.getvalue()))
    middle = "canvas => [...canvas.getContext('2d').getImageData(48, 48, 1, 1).data]"
    thumbnail = chips.filter(has_text="red.png").locator("canvas")
    until(lambda: thumbnail.evaluate(middle) == [255, 0, 0, 255], "the thumbnail")

    vscode.open("broken.json", '{"a": }\n')
    expect(vscode.editor.locator(".squiggly-error")).to_be_attached()
    vscode.command("Agent: Attach Problems")
    expect(chips.filter(has_text="Problems")).to_be_visible()

    vscode.command("Terminal: Create New Terminal")
    expect(vscode.page.locator(".xterm-helper-textarea")).to_be_focused()
    vscode.keys.type("echo terminal-$((6*7))\n")
    expect(vscode.page.locator(".xterm-rows")).to_contain_text("terminal-42")
    vscode.command("Terminal: Select All")
    vscode.command("Agent: Attach Terminal Selection")
    expect(chips.filter(has_text="Terminal")).to_be_visible()
    vscode.command("Terminal: Kill All Terminals")
    expect(vscode.page.locator(".part.panel")).to_be_hidden()

    vscode.send("What is wrong?")
    vscode.wait_for_reply("Done.")
    assert "broken.json:1:7: error: Value expected" in text_of(service.requests[0])
    assert vscode.chat.locator(".prompt canvas").evaluate(middle) == [255, 0, 0, 255]
    assert "terminal-42" in text_of(service.requests[0])
    assert base64.b64encode(picture.getvalue()).decode() in json.dumps(service.requests[0])


def test_a_chat_that_is_slow_to_open_leaves_the_focus_where_the_user_has_moved_it(vscode, service):
    vscode.open("typed.txt", "")
    # What the extension sends once the chat has opened, here arriving late.
    vscode.prompt.evaluate("() => dispatchEvent(new MessageEvent('message', {data: {type: 'focus'}}))")
    vscode.keys.type("mine")
    expect(vscode.line("mine")).to_be_visible()
    vscode.show_chat()
    expect(vscode.prompt).to_have_value("")


def test_a_message_sent_during_a_turn_is_queued_and_joins_at_the_next_step(vscode, service):
    hold = threading.Event()
    service.script(reply("Looking.", call("Glob", pattern="*.md"), hold=hold), "Both done.")
    vscode.send("First")
    expect(vscode.reply("Looking.")).to_be_visible()
    vscode.send("And second")
    expect(vscode.chat.locator(".queue")).to_contain_text("And second")
    hold.set()
    vscode.wait_for_reply("Both done.")
    expect(vscode.chat.locator(".queue .prompt")).to_have_count(0)
    expect(vscode.chat.locator(".log .prompt")).to_have_text(["First", "And second"])


def test_stop_ends_the_turn_and_escape_twice_rewinds_it(vscode, service):
    service.script("Kept.", say("An answer that never ends. " * 4, hold=threading.Event()))
    vscode.send("The first prompt")
    vscode.wait_for_reply("Kept.")
    vscode.send("The second prompt")
    expect(vscode.reply("never ends")).to_be_visible()
    vscode.chat.get_by_role("button", name="Stop").click()
    expect(vscode.chat.locator(".notice", has_text="Stopped.")).to_be_visible()
    vscode.wait_until_idle()

    # In one go: on a busy machine, two real presses could come too far apart.
    vscode.prompt.evaluate(
        "box => [1, 2].map(() => box.dispatchEvent(new KeyboardEvent('keydown', {key: 'Escape'})))"
    )
    vscode.pick("The second prompt")
    vscode.pick("Rewind the chat only")
    expect(vscode.chat.locator(".prompt")).to_have_text(["The first prompt"])


def test_two_escapes_with_a_prompt_between_them_stop_the_turn(vscode, service):
    service.script(say("An answer that never ends. " * 4, hold=threading.Event()))
    # An event bears the time at which it was made, so these two are as close as a double press.
    presses = vscode.prompt.evaluate_handle(
        "box => [1, 2].map(() => new KeyboardEvent('keydown', {key: 'Escape'}))"
    )
    escape = "(box, presses) => box.dispatchEvent(presses.shift())"
    vscode.prompt.evaluate(escape, presses)
    vscode.send("Hello")
    expect(vscode.reply("never ends")).to_be_visible()
    expect(vscode.chat.get_by_role("button", name="Stop")).to_be_visible()
    vscode.prompt.evaluate(escape, presses)
    expect(vscode.chat.locator(".notice", has_text="Stopped.")).to_be_visible()
    expect(vscode.quick_input).to_be_hidden()


def test_shift_tab_leads_to_plan_mode_and_an_amended_plan_is_approved(vscode, service):
    for mode in ["Auto-accept", re.compile(r"Auto(?!-)"), "Plan"]:
        vscode.prompt.press("Shift+Tab")
        expect(vscode.meter).to_contain_text(mode)
    expect(vscode.chat.get_by_label("Answer to /mode")).to_have_count(0)
    service.script(call("ExitPlanMode", plan="# Steps\n\n1. Round the total\n"), "Carried out.")
    vscode.send("Plan it")
    expect(vscode.question.get_by_role("heading", name="Steps")).to_be_visible()
    vscode.press("Edit plan")
    vscode.line("Round the total").click()
    vscode.keys.press("End")
    vscode.keys.insert_text(" downwards")
    expect(vscode.tab("Plan.md")).to_contain_class("dirty")
    vscode.press("Approve")

    vscode.wait_for_reply("Carried out.")
    assert "Round the total downwards" in text_of(service.requests[-1])
    expect(vscode.meter).not_to_contain_text("Plan")
    expect(vscode.tab("Plan.md")).to_have_count(0)


def test_a_hidden_chat_shows_a_badge_for_a_question_and_for_a_finished_turn(vscode, service):
    service.script(call("Bash", command="touch badge.txt"), "Touched.")
    vscode.send("Touch it")
    expect(vscode.question).to_contain_text("touch badge.txt")
    vscode.command("View: Show Explorer")
    expect(
        vscode.page.locator(".activitybar [aria-label='Agent - 1 question waiting']").first
    ).to_be_attached()
    vscode.command("Agent: Allow")
    expect(vscode.page.locator(".activitybar [aria-label='Agent - 1 turn finished']").first).to_be_attached()
    expect(vscode.badge).to_have_text("1")
    vscode.show_chat()
    expect(vscode.badge).to_be_hidden()


def test_streaming_scrolls_the_chat_only_if_it_was_at_the_end(vscode, service):
    hold = threading.Event()
    service.script(say("".join(f"Paragraph {number}.\n\n" for number in range(200)), hold=hold))
    vscode.send("Talk")

    def paragraph(number):
        return vscode.chat.get_by_text(f"Paragraph {number}.", exact=True)

    expect(paragraph(90)).to_be_in_viewport()
    paragraph(20).scroll_into_view_if_needed()
    expect(paragraph(90)).not_to_be_in_viewport()
    hold.set()
    vscode.wait_for_reply("Paragraph 199.")
    expect(paragraph(20)).to_be_in_viewport()
    jump = vscode.chat.get_by_role("button", name="Jump to latest")
    jump.click()
    expect(paragraph(199)).to_be_in_viewport()
    expect(jump).to_be_hidden()


def test_a_long_write_shows_its_progress_until_it_is_whole(vscode, service):
    hold = threading.Event()
    service.script(reply(call("Write", file_path="long.py", content="x = 1\n" * 500), hold=hold))
    vscode.open("web/cart.py")
    vscode.command("Agent: Ask")
    vscode.answer_input("cart.py", "Write it")
    progress = vscode.chat.locator(".notice", has_text="characters so far")
    expect(progress).to_have_count(1)
    hold.set()
    expect(progress).to_have_count(0)
