"""The agent's hunks in one text, followed through later edits by the agent and by the user."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from lsp_agent.system.text import split_lines
from lsp_agent.workspace.alignment import aligned, is_filler, moved_lines, reindented, wording
from lsp_agent.workspace.diff import Region, differences, join_lines, sole_ending
from lsp_agent.workspace.edits import bare

FIRST_CHANGES = 20  # Imports are at the top.
PART = "-"  # In the id of a mark that has split off another, it follows the other's id.


@dataclass(frozen=True)
class Mark:
    """Lines `start` to `end` of the text stand where `removed` stood."""

    id: str
    start: int
    end: int
    removed: Sequence[str]
    by_hand: bool = False  # The user has changed more than their formatting.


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
        for group, start, end in self._groups(differences(self.lines, lines), lambda region: True):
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
        regions = aligned(old, new, [(mark.start, mark.end) for mark in self.marks])

        def is_spacing(region: Region) -> bool:
            """The blank lines that a formatter puts around new code go with it."""
            return is_filler([*old[region.start : region.end], *new[region.new_start : region.new_end]])

        groups = [each for each in self._groups(regions, is_spacing) if each[0].marks]
        moves = moved_lines(old, new, regions)
        sources = {at: old_at for old_at, at in moves.items()}
        # The new lines in the marks' places, each with the old line that was moved there, if one was.
        taken = {at: sources.get(at) for _, start, end in groups for at in range(start, end)}
        added = (
            at for each in regions if each.start == each.end for at in range(each.new_start, each.new_end)
        )
        blanks = {at for at in added if not new[at].strip()} if moves else set()
        was, ending = sole_ending(self.text), sole_ending(text)
        marks = []
        for group, start, end in groups:
            if not group.regions and len(group.marks) == 1:
                parts = [replace(group.marks[0], start=start, end=end)]
            else:
                parts = self._followed(group, range(start, end), new, moves, taken, blanks)
            if not parts and (host := self._merged_into(group, regions, old, new, taken)):
                parts = [host]
            if was and ending and was != ending:
                parts = [replace(p, removed=[line.replace(was, ending) for line in p.removed]) for p in parts]
            marks += parts
        return MarkedText(lines, _in_order(marks))

    def _followed(
        self,
        group: _Group,
        place: range,
        new: Sequence[str],
        moves: Mapping[int, int],
        taken: Mapping[int, int | None],
        blanks: Collection[int],
    ) -> list[Mark]:
        """What became of marks that a change touched. A moved line, such as an import, keeps its owner."""
        marked = {at for mark in group.marks for at in range(mark.start, mark.end)}
        strangers = {at for at in range(group.start, group.end) if at in moves and at not in marked}
        gone = {moves[at] for at in marked if at in moves and moves[at] not in place}
        gone |= {at for line in gone for at in (line - 1, line + 1) if at in blanks and at not in taken}
        own = sorted([*(at for at in place if taken[at] is None or taken[at] in marked), *gone])
        removed = self._original(group, strangers)
        lines = [new[at] for at in own]
        earlier = [self.lines[at] for at in range(group.start, group.end) if at not in strangers]
        reworded = wording(lines) != wording(earlier) and _sorted_text(lines) != _sorted_text(earlier)
        if lines == bare(removed) or (reworded and wording(lines) == wording(removed)):
            return []
        around = [(group.start - 1, place.start - 1), (group.end, place.stop)]
        neighbours = [
            (self.lines[i], new[j]) for i, j in around if 0 <= i < len(self.lines) and 0 <= j < len(new)
        ]
        if earlier and lines:
            removed = reindented(removed, (earlier[0], lines[0]), neighbours)
        by_hand = reworded or any(mark.by_hand for mark in group.marks)
        runs = [[at for _, at in run] for _, run in groupby(enumerate(own), lambda pair: pair[1] - pair[0])]
        spans = [(run[0], run[-1] + 1) for run in runs]
        here = [(start, end) for start, end in spans if start <= place.stop and end >= place.start]
        spans.sort(key=lambda span: span not in here[:1])
        if removed and not here:
            spans.insert(0, (place.start, place.start))
        first = group.marks[0].id
        return [
            Mark(f"{first}{PART}{start}" if part else first, start, end, () if part else removed, by_hand)
            for part, (start, end) in enumerate(spans)
        ]

    def _merged_into(
        self,
        group: _Group,
        regions: Sequence[Region],
        old: Sequence[str],
        new: Sequence[str],
        taken: dict[int, int | None],
    ) -> Mark | None:
        """Added lines that are gone may live on in another line, as when imports are combined."""
        [first, *others] = group.marks
        words = set(wording(old[first.start : first.end]))
        for start, end, new_start, new_end in (
            regions[:FIRST_CHANGES] if words and not (others or first.removed) else ()
        ):
            if start < end and new_start < new_end and taken.keys().isdisjoint(range(new_start, new_end)):
                earlier = set(wording(old[start:end]))
                if earlier != earlier | words == set(wording(new[new_start:new_end])):
                    taken.update(dict.fromkeys(range(new_start, new_end)))
                    return Mark(first.id, new_start, new_end, self.lines[start:end], first.by_hand)
        return None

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

    def marked(self) -> dict[str, list[str]]:
        """Each mark's lines, without their ends."""
        return {mark.id: bare(self.lines[mark.start : mark.end]) for mark in self.marks}

    def kept(self, ids: Collection[str]) -> "MarkedText":
        return MarkedText(self.lines, [mark for mark in self.marks if mark.id not in ids])

    @property
    def text(self) -> str:
        return "".join(self.lines)

    def _groups(
        self, regions: Sequence[Region], joins_neighbours: Callable[[Region], bool]
    ) -> Iterator[tuple[_Group, int, int]]:
        """Marks and changes that overlap, with the lines that they take in the new text."""
        items: list[Mark | Region] = [*self.marks, *regions]
        groups: list[_Group] = []
        for item in sorted(items, key=lambda item: (item.start, item.end)):
            last = groups[-1] if groups else None
            # Typing where the agent deleted lines is how the user's undo looks.
            same_spot = last and last.start == last.end == item.end
            if isinstance(item, Region):
                joins = bool(last and last.marks and joins_neighbours(item))
            else:
                joins = bool(last and last.regions and joins_neighbours(last.regions[-1]))
            if last and (item.start < last.end + joins or (same_spot and not last.regions)):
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

    def _original(self, group: _Group, elsewhere: Collection[int] = ()) -> list[str]:
        def unmarked(start: int, end: int) -> list[str]:
            return [self.lines[at] for at in range(start, end) if at not in elsewhere]

        lines: list[str] = []
        done = group.start
        for mark in group.marks:
            lines += [*unmarked(done, mark.start), *mark.removed]
            done = mark.end
        return split_lines(join_lines([*lines, *unmarked(done, group.end)]))


def _in_order(marks: Sequence[Mark]) -> list[Mark]:
    """Moved lines may have closed around the place of a deletion. It then goes after them."""
    ordered: list[Mark] = []
    for mark in sorted(marks, key=lambda mark: (mark.start, mark.end)):
        floor = ordered[-1].end if ordered else 0
        ordered.append(mark if mark.start >= floor else replace(mark, start=floor, end=max(floor, mark.end)))
    return ordered


def _sorted_text(lines: Sequence[str]) -> list[str]:
    return sorted(filter(None, bare(lines)))
