"""Making room, and what survives it."""

import re
import threading

import pytest

from lsp_agent.api import events
from tests.support.agent import filler, running_agent, user_settings
from tests.support.files import write
from tests.support.service import call, http_error, is_compaction, reply, results_of, say, text_of


@pytest.fixture
async def small(project, home, service):
    """An agent with a window of 30,000 tokens."""
    user_settings(home, contextWindow=30_000)
    async with running_agent(project, permission_mode="acceptEdits") as agent:
        yield agent


def read(name):
    return call("Read", file_path=name)


def summaries(service):
    return [request for request in service.requests if is_compaction(request)]


def nearly_full(*blocks, tokens=25_000):
    return reply(
        *blocks,
        usage={"input_tokens": tokens, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0},
    )


async def test_fifty_empty_summaries_lose_nothing_that_matters(small, project, service):
    write(
        project,
        {
            "CLAUDE.md": "Root: money is in cents",
            "api/CLAUDE.md": "Api: never return 200 for errors",
            "api/orders.py": "total = 1\n",
            ".claude/rules/py.md": "---\npaths: ['**/*.py']\n---\nRule: annotate everything",
            ".claude/skills/ship/SKILL.md": "---\ndescription: Ships\n---\nSkill: tag before you push",
        },
    )
    service.script(
        call("ExitPlanMode", plan="Rejected: rewrite in Rust"), call("ExitPlanMode", plan="Plan: mend it")
    )
    service.script(read("api/orders.py"), call("Skill", skill="ship"))
    service.script(call("Edit", file_path="api/orders.py", old_string="1", new_string="2"))
    turn = small.send("/plan Never touch the legacy folder, whatever happens.")
    await small.answer("deny", feedback="Feedback: stay in Python")
    await small.answer("always")
    await turn
    await small.say("/pin Pin: the port is 8443")
    for number in range(25):
        service.script(nearly_full(call("Glob", pattern=f"{number}*")), nearly_full(f"Step {number}"))
        await small.say(f"Task {number}")
    service.script(nearly_full(call("Glob", pattern="*")))
    await small.say("The prompt in progress")

    assert len(summaries(service)) >= 50
    sent = text_of(service.requests[-1])
    for kept in (
        "Never touch the legacy folder, whatever happens.",
        "Pin: the port is 8443",
        "The prompt in progress",
        "Root: money is in cents",
        "Api: never return 200 for errors",
        "Rule: annotate everything",
        "Skill: tag before you push",
        "Plan: mend it",
        "Feedback: stay in Python",
        "Mode: acceptEdits",
        "first: api/orders.py",
        "Task 7\n",
    ):
        assert sent.count(kept) == 1, kept
    assert "Rust" not in sent
    assert small.session.status().context.percent <= 40


async def test_old_output_is_cleared_first_and_recalled_by_its_placeholder(small, project, service):
    write(project, {f"{n}.txt": filler(f"file{n}", 4500) for n in range(6)})
    service.script(*(read(f"{n}.txt") for n in range(6)))
    await small.say("Read them")
    assert not summaries(service)
    sent = text_of(service.requests[-1])
    assert "file0 holds" not in sent
    assert "file5 holds" in sent
    service.script(call("Recall", id=int(re.search(r"Recall with id (\d+)", sent)[1])))
    await small.say("What was in the first?")
    assert "file0 holds line 100 " in results_of(service.requests[-1])[0]


async def test_cut_output_is_whole_in_the_log(small, project, service):
    service.script(call("Bash", command="seq 100000 140000"))
    await small.say("Count")
    (sent,) = results_of(service.requests[-1])
    assert "120000" not in sent
    assert "Recall with id" in sent
    service.script(call("Recall", query="120000"))
    await small.say("The middle?")
    assert "120000\n120001" in results_of(service.requests[-1])[0]


async def test_a_large_result_on_a_full_window_makes_room_before_the_request(small, project, service):
    write(project, {"big.txt": filler("big", 10_500)})
    service.window = 30_000
    service.script(nearly_full(read("big.txt"), tokens=20_700))
    await small.say("Read")
    assert small.of(events.Compacted)[0].before > 24_000
    assert "big holds line 1 " in results_of(service.requests[-1])[0]


async def test_many_large_results_at_once_still_fit(small, project, service):
    write(project, {f"{n}.txt": filler(f"file{n}", 6000) for n in range(12)})
    service.window = 30_000
    service.script(reply(*(read(f"{n}.txt") for n in range(12))))
    await small.say("Read")
    assert len(results_of(service.requests[-1])) == 12
    service.refused.clear()  # The summary request found out the model's limit.


async def test_compact_is_steered_reported_readable_and_idempotent(agent, project, service):
    write(project, {"CLAUDE.md": "# Compact instructions\nKeep test names", "a.txt": filler("a", 9000)})
    service.script(read("a.txt"))
    await agent.say("Read")
    report = await agent.say("/compact the API")
    asked = summaries(service)[0]["messages"][-1]["content"][-1]["text"]
    assert all(
        text in asked for text in ("the API", "Keep test names", "## Errors and fixes", "## Next step")
    )
    assert service.usages[-1]["cache_read_input_tokens"] > 9000
    assert "1 message of yours" in report
    assert "1 tool result" in report
    assert await agent.say("/summary") == "Some work was done"
    assert "Nothing to compact" in await agent.say("/compact")
    assert len(summaries(service)) == 1


async def test_a_compaction_can_be_undone_after_more_work(agent, project, service):
    write(project, {"a.txt": filler("a", 9000)})
    service.script(read("a.txt"))
    await agent.say("Read")
    await agent.say("/compact")
    await agent.say("Later")
    assert "a holds" not in text_of(service.requests[-1])
    await agent.say("/undo")
    await agent.say("Last")
    sent = text_of(service.requests[-1])
    assert "a holds line 100 " in sent
    assert sent.count("Later") == 1
    assert "Some work was done" not in sent


async def test_a_history_over_the_limit_still_compacts(agent, project, service):
    write(project, {f"{n}.txt": filler(f"file{n}", 15_000) for n in range(4)})
    service.script(*(read(f"{n}.txt") for n in range(4)))
    await agent.say("Never use tabs")
    service.window = 20_000
    await agent.say("/compact")
    assert all("too long" in message for message in service.refused)
    service.refused.clear()
    await agent.say("Next")
    assert "Never use tabs" in text_of(service.requests[-1])
    assert agent.session.status().context.window == 20_000


async def test_an_overflow_teaches_the_window_and_the_turn_goes_on(agent, project, service):
    write(project, {f"{n}.txt": filler(f"file{n}", 5000) for n in range(8)})
    service.window = 16_000
    service.script(*(read(f"{n}.txt") for n in range(8)))
    assert await agent.say("Read") == "Done."
    assert len(service.refused) == 1
    service.refused.clear()


@pytest.mark.parametrize("summary", [http_error(400), reply(), call("Glob", pattern="*")])
async def test_a_failed_summary_changes_nothing(agent, service, summary):
    await agent.say("One")
    before = agent.session.window.messages()
    service.summary = summary
    assert "unchanged" in await agent.fails("/compact")
    assert agent.session.window.messages() == before


async def test_a_cancelled_summary_changes_nothing(agent, service):
    await agent.say("One")
    before = agent.session.window.messages()
    service.summary = say("A summary that never ends", hold=threading.Event())
    compaction = agent.send("/compact")
    await service.requested(2)
    agent.session.cancel()
    assert (await compaction).outcome == "cancelled"
    assert agent.session.window.messages() == before


@pytest.mark.parametrize("tokens", [18_500, 27_000])
async def test_instructions_that_fill_the_window_are_named(small, project, service, tokens):
    write(project, {"CLAUDE.md": filler("rule", tokens * 19 // 14), "a.txt": filler("a", 3000)})
    service.default = read("a.txt")
    assert "CLAUDE.md" in await small.fails("Go")
    assert len(summaries(service)) <= 3


async def test_a_folder_file_too_large_to_be_seen_is_named_and_can_be_dropped(small, project, service):
    write(project, {"db/CLAUDE.md": filler("rule", 36_000)})
    service.default = call("Write", file_path="db/new.sql", content="x")
    error = await small.fails("Go")
    assert "db/CLAUDE.md" in error
    assert not (project / "db/new.sql").exists()
    await small.say(re.search(r"/drop \d+", error)[0])
    service.default = "Done."
    await small.say("Go on")


async def test_rereading_a_huge_file_stops_within_three_rounds(small, project, service):
    write(project, {"huge.txt": filler("huge", 50_000)})
    service.default = read("huge.txt")
    assert "huge.txt" in await small.fails("Go")
    assert len(small.of(events.Compacted)) <= 3
    service.default = "Done."
    await small.say("Leave it")


async def test_compacting_a_window_of_pastes_frees_room(small, service):
    await small.say("The oldest rule")
    await small.say("Start of log\n" + filler("log", 12_000))
    await small.say("Newest")
    assert "shortened" in await small.say("/compact")
    await small.say("Next")
    sent = text_of(service.requests[-1])
    assert all(text in sent for text in ("The oldest rule", "Start of log", "Recall with id"))
    assert "log holds line 300 " not in sent


async def test_folder_files_over_a_tenth_give_way_to_those_of_edited_files(small, project, service):
    write(project, {f"{d}/CLAUDE.md": filler(f"rule-{d}", 2400) for d in "ab"} | {"a/x": "1", "b/x": "1"})
    service.script(read("a/x"), call("Edit", file_path="a/x", old_string="1", new_string="2"), read("b/x"))
    await small.say("Go")
    assert "b/CLAUDE.md" in await small.say("/compact")
    service.script(call("Write", file_path="b/y", content="1"))
    await small.say("Next")
    assert "rule-a" in text_of(service.requests[-2])
    assert "rule-b" not in text_of(service.requests[-2])
    assert not (project / "b/y").exists()


async def test_changed_files_are_read_again(small, project, service):
    write(project, {"a.py": "x = 1\n", "b.txt": filler("b", 5000)})
    service.script(call("Edit", file_path="a.py", old_string="1", new_string="2"), read("b.txt"))
    await small.say("Go")
    write(project, {"a.py": "x = 3\n"})
    await small.say("/compact")
    await small.say("Next")
    assert "x = 3" in text_of(service.requests[-1])


async def test_half_full_offers_once_and_nearly_full_warns(small, service):
    for tokens in (16_000, 17_000, 23_000):
        service.script(nearly_full("Ok.", tokens=tokens))
        await small.say("Go")
    half, near = [notice for notice in small.of(events.Notice) if notice.topic == "context"]
    assert [offer.text for offer in half.offers] == ["/clear", "/compact"]
    assert "compacted at 80%" in near.text


async def test_the_status_and_the_breakdown_agree_after_any_change(small, project, service):
    write(project, {"CLAUDE.md": "Rule", "a.txt": filler("a", 5000)})
    service.script(read("a.txt"))
    for prompt in ("Read", "/fast", "/pin This", "Next", "/compact", "/clear"):
        await small.say(prompt)
        meter, breakdown = small.session.status().context, small.session.context()
        assert meter.used == breakdown.used == sum(each.tokens for each in breakdown.categories[:-1])
        assert f"{meter.used:,} of 30,000" in await small.say("/context")


async def test_context_advises_dropping_a_large_item(small, project, service):
    write(project, {"a.txt": filler("a", 5000)})
    service.script(read("a.txt"))
    await small.say("Read")
    assert f"/drop {small.item('a.txt')}" in await small.say("/context")


def numbers(rows):
    """A table, which takes nearly a token a byte."""
    return "".join(f"{n},{n * 7919 % 1000},{n % 13}.{n % 7}\n" for n in range(rows))


async def test_dense_output_is_capped_by_its_tokens_and_recalled_in_whole_pages(small, project, service):
    table = numbers(1500)
    write(project, {"a.csv": table})
    service.script(call("Bash", command="cat a.csv"))
    await small.say("Show it")
    (sent,) = results_of(service.requests[-1])
    assert sent.startswith(table[:1000])
    assert small.session.context().items[0].tokens == pytest.approx(30_000 / 4, rel=0.1)
    service.script(call("Recall", id=int(re.search(r"Recall with id (\d+)", sent)[1])))
    await small.say("And the rest")
    page, offset = re.fullmatch(
        r"(?s)(.*)\n\[.* offset (\d+)\.]", results_of(service.requests[-1])[0]
    ).groups()
    assert page == table[: int(offset)]
    assert not small.of(events.Compacted)


async def test_output_that_the_model_has_yet_to_see_is_cut_rather_than_cleared(small, project, service):
    write(project, {"CLAUDE.md": filler("rule", 24_000), "a.txt": filler("a", 12_000)})
    service.script(read("a.txt"))
    await small.say("Read")
    (sent,) = results_of(service.requests[-1])
    assert len(summaries(service)) == 1
    assert sent.startswith("1\ta holds line 0 ")
    assert "characters cut. Recall with id" in sent
    thread = small.session
    assert thread.window.items_before(thread.log.last_id + 1) == thread.window.items


async def test_the_first_message_outlasts_a_flood_of_shorter_ones(project, home, service):
    user_settings(home, contextWindow=16_000)
    first = "Rework the billing. " * 15 + "Never edit vendor/. " + "Mind the rounding. " * 15
    async with running_agent(project) as agent:
        await agent.say(first)
        for number in range(90):
            await agent.say(f"Now do step {number}. " * 10)
        assert "left out" in await agent.say("/compact")
        await agent.say("Next")
    assert first in text_of(service.requests[-1])
