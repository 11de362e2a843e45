"""Proposed edits, and the changes of a turn."""

from playwright.sync_api import expect

from tests.support.service import call, results_of, text_of


def edit(name, old, new):
    return call("Edit", file_path=name, old_string=old, new_string=new)


def amend(vscode, line, text):
    vscode.page.locator(".editor.modified .view-line", has_text=line).click()
    vscode.keys.press("End")
    vscode.keys.insert_text(text)
    expect(vscode.group.locator(".tab.active", has_text="(proposed)")).to_contain_class("dirty")


def test_an_inline_edit_shows_its_diff_and_once_allowed_one_undo_takes_it_back(vscode, service):
    service.script(call("Read", file_path="price.py"), edit("price.py", "1.5", "150"), "In cents.")
    vscode.open("price.py", "price = 1.5\n")
    vscode.keys.press("Shift+End")
    vscode.keys.press("Control+Alt+k")
    vscode.answer_input("Agent: Edit", "Use cents")

    expect(vscode.question.locator(".added")).to_have_text("+price = 150")
    expect(vscode.question.locator("mark")).to_have_text(["1.5", "150"])
    expect(vscode.page.locator(".monaco-diff-editor .editor.modified")).to_contain_text("150")
    expect(vscode.editor).to_contain_class("focused")
    assert "Use cents" in text_of(service.requests[0])
    vscode.command("Agent: Allow")
    vscode.wait_for_reply("In cents.")
    vscode.wait_for_file("price.py", "price = 150\n")
    expect(vscode.tab("(proposed)")).to_have_count(0)

    vscode.focus_editor()
    vscode.keys.press("Control+z")
    expect(vscode.line("price = 1.5")).to_be_visible()


def test_a_proposal_amended_in_the_diff_editor_is_what_gets_written(vscode, service):
    service.script(call("Write", file_path="greeting.txt", content="hello\n"), "Written.")
    vscode.send("Greet")
    amend(vscode, "hello", ", world")
    vscode.keys.press("Control+s")
    expect(vscode.tab("(proposed)")).not_to_contain_class("dirty")
    assert not (vscode.project / "greeting.txt").exists()

    expect(vscode.group.locator(".codelens-decoration a")).to_have_text(["Allow", "Deny"])
    vscode.group.locator(".editor-actions").get_by_role("button", name="Allow").click()
    vscode.wait_for_reply("Written.")
    assert (vscode.project / "greeting.txt").read_text() == "hello, world\n"


def test_an_amendment_goes_with_a_typed_yes_and_outlives_a_stop_and_a_reload(vscode, service):
    def unsent_version(text):
        vscode.tab("Untitled-").click()
        expect(vscode.line(text)).to_be_visible()
        expect(vscode.tab("(proposed)")).to_have_count(0)
        vscode.command("View: Revert and Close Editor")
        expect(vscode.tab("Untitled-")).to_have_count(0)

    names = ["agreed", "stopped", "reloaded"]
    service.script(*(call("Write", file_path=f"{name}.txt", content=f"{name}\n") for name in names))
    vscode.send("Write")
    amend(vscode, "agreed", " by me")
    expect(vscode.chat.locator(".answering")).to_be_visible()
    vscode.send("yes")
    vscode.wait_for_file("agreed.txt", "agreed by me\n")

    amend(vscode, "stopped", " by me")
    vscode.prompt.press("Escape")
    unsent_version("stopped by me")

    vscode.send("Go on")
    amend(vscode, "reloaded", " by me")
    vscode.question.get_by_role("textbox", name="Feedback").fill("Half a thought")
    with vscode.page.expect_event("load"):
        vscode.command("Developer: Reload Window")
    vscode.wait_until_started()
    unsent_version("reloaded by me")
    expect(vscode.prompt).to_have_value("Half a thought")


def test_a_denial_carries_feedback_and_always_adds_the_rule_as_edited(vscode, service):
    commands = ["touch wrong.txt", "mkdir one", "mkdir two"]
    service.script(*(call("Bash", command=command) for command in commands), "Made.")
    vscode.send("Make something")
    vscode.question.get_by_role("textbox", name="Feedback").fill("Folders, please")
    vscode.question.get_by_role("textbox", name="Feedback").press("Enter")
    expect(vscode.question.filter(has_text="mkdir one")).to_be_visible()
    assert "Folders, please" in text_of(service.requests[1])

    vscode.press("Edit the rule")
    vscode.question.get_by_role("textbox", name="The rule to add").fill("Bash(mkdir *)")
    vscode.press("In this conversation")
    vscode.wait_for_reply("Made.")
    assert [(vscode.project / name).exists() for name in ["wrong.txt", "one", "two"]] == [False, True, True]


def test_one_hunk_is_reverted_and_the_other_kept(vscode, service):
    middle = "".join(f"line {number}\n" for number in range(10))
    changes = [edit("hunks.txt", "top", "TOP"), edit("hunks.txt", "bottom", "BOTTOM")]
    service.script(call("Read", file_path="hunks.txt"), changes, "Both changed.")
    vscode.open("hunks.txt", f"top\n{middle}bottom\n")
    vscode.accept_edits()
    vscode.send("Shout")
    vscode.wait_for_reply("Both changed.")
    listed = vscode.page.get_by_role("treeitem").filter(has_text="hunks.txt")
    expect(listed).to_contain_text("+2 −2")
    expect(vscode.page.locator(".pane-header", has_text="Changes")).to_contain_text("2 changes in 1 file")

    lenses = vscode.editor.locator(".codelens-decoration a")
    expect(lenses.filter(has_text="Revert")).to_have_count(2)
    vscode.line("BOTTOM").click()
    vscode.command("Agent: Keep Change")
    expect(lenses.filter(has_text="Revert")).to_have_count(1)
    lenses.filter(has_text="Revert").click()
    vscode.wait_for_file("hunks.txt", f"top\n{middle}BOTTOM\n")
    expect(listed).to_have_count(0)
    expect(lenses).to_have_count(0)


def test_a_buffer_follows_a_command_that_changed_its_file(vscode, service):
    service.script(
        call("Bash", command="sed -i s/old/new/ shell.txt"), call("Read", file_path="shell.txt"), "Replaced."
    )
    vscode.open("shell.txt", "old text\n")
    vscode.send("Replace it")
    vscode.press("Allow")
    vscode.wait_for_reply("Replaced.")
    assert "new text" in results_of(service.requests[-1])[0]
    expect(vscode.line("new text")).to_be_visible()
    expect(vscode.tab("shell.txt")).not_to_contain_class("dirty")
