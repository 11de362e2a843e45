"""Several conversations in one project: each has its own state, and ends by itself."""

import asyncio
import json
import threading

from lsp_agent import host
from lsp_agent.api import events
from lsp_agent.log.log import Log
from tests.support.agent import extends, running_agent
from tests.support.files import git_init, write
from tests.support.processes import alive
from tests.support.service import call, say, text_of


async def streaming(driver, service, text="A long task"):
    """Starts a turn whose reply pauses until the event is set."""
    hold = threading.Event()
    service.script(say("This reply takes its time to end.", hold=hold))
    turn = driver.send(text)
    await driver.event(events.Text)
    return turn, hold


def is_locked(driver, conversation):
    log = Log.resume(driver.session.project.store, conversation)
    log.close()
    return log.id != conversation


async def test_each_has_its_own_turn_mode_model_and_cost(agent, service):
    first = agent.of_session()
    turn, hold = await streaming(first, service, "About aardvarks")
    await agent.say("/new")
    second = agent.of_session()
    await second.say("/mode plan")
    await second.say("/model haiku")
    await second.say("About beavers")
    assert "aardvarks" not in text_of(service.requests[-1])
    status = agent.host.status(second.session)
    assert [(each.name, each.state) for each in status.conversations] == [
        ("About aardvarks", "working"),
        ("About beavers", "idle"),
    ]
    assert (first.session.mode, first.session.status().cost_usd) == ("default", 0)
    assert "opus" in first.session.model and "haiku" in status.model and status.cost_usd > 0
    hold.set()
    assert (await turn).outcome == "done"
    assert not any("beavers" in each.text for each in first.of(events.Prompt))


async def test_a_cancel_or_a_clear_leaves_the_other_s_question_open(agent, project, service):
    first = agent.of_session()
    service.script(call("Write", file_path="a.txt", content="a\n"))
    asking = first.send("Write it")
    await first.question()
    second = agent.new()
    turn, _ = await streaming(second, service)
    second.session.cancel()
    assert (await turn).outcome == "cancelled"
    await agent.say("/clear")
    assert [each.state for each in agent.host.sessions()] == ["waiting", "idle"]
    await first.answer("always")
    assert (await asking).outcome == "done" and (project / "a.txt").exists()
    assert first.session.choices.rules and not agent.session.choices.rules


async def test_switch_goes_by_number_name_or_to_whoever_waits(agent, service):
    first = agent.of_session()
    service.script(call("Bash", command="make"))
    first.send("Build the parser")
    await first.question()
    second = agent.new()
    await second.say("Fix the lexer")
    listing = await agent.say("/switch")
    assert "waiting" in listing and "Fix the lexer (this one)" in listing
    for words, expected in (
        ("waiting", first),
        ("2", second),
        ("PARSER", first),
        (second.conversation, second),
    ):
        await agent.send(f"/switch {words}")
        assert agent.session is expected.session
    assert "Several" in await agent.fails("/switch the")
    assert "No open conversation" in await agent.fails("/switch 3")


async def test_close_stops_its_turn_and_jobs_and_unlocks_it(free_agent, service):
    first = free_agent.of_session()
    await first.say("Stay")
    second = free_agent.new()
    service.script(call("Bash", command="sleep 600", run_in_background=True), "Started.")
    await second.say("Serve")
    pid = second.session.shell.jobs()[0].child.pid
    second.events.clear()
    turn, _ = await streaming(second, service)
    queued = second.send("And then this")
    told = await free_agent.say("/close")
    assert "stopped its turn and its background commands" in told and "a waiting message" in told
    assert [(await each).outcome for each in (turn, queued)] == ["cancelled", "cancelled"]
    assert free_agent.host.sessions() == [first.session] and not alive(pid)
    assert isinstance(second.events[-1], events.Closed) and first.of(events.Output)[-1].text == told
    await free_agent.say(f"/resume {second.session.id}")
    assert free_agent.conversation == second.session.id
    await free_agent.say("/retry")
    assert "And then this" in text_of(service.requests[-1])


async def test_closing_the_last_one_opens_an_empty_one(agent):
    await agent.say("Hello")
    old = agent.conversation
    await agent.say("/close")
    assert [each.name for each in agent.host.sessions()] == [""] and not is_locked(agent, old)


async def test_background_commands_outlast_a_clear(free_agent, service):
    service.script(call("Bash", command="sleep 600", run_in_background=True))
    await free_agent.say("Serve")
    old = free_agent.conversation
    await free_agent.say("/clear")
    await free_agent.host.closed(old)
    assert "running" in await free_agent.say("/jobs")
    await free_agent.say("/new")
    assert "No background command" in await free_agent.say("/jobs")


async def test_a_side_question_ends_with_its_conversation(agent, service):
    await agent.say("Hello")
    old = agent.of_session()
    old.events.clear()
    aside, hold = await streaming(old, service, "/btw Why?")
    await agent.say("/clear")
    hold.set()
    assert (await aside).outcome == "cancelled"
    await agent.host.closed(old.session.id)
    assert not agent.of_session().of(events.Text) and not is_locked(agent, old.session.id)


async def test_resuming_an_open_conversation_switches_to_it_and_deleting_it_is_refused(agent):
    await agent.say("First")
    first = agent.session
    await agent.say("/new")
    assert "/close it first" in await agent.fails("/delete First")
    await agent.say("/resume First")
    assert agent.session is first and len(agent.host.sessions()) == 2 and len(first.project.saved()) == 1


async def test_a_fork_is_served_from_the_cache_and_goes_its_own_way(free_agent, project, service):
    git_init(write(project, {"a.py": "one\n"}))
    original = free_agent.of_session()
    service.script(call("Edit", file_path="a.py", old_string="one", new_string="two"))
    await original.say("Change it")
    before, sent = service.requests[-1], service.usages[-1]
    await free_agent.say("/fork")
    fork = free_agent.of_session()
    assert (fork.session.name, fork.session.status().cost_usd) == ("Change it (fork)", 0)
    await fork.say("Only in the fork")
    assert extends(before, service.requests[-1])
    assert service.usages[-1]["cache_read_input_tokens"] >= sum(
        v for k, v in sent.items() if "cache" in k and isinstance(v, int)
    )
    await original.say("Go on")
    assert "Only in the fork" not in text_of(service.requests[-1])
    assert await fork.session.review() == [] and len(await original.session.review()) == 1
    assert "before the fork are not undone" in await fork.say("/rewind 2")
    assert (project / "a.py").read_text() == "two\n"


async def test_a_fork_during_a_call_ends_with_the_last_finished_step(agent, service):
    original = agent.of_session()
    service.script(call("Bash", command="make"))
    turn = original.send("Build")
    await original.question()
    original.send("Queued for the original")
    await agent.send("/mode plan")
    await agent.send("/pin Use tabs")
    await agent.send("/fork Another way")
    await agent.say("Try this")
    sent = text_of(service.requests[-1])
    assert (
        "Build" in sent
        and "Queued for" not in sent
        and "tool_use" not in str(service.requests[-1]["messages"])
    )
    assert (agent.session.name, agent.session.mode, agent.notices("checkpoint")) == (
        "Another way",
        "plan",
        [],
    )
    assert "Use tabs" in sent and "do not continue that work" in sent and not turn.done()


async def test_a_restart_reopens_them_all_with_the_first_as_current(project, service):
    async with running_agent(project) as before:
        await before.say("One")
        await before.new().say("Two")
        ids = [each.id for each in before.host.sessions()]
    async with running_agent(project) as after:
        after.host.start(project, [ids[0], "gone", ids[1]])
        assert [each.id for each in after.host.sessions()] == ids and after.conversation == ids[0]


async def test_finished_code_actions_make_room_and_the_number_open_has_a_limit(agent, service, monkeypatch):
    await streaming(agent, service)
    for number in range(6):
        await agent.of_session(agent.host.for_code_action(agent.session)).say(f"Action {number}")
    assert [each.name for each in agent.host.sessions()][1:] == [f"Action {number}" for number in range(2, 6)]
    monkeypatch.setattr(host, "MAX_SESSIONS", 5)
    assert "/close one first" in await agent.fails("/new")


async def test_many_run_at_once(agent, service):
    everyone_in = threading.Barrier(8)

    def echo(request):
        everyone_in.wait(60)
        return text_of(request).rpartition("Task ")[2][:1]

    service.default = echo
    drivers = [agent.new() for _ in range(8)]
    answers = await asyncio.gather(*(each.say(f"Task {at}") for at, each in enumerate(drivers)))
    assert answers == [str(at) for at in range(8)]


async def test_conversations_share_one_question_on_trust(agent, project, service):
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "echo ran >> log"}]}]}
    write(project, {".claude/settings.json": json.dumps({"hooks": hooks})})
    first, second = agent.of_session(), agent.new()
    turns = [first.send("One"), second.send("Two")]
    await second.event(events.Notice, lambda notice: notice.topic == "trust")
    await first.answer("allow")
    await asyncio.gather(*turns)
    assert len(agent.of(events.Question)) == 1 and (project / "log").read_text() == "ran\nran\n"


async def test_a_code_action_takes_no_held_message_and_is_not_the_last_conversation(agent, service):
    turn, _ = await streaming(agent, service)
    agent.send("Held back")
    agent.session.cancel()
    await turn
    await agent.of_session(agent.host.for_code_action(agent.session)).say("Explain")
    assert "Held back" not in text_of(service.requests[-1])
    assert agent.host.latest_conversation(agent.root) == agent.conversation


async def test_a_restart_keeps_the_mode_of_a_conversation_with_no_prompt_yet(project, service):
    async with running_agent(project) as before:
        await before.say("/mode plan")
    async with running_agent(project) as after:
        after.host.start(project, [before.conversation])
        assert after.session.mode == "plan"
