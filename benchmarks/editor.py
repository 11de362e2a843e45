"""What the user of an editor waits for, measured at the server's pipes."""

import itertools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median

import psutil

from benchmarks.client import Client, span, timed
from benchmarks.corpus import Corpus, module
from benchmarks.rig import ALLOW_ALL, Paced, Rig, p95, rig, table, verdict
from tests.support.files import git_init, write
from tests.support.service import call, say

EMPTY_SERVER = "from pygls.lsp.server import LanguageServer; LanguageServer('empty', '0').start_io()"
STARTS = 7
SAMPLES = 200
BETWEEN_SAMPLES = 0.02
IDLE_SECONDS = 10
FILES = 5_000
READS = 80  # Fills about half of the window.
FOLDERS = ("package0", "package1")


def settle(client: Client) -> None:
    """Wait for the background work that follows a start or a turn."""
    while psutil.Process(client.process.pid).cpu_percent(0.5):
        pass


def start_times(at: Rig) -> list[float]:
    """The answers to `initialize` of our server and of an empty one, and our first prompt to its request."""
    runs = []
    for _ in range(STARTS):
        with Client(at.project) as ours:
            ours.open(module(0))
            settle(ours)
            first = to_request(at, ours)
        with Client(at.project, (sys.executable, "-c", EMPTY_SERVER)) as empty:
            runs.append((ours.start_ms, empty.start_ms, first))
    return [median(own) for own in zip(*runs, strict=True)]


def idle_cpu(client: Client) -> float:
    process = psutil.Process(client.process.pid)
    before = sum(process.cpu_times())
    time.sleep(IDLE_SECONDS)
    return float(sum(process.cpu_times()) - before) * 1000


def to_request(at: Rig, client: Client) -> float:
    time.sleep(0.1)
    began = time.perf_counter()
    client.ask("Go on.")
    return float(at.service.arrivals[-1] - began) * 1000


def fill(at: Rig, client: Client) -> None:
    at.service.script(*(call("Read", file_path=module(1000 + n)) for n in range(READS)))
    client.ask("Read these.")


def latencies(client: Client, uris: list[str], between: Callable[[], None] = lambda: None) -> list[float]:
    """The 95th percentiles of a code action, a hover, and the status after a change of focus."""
    turns = itertools.cycle(zip(uris, FOLDERS, strict=True))

    def focus() -> None:
        uri, folder = next(turns)
        client.notify("lspAgent/didFocus", {"textDocument": {"uri": uri}})
        client.until(lambda: str(client.root / folder / "CLAUDE.md") in client.status.get("instructions", ()))

    def hover() -> None:
        client.request("textDocument/hover", {"textDocument": {"uri": uris[0]}, "position": span(0)["end"]})

    probes = (lambda: client.actions(uris[0]), hover, focus)
    samples: list[list[float]] = [[], [], []]
    for _ in range(SAMPLES):
        for probe, own in zip(probes, samples, strict=True):
            between()
            time.sleep(BETWEEN_SAMPLES)
            own.append(timed(probe))
    return [p95(own) for own in samples]


@contextmanager
def working(at: Rig, client: Client, step: object) -> Iterator[None]:
    """A turn in which the model gives the same reply until it is cancelled."""
    at.service.default = step
    count = len(at.service.requests)
    client.ends.clear()
    client.command("prompt", text="Work.")
    at.service.wait_for_requests(count + 1)
    yield
    assert not client.ends, "The turn ended before the measuring did"
    client.cancel()
    at.service.default = "Done."


def compacting(client: Client) -> Callable[[], None]:
    """Keeps a compaction going, by undoing each as it ends. It streams its summary for about a second."""
    commands = itertools.cycle(("/compact", "/undo compaction"))
    client.ends[:] = [{}]

    def next_one() -> None:
        if client.ends:
            client.ends.clear()
            client.command("prompt", text=next(commands))

    return next_one


def cancel_time(at: Rig, client: Client, step: object) -> float:
    at.service.script(step)
    client.command("prompt", text="Work.")
    time.sleep(0.5)
    return timed(client.cancel)


@contextmanager
def large_project() -> Iterator[Rig]:
    sys.setswitchinterval(0.0002)  # Or the scripted model, a thread of ours, adds up to 5 ms to a reading.
    with rig(Paced) as at:
        corpus = Corpus(3)
        rules = {f"{folder}/CLAUDE.md": corpus.prose(1500) for folder in (".", *FOLDERS)}
        git_init(write(at.project, corpus.tree(FILES, 3_000) | rules | corpus.claude_folder()))
        write(at.home, corpus.claude_folder())
        at.settings(ALLOW_ALL)
        at.service.summary = corpus.code(6_000)
        yield at


def main() -> None:
    with large_project() as at:
        ours, empty, first = start_times(at)
        with Client(at.project) as client:
            uris = [client.open(module(0)), client.open(module(250))]
            settle(client)
            idle = idle_cpu(client)
            fill(at, client)
            later = median(to_request(at, client) for _ in range(20))
            settle(client)
            waits = {"idle": latencies(client, uris)}
            with working(at, client, "A line of the reply.\n" * 20_000):
                waits["during a stream"] = latencies(client, uris)
            waits["during a compaction"] = latencies(client, uris, compacting(client))
            client.until(lambda: client.ends)
            client.ask("/clear")
            with working(at, client, call("Grep", pattern=r"def \w+_file", head_limit=10)):
                waits["during a search"] = latencies(client, uris)
            steps = {
                "a stream": say("Wait.", hold=threading.Event()),
                "a command": call("Bash", command="sleep 60"),
            }
            cancels = {
                name: max(cancel_time(at, client, step) for _ in range(10)) for name, step in steps.items()
            }
    start = f"{ours:.0f} ms, {ours / empty:.2f} times an empty pygls server's"
    limits = {"first prompt to its request": (first, 30), "the same, with the window half full": (later, 30)}
    limits |= {f"cancel {name}, worst of 10": (ms, 100) for name, ms in cancels.items()}
    table(
        ["", "figure", "aim: under", ""],
        ["answer to `initialize`", start, "1.3 times", verdict(ours <= 1.3 * empty)],
        [f"processor time in {IDLE_SECONDS} idle seconds", f"{idle:.0f} ms", "any", verdict(not idle)],
        *([name, f"{ms:.0f} ms", f"{aim} ms", verdict(ms < aim)] for name, (ms, aim) in limits.items()),
    )
    rows = ([name, *(f"{ms:.1f} ms" for ms in own), verdict(max(own) < 10)] for name, own in waits.items())
    table(["95th percentile", "code actions", "hover", "status after focus", "aim: under 10 ms"], *rows)
