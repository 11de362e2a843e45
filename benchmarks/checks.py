"""Fifty checks add under 50 ms to an edit of a 2,000-line file."""

import statistics
import time

import psutil

from benchmarks.client import Client
from benchmarks.rig import ALLOW_ALL, Rig, rig, table, verdict
from lsp_agent.system.json import Json
from tests.support.checks import edit, frozen, write_checks
from tests.support.files import git_init, write
from tests.support.service import call, results_of

CASES = ("the first, after a `Read`", "a later one", "the first, of a file that was not read")
ROUNDS = 15
THINKING_SECONDS = 0.3  # Far less than a model takes to write an edit.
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


def edit_once(scratch: Rig, client: Client, file: int, function: int, is_read: bool) -> tuple[float, float]:
    """The milliseconds from the model's call to the request with its result, and of CPU time in the turn."""
    name = f"src/m{file}.py"
    if is_read:
        scratch.service.script(call("Read", file_path=name, limit=20), "Read.")
        client.ask("Read")
    time.sleep(THINKING_SECONDS)
    scratch.service.script(edit(name, f"mark=({function},)", f"mark=({function}, 1)"), "Done.")
    start = cpu(client)
    client.ask("Edit")
    assert results_of(scratch.service.requests[-1])[0].startswith("Edited")
    return scratch.gaps(1)[0], cpu(client) - start


def measure(checks: dict[str, Json]) -> list[tuple[float, float]]:
    """For each of the cases, the median time and the mean CPU time."""
    with rig() as scratch:
        scratch.settings(ALLOW_ALL)
        write(scratch.project, {f"src/m{at}.py": module(at) for at in range(2 * ROUNDS + 1)})
        write_checks(scratch.project, **checks)
        with Client(git_init(scratch.project)) as client:
            edit_once(scratch, client, 2 * ROUNDS, 0, False)
            rounds = [
                [
                    edit_once(scratch, client, *case)
                    for case in ((at, 0, True), (at, 1, False), (ROUNDS + at, 0, False))
                ]
                for at in range(ROUNDS)
            ]
    return [
        (statistics.median(each[0] for each in case), statistics.mean(each[1] for each in case))
        for case in zip(*rounds, strict=True)
    ]


def main() -> None:
    rows = []
    for name, without, with_ in zip(CASES, measure({}), measure(fifty()), strict=True):
        added, added_cpu = with_[0] - without[0], with_[1] - without[1]
        times = [f"{each:.0f} ms" for each in (without[0], with_[0], added_cpu)]
        rows.append([name, *times[:2], f"{added:.0f} ms: {verdict(added < TARGET)}", times[2]])
    table(["edit", "no checks", "50 checks", "added", "CPU time added"], *rows)
