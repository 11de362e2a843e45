"""What an import organiser did because of the agent's hunks. That is part of them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from lsp_agent.workspace.diff import Region
from lsp_agent.workspace.formatting import indent, wording
from lsp_agent.workspace.hunks import Mark

IMPORT = re.compile(r"\b(import|use|using|require)\b")
FIRST_CHANGES = 20  # Imports are at the top.
IMPORT_LINES = 40


class Tidying(NamedTuple):
    """Because of a mark, the old lines `replaced` have become the new lines `result`, and `merged` went."""

    mark: Mark
    replaced: range
    result: range
    merged: Sequence[int] = ()


def merged_import(
    old: Sequence[str], new: Sequence[str], regions: Sequence[Region], marked: Mapping[int, Mark]
) -> Tidying | None:
    """A marked import that was combined with one that is not marked."""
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
            return Tidying(marked[line], host, result, [line])
    return None


def dropped_import(
    old: Sequence[str], new: Sequence[str], regions: Sequence[Region], marks: Sequence[Mark]
) -> Tidying | None:
    """An import that was removed because only lines that a mark removed used it."""
    for start, end, new_start, new_end in regions[:FIRST_CHANGES]:
        replaced, result = range(start, end), range(new_start, new_end)
        if not replaced or len(replaced) > IMPORT_LINES or not _is_import(old, start):
            continue
        was, now = _words(old, replaced), _words(new, result)
        if not now < was or any(mark.start < end and start < mark.end for mark in marks):
            continue
        text = "\n".join(new)
        names = (word for word in was - now if word.isidentifier() and not IMPORT.match(word))
        unused = {name for name in names if not re.search(rf"\b{name}\b", text)}
        if unused and (user := next((m for m in marks if unused.intersection(wording(m.removed))), None)):
            return Tidying(user, replaced, result)
    return None


def _is_import(lines: Sequence[str], at: int) -> bool:
    """Whether the line is an import, or is indented under one."""
    above = reversed(lines[max(0, at - IMPORT_LINES) : at + 1])
    return bool(IMPORT.search(next((line for line in above if line and not indent(line)), "")))


def _spans(start: int, end: int) -> list[range]:
    """A change's lines one by one, and all together."""
    lines = range(start, end)[:IMPORT_LINES]
    return [*(range(at, at + 1) for at in lines), *([lines] if len(lines) > 1 else [])]


def _words(lines: Sequence[str], places: Iterable[int]) -> frozenset[str]:
    return frozenset(wording(lines[at] for at in places))
