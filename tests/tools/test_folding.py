"""What is left of a command's output: its last frames, and the lines that matter."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_agent.permissions.command_output import prints_data
from lsp_agent.workspace.folding import folded
from lsp_agent.workspace.terminal_text import last_frames


def lines(form, count=600):
    return [form.format(n=n, tenth=n // 10) for n in range(count)]


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("a\n" + "".join(f"\r{n}% done" for n in range(101)) + "\nb", "a\n100% done\nb"),
        ("one\r\r\ntwo\r", "one\ntwo"),
        ("a 1\nb 1\n\x1b[2A\x1b[2Ka 2\n\x1b[2Kb 2\n", "a 2\nb 2\n"),
        ("keep\nx\ny\n\x1b[2F\x1b[Jdone", "keep\ndone"),
        ("wait |\b/\b-\bok", "wait ok"),
        ("\r1%\x1b[31m\x1b[K red\x1b[m\x1b[K", "1% red"),
        ("10%\rerror: disk full\r20%\r30%", "error: disk full\n30%"),
        ("first\r\n\x1b[2J\rsecond", "first\nsecond"),
    ],
)
def test_only_the_last_frame_is_left(raw, shown):
    assert last_frames(raw) == shown


def test_data_keeps_its_carriage_returns_except_in_a_progress_bar():
    assert last_frames("a,1\rb,2\r", is_data=True) == "a,1\rb,2\r"
    assert last_frames("1% |#|\r2% |##|\nend", is_data=True) == "2% |##|\nend"


@pytest.mark.parametrize(
    ("routine", "useful"),
    [
        ("t.py::test_error[{n}] PASSED   [ 1%]", "t.py::test_b FAILED   [ 2%]"),
        ("t.py::test_a[{n}] PASSED   [ 1%]", "t.py::test_b SKIPPED (no db)   [ 2%]"),
        ("    ✓ reports error {n} (1 ms)", "    ✕ adds (2 ms)"),
        ("test a::b_{n} ... ok", "test a::c ... FAILED"),
        ("ok {n} - adds", "not ok 7 - adds"),
        ("    --- PASS: TestError/case_{n} (0.00s)", "    --- FAIL: TestError/empty (0.00s)"),
        ("ok {n} - adds", "ok 7 - adds # Warning: a handle is still open"),
        ("t.py::test_a[{n}] SKIPPED   [ 1%]", "SKIPPED [1] t.py:7: needs a database"),
        ("ok  \tx.org/p{n}\t0.1s", "ok  \tx.org/q\t0.1s\tcoverage: 12.0% of statements"),
        ("request {n} finished in {tenth}ms", "request 300 finished in 9000ms"),
        ("Checking file_{n}.py", "Checking file_x.py: BAD"),
        ("cc -Werror -c unit_{n}.c", "unit.c:1:2: warning: unused variable"),
        ("12:00:{tenth} GET /item/{n} 200", "12:00:30 GET /item/x1 500"),
        ("processing item {n} now", "the moon is full"),
        ("the same line again", "Traceback (most recent call last):\n  File x\n    go()\nKeyError: 1"),
    ],
)
def test_the_one_useful_line_stays_with_the_head_and_tail(routine, useful):
    many = lines(routine)
    text = folded("\n".join(["first", *many[:300], useful, *many[300:], "last", "[Exit code 1.]"]))
    assert f"\n{useful}\n" in text and len(text) < 1500
    assert text.startswith("first\n") and text.endswith("last\n[Exit code 1.]")


@pytest.mark.parametrize(
    "data",
    [
        lines("{n}", 9000),
        lines("{n},user {n},{tenth}", 3000),
        lines("pod-{n}    Running    {tenth}", 2000),
        lines("src/a{n}.py:1:1: F401 unused import"),
        lines("a{n}.ts(1,2): error TS2322: wrong type"),
        json.dumps([{"id": n} for n in range(2000)], indent=1).split("\n"),
        lines("processing item {n} now", 200),
        lines("test_{n} ... ok", 50),
    ],
)
def test_data_errors_and_short_output_stay_whole(data):
    assert folded("\n".join(data)) == "\n".join(data)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["t{n} ... ok", "step {n} of it", "error: {n}", "", "same old", " in {n}"]),
            st.integers(1, 900),
        ),
        max_size=8,
    )
)
def test_the_markers_account_for_every_line_and_no_error_is_lost(runs):
    whole = "\n".join(line for form, count in runs for line in lines(form, count)).split("\n")
    at = 0
    for line in folded("\n".join(whole)).split("\n"):
        if gap := re.match(r"\[… \D*([\d,]+)", line):
            at += (count := int(gap[1].replace(",", "")))
            assert "above" in line or not any("error" in each for each in whole[at - count : at])
        else:
            assert line == whole[at]
            at += 1
    assert at == len(whole)


@pytest.mark.parametrize(
    ("command", "data"),
    [
        ("cd a && cat test.log", "only"),
        ("git -C a log", "only"),
        ("pytest -v 2>&1 | tail -200", "only"),
        ("sudo sh -c true; find . | xargs cat", "partly"),
        ("git status && pytest -v", "partly"),
        ("pytest -v 2>&1 | tee log", "no"),
        ("for n in $(seq 9); do ./step $n; done", "no"),
    ],
)
def test_a_command_asks_for_data(command, data):
    assert prints_data(command) == data


@pytest.mark.parametrize(
    ("form", "useful"),
    [
        (
            "# Subtest: adds {n}\nok {n} - adds {n}\n  ---\n  duration_ms: 0.{n}\n  ...",
            "# Subtest: b\nnot ok 7 - b\n  ---\n  duration_ms: 0.1\n  ...",
        ),
        ("ok {n} - adds\n  duration_ms: 0.{n}", "  opened 3 sockets"),
        ("t.py::test_a{n} \n[gw0] [ 1%] PASSED t.py::test_a{n} ", "t.py::test_that_hangs "),
        ("test_a{n} (t.T.test_a{n})\nIt adds. ... ok", "test_b (t.T.test_b)\nIt divides. ... FAIL"),
    ],
)
def test_a_passed_test_of_several_lines_is_folded_whole(form, useful):
    tests = lines(form, 100)
    short = folded("\n".join([*tests[:50], useful, *tests[50:]]))
    assert useful in short and len(short) < 800
