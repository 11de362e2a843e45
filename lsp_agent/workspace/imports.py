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
    first = regions[:FIRST_CHANGES]
    olds = [span for each in first for span in _spans(each.start, each.end) if _is_import(old, span[0])]
    if not olds:
        return None
    news = [
        span for each in first for span in _spans(each.new_start, each.new_end) if new[span[0]] not in old
    ]
    text = "\n".join(new)
    for span in olds:
        was = _words(old, span)
        names = (word for word in was if word.isidentifier() and not IMPORT.match(word))
        unused = {name for name in names if not re.search(rf"\b{name}\b", text)}
        user = next((mark for mark in marks if unused and unused.intersection(wording(mark.removed))), None)
        if user and not any(mark.start < span.stop and span.start < mark.end for mark in marks):
            rest = (each for each in news if _words(new, each) < was and IMPORT.search(new[each[0]]))
            return Tidying(user, span, next(rest, range(0)))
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
