"""After any sequence of commands, each reported size is the meter's, and the meter is what is then sent."""

import random
import re
from contextlib import AsyncExitStack

import pytest

from lsp_agent.api.events import Compacted
from tests.support.agent import filler, running_agent, user_settings
from tests.support.files import write
from tests.support.service import call, text_of


def numbers(pattern, text):
    found = re.search(pattern.replace("N", r"([\d,]+)"), text)
    return found and [int(each.replace(",", "")) for each in found.groups()]


class Walk:
    def __init__(self, project, service, seed, stack):
        self.project, self.service, self.stack = project, service, stack
        self.random = random.Random(seed)
        self.agent = None
        self.marks = {}  # By item id: a line that only that item holds.
        self.pinned = []  # Ids, in the order of the list of pins.
        self.count = 0

    @property
    def meter(self):
        return self.agent.session.status().context.used

    async def resume(self):
        old = self.agent and (self.agent.conversation, self.meter)
        if old:
            await self.agent.close()
        self.agent = await self.stack.enter_async_context(running_agent(self.project))
        if old:
            await self.agent.say(f"/resume {old[0]}")
            assert self.meter == old[1]

    async def run(self, command):
        """Whether it succeeded."""
        before, compactions = self.meter, len(self.agent.of(Compacted))
        end = await self.agent.send(command)
        assert "Internal error" not in end.text
        assert numbers("N → N", end.text) in (None, [before, self.meter]), command
        assert numbers("back to N tokens", end.text) in (None, [self.meter]), command
        assert self.agent.of(Compacted)[compactions:] in ([], [Compacted("manual", before, self.meter)])
        assert numbers("Context: N of", await self.agent.say("/context")) == [self.meter]
        return end.outcome == "done"

    async def prompt(self):
        self.count += 1
        name, meter, first = f"file{self.count}x", self.meter, len(self.service.requests)
        write(self.project, {name: filler(name, self.random.choice([300, 2500]))})
        self.service.script(call("Read", file_path=name))
        await self.agent.say("Go")
        assert not self.service.refused
        usage, sent = self.service.usages[first], text_of(self.service.requests[first])
        received = sum(usage[key] for key in usage if key.endswith("input_tokens"))
        assert received == pytest.approx(meter, rel=0.03)
        for number, mark in self.marks.items():
            assert sent.count(mark) in ((1,) if number in self.pinned else (0, 1)), mark
        self.marks[self.agent.item(f"Read {name}")] = f"{name} holds line 9 of"

    async def pin_item(self):
        number = self.random.choice(list(self.marks))
        if await self.run(f"/pin #{number}") and number not in self.pinned:
            self.pinned.append(number)

    async def pin_text(self):
        self.count += 1
        name = f"rule{self.count}x"
        if await self.run("/pin " + filler(name, self.random.choice([200, 1500]))):
            self.pinned.append(number := self.agent.item(f"Pin: {name}"))
            self.marks[number] = f"{name} holds line 9 of"

    async def unpin(self):
        if self.pinned:
            assert await self.run(f"/unpin #{self.pinned.pop(self.random.randrange(len(self.pinned)))}")

    async def drop(self):
        number = self.random.choice(list(self.marks))
        if await self.run(f"/drop {number}") and number in self.pinned:
            self.pinned.remove(number)

    async def compact(self):
        await self.run("/compact")

    async def undo(self):
        await self.run("/undo")

    async def rewind(self):
        await self.run(f"/rewind {self.random.choice('12')} {self.random.choice(['chat', 'from', 'upto'])}")


@pytest.mark.parametrize("seed", range(6))
async def test_every_figure_is_the_meters_and_each_pin_is_sent_once(project, home, service, seed):
    user_settings(home, contextWindow=100_000)
    async with AsyncExitStack() as stack:
        walk = Walk(project, service, seed, stack)
        await walk.resume()
        await walk.agent.say("Begin")
        await walk.prompt()
        moves = [walk.prompt, walk.pin_item, walk.compact] * 2
        moves += [walk.prompt, walk.pin_text, walk.unpin, walk.drop, walk.undo, walk.rewind, walk.resume]
        for _ in range(40):
            await walk.random.choice(moves)()
            assert {item.id for item in walk.agent.session.context().items if item.pinned} == {*walk.pinned}
        await walk.prompt()
