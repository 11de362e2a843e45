"""What is not paid for twice, and the account of what was paid."""

import re
import time

import pytest

from lsp_agent.agent import requester
from lsp_agent.log.entries import Spend
from lsp_agent.model import catalog, prices
from lsp_agent.model.types import Usage
from tests.support.agent import extends, filler, running_agent, user_settings
from tests.support.files import write
from tests.support.service import call, cut, is_compaction, text_of

FIELDS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
KINDS = ("Input, not cached", "Output, with thinking", "Cache reads", "Cache writes")


@pytest.fixture(autouse=True)
def shared_clock(home, monkeypatch, service):
    start = time.time()
    monkeypatch.setattr(requester, "time", lambda: start + service.now)
    user_settings(home, cacheTtl="5m")


def reads(project, names, tokens=20_000):
    write(project, {f"{name}.txt": filler(name, tokens) for name in names})
    return [call("Read", file_path=f"{name}.txt") for name in names]


def held(request):
    return re.findall(r"(\w+) holds line 0 ", text_of(request))


def rows(report, heading):
    (table,) = [part for part in report.split("\n\n") if part.startswith(f"| {heading}")]
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def dollars(table):
    return sum(float(row[-2].removeprefix("$")) for row in table)


@pytest.mark.parametrize(
    ("ttl", "pause", "left"), [("5m", 290, "abc"), ("5m", 310, "c"), ("1h", 3500, "abc"), ("1h", 3700, "c")]
)
@pytest.mark.parametrize("resumed", [False, True])
async def test_stale_output_is_cleared_only_once_the_cache_has_lapsed(
    home, project, service, ttl, pause, left, resumed
):
    user_settings(home, cacheTtl=ttl)
    service.script(*reads(project, "abc"), "Read.")
    async with running_agent(project) as agent:
        await agent.say("Read them")
        service.advance(pause)
        if not resumed:
            await agent.say("Go on")
    if resumed:
        async with running_agent(project) as later:
            await later.say(f"/resume {agent.session.id}")
            await later.say("Go on")
    assert held(service.requests[-1]) == list(left)
    assert extends(*service.requests[-2:]) == (left == "abc")


async def test_a_lapse_spares_pins_and_can_be_undone(agent, project, service):
    service.script(*reads(project, "abc"), "Read.")
    await agent.say("Read them")
    await agent.say(f"/pin #{agent.item('a.txt')}")
    service.advance(400)
    await agent.say("Go on")
    assert held(service.requests[-1]) == ["a", "c"]
    assert agent.notices("compaction")[0].startswith("The cache had expired")
    await agent.say("/undo compaction")
    await agent.say("Go on")
    assert held(service.requests[-1]) == ["a", "b", "c"]


async def test_a_side_question_keeps_the_cache_warm(agent, project, service):
    service.script(*reads(project, "abc"), "Read.")
    for prompt in ("Read them", "/btw Why?", "Go on"):
        await agent.say(prompt)
        service.advance(200)
    assert held(service.requests[-1]) == ["a", "b", "c"]
    assert service.usages[-1]["cache_read_input_tokens"] > 30_000


async def test_output_that_survives_a_summary_is_paid_for_once(home, project, service):
    user_settings(home, contextWindow=50_000)
    service.script(filler("talk", 38_000), "Said.", *reads(project, "a", 16_000), "Read.")
    async with running_agent(project) as agent:
        await agent.say("Talk")
        await agent.say("Stop")
        await agent.say("Read it")
    assert is_compaction(service.requests[-2])
    assert ["a" in held(request) for request in service.requests[-2:]] == [False, True]
    assert (
        service.usages[-2]["cache_creation_input_tokens"] == 0 < service.usages[-2]["cache_read_input_tokens"]
    )


async def test_a_file_that_is_attached_after_a_summary_is_not_also_kept_in_its_steps(
    free_agent, project, service
):
    written = call("Write", file_path="new.txt", content=filler("new", 1000))
    edit = call("Edit", file_path="a.txt", old_string="line 7 of", new_string="LINE 7 of")
    service.script(*reads(project, "wxyz"), *reads(project, "ab", 1000), edit, written, "Done.")
    for prompt in ("Work", "/compact", "Go on"):
        await free_agent.say(prompt)
    sent = text_of(service.requests[-1])
    assert "LINE 7 of\n" in sent  # The step that edited it has survived.
    assert [held(service.requests[-1]).count(name) for name in ("a", "b", "new")] == [1, 1, 1]


async def test_a_summary_on_a_cold_cache_does_not_write_the_history(agent, project, service):
    service.script(*reads(project, "a"), "Read.")
    await agent.say("Read it")
    service.advance(400)
    await agent.say("/compact")
    assert service.usages[-1]["input_tokens"] > 10_000 > service.usages[-1]["cache_creation_input_tokens"]


async def test_the_totals_are_the_services_and_the_statuss(free_agent, project, service):
    assert "no request" in await free_agent.say("/cost")
    task = call("Agent", prompt="Look", description="Look", subagent_type="Explore")
    service.script(*reads(project, "a"), task, "Looked.", cut(call("Glob", pattern="*"), "bad_json"), "Done.")
    for prompt in ("Read | it", "/btw Why?", "More", "/compact", "Last", "/rewind 1"):
        await free_agent.say(prompt)
    report = await free_agent.say("/cost")
    usages = [Usage(*(usage[name] for name in FIELDS)) for usage in service.usages]
    total = sum(prices.cost(catalog.DEFAULT, usage, "5m") for usage in usages)
    assert free_agent.session.status().cost_usd == pytest.approx(total)
    assert report.startswith(f"**Cost: ${total:.4f}**, in {len(usages)} requests.")
    counts = {row[0]: int(row[1].replace(",", "")) for row in rows(report, "Kind")}
    assert Usage(*(counts[kind] for kind in KINDS)) == sum(usages, Usage())
    for heading in ("Kind", "Purpose", "Turn"):
        assert dollars(rows(report, heading)) == pytest.approx(total, abs=3e-4)
    assert {row[0]: row[1] for row in rows(report, "Purpose")} == {
        "Steps": "5",
        "Subagents": "1",
        "Summaries": "1",
        "Side questions": "1",
        "Cancelled or failed": "1",
    }
    _, title, _, steps, *_ = rows(report, "Id")[0]
    assert (title, steps) == ("Read a.txt", "3")


async def test_a_cold_cache_is_priced_and_explained(agent, project, service):
    service.script(*reads(project, "a"), "Read.")
    await agent.say("Read it")
    assert "no cache misses" in await agent.say("/cost")
    size = sum(service.usages[-1][name] for name in FIELDS if name != "output_tokens")
    service.advance(400)
    for prompt in ("Go on", "/model low", "Go on"):
        await agent.say(prompt)
    lapse, effort = rows(await agent.say("/cost"), "Why")
    assert lapse[:4] == ["It expired during a pause", "1", f"{size:,}", f"${size * (5 - 0.2) / 1e6:.4f}"]
    assert effort[0] == "The model or effort changed"


async def test_searches_old_entries_and_many_turns_add_up(agent):
    for number in range(20):
        await agent.say(f"Prompt {number}")
    before = agent.session.status().cost_usd
    old = Spend(8 + 20, 0, 1_000_000, 0, 1_000_000, False)  # Written to the one-hour cache.
    agent.session.log.append(old, Spend(0.03, 0, 0, 0, 0, False, searches=3, purpose="search"))
    report = await agent.say("/cost")
    kinds = {row[0]: dollars([row]) for row in rows(report, "Kind")}
    assert (round(kinds["Cache writes"]), kinds["Web searches"]) == (8, 0.03)
    assert len(turns := rows(report, "Turn")) == 16
    assert dollars(turns) == pytest.approx(before + 28.03, abs=0.01)
