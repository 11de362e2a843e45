"""The lines of a command's output that a chat shows."""

import random

import pytest

from lsp_agent.workspace.previews import LINE_CHARS, TAIL_LINES, output_tail

NODE = (
    "Error: boom\n"
    + "    at Module.load (node:internal/modules/cjs/loader:1266:32)\n" * 8
    + "\nNode.js v20\n"
)
GCC = "a.c:1:20: error: x undeclared\n    1 | return x;\n      |        ^\nmake: *** [all] Error 1\n"
PYTEST = (
    "test_a.py F..   [100%]\n===== short test summary info =====\nFAILED test_a.py\n===== 1 failed =====\n"
)
CLEANUP = "error: no space left\n" + "".join(f"removing {number}\n" for number in range(9))


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        (NODE, "Error: boom\nNode.js v20"),
        (GCC, "a.c:1:20: error: x undeclared\nmake: *** [all] Error 1"),
        (PYTEST, "FAILED test_a.py\n1 failed"),
        (CLEANUP, "error: no space left\n…\nremoving 6\nremoving 7\nremoving 8"),
        ("F..  [ 50%]\n", "F..  [ 50%]"),
    ],
)
def test_a_failure_shows_its_error(output: str, shown: str) -> None:
    assert output_tail(output, failed=True) == shown


def test_data_keeps_its_brackets() -> None:
    assert output_tail('{\n  "a": 1\n}\n\n') == '{\n  "a": 1\n}'


def test_any_output_gives_a_few_short_lines_of_plain_text() -> None:
    chance = random.Random(2)
    pieces = ["\n", "\r", "\r\n", "\x1b[31m", "\x1b[2K", "\x1b[A", "\x08", "\0", "error ", "=" * 9, "x" * 300]
    for _ in range(300):
        shown = output_tail("".join(chance.choices(pieces, k=chance.randrange(80))), chance.random() < 0.5)
        lines = shown.split("\n")
        assert len(lines) <= TAIL_LINES and all(
            len(each) <= LINE_CHARS and each.isprintable() for each in lines
        )
