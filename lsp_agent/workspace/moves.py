"""Finds the lines that an edit moved: as they are, or into another import."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from itertools import product
from typing import NamedTuple

from lsp_agent.workspace.diff import Region
from lsp_agent.workspace.formatting import wording

IMPORT = re.compile(r"\b(import|use|require)\b")
FIRST_CHANGES = 20  # Imports are at the top.
IMPORT_LINES = 40


def moved_lines(old: Sequence[str], new: Sequence[str], regions: Sequence[Region]) -> dict[int, int]:
    """Old and new places of the changed lines that only moved. Each must be the only one with its text."""
    left = {old[at]: at for region in regions for at in range(region.start, region.end)}
    right = {new[at]: at for region in regions for at in range(region.new_start, region.new_end)}
    if not (both := [line for line in left.keys() & right.keys() if re.search(r"\w", line)]):
        return {}
    olds, news = Counter(old), Counter(new)
    return {left[line]: right[line] for line in both if olds[line] == news[line] == 1}


class Merge(NamedTuple):
    """The old line `added` and the old lines `host` have become the new lines `result`."""

    added: int
    host: range
    result: range


def merged_import(
    old: Sequence[str], new: Sequence[str], regions: Sequence[Region], marked: Container[int]
) -> Merge | None:
    """A marked import that a sorter has combined with one that is not marked."""
    first = regions[:FIRST_CHANGES]
    olds = [span for each in first for span in _spans(each.start, each.end) if IMPORT.search(old[span[0]])]
    hosts = [span for span in olds if not any(at in marked for at in span)]
    added = [span[0] for span in olds if len(span) == 1 and span[0] in marked and old[span[0]] not in new]
    if not (added and hosts):
        return None
    news = [span for each in first for span in _spans(each.new_start, each.new_end)]
    results = {_words(new, span): span for span in reversed(news)}
    for line, host in product(added, hosts):
        own, theirs = _words(old, [line]), _words(old, host)
        if own - theirs and theirs - own and (result := results.get(own | theirs)):
            return Merge(line, host, result)
    return None


def _spans(start: int, end: int) -> list[range]:
    """A change's lines one by one, and all together."""
    lines = range(start, end)[:IMPORT_LINES]
    return [*(range(at, at + 1) for at in lines), *([lines] if len(lines) > 1 else [])]


def _words(lines: Sequence[str], places: Iterable[int]) -> frozenset[str]:
    return frozenset(wording(lines[at] for at in places))
