"""The part of a file that is most like a text which it does not hold."""

import re
from collections import Counter
from difflib import SequenceMatcher, get_close_matches
from itertools import islice

from lsp_agent.system.text import LINE_CUT
from lsp_agent.workspace.diff import shared_start

_WORD = re.compile(r"\w+")
_WORDS_TRIED = 30
_PLACES_TRIED = 50
_COMPARED_CHARS = 1000
_SMALL_FILE = 200_000
_LIKENESS = 0.55
SHOWN_LINES = 30
SHOWN_COLUMNS = 300


def closest_place(text: str, wanted: str) -> int | None:
    """Where the most similar text starts. Each word votes for a place, and a rare one counts more."""
    wanted = wanted.strip()
    lines = {
        word: number
        for number, line in reversed(list(enumerate(wanted.split("\n"))))
        for word in _WORD.findall(line)
    }
    if len(text) <= _SMALL_FILE and len(lines) <= 3:  # Its only word may be misspelt.
        words = dict.fromkeys(_WORD.findall(text))
        lines |= {
            close: lines[word] for word in lines for close in get_close_matches(word[:100], words, 1, 0.8)
        }
    votes: Counter[int] = Counter()
    for word in sorted(lines, key=len, reverse=True)[:_WORDS_TRIED]:
        places = [found.start() for found in islice(re.finditer(re.escape(word), text), _PLACES_TRIED)]
        for start in {_start(text, at, lines[word], wanted.find(word)) for at in places}:
            votes[start] += _PLACES_TRIED // len(places)

    def likeness(start: int) -> float:
        first, second = (
            " ".join(each[: min(len(wanted), _COMPARED_CHARS)].split())
            for each in (wanted, text[start : start + 2 * _COMPARED_CHARS].lstrip())
        )
        return SequenceMatcher(None, first, second, autojunk=False).ratio()

    score, start = max(((likeness(start), -start) for start, _ in votes.most_common(5)), default=(0, 0))
    return -start if score >= _LIKENESS else None


def _start(text: str, at: int, lines_before: int, chars_before: int) -> int:
    start = text.rfind("\n", 0, at) + 1
    if not lines_before and at - start > SHOWN_COLUMNS // 4:
        return max(start, at - chars_before)
    for _ in range(lines_before):
        start = text.rfind("\n", 0, max(0, start - 1)) + 1
    return start


def excerpt(text: str, start: int, wanted: str) -> str:
    """Numbered lines from `start`. A long text is shown from near its first difference."""
    line_start = text.rfind("\n", 0, start) + 1
    wanted_lines = wanted.strip().split("\n")
    lines = text[line_start:].removesuffix("\n").split("\n", len(wanted_lines) + 1)[: len(wanted_lines) + 1]
    same = shared_start([lines[0].lstrip(), *lines[1:]], wanted_lines)
    skipped = max(0, min(same - 3, len(lines) - SHOWN_LINES))
    first = text.count("\n", 0, line_start) + 1
    rows = []
    for index, line in islice(enumerate(lines), skipped, skipped + SHOWN_LINES):
        begin = 0 if index else start - line_start
        begin += shared_start(line[begin:].lstrip(), "".join(wanted_lines[index : index + 1]).lstrip())
        begin = max(0, min(begin - SHOWN_COLUMNS // 2, len(line) - SHOWN_COLUMNS))
        end = begin + SHOWN_COLUMNS
        rows.append(
            f"{first + index}\t{LINE_CUT * (begin > 0)}{line[begin:end]}{LINE_CUT * (end < len(line))}"
        )
    return "\n".join(rows)
