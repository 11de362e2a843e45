"""Checks in VS Code."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.editors.vscode.code_server import until
from tests.support.files import write
from tests.support.service import call, results_of

RULE = "Log with the logger, never with print."
CHECK = f"rule: {RULE}\nsource: AGENTS.md\nforbid_code: {{pattern: print($$$)}}\npaths: ['*.py']\n"


@pytest.fixture(autouse=True)
def no_checks_are_left(vscode):
    yield
    shutil.rmtree(vscode.project / ".claude/checks", ignore_errors=True)
    (vscode.project / "AGENTS.md").unlink(missing_ok=True)


def enforce(word):
    return call(
        "Enforce", name=f"no-{word}", rule=f"Never {word}.", forbid_text=word, examples={"breaks": word}
    )


def test_a_breach_leads_to_its_rule_and_the_lens_there_to_the_check(vscode):
    write(vscode.project, {"AGENTS.md": f"# Shop\n\n- {RULE}\n", ".claude/checks/no-print.yml": CHECK})
    vscode.open("typed.py", "")
    vscode.keys.type("print(1")
    expect(vscode.editor.locator(".squiggly-warning")).to_be_attached()
    hover = vscode.show_hover(RULE)
    hover.get_by_text("AGENTS.md(3, 1)").dispatch_event("click")
    lens = vscode.editor.locator(".codelens-decoration a", has_text="enforced by no-print")
    expect(lens).to_be_visible()
    lens.click()
    expect(vscode.line("forbid_code")).to_be_visible()


def test_one_click_saves_a_new_check_with_the_chat_shown_or_hidden(vscode, service):
    service.script(enforce("alert"), "Noted.")
    vscode.send("Never alert.")
    vscode.wait_for_reply("Noted.")
    expect(vscode.toast("Never alert")).to_have_count(0)
    vscode.chat.get_by_role("button", name="Save to project").click()
    until((vscode.project / ".claude/checks/no-alert.yml").exists, "the check's file")

    service.script(call("Bash", command="touch waited"), enforce("eval"), "Noted.")
    vscode.send("Never eval.")
    expect(vscode.question).to_be_visible()
    vscode.command("View: Show Explorer")
    vscode.command("Agent: Allow")
    button = vscode.notification("Never eval").get_by_role("button", name="Save to project")
    expect(button).to_be_visible()
    button.click()
    until((vscode.project / ".claude/checks/no-eval.yml").exists, "the check's file")


def test_a_refusal_names_its_rule_and_our_report_is_no_other_servers_verdict(vscode, service):
    write(vscode.project, {".claude/checks/no-print.yml": CHECK})
    vscode.open("judged.py", "print(1)\nx = 1\n")
    expect(vscode.editor.locator(".squiggly-warning")).to_be_attached()
    vscode.accept_edits()
    edits = [
        call("Edit", file_path="judged.py", old_string="x = 1", new_string=new)
        for new in ("print(2)", "x = 2")
    ]
    service.script(
        call("Read", file_path="judged.py"),
        *edits,
        call("Enforce", waive="no-print", reason="It is a script."),
        "Edited.",
    )
    vscode.send("Edit it")
    expect(vscode.question).to_contain_text("Waive the check no-print once?")
    expect(vscode.row("judged.py").filter(has_text=RULE).locator(".preview")).to_contain_text(RULE)
    assert "Not checked" in results_of(service.requests[-1])[0]
    vscode.press("Deny")
    vscode.wait_for_reply("Edited.")
