"""The whole diff in one view, and a run of proposals."""

from playwright.sync_api import expect

from tests.editors.vscode.test_review import edit
from tests.support.files import write
from tests.support.service import call, results_of

MIDDLE = "".join(f"// Line {number}\n" for number in range(12))
CART = f"export const net = 1;\n{MIDDLE}export const tax = 2;\n"
COUNT_COLUMNS = """() => {
  window.columns = [];
  const note = () => {
    const count = document.querySelectorAll(".editor-group-container").length;
    if (window.columns.at(-1) !== count) window.columns.push(count);
  };
  const editors = document.querySelector(".part.editor");
  new MutationObserver(note).observe(editors, {childList: true, subtree: true});
  note();
}"""


def test_the_status_bar_leads_to_one_diff_with_keep_and_revert(vscode, service):
    write(vscode.project, {"all/gone.ts": "export const old = 0;\n", "all/late.ts": "// Early\n"})
    vscode.open("all/cart.ts", CART)
    vscode.accept_edits()
    service.script(
        [call("Read", file_path=f"all/{name}.ts") for name in ["cart", "late"]],
        [
            edit("all/cart.ts", "net = 1", "net = 100"),
            edit("all/cart.ts", "tax = 2", "tax = 200"),
            call("Write", file_path="all/new.ts", content="export const fresh = 3;\n"),
            call("Bash", command="rm all/gone.ts"),
        ],
        "Changed.",
    )
    vscode.send("Use cents")
    vscode.press("Allow")
    vscode.wait_for_reply("Changed.")
    assert "− export const net = 1;" in vscode.text_after("net = 100")

    vscode.to_review.click()
    view = vscode.page.locator(".multiDiffEditor")
    removed = view.locator(".editor.original .view-line")
    for text in ["net = 1;", "tax = 2;", "old = 0;"]:
        expect(removed.filter(has_text=text)).to_be_visible()
    expect(view.locator(".editor.modified .view-line", has_text="fresh = 3")).to_be_visible()
    expect(view.locator(".multiDiffEntry", has_text="gone.ts")).to_contain_text("Revert")
    lenses = view.locator(".multiDiffEntry", has_text="cart.ts").locator(".codelens-decoration a")
    lenses.filter(has_text="Keep").first.click()
    expect(removed.filter(has_text="net = 1;")).to_have_count(0)
    expect(lenses.filter(has_text="Revert")).to_have_count(1)
    lenses.filter(has_text="Revert").click()
    vscode.wait_for_file("all/cart.ts", CART.replace("net = 1", "net = 100"))
    expect(view).not_to_contain_text("cart.ts")

    # A file that the agent changes meanwhile is not on screen, so the view's buttons leave it alone.
    service.script(edit("all/late.ts", "Early", "Late"), "One more.")
    vscode.send("Go on")
    vscode.wait_for_reply("One more.")
    expect(vscode.prompt).to_be_focused()
    vscode.group.get_by_role("button", name="Revert All These Changes").click()
    vscode.wait_for_file("all/gone.ts", "export const old = 0;\n")
    expect(vscode.to_review).to_have_text("1 to review")
    expect(removed.filter(has_text="Early")).to_be_visible()
    assert not (vscode.project / "all/new.ts").exists()
    vscode.group.get_by_role("button", name="Keep All These Changes").click()
    expect(vscode.to_review).to_be_hidden()
    expect(vscode.tab("Agent's changes")).to_have_count(0)
    assert (vscode.project / "all/late.ts").read_text() == "// Late\n"


def test_a_run_of_proposals_shares_a_column_and_leaves_the_focus(vscode, service):
    names = [f"run/{name}.txt" for name in "abcd"]
    service.script([call("Write", file_path=name, content=f"In {name}\n") for name in names], "Written.")
    vscode.open("run/mine.txt", "mine\n")
    vscode.page.evaluate(COUNT_COLUMNS)
    vscode.send("Write four")
    vscode.focus_editor()

    expect(vscode.tab("a.txt (proposed) · 1 of 4")).to_be_visible()
    vscode.command("Agent: Allow")
    expect(vscode.tab("(proposed)")).to_have_text(["b.txt (proposed) · 2 of 4"])
    expect(vscode.editor).to_contain_class("focused")
    expect(vscode.line("mine")).to_be_visible()

    vscode.meter.click()
    expect(vscode.question.get_by_role("button", name="Allow", exact=True)).to_be_focused()
    vscode.page.locator(".editor.modified .view-line", has_text="run/b.txt").click()
    vscode.keys.press("End")
    vscode.keys.insert_text(", like this")
    lenses = vscode.page.locator(".editor.modified .codelens-decoration a")
    lenses.filter(has_text="Deny").click()
    expect(vscode.tab("c.txt (proposed)")).to_be_visible()
    expect(lenses.filter(has_text="Allow both edits")).to_be_visible()
    vscode.command("View: Show Explorer")
    lenses.filter(has_text="Allow both edits").click()
    # With the chat hidden, the later edit is shown first.
    expect(vscode.line("+In run/d.txt")).to_be_visible()
    vscode.pick("Allow both edits")
    vscode.show_chat()
    vscode.wait_for_reply("Written.")
    expect(vscode.tab("(proposed)")).to_have_count(0)
    assert [(vscode.project / name).exists() for name in names] == [True, False, True, True]
    assert "like this" in results_of(service.requests[-1])[1]
    assert vscode.page.evaluate("window.columns") == [1, 2]


def test_the_palette_has_a_plans_own_answers_and_always_in_one_step(vscode, service):
    service.script(
        call("ExitPlanMode", plan="Step one"),
        call("ExitPlanMode", plan="Step one, and two"),
        [call("Bash", command=f"touch {name}.always") for name in ["one", "one"]],
        "Carried out.",
    )
    vscode.send("/mode plan")
    vscode.send("Plan it")
    vscode.press("Edit plan")
    vscode.line("Step one").click()
    vscode.keys.press("End")
    vscode.keys.insert_text(", and my step")
    vscode.editor.locator(".codelens-decoration a", has_text="Keep planning").click()
    expect(vscode.question).to_contain_text("and two")
    assert "and my step" in results_of(service.requests[1])[0]

    vscode.command("Agent: Answer…")
    vscode.pick("Approve")
    expect(vscode.question).to_contain_text("touch")
    vscode.command("Agent: Always Allow")
    vscode.wait_for_reply("Carried out.")
