"""Whatever the user does, in whatever order, the requests stay valid and follow from the log."""

import asyncio
import random
import shutil
import sqlite3
import threading
from contextlib import AsyncExitStack, closing

import pytest

from lsp_agent.context.window import Window
from lsp_agent.log.entries import Drop, Epoch, Rewind
from lsp_agent.log.log import Log
from tests.support.agent import extends, filler, running_agent, user_settings
from tests.support.files import write
from tests.support.service import call, is_compaction, reply, say, text_of

WINDOW = 24_000


class Walk:
    def __init__(self, project, service, seed, stack):
        self.project, self.service, self.stack = project, service, stack
        self.random = random.Random(seed)
        self.count = 0
        self.agent = None
        self.last = None

    async def open(self, conversation=None):
        if self.agent:
            await self.agent.close()
        self.agent = await self.stack.enter_async_context(
            running_agent(self.project, permission_mode="acceptEdits")
        )
        if conversation:
            await self.agent.say(f"/resume {conversation}")

    def checked(self, scripted):
        """Runs as each request arrives, while the agent waits for the reply."""

        def check(request):
            live = self.agent.session.window
            with closing(type(live.log.store)(self.project)) as store:
                log = Log.read(store, live.log.id)
                rebuilt = Window(log, self.agent.session.project.counter, None)
                stored = {
                    "system": [{"type": "text", "text": rebuilt.frame.system}],
                    "tools": rebuilt.frame.tools,
                }
                stored["messages"] = rebuilt.messages()
            assert extends(stored, request)
            assert extends(request, stored)
            rewrites = [record.id for kind in (Epoch, Drop, Rewind) for record in log.all(kind)]
            if self.last and self.last[1] == rewrites:
                assert extends(self.last[0], request)
            self.last = request, rewrites
            return scripted

        return check

    def some_call(self):
        self.count += 1
        folder = self.random.choice("ab")
        if self.random.random() < 0.3:
            return call("Write", file_path=f"{folder}/new{self.count}", content=filler("w", 600))
        write(
            self.project,
            {f"{folder}/{self.count}": filler(self.count, self.random.choice([100, 3000, 9000]))},
        )
        return call("Read", file_path=f"{folder}/{self.count}")

    def start(self, *replies):
        self.count += 1
        self.service.script(*map(self.checked, replies))
        return self.agent.send(f"Prompt {self.count}.")

    async def prompt(self):
        steps = [reply(*(self.some_call() for _ in range(self.random.randint(1, 3)))) for _ in range(3)]
        end = await self.start(*steps[: self.random.randint(0, 3)], "Fine.")
        assert end.outcome == "done", end.text

    async def cancel_a_stream(self):
        arrived = threading.Event()
        turn = self.start(
            lambda request: arrived.set() or say("Half of a reply here", hold=threading.Event())
        )
        await asyncio.to_thread(arrived.wait, 60)
        self.agent.session.cancel()
        await turn

    async def at_a_question(self):
        turn = self.start(reply(self.some_call(), call("Bash", command="make"), self.some_call()))
        await self.agent.question()
        return turn

    async def cancel_a_question(self):
        turn = await self.at_a_question()
        self.agent.session.cancel()
        await turn

    async def crash(self):
        """The store is put back as it was in the middle of a call, with a message waiting."""
        await self.at_a_question()
        self.agent.send(waiting := f"Waiting {self.count}.")
        path, conversation = self.agent.session.project.store.path, self.agent.conversation
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(f"{path}.crash")) as copy:
            source.backup(copy)
        await self.agent.close()
        shutil.move(f"{path}.crash", path)
        await self.open(conversation)
        assert (await self.start("Back.")).outcome == "done"
        assert waiting in text_of(self.service.requests[-1])

    async def resume(self):
        await self.open(self.agent.conversation)

    async def command(self):
        items = [item.id for item in self.agent.session.context().items if item.droppable] or [0]
        choose = self.random.choice
        text = choose(
            [
                "/compact",
                "/undo",
                f"/drop {choose(items)}",
                f"/rewind {choose('123')} {choose(['', 'chat', 'code', 'from', 'upto'])}",
                choose([f"/pin Pin {self.count}", "/unpin 1", "/fast"]),
            ]
        )
        assert "Internal error" not in (await self.agent.send(text)).text

    async def edit_instructions(self):
        write(self.project, {self.random.choice(["CLAUDE.md", "a/CLAUDE.md"]): f"Rule {self.count}"})


@pytest.mark.parametrize("seed", range(6))
async def test_every_request_is_valid_fits_and_follows_from_the_log(project, home, service, seed):
    user_settings(home, contextWindow=WINDOW)
    async with AsyncExitStack() as stack:
        walk = Walk(project, service, seed, stack)
        await walk.open()
        await walk.prompt()
        moves = [walk.prompt] * 4 + [walk.command] * 5
        moves += [
            walk.cancel_a_stream,
            walk.cancel_a_question,
            walk.crash,
            walk.resume,
            walk.edit_instructions,
        ]
        for _ in range(35):
            await walk.random.choice(moves)()
            assert not service.refused
    steps = [
        usage
        for request, usage in zip(service.requests, service.usages, strict=True)
        if not is_compaction(request)
    ]
    assert max(sum(usage[key] for key in usage if key.endswith("input_tokens")) for usage in steps) <= WINDOW
