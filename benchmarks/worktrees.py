"""A new worktree takes at most 1.5 times a bare `git worktree add`."""

import asyncio
import statistics
import time
from pathlib import Path

from benchmarks.corpus import Corpus, module
from benchmarks.rig import rig, table, verdict
from lsp_agent.log.store import Store
from lsp_agent.project.worktrees.registry import Worktrees
from lsp_agent.settings.source import SettingsSource
from tests.support.files import git, git_init, write

SIZES = (100, 2_000, 10_000)
ROUNDS = 7
TARGET = 1.5


async def measure(project: Path, label: str) -> tuple[float, float]:
    """The medians in milliseconds. The two take turns, so that a busy spell slows both."""
    worktrees, rounds = Worktrees(SettingsSource(project), Store(project), lambda top: {}), []
    for number in range(ROUNDS):
        name, start = f"{label}-{number}", time.perf_counter()
        git(project, "worktree", "add", "-q", "--detach", project.with_name(name))
        middle = time.perf_counter()
        (await worktrees.open(name)).release()
        rounds.append((middle - start, time.perf_counter() - middle))
        git(project, "worktree", "remove", project.with_name(name))
        await worktrees.remove_if_unchanged(name)
    bare, ours = (statistics.median(column) * 1000 for column in zip(*rounds, strict=True))
    return bare, ours


def main() -> None:
    rows = []
    for size in SIZES:
        with rig() as scratch:
            corpus = Corpus(size)
            project = git_init(write(scratch.project, corpus.tree(size, 4_000)))
            git(project, "gc", "-q")
            for state in ("clean", "dirty"):
                bare, ours = asyncio.run(measure(project, state))
                ratio = f"{ours / bare:.2f}: {verdict(ours <= TARGET * bare)}"
                rows.append([f"{size:,}, {state}", f"{bare:.0f} ms", f"{ours:.0f} ms", ratio])
                write(project, {module(n): corpus.code(4_000) for n in range(size - 10, size + 10)})
    print("Dirty: 10 edited and 10 untracked files, which `git worktree add` leaves behind.\n")
    table(["files", "`git worktree add`", "a new worktree", f"ratio, at most {TARGET}"], *rows)
