"""Requests from the editor, and the editor's own knowledge in the agent's service."""

import json
import venv

from playwright.sync_api import expect

from tests.editors.vscode.test_review import edit
from tests.support.files import write
from tests.support.service import call, results_of, text_of


def test_the_lightbulb_fixes_a_diagnostic(vscode, service):
    vscode.open("bulb.json", "[1 2]\n")
    expect(vscode.editor.locator(".squiggly-error")).to_be_attached()
    vscode.keys.press("Shift+End")
    vscode.code_action("Agent: Fix")
    vscode.wait_for_reply("Done.")
    assert "Expected comma" in text_of(service.requests[0])


def test_explain_from_a_hover_shows_the_answer_there_with_no_image(vscode, service):
    service.script(f"It adds up. ![pixel]({service.url}/pixel.png)\n\n```rust\nvec![1]\n```")
    vscode.open("hover.txt", "one plus one\n")
    vscode.keys.press("Shift+End")
    expect(vscode.chat.get_by_role("listitem")).to_have_text("hover.txt:1")
    vscode.show_hover("Explain").get_by_role("link", name="Explain").dispatch_event("click")
    vscode.wait_for_reply("It adds up.")

    answer = vscode.show_hover("It adds up.")
    expect(answer).to_contain_text("vec![1]")
    expect(answer.locator("img")).to_have_count(0)
    assert "one plus one" in text_of(service.requests[0])


def test_the_model_hears_of_an_error_that_its_edit_caused(vscode, service):
    vscode.open("checked.json", '{"a": 1, "b": }\n')
    expect(vscode.editor.locator(".squiggly-error")).to_be_attached()
    vscode.accept_edits()
    service.script(call("Read", file_path="checked.json"))

    def break_it(number):
        """The wait for a verdict is short, and a busy machine may miss it. The agent must then say so."""

        def step(request):
            if number > 1 and "Not checked" not in results_of(request)[0]:
                return "Heard."
            service.script(break_it(number + 1))
            return edit("checked.json", f" {number},", f" {number + 1}, 'k{number}': 0,")

        return step

    service.script(break_it(1))
    vscode.send("Break it")
    vscode.wait_for_reply("Heard.")
    assert "Property keys must be doublequoted" in results_of(service.requests[-1])[0]


def test_navigate_uses_vs_codes_language_features_and_says_when_there_are_none(vscode, service):
    vscode.open("colours.css", ":root { --brand: red; }\na { color: var(--brand); }\nb {}\n")
    expect(vscode.editor.locator(".squiggly-warning")).to_be_attached()
    place = {"file_path": "colours.css", "line": 2, "name": "--brand"}
    vscode.accept_edits()
    service.script(
        [
            call("Navigate", operation="definition", **place),
            call("Navigate", operation="references", **place),
            call("Navigate", operation="symbols", file_path="colours.css"),
            call("Navigate", operation="symbols", file_path="web/cart.py"),
            call("Read", file_path="colours.css", symbol="a"),
        ],
        call("Navigate", operation="rename", new_name="--accent", **place),
        "Renamed.",
    )
    vscode.send("Rename it")
    vscode.wait_for_reply("Renamed.")

    definition, references, symbols, unserved, read = results_of(service.requests[1])
    assert "colours.css:1" in definition
    assert "colours.css:1" in references
    assert "colours.css:2" in references
    assert ":root" in symbols
    assert read == "2\ta { color: var(--brand); }"
    assert "No language extension" in unserved
    vscode.wait_for_file("colours.css", ":root { --accent: red; }\na { color: var(--accent); }\nb {}\n")


def test_saving_for_the_agent_does_not_reformat_a_file_in_front_or_behind(vscode, service):
    tidy = {"editor.formatOnSave": True, "files.trimTrailingWhitespace": True, "editor.tabSize": 7}
    write(vscode.project, {".vscode/settings.json": json.dumps({"[jsonc]": tidy})})
    names = ["behind.jsonc", "front.jsonc"]
    for name in names:
        vscode.open(name, '{"a":1,   "b":2}  \n')
    indentation = vscode.page.locator("#status\\.editor\\.indentation")
    expect(indentation).to_contain_text("7")
    vscode.accept_edits()
    service.script(
        [call("Read", file_path=name) for name in names], [edit(name, "1", "9") for name in names], "Saved."
    )
    vscode.send("Change both")
    vscode.wait_for_reply("Saved.")

    for name in names:
        assert (vscode.project / name).read_text() == '{"a":9,   "b":2}  \n'
    expect(vscode.group.locator(".tab.active")).to_contain_text("front.jsonc")
    vscode.open("behind.jsonc")
    expect(vscode.page.locator("#status\\.editor\\.mode")).to_have_text("JSON with Comments")


def test_commands_run_in_the_selected_python_and_a_workspace_cannot_choose_the_server(
    vscode, service, tmp_path
):
    environment = tmp_path / "environment"
    venv.create(environment)
    settings = {
        "python.defaultInterpreterPath": str(environment / "bin/python"),
        "lspAgent.serverPath": str(tmp_path / "not-the-server"),
        "lspAgent.baseUrl": f"{service.url}/not-the-service",
        "[python]": {"editor.tabSize": 5},
    }
    write(vscode.project, {".vscode/settings.json": json.dumps(settings)})
    vscode.open("web/cart.py")
    expect(vscode.page.locator("#status\\.editor\\.indentation")).to_contain_text("5")
    vscode.restart_server()

    service.script(call("Bash", command="python -c 'import sys; print(sys.prefix)'"), "Ran.")
    vscode.send("Which Python?")
    vscode.press("Allow")
    vscode.wait_for_reply("Ran.")
    assert str(environment) in results_of(service.requests[-1])[0]
