"""Fifty checks add under 50 ms to an edit of a 2,000-line file."""

import statistics
import time

import psutil

from benchmarks.client import Client
from benchmarks.rig import ALLOW_ALL, rig, table, verdict
from lsp_agent.system.json import Json
from tests.support.checks import edit, frozen, write_checks
from tests.support.files import git_init, write
from tests.support.service import results_of

FILES = 12
LATER_EDITS = 3
TARGET = 50


def module(seed: int) -> str:
    """2,000 lines, with 200 functions that have no types, 200 prints and 200 TODOs."""
    return "".join(
        f"def task_{seed}_{at}(order, limit={at}):\n"
        f"    total = sum(item.price * item.count for item in order.items)  # TODO: round {at}\n"
        f"    if total > limit and not order.flags.get('trusted_{at}'):\n"
        f"        print('over the limit', order.id, {at})\n"
        f"        return notify(order.owner, total - limit, channel='mail')\n"
        f"    ledger.record(order.id, total, step={at})\n"
        f"    names = [item.name.strip() for item in order.items]\n"
        f"    return summary(names, total, mark=({at},))\n\n\n"
        for at in range(200)
    )


def fifty() -> dict[str, Json]:
    """Three of them match 200 times in each file, and two a few times."""
    untyped = {"kind": "function_definition", "not": {"has": {"field": "return_type", "kind": "type"}}}
    code: list[Json] = [{"pattern": "print($$$)"}, untyped, {"pattern": "ledger.record($$$, step=7)"}]
    code += [{"pattern": f"legacy_{at}.call($$$)"} for at in range(16)]
    code += [{"kind": "import_statement", "regex": f"old_{at}"} for at in range(6)]
    text = ["TODO", r"trusted_1\d'", *(rf"(?i)\bsecret_{at}\w*\s*=" for at in range(13))]
    checks: list[Json] = [{"paths": ["**/*.py"], "forbid_code": each} for each in code]
    checks += [{"forbid_text": each} for each in text]
    checks += [frozen(f"generated_{at}/") for at in range(5)]
    checks += [{"forbid_command": f"tool_{at} deploy"} for at in range(5)]
    return {f"check_{at}": {"rule": f"Rule {at}."} | check for at, check in enumerate(checks)}


def cpu(client: Client) -> float:
    """In milliseconds, with the process that runs patterns."""
    server = psutil.Process(client.process.pid)
    return sum(sum(each.cpu_times()[:4]) for each in (server, *server.children())) * 1000


def measure(checks: dict[str, Json]) -> list[tuple[float, float]]:
    """The median time and the mean CPU time of a file's first edit, and of a later one."""
    with rig() as scratch:
        scratch.settings(ALLOW_ALL)
        write(scratch.project, {f"src/m{at}.py": module(at) for at in range(FILES + 1)})
        write_checks(scratch.project, **checks)
        with Client(git_init(scratch.project)) as client:

            def run(places: list[tuple[int, int]]) -> tuple[float, float]:
                edits = [edit(f"src/m{file}.py", f"mark=({at},)", f"mark=({at}, 1)") for file, at in places]
                scratch.service.script(*edits, "Done.")
                start = cpu(client)
                client.ask("Edit")
                assert results_of(scratch.service.requests[-1])[0].startswith("Edited")
                return statistics.median(scratch.gaps(len(edits))), (cpu(client) - start) / len(edits)

            run([(FILES, 0)])
            time.sleep(1)  # For the work that follows a first turn.
            later = [(file, 50 * (at + 1)) for file in range(FILES) for at in range(LATER_EDITS)]
            return [run([(file, 0) for file in range(FILES)]), run(later)]


def main() -> None:
    rows = []
    names = ("a file's first", "a later one")
    for name, without, with_ in zip(names, measure({}), measure(fifty()), strict=True):
        added, added_cpu = with_[0] - without[0], with_[1] - without[1]
        times = [f"{each:.0f} ms" for each in (without[0], with_[0], added_cpu)]
        rows.append([name, *times[:2], f"{added:.0f} ms: {verdict(added < TARGET)}", times[2]])
    table(["edit", "no checks", "50 checks", "added", "CPU time added"], *rows)
