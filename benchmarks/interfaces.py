"""The same features through the editor, headless and ACP, in auto mode with checks, at two sizes."""

import time
from collections import defaultdict
from statistics import median
from typing import NamedTuple

from benchmarks.client import timed
from benchmarks.corpus import Corpus, module
from benchmarks.drivers import INTERFACES, Ask
from benchmarks.rig import Rig, rig, table
from lsp_agent.system.json import Json
from tests.support.checks import NO_PRINT, edit, frozen, write_checks
from tests.support.files import git_init, write
from tests.support.service import call, results_of

ROUNDS = 3
LONG = "long.py"
TURN_END = "the end of that turn"


class Size(NamedTuple):
    files: int
    lines: int  # Of the long file, and of the long output.
    changed: int  # Files that one command changes.


SIZES = (Size(200, 500, 10), Size(20_000, 50_000, 1_000))


def project(size: Size) -> dict[str, str]:
    functions = (
        f"def task_{at}(order):\n    total = order.total + {at}\n    return total\n\n\n"
        for at in range(size.lines // 5)
    )
    return Corpus(7).tree(size.files, 2_000) | {
        LONG: "".join(functions),
        "noisy.sh": f"seq -f 'line %g of the log' {size.lines}\n",
        "change.sh": "".join(f"echo changed = 1 >>{module(at)}\n" for at in range(size.changed)),
    }


def one_round(at: Rig, ask: Ask, number: int) -> dict[str, float]:
    """Milliseconds. A call's time is from the model's reply to the next request."""
    times: dict[str, float] = {}

    def step(name: str, made: Json, expected: str) -> None:
        at.service.script(made, "Done.")
        ask("Go")
        times[TURN_END] = (time.perf_counter() - at.service.departures[-1]) * 1000
        assert expected in (result := results_of(at.service.requests[-1])[0]), result
        times[name] = at.gaps(1)[0]

    symbol, line = f"task_{number}", f"order.total + {number}\n"
    step("`Read` of one symbol of the long file", call("Read", file_path=LONG, symbol=symbol), line)
    step("`Edit` of the long file", edit(LONG, line, f"1 + {line}"), "Edited")
    step("an `Edit` that a check refuses", edit(LONG, line, "print(order)\n"), str(NO_PRINT["rule"]))
    step("`Grep`", call("Grep", pattern=f"marker_{number}_"), module(number))
    step("a command with long output", call("Bash", command="sh noisy.sh"), "line 1 of the log")
    step("a command that changes many files", call("Bash", command="sh change.sh"), "")
    times[TURN_END] = times.pop(TURN_END)  # The last step's, listed after it.
    assert (at.project / module(0)).read_text().endswith("changed = 1\n")
    times["`/rewind` of that turn"] = timed(lambda: ask("/rewind 1"))
    assert not (at.project / module(0)).read_text().endswith("changed = 1\n")
    times["`/context`"] = timed(lambda: ask("/context"))
    return times


def measure(size: Size) -> dict[str, list[float]]:
    """For each feature, its median time through each interface."""
    times = defaultdict(list)
    with rig() as at:
        at.settings({"permissions": {"defaultMode": "auto"}})
        write_checks(at.home, no_print=NO_PRINT, frozen=frozen("vendor/"))
        write(at.project, project(size))
        time.sleep(2)  # Git reads a file in full each time if it is as new as the index.
        git_init(at.project)
        for index, interface in enumerate(INTERFACES.values()):
            began = time.perf_counter()
            with interface(at.project) as ask:
                at.service.script("Hello.")
                ask("Hello")
                times["from start to the first request"].append((at.service.arrivals[-1] - began) * 1000)
                rounds = [one_round(at, ask, index * ROUNDS + number) for number in range(ROUNDS)]
            for name in rounds[0]:
                times[name].append(median(each[name] for each in rounds))
    return times


def main() -> None:
    small, large = map(measure, SIZES)
    rows = [
        [name, *(f"{low:,.0f}, {high:,.0f}" for low, high in zip(small[name], large[name], strict=True))]
        for name in small
    ]
    table(["milliseconds: small, large", *INTERFACES], *rows)
