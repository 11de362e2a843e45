"""Code actions, hover, review and the user's other language servers."""

import json

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.lsp.conftest import PLUGIN
from tests.support.files import write
from tests.support.service import call, results_of, say, text_of

SIX = ["Explain", "Fix", "Edit", "Write tests", "Document", "Review"]
AUTOMATIC = types.CodeActionTriggerKind.Automatic


async def test_an_automatic_request_gets_actions_only_for_a_selection_or_a_diagnostic(launch, project):
    write(project, {"a.zig": "const x = 1;\n"})
    editor = await launch("vscode", PLUGIN)
    buffer = editor.open(project / "a.zig")
    problem = types.Diagnostic(range=buffer.range_of("x"), message="unused")
    assert list(await editor.actions(buffer)) == [*SIX, "Show instructions for this file"]
    assert not await editor.actions(buffer, trigger_kind=AUTOMATIC)
    assert list(await editor.actions(buffer, "x = 1", trigger_kind=AUTOMATIC)) == SIX
    assert next(iter(await editor.actions(buffer, trigger_kind=AUTOMATIC, diagnostics=[problem]))) == "Fix"
    assert list(await editor.actions(buffer, only=["quickfix"], diagnostics=[problem])) == ["Fix"]
    assert not await editor.actions(buffer, only=["quickfix"])
    assert not await editor.actions(buffer, only=["source.fixAll"])


async def test_a_skill_and_the_files_instructions_are_code_actions(launch, service, project):
    skill = "---\ndescription: Tidy code\ncode-action: Tidy up\n---\nTidy the selection with care.\n"
    write(
        project, {".claude/skills/tidy/SKILL.md": skill, "a b/CLAUDE.md": "Rule.", "a b/x.py": "messy = 1\n"}
    )
    editor = await launch(plugin=PLUGIN)
    buffer = editor.open(project / "a b/x.py")
    await editor.choose(buffer, "Show instructions")
    assert "a b/CLAUDE.md" in (await editor.until(lambda: editor.of_type("output")))[0]["text"]
    await editor.choose(buffer, "Tidy up", "messy")
    sent = text_of(await service.requested(1))
    assert "Tidy the selection with care." in sent
    assert "messy" in sent


async def test_a_selection_in_a_buffer_with_no_file_is_attached(launch, service):
    editor = await launch("vscode", PLUGIN)
    buffer = editor.open(None, "one\nscratch text\n", uri="untitled:Untitled-1")
    await editor.choose(buffer, "Explain", "scratch text")
    assert "scratch text" in text_of(await service.requested(1))


@pytest.mark.parametrize("scheme", ["file", "git"])
async def test_a_secret_file_is_not_sent_from_the_editor_without_a_yes(launch, service, project, scheme):
    write(project, {".env": "TOKEN=hunter2\n"})
    editor = await launch("vscode", PLUGIN)
    buffer = editor.open(project / ".env", uri=f"{scheme}://{project}/.env")
    await editor.choose(buffer, "Explain", "TOKEN=hunter2")
    await editor.question()
    await editor.command("deny")
    await editor.until(lambda: editor.turns)
    assert not any("hunter2" in text_of(request) for request in service.requests)


async def test_hover_shows_the_answer_until_that_text_changes(launch, service, project):
    write(project, {"a.py": "head = 0\nx = y >> 1\ntail = 2\n"})
    editor = await launch(plugin=PLUGIN)
    buffer = editor.open(project / "a.py")
    assert await editor.hover(buffer, ">>") is None
    service.script("It halves y.")
    await editor.choose(buffer, "Explain", "x = y >> 1")
    await editor.until(lambda: editor.turns)
    editor.type(buffer, "import os\n", 0)
    editor.type(buffer, "more = 3\n")
    assert await editor.hover(buffer, ">>") == "It halves y."
    assert await editor.hover(buffer, "head") is await editor.hover(buffer, "tail") is None
    editor.type(buffer, "2", buffer.text.index("1"), 1)
    assert await editor.hover(buffer, ">>") is None
    assert len(service.requests) == 1


async def test_a_long_reply_arrives_whole_in_few_notifications(launch, service):
    editor = await launch(plugin=PLUGIN)
    service.script(say("0123456789" * 48, piece=12))
    await editor.ask("Go")
    pieces = [event["text"] for event in editor.of_type("text")]
    assert "".join(pieces) == "0123456789" * 48
    assert len(pieces) < 40


async def test_review_follows_typing_and_a_revert_is_told_to_the_model(launch, service, project):
    write(project, {"a.txt": "".join(f"line {number}\n" for number in range(20))})
    editor = await launch(plugin=PLUGIN, free=True)
    buffer = editor.open(project / "a.txt")
    service.script(
        [
            call("Edit", file_path=str(buffer.path), old_string=f"line {n}\n", new_string=f"LINE {n}\n")
            for n in (3, 15)
        ]
    )

    def hunks():
        return [hunk for review in editor.reviews[-1:] for file in review["files"] for hunk in file["hunks"]]

    await editor.ask("Go")
    await editor.until(lambda: [hunk["line"] for hunk in hunks()] == [3, 15])
    editor.type(buffer, "mine\n", 0)
    await editor.until(lambda: [hunk["line"] for hunk in hunks()] == [4, 16])
    await editor.command("revert", hunk=hunks()[0]["id"], uri=buffer.uri)
    await editor.until(lambda: len(hunks()) == 1)
    await editor.command("keep")
    await editor.until(lambda: not hunks())
    assert all(line in buffer.text for line in ("mine\n", "line 3\n", "LINE 15\n"))
    await editor.ask("And now?")
    assert "revert" in text_of(service.requests[-1]["messages"][-1]).lower()


@pytest.mark.parametrize("checked", [True, False])
async def test_the_model_hears_of_new_errors_only(launch, service, project, checked):
    write(project, {"a.py": "old_fault\ngood\n"})
    editor = await launch(plugin=PLUGIN | {"diagnostics": True}, free=True)
    buffer = editor.open(project / "a.py")

    def diagnostics(_):
        known = [("old_fault", 1), ("new_fault", 1), ("new", 2)]
        found = [
            {
                "range": buffer.place(word)["range"],
                "message": f"{word} is level {severity}",
                "severity": severity,
            }
            for word, severity in known
            if word in buffer.text and checked
        ]
        return {"checked": checked, "diagnostics": found}

    editor.answers["diagnostics"] = diagnostics
    service.script(call("Edit", file_path=str(buffer.path), old_string="good", new_string="new_fault"))
    await editor.ask("Go")
    (result,) = results_of(service.requests[-1])
    assert ("new_fault is level 1" in result) == checked
    assert "old_fault is" not in result
    assert "level 2" not in result
    assert checked or "no new errors" not in result.lower()


async def test_navigate_addresses_a_name_and_a_rename_asks_first(launch, service, project):
    write(project, {"a.py": "'😀'; subtotal = total\n", "b b.py": "😀 = total\n"})
    editor = await launch("vscode", PLUGIN | {"navigate": True})
    buffer, closed = editor.open(project / "a.py"), project / "b b.py"
    there = {"start": {"line": 0, "character": 5}, "end": {"line": 0, "character": 10}}
    asked = []

    def navigate(params):
        asked.append(params)
        if params["operation"] == "references":
            raise JsonRpcException(message="No server finds references", code=-32603)
        return {
            "locations": [{"uri": closed.as_uri(), "range": there}],
            "changes": {closed.as_uri(): [{"range": there, "newText": "amount"}]},
        }

    editor.answers["navigate"] = navigate
    name = {"file_path": str(buffer.path), "line": 1, "name": "total"}
    service.script(
        [call("Navigate", operation=operation, **name) for operation in ("definition", "references")],
        call("Navigate", operation="rename", new_name="amount", **name),
    )
    await editor.command("prompt", text="Go")
    await editor.question()
    assert closed.read_text() == "😀 = total\n"
    await editor.command("allow")
    await editor.until(lambda: editor.turns)
    assert asked[0]["position"] == {"line": 0, "character": 17}
    definition, references = results_of(service.requests[1])
    assert "b b.py:1" in definition
    assert "No server finds references" in references
    assert closed.read_text() == "😀 = amount\n"
    start, end = editor.of_type("toolCall")[-1], editor.of_type("toolResult")[-1]
    assert (start["kind"], start["title"], end["summary"]) == ("edit", "Rename total to amount", "+1 −1")
    assert [(each["path"], each["diff"]) for each in end["edits"]] == [
        (str(closed), "@@ -1 +1 @@\n-😀 = total\n+😀 = amount\n")
    ]


async def test_a_plugin_can_list_and_complete_commands(launch):
    editor = await launch(plugin=PLUGIN)
    assert "compact" in [command["name"] for command in await editor.request("lspAgent/commands")]
    completion = await editor.request("lspAgent/complete", {"text": "/comp"})
    assert (completion["word"], completion["items"][0]["text"].strip()) == ("/comp", "/compact")
    plan = next(
        o for o in await editor.request("lspAgent/choices", {"command": "mode"}) if "plan" in o["text"]
    )
    await editor.command("prompt", text=plan["text"])
    await editor.until(lambda: editor.status.get("mode") == "plan")


async def test_a_message_with_illegal_bytes_is_not_lost(launch, service):
    editor = await launch(plugin=PLUGIN)
    params = b'{"command": "lspAgent.prompt", "arguments": [{"text": "caf\xe9 au lait"}]}'
    await editor.send_raw(types.WORKSPACE_EXECUTE_COMMAND, params)
    assert "caf? au lait" in text_of(await service.requested(1))


async def test_a_selection_is_read_before_the_typing_that_follows_it(launch, service, project):
    write(project, {"a.txt": "chosen words\n"})
    editor = await launch(plugin=PLUGIN)
    buffer = editor.open(project / "a.txt")
    params = {"command": "lspAgent.prompt", "arguments": [{"text": "Why?", **buffer.place("chosen words")}]}
    editor.send_raw(types.WORKSPACE_EXECUTE_COMMAND, json.dumps(params).encode())
    editor.type(buffer, "a new first line\n", 0)
    assert "chosen words" in text_of(await service.requested(1))


async def test_bad_arguments_get_a_clear_error_and_the_next_prompt_works(launch, project):
    editor = await launch(plugin=PLUGIN, options={"resume": "last"})
    await editor.until(lambda: any("`resume` must be a list" in text for text in editor.said))
    for name, argument, said in (
        ("prompt", {"text": 7}, "`text` must be text"),
        ("prompt", {"text": " "}, "empty"),
        ("explain", {"uri": (project / "a.py").as_uri(), "range": {"start": 1}}, "`range` must be"),
        ("answer", {"id": "1", "choice": "yes"}, "`choice` must be"),
        ("nonsense", {}, "no command"),
    ):
        with pytest.raises(JsonRpcException, match=said):
            await editor.command(name, **argument)
    with pytest.raises(JsonRpcException, match="Invalid Params"):
        await editor.send_raw(types.WORKSPACE_EXECUTE_COMMAND, b"{}")
    await editor.ask("Hello")
    assert editor.of_type("turnEnd")[0]["outcome"] == "done"
