import subprocess
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from lsp_agent.api.files import TextChange
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.diff import differences, merge
from lsp_agent.workspace.edits import flatten, minimal_edits, replace, unified_diff

seeded = settings(derandomize=True, max_examples=150, deadline=None)
texts = st.lists(st.sampled_from(["a", "b", "😀", "\n", "\r\n", "\r", "\f"]), max_size=25).map("".join)


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("\tfoo\r\n\tbar\r\nend", "\tfoo\n\tbar", "\tFOO\n\tbar", "\tFOO\r\n\tbar\r\nend"),
        ("a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", "A\r\nb\nc\r\nD\n"),
        ("a\r\nb\nc\r\n", "a\nb\nc\n", "b\nc\n", "b\nc\r\n"),
        ("a\nb\r\nc\n", "b", "b\nb2", "a\nb\r\nb2\r\nc\n"),
        ("a\r\nend", "end", "end\nmore", "a\r\nend\r\nmore"),
        ("a\rb\r", "a\nb", "a\nx\nb", "a\rx\rb\r"),
        ("a\nb\n", "a\r\nb", "A\r\nb", "A\nb\n"),
        ("a\r\nb\n", "a\r\n", "a\n", "a\nb\n"),
        ("x = 1\n", "1", r"'\1 $& \g<0>'", "x = '\\1 $& \\g<0>'\n"),
    ],
)
def test_new_lines_end_as_those_they_replace(text, old, new, expected):
    assert replace(text, old, new) == expected


@pytest.mark.parametrize(
    ("text", "old", "message"),
    [
        ("a\nb\na\n", "a", r"2 matches \(lines 1, 3\)"),
        ("aaa", "aa", "2 matches"),
        ("a", "z", "not found"),
        ("a", "", "empty"),
    ],
)
def test_anything_but_one_match_is_refused(text, old, message):
    with pytest.raises(UserError, match=message):
        replace(text, old, "new")


@seeded
@given(texts, texts, texts, texts)
def test_a_replacement_leaves_the_rest_alone(head, old, new, tail):
    assume(flatten(old) != flatten(new) and "\r" not in new.replace("\r\n", ""))
    result = replace(f"{head}<{old}>{tail}", f"<{flatten(old)}>", f"<{new}>")
    assert result.startswith(f"{head}<") and result.endswith(f">{tail}")
    assert flatten(result) == flatten(f"{head}<{new}>{tail}")


@seeded
@given(texts, texts)
def test_minimal_edits_give_the_new_text_and_never_split_a_crlf(old, new):
    text, limit = old, len(old)
    for start, end, inserted in reversed(minimal_edits(old, new)):
        assert start <= end <= limit
        assert all(old[max(0, at - 1) : at + 1] != "\r\n" or at == 0 for at in (start, end))
        text, limit = text[:start] + inserted + text[end:], start
    assert text == new


def test_minimal_edits_touch_only_what_changed():
    assert minimal_edits("a = 1\nb = 2\nc = 3\n", "a = 9\nb = 2\nc = 30\n") == [(4, 5, "9"), (17, 17, "0")]


@pytest.mark.parametrize(
    "line", [lambda n: f"line {n}\n", lambda n: f"{n % 3}\n"], ids=["unique", "repeated"]
)
def test_changes_in_a_long_file_stay_small(line):
    old = [line(n) for n in range(50_000)]
    new = ["changed\n" if n % 1000 == 7 else text for n, text in enumerate(old)]
    regions = differences(old, new)
    assert sum(region.end - region.start + region.new_end - region.new_start for region in regions) <= 200


@settings(seeded, max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 300), st.integers(0, 3000)), max_size=5))
def test_differences_rebuild_a_long_text_whose_blocks_were_moved(moves):
    old = [f"{n % 1700}\n" for n in range(3000)]
    new, rebuilt = old[:], old[:]
    for start, size, target in moves:
        block, new[start : start + size] = new[start : start + size], []
        new[target:target] = [*block, "new\n"]
    for start, end, new_start, new_end in reversed(differences(old, new)):
        rebuilt[start:end] = new[new_start:new_end]
    assert rebuilt == new


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("A\nb\nc", "a\nB\nc", "A\nB\nc"),
        ("A\nb\nc", "A\nb\nC", "A\nb\nC"),
        ("A\nb\nc", "X\nb\nc", None),
        ("a\n1\nb\nc", "a\n2\nb\nc", None),
        ("a\nc", "a\nB\nc", None),
    ],
)
def test_a_merge_keeps_both_sides_or_neither(ours, theirs, expected):
    assert merge("a\nb\nc", ours, theirs) == merge("a\nb\nc", theirs, ours) == expected


def test_git_can_apply_our_diff(project):
    old = "".join(f"{n}\n" for n in range(40)) + "end"
    new = (
        "top\n" + old.replace("\n5\n", "\n").replace("\n9\n", "\nnine\n").replace("\n30\n", "\nx\ny\n") + "\n"
    )
    (project / "a.txt").write_text(old)
    patch = unified_diff(TextChange(project / "a.txt", old, new), project)
    patch += unified_diff(TextChange(Path(project, "b.txt"), None, "new\n"), project)
    subprocess.run(["git", "apply"], cwd=project, input=patch.encode(), check=True)
    assert [(project / name).read_text() for name in ("a.txt", "b.txt")] == [new, "new\n"]
