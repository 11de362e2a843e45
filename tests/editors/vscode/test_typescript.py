"""A TypeScript project: its errors, and its own quick fixes."""

import re

from playwright.sync_api import expect

from tests.editors.vscode.test_review import edit
from tests.editors.vscode.workbench import GLANCE_MS, insist
from tests.support.files import write
from tests.support.service import call, results_of, text_of

PROJECT = {"ts/tsconfig.json": '{"compilerOptions": {"strict": true}}'}


def test_the_free_fix_comes_first_and_the_agents_leaves_no_selection(vscode, service):
    write(vscode.project, PROJECT)
    vscode.open("ts/typo.ts", "const amount = 1;\nexport const total =\namont;\n")
    expect(vscode.editor.locator(".squiggly-error")).to_be_attached()
    for key in ["Control+Home", "ArrowDown", "ArrowDown"]:
        vscode.keys.press(key)
    vscode.code_action_row("Agent: Fix")
    rows = vscode.page.locator(".action-widget .monaco-list-row.action")
    expect(rows.first).to_contain_text("Change spelling")
    vscode.keys.press("Escape")

    def hover_on_the_typo():
        vscode.park_mouse()
        vscode.line("amont").locator("span span").first.hover(timeout=GLANCE_MS)
        hover = vscode.hover.filter(has_text=re.compile(r"Quick fix: Change.spelling[\s\S]*Agent:"))
        hover.wait_for(timeout=GLANCE_MS)
        return hover

    insist(hover_on_the_typo).get_by_role("link", name="Fix", exact=True).dispatch_event("click")
    vscode.wait_for_reply("Done.")
    assert "Cannot find name" in text_of(service.requests[0])
    expect(vscode.chat.get_by_role("listitem")).to_have_text("typo.ts")

    insist(hover_on_the_typo).get_by_role("link", name="Change spelling").dispatch_event("click")
    expect(vscode.line(re.compile(r"^\s*amount;"))).to_be_visible()


def test_the_agent_hears_of_errors_in_closed_files_and_leaves_no_tab(vscode, service):
    write(vscode.project, PROJECT | {"ts/closed.ts": "export const n0: number = 0;\n"})
    vscode.open("ts/mine.txt", "mine\n")
    vscode.accept_edits()
    service.script(call("Read", file_path="ts/closed.ts"))

    def break_it(number):
        """The wait for a verdict is short, and a busy machine may miss it."""

        def step(request):
            if number and "Not checked" not in results_of(request)[0]:
                return "Heard."
            service.script(break_it(number + 1))
            added = f"export const n{number + 1}: number = 'text';\nexport const n{number}:"
            return edit("ts/closed.ts", f"export const n{number}:", added)

        return step

    service.script(break_it(0))
    vscode.send("Break it")
    vscode.wait_for_reply("Heard.")
    assert "not assignable to type 'number'" in results_of(service.requests[-1])[0]
    expect(vscode.tab("")).to_have_text(["mine.txt"])
