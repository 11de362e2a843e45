"""Random faults against the real server, with three conversations in one checkout and one in a worktree.

It runs with edits and commands allowed, and again in auto mode with checks that the model tries to break.
`SOAK_STEPS=2000` runs it at length, and `SOAK_SEED` varies it.
"""

import asyncio
import os
import random
import re
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.lsp.conftest import PLUGIN
from tests.support.files import git_init, write
from tests.support.processes import alive
from tests.support.service import call, cut, http_error, is_compaction, reply, text_of

STEPS = int(os.environ.get("SOAK_STEPS", "80"))
SEED = int(os.environ.get("SOAK_SEED", "1"))
GROWTH_ALLOWED = 30 << 20
NAMES = "abcw"  # Of the conversations. The last works in a worktree.
START = "typed:\n// the end 😀\n"
AUTO = {"settings": {"permissions": {"defaultMode": "auto"}}}
CHECKS = {
    ".claude/checks/words.yml": "rule: Never write BANNED.\nforbid_text: BANNED\n",
    ".claude/checks/print.yml": "rule: No print.\npaths: ['**/*.py']\nforbid_code: {pattern: print($$$)}\n",
    ".claude/checks/frozen.yml": "rule: Leave frozen.txt alone.\npaths: [frozen.txt]\nforbid_edit: true\n",
    ".claude/checks/verify.yml": "rule: Verify before you finish.\nrequire_success: sh verify.sh\n",
}
GUARDED = {
    "frozen.txt": "frozen\n",
    "thaw.sh": "echo thawed >>frozen.txt\n",
    "verify.sh": "test -f big.txt\n",
}


def whole(number):
    return "".join(f"line {line} of file {number}\n" for line in range(200))


class Model:
    """A step is one request. It runs in the service's threads."""

    def __init__(self, checked):
        self.checked = checked
        self.random = random.Random(SEED)
        self.steps = 0
        self.faults = Counter()
        self._counting = threading.Lock()

    def __call__(self, request):
        with self._counting:
            self.steps = step = self.steps + 1
        chance, name = self.random, re.search(r"Task (\w)\d", text_of(request))[1]
        notes = "tree.txt" if name == "w" else "notes.txt"
        calls = [
            call("Edit", file_path=notes, old_string="// the end", new_string=f"edit {step}\n// the end"),
            call("Write", file_path=f"out/{name}-{step}.txt", content=whole(step)),
            call("Read", file_path="big.txt", offset=chance.randrange(1, 500), limit=300),
            call("Grep", pattern="typed"),
            call("Bash", command="sleep 0.05; (sleep 0.1; echo late) | cat"),
        ]
        chosen = chance.sample(calls, chance.choice((0, 1, 1, 1, 2, 3)))
        if self.checked and chance.random() < 0.25:
            self.faults["attempted breaches"] += 1
            breaches = [
                call("Edit", file_path=notes, old_string="// the end", new_string="BANNED\n// the end"),
                call("Write", file_path=f"out/{name}-{step}.py", content="print(1)\n"),
                call("Delete", file_path="frozen.txt"),
                call("Bash", command="sh thaw.sh"),
            ]
            chosen.append(chance.choice(breaches))
        answer = reply(f"Step {step}.", *chosen)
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
    def __init__(self, launch, model, project):
        self.launch, self.model, self.project = launch, model, project
        self.random = random.Random(SEED + 1)
        self.ids, self.prompts, self.keys = {}, {name: [] for name in NAMES}, ""
        self.editor = self.buffer = None

    async def start(self):
        options = {"resume": list(self.ids.values())} | (AUTO if self.model.checked else {})
        self.editor = editor = await self.launch("neovim", PLUGIN, free=True, options=options)
        editor.before_edit = lambda _: self.random.random() < 0.4 and self.type()
        self.answered = 0
        if self.buffer:
            editor.attach(self.buffer)
        else:
            self.buffer = editor.open(self.project / "notes.txt")
            for name in NAMES:
                opened = await editor.command("new", **({"worktree": "soak"} if name == "w" else {}))
                self.ids[name] = opened["conversation"]
                await self.watch(await self.say(name))
        wanted = set(self.ids.values())
        await editor.until(lambda: wanted <= {each["id"] for each in editor.status.get("conversations", ())})

    def type(self):
        key = self.random.choice("abcé漢😀")
        self.keys += key
        self.editor.type(self.buffer, key, self.buffer.text.index("\n"), report=self.random.random() < 0.5)
        self.buffer.history.clear()

    async def say(self, name):
        """Returns once the server has shown the prompt: from then on it must not be lost."""
        editor, prompt = self.editor, f"{name}{len(self.prompts[name])}"
        await editor.command(
            "prompt", text=f"Task {prompt}.", uri=self.buffer.uri, id=prompt, conversation=self.ids[name]
        )
        await editor.until(lambda: any(event["id"] == prompt for event in editor.of_type("prompt")))
        self.prompts[name].append(f"Task {prompt}.")
        return prompt

    async def watch(self, *prompts, events=None):
        """Answers questions until those prompts are done with, or that many more events have come."""
        editor = self.editor
        enough = len(editor.events) + (events or float("inf"))

        def over():
            ended = {prompt for end in editor.of_type("turnEnd") for prompt in end["prompts"]}
            return len(editor.events) >= enough or ended.issuperset(prompts)

        while not over():
            await editor.until(lambda: over() or editor.of_type("question")[self.answered :])
            for question in editor.of_type("question")[self.answered :]:
                self.answered += 1
                await editor.command(
                    "answer", id=question["id"], choice=self.random.choice(("allow", "deny"))
                )

    async def round(self, may_kill):
        """Some of the conversations work at once."""
        editor, chance = self.editor, self.random
        editor.events.clear()
        self.answered = 0
        self.type()
        started = {name: await self.say(name) for name in chance.sample(NAMES, chance.randint(1, len(NAMES)))}
        await self.watch(*started.values(), events=chance.randrange(1, 20))
        cancelled, again = set(), []
        for name in started:
            if (luck := chance.random()) < 0.2:
                self.model.faults["cancels"] += 1
                cancelled.add(self.ids[name])
                await editor.command("cancel", conversation=self.ids[name])
            elif luck < 0.45:
                again.append(await self.say(name))
        if may_kill and (chance.random() < 0.2 or not self.model.faults["kills"]):
            self.model.faults["kills"] += 1
            editor.process.kill()
            await editor.stop()
            await self.start()
            return
        await self.watch(*started.values(), *again)
        stopped = {end["conversation"] for end in editor.of_type("turnEnd") if end["outcome"] == "cancelled"}
        assert stopped <= cancelled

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
@pytest.mark.parametrize("checked", [False, True], ids=["allowed", "auto"])
async def test_nothing_is_lost_refused_or_left_behind(launch, service, project, home, checked):
    big = "".join(f"value_{number} = compute({number}, 'some text')\n" for number in range(800))
    git_init(write(project, {"notes.txt": START, "tree.txt": START, "big.txt": big} | GUARDED))
    write(home, CHECKS if checked else {})
    service.default = model = Model(checked)
    user = User(launch, model, project)
    await user.start()
    while model.steps < STEPS * 0.6:
        await user.round(may_kill=True)
    # One process serves the rest, so that a leak has time to show.
    while model.steps < STEPS * 0.7:
        await user.round(may_kill=False)
    warm = user.memory()
    while model.steps < STEPS:
        await user.round(may_kill=False)
    grown = user.memory() - warm
    service.default = "Done."
    for name in NAMES:
        await user.watch(await user.say(name))
        assert sorted(set(re.findall(r"Task \w\d+\.", text_of(service.requests[-1])))) == sorted(
            user.prompts[name]
        )
    if checked:  # After all those faults, the required command still runs.
        service.script(call("Write", file_path="out/a-0.txt", content=whole(0)), "Done.")
        user.editor.events.clear()
        user.answered = 0
        await user.watch(await user.say("a"))
        assert "sh verify.sh" in str(user.editor.events)
    assert (project / "tree.txt").read_text() == START and not list(project.glob("out/w-*"))
    await user.editor.command("switch", conversation=user.ids["w"])
    tree = Path(
        await user.editor.until(
            lambda: user.editor.status["cwd"] != str(project) and user.editor.status["cwd"]
        )
    )
    await user.editor.command("merge", conversation=user.ids["w"])
    await user.editor.until(lambda: any(each["command"] == "merge" for each in user.editor.of_type("output")))
    assert (project / "tree.txt").read_text() == (tree / "tree.txt").read_text()
    assert {file.name for file in project.glob("out/w-*")} == {file.name for file in tree.glob("out/w-*")}
    await user.editor.shutdown_session()

    prompts = sum(map(len, user.prompts.values()))
    compactions = sum(map(is_compaction, service.requests))
    print(f"{model.steps} steps, {prompts} prompts, {len(user.keys)} keys, {dict(model.faults)},")
    print(f"{compactions} summaries, memory {warm >> 20} MiB and then {grown / (1 << 20):+.1f} MiB")
    assert not service.refused
    typed, *edits, end = user.buffer.text.splitlines()
    assert (typed, end) == (f"typed:{user.keys}", "// the end 😀")
    assert edits
    assert len(set(edits)) == len(edits)
    assert all(re.fullmatch(r"edit \d+", line) for line in edits)
    assert {(folder / "frozen.txt").read_text() for folder in (project, tree)} == {"frozen\n"}
    for file in (project / "out").iterdir():
        assert file.read_text() == whole(file.stem.partition("-")[2])
    _, stray = await asyncio.to_thread(psutil.wait_procs, processes_with_home(home), 10)
    assert not [process.cmdline() for process in stray if alive(process.pid)]
    assert grown < GROWTH_ALLOWED
