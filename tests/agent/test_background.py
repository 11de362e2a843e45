"""Subagents in the background."""

import threading

import pytest

from lsp_agent.api import events
from lsp_agent.api.options import Options
from lsp_agent.api.requests import Answer
from tests.support.agent import running_agent, user_settings
from tests.support.checks import create, required, write_checks
from tests.support.files import git_init
from tests.support.service import call, http_error, reply, results_of, say, text_of
from tests.support.settings import hook
from tests.support.subagents import delegate, requests_of_worker, script_both, skill, worker


@pytest.fixture(autouse=True)
def background_worker(home):
    worker(home, "background: true")


@pytest.fixture
def gate():
    yield (event := threading.Event())
    event.set()


def waiting(agent):
    return agent.event(events.Notice, lambda notice: notice.text.startswith("Waiting for the background"))


async def at_work(agent, service, gate, *after):
    """The main agent is waiting, and the subagent has written a.txt and is in the middle of its answer."""
    sub = [reply("Writing.", create("a.txt", "one")), say("The answer is 42.", hold=gate)]
    script_both(service, [delegate(), "Waiting.", *after], sub)
    turn = agent.send("Go")
    await waiting(agent)
    await agent.event(events.Text, lambda text: text.parent and text.text.startswith("The"))
    return turn


async def test_the_user_is_answered_meanwhile_and_then_the_answer_arrives(free_agent, project, service, gate):
    agent = free_agent
    turn = await at_work(agent, service, gate, "Hello.", "It is 42.")
    assert "| `a1` | running | `w: job` |" in await agent.say("/jobs")
    outer = agent.of(events.ToolCall)[0]
    assert outer.id not in [result.id for result in agent.of(events.ToolResult)]
    agent.send("Still there?")
    await agent.event(events.Text, lambda text: text.text.startswith("Hel"))
    gate.set()
    assert (await turn).text == "It is 42."
    assert text_of(service.requests[-1]).count("The answer is 42.") == 1
    assert [each.text for each in agent.of(events.ToolResult) if each.id == outer.id] == ["The answer is 42."]
    assert "| done " in await agent.say("/jobs")
    spent = [each.cost for each in agent.of(events.Spent)]
    assert len(spent) == 6 and agent.session.status().cost_usd == pytest.approx(sum(spent))


async def test_its_question_reaches_the_user_under_its_name(agent, project, service):
    script_both(service, [delegate()], [create("a.txt", "one")])
    turn = agent.send("Go")
    assert "background subagent w" in (await agent.answer("allow")).reason
    assert (await turn).outcome == "done" and (project / "a.txt").exists()


async def test_stopping_it_tells_the_main_agent_its_last_words(free_agent, project, service, gate):
    turn = await at_work(free_agent, service, gate, "It was stopped.")
    free_agent.send("/rewind")  # It waits for the turn, and must not hold up the stop.
    assert "| stopped " in await free_agent.say("/jobs stop a1")
    assert (await turn).text == "It was stopped."
    assert "The user stopped it" in (told := text_of(service.requests[-1])) and "The answer" in told
    assert (project / "a.txt").exists()


async def test_stopping_it_withdraws_its_question(agent, project, service):
    script_both(service, [delegate()], [create("a.txt", "one")])
    turn = agent.send("Go")
    await agent.question()
    await agent.send("/jobs stop a1")
    assert (await turn).outcome == "done"
    assert not agent.session.questions() and not (project / "a.txt").exists()


async def test_a_cancel_stops_it_and_a_waiting_rewind_takes_its_changes_back(
    free_agent, project, service, gate
):
    turn = await at_work(free_agent, service, gate)
    rewind = free_agent.send("/rewind 1 code")
    free_agent.session.cancel()
    assert (await turn).outcome == "cancelled" and (await rewind).outcome == "done"
    assert not (project / "a.txt").exists()
    await free_agent.say("Next")
    assert "The user stopped it" in text_of(service.requests[-1])


async def test_a_rewind_waits_for_it_and_leaves_no_trace(free_agent, project, service, gate):
    await at_work(free_agent, service, gate)
    rewind = free_agent.send("/rewind 1")
    gate.set()
    await rewind
    await free_agent.say("Next")
    assert not (project / "a.txt").exists() and "subagent" not in text_of(service.requests[-1]["messages"])


async def test_closing_stops_it_and_the_resumed_conversation_knows(free_agent, service, gate):
    await at_work(free_agent, service, gate)
    closed = free_agent.session
    await free_agent.say("/close")
    assert [run.state for run in closed.background.runs] == ["stopped"]
    await free_agent.say(f"/resume {closed.id}")
    await free_agent.say("Next")
    assert "The user stopped it" in text_of(service.requests[-1])


async def test_a_fork_is_told_that_no_answer_will_come(free_agent, service, gate):
    await at_work(free_agent, service, gate)
    await free_agent.say("/fork")
    await free_agent.say("Next")
    told = text_of(service.requests[-1]["messages"])
    assert told.rfind("No subagent is running") > told.rfind("still running") > 0


@pytest.mark.parametrize("outcome", ["error", "max_turns"])
async def test_it_finishes_when_the_main_agent_cannot_go_on(project, service, gate, outcome):
    script_both(
        service, [delegate(), *[http_error(402)] * (outcome == "error")], [say("It is 42.", hold=gate)]
    )
    async with running_agent(project, Options(max_turns=1 if outcome == "max_turns" else None)) as agent:
        turn = agent.send("Go")
        await waiting(agent)
        gate.set()
        assert (await turn).outcome == outcome
        await agent.say("Next")
    assert "It is 42." in text_of(service.requests[-1])


async def test_its_failure_reaches_the_main_agent_with_its_last_words(agent, service):
    script_both(
        service, [delegate()], [reply("Half way.", call("Glob", pattern="*")), http_error(402, "No credit")]
    )
    await agent.say("Go")
    assert "No credit" in (told := text_of(service.requests[-1])) and "Half way." in told
    assert "| failed " in await agent.say("/jobs")


async def test_required_commands_see_its_finished_work(project, service, gate):
    write_checks(project, tests=required("grep -q good a.txt", "*.txt"))
    git_init(project)
    sub = [create("a.txt", "half"), reply("Now.", create("a.txt", "bad"), hold=gate)]
    script_both(service, [delegate()], sub)
    async with running_agent(project, permission_mode="acceptEdits", trust=True) as agent:
        turn = agent.send("Go")
        await waiting(agent)
        assert not [each for each in agent.of(events.ToolCall) if each.name == "Bash"]
        gate.set()
        assert [check.name for check in (await turn).broken] == ["tests"]


async def test_a_stopped_ones_worktree_is_kept_and_named(free_agent, project, home, service, gate):
    worker(home, "background: true\nisolation: worktree")
    (project / "b.txt").write_text("b")
    git_init(project)
    turn = await at_work(free_agent, service, gate)
    await free_agent.say("/jobs stop a1")
    await turn
    assert "/merge" in text_of(service.requests[-1]["messages"]) and not (project / "a.txt").exists()


async def test_one_over_the_limit_is_refused(project, home, service, gate):
    user_settings(home, env={"CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS": "1"})
    script_both(service, [reply(delegate(), delegate())], [say("It is 42.", hold=gate)])
    async with running_agent(project) as agent:
        turn = agent.send("Go")
        await waiting(agent)
        gate.set()
        await turn
    assert len(requests_of_worker(service)) == 1 and "No more than 1" in text_of(service.requests[-1])


async def test_a_deny_rule_keeps_it_in_the_foreground(project, home, service):
    user_settings(home, permissions={"deny": ["Agent(run_in_background:true)"]})
    script_both(service, [delegate()], ["It is 42."])
    async with running_agent(project) as agent:
        await agent.say("Go")
    assert results_of(service.requests[-1]) == ["It is 42."]


async def test_a_forked_skill_runs_in_the_background_only_if_it_says_so(agent, home, service, gate):
    skill(home, "Task", "context: fork\nagent: w")
    skill(home, "Task", "context: fork\nagent: w\nbackground: true", "later")
    script_both(service, [], ["At once.", say("It is 42.", hold=gate)])
    assert await agent.say("/s") == "At once."
    turn = agent.send("/later")
    await waiting(agent)
    gate.set()
    await turn
    assert "It is 42." in text_of(service.requests[-1])


async def test_the_main_agent_can_stop_it_and_a_subagent_cannot(project, home, service, gate):
    user_settings(home, hooks={"PostToolUse": [hook("true", "Bash")]})
    stop = call("BashOutput", id="a1", stop=True)
    script_both(service, [delegate(), "Waiting.", stop], [stop, say("The answer is 42.", hold=gate)])
    async with running_agent(project) as agent:
        turn = agent.send("Go")
        await waiting(agent)
        await agent.event(events.Text, lambda text: text.parent and text.text.startswith("The"))
        agent.send("Never mind")
        assert (await turn).outcome == "done"
    assert "no background command" in results_of(requests_of_worker(service)[-1])[0]
    assert "State: stopped" in (told := text_of(service.requests[-1])) and "You stopped it" in told


async def test_the_spending_cap_ends_it_and_the_turn(project, service):
    script_both(service, [delegate()], [create(f"{number}.txt", "x") for number in range(200)])
    async with running_agent(project, permission_mode="acceptEdits", max_budget_usd=0.1) as agent:
        assert (await agent.send("Go")).outcome == "max_budget"
        assert [run.state for run in agent.session.background.runs] == ["failed"]
    assert not (project / "199.txt").exists()


async def test_a_write_that_waited_for_a_yes_does_not_undo_its_edit(agent, project, service):
    (project / "a.txt").write_text("one")
    read = call("Read", file_path="a.txt")
    script_both(service, [reply(read, delegate()), create("a.txt", "main")], [read, create("a.txt", "sub")])
    turn = agent.send("Go")
    its = await agent.event(events.Question, lambda question: "background" in question.reason)
    own = await agent.event(events.Question, lambda question: "background" not in question.reason)
    agent.session.answer(its.id, Answer("allow"))
    await agent.event(events.Text, lambda text: text.parent)
    agent.session.answer(own.id, Answer("allow"))
    await turn
    assert (project / "a.txt").read_text() == "sub"
