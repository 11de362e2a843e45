"""A formatter may rewrap the agent's lines. Taking them back still gives the original text."""

import random
import subprocess
import sys
import textwrap
from itertools import pairwise

import pytest

from lsp_agent.workspace.hunks import MarkedText
from tests.support.files import write

LONG = "compute(first_argument_of_the_call, second_argument_of_the_call, 'third', fourth_argument=[1, 2, 3])"
SOURCE = """import os


def total(items):
    result = compute(items)
    values = [
        helper(items),
        other(result),
    ]
    call(
        one_argument_with_a_very_long_name,
        another_argument_with_a_very_long_name,
        third_argument,
    )
    return result


def last():
    return os.sep
"""


def formatted(text):
    command = [
        sys.executable,
        "-m",
        "ruff",
        "format",
        "--isolated",
        "--config",
        "format.skip-magic-trailing-comma=true",
    ]
    return subprocess.run([*command, "-"], input=text, text=True, capture_output=True, check=True).stdout


@pytest.mark.parametrize("how", ["revert", "rewind"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("compute(items)", LONG),
        ("other(result)", LONG),
        ("    return result\n", f"    extra = {LONG}\n    return {LONG}\n"),
        ("return result", "return " + " + ".join(f"a_long_name_{n}" for n in range(12))),
        ("another_argument_with_a_very_long_name", "b"),
        ("def last", f"def middle(): return {LONG}\ndef last"),
        ("os.sep\n", f"os.sep\ndef new(x): return {LONG}\n"),
        ("import os\n", "import os; import sys\n"),
    ],
)
async def test_a_formatted_edit_goes_back_to_the_original(bench, project, old, new, how):
    file = write(project, {"a.py": (source := formatted(SOURCE))}) / "a.py"
    await bench.edit("a.py", old, new)
    wrapped = formatted(file.read_text())
    assert wrapped != file.read_text()
    file.write_text("# mine\n" + wrapped)
    assert (await getattr(bench, how)()).problems == []
    assert file.read_text() == "# mine\n" + source


async def test_typing_in_a_wrapped_line_goes_with_a_revert_and_stops_a_rewind(bench, project):
    file = write(project, {"a.py": SOURCE}) / "a.py"
    await bench.edit("a.py", "compute(items)", LONG)
    typed = "    mine = zip(\n        second_argument_of_the_call,\n        own,\n    )\n"
    file.write_text(SOURCE.replace("    result = compute(items)\n", typed))
    assert "conflict" in (await bench.rewind()).problems[0]
    await bench.revert()
    assert file.read_text() == SOURCE


async def test_converted_line_ends_are_not_mixed_with_the_old_ones(bench, project):
    file = write(project, {"a.py": SOURCE}) / "a.py"
    await bench.edit("a.py", "compute(items)", "0")
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    await bench.revert()
    assert file.read_bytes() == SOURCE.replace("\n", "\r\n").encode()


@pytest.mark.parametrize("seed", range(200))
def test_any_rewrapping_of_the_agents_lines_is_taken_back_with_them(seed):
    chance = random.Random(seed)

    def statement():
        return [
            f"f{chance.randrange(3)}(",
            *(f"x{chance.randrange(4)}," for _ in range(chance.randrange(5))),
            ")",
        ]

    def wrapped(parts):
        return "".join(part + chance.choice([" ", "\n    "]) for part in parts).rstrip() + "\n"

    slots = [[f"slot{n} =", *statement()] for n in range(6)]
    original = [wrapped(parts) for parts in slots]
    edited, rewrapped = original[:], original[:]
    for at in chance.sample(range(6), 2):
        parts = [f"slot{at} =", *statement(), "+", "new"]
        edited[at], rewrapped[at] = " ".join(parts) + "\n", wrapped(parts)
    ids = map(str, range(99))
    marked = MarkedText().edited_by_user("".join(original)).edited_by_agent("".join(edited), ids.__next__)
    followed = marked.edited_by_user("".join(rewrapped))
    assert followed.reverted().text == "".join(original)
    assert not any(mark.by_hand for mark in followed.marks)


@pytest.mark.parametrize("seed", range(100))
def test_sorted_imports_keep_their_owners(seed):
    chance = random.Random(seed)
    lines = [f"from package import name{n}\n" for n in chance.sample(range(10), 10)]
    original = sorted(lines[:6]) if seed % 2 else lines[:6]
    edited = original[:]
    for line in lines[6 : chance.randint(7, 10)]:
        edited.insert(chance.randint(0, len(edited)), line)
    ids = map(str, range(99))
    marked = MarkedText().edited_by_user("".join(original)).edited_by_agent("".join(edited), ids.__next__)
    followed = marked.edited_by_user("".join(sorted(edited)))
    assert followed.reverted().text == "".join(sorted(original))
    assert not any(mark.by_hand for mark in followed.marks)


async def test_imports_that_a_sorter_has_scattered_are_reviewed_one_by_one(bench, project):
    file = write(project, {"a.py": "import b\nimport c\nimport e\nimport f\nimport h\nimport i\n"}) / "a.py"
    await bench.edit("a.py", "import b\n", "import g\nimport d\nimport b\n")
    file.write_text("".join(sorted(file.read_text().splitlines(keepends=True))))
    [listed] = await bench.review.files()
    assert [hunk.added for hunk in listed.hunks] == [["import d"], ["import g"]]
    await bench.keep(listed.hunks[1].id)
    await bench.restarted().revert()
    assert file.read_text().split()[1::2] == list("bcefghi")


def test_no_line_is_lost_or_doubled_however_the_lines_are_reordered():
    for seed in range(1000):
        chance = random.Random(seed)
        original = [f"own{n}\n" for n in range(8)]
        edited = original[:]
        for n in range(3):
            at = chance.randrange(len(edited))
            edited[at : at + chance.randrange(2)] = [f"new{n}{k}\n" for k in range(chance.randrange(3))]
        ids = map(str, range(99))
        marked = MarkedText().edited_by_user("".join(original)).edited_by_agent("".join(edited), ids.__next__)
        for _ in range(chance.randint(1, 4)):
            edited.insert(chance.randrange(len(edited)), edited.pop(chance.randrange(len(edited))))
        followed = marked.edited_by_user("".join(edited))
        assert all(one.end <= other.start for one, other in pairwise(followed.marks)), seed
        assert sorted(followed.reverted().lines) == original, seed


async def test_an_import_that_is_merged_into_another_is_taken_out_of_it(bench, project):
    source = "from os import path\nimport sys\n\nprint(sys)\n"
    file = write(project, {"a.py": source}) / "a.py"
    await bench.edit("a.py", "import sys\n", "import sys\nfrom os import sep\n")
    file.write_text(source.replace("path", "path, sep"))
    await bench.rewind()
    assert file.read_text() == source


async def test_an_import_that_gets_a_section_of_its_own_takes_the_blank_line_along(bench, project):
    source = "import os\nimport re\nimport sys\n\n\nprint(sys)\n"
    file = write(project, {"a.py": source}) / "a.py"
    await bench.edit("a.py", "import os\n", "import requests\nimport os\n")
    file.write_text(source.replace("import sys\n", "import sys\n\nimport requests\n"))
    await bench.rewind()
    assert file.read_text() == source


@pytest.mark.parametrize("how", ["revert", "rewind"])
async def test_old_lines_come_back_indented_as_the_user_has_indented_the_block(bench, project, how):
    def guarded(text):
        return "if ready:\n" + textwrap.indent(text, "    ")

    source = "first()\nsecond()\nthird()\n"
    file = write(project, {"a.py": source}) / "a.py"
    await bench.edit("a.py", "second", "other")
    file.write_text(guarded(file.read_text()))
    await getattr(bench, how)()
    assert file.read_text() == guarded(source)
