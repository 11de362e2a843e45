"""A pin marks an item: it is sent once, outlasts clearing and compaction, and goes when unpinned."""

import re

import pytest

from lsp_agent.api.events import Compacted
from tests.support.agent import filler, running_agent, user_settings
from tests.support.files import write
from tests.support.service import call, text_of

MARK = "spec holds line 100 of"


@pytest.fixture
async def agent(project, home, service):
    """It has read spec.txt, which takes 5,200 tokens of a window of 60,000."""
    user_settings(home, contextWindow=60_000)
    write(project, {"spec.txt": filler("spec", 7000)})
    async with running_agent(project, permission_mode="bypassPermissions") as driver:
        service.script(call("Read", file_path="spec.txt"))
        await driver.say("Read the spec")
        driver.spec = driver.item("Read spec.txt")
        yield driver


def meter(agent):
    return agent.session.status().context.used


def figures(text):
    return [int(each.replace(",", "")) for each in re.search(r"([\d,]+) → ([\d,]+)", text).groups()]


async def times_sent(agent, service, text=MARK):
    await agent.say("Go on")
    assert not service.refused
    return text_of(service.requests[-1]).count(text)


async def test_a_pinned_item_is_sent_once_through_compaction_and_its_undo(agent, service):
    before = meter(agent)
    await agent.say(f"/pin #{agent.spec}")
    assert meter(agent) == before
    assert await times_sent(agent, service) == 1
    for command in ("/compact", "/compact", "/undo", "/undo"):
        await agent.say(command)
        assert await times_sent(agent, service) == 1


async def test_unpinning_frees_what_only_the_pin_kept(agent, service):
    await agent.say(f"/pin #{agent.spec}")
    await agent.say("/compact")
    before = meter(agent)
    said = await agent.say("/unpin 1")
    assert meter(agent) < before - 5000
    assert figures(said) == [before, meter(agent)]
    assert await times_sent(agent, service) == 0


async def test_figures_count_a_pin_that_is_yet_to_be_sent(agent):
    await agent.say("/pin " + filler("rule", 3000))
    before = meter(agent)
    assert figures(await agent.say(f"/drop {agent.spec}")) == [before, meter(agent)]
    before = meter(agent)
    assert figures(await agent.say("/compact")) == [before, meter(agent)]
    assert agent.of(Compacted) == [Compacted("manual", before, meter(agent))]
    assert f"holds {before:,} tokens" in await agent.say("/undo")
    assert meter(agent) == before
