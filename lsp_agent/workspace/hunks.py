"""The agent's hunks in one text, followed through later edits by the agent and by the user."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import product
from typing import NamedTuple

from lsp_agent.system.text import split_lines
from lsp_agent.workspace.diff import Region, differences, join_lines
from lsp_agent.workspace.edits import bare

LIKENESS = 0.5
PAIRS_COMPARED = 400


@dataclass(frozen=True)
class Mark:
    """Lines `start` to `end` of the text stand where `removed` stood."""

    id: str
    start: int
    end: int
    removed: Sequence[str]
    by_hand: bool = False  # The user has edited them.


class _Group(NamedTuple):
    start: int
    end: int
    marks: list[Mark]
    regions: list[Region]


@dataclass(frozen=True)
class MarkedText:
    lines: Sequence[str] = ()
    marks: Sequence[Mark] = ()

    def edited_by_agent(self, text: str, new_id: Callable[[], str]) -> "MarkedText":
        """Each change is a new mark, or joins the marks that it touches."""
        lines = split_lines(text)
        marks = []
        for group, start, end in self._groups(differences(self.lines, lines), joins_neighbours=True):
            mark = Mark(group.marks[0].id if group.marks else new_id(), start, end, self._original(group))
            if lines[start:end] != mark.removed:
                marks.append(replace(mark, by_hand=any(old.by_hand for old in group.marks)))
        return MarkedText(lines, marks)

    def edited_by_user(self, text: str) -> "MarkedText":
        """The marks move with their lines. A change is part of a mark only if it falls within it."""
        lines = split_lines(text)
        if not self.marks or lines == self.lines:
            return MarkedText(lines, self.marks)
        old, new = bare(self.lines), bare(lines)
        regions = [part for region in differences(old, new) for part in _by_line(region, old, new)]
        marks = []
        for group, start, end in self._groups(regions, joins_neighbours=False):
            if not group.marks:
                continue
            first, removed = group.marks[0], self._original(group)
            if not group.regions or new[start:end] != bare(removed):
                marks.append(Mark(first.id, start, end, removed, first.by_hand or bool(group.regions)))
        return MarkedText(lines, marks)

    def reverted(self, ids: Collection[str] | None = None) -> "MarkedText":
        """With these marks, or all of them, taken back."""
        pieces, marks, done, shift = [], [], 0, 0
        for mark in self.marks:
            if ids is None or mark.id in ids:
                pieces += ["".join(self.lines[done : mark.start]), "".join(mark.removed)]
                done, shift = mark.end, shift + len(mark.removed) - (mark.end - mark.start)
            else:
                marks.append(replace(mark, start=mark.start + shift, end=mark.end + shift))
        return MarkedText(split_lines(join_lines([*pieces, "".join(self.lines[done:])])), marks)

    @property
    def text(self) -> str:
        return "".join(self.lines)

    def _groups(self, regions: Sequence[Region], joins_neighbours: bool) -> Iterator[tuple[_Group, int, int]]:
        """Marks and changes that overlap, with the lines that they take in the new text."""
        items: list[Mark | Region] = [*self.marks, *regions]
        groups: list[_Group] = []
        for item in sorted(items, key=lambda item: (item.start, item.end)):
            last = groups[-1] if groups else None
            # Typing where the agent deleted lines is how the user's undo looks.
            same_spot = last and last.start == last.end == item.end
            if last and (item.start < last.end + joins_neighbours or (same_spot and not last.regions)):
                groups[-1] = last._replace(end=max(last.end, item.end))
            else:
                groups.append(_Group(item.start, item.end, [], []))
            if isinstance(item, Mark):
                groups[-1].marks.append(item)
            else:
                groups[-1].regions.append(item)
        shift = 0
        for group in groups:
            start = group.start + shift
            shift += sum((part.new_end - part.new_start) - (part.end - part.start) for part in group.regions)
            yield group, start, group.end + shift

    def _original(self, group: _Group) -> list[str]:
        lines: list[str] = []
        done = group.start
        for mark in group.marks:
            lines += [*self.lines[done : mark.start], *mark.removed]
            done = mark.end
        return split_lines(join_lines([*lines, *self.lines[done : group.end]]))


def _by_line(region: Region, old: Sequence[str], new: Sequence[str]) -> Iterator[Region]:
    """Part a change at the lines that were only touched up, so that a mark takes no more than its share."""
    start, end, new_start, new_end = region
    if start == end and new_start == new_end:
        return
    pairs = (end - start) * (new_end - new_start)
    if 1 < pairs <= PAIRS_COMPARED:
        likeness, i, j = max(
            (SequenceMatcher(None, old[i][:120], new[j][:120]).ratio(), -i, -j)
            for i, j in product(range(start, end), range(new_start, new_end))
        )
        if likeness >= LIKENESS:
            yield from _by_line(Region(start, -i, new_start, -j), old, new)
            yield Region(-i, 1 - i, -j, 1 - j)
            yield from _by_line(Region(1 - i, end, 1 - j, new_end), old, new)
            return
    if end - start == new_end - new_start:
        yield from (Region(i, i + 1, j, j + 1) for j, i in enumerate(range(start, end), new_start))
    else:
        yield region
