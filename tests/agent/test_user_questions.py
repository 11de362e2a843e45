"""AskUserQuestion: what an answer means, and that it is never lost."""

import os
import pty
import subprocess

import pytest

from lsp_agent.api import events
from lsp_agent.api.options import Options
from lsp_agent.api.requests import Answer
from lsp_agent.system.errors import UserError
from tests.support import cli
from tests.support.agent import filler, running_agent
from tests.support.questions import BOTH, DATABASE, PARTS, ask
from tests.support.service import call, results_of, text_of

WORKERS = {"question": "How many?", "options": ["2", "4", "8"]}


async def test_what_each_kind_of_answer_means(agent, service):
    cases = [
        (DATABASE, Answer("allow", picked=[1]), "SQLite"),
        (DATABASE, Answer("deny", " 2. "), "SQLite"),
        (DATABASE, Answer("allow", text="DuckDB"), "DuckDB"),
        (DATABASE, Answer("allow", "2", picked=[]), "2"),
        (DATABASE, Answer("deny", "1 2"), "1 2"),
        (DATABASE, Answer("allow", "but 16", picked=[0]), "Postgres\nbut 16"),
        (PARTS, Answer("deny", "3, 1"), "API; Docs"),
        (WORKERS, Answer("deny", "3"), "3"),
        (WORKERS, Answer("deny", "C"), "8"),
        (DATABASE, Answer("allow"), ""),
        (DATABASE, Answer("always"), ""),
        (DATABASE, Answer("deny", " "), ""),
    ]
    service.script([ask(question) for question, _, _ in cases])
    turn = agent.send("Go")
    for _, answer, _ in cases:
        agent.session.answer((await agent.question()).id, answer)
    assert (await turn).outcome == "done" and not agent.of(events.CallDenied)
    assert [event.text for event in agent.of(events.Answered)] == [words for _, _, words in cases]
    for (_, _, words), result in zip(cases, results_of(service.requests[1]), strict=True):
        assert (
            result.endswith(f"The user: {words}") if words else "skipped it.\n\nThat is no refusal" in result
        )
    assert not any(event.is_error for event in agent.of(events.ToolResult))


@pytest.mark.parametrize("mode", ["plan", "bypassPermissions"])
async def test_an_impossible_pick_leaves_the_question_open_in_any_mode(project, service, mode):
    service.script(ask(DATABASE))
    async with running_agent(project, permission_mode=mode) as agent:
        turn = agent.send("Go")
        for picked in ([2], [-1], [0, 1]):
            with pytest.raises(UserError, match="at most 1 of the indexes 0 to 1"):
                await agent.answer("allow", picked=picked)
        await agent.answer("allow", picked=[0])
        assert (await turn).outcome == "done"


async def test_answers_survive_compaction_with_their_questions(agent, service):
    service.script(BOTH)
    turn = agent.send("Go")
    await agent.answer("allow", picked=[1])
    await agent.answer("deny", feedback="Only the second, and never on Fridays")
    await turn
    for number in range(2):
        service.script(*(filler(f"reply{number}{each}", 9000) for each in range(4)))
        for each in range(4):
            await agent.say(f"More {number}{each}")
        await agent.say("/compact")
    await agent.say("Next")
    sent = text_of(service.requests[-1]["messages"])
    assert "The user: " not in sent
    assert 'on="answering: Which database?\nOne file">\nSQLite' in sent
    assert '2. Web\n3. Docs">\nOnly the second, and never on Fridays' in sent


async def test_a_cancel_keeps_the_answers_so_far(agent, service):
    service.script(BOTH)
    turn = agent.send("Go")
    await agent.answer("allow", picked=[1])
    await agent.question()
    agent.session.cancel()
    assert (await turn).outcome == "cancelled" and agent.of(events.Answered)[-1].choice == "cancelled"
    await agent.say("Next")
    told = "The user: SQLite\n\nThe turn was cancelled before the user answered the rest."
    assert told in text_of(service.requests[-1])


def on_terminal(project, typed, *arguments):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = subprocess.Popen([*cli.COMMAND, *arguments], cwd=project, stdin=terminal, **pipes)
    os.close(terminal)
    return process, os.fdopen(keyboard, "wb")


def test_a_crash_keeps_the_answers_so_far(project, service):
    service.script(BOTH)
    process, keyboard = on_terminal(project, b"2\n", "Go")
    with process, keyboard:
        next(line for line in process.stdout if "Which parts?" in line)
        process.kill()
    cli.run(project, "-c", "-p", "Next")
    told = "The user: SQLite\n\nThe program was interrupted before the user answered the rest."
    assert told in text_of(service.requests[-1])


def test_an_interview_on_the_terminal(project, service):
    service.script(ask(DATABASE | {"question": "Which\x1b[2K?"}, PARTS, WORKERS))
    process, keyboard = on_terminal(project, b"\n1 3\nas many as cores\n", "/init", "interview")
    with process, keyboard:
        shown = process.communicate(timeout=150)[0]
    assert "Which\\x1b[2K? (Storage · 1 of 3)\n1. Postgres: Needs a server\n" in shown
    assert "Type one or more of 1-3 or" in shown and "Enter to end" not in shown
    assert "Use AskUserQuestion" in text_of(service.requests[0])
    (result,) = results_of(service.requests[1])
    assert all(part in result for part in ("skipped", "user: API; Docs", "user: as many as cores"))


@pytest.mark.parametrize(("interactive", "mode"), [(False, "default"), (True, "dontAsk")])
async def test_it_is_left_out_where_nobody_answers(project, service, interactive, mode):
    service.script(BOTH)
    async with running_agent(project, Options(interactive=interactive), permission_mode=mode) as agent:
        await agent.say("Go")
    assert "AskUserQuestion" not in {tool["name"] for tool in service.requests[0]["tools"]}
    assert "Nobody was asked" in results_of(service.requests[1])[0]


async def test_a_subagent_cannot_ask(agent, service):
    service.script(call("Agent", prompt="Decide", subagent_type="general-purpose"), BOTH)
    await agent.say("Go")
    assert "AskUserQuestion" not in {tool["name"] for tool in service.requests[1]["tools"]}
    assert "not available here" in results_of(service.requests[2])[0]


async def test_a_call_beyond_the_limits_or_with_its_own_answers_asks_nobody(agent, service):
    calls = [
        ask(),
        ask(*[DATABASE] * 5),
        ask(DATABASE | {"options": ["One"]}),
        ask(DATABASE | {"options": list("abcdefghij")}),
        ask(DATABASE | {"options": ["A", "b" * 201]}),
        ask(DATABASE | {"question": "?" * 1001}),
        ask(DATABASE | {"multiple": True}),
        call("AskUserQuestion", questions=[DATABASE], answers={"Which database?": "SQLite"}),
    ]
    service.script(calls)
    await agent.say("Go")
    assert ["Bad arguments" in result for result in results_of(service.requests[1])] == [True] * len(calls)
