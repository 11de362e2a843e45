"""A formatter may rewrap the agent's lines. Taking them back still gives the original text."""

import random
import subprocess
import sys
import textwrap
from itertools import pairwise

import pytest

from lsp_agent.workspace.following import follow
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
    marked = follow(MarkedText(), "".join(original)).edited_by_agent("".join(edited), ids.__next__)
    followed = follow(marked, "".join(rewrapped))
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
    marked = follow(MarkedText(), "".join(original)).edited_by_agent("".join(edited), ids.__next__)
    followed = follow(marked, "".join(sorted(edited)))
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
        marked = follow(MarkedText(), "".join(original)).edited_by_agent("".join(edited), ids.__next__)
        for _ in range(chance.randint(1, 4)):
            edited.insert(chance.randrange(len(edited)), edited.pop(chance.randrange(len(edited))))
        followed = follow(marked, "".join(edited))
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


FIRST = "def first():\n    x = 1\n    y = 2\n    return x + y\n"
SECOND = "def second():\n    p = 3\n    q = 4\n    r = 5\n    s = 6\n    return p\n"


def swapped(text):
    one, other = text.split("\n\n\n")
    return f"{other}\n\n{one}\n"


def moved_into_a_class(text):
    one, other = text.split("\n\n\n")
    return f"{other}\n\nclass Both:\n{textwrap.indent(one, '    ')}\n"


def guarded(text):
    head, body = text.split("def second():\n")
    return f"{head}def second():\n    with lock:\n{textwrap.indent(body, '    ')}"


def with_tabs(text):
    return text.replace("    ", "\t")


@pytest.mark.parametrize("how", ["revert", "rewind"])
@pytest.mark.parametrize("users", [swapped, moved_into_a_class, guarded, with_tabs])
@pytest.mark.parametrize("new", ["", "    z = 99\n", "    if z:\n        z = 99\n"])
@pytest.mark.parametrize(
    "old", ["    x = 1\n", "    y = 2\n", "    return x + y\n", "    q = 4\n", "    return p\n"]
)
async def test_old_lines_go_back_into_their_block_wherever_it_is_now(bench, project, old, new, users, how):
    file = write(project, {"a.py": (source := f"{FIRST}\n\n{SECOND}")}) / "a.py"
    await bench.edit("a.py", old, new)
    file.write_text(users(file.read_text()))
    assert (await getattr(bench, how)()).problems == []
    assert file.read_text() == users(source)


async def test_a_hunk_that_is_edited_as_its_block_moves_goes_back_there(bench, project):
    file = write(project, {"a.py": (source := f"{FIRST}\n\n{SECOND}")}) / "a.py"
    await bench.edit("a.py", "x + y", "x * y")
    file.write_text(swapped(file.read_text()).replace("x * y", "x * y * mine"))
    assert "conflict" in (await bench.rewind()).problems[0]
    await bench.revert()
    assert file.read_text() == swapped(source)


async def test_a_deleted_line_stays_in_its_branch_when_the_file_is_indented_anew(bench, project):
    source = "def f(p):\n  if p:\n    q = 4\n    r = 5\n  return p\n"
    file = write(project, {"a.py": source}) / "a.py"
    await bench.edit("a.py", "    r = 5\n", "")
    file.write_text(formatted(file.read_text()))
    await bench.revert()
    assert file.read_text() == formatted(source)


# The file's name, its text, the agent's text, and that as a formatter or a sorter leaves it.
RESPELT = [
    ("a.ts", "f(a\n  .b()\n  .c());\nend;\n", "f(a\n  .b());\nend;\n", "f(a.b());\nend;\n"),
    ("a.ts", "x = a\n  .b()\n  .c();\nend;\n", "x = a\n  .b()\nend;\n", "x = a\n  .b();\nend;\n"),
    (
        "a.ts",
        "x = a.m(() => ({\n  b,\n}));\n",
        "x = a.f().m(() => ({\n  b,\n}));\n",
        "x = a\n  .f()\n  .m(() => ({\n    b,\n  }));\n",
    ),
    ("a.ts", "a();\nb();\n", "if (x) {\na();\n}\nb();\n", "if (x) {\n  a();\n}\nb();\n"),
    ("a.ts", "type S = A;\n", "type S = A | B;\n", "type S =\n  | A\n  | B;\n"),
    ("a.jsx", "<p>a</p>\n", "<p>a <b>c</b><br></p>\n", '<p>\n  a{" "}\n  <b>c</b>\n  <br />\n</p>\n'),
    ("a.json", '{\n  "a": 1,\n  "b": 2\n}\n', '{\n  "a": 1,\n}\n', '{\n  "a": 1\n}\n'),
    ("a.css", "a: 0;\n", "a: #FFAA00 .5em 1.50;\n", "a: #ffaa00 0.5em 1.5;\n"),
    ("a.go", "a  int\nbb int\n", "a  int\nbb int\nlong int\n", "a    int\nbb   int\nlong int\n"),
    ("a.py", "x = 0\n", "x = u'a', 1., F'b'\n", 'x = "a", 1.0, f"b"\n'),
    ("a.py", "if a:\n    b()\nc()\n", "    b()\nc()\n", "b()\nc()\n"),
    (
        "a.py",
        "from a import b\n\nb\n",
        "from a import b\nfrom a import c\nimport z\n\nb\n",
        "import z\nfrom a import b, c\n\nb\n",
    ),
    ("a.py", "import a\nimport b\n\nf(a, b)\n", "import a\nimport b\n\nf(a)\n", "import a\n\nf(a)\n"),
    (
        "a.ts",
        "import { a, b } from 'm';\n\na(b);\n",
        "import { a, b } from 'm';\n\na();\n",
        "import { a } from 'm';\n\na();\n",
    ),
    (
        "a.go",
        'import (\n\t"fmt"\n\t"os"\n)\n\nos.X(fmt.Y)\n',
        'import (\n\t"fmt"\n\t"os"\n)\n\nos.X()\n',
        'import (\n\t"os"\n)\n\nos.X()\n',
    ),
    ("a.md", "Text\n", "Text\n\n* one\n* *two*\n", "Text\n\n- one\n- _two_\n"),
    ("a.md", "| a |\n| --- |\n", "| a |\n| --- |\n| longer |\n", "| a      |\n| ------ |\n| longer |\n"),
]


@pytest.mark.parametrize("how", ["revert", "rewind"])
@pytest.mark.parametrize(("name", "source", "agents", "tidied"), RESPELT)
async def test_what_a_formatter_did_because_of_a_hunk_goes_with_it(
    bench, project, how, name, source, agents, tidied
):
    file = write(project, {name: source}) / name
    await bench.edit(name, source, agents)
    file.write_text(tidied)
    assert (await getattr(bench, how)()).problems == []
    assert file.read_text() == source


@pytest.mark.parametrize("mine", ["a - 1.5", "a + 1.05", "a + 15", "A + 1.5", "a || 1.5"])
async def test_a_small_edit_of_the_users_is_not_taken_for_formatting(bench, project, mine):
    file = write(project, {"a.py": "x = 0\n"}) / "a.py"
    await bench.edit("a.py", "0", "a + 1.5")
    file.write_text(f"x = {mine}\n")
    assert "conflict" in (await bench.rewind()).problems[0]
    assert file.read_text() == f"x = {mine}\n"


@pytest.mark.parametrize("mine", ["c = a + b * 2", "    c = (a + b) * 2"])
async def test_the_users_indentation_and_brackets_beside_a_hunk_stay(bench, project, mine):
    file = write(project, {"a.py": "if a:\n    b = 1\n    c = a + b * 2\n"}) / "a.py"
    await bench.edit("a.py", "b = 1", "b = 9")
    file.write_text(f"if a:\n    b = 9\n{mine}\n")
    await bench.rewind()
    assert file.read_text() == f"if a:\n    b = 1\n{mine}\n"


@pytest.mark.parametrize("seed", range(200))
def test_hunks_move_with_their_functions_in_any_order(seed):
    chance = random.Random(seed)
    original = [
        [f"def f{n}():\n", *(f"    v{n}{k} = 0\n" for k in range(chance.randint(1, 5))), "    return None\n"]
        for n in range(chance.randint(2, 5))
    ]
    edited, first = [lines[:] for lines in original], range(len(original))
    for n in chance.sample(first, 2):
        at = chance.randrange(2, len(edited[n]))
        edited[n][at : at + chance.randrange(2)] = [f"    new{n}{k}()\n" for k in range(chance.randrange(3))]

    def text(functions, order):
        return "\n\n".join("".join(functions[n]) for n in order)

    ids, order = map(str, range(99)), chance.sample(first, len(first))
    marked = follow(MarkedText(), text(original, first)).edited_by_agent(text(edited, first), ids.__next__)
    followed = follow(marked, text(edited, order))
    assert followed.reverted().text == text(original, order)
    assert not any(mark.by_hand for mark in followed.marks)


async def test_an_import_that_no_hunk_used_stays_removed(bench, project):
    file = write(project, {"a.py": "import a\nimport b\n\nf(a, c)\n"}) / "a.py"
    await bench.edit("a.py", "a, c", "a")
    file.write_text("import a\n\nf(a)\n")
    await bench.revert()
    assert file.read_text() == "import a\n\nf(a, c)\n"
