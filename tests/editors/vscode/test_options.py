"""Questions with options."""

from playwright.sync_api import expect

from tests.support.questions import DATABASE, PARTS, ask
from tests.support.service import results_of

MARKUP = "<img src=x onerror=alert(1)> [a](command:x)"


def test_buttons_check_boxes_own_words_the_palette_and_skip(vscode, service):
    marked = {"question": MARKUP, "options": [{"label": MARKUP, "description": MARKUP}, "Plain"]}
    service.script(ask(DATABASE, PARTS, marked, DATABASE), "Decided.")
    vscode.send("Go")
    vscode.question.get_by_role("button", name="SQLite").click()

    expect(vscode.question).to_contain_text("Which parts?")
    expect(vscode.question.get_by_role("button", name="Answer")).to_be_disabled()
    for part in ("Docs", "API"):
        vscode.question.get_by_label(part).check()
    words = vscode.question.get_by_placeholder("Or type your own answer")
    words.fill("and the CLI")
    words.press("Enter")

    expect(vscode.question).to_contain_text(MARKUP)
    expect(vscode.question.locator("img, a")).to_have_count(0)
    vscode.press("Skip")

    expect(vscode.question).to_contain_text("4 of 4")
    vscode.command("Agent: Allow")
    vscode.pick("Postgres")
    vscode.wait_for_reply("Decided.")
    (result,) = results_of(service.requests[1])
    assert all(
        part in result for part in ("user: SQLite", "API; Docs\nand the CLI", "skipped", "user: Postgres")
    )
    expect(vscode.chat.locator(".answered").first).to_contain_text("Which database? — SQLite")
