"""Whatever the messages and the room, they give way in the promised order."""

import random

import pytest

from lsp_agent.context.quotes import Room, Words
from lsp_agent.log.entries import Prompt
from tests.context.pastes import PASTES, log
from tests.support.agent import running_agent


@pytest.mark.parametrize("seed", range(8))
async def test_pastes_go_first_then_the_oldest_requests_and_rules_last(project, service, seed):
    rng = random.Random(seed)
    requests, rules, texts = [], [], []
    for number in range(rng.randint(20, 60)):
        requests.append(f"Request {number} is this. " + "It is about the parser. " * rng.randint(9, 20))
        parts = [requests[-1], *(paste(number, 1500) for paste in rng.sample([*PASTES.values()], 2))]
        if number % 10 == 1:
            rules.append(f"Never edit folder{number}.")
            parts.append(rules[-1])
        texts.append("\n\n".join(rng.sample(parts, len(parts))))
    async with running_agent(project) as agent:
        window = agent.session.window
        *_, pasted = window.append(*map(Prompt, [*texts, log(seed, 2000)]))
        words = await Words.of(window)
        for room in (2500, 4000, 8000, 16_000, 32_000, 200_000):
            quotes = words.quoted(Room(room, room, room))
            shown = "\n".join(item.excerpt for item in quotes.items)
            assert window.tokens(quotes.items) <= room
            assert quotes.are_whole or window.tokens(quotes.items) > room * 0.8
            assert all(rule in shown for rule in rules)
            there = [request in shown for request in requests[1:]]
            assert there == sorted(there)
            assert there[-1]
            assert quotes.items[-1].id == pasted.id
            assert all(there) or quotes.items[-1].cap == 1
            assert all(there) or quotes.in_part or quotes.left_out
        assert quotes.are_whole
