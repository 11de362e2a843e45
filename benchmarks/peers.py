"""Headless runs against an instant model, with pi taking turns with us."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from benchmarks.client import Client, timed
from benchmarks.corpus import Corpus, module
from benchmarks.rig import AGENT, CHECKOUT, Rig, mebibytes, rig, table, verdict
from lsp_agent.system.json import Json
from lsp_agent.workspace.search import ripgrep
from tests.support.files import git_init, write
from tests.support.scratch import cl100k
from tests.support.service import call, results_of, text_of
from tests.support.service_http import Handler

STEPS = 100
LATE = 20
FILES = 500
FILE_BYTES = 3_000
ROUNDS = 3
STARTS = 7
MODEL = "claude-opus-5-6"
PI = CHECKOUT / ".tools/pi/node_modules/.bin/pi"
PI_NODE = CHECKOUT / ".tools/code-server/bin"  # pi needs Node 22, which code-server brings.


class WithoutBetas(Handler):
    """pi uses two features that the scripted model does not know. They are dropped after the clock stops."""

    def parse(self, data: bytes) -> Json:
        body: Json = json.loads(data)
        body["messages"] = [message for message in body["messages"] if message["role"] != "system"]
        body["tools"] = [tool for tool in body["tools"] if not tool.get("defer_loading")]
        return body


@dataclass(frozen=True)
class Agent:
    command: Callable[[Rig, str], list[str]]
    """Given the tool that the run will use, if any."""
    calls: dict[str, Callable[[int], Json]]


def _pi(at: Rig, tool: str) -> list[str]:
    models = {"providers": {"anthropic": {"baseUrl": at.service.url}}}
    write(at.home, {".pi/agent/models.json": json.dumps(models)})
    # With our ripgrep on PATH, pi searches with the same program and does not fetch one.
    path = os.pathsep.join([str(PI_NODE), str(ripgrep().parent), os.environ["PATH"]])
    os.environ |= {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PATH": path}
    tools = ["--tools", "read,bash,edit,write,grep"] if tool == "Grep" else []
    return [str(PI), "--provider", "anthropic", "--model", MODEL, *tools, "-p", "Go"]


OURS = Agent(
    lambda at, tool: [*AGENT, "--model", MODEL, "-p", "Go"],
    {
        "Read": lambda n: call("Read", file_path=module(n)),
        "Grep": lambda n: call("Grep", pattern=f"marker_{n}_", output_mode="content"),
    },
)
THEIRS = Agent(
    _pi,
    {"Read": lambda n: call("read", path=module(n)), "Grep": lambda n: call("grep", pattern=f"marker_{n}_")},
)


def _launch(at: Rig, command: list[str]) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(command, cwd=at.project, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def request_size(request: Json) -> int:
    return int(cl100k(text_of(request)) + cl100k(json.dumps(request["tools"], separators=(",", ":"))))


def start(agent: Agent) -> tuple[float, int]:
    """The seconds from the start of the process to its first request, and that request's tokens."""
    with rig(WithoutBetas) as at:
        command = agent.command(at, "")
        for _ in range(2):  # The first run fills whatever caches the agent keeps in a new home.
            began = time.perf_counter()
            assert _launch(at, command).wait() == 0
        return at.service.arrivals[-1] - began, request_size(at.service.requests[-1])


def bare_import() -> float:
    """Seconds, less those that Python would take to wind up: we are timed only as far as our request."""
    return timed(lambda: subprocess.run([sys.executable, "-c", "import anthropic, os; os._exit(0)"])) / 1000


def steps(agent: Agent, tool: str) -> tuple[float, float]:
    """The median milliseconds of the late steps, and the most memory held at any request."""
    with rig(WithoutBetas) as at:
        git_init(write(at.project, Corpus(1).tree(FILES, FILE_BYTES)))
        memory: list[float] = []

        def step(request: Json) -> object:
            number = len(memory)
            memory.append(mebibytes(process.pid))
            assert not number or f"marker_{number - 1}_ = True" in results_of(request)[0]
            return agent.calls[tool](number) if number < STEPS else "Done."

        at.service.default = step
        process = _launch(at, agent.command(at, tool))
        assert process.wait() == 0 and len(memory) == STEPS + 1
        return median(at.gaps(LATE)), max(memory)


def editor_request() -> int:
    """The size of the first request where every built-in tool is on offer."""
    with rig() as at, Client(at.project, offers={"navigate": True}) as client:
        client.ask("Go")
        return request_size(at.service.requests[0])


def main() -> None:
    if not PI.exists():
        sys.exit("pi is not installed. Run this through scripts/benchmark.")
    agents = (OURS, THEIRS)
    bare, *starts = zip(*[(bare_import(), *map(start, agents)) for _ in range(STARTS)], strict=True)
    seconds = [median(run[0] for run in runs) for runs in starts]
    tokens = [editor_request(), starts[1][0][1]]
    rows = [
        ["first request, cl100k tokens", *(f"{n:,}" for n in tokens), "2,300", verdict(tokens[0] <= 2300)]
    ]
    peaks = [0.0, 0.0]
    for tool in ("Read", "Grep"):
        runs = list(zip(*[[steps(agent, tool) for agent in agents] for _ in range(ROUNDS)], strict=True))
        gaps = [median(gap for gap, _ in own) for own in runs]
        peaks = [max(peak, median(held for _, held in own)) for peak, own in zip(peaks, runs, strict=True)]
        cells = [f"{gap:.1f} ms" for gap in gaps]
        rows.append([f"reply to next request, {tool}", *cells, "pi's", verdict(gaps[0] <= gaps[1])])
    rows.append(
        ["peak memory", *(f"{peak:.0f} MiB" for peak in peaks), "pi's", verdict(peaks[0] <= peaks[1])]
    )
    cells = [f"{seconds[0]:.2f} s, {seconds[0] / seconds[1]:.1f} times pi's", f"{seconds[1]:.2f} s"]
    aim = f"`import anthropic` ({median(bare):.2f} s) + 0.3 s"
    rows.append(["start to first request", *cells, aim, verdict(seconds[0] <= median(bare) + 0.3)])
    table(["", "lsp-agent", "pi", "aim: at most", ""], *rows)
