"""A pin marks an item: it is sent once, outlasts clearing and compaction, and goes when unpinned."""

import asyncio
import base64
import json
import re
import threading

import pytest

from lsp_agent.api.events import Compacted
from tests.support.agent import filler, running_agent, user_settings
from tests.support.files import write
from tests.support.service import call, reply, text_of

MARK = "spec holds line 100 of"
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="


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
    assert f"back to {before:,} tokens" in await agent.say("/undo")
    assert meter(agent) == before


def pinned(agent):
    return [(item.id, item.title) for item in agent.session.context().items if item.pinned]


async def test_the_views_show_each_pin_under_one_id(agent):
    await agent.say(f"/pin #{agent.spec}")
    await agent.say("/pin Port 8443")
    rows = pinned(agent)
    assert [title for _, title in rows] == ["Read spec.txt", "Pin: Port 8443"]
    for command in ("Go on", "/compact"):
        await agent.say(command)
        assert pinned(agent) == rows
    assert re.search(r"Pinned[^L]*Read spec.txt[^L]*Port 8443", await agent.say("/context"))
    assert MARK in await agent.say(f"/show {agent.spec}")
    for number, _ in rows:
        assert "already" in await agent.say(f"/pin #{number}")
        await agent.say(f"/drop {number}")
    assert pinned(agent) == []
    assert "Nothing is pinned" in await agent.say("/pin")


async def test_a_pinned_item_is_not_cleared_until_it_is_unpinned(agent, project, service):
    await agent.say(f"/pin #{agent.spec}")
    write(project, {f"{n}.txt": filler(n, 7000) for n in range(9)})
    service.script(*(call("Read", file_path=f"{n}.txt") for n in range(9)))
    assert await times_sent(agent, service) == 1
    assert "Cleared old tool output" in agent.notices("compaction")[0]
    before = meter(agent)
    await agent.say(f"/unpin #{agent.spec}")
    assert meter(agent) < before - 5000
    assert await times_sent(agent, service) == 0


async def test_an_item_that_has_left_comes_back_but_not_a_dropped_one(agent, service):
    await agent.say("/compact")
    assert "back in the context" in await agent.say(f"/pin #{agent.spec}")
    assert await times_sent(agent, service) == 1
    await agent.say("/undo")
    assert await times_sent(agent, service) == 1
    await agent.say(f"/drop {agent.spec}")
    assert await times_sent(agent, service) == 0
    assert "no item" in await agent.fails(f"/pin #{agent.spec}")


async def test_an_image_a_reply_with_calls_and_a_prompt_outlast_compaction(agent, project, service):
    (project / "dot.png").write_bytes(base64.b64decode(PNG))
    service.script(["The dot is blue.", call("Read", file_path="dot.png")])
    await agent.say("Describe the wombat")
    await agent.say(f"/pin #{agent.item('Read dot.png')}")
    await agent.say(f"/pin #{agent.item('wombat')}")
    assert "Pin the calls' results" in await agent.say(f"/pin #{agent.item('The dot is')}")
    for _ in range(2):
        await agent.say("/compact")
        assert await times_sent(agent, service, "The dot is blue.") == 1
        assert text_of(service.requests[-1]).count("Describe the wombat") == 1
        assert json.dumps(service.requests[-1]["messages"]).count('"type": "image"') == 1


async def test_more_than_fits_is_refused_with_its_size(agent, project, service):
    write(project, {"more.txt": filler("more", 10_000)})
    service.script(call("Read", file_path="more.txt"))
    await agent.say("Read more")
    await agent.say(f"/pin #{agent.spec}")
    assert "this would add" in await agent.fails(f"/pin #{agent.item('Read more.txt')}")
    assert len(pinned(agent)) == 1


async def test_unpinning_during_a_request_leaves_the_next_one_valid(agent, service):
    await agent.say("/pin " + filler("rule", 3000))
    hold = threading.Event()
    service.script(reply("Looking.", call("Glob", pattern="*"), hold=hold))
    turn = agent.send("Look")
    await asyncio.to_thread(service.holding.wait, 60)
    await agent.say("/unpin 1")
    hold.set()
    assert (await turn).outcome == "done"
    assert await times_sent(agent, service, "rule holds line 9 of") == 0
