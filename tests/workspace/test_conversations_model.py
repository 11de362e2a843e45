"""Random work by three conversations in one working tree, checked against a model of who wrote each line.

Every line is unique, and starts with its author's letter. Set LSP_AGENT_GOING_BACK_SEEDS to try more seeds.
"""

import os
import random
from contextlib import AsyncExitStack
from itertools import count

import pytest

from tests.support.files import git_init, write
from tests.workspace.bench import Bench, running

SEEDS = int(os.environ.get("LSP_AGENT_GOING_BACK_SEEDS", "12"))
STEPS = 40
RARE = {104, 128, 160, 180}  # Seeds that reach cases which the first ones miss.


class World:
    def __init__(self, root, chance):
        self.root, self.chance = root, chance
        first = Bench(root)
        self.benches = {"A": first, "B": Bench(root, beside=first), "C": Bench(root, beside=first)}
        self.buffers = first.buffers
        self.numbers = count(100)
        self.removers = {}  # For each line that is gone, who removed it.
        self.turns = {who: [] for who in self.benches}  # The first entry of each.
        self.waiting = {}  # The long commands that are running.

    def files(self):
        texts = {path: path.read_text() for path in self.root.glob("*.txt")} | self.buffers
        return {path.name: text.splitlines() for path, text in sorted(texts.items())}

    def lines(self):
        return [line for lines in self.files().values() for line in lines]

    def turn(self, who):
        self.turns[who].append(self.benches[who].log.last_id + 1)
        return self.benches[who]

    def new_lines(self, who, least):
        return [f"{who}{next(self.numbers)}" for _ in range(self.chance.randint(least, 3))]

    async def edit(self, who):
        name, lines = self.chance.choice(list(self.files().items()))
        start = self.chance.randint(1, len(lines))  # The first line stays, so that no file is empty.
        old = lines[start : start + self.chance.randint(0, 2)]
        new = "".join(f"{line}\n" for line in (lines[start - 1], *self.new_lines(who, 0 if old else 1)))
        self.removers |= dict.fromkeys(old, who)
        replaced = "".join(f"{line}\n" for line in (lines[start - 1], *old))
        if self.root / name in self.buffers or self.chance.random() < 0.6:
            await self.turn(who).edit(name, replaced, new)
        else:
            await self.turn(who).bash(f"perl -0pi -e 's/{replaced}/{new}/' {name}")

    async def create(self, who):
        text = "".join(f"{line}\n" for line in self.new_lines(who, 2))
        await self.turn(who).edit(f"new{next(self.numbers)}.txt", "", text)

    async def move(self, who):
        name = self.chance.choice(list(self.files()))
        await self.turn(who).call("Move", source=name, destination=f"moved{next(self.numbers)}.txt")

    async def delete(self, who):
        if len(files := self.files()) > 1:
            name = self.chance.choice(list(files))
            self.removers |= dict.fromkeys(files[name], who)
            await self.turn(who).call("Delete", file_path=name)

    async def wait(self, who):
        """Starts a long command, or lets it end."""
        if who in self.waiting:
            await self.waiting.pop(who).aclose()
        else:
            self.waiting[who] = AsyncExitStack()
            await self.waiting[who].enter_async_context(running(self.benches[who]))

    async def open_or_save(self, who):
        path = self.root / self.chance.choice(list(self.files()))
        if path not in self.buffers:
            self.buffers[path] = path.read_text()
        else:
            before = path.read_text()
            path.write_text(text := self.buffers.pop(path))
            self.benches[who].checkpoints.user_saved(path, before, text)

    async def restart(self, who):
        if who not in self.waiting:
            (old := self.benches[who]).log.close()
            self.benches[who] = Bench(self.root, old.log.id, beside=old)

    async def going_back(self, who, work):
        """Only the conversation's own lines go, and only those that it removed come back."""
        before = self.lines()
        outcome = await work
        after = self.lines()
        assert len(after) == len(set(after))
        assert {line[0] for line in set(before) - set(after)} <= {who}
        assert {self.removers[line] for line in set(after) - set(before)} <= {who}
        assert all("another conversation" in problem for problem in outcome.problems), outcome.problems
        return outcome

    async def revert(self, who):
        state, bench = self.files(), self.benches[who]
        own = {line for line in self.lines() if line[0] == who}
        outcome = await self.going_back(who, bench.revert())
        if not outcome.problems:
            assert own.isdisjoint(self.lines())
        if outcome.number and self.chance.random() < 0.3:
            await bench.going_back.undo_revert(outcome.number)
            assert self.files() == state
        else:  # A rewind would bring back what was reverted, which the model does not follow.
            self.turns[who].clear()

    async def revert_hunk(self, who):
        if hunks := [hunk for file in await self.benches[who].review.files() for hunk in file.hunks]:
            hunk = self.chance.choice(hunks)
            if not (await self.going_back(who, self.benches[who].revert(hunk.id))).problems:
                assert set(hunk.added).isdisjoint(self.lines())
            self.turns[who].clear()

    async def rewind(self, who):
        if turns := self.turns[who]:
            at = self.chance.randrange(max(0, len(turns) - 3), len(turns))
            outcome = await self.going_back(who, self.benches[who].rewind(turns[at]))
            del turns[0 if outcome.problems else at :]

    async def check_review(self, who):
        """Each line is under review with its author alone, at its place, and no note blames the user."""
        files, listed = self.files(), []
        for file in await self.benches[who].review.files():
            for hunk in file.hunks:
                lines = files.get(file.path.name, [])
                assert lines[hunk.line : hunk.line + len(hunk.added)] == list(hunk.added)
                listed += hunk.added
        assert sorted(listed) == sorted(line for line in self.lines() if line[0] == who)
        for note in await self.benches[who].notes():
            assert "user" not in note or "revert" in note


WEIGHTS = {"edit": 14, "create": 1, "move": 1, "delete": 1, "wait": 2, "open_or_save": 2, "restart": 1}
WEIGHTS |= {"revert": 3, "revert_hunk": 2, "rewind": 3}


@pytest.mark.parametrize("seed", sorted({*range(SEEDS), *RARE}))
async def test_each_line_stays_its_authors(project, seed):
    git_init(write(project, {f"{n}.txt": "".join(f"O{n}{line}x\n" for line in range(12)) for n in (1, 2)}))
    chance = random.Random(seed)
    world, steps = World(project, chance), []
    try:
        for step in chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
            await getattr(world, step)(who := chance.choice("ABC"))
            steps.append(f"{who} {step}: {world.files()}")
            for who in "ABC":
                if chance.random() < 0.5:  # Looking must not be what makes it right.
                    await world.check_review(who)
    except Exception as error:
        error.add_note("\n".join([*steps, f"At: {who} {step}: {world.files()}"]))
        raise
    finally:
        for command in world.waiting.values():
            await command.aclose()
