"""A code action runs the agent under the folder's instructions, in each editor."""

from lsprotocol import types

from tests.lsp.conftest import PLUGIN, every_editor
from tests.support.files import write
from tests.support.service import call, reply, results_of, text_of

SOURCE = "# 😀 é\fx\u2028y\ndef total(a, b):\n    return '漢😀' and a - b\n"
FILES = {
    "CLAUDE.md": "Root rule.",
    "api/CLAUDE.md": "API rule.",
    "web/CLAUDE.md": "Web rule.",
    "api/orders.py": SOURCE,
    "web/page.py": "",
}


def fix(path):
    return reply(
        "The sign is wrong.", call("Edit", file_path=str(path), old_string="a - b", new_string="a + b")
    )


@every_editor
async def test_fix_asks_edits_the_buffer_and_one_undo_takes_it_back(launch, service, project, profile):
    write(project, FILES)
    editor = await launch(profile)
    buffer = editor.open(project / "api/orders.py")
    service.script(fix(buffer.path), "Fixed.")
    problem = types.Diagnostic(range=buffer.range_of("a - b"), message="Totals are too low", source="lint")

    await editor.choose(buffer, "Fix", "a - b", diagnostics=[problem])
    await editor.question()
    assert buffer.text == SOURCE
    await editor.until(lambda: editor.chat and "+    return '漢😀' and a + b" in editor.chat.text)
    await editor.choose(buffer, "Allow")
    await editor.until(lambda: editor.turns)

    assert buffer.text == SOURCE.replace("a - b", "a + b")
    (change,) = [change for change in editor.edits if change.text_document.uri == buffer.uri]
    assert [edit.new_text for edit in change.edits] == ["+"]
    assert buffer.path.read_bytes().decode() == SOURCE
    editor.undo(buffer)
    assert buffer.text == SOURCE
    sent = text_of(service.requests[0])
    assert all(text in sent for text in ("Root rule.", "API rule.", "Totals are too low", "a - b"))
    assert "Web rule." not in sent
    assert any("Done · context" in text for text in editor.said)
    await editor.until(lambda: "Fixed." in editor.chat.text)
    (reports,) = editor.progress_reports.values()
    await editor.until(lambda: reports[-1].kind == "end")
    assert "context" in reports[0].message


async def test_a_plugin_sees_the_meter_the_stream_and_the_diff(launch, service, project):
    write(project, FILES)
    editor = await launch("vscode", PLUGIN)
    await editor.until(lambda: editor.status)
    assert editor.status["context"]["used"] > 0
    assert not service.requests
    buffer = editor.open(project / "api/orders.py")
    editor.focus(buffer)
    await editor.until(lambda: str(project / "api/CLAUDE.md") in editor.status["instructions"])
    service.script(fix(buffer.path), "Fixed.")

    await editor.command("fix", **buffer.place("a - b"), id="mine")
    question = await editor.question()
    await editor.until(lambda: editor.status["state"] == "waiting")
    assert editor.status["pending"] == [{"id": question["id"], "title": question["title"]}]
    assert question["files"] == [
        {"path": str(buffer.path), "before": SOURCE, "after": SOURCE.replace("-", "+")}
    ]
    assert question in (await editor.request("lspAgent/transcript"))["events"]
    await editor.command("allow")
    await editor.until(lambda: editor.turns and editor.status["state"] == "idle")

    assert "".join(event["text"] for event in editor.of_type("text")) == "The sign is wrong.Fixed."
    assert editor.of_type("turnEnd")[0]["prompts"] == ["mine"]
    assert buffer.path.read_bytes().decode() == buffer.text == SOURCE.replace("-", "+")
    assert not editor.dialogs
    assert not editor.shown_documents
    context = await editor.request("lspAgent/context")
    await editor.until(lambda: editor.status["context"]["used"] == context["used"])
    assert sum(category["tokens"] for category in context["categories"]) == context["window"]
    assert (await editor.request("lspAgent/item", {"id": context["items"][0]["id"]}))["text"]


async def test_a_denial_carries_its_feedback(launch, service, project):
    write(project, {"a.py": "a - b\n"})
    editor = await launch(plugin=PLUGIN)
    buffer = editor.open(project / "a.py")
    service.script(fix(buffer.path))
    await editor.command("prompt", text="Fix it", uri=buffer.uri)
    question = await editor.question()
    await editor.command("answer", id=question["id"], choice="deny", feedback="Use sum() instead")
    await editor.until(lambda: editor.turns)
    assert buffer.text == "a - b\n"
    assert "Use sum() instead" in text_of(service.requests[-1])


@every_editor
async def test_cancel_at_the_second_of_three_calls_leaves_a_valid_conversation(launch, service, profile):
    editor = await launch(profile)
    service.script([call("Bash", command=f"touch {name}") for name in "abc"])
    await editor.command("prompt", text="Make three files")
    await editor.question(1)
    await editor.command("allow")
    await editor.question(2)
    await editor.command("cancel")
    await editor.until(lambda: editor.turns)
    await editor.ask("Go on")
    blocks = [block for message in service.requests[-1]["messages"] for block in message["content"]]
    assert sum(block["type"] == "tool_result" for block in blocks) == 3


async def test_with_no_key_the_first_prompt_says_how_to_set_one(launch, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    editor = await launch("helix")
    await editor.command("prompt", text="Hello")
    await editor.until(lambda: any("ANTHROPIC_API_KEY" in text for text in editor.said))


async def test_commands_run_with_the_plugins_environment(launch, service, project):
    editor = await launch("vscode", PLUGIN, free=True)
    editor.protocol.notify(
        "lspAgent/environment", {"root": str(project), "variables": {"VIRTUAL_ENV": "/env"}}
    )
    service.script(call("Bash", command="printenv VIRTUAL_ENV"))
    await editor.ask("Which environment?")
    assert "/env" in results_of(service.requests[-1])[0]
