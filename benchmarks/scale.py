"""The usual size, and ten times it: files, steps, saved conversations, and lines in a buffer."""

import asyncio
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.client import Client, span, timed
from benchmarks.corpus import Corpus, module
from benchmarks.editor import settle
from benchmarks.rig import ALLOW_ALL, Rig, mebibytes, rig, table, verdict
from lsp_agent.system.json import Json
from lsp_agent.workspace.checkpoints import Checkpoints
from lsp_agent.workspace.contents import ContentStore
from lsp_agent.workspace.disk import DiskWorkspace
from tests.support.files import git_init, write
from tests.support.service import call, results_of

REPEATS = 9
STEPS_A_PROMPT = 10
FIXED_AIMS = {"resume, ms": 200, "Recall, ms": 200, "list, ms": 200, "checkpoint / `git status`": 2}
Figures = dict[str, float]


def tool_time(at: Rig, client: Client, make: Callable[[int], object], expected: str) -> float:
    """The median milliseconds from the model's call to the request that holds its result."""
    at.service.script(*map(make, range(REPEATS)))
    client.ask("Go on.")
    assert expected in (result := results_of(at.service.requests[-1])[0]), result
    return median(at.gaps(REPEATS))


async def checkpoint_times(root: Path) -> tuple[float, float]:
    """Milliseconds for the checkpoint before a command, and for `git status`, with a few files changed."""
    checkpoints, rounds = Checkpoints(DiskWorkspace(root), ContentStore(root)), []
    for number in range(2 * REPEATS):
        write(root, {module(number): "changed = True\n"})
        status = timed(
            lambda: subprocess.run(["git", "status", "--porcelain"], cwd=root, capture_output=True)
        )
        began = time.perf_counter()
        async with checkpoints.watching(lambda changes: None):
            rounds.append(((time.perf_counter() - began) * 1000, status))
    checkpoint, status = map(median, zip(*rounds, strict=True))
    return checkpoint, status


def files(at: Rig, count: int) -> Figures:
    git_init(write(at.project, Corpus(4).tree(count, 200)))
    checkpoint, status = asyncio.run(checkpoint_times(at.project))
    with Client(at.project) as client:
        settle(client)
        return {
            "Grep, ms": tool_time(at, client, lambda n: call("Grep", pattern=f"marker_{n}99_"), "module899"),
            "Glob, ms": tool_time(
                at, client, lambda n: call("Glob", pattern=f"**/module{n}99.py"), "module899"
            ),
            "checkpoint, ms": checkpoint,
            "checkpoint / `git status`": checkpoint / status,
            "memory, MiB": mebibytes(client.process.pid),
        }


def converse(at: Rig, client: Client, steps: int, first: int = 0) -> None:
    for start in range(first, first + steps, STEPS_A_PROMPT):
        numbers = range(start, start + STEPS_A_PROMPT - 1)
        at.service.script(*(call("Read", file_path=module(number % 5_000)) for number in numbers))
        client.ask(f"Look at the modules from {start} on.")
        at.service.requests.clear()


def steps(at: Rig, count: int) -> Figures:
    write(at.project, Corpus(4).tree(count, 3_000))
    with Client(at.project) as client:
        settle(client)
        converse(at, client, count)
        gaps = at.gaps(count - 1)
        figures = {"our time in all, s": sum(gaps) / 1000, "memory, MiB": mebibytes(client.process.pid)}
        name = client.status["conversation"]["id"]
    with Client(at.project) as client:
        settle(client)
        figures["resume, ms"] = timed(lambda: client.ask(f"/resume {name}"))
        figures["Recall, ms"] = tool_time(
            at, client, lambda n: call("Recall", query=f"marker_{n}1_"), "module81"
        )
    return figures


def conversations(at: Rig, count: int) -> Figures:
    write(at.project, Corpus(4).tree(5_000, 3_000))
    with Client(at.project) as client:
        for number in range(count):
            converse(at, client, STEPS_A_PROMPT, number * STEPS_A_PROMPT)
            client.ask("/clear")
    with Client(at.project) as client:
        settle(client)
        offers: list[Json] = []
        listing = timed(lambda: offers.extend(client.request("lspAgent/choices", {"command": "resume"})))
        return {
            "list, ms": listing,
            "resume, ms": timed(lambda: client.ask(offers[-1]["text"])),
            "Recall, ms": tool_time(
                at, client, lambda n: call("Recall", query=f"marker_{n}1_", earlier=True), "module81"
            ),
            "memory, MiB": mebibytes(client.process.pid),
        }


def buffer(at: Rig, count: int) -> Figures:
    lines = Corpus(4).lines(count)
    lines[count // 2] = "revision_0 = True\n"
    write(at.project, {"large.py": "".join(lines)})
    with Client(at.project) as client:
        uri = client.open("large.py")
        settle(client)

        def keystroke() -> None:
            client.change(uri, [{"range": span(count - 10), "newText": "x"}])
            client.actions(uri, count - 10)

        def edit(n: int) -> object:
            return call(
                "Edit", file_path="large.py", old_string=f"revision_{n} ", new_string=f"revision_{n + 1} "
            )

        read = call("Read", file_path="large.py", offset=count // 2, limit=100)
        return {
            "a keystroke and its code actions, ms": median(timed(keystroke) for _ in range(50)),
            "Read, ms": tool_time(at, client, lambda n: read, "revision_0"),
            "Edit, ms": tool_time(at, client, edit, "large.py"),
            "memory, MiB": mebibytes(client.process.pid),
        }


def main() -> None:
    jobs = {"files": (files, 10_000), "steps": (steps, 500), "conversations": (conversations, 100)}
    for unit, (measure, usual) in (jobs | {"lines in a buffer": (buffer, 5_000)}).items():
        results = []
        for size in (usual, 10 * usual):
            with rig() as at:
                at.settings(ALLOW_ALL)
                results.append(measure(at, size))
        rows = []
        for name, small in results[0].items():
            large, aim = results[1][name], FIXED_AIMS.get(name)
            judged = [f"{aim}", verdict(large <= aim)] if aim else ["10 times", verdict(large <= 10 * small)]
            rows.append([name, f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f}", *judged])
        table([unit, f"{usual:,}", f"{10 * usual:,}", "growth", "aim: at most", ""], *rows)
