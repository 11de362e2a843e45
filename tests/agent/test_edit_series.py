"""A reply's edits are one review, and "all" allows only what the user saw."""

import random

import pytest

from lsp_agent.api import events
from tests.extensions.guarding import specific, waiting_for
from tests.support.agent import running_agent
from tests.support.files import write
from tests.support.service import call, reply, results_of
from tests.support.settings import configure, hook


def edit(name, old, new):
    return call("Edit", file_path=name, old_string=old, new_string=new)


EDITS = edit("a.txt", "a1", "A1"), edit("a.txt", "A1\na2", "A1\nA2"), edit("b.txt", "b1", "B1")
THREE = reply(*EDITS)


@pytest.fixture(autouse=True)
def files(project):
    write(project, {"a.txt": "a1\na2\n", "b.txt": "b1\n", ".env": "KEY=hunter2\n"})


def texts(project):
    return (project / "a.txt").read_text(), (project / "b.txt").read_text()


def headers(agent):
    return [question.header for question in agent.of(events.Question)]


async def test_all_allows_the_edits_that_were_shown_whole_and_no_command(agent, project, service):
    long = "".join(f"{n} {'x' * 300}\n" for n in range(40))
    create = (
        call("Write", file_path="c.txt", content=long),
        call("Write", file_path="c.txt", content=f"{long}end\n"),
    )
    service.script(reply(*EDITS, call("Bash", command="make"), *create))
    turn = agent.send("Go")
    question = await agent.question()
    assert texts(project) == ("a1\na2\n", "b1\n") and len(agent.of(events.ToolCall)) == 1
    second, third, fourth, _ = question.upcoming
    assert (second.diff, third.path) == ("@@ -1,2 +1,2 @@\n A1\n-a2\n+A2\n", project / "b.txt")
    assert (fourth.diff.count("x" * 300), fourth.omitted) == (40, 0)
    assert question.buttons[1] == events.Button("all", "Allow all 5 edits")
    await agent.answer("all")
    assert (await agent.answer("deny")).kind == "command"
    await turn
    assert headers(agent) == ["1 of 5", ""] and texts(project) == ("A1\nA2\n", "B1\n")
    assert (project / "c.txt").read_text().endswith("end\n")
    first = agent.of(events.Answered)[0]
    assert (first.choice, first.summary) == ("allow", "Allowed all 5 edits")
    assert await agent.session.review() == []


async def test_a_plain_denial_is_for_that_edit_alone(agent, project, service):
    service.script(THREE)
    turn = agent.send("Go")
    for choice in ("allow", "deny", "allow"):
        await agent.answer(choice)
    await turn
    assert headers(agent) == ["1 of 3", "2 of 3", "3 of 3"] and texts(project) == ("A1\na2\n", "B1\n")


async def test_a_denial_with_feedback_skips_the_later_edits(agent, project, service):
    service.script(THREE, edit("b.txt", "b1", "better"))
    turn = agent.send("Go")
    await agent.answer("deny", feedback="Another way")
    await agent.answer("allow")
    await turn
    first, *rest = results_of(service.requests[1])
    assert "Another way" in first and all("denied an earlier edit" in text for text in rest)
    assert headers(agent) == ["1 of 3", ""] and texts(project) == ("a1\na2\n", "better\n")


@pytest.mark.parametrize("how", ["amended", "typed"])
async def test_an_edit_asks_again_if_its_file_is_not_as_shown(agent, project, service, how):
    service.script(THREE)
    turn = agent.send("Go")
    await agent.question()
    if how == "typed":
        write(project, {"a.txt": "a1\na2\nmine\n"})
    await agent.answer("all", text="A1\na2\nmine\n" if how == "amended" else None)
    again = await agent.answer("allow")
    await turn
    assert (again.header, list(again.upcoming)) == ("2 of 3", [])
    assert headers(agent) == ["1 of 3", "2 of 3"] and texts(project) == ("A1\nA2\nmine\n", "B1\n")


def on_b(event, command):
    return {"hooks": {event: [hook(command, **{"if": "Edit(b.txt)"})]}}


GUARDS = {
    "ask rule": ({"permissions": {"ask": ["Edit(b.txt)"]}}, True),
    "deny rule": ({"permissions": {"deny": ["Edit(b.txt)"]}}, False),
    "hook asks": (on_b("PreToolUse", specific(permissionDecision="ask")), True),
    "hook fails": (on_b("PreToolUse", "./missing.sh"), True),
    "hook blocks": (on_b("PreToolUse", "exit 2"), False),
    "hook rewrites": (on_b("PreToolUse", specific(updatedInput={"new_string": "other"})), True),
    "hook refuses": (on_b("PermissionRequest", specific(decision={"behavior": "deny"})), False),
    "hook has yet to answer": (on_b("PermissionRequest", waiting_for("[ -e ~/never ]")), True),
    "check": ({}, False),
}


@pytest.mark.parametrize("case", GUARDS)
async def test_all_passes_no_guard(project, home, service, case):
    settings, asks = GUARDS[case]
    configure(home, **settings)
    if case == "check":
        write(project, {".claude/checks/b.yaml": "rule: No capitals.\nforbid_text: B1\n"})
    service.script(THREE)
    async with running_agent(project) as agent:
        turn = agent.send("Go")
        first = await agent.answer("all")
        if asks:
            assert (await agent.answer("deny")).title == "Edit b.txt"
        await turn
        assert len(headers(agent)) == 1 + asks
    assert len(first.upcoming) == (1 if "rule" in case else 2)
    assert texts(project) == ("A1\nA2\n", "b1\n")


async def test_secret_protected_and_huge_edits_have_their_own_questions(agent, service):
    huge = "".join(f"line {n}\n" for n in range(5000))
    later = [
        call("Write", file_path=name, content=text) for name, text in {".mcp.json": "{}", "c": huge}.items()
    ]
    service.script(reply(edit("b.txt", "b1", "B1"), edit(".env", "KEY", "K"), *later))
    turn = agent.send("Go")
    first = await agent.answer("all")
    for _ in range(3):
        await agent.answer("deny")
    await turn
    assert not first.upcoming and "all" not in [button.choice for button in first.buttons]
    assert headers(agent) == ["1 of 4", "2 of 4", "3 of 4", "4 of 4"]


@pytest.mark.parametrize("seed", range(4))
async def test_what_is_written_is_what_was_shown_and_allowed(agent, project, service, seed):
    rng = random.Random(seed)
    write(project, {name: "".join(f"<{n}>\n" for n in range(6)) for name in ("a.txt", "b.txt")})
    calls = [edit(rng.choice(["a.txt", "b.txt"]), f"<{n}>", f"[{n}]") for n in range(6)]
    service.script(reply(*calls))
    turn, allowed = agent.send("Go"), ""
    turn.add_done_callback(lambda _: agent._arrived.set())
    while await agent._until(lambda: turn.done() or agent.session.questions()) is not True:
        question = await agent.answer(choice := rng.choice(["allow", "all", "deny"]))
        allowed += question.detail * (choice != "deny")
        allowed += "".join(each.diff for each in question.upcoming) * (choice == "all")
    written = {line for text in texts(project) for line in text.split() if line.startswith("[")}
    assert written == {line[1:] for line in allowed.splitlines() if line.startswith("+[")}
