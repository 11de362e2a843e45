"""Random work by the agent, the user, a teammate and a formatter, checked against a model of the files.

A file is a header and some slots. Every edit puts a new token in a slot: A for the agent's, U for the user's,
T for the teammate's. So the model needs no diffs: it knows which value each one replaced.
Set LSP_AGENT_GOING_BACK_SEEDS to try more than the usual seeds.
"""

import asyncio
import os
import random
import re
import shlex
from itertools import count

import pytest

from lsp_agent.api.options import Options
from lsp_agent.api.requests import Answer
from lsp_agent.session.changes.changes import recovery_folder
from lsp_agent.settings.source import Flags
from tests.support.agent import Driver
from tests.support.files import git, git_init, write
from tests.support.service import call, results_of
from tests.workspace.bench import GIT, BufferedWorkspace

SEEDS = int(os.environ.get("LSP_AGENT_GOING_BACK_SEEDS", "12"))
STEPS = 45
AGENT_SLOTS, USER_SLOT, TEAM_SLOT = (0, 1, 2), 3, 4
TOKEN = re.compile(r"\b[AUT]\d+\b")


def new_file(key):
    return f"file {key}\n" + "".join(f"slot{n} = set(first{n})\nborder {n}\n" for n in range(5))


def slot_in(text, slot):
    return re.search(rf"slot{slot} = set\([^)]*\)", text)[0]


def value_in(text, slot):
    return " ".join(re.findall(r"\w+", slot_in(text, slot))[2:])


def with_value(text, slot, value):
    return text.replace(slot_in(text, slot), f"slot{slot} = set({value})")


class World:
    def __init__(self, root, service, chance):
        self.root, self.service, self.chance = root, service, chance
        self.workspace = BufferedWorkspace(root)
        self.buffers = self.workspace.texts
        self.numbers = count(1)
        self.replaced = {}  # For a value that the agent wrote, or that was typed into one, the value before.
        self.accepted = set()  # Such values, once kept or committed.
        self.accepted_names = {key: f"{key}.txt" for key in ("shared", "one", "two")}
        self.turns = []  # Before each prompt: the files, and the keys of those typed into since.
        self.removed = set()  # The user's tokens that going back has taken out of the files.
        self.driver = self.start()

    def start(self):
        return Driver(self.root, Flags(permission_mode="bypassPermissions"), Options(), self.workspace)

    def disk(self):
        return {path.name: path.read_text() for path in self.root.glob("*.txt")}

    def texts(self):
        return self.disk() | {path.name: text for path, text in self.buffers.items()}

    def files(self):
        """By key: the name and the text."""
        return {text.split()[1]: (name, text) for name, text in sorted(self.texts().items())}

    def tokens(self, kind):
        return {token for text in self.texts().values() for token in TOKEN.findall(text) if token[0] == kind}

    def token(self, kind):
        return f"{kind}{next(self.numbers)}"

    def pick(self, movable=False):
        keys = [key for key in self.files() if not movable or key != "shared"]
        return (key := self.chance.choice(keys), *self.files()[key]) if keys else (None, None, None)

    def unreviewed(self, value):
        return value in self.replaced and value not in self.accepted

    def base(self, value):
        return self.base(self.replaced[value]) if self.unreviewed(value) else value

    def accept(self):
        self.accepted_names = {key: name for key, (name, _) in self.files().items()}
        for _, text in self.files().values():
            for slot in range(5):
                value = value_in(text, slot)
                while self.unreviewed(value):
                    self.accepted.add(value)
                    value = self.replaced[value]

    # The agent.

    async def turn(self, *calls):
        self.turns.append((self.files(), set()))
        self.service.script(*calls)
        await self.driver.say("Go on")
        assert "Exit code" not in str(results_of(self.service.requests[-1]))

    async def command(self, command):
        await self.save()
        await self.turn(call("Bash", command=command))

    async def edit(self):
        _, name, text = self.pick()
        slot, value = self.chance.choice(AGENT_SLOTS), self.token("A")
        self.replaced[value] = value_in(text, slot)
        if self.chance.random() < 0.6:
            new = f"slot{slot} = set({value})"
            await self.turn(call("Edit", file_path=name, old_string=slot_in(text, slot), new_string=new))
        else:
            await self.command(f"printf %s {shlex.quote(with_value(text, slot, value))} > {name}")

    async def create(self):
        key = f"made{next(self.numbers)}"
        await self.turn(call("Write", file_path=f"{key}.txt", content=new_file(key)))

    async def move(self):
        if name := self.pick(movable=True)[1]:
            target = f"moved{next(self.numbers)}.txt"
            if self.chance.random() < 0.5:
                await self.turn(call("Move", source=name, destination=target))
            else:
                await self.save()
                os.utime(self.root / name, (1e9, 1e9 + 0.5))  # Or it could be within one tick of the clock.
                await self.command(f"mv {name} {target}")

    async def delete(self):
        if name := self.pick(movable=True)[1]:
            by_tool = self.chance.random() < 0.5
            await (self.turn(call("Delete", file_path=name)) if by_tool else self.command(f"rm {name}"))

    async def commit(self):
        tracked = git(self.root, "ls-files").split()
        await self.command(f"git add -A && {GIT} commit -qm Work --allow-empty")
        # A commit cannot hold the deletion of a file that git never had.
        untracked = {key: name for key, name in self.accepted_names.items() if name not in tracked}
        self.accept()
        self.accepted_names = untracked | self.accepted_names
        self.turns.clear()  # What a rewind leaves under review across a commit is not modelled.

    async def pull(self):
        origin = self.root.parent / "origin"
        shared = with_value((origin / "shared.txt").read_text(), TEAM_SLOT, self.token("T"))
        git_init(write(origin, {"shared.txt": shared}))
        await self.command(f"{GIT} pull -q --no-rebase --no-edit --autostash origin main")

    async def checkout(self):
        branch = f"branch{next(self.numbers)}"
        await self.command(f"git checkout -qb {branch}")

    async def stash(self):
        """The agent stashes everything, and the agent or the user pops it."""
        await self.save()
        if git(self.root, "status", "--short"):
            push, pop = (call("Bash", command=f"{GIT} stash {how}") for how in ("-qu", "pop -q"))
            if self.chance.random() < 0.5:
                await self.turn(push, pop)
            else:
                await self.turn(push)
                git(self.root, "stash", "pop", "-q")

    # The user, and other programs.

    def typed(self, key):
        for _, keys in self.turns:
            keys.add(key)

    async def type(self):
        key, name, text = self.pick()
        slot = self.chance.choice([USER_SLOT, *AGENT_SLOTS])
        old = value_in(text, slot)
        new = f"{old} {self.token('U')}"
        if self.unreviewed(old):
            self.replaced[new] = self.replaced[old]
        self.buffers[self.root / name] = with_value(text, slot, new)
        if slot != USER_SLOT or key.startswith("made"):
            self.typed(key)

    async def save(self):
        write(self.root, {path.name: text for path, text in self.buffers.items()})
        self.buffers.clear()

    async def other_program(self):
        await self.save()
        await self.type()
        await self.save()

    async def format(self):
        await self.save()
        _, name, text = self.pick()
        for slot in AGENT_SLOTS:
            if self.unreviewed(value := value_in(text, slot)):
                text = with_value(text, slot, "".join(f"\n    {word}," for word in value.split()) + "\n")
        write(self.root, {name: text})

    async def restart(self):
        listed, conversation = await self.driver.session.review(), self.driver.conversation
        await self.driver.close()
        self.driver = self.start()
        await self.driver.send(f"/resume {conversation}")
        assert await self.driver.session.review() == listed

    # Going back.

    async def keep(self):
        await self.driver.send("/keep")
        self.accept()
        self.turns.clear()

    async def go_back(self, command):
        """Checks the report against what happened, and gives the files that it left alone."""
        disk, texts, own = self.disk(), self.texts(), self.tokens("U")
        unsaved = own - set(TOKEN.findall(str(disk.values())))
        ended, asked = self.driver.send(command), asyncio.ensure_future(self.driver.question())
        await asyncio.wait([ended, asked], return_when=asyncio.FIRST_COMPLETED)
        was_asked = asked.done() and self.driver.session.answer(None, Answer("allow"))
        asked.cancel()
        told = (await ended).text

        def named(pattern):
            return set(re.findall(r"\w+\.txt", " ".join(re.findall(pattern, told, re.MULTILINE))))

        now, gone = self.texts(), own - self.tokens("U")
        changed = {name for name in texts | now if texts.get(name) != now.get(name)}
        changed |= {name for name in disk | self.disk() if disk.get(name) != self.disk().get(name)}
        assert changed == named("^(?:Restored|Deleted|Moved|Changed in the editor).*"), told
        assert not named("^Deleted.*") & now.keys()
        assert named("^Restored.*") <= now.keys()
        left = named("^(.*) not restored")
        assert not left & changed
        assert self.tokens("T") == set(re.findall(r"\bT\d+", str(texts.values())))
        if command == "/revert":
            assert was_asked or not gone & unsaved, told
            self.removed |= gone
        return left

    async def revert(self):
        before, state = self.files(), (self.disk(), self.texts())
        assert await self.go_back("/revert") == set()
        assert {key: name for key, (name, _) in self.files().items()} == self.accepted_names
        for key in before.keys() & self.files().keys():
            expected = [self.base(value_in(before[key][1], slot)) for slot in range(5)]
            assert [value_in(self.files()[key][1], slot) for slot in range(5)] == expected
        assert await self.driver.session.review() == []
        if self.files() != before and self.chance.random() < 0.5:
            await self.undo(state)
        else:  # A rewind would bring back what the user had typed, which the model does not follow.
            self.turns.clear()

    async def rewind(self):
        if not self.turns:
            return
        back = self.chance.randint(1, min(3, len(self.turns)))
        (earlier, typed_in), state, own = self.turns[-back], (self.disk(), self.texts()), self.tokens("U")
        left = await self.go_back(f"/rewind {back}")
        assert own <= self.tokens("U")
        now = self.files()
        for key in (earlier.keys() | now.keys()) - typed_in:
            assert now[key][0] == earlier[key][0] not in left
            for slot in AGENT_SLOTS:
                assert value_in(now[key][1], slot) == value_in(earlier[key][1], slot)
        if self.chance.random() < 0.5:
            await self.undo(state)
        else:
            del self.turns[-back if not left else 0 :]

    async def undo(self, state):
        assert await self.go_back("/undo") == set()
        assert self.texts() == state[1]
        self.removed -= self.tokens("U")

    async def check_review(self):
        listed = {file.path.name: file for file in await self.driver.session.review()}
        for key, (name, text) in self.files().items():
            values = [value_in(text, slot) for slot in range(5)]
            added = " ".join(line for hunk in getattr(listed.get(name), "hunks", ()) for line in hunk.added)
            if key in self.accepted_names:
                wanted = {t for value in values if self.unreviewed(value) for t in TOKEN.findall(value)}
                assert set(TOKEN.findall(added)) == wanted, name
                assert name == self.accepted_names[key] or listed[name].status == "moved"
            else:
                assert listed[name].status == "created"
        for key in self.accepted_names.keys() - self.files().keys():
            assert listed[self.accepted_names[key]].status == "deleted"

    async def check_recovery(self):
        """Each of the user's tokens that going back removed is to be had by undoing."""
        for command in re.findall(r"`(/undo .*?)`", await self.driver.say("/undo list")):
            await self.driver.send(command)
            copies = recovery_folder(self.driver.session.log).rglob("*.txt")
            self.removed -= self.tokens("U") | set(TOKEN.findall(" ".join(c.read_text() for c in copies)))
        assert self.removed == set()


WEIGHTS = {
    **{"edit": 9, "create": 2, "move": 2, "delete": 1, "commit": 1, "pull": 1, "checkout": 1, "stash": 2},
    **{"type": 4, "save": 1, "other_program": 2, "format": 2},
    **{"keep": 1, "revert": 3, "rewind": 3, "restart": 1},
}


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_nothing_of_the_users_is_lost_and_every_report_is_true(project, service, seed):
    files = {f"{key}.txt": new_file(key) for key in ("shared", "one", "two")}
    files |= {f"bulk/{n}": str(n) for n in range(600 * (seed % 2))}
    origin = git_init(write(project.parent / "origin", files))
    git(origin, "clone", "-q", origin, project)
    chance = random.Random(seed)
    world, steps = World(project, service, chance), []
    try:
        for step in chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
            steps.append(step)
            await getattr(world, step)()
            if chance.random() < 0.7:  # Looking must not be what makes it right.
                await world.check_review()
        await world.check_recovery()
    except Exception as error:
        error.add_note(f"After: {' '.join(steps)}")
        raise
    finally:
        await world.driver.close()
