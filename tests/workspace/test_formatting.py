"""A formatter may rewrap the agent's lines. Taking them back still gives the original text."""

import random
import subprocess
import sys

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
