"""Prompts, calls, questions and failures."""

import asyncio
import base64
import io
import threading

import pytest
from PIL import Image

from tests.acp.client import Refused, diffs, of_kind, rows, said, words_in
from tests.support.checks import NO_PRINT, create, edit, write_checks
from tests.support.files import git_init, write
from tests.support.sandbox import SECRET
from tests.support.service import call, http_error, reply, results_of, say, text_of, thinking
from tests.support.settings import configure, hook

COLOURS = [{"label": name, "description": f"Like {name}"} for name in ("Red", "Green", "Blue")]


def ask(several=False):
    question = {"question": "Which colour?", "header": "Colour", "options": COLOURS, "multiSelect": several}
    return call("AskUserQuestion", questions=[question])


async def test_a_turn_is_streamed_and_all_of_it_comes_before_the_answer(client, service, project):
    write(project, {"a.py": "one\ntwo\n"})
    service.script(
        reply(thinking("Look first."), "I will read the file first.", call("Read", file_path="a.py")),
        edit("a.py", "two", "three"),
        call("Bash", command="echo out; echo err >&2; touch made"),
        "Finished.",
    )
    client.answers = ["allow", "allow"]
    await client.new()
    assert "Finished." in await client.say("Change it")

    assert said(client.turn, "agent_thought_chunk").startswith("Look first.")
    assert len(of_kind(client.turn, "agent_message_chunk")) > 3
    read, edited, ran = rows(client.turn)
    assert [each["kind"] for each in (read, edited, ran)] == ["read", "edit", "execute"]
    assert {each["status"] for each in (read, edited, ran)} == {"completed"}
    assert diffs(edited) == [("one\ntwo\n", "one\nthree\n")]
    assert edited["locations"] == [{"path": str(project / "a.py"), "line": 1}]
    assert "out\nerr" in words_in(ran)
    to_edit, to_run = client.asked()
    assert to_edit["toolCall"]["toolCallId"] == edited["toolCallId"]
    assert diffs(to_edit["toolCall"]) == diffs(edited)
    assert [each["kind"] for each in to_edit["options"]] == [
        "allow_once",
        "allow_always",
        "allow_always",
        "reject_once",
    ]
    assert "touch made" in words_in(to_run["toolCall"])
    usage = of_kind(client.turn, "usage_update")[-1]
    assert 0 < usage["used"] < usage["size"] and usage["cost"]["amount"] > 0
    assert of_kind(client.turn, "session_info_update")[-1]["title"] == "Change it"
    answered = len(client.received)
    await client.close()
    assert not [each for each in client.updates(client.received[answered:]) if "content" in each]


async def test_each_answer_to_a_permission_request_counts(client, service, project):
    await client.new()
    service.script(create("no.txt", "x\n"), "Fine.")
    client.answers = ["deny"]
    await client.say("Go")
    assert rows(client.turn)[0]["status"] == "failed" and not (project / "no.txt").exists()

    service.script([create("a.txt", "first\n"), create("b.txt", "second\n")], "Fine.")
    client.answers = ["all"]
    await client.say("Go")
    assert diffs(client.asked()[-1]["toolCall"]) == [(None, "first\n"), (None, "second\n")]

    asking = client.handlers["session/request_permission"]
    unknown = {"outcome": {"outcome": "selected", "optionId": "unknown"}}
    client.handlers["session/request_permission"] = lambda params: unknown
    service.script(create("no.txt", "x\n"), "Fine.")
    await client.say("Go")

    def fail(params):
        raise Refused(-32603, "No dialog")

    client.handlers["session/request_permission"] = fail
    service.script(create("no.txt", "x\n"), "Fine.")
    assert "No dialog" in await client.say("Go")

    client.handlers["session/request_permission"], client.answers = asking, ["save"]
    service.script(create("c.txt", "c\n"), create("d.txt", "d\n"), "Fine.")
    await client.say("Go")
    assert sorted(path.name for path in project.glob("*.txt")) == ["a.txt", "b.txt", "c.txt", "d.txt"]
    assert "Edit(" in (project / ".claude/settings.local.json").read_text()


async def test_trust_is_asked_for_and_a_hook_cannot_write_into_the_channel(client, service, project):
    noise = "echo noise; echo noise >/proc/$PPID/fd/1; touch ran"
    configure(project, hooks={"UserPromptSubmit": [hook(noise)]})
    client.answers = ["allow"]
    await client.new()
    await client.say("Go")
    [question] = client.asked()
    assert [each["name"] for each in question["options"]] == ["Trust", "Don't trust"]
    assert "touch ran" in words_in(question["toolCall"])
    assert rows(client.turn)[0]["status"] == "completed" and (project / "ran").exists()


async def test_an_approved_plan_changes_the_mode(client, service):
    await client.new()
    await client.request("session/set_mode", sessionId=client.session, modeId="plan")
    service.script(call("ExitPlanMode", plan="1. Do **it**."), "Begun.")
    client.answers = ["always"]
    assert await client.say("Plan") == "Begun."
    assert client.asked()[0]["toolCall"]["kind"] == "switch_mode"
    assert "1. Do **it**." in words_in(client.asked()[0]["toolCall"])
    assert "1. Do **it**." in words_in(rows(client.turn)[0])
    assert of_kind(client.turn, "current_mode_update")[-1]["currentModeId"] == "acceptEdits"


async def test_the_models_questions_are_buttons(client, service):
    await client.new()
    for several, client.answers, told in (
        (False, ["2"], "The user: Green"),
        (True, ["3", "1", "done"], "The user: Red; Blue"),
        (False, ["skip"], "skipped"),
    ):
        service.script(ask(several), "Fine.")
        await client.say("Go")
        assert told in results_of(service.requests[-1])[0]


async def test_the_models_questions_are_forms_where_the_client_has_those(connect, service):
    client = await connect(capabilities={"elicitation": {"form": {}}})
    await client.new()
    for several, answer, told in (
        (False, {"action": "accept", "content": {"picked": "2"}}, "The user: Green"),
        (True, {"action": "accept", "content": {"picked": ["1", "3"], "words": "Pale"}}, "Red; Blue\nPale"),
        (False, {"action": "decline"}, "skipped"),
    ):
        client.handlers["elicitation/create"] = lambda params, answer=answer: answer
        service.script(ask(several), "Fine.")
        await client.say("Go")
        assert told in results_of(service.requests[-1])[0]


async def test_a_cancel_ends_in_cancelled_wherever_it_comes(client, service, project):
    session = await client.new()

    async def cancel_when(condition):
        turn = asyncio.create_task(client.prompt("Go"))
        await client.until(condition)
        client.notify("session/cancel", sessionId=session)
        assert await turn == "cancelled"
        assert all(row["status"] == "failed" for row in rows(client.turn))

    service.script(say("A reply that stops half way.", hold=(hold := threading.Event())))
    await cancel_when(lambda: said(client.updates()))
    hold.set()

    service.script(create("a.txt", "a\n"))
    client.answers = [None]
    await cancel_when(client.asked)
    [request] = [each for each in client.received if each.get("method") == "session/request_permission"]
    client.send(request["method"], id=request["id"], result={"outcome": {"outcome": "cancelled"}})

    service.script(call("Bash", command="touch made; echo run$((1+1)); sleep 600"))
    client.answers = ["allow"]
    await cancel_when(lambda: "run2" in str(client.updates()))

    client.handlers["session/request_permission"] = lambda params: {"outcome": {"outcome": "cancelled"}}
    service.script(create("a.txt", "a\n"))
    assert await client.prompt("Go") == "cancelled"
    assert await client.say("Again") == "Done." and not (project / "a.txt").exists()


@pytest.mark.parametrize("outcome", ["end_turn", "cancelled"])
async def test_a_prompt_may_come_during_a_turn_or_right_after_a_cancel(client, service, outcome):
    session = await client.new()
    service.script(say("A slow reply.", hold=(hold := threading.Event())), "The next.")
    first = asyncio.create_task(client.prompt("First"))
    await client.until(lambda: said(client.updates()))
    if outcome == "cancelled":
        client.notify("session/cancel", sessionId=session)
    second = asyncio.create_task(client.prompt("Second"))
    if outcome == "cancelled":
        await first
    hold.set()
    assert await asyncio.gather(first, second) == [outcome, "end_turn"]
    assert "Second" in text_of(service.requests[-1]["messages"])


async def test_failures_are_sentences(client, service, project):
    with pytest.raises(Refused, match="There is no folder"):
        await client.new(cwd=str(project / "missing"))
    with pytest.raises(Refused, match="not an absolute path"):
        await client.new(cwd="here")
    with pytest.raises(Refused, match="is not open"):
        await client.prompt("Go", session="unknown")
    with pytest.raises(Refused, match="no saved conversation"):
        await client.load("unknown")
    await client.new()
    with pytest.raises(Refused, match="must be one of: default"):
        await client.choose("mode", "bypassPermissions")
    with pytest.raises(Refused, match="takes no audio"):
        await client.prompt({"type": "audio", "data": "", "mimeType": "audio/wav"})
    assert "There is no command /nonsense" in await client.say("/nonsense")

    service.script(http_error(400, "The service is unwell"))
    with pytest.raises(Refused, match=r"The service is unwell.*/retry"):
        await client.prompt("Go")
    assert not said(client.turn)
    assert await client.say("/retry") == "Done."


async def test_attachments_bring_their_instructions_and_obey_deny_rules(client, service, project, home):
    files = {"api/CLAUDE.md": "Api rule.", "api/a.py": "a", "web/CLAUDE.md": "Web rule."}
    write(
        project, files | {"web/b c.py": "line1\nline2\nline3\n", "private/k.txt": SECRET, "private/k.png": ""}
    )
    configure(home, permissions={"deny": ["Read(private/**)"]})
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(picture.getvalue()).decode()}

    def embedded(name, text):
        return {"type": "resource", "resource": {"uri": (project / name).as_uri(), "text": text}}

    def link(name, lines=""):
        return {"type": "resource_link", "name": name, "uri": (project / name).as_uri() + lines}

    await client.new()
    await client.say("See", embedded("api/a.py", "as in the buffer"), link("web/b c.py", "#L2:2"), image)
    sent = text_of(service.requests[-1])
    assert all(each in sent for each in ("Api rule.", "as in the buffer", "Web rule.", "line2"))
    assert "line3" not in sent and str(service.requests[-1]).count("'image/png'") == 1

    private_image = image | {"uri": (project / "private/k.png").as_uri()}
    told = await client.say("See", embedded("private/k.txt", SECRET), link("private/k.txt"), private_image)
    assert "private/k.txt was not attached" in told and "private/k.png was not attached" in told
    assert SECRET not in str(service.requests) and str(service.requests[-1]).count("'image/png'") == 1


async def test_checks_the_sandbox_revert_and_rewind_hold(client, service, project, home):
    original = "# café\r\nx = 1\r\n".encode("cp1252")
    write_checks(project, no_print=NO_PRINT)
    git_init(write(project, {"a.py": original}))
    write(home, {".ssh/id_rsa": SECRET})
    await client.new()
    await client.choose("mode", "auto")
    service.script(
        call("Read", file_path="a.py"),
        edit("a.py", "x = 1", "print(1)"),
        edit("a.py", "x = 1", "x = 2"),
        call("Bash", command="echo new >made.txt; sh -c 'cat ~/.ssh/id_*'"),
        "Done.",
    )
    await client.say("Go")
    assert "Never print." in text_of(service.requests[-1]) and SECRET not in str(service.requests)
    assert (project / "a.py").read_bytes() == original.replace(b"1", b"2") and (project / "made.txt").exists()

    await client.say("/revert a.py")
    assert (project / "a.py").read_bytes() == original
    assert "Rewound" in await client.say("/rewind 1")
    assert not (project / "made.txt").exists()
