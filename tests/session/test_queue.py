"""Nothing that waits in a queue is lost, sent twice or sent to the wrong conversation."""

import asyncio
import random
from contextlib import closing

import pytest

from lsp_agent.api import events
from lsp_agent.api.requests import Attached
from lsp_agent.log.entries import Prompt
from lsp_agent.log.log import Log
from lsp_agent.system.errors import UserError
from tests.session.test_side_by_side import streaming
from tests.support.agent import running_agent
from tests.support.files import write
from tests.support.service import text_of


def queued(driver):
    return [
        each.text for each in driver.session.transcript() if isinstance(each, events.Prompt) and each.queued
    ]


async def test_a_queued_message_can_be_edited_or_withdrawn(agent, service):
    turn, hold = await streaming(agent, service)
    agent.send("First typo", attached=[Attached("Log", "walrus")], id="a")
    dropped = agent.send("Second thoughts", id="b")
    agent.send("Third")
    await agent.say("/queue edit 1 First mended")
    agent.session.withdraw("b")
    assert (await dropped).outcome == "cancelled" and events.Withdrawn("b") in agent.events
    assert await agent.say("/queue") == "1. First mended\n2. Third"
    assert "cannot become a command" in await agent.fails("/queue edit 1 /clear")
    hold.set()
    await turn
    sent = text_of(service.requests[-1])
    assert sent.index("walrus") < sent.index("First mended") < sent.index("Third")
    assert "typo" not in sent and "Second" not in sent
    with pytest.raises(UserError, match="no longer waiting"):
        agent.session.withdraw("a")


async def test_queued_messages_are_shown_after_a_restart_and_can_still_be_changed(project, service):
    async with running_agent(project) as before:
        await streaming(before, service)
        for text in ("One", "Two", "Three"):
            before.send(text)
        await before.say("/queue edit 1 Uno")
    async with running_agent(project) as after:
        after.host.start(project, [before.conversation])
        assert [each.text for each in after.of(events.Prompt) if each.queued] == ["Uno", "Two", "Three"]
        await after.say("/queue drop 2")
        await after.say("Four")
        assert [each.entry.text for each in after.session.log.live(Prompt)][1:] == ["Uno", "Three", "Four"]
        assert queued(after) == []


async def test_a_queued_clear_runs_after_a_cancel_and_each_message_stays_on_its_side(agent, service):
    old = agent.of_session()
    await streaming(agent, service)
    sent = [agent.send(text) for text in ("Before", "/clear", "/mode plan", "After")]
    agent.session.cancel()
    assert [(await each).outcome for each in sent] == ["cancelled", "done", "done", "cancelled"]
    assert agent.session is not old.session and (agent.session.mode, old.session.mode) == ("plan", "default")
    assert (queued(old), queued(agent), len(service.requests)) == (["Before"], ["After"], 1)
    await agent.say("/retry")
    assert "After" in text_of(service.requests[-1]) and "Before" not in text_of(service.requests[-1])


async def test_a_cancel_starts_no_queued_retry_and_a_queued_command_can_be_withdrawn(agent, service):
    await streaming(agent, service)
    conversation, retry, clear = agent.conversation, agent.send("/retry"), agent.send("/clear")
    await agent.say("/queue drop 2")
    agent.session.cancel()
    assert [(await each).outcome for each in (retry, clear)] == ["cancelled", "cancelled"]
    assert (agent.conversation, len(service.requests)) == (conversation, 1)
    assert "/retry was cancelled with the turn." in agent.notices()


@pytest.mark.parametrize("seed", range(20))
async def test_in_any_order_each_message_ends_in_one_place(agent, service, seed):
    """It joins one conversation, waits in one, or is handed back. And every request gets its ending."""
    rng, ends, messages = random.Random(seed), [], []
    for number in range(40):
        driver = agent.of_session(rng.choice(agent.host.sessions()))
        move = rng.choice(
            ["say"] * 5 + ["cancel", "/clear", "/new", "/close", "/retry", "/btw Why?", "/compact"]
        )
        if move == "say":
            messages.append(text := f"Message {number}.")
            ends.append(driver.send(text))
        elif move == "cancel":
            driver.session.cancel()
        else:
            ends.append(driver.send(move))
        for _ in range(rng.choice([0, 1, 3, 30])):
            await asyncio.sleep(0)
        if ends and rng.random() < 0.15:
            await ends[-1]
    assert not [end.text for end in await asyncio.gather(*ends) if "Internal error" in end.text]
    store = agent.session.project.store
    await agent.close()
    logs = [Log.resume(store, each.id) for each in store.conversations()]
    assert len(store.conversations()) == len(logs), "A closed conversation is still locked."
    places = [record.entry.text for log in logs for record in (*log.all(Prompt), *log.unsettled())]
    places += [text.partition("\n")[2] for text in agent.notices() if text.startswith("Your message was not")]
    for log in logs:
        log.close()
    assert sorted(places) == sorted(messages)


async def test_what_follows_a_resume_of_an_open_conversation_goes_there(agent, service):
    await agent.say("About beavers")
    other = agent.of_session()
    left = agent.new()
    _, hold = await streaming(left, service)
    sent = [left.send(text) for text in ("/resume About beavers", "/mode plan", "More")]
    hold.set()
    await asyncio.gather(*sent)
    assert (other.session.mode, left.session.mode, queued(left)) == ("plan", "default", [])
    assert "beavers" in text_of(service.requests[-1]) and "More" in text_of(service.requests[-1])


async def test_a_message_behind_a_command_is_logged_at_once_and_a_copy_has_no_queue(agent, service):
    await streaming(agent, service)
    agent.send("/clear")
    agent.send("Deploy")
    store = agent.session.project.store
    assert [each.entry.text for each in Log.read(store, agent.conversation).unsettled()] == ["Deploy"]
    with closing(Log.resume(store, agent.conversation)) as copy:
        assert copy.id != agent.conversation and copy.unsettled() == []


async def test_a_queued_skill_or_init_is_still_that_after_a_restart(project, service):
    write(project, {".claude/commands/ship.md": "Ship version $ARGUMENTS."})
    async with running_agent(project) as before:
        await streaming(before, service)
        before.send("/ship v2")
        before.send("/init")
        await before.event(events.Prompt, lambda prompt: prompt.text == "/init")
    async with running_agent(project) as after:
        after.host.start(project, [before.conversation])
        await after.say("/retry")
    assert "Ship version v2." in text_of(service.requests[-1]) and "CLAUDE.md" in text_of(
        service.requests[-1]["messages"]
    )


async def test_a_message_that_is_cancelled_before_its_turn_is_shown_as_queued(agent):
    agent.send("Too quick", id="a")
    agent.session.cancel()
    assert agent.of(events.Prompt) == [events.Prompt("a", "Too quick", queued=True)]
