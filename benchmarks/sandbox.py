"""The step of a trivial command, with and without a sandbox, beside Claude Code."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.claude_code import Lenient
from benchmarks.client import Client
from benchmarks.corpus import Corpus
from benchmarks.editor import settle
from benchmarks.peers import MODEL
from benchmarks.rig import AGENT, Rig, rig, table, verdict
from lsp_agent.system.json import Json
from tests.support.claude_code import QUIET, claude_program
from tests.support.files import git_init, write
from tests.support.service import call

SIZES = (100, 2_000, 20_000)
STEPS = 25
WARM_UP = 5
ROUNDS = 3
PAUSE = 0.3  # Seconds. No real model answers sooner.
# No analysis can tell that this only reads, so it gets a checkpoint.
COMMAND = "sh nothing.sh"
UNCONFINED: Json = {"permissions": {"allow": ["Bash"]}}
AUTO: Json = {"permissions": {"defaultMode": "auto"}}
THEIR_SANDBOX: Json = {
    "sandbox": {"enabled": True, "failIfUnavailable": True, "autoAllowBashIfSandboxed": True},
    **UNCONFINED,
}


class Times(NamedTuple):
    """In milliseconds, from a reply to the next request."""

    first: float
    later: float


def headless(program: Sequence[str], at: Rig) -> None:
    arguments = [*program, "-p", "Go", "--model", MODEL]
    subprocess.run(arguments, cwd=at.project, stdin=subprocess.DEVNULL, capture_output=True, check=True)


def in_editor(at: Rig) -> None:
    with Client(at.project) as client:
        settle(client)
        client.ask("Go")


def measure(at: Rig, run: Callable[[Rig], None], settings: Json, confined: bool, pause: float) -> Times:
    def reply(request: Json) -> object:
        time.sleep(pause)
        return commands.pop(0) if commands else "Done."

    commands = [call("Bash", command=f"{COMMAND} {number}") for number in range(STEPS)]
    # The last one shows whether they really ran in a sandbox, which has a network of its own.
    commands.append(call("Bash", command=f"{COMMAND}; readlink /proc/self/ns/net"))
    at.service.default = reply
    at.settings(settings)
    run(at)
    result = json.dumps(at.service.requests[-1]["messages"][-2:])
    assert "net:[" in result and (str(Path("/proc/self/ns/net").readlink()) not in result) == confined, result
    gaps = at.gaps(STEPS + 1)[:-1]
    at.service.requests.clear()
    return Times(gaps[0], median(gaps[WARM_UP:]))


def at_size(files: int) -> dict[str, Times]:
    ours, theirs = partial(headless, AGENT), partial(headless, [claude_program()])
    ways: dict[str, tuple[Callable[[Rig], None], Json, bool, float]] = {
        "ours, auto mode": (ours, AUTO, True, 0),
        "ours, no sandbox": (ours, UNCONFINED, False, 0),
        "ours through LSP, auto mode": (in_editor, AUTO, True, 0),
        "ours through LSP, no sandbox": (in_editor, UNCONFINED, False, 0),
        "Claude Code, sandbox": (theirs, THEIR_SANDBOX, True, 0),
        "Claude Code, no sandbox": (theirs, UNCONFINED, False, 0),
        "ours, auto mode, with a pause": (ours, AUTO, True, PAUSE),
        "Claude Code, sandbox, with a pause": (theirs, THEIR_SANDBOX, True, PAUSE),
    }
    with rig(Lenient) as at:
        os.environ |= QUIET
        write(at.project, Corpus(1).tree(files, 3_000) | {"nothing.sh": ""})
        time.sleep(2)  # Git reads a file in full each time if it is as new as the index.
        git_init(at.project)
        rounds = [{name: measure(at, *way) for name, way in ways.items()} for _ in range(ROUNDS)]
    return {name: Times(*map(median, zip(*(each[name] for each in rounds), strict=True))) for name in ways}


def main() -> None:
    if missing := [name for name in ("bwrap", "socat") if not shutil.which(name)]:
        print(f"Not run: it needs Linux, with {' and '.join(missing)}.")
        return
    results = [at_size(files) for files in SIZES]
    sizes = [f"{files:,} files" for files in SIZES]

    def share(times: dict[str, Times]) -> str:
        return f"{times['ours, auto mode'].later - times['ours, no sandbox'].later:.1f} ms"

    def ratios(ours: str, theirs: str = "Claude Code, sandbox") -> list[str]:
        values = (times[ours].later / times[theirs].later for times in results)
        return [f"{value:.2f}: {verdict(value <= 0.5)}" for value in values]

    table(
        ["a command's step", *sizes],
        *([name, *(f"{each[name].later:.1f} ms" for each in results)] for name in results[0]),
        ["our sandbox's share", *map(share, results)],
        ["auto mode / Claude Code's sandbox, at most 0.5", *ratios("ours, auto mode")],
        ["the same, through LSP", *ratios("ours through LSP, auto mode")],
        [
            "the same, with a pause",
            *ratios("ours, auto mode, with a pause", "Claude Code, sandbox, with a pause"),
        ],
    )
    table(
        ["the first command's step", *sizes],
        *([name, *(f"{each[name].first:.0f} ms" for each in results)] for name in results[0]),
    )
