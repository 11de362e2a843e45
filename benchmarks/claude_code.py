"""One small task from start to exit, beside Claude Code: in the checkout, and in a new worktree."""

import os
import subprocess
import time
from pathlib import Path
from statistics import median

from benchmarks.corpus import Corpus, module
from benchmarks.peers import MODEL, WithoutBetas, request_size
from benchmarks.rig import AGENT, Rig, rig, table, verdict
from lsp_agent.system.json import Json
from tests.support.claude_code import KNOWN_OPTIONS, QUIET, claude_program
from tests.support.files import git, git_init, write
from tests.support.service import call

FILES = 2_000
READS = 10
ROUNDS = 5


class Lenient(WithoutBetas):
    """Claude Code sends options that the scripted model does not know."""

    def parse(self, data: bytes) -> Json:
        return {key: value for key, value in super().parse(data).items() if key in KNOWN_OPTIONS}


def task(at: Rig, program: list[str], worktree: str | None) -> tuple[float, int]:
    """Reads ten files, edits one and runs a command. Returns the seconds, and the tokens of all requests."""
    first, folder = len(at.service.requests), at.project

    def step(request: Json) -> object:
        nonlocal folder
        number = len(at.service.requests) - first - 1
        if worktree and not number:
            listed = git(at.project, "worktree", "list", "--porcelain").splitlines()
            places = (Path(line.removeprefix("worktree ")) for line in listed if line.startswith("worktree "))
            folder = next(place for place in places if worktree in place.name)
        path = str(folder / module(min(number, READS - 1)))
        steps = [
            *[call("Read", file_path=path)] * READS,
            call("Edit", file_path=path, old_string="_ = True", new_string="_ = False"),
            call("Bash", command="touch done"),
        ]
        return steps[number] if number < len(steps) else "Done."

    at.service.default = step
    options = ["--model", MODEL, "--allowedTools", "Edit", "Bash", *(["-w", worktree] if worktree else [])]
    began = time.perf_counter()
    subprocess.run(
        [*program, "-p", "Go", *options],
        cwd=at.project,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
    )
    seconds = time.perf_counter() - began
    assert "_ = False" in (folder / module(READS - 1)).read_text() and (folder / "done").exists()
    git(folder, "checkout", "-q", ".")
    (folder / "done").unlink()
    return seconds, sum(map(request_size, at.service.requests[first:]))


def main() -> None:
    claude, rows = claude_program(), []
    for place in ("in the checkout", "in a new worktree"):
        with rig(Lenient) as at:
            os.environ |= QUIET
            git_init(write(at.project, Corpus(1).tree(FILES, 3_000)))
            runs = [
                [
                    task(at, program, f"{name}{number}" if "worktree" in place else None)
                    for name, program in (("ours", AGENT), ("theirs", [claude]))
                ]
                for number in range(ROUNDS + 1)
            ][1:]  # The first round fills whatever caches they keep in a new home.
        for index, (name, form) in enumerate((("time", "{:.2f} s"), ("tokens sent", "{:,.0f}"))):
            ours, theirs = (median(run[side][index] for run in runs) for side in (0, 1))
            ratio = f"{ours / theirs:.2f}: {verdict(ours <= theirs / 2)}"
            rows.append([f"{name}, {place}", form.format(ours), form.format(theirs), ratio])
    table(["", "lsp-agent", "Claude Code", "ratio, at most 0.5"], *rows)
