"""An edit that differs from the file only in white space or quotes is applied rightly, or not at all."""

import random
import re
from contextlib import suppress

import pytest

from lsp_agent.system.errors import UserError
from lsp_agent.workspace.edits import replace_loosely
from tests.extensions.guarding import unattended
from tests.support.files import write
from tests.support.service import call
from tests.support.settings import configure

PYTHON = "class A:\n    def f(self):\n        if a:\n            b()\n        c()\n"
L, R, A = "\u201c", "\u201d", "\u2019"
APPLIED = {
    "tabs": ("if a:\n\tb\n", "if a:\n    b", "if a:\n    if c:\n        b", "if a:\n\tif c:\n\t\tb\n"),
    "makefile": ("all:\n\tcc a\n", "all:\n    cc a\n", "all:\n    cc a\n    ls\n", "all:\n\tcc a\n\tls\n"),
    "at the margin": (
        PYTHON,
        "if a:\n    b()",
        "if a:\n    b()\nd()",
        PYTHON.replace("c()", "d()\n        c()"),
    ),
    "two for four": (
        PYTHON,
        "    if a:\n      b()",
        "    if a:\n      b()\n  x = 1",
        PYTHON.replace("b()\n", "b()\n    x = 1\n"),
    ),
    "from the first word": (
        "\t\tif a:\n\t\t\tb\n",
        "if a:\n            b",
        "if a:\n            b\n        c",
        "\t\tif a:\n\t\t\tb\n\t\tc\n",
    ),
    "yaml": ("a:\n  b:\n    c: 1\n", "b:\n    c:  1", "b:\n    c:  2", "a:\n  b:\n    c: 2\n"),
    "trailing": ("a  \nb \nc\n", "a\nb\n", "a\nB\nb2\n", "a  \nB\nb2 \nc\n"),
    "blank lines": ("a\n  \n\nb\n", "a\n\nb", "a\n\nc", "a\n  \n\nc\n"),
    "alignment": ("x   = 1  # one\n", "x = 1 # one", "x = 2 # two", "x   = 2  # two\n"),
    "no gap to keep": ("if x==y:\n", "if x == y:", "if x in y:", "if x in y:\n"),
    "no last line end": ("a\nb", "b\n", "c\n", "a\nc"),
    "deletion": ("if a:\n\tb\n\tc\n", "    b\n", "", "if a:\n\tc\n"),
    "within a line": ("\tx = f(a,b) + 1\n", "f(a, b)", "g(a, b)", "\tx = g(a,b) + 1\n"),
    "no-break space": ('s = "9\u202fAM"\n', '"9 AM"', '"10 AM"', 's = "10\u202fAM"\n'),
    "quotes": (f"Say {L}hi{R}.\n", 'Say "hi".', 'Say "bye".', f"Say {L}bye{R}.\n"),
    "apostrophe": (f"s = 'it{A}s'\n", "s = 'it's'", "s = 'it's, don't'", f"s = 'it{A}s, don{A}t'\n"),
    "new code": (f"# {L}a{R}\n", '# "a"', 'f("a")\n# "a"', f'f("a")\n# {L}a{R}\n'),
    "typed curly": ('f("a")\n', f"f({L}a{R})", f"f({L}b{R})", 'f("b")\n'),
}
REFUSED = {
    "twice": ("a  = 1\na =  1\n", "a = 1", "a = 2"),
    "other nesting": (PYTHON, "    b()\n    c()", "    b()\n    d()"),
    "other nesting from the first word": (PYTHON, "if a:\nb()", "if a:\nd()"),
    "yaml nesting": ("a:\n  b: 1\nc: 2\n", "  b: 1\n  c: 2", "  b: 1\n  c: 3"),
    "in a string": ('x = "a  b"\n', 'x = "a b"', 'x = "a b c"'),
    "empty string": ("x.split('')\n", "x.split(' ')", "y.split(' ')"),
    "string begun earlier": ('x = f"{a},  b"\n', "}, b", "}, c"),
    "joined words": ("returnx\n", "return x", "return y"),
    "part of a word": ("total_max  = 10\n", "al_max = 1", "x = 2"),
    "part of a number": ("v  = 1.5\n", "v = 1", "v = 2"),
    "a space that matters": ("rm -r ./build\n", "rm -r ./ build", "rm -rf ./ build"),
    "joined lines": ("a\nb\n", "a b", "a c"),
    "only white space": ("\tx\n", "    x", "        x"),
    "new text fits the file already": ("if a:\n\tx = 1\n", "    x = 1", "\tx = 2"),
    "further out": ("if a:\n    x\n", "        x", "        x\n     y"),
    "moved or halved": (PYTHON + "        d()\n", "    c()\n    d()", "    c()\ne()"),
    "no indentation to go by": ("if a:\n    x  = 1\n", "x = 1", "x = 1\ny = 2"),
    "new long string": ("if a:\n\tx\n", "    x", '    x = """\n    y\n    """'),
    "columns": ("a\tb\n", "a b", "a b c"),
    "comment to code": (f"# {L}a{R}\n", '# "a"', 'x = "a"'),
    "apostrophe to quote": (f'x = "it{A}s"\n', 'x = "it\'s"', "x = 'its'"),
    "new curly code": ('f("a")\n', f"f({L}a{R})", f"f({L}a{R}, {L}b{R})"),
    "another word": ("a\nconnect_db(host)\n", "conect_db", "x"),
    "line numbers": (PYTHON, "3\t        if a:\n4\t            b()", "x"),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("case", APPLIED)
async def test_a_clear_match_is_applied_in_the_files_own_style(bench, project, case, ending):
    text, old, new, expected = APPLIED[case]
    write(project, {"f": text.replace("\n", ending)})
    assert "white space or quotes" in await bench.edit("f", old, new)
    assert (project / "f").read_bytes().decode() == expected.replace("\n", ending)


@pytest.mark.parametrize("replace_all", [False, True])
@pytest.mark.parametrize("case", REFUSED)
async def test_an_unclear_match_shows_the_closest_text(bench, project, case, replace_all):
    text, old, new = REFUSED[case]
    write(project, {"f": text})
    with pytest.raises(UserError, match=r"The closest text:\n\d+\t"):
        await bench.edit("f", old, new, replace_all=replace_all)
    assert (project / "f").read_text() == text


async def test_the_closest_text_is_short_and_holds_the_difference(bench, project):
    lines = [f"value_{n} = {n}" for n in range(500)]
    write(project, {"f": "\n".join(lines), "min": ";".join(lines)})
    for name, old in [("f", "\n".join(lines[100:400])), ("min", ";".join(lines[290:310]))]:
        with pytest.raises(UserError, match="value_300 = 300") as caught:
            await bench.edit(name, old.replace("= 300", "= 7"), "x")
        assert len(str(caught.value)) < 1000
    with pytest.raises(UserError, match="Read the file again"):
        await bench.edit("f", "something quite different", "x")


async def test_a_file_that_a_hook_may_redact_is_matched_only_exactly(project, home, service):
    write(project, {"f": "key  = marker\n"})
    configure(
        home, hooks={"PreToolUse": [{"matcher": "Read", "hooks": [{"type": "command", "command": "exit 2"}]}]}
    )
    edits = [call("Edit", file_path="f", old_string=old, new_string="x") for old in ("key = m", "key =")]
    results, _ = await unattended(project, service, edits, "Done.")
    assert all("does not match exactly" in text and "marker" not in text for text in results)


def _written(lines, unit, shift=0, trailing=None):
    return "\n".join(
        unit * (level + shift) + words + (trailing or {}).get(words, "") for level, words in lines
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_result_is_what_the_exact_edit_would_give(seed):
    rng, applied = random.Random(seed), 0
    for _ in range(500):
        lines, level = [(0, "top:"), (1, "one:")], 1
        for number in range(12):
            level = rng.randint(0, level + 1)
            lines.append((level, f"key{number}: f(a, '{number}')"))
        start = rng.randrange(2, len(lines))
        old = lines[start : start + rng.randint(1, 4)]
        new, at = list(old), rng.randrange(len(old))
        level, words = old[at]
        new[at : at + 1] = rng.choice(
            [[(level, words.replace("f(a", "g(b"))], [old[at], (level + rng.randint(0, 1), "added: 1")], []]
        )
        unit, own = rng.choice(["\t", "  ", "    "]), rng.choice(["\t", "  ", "    "])
        shift = -rng.randint(0, min(level for level, _ in old)) if own == unit else 0
        if not any(level for level, _ in old):  # Nothing shows a difference, so new lines stay as typed.
            own = unit
        ending, last = rng.choice(["\n", "\r\n"]), rng.choice(["", "\n"]) if new else "\n"
        trailing = {
            words: "  " for _, words in lines[:start] + lines[start + len(old) :] if rng.random() < 0.3
        }
        text = _written(lines, unit, trailing=trailing) + "\n"
        written = _written(old, own, shift, {old[0][1]: " "}) + last
        with suppress(UserError):
            result, _ = replace_loosely(
                text.replace("\n", ending), written, _written(new, own, shift) + last * bool(new)
            )
            expected = _written([*lines[:start], *new, *lines[start + len(old) :]], unit, trailing=trailing)
            assert result == f"{expected}\n".replace("\n", ending), (text, written, new)
            applied += 1
    assert applied > 400


@pytest.mark.parametrize("seed", range(4))
def test_any_edit_changes_just_the_words_that_it_names(seed):
    rng, applied = random.Random(seed), 0
    gaps = ["", " ", " ", " ", "  ", "\t", "\n", "\n\n", "\n  ", " \n\t"]

    def spaced(words, own):
        return "".join(
            (gap if rng.random() < 0.8 else rng.choice(gaps)) + word
            for gap, word in zip(own, words, strict=False)
        )

    for _ in range(1500):
        old, new = (
            [*rng.choices(["a", "b", "=", ",", "(", "'"], k=rng.randint(least, 4)), ""] for least in (1, 0)
        )
        own = rng.choices(gaps, k=5)
        text, replacement = f"HEAD;{spaced(old, own)};TAIL", spaced(new, own)
        written = spaced(old, own)
        with suppress(UserError):
            result, _ = replace_loosely(text, written, replacement)
            assert re.findall(r"\w+|\S", result) == re.findall(r"\w+|\S", f"HEAD;{replacement};TAIL"), (
                text,
                written,
                replacement,
            )
            applied += 1
    assert applied > 100
