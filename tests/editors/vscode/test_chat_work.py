"""What the chat shows of the agent's work."""

import random
import re
import threading
from pathlib import Path

from playwright.sync_api import expect

from lsp_agent.api.events import ToolCall, ToolResult
from lsp_agent.api.files import TextChange
from lsp_agent.lsp.messages import event_json
from lsp_agent.workspace.file_edits import file_edit
from tests.editors.vscode.test_review import edit
from tests.support.files import write
from tests.support.service import call, say

LINES = "".join(f"line {number}\n" for number in range(1, 31))
REPORT = """| file | result |
|---|--:|
| `api/orders.py` | 12 passed |

- [x] Fix the total
- [ ] Tell [them](https://example.test)

All reported."""
# Elements whose content is wider than they are, and those that pass the page's edge.
CLIPPED = """page => [...page.querySelectorAll('*')]
    .filter(each => each.checkVisibility() && !each.closest('.screen-reader-only'))
    .filter(each => each.getBoundingClientRect().right > innerWidth + 1
        || (getComputedStyle(each).overflowX !== 'visible' && each.scrollWidth > each.clientWidth + 1))
    .map(each => each.outerHTML.slice(0, 100))"""


def test_reads_fold_edits_and_commands_show_their_work_and_a_restart_keeps_it(vscode, service):
    write(vscode.project, {"work.sql": f"{LINES}-- old note\n"})
    service.script(
        [call("Read", file_path="work.sql"), call("Grep", pattern="CART")],
        call("Read", file_path="missing.txt"),
        edit("work.sql", "line 30\n-- old note", "line thirty\n-- new note\n-- and more"),
        call("Write", file_path="web/held.py", content="x = 1\n"),
        call("Bash", command="seq 1 40; touch ran.txt; exit 3"),
        REPORT,
    )
    vscode.accept_edits()
    vscode.send("Work")
    vscode.press("Allow")
    vscode.wait_for_reply("All reported.")
    expect(vscode.row("seq 1 40").locator(".answered")).to_have_text("Allowed")

    for restart in (False, True):
        if restart:
            vscode.restart_server()
        reads = vscode.chat.locator(".reads > summary")
        expect(reads).to_have_text("Read 2 files, searched once 1 failed")
        expect(vscode.row("Read work.sql")).to_be_hidden()
        edited = vscode.row("Edit work.sql")
        expect(edited.locator(".outcome")).to_have_text("+3 −2")
        expect(edited.locator(".removed")).to_have_text(["-line 30", "--- old note"])
        expect(edited.locator(".added").last).to_have_attribute("data-line", "32")
        expect(vscode.row("held.py")).to_have_attribute("data-state", "held")
        expect(vscode.row("held.py")).not_to_contain_text("No inline styles")
        ran = vscode.row("seq 1 40")
        expect(ran.locator(".outcome")).to_have_text(re.compile(r"exit 3 · [\d.]+ s"))
        expect(ran.locator(".preview")).to_have_text(re.compile(r"39\s+40\s*$"))
        expect(vscode.chat.locator(".turn")).to_contain_text("2 files, +3 −2")
        expect(vscode.chat.get_by_role("cell", name="12 passed")).to_be_visible()
        expect(vscode.chat.locator(".task")).to_have_text(["Fix the total", "Tell them"])
        expect(vscode.chat.locator(".task").first.get_by_role("img")).to_have_accessible_name("done")

    expect(vscode.switcher).to_contain_text("shop")
    reads.press("Enter")
    vscode.row("held.py").get_by_role("button", name="Details").press("Enter")
    expect(vscode.row("held.py").locator(".output")).to_be_visible()
    assert vscode.chat.locator("body").evaluate(CLIPPED) == []
    edited.get_by_role("link").click()
    expect(vscode.page.locator("#status\\.editor\\.selection")).to_contain_text("Ln 30")
    review = vscode.chat.get_by_role("button", name="Review")
    review.click()
    expect(vscode.page.locator(".multiDiffEditor")).to_contain_text("work.sql")
    vscode.send("/keep")
    expect(review).to_be_hidden()


def test_escape_stops_from_anywhere_and_a_prompt_is_rewound_into_the_box(vscode, service):
    service.script("Kept.", say("An answer that never ends. " * 4, hold=threading.Event()))
    vscode.send("The first prompt")
    vscode.wait_for_reply("Kept.")
    vscode.send("The second prompt")
    vscode.reply("never ends").click()
    expect(vscode.prompt).not_to_be_focused()
    vscode.keys.press("Escape")
    stopped = vscode.chat.locator(".notice", has_text="Stopped.")
    expect(stopped).to_be_visible()
    vscode.wait_until_idle()
    vscode.restart_server()
    expect(stopped).to_be_visible()

    vscode.prompt.fill("half typed")
    vscode.chat.get_by_role("button", name="Rewind to before this prompt").last.click()
    vscode.pick("Rewind the chat only")
    expect(vscode.chat.locator(".prompt")).to_have_text(["The first prompt"])
    expect(vscode.prompt).to_have_value("The second prompt\nhalf typed")
    vscode.prompt.fill("")
    vscode.new_conversation("Another")
    vscode.switch_to("The first prompt")
    expect(vscode.reply("Kept.")).to_be_visible()
    expect(vscode.prompt).to_have_value("")


def test_a_thousand_random_edits_are_numbered_rightly_and_only_the_latest_are_laid_out(vscode):
    chance = random.Random(18)
    # Some look like a diff's own headers once they have a sign.
    pool = ["-- a/x", "++ b/x", "@@ -1 +1 @@", "", "price = 1.5", "price = 150", "<b>é 😀</b>", "\\ x"]
    texts, events = [], []
    for id in map(str, range(1000)):
        before = chance.choices(pool, k=chance.randrange(14))
        after = [chance.choice(pool) if chance.random() < 0.2 else line for line in before]
        after.insert(chance.randint(0, len(after)), "new")
        texts.append((before, after))
        change = TextChange(Path("/a.py"), *("".join(f"{line}\n" for line in each) for each in texts[-1]))
        row = ToolCall(id, "Edit", "Edit a.py", kind="edit", path=change.path)
        events += [row, ToolResult(id, "", edits=[file_edit(change, most_lines=100)])]
    message = {"type": "events", "events": [event_json(e, Path("/"), "") for e in events], "replay": True}
    vscode.prompt.evaluate("(_, data) => dispatchEvent(new MessageEvent('message', {data}))", message)

    diffs = vscode.chat.locator(".diff")
    expect(diffs.last).to_be_in_viewport()
    laid_out = "diffs => diffs.filter(each => each.checkVisibility({contentVisibilityAuto: true})).length"
    assert 0 < diffs.evaluate_all(laid_out) < 100
    rows = """diffs => diffs.map(diff => [...diff.querySelectorAll(':scope > :not(.gap)')]
        .map(row => [row.className, Number(row.dataset.line), row.textContent]))"""
    for (before, after), drawn in zip(texts, diffs.evaluate_all(rows), strict=True):
        for kind, number, text in drawn:
            sign, lines = {"removed": ("-", before), "added": ("+", after), "same": (" ", after)}[kind]
            assert text == sign + lines[number - 1]
        kinds = [kind for kind, _, _ in drawn]
        assert kinds.count("added") - kinds.count("removed") == 1
