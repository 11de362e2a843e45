"""Puts a marked text's blocks in the order that an edit gave them, so that each hunk moves with its block."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from lsp_agent.system.text import split_lines
from lsp_agent.workspace.alignment import moved_lines, stripped
from lsp_agent.workspace.diff import Region, join_lines, sole_ending
from lsp_agent.workspace.hunks import Mark, MarkedText


@dataclass
class _Unit:
    """What moves as one: a mark, or another line that is not blank."""

    start: int
    end: int
    mark: Mark | None
    edges: Sequence[str]  # Its lines or, if it has none, those that it removed.
    places: Sequence[int] = ()  # Where it is in the new text, or else the neighbour that it goes with.


def in_new_order(marked: MarkedText, new: Sequence[str], regions: Sequence[Region]) -> MarkedText | None:
    """None if no block has moved. Indentation does not count, and a line that moved alone is no block."""
    old, new = stripped(marked.lines), stripped(new)
    unique = moved_lines(old, new, [Region(0, len(old), 0, len(new))])
    unique = dict(_whole_paragraphs(old, new, regions)) | unique | _only_changed_copies(old, new, regions)
    anchors = _in_blocks(unique, old, new)
    if all(one < other for one, other in pairwise(anchors.values())):
        return None
    units = list(_units(marked.marks, old))
    for paragraph in _paragraphs(units):
        _place(paragraph, anchors, unique)
    for earlier, unit in pairwise(units):
        unit.places = unit.places or earlier.places[-1:]
    order = sorted(range(len(units)), key=lambda at: list(units[at].places[:1]))
    lines, marks = list(marked.lines[: units[0].start]), []
    for before, at in zip([None, *order], order, strict=False):
        unit = units[at]
        if before is not None and before + 1 == at:
            lines += marked.lines[units[before].end : unit.start]
        elif before is not None:
            lines += [sole_ending(marked.text) or "\n"] * _blanks_between(units[before], unit, old, new)
        if unit.mark:
            marks.append(replace(unit.mark, start=len(lines), end=len(lines) + unit.end - unit.start))
        lines += marked.lines[unit.start : unit.end]
    return MarkedText(split_lines(join_lines([*lines, *marked.lines[units[-1].end :]])), marks)


def _whole_paragraphs(
    old: Sequence[str], new: Sequence[str], regions: Sequence[Region]
) -> Iterator[tuple[int, int]]:
    """Old and new places of the first lines of the paragraphs that no change falls in."""
    i = j = 0
    for start, end, _, new_end in (*regions, Region(len(old), 0, 0, 0)):
        blanks = [at for at in range(max(0, i - 1), min(len(old), start + 1)) if not old[at]]
        firsts = (above + 1 for above, below in pairwise(blanks) if below > above + 1)
        yield from ((at, at - i + j) for at in firsts if not any(new[at - i + j - 1 : at - i + j]))
        i, j = end, new_end


def _only_changed_copies(old: Sequence[str], new: Sequence[str], regions: Sequence[Region]) -> dict[int, int]:
    """Old and new places of the lines that were removed once and added once, even if others are alike."""
    left = [at for each in regions for at in range(each.start, each.end)]
    right = [at for each in regions for at in range(each.new_start, each.new_end)]
    everything = [Region(0, len(left), 0, len(right))]
    found = moved_lines([old[at] for at in left], [new[at] for at in right], everything)
    return {left[one]: right[other] for one, other in found.items()}


def _in_blocks(unique: Mapping[int, int], old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """Those of the matched lines that have kept a neighbour or never had one, in order."""
    ranks = {place: rank for rank, place in enumerate(sorted(unique.values()))}
    lines = sorted(unique)
    pairs = (pair for pair in pairwise(lines) if ranks[unique[pair[1]]] == ranks[unique[pair[0]]] + 1)
    together = {at for pair in pairs for at in pair}

    def begins_block(at: int) -> bool:
        if any(following := old[at + 1 : at + 2]):
            return following == new[unique[at] + 1 : unique[at] + 2]
        return not (at and old[at - 1])

    return {at: unique[at] for at in lines if at in together or begins_block(at)}


def _units(marks: Sequence[Mark], old: Sequence[str]) -> Iterator[_Unit]:
    done = 0
    for mark in (*marks, None):
        unmarked = range(done, mark.start if mark else len(old))
        yield from (_Unit(at, at + 1, None, [old[at]]) for at in unmarked if old[at])
        if mark:
            yield _Unit(mark.start, done := mark.end, mark, old[mark.start : mark.end] or mark.removed)


def _paragraphs(units: Sequence[_Unit]) -> list[list[_Unit]]:
    paragraphs = [[units[0]]]
    for earlier, unit in pairwise(units):
        if earlier.end < unit.start or not (earlier.edges[-1].strip() and unit.edges[0].strip()):
            paragraphs.append([])
        paragraphs[-1].append(unit)
    return paragraphs


def _place(paragraph: Sequence[_Unit], anchors: Mapping[int, int], unique: Mapping[int, int]) -> None:
    for unit in paragraph:
        unit.places = [anchors[at] for at in range(unit.start, unit.end) if at in anchors]
    upcoming = [unit for unit in reversed(paragraph) if unit.places]
    last: list[int] = []
    for unit in paragraph:
        if unit.places:
            last = list(upcoming.pop().places[-1:])
        elif choices := [*last, *(each.places[0] for each in upcoming[-1:])]:
            own = unique.get(unit.start, choices[0]) if unit.start < unit.end else choices[0]
            unit.places = [min(choices, key=lambda place: abs(place - own))]


def _blanks_between(one: _Unit, other: _Unit, old: Sequence[str], new: Sequence[str]) -> int:
    """As many as the new text has there, but for those that are part of either."""
    edges = (old[one.start : one.end][::-1], old[other.start : other.end])
    own = sum(len(list(takewhile(lambda line: not line, lines))) for lines in edges)
    return new[one.places[-1] if one.places else 0 : other.places[0]].count("") - own
