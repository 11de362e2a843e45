"""The counts and the short diff that a chat shows of an edit."""

import random
from pathlib import Path

from lsp_agent.api.files import FileEdit, TextChange
from lsp_agent.workspace.file_edits import DIFF_LINES, LINE_CHARS, file_edit, line_counts

PATH = Path("/a.py")


def edit_of(before: str | None, after: str | None, most_lines: int = DIFF_LINES) -> FileEdit:
    return file_edit(TextChange(PATH, before, after), most_lines)


def test_an_edit_has_counts_its_first_line_and_hunks_without_a_header() -> None:
    edit = edit_of("a\r\nb\r\nc\r\nd\r\ne", "a\r\nb\r\nc\r\nD\r\nE\r\ne")
    assert edit == FileEdit(PATH, "changed", 2, 1, 3, "@@ -2,4 +2,5 @@\n b\n c\n-d\n+D\n+E\n e\n")
    assert line_counts([edit]) == "+2 −1"


def test_new_deleted_binary_and_private_files() -> None:
    assert edit_of(None, "a\n") == FileEdit(PATH, "created", 1, 0, 0, "@@ -0,0 +1 @@\n+a\n")
    assert edit_of("a\n", None) == FileEdit(PATH, "deleted", 0, 1, 0, "@@ -1 +0,0 @@\n-a\n")
    assert edit_of("a\0", "b\0") == FileEdit(PATH, "changed", 0, 0, 0, "")
    assert edit_of("KEY=1\n", "KEY=2\n", 0) == FileEdit(PATH, "changed", 1, 1, 0, "", 3)


def test_a_huge_edit_is_cut_short() -> None:
    edit = edit_of(None, "line\n" * 50_000)
    assert (edit.added, edit.diff.count("\n"), edit.omitted) == (50_000, DIFF_LINES, 50_001 - DIFF_LINES)


def test_a_long_line_is_shown_where_it_differs() -> None:
    around = "x" * 1_000_000
    _, removed, added = edit_of(f"{around}old{around}", f"{around}new{around}").diff.splitlines()
    assert removed.startswith("-…x") and "old" in removed and "new" in added and added.endswith("x…")
    assert len(added) == LINE_CHARS + 3


def test_the_counts_agree_with_the_diff_and_the_texts() -> None:
    chance = random.Random(1)
    for _ in range(300):
        old, new = (chance.choices(["a\n", "b\r\n", "@@\n", "\n"], k=chance.randrange(30)) for _ in "ab")
        whole, short = edit_of("".join(old), "".join(new), 1000), edit_of("".join(old), "".join(new), 5)
        marks = [line[0] for line in whole.diff.splitlines()]
        assert (marks.count("+"), marks.count("-")) == (whole.added, whole.removed)
        assert whole.added - whole.removed == len(new) - len(old)
        assert whole.diff.startswith(short.diff) and short.diff.count("\n") + short.omitted == len(marks)
