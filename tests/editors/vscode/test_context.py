"""The meter in the status bar, and the context view behind it."""

import re

from playwright.sync_api import expect

from tests.support.service import call, say, text_of


def using(tokens):
    usage = {"input_tokens": tokens, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    return say(f"Now at {tokens}.", usage=usage)


def test_the_meter_is_there_before_any_prompt_and_turns_yellow_then_red(vscode, service):
    expect(vscode.meter).to_have_text(re.compile(r"^\s*\d% · Default · claude-"))
    expect(vscode.meter).not_to_have_class(re.compile("warning-kind|error-kind"))
    for tokens, percent, colour in [(104_100, "52%", "warning-kind"), (152_100, "76%", "error-kind")]:
        service.script(using(tokens))
        vscode.send("Go on")
        vscode.wait_for_reply(f"Now at {tokens}.")
        expect(vscode.meter).to_contain_text(percent)
        expect(vscode.meter).to_contain_class(colour)


def test_the_folder_file_follows_the_active_editor(vscode, service):
    for name, ours, theirs in [("api/orders.py", "api", "web"), ("web/cart.py", "web", "api")]:
        vscode.open(name)
        tooltip = vscode.meter_tooltip(f"{ours}/CLAUDE.md")
        assert f"{theirs}/CLAUDE.md" not in tooltip
        assert "shop · main" in tooltip

    vscode.send("Hello")
    vscode.wait_for_reply("Done.")
    assert "No inline styles." in text_of(service.requests[0])
    assert "Money is whole cents." not in text_of(service.requests[0])


def test_the_context_view_opens_pins_and_drops_items_and_marks_a_compaction(vscode, service):
    for name in ["kept", "dropped"]:
        (vscode.project / f"{name}.txt").write_text(f"The {name} text.\n" * 200)
    service.script([call("Read", file_path="kept.txt"), call("Read", file_path="dropped.txt")], "Read both.")
    vscode.send("Read them")
    vscode.wait_for_reply("Read both.")
    vscode.meter.click()
    view = vscode.context
    expect(view.locator(".grid .cell.results").first).to_be_visible()
    expect(view.locator(".axis.up span")).to_have_text(["0%", "50%", "100%"])
    assert view.locator("svg .area").evaluate("area => area.getBBox().height") < 10
    narrow = """async () => {
      frameElement.style.width = "175px";
      await new Promise(requestAnimationFrame);
      const all = [...document.querySelectorAll("main *")];
      const clipped = all.filter((each) => each.getBoundingClientRect().right > innerWidth);
      frameElement.style.width = "100%";
      return clipped.map((each) => each.outerHTML);
    }"""
    assert view.locator("main").evaluate(narrow) == []

    def row(title):
        return view.get_by_role("table", name="Items").get_by_role("row").filter(has_text=title)

    second_click = "button => button.dispatchEvent(new MouseEvent('click', {detail: 2, bubbles: true}))"
    row("Read kept.txt").get_by_role("button", name="Drop #").evaluate(second_click)
    row("Read dropped.txt").get_by_role("button", name="Drop #").click()
    expect(row("Read dropped.txt")).to_have_count(0)
    row("Read kept.txt").get_by_role("button", name="Pin #").click()
    expect(view.get_by_role("status")).to_contain_text("Pinned")
    expect(row("Read kept.txt")).to_contain_text("pinned")

    vscode.command("Agent: Compact…")
    vscode.answer_input("/compact", "")
    expect(view.locator("svg .compaction")).to_have_count(1)
    expect(view.locator(".grid .cell.summary").first).to_be_visible()
    expect(vscode.chat.locator(".log")).to_contain_text(re.compile("compacted", re.IGNORECASE))
    vscode.send("And now?")
    vscode.wait_for_reply("Done.")
    assert "The kept text." in text_of(service.requests[-1])
    assert "The dropped text." not in text_of(service.requests[-1])

    row("Read kept.txt").get_by_role("button", name="Unpin #").click()
    expect(row("Read kept.txt")).to_have_count(0)

    row("And now?").get_by_role("button", name="Open #").click()
    expect(vscode.line("And now?")).to_be_visible()
