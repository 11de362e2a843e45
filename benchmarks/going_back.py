"""Going back and checkpoints on large changes: the server's processor time, and what is stored."""

import random
from collections.abc import Callable

import psutil

from benchmarks.client import Client, timed
from benchmarks.corpus import Corpus
from benchmarks.editor import settle
from benchmarks.rig import ALLOW_ALL, Rig, rig, table
from tests.support.files import git_init, write
from tests.support.service import call

FILES = 5_000
DEPENDENCIES = 10_000
LINES = 20_000
CONVERSATIONS = 10
Row = list[str]


def processor_seconds(client: Client) -> float:
    """The server's, with that of the programs that it ran."""
    return sum(psutil.Process(client.process.pid).cpu_times()[:4])


def measured(client: Client, name: str, text: str) -> Row:
    before = processor_seconds(client)
    wall = timed(lambda: client.ask(text)) / 1000
    printed = len(client.ends[-1].get("text", ""))
    return [name, f"{processor_seconds(client) - before:.2f}", f"{wall:.2f}", f"{printed:,}"]


def command(at: Rig, client: Client, name: str, text: str) -> Row:
    at.service.script(call("Bash", command=text))
    return measured(client, name, "Run it.")


def many_files(at: Rig) -> list[Row]:
    git_init(write(at.project, Corpus(4).tree(FILES, 2_000)))
    with Client(at.project) as client:
        settle(client)
        edit = "git ls-files -z | xargs -0 sed -i '1i # Licensed to you.'"
        rows = [command(at, client, f"a command that changes {FILES:,} files", edit)]
        for text in ("/changes", "/revert", "/undo", "/rewind 1 code", "/undo"):
            rows.append(measured(client, f"then `{text}`", text))
        client.ask("/keep")
        for name, text in (("deletes", "rm -r package*"), ("copies", "mkdir copy; cp -r package* copy")):
            rows.append(command(at, client, f"a command that {name} them", text))
            rows.append(measured(client, "then `/revert`", "/revert"))
        return rows


def dependencies(folder: str, marker: str = "") -> Callable[[Rig], list[Row]]:
    def measure(at: Rig) -> list[Row]:
        write(at.project, {"main.py": "print(1)\n"} | ({f"{folder}/{marker}": ""} if marker else {}))
        write(at.project / folder, Corpus(4).tree(DEPENDENCIES, 10_000))
        with Client(at.project) as client:
            settle(client)
            name = f"no repository, {DEPENDENCIES:,} files in `{folder}`: the first command"
            return [command(at, client, name, "touch a"), command(at, client, "then another", "touch b")]

    return measure


def reindented(at: Rig) -> list[Row]:
    git_init(write(at.project, {"large.py": "".join(Corpus(4).lines(LINES))}))
    with Client(at.project) as client:
        settle(client)
        edit = "sed -i '1~2s/^/  /' large.py"
        rows = [command(at, client, f"a command that indents half of {LINES:,} lines", edit)]
        return rows + [measured(client, f"then `{text}`", text) for text in ("/changes", "/revert")]


def stored(at: Rig) -> list[Row]:
    """Each conversation changes one line of a table of 10 MB."""
    chance = random.Random(4)
    lines = (f"{n},{chance.getrandbits(128):x},{chance.random()}\n" for n in range(170_000))
    git_init(write(at.project, {"table.csv": "".join(lines)}))
    with Client(at.project) as client:
        settle(client)
        for number in range(1, CONVERSATIONS + 1):
            client.ask("/clear")
            row = command(at, client, "", f"sed -i '{number}s/$/,seen/' table.csv")
    size = sum(path.stat().st_size for path in at.home.rglob("checkpoints.*")) / 1e6
    return [[f"a command that rewrites a 10 MB file; {CONVERSATIONS} of them store {size:.0f} MB", *row[1:]]]


CASES = (
    many_files,
    dependencies("venv/lib/python3.12/site-packages"),
    dependencies("node_modules"),
    dependencies("target", "CACHEDIR.TAG"),
    reindented,
    stored,
)


def main() -> None:
    rows = []
    for measure in CASES:
        with rig() as at:
            at.settings(ALLOW_ALL)
            rows += measure(at)
    table(["case", "processor time, s", "time, s", "characters printed"], *rows)
