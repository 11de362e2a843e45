"""Random faults against the real server. `SOAK_STEPS=2000` runs it at length, and `SOAK_SEED` varies it."""

import asyncio
import os
import random
import re
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from tests.lsp.conftest import PLUGIN
from tests.support.files import git_init, write
from tests.support.processes import alive
from tests.support.service import call, cut, http_error, is_compaction, reply, text_of

STEPS = int(os.environ.get("SOAK_STEPS", "80"))
SEED = int(os.environ.get("SOAK_SEED", "1"))
GROWTH_ALLOWED = 30 << 20
START = "typed:\n// the end 😀\n"


def whole(number):
    return "".join(f"line {line} of file {number}\n" for line in range(200))


class Model:
    """A step is one request. It runs in the service's threads."""

    def __init__(self, project):
        self.project = project
        self.random = random.Random(SEED)
        self.steps = 0
        self.faults = Counter()

    def __call__(self, request):
        self.steps += 1
        step, chance, notes = self.steps, self.random, str(self.project / "notes.txt")
        calls = [
            call("Edit", file_path=notes, old_string="// the end", new_string=f"edit {step}\n// the end"),
            call("Write", file_path=str(self.project / f"out/{step}.txt"), content=whole(step)),
            call("Read", file_path=str(self.project / "big.txt"), offset=chance.randrange(1, 500), limit=300),
            call("Grep", pattern="typed"),
            call("Bash", command="sleep 0.05; (sleep 0.1; echo late) | cat"),
        ]
        answer = reply(f"Step {step}.", *chance.sample(calls, chance.choice((0, 1, 1, 1, 2, 3))))
        if (luck := chance.random()) < 0.05:
            self.faults["API errors"] += 1
            return http_error(chance.choice((429, 500, 529, 529, 403)))
        if luck < 0.08:
            self.faults["cut streams"] += 1
            return cut(answer, chance.choice(("drop", "overloaded", "end")))
        if luck < 0.10:
            self.faults["out of tokens"] += 1
            return reply(calls[1], stop_reason="max_tokens")
        return answer


class User:
    def __init__(self, launch, model):
        self.launch, self.model = launch, model
        self.random = random.Random(SEED + 1)
        self.prompts, self.keys = [], ""
        self.editor = self.buffer = None

    async def start(self):
        resume = [self.editor.status["conversation"]["id"]] if self.editor else []
        self.editor = await self.launch("neovim", PLUGIN, free=True, options={"resume": resume})
        self.editor.before_edit = lambda _: self.random.random() < 0.4 and self.type()
        if self.buffer:
            self.editor.attach(self.buffer)
        else:
            self.buffer = self.editor.open(self.model.project / "notes.txt")
        self.answered = 0
        await self.editor.until(lambda: self.editor.status)

    def type(self):
        key = self.random.choice("abcé漢😀")
        self.keys += key
        self.editor.type(self.buffer, key, self.buffer.text.index("\n"), report=self.random.random() < 0.5)
        self.buffer.history.clear()

    async def say(self):
        """Returns once the server has shown the prompt: from then on it must not be lost."""
        editor, name = self.editor, f"p{len(self.prompts)}"
        await editor.command("prompt", text=f"Task {name}.", uri=self.buffer.uri, id=name)
        await editor.until(lambda: any(event["id"] == name for event in editor.of_type("prompt")))
        self.prompts.append(f"Task {name}.")
        return name

    async def watch(self, name, events=None):
        """Answers questions until that prompt's turn has ended, or that many more events have come."""
        editor = self.editor
        enough = len(editor.events) + (events or float("inf"))

        def over():
            return len(editor.events) >= enough or any(
                name in e["prompts"] for e in editor.of_type("turnEnd")
            )

        while not over():
            await editor.until(lambda: over() or editor.of_type("question")[self.answered :])
            for question in editor.of_type("question")[self.answered :]:
                self.answered += 1
                await editor.command(
                    "answer", id=question["id"], choice=self.random.choice(("allow", "deny"))
                )

    async def turn(self, may_kill):
        self.editor.events.clear()
        self.answered = 0
        self.type()
        name = await self.say()
        await self.watch(name, self.random.randrange(1, 12))
        if self.random.random() < 0.25:
            name = await self.say()
        if (luck := self.random.random()) < 0.2:
            self.model.faults["cancels"] += 1
            await self.editor.command("cancel")
            await self.editor.until(lambda: self.editor.turns)
        elif may_kill and (luck < 0.3 or not self.model.faults["kills"]):
            self.model.faults["kills"] += 1
            self.editor.process.kill()
            await self.editor.stop()
            await self.start()
        else:
            await self.watch(name)

    def memory(self):
        return psutil.Process(self.editor.process.pid).memory_info().rss


def processes_with_home(home):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get("HOME") == str(home):
                found.append(process)
    return found


@pytest.mark.timeout(180 + STEPS)
async def test_nothing_is_lost_refused_or_left_behind(launch, service, project, home):
    big = "".join(f"value_{number} = compute({number}, 'some text')\n" for number in range(800))
    git_init(write(project, {"notes.txt": START, "big.txt": big}))
    service.default = model = Model(project)
    user = User(launch, model)
    await user.start()
    while model.steps < STEPS * 0.6:
        await user.turn(may_kill=True)
    # One process serves the rest, so that a leak has time to show.
    while model.steps < STEPS * 0.7:
        await user.turn(may_kill=False)
    warm = user.memory()
    while model.steps < STEPS:
        await user.turn(may_kill=False)
    grown = user.memory() - warm
    service.default = "Done."
    await user.watch(await user.say())
    await user.editor.shutdown_session()

    compactions = sum(map(is_compaction, service.requests))
    print(f"{model.steps} steps, {len(user.prompts)} prompts, {len(user.keys)} keys, {dict(model.faults)},")
    print(f"{compactions} summaries, memory {warm >> 20} MiB and then {grown / (1 << 20):+.1f} MiB")
    assert not service.refused
    last = text_of(service.requests[-1])
    assert [prompt for prompt in user.prompts if prompt not in last] == []
    typed, *edits, end = user.buffer.text.splitlines()
    assert (typed, end) == (f"typed:{user.keys}", "// the end 😀")
    assert edits
    assert len(set(edits)) == len(edits)
    assert all(re.fullmatch(r"edit \d+", line) for line in edits)
    for file in (project / "out").iterdir():
        assert file.read_text() == whole(file.stem)
    _, stray = await asyncio.to_thread(psutil.wait_procs, processes_with_home(home), 10)
    assert not [process.cmdline() for process in stray if alive(process.pid)]
    assert grown < GROWTH_ALLOWED
