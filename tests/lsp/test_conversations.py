"""Conversations side by side, through the protocol: with a plugin, and with none."""

import threading

import pytest
from pygls.exceptions import JsonRpcException

from tests.lsp.conftest import PLUGIN
from tests.support.files import git_init, write
from tests.support.service import call, say, text_of


async def long_turn(editor, service):
    hold, count = threading.Event(), len(service.requests)
    service.script(say("This reply takes its time to end.", hold=hold))
    await editor.command("prompt", text="A long task")
    await service.requested(count + 1)
    return hold


def states(editor):
    return [each["state"] for each in editor.status.get("conversations", [])]


async def test_commands_requests_and_events_name_their_conversation(launch, service, project):
    editor = await launch("vscode", PLUGIN)
    hold = await long_turn(editor, service)
    first = (await editor.until(lambda: editor.status))["conversation"]["id"]
    second = (await editor.command("new"))["conversation"]
    await editor.ask("A quick one")
    await editor.until(lambda: states(editor) == ["working", "idle"])
    assert editor.status["conversations"][1] == {
        "id": second,
        "name": "A quick one",
        "state": "idle",
        "root": str(project),
        "worktree": None,
        "percent": editor.status["context"]["percent"],
    }
    await editor.command("prompt", text="Tpyo", id="q", conversation=first)
    await editor.command("editQueued", text="Typo", id="q", conversation=first)
    transcript = (await editor.request("lspAgent/transcript", {"conversation": first}))["events"]
    assert [(each["text"], each["queued"]) for each in transcript] == [("A long task", False), ("Typo", True)]
    await editor.command("withdraw", id="q", conversation=first)
    await editor.command("cancel")
    hold.set()
    (notice,) = await editor.until(
        lambda: [e for e in editor.of_type("notice") if e["topic"] == "background"]
    )
    assert (notice["conversation"], notice["text"]) == (first, "“A long task” has finished")
    ends = [(each["conversation"], each["outcome"]) for each in editor.of_type("turnEnd")]
    assert ends == [(second, "done"), (first, "done")]
    await editor.command("switch", conversation=first)
    await editor.until(lambda: editor.status["conversation"]["id"] == first)
    await editor.command("close", conversation=second)
    await editor.until(lambda: editor.of_type("closed") and states(editor) == ["idle"])
    with pytest.raises(JsonRpcException, match="is not open"):
        await editor.command("prompt", text="Hello", conversation=second)


async def test_the_status_of_a_switch_comes_before_its_output(launch):
    editor = await launch("vscode", PLUGIN)
    first = (await editor.until(lambda: editor.status))["conversation"]["id"]
    in_front = []

    class Events(list):
        def append(self, event):
            if event["type"] == "output":
                in_front.append(editor.status["conversation"]["id"] == event["conversation"])

    editor.events = Events()
    for count, text in enumerate(["/new", f"/switch {first}"], 1):
        await editor.command("prompt", text=text)
        await editor.until(lambda count=count: len(in_front) == count)
    assert in_front == [True, True]


async def test_a_code_action_during_a_turn_has_its_own_conversation_and_review(launch, service, project):
    git_init(write(project, {"a.py": "total = 1\n"}))
    editor = await launch("vscode", PLUGIN, free=True)
    buffer = editor.open(project / "a.py")
    await long_turn(editor, service)
    service.script("It is a sum.", call("Edit", file_path="a.py", old_string="1", new_string="2"))
    await editor.choose(buffer, "Explain", "total")
    await editor.until(lambda: editor.turns == 1)
    assert await editor.hover(buffer, "total") == "It is a sum."
    await editor.choose(buffer, "Edit", "total")
    await editor.until(
        lambda: editor.turns == 2 and editor.reviews and states(editor) == ["working", "idle", "idle"]
    )
    assert "A long task" not in text_of(service.requests[-1]) and not editor.of_type("reset")
    assert editor.status["conversation"]["name"] == "A long task"
    (review,) = editor.reviews
    assert review["conversation"] == editor.status["conversations"][2]["id"]
    hunk = review["files"][0]["hunks"][0]["id"]
    assert hunk.startswith(review["conversation"][:6])
    await editor.command("revert", hunk=hunk)  # As a client that knows of one conversation only.
    await editor.until(lambda: buffer.text == "total = 1\n")


async def test_a_question_in_another_project_stays_in_sight(launch, service, project):
    write(project, {"one/a.py": "", "two/b.py": ""})
    editor = await launch("vscode", PLUGIN, folders=[project / "one", project / "two"])
    service.script(call("Bash", command="make"))
    await editor.command("prompt", text="Build")
    await editor.question()
    editor.focus(editor.open(project / "two/b.py"))
    await editor.until(lambda: editor.status["folder"] == "two" and states(editor) == ["waiting", "idle"])
    await editor.command("allow", root=str(project / "two"))
    await editor.command("cancel")
    with pytest.raises(JsonRpcException, match="not a folder of this workspace"):
        await editor.command("prompt", text="Hello", root=str(project / "three"))
    assert editor.said == ["No question is open."] and not editor.of_type("answered")
    await editor.command("switch", text="waiting")
    await editor.until(lambda: editor.status["folder"] == "one" and editor.status["pending"])


async def test_a_bare_answer_goes_to_the_current_conversation_first(launch, service):
    editor = await launch("vscode", PLUGIN)
    for number in (1, 2):
        await editor.command("new")
        service.script(call("Bash", command=f"make {number}"))
        await editor.command("prompt", text="Build")
        question = await editor.question(number)
    await editor.command("deny")
    assert (await editor.until(lambda: editor.of_type("answered")))[0]["id"] == question["id"]


@pytest.mark.parametrize("profile", ["helix", "eglot"])
async def test_with_no_plugin_each_conversation_has_its_own_chat_file(launch, service, profile):
    editor = await launch(profile)
    await editor.ask("About aardvarks")
    first = await editor.until(lambda: editor.chat)
    await editor.command("new")
    second = await editor.until(lambda: next((b for b in editor.buffers.values() if "chat-2" in b.uri), None))
    await editor.ask("About beavers")
    await editor.until(lambda: "beavers" in second.text)
    editor.type(first, "More on those")
    await editor.command("send")
    await editor.until(lambda: editor.turns == 3)
    assert "aardvarks" in text_of(service.requests[-1]) and "beavers" not in text_of(service.requests[-1])
    assert "beavers" not in first.text and "aardvarks" not in second.text
    assert "Switch to “About beavers” (idle)" in await editor.actions(first, 0)
    await editor.command("close", text="2")
    await editor.until(lambda: "This conversation is closed" in second.text)
    await editor.command("new")
    await editor.until(lambda: any("chat-3" in uri for uri in editor.buffers))


async def test_with_no_plugin_a_code_action_during_a_turn_opens_no_chat(launch, service, project):
    git_init(write(project, {"a.py": "total = 1\n"}))
    editor = await launch("helix", free=True)
    buffer = editor.open(project / "a.py")
    await long_turn(editor, service)
    await editor.until(lambda: editor.chat)
    service.script(call("Edit", file_path="a.py", old_string="1", new_string="2"))
    await editor.choose(buffer, "Edit", "total")
    await editor.until(lambda: "Agent: “Edit a.py:1” has finished" in editor.said)
    assert len(editor.shown_documents) == 1
    while "Revert this change" not in await editor.actions(buffer, 0):
        pass
    await editor.choose(buffer, "Revert this change", 0)
    await editor.until(lambda: buffer.text == "total = 1\n")
