"""The user's words and the agent's answers, through compaction."""

import random
import re

import pytest

from lsp_agent.api import events
from tests.context.pastes import PASTES, WORDS, log
from tests.support.agent import filler, running_agent, user_settings
from tests.support.files import write
from tests.support.service import call, is_compaction, reply, text_of

SUMMARY = "Some work was done"
LIST = "Ideas:\n1. Cache the rates\n2. Split the parser\n3. Drop the old API"


@pytest.fixture
async def small(project, home, service):
    user_settings(home, contextWindow=32_000)
    async with running_agent(project, permission_mode="acceptEdits") as agent:
        yield agent


def rule(number):
    return f"Amounts in module{number} are in cents, as agreed."


def request(number, size=500):
    rng = random.Random(number)
    text = f"Request {number}:"
    while len(text) < size:
        text += f" {' '.join(rng.choices(WORDS, k=9)).capitalize()}."
    return text


def full(*blocks):
    """A reply after which a window of 32,000 tokens is due to be compacted."""
    usage = {"input_tokens": 26_000, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    return reply(*blocks, usage=usage)


async def next_request(agent, service):
    await agent.say("Next")
    return text_of(service.requests[-1]["messages"])


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places) and all(text.count(part) == 1 for part in parts)


def percent(agent):
    return agent.session.status().context.percent


async def test_pastes_stay_whole_while_there_is_room(agent, service):
    prompts = [f"{log(n, 3000)}\n{rule(n)}\n{log(-n - 1, 3000)}" for n in range(12)]
    for prompt in prompts:
        await agent.say(prompt)
    assert "shortened" not in await agent.say("/compact")
    assert in_order(await next_request(agent, service), *prompts)


async def test_three_hundred_prompts_stay_whole(agent, service):
    prompts = [request(number) for number in range(300)]
    for prompt in prompts:
        await agent.say(prompt)
    assert "Kept: 300 messages of yours" in await agent.say("/compact")
    assert in_order(await next_request(agent, service), *prompts)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_every_kind_of_paste_gives_way_before_a_typed_sentence(small, service, end):
    for number, paste in enumerate([*PASTES.values()] * 2):
        fence = "```\n" if number % 2 else ""
        parts = [f"{fence}{paste(seed, 3000)}\n{fence}" for seed in (number, number + 100)]
        parts.insert(number % 3, rule(number))
        await small.say("\n".join(parts).replace("\n", end))
    assert "Pasted or very long text was shortened" in await small.say("/compact")
    assert 22 <= percent(small) <= 42
    assert in_order(await next_request(small, service), *map(rule, range(2 * len(PASTES))))
    assert 2 <= len(small.of(events.Compacted)) <= 10


async def test_files_and_steps_give_way_before_a_paste_which_recall_returns(small, project, service):
    await small.say(f"Look:\n{log(1, 25_000)}")
    service.script(call("Write", file_path="a.py", content="kept_in_a_file = 1\n"), "Written.")
    await small.say("Write it")
    await small.say("/compact")
    sent = await next_request(small, service)
    assert "kept_in_a_file" not in sent
    assert "Written." in sent
    lost = next(line for line in log(1, 25_000).split("\n") if line not in sent)
    service.script(call("Recall", id=int(re.search(r"Recall with id (\d+)", sent)[1])))
    assert lost in await next_request(small, service)


async def test_the_oldest_requests_go_first_and_their_rules_stay(small, service):
    rules = {
        3: "Never edit vendor/.",
        9: "Ändere niemals die Datei config.yml.",
        14: "永远不要修改数据库。",
        20: "\n\nRules:\n- tabs\n- port 8443\n\n",
        25: "Use pnpm, not npm.",
    }
    service.script(call("Bash", command="make"))
    turn = small.send("Rework the billing.")
    await small.answer("deny", feedback="We build with just")
    await turn
    for number in range(120):
        await small.say(f"{request(number, 250)} {rules.get(number, '')} {request(f'{number}b', 250)}")
    report = await small.say("/compact")
    assert 45 <= percent(small) <= 52
    assert len(small.of(events.Compacted)) <= 5
    assert "## Standing rules" in text_of(service.requests[-1]["messages"][-1])

    sent = await next_request(small, service)
    assert in_order(sent, "Rework the billing.", "We build with just", *map(str.strip, rules.values()))
    there = [number for number in range(120) if f"Request {number}:" in sent]
    assert there == list(range(there[0], 120))
    assert all(request(number, 250) in sent for number in there)
    assert f"{there[0]} of your messages" in report
    assert f"{there[0]} of the user's messages did not fit" in sent
    listed = re.findall(r"(in part|left out): Request (\d+):", await small.say("/summary"))
    assert listed == [("in part" if n in rules else "left out", str(n)) for n in range(there[0])]


async def test_a_flood_of_rules_leaves_room_for_the_newest_requests(small, service):
    for number in range(70):
        await small.say(" ".join(f"Never call old_{number}_{n}() from new code." for n in range(12)))
    await small.say(request(1))
    await small.say("/compact")
    assert percent(small) <= 52
    sent = await next_request(small, service)
    assert all(text in sent for text in (request(1), "old_69_0()", "old_0_0()"))


@pytest.mark.parametrize(("instructions", "most"), [(0, 3), (19_000, 6)])
async def test_a_long_turn_has_room_to_work_beside_many_words(small, project, service, instructions, most):
    write(project, {f"{n}.txt": filler(n, 1500) for n in range(20)})
    await small.say("Never edit vendor/.")
    for number in range(100):
        await small.say(request(number))
    write(project, {"CLAUDE.md": filler("rule", instructions)})
    small.events.clear()
    service.script(*(call("Read", file_path=f"{n}.txt") for n in range(20)))
    await small.say("Read them all")
    assert 2 <= len(small.of(events.Compacted)) <= most
    sent = text_of(service.requests[-1])
    assert in_order(sent, "Never edit vendor/.", request(99), "Read them all", SUMMARY)


async def test_an_answer_outlasts_many_compactions_and_a_resume(small, project, service):
    write(project, {"a.txt": filler("a", 6000)})
    service.script(call("Read", file_path="a.txt"), LIST)
    await small.say("Any ideas?")
    for number in range(5):
        service.script(full(call("Read", file_path="a.txt", offset=number + 1)), f"Answer {number}.")
        await small.say("Go on")
    assert "6 answers" in await small.say("/compact")
    before, conversation = small.session.window.messages(), small.conversation
    await small.close()
    async with running_agent(project) as agent:
        await agent.say(f"/resume {conversation}")
        assert agent.session.window.messages() == before
        sent = await next_request(agent, service)
    assert in_order(sent, "Any ideas?", LIST, "Answer 0.", "Answer 4.", SUMMARY, "Next")
    assert sent.count("Go on") == 5
    assert {"role": "assistant", "content": [{"type": "text", "text": LIST}]} in before


async def test_answers_keep_to_their_budget_the_latest_first(small, service):
    for number in range(8):
        service.script(f"Answer {number}.\n{filler(number, 1500)}End {number}.")
        await small.say(f"Question {number}")
    await small.say("/compact")
    tokens = {each.name: each.tokens for each in small.session.context().categories}
    assert 2500 < tokens["replies"] < 32_000 / 8  # The latest steps may hold one more.
    sent = await next_request(small, service)
    assert filler(7, 1500) in sent
    assert "Answer 0." not in sent


async def test_the_summary_follows_the_work_and_precedes_what_is_unanswered(small, project, service):
    write(project, {"a.txt": "The text of a"})
    service.script(call("Write", file_path="b.txt", content="b"), full(call("Read", file_path="a.txt")))
    service.script(full("All written."))
    await small.say("Write b")
    sent = text_of(service.requests[-1]["messages"])
    assert in_order(sent, "Write b", "The text of a", SUMMARY, "Files changed so far")
    sent = await next_request(small, service)
    assert in_order(sent, "Write b", "All written.", SUMMARY, "Next")


async def test_feedback_and_a_queued_message_keep_their_places(small, service):
    service.script(
        reply(call("Bash", command="make"), call("Glob", pattern="*")), full(call("Glob", pattern="x"))
    )
    turn = small.send("Build it")
    await small.question()
    queued = small.send("And mind the docs")
    await small.answer("deny", feedback="We build with just")
    await turn
    await queued
    assert any(map(is_compaction, service.requests))
    for _ in range(2):
        sent = await next_request(small, service)
        assert in_order(sent, "Build it", "We build with just", "And mind the docs", SUMMARY)
        await small.say("/compact")


@pytest.mark.parametrize("way", ["from", "upto"])
async def test_summarising_a_part_keeps_the_order_and_the_earlier_summary(small, service, way):
    service.script("First answer.", full(call("Glob", pattern="*")), "Second answer.", "Third answer.")
    for prompt in ("First prompt", "Second prompt", "Third prompt"):
        await small.say(prompt)
    service.summary = "A summary of the part"
    await small.say(f"/rewind 2 {way}")
    parts = {
        "from": ["First answer.", "Second prompt", SUMMARY, "Third prompt", service.summary],
        "upto": [service.summary, "Second prompt", SUMMARY, "Second answer.", "Third answer."],
    }
    assert in_order(await next_request(small, service), "First prompt", *parts[way])


async def test_cuts_follow_undo_drop_rewind_and_fork(small, service):
    service.script(LIST)
    await small.say(prompt := f"{log(1, 12_000)}\n{rule(1)}\n{log(2, 12_000)}")
    await small.say("/compact")
    compacted = await next_request(small, service)
    assert in_order(compacted, rule(1), LIST)
    assert prompt not in compacted
    for command in ("/fork", "/rewind 1"):
        await small.say(command)
        assert (await next_request(small, service)).startswith(compacted)
    await small.say("/undo compaction")
    assert prompt in await next_request(small, service)
    await small.say("/compact")
    for title in ("Ideas:", "ERROR"):
        await small.say(f"/drop {small.item(title)}")
    await small.say("Something new")
    await small.say("/compact")
    sent = await next_request(small, service)
    assert rule(1) not in sent
    assert LIST not in sent
