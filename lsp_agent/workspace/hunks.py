"""The agent's hunks in one text."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lsp_agent.system.text import split_lines
from lsp_agent.workspace.diff import Region, differences, join_lines
from lsp_agent.workspace.edits import bare

PART = "-"  # In the id of a mark that has split off another, it follows the other's id.


@dataclass(frozen=True)
class Mark:
    """Lines `start` to `end` of the text stand where `removed` stood."""

    id: str
    start: int
    end: int
    removed: Sequence[str]
    by_hand: bool = False  # The user has changed more than their formatting.
    part_of: str = ""  # The hunk that it is left of, after another conversation changed the rest.
    precedes: str | None = None  # For a deletion: the next line, which another conversation has deleted.


class Group(NamedTuple):
    start: int
    end: int
    marks: list[Mark]
    regions: list[Region]

    @property
    def part_of(self) -> str:
        return next((mark.part_of for mark in self.marks if mark.part_of), "")


@dataclass(frozen=True)
class MarkedText:
    lines: Sequence[str] = ()
    marks: Sequence[Mark] = ()
    displaced: bool = False  # The last edit took away the place of lines that a mark had removed.

    def edited_by_agent(self, text: str, new_id: Callable[[], str], apart: bool = False) -> "MarkedText":
        """Each change is a new mark, or joins the marks that it touches. If `apart`, it must overlap them."""
        lines, marks = split_lines(text), []
        edges = {at for mark in self.marks if mark.part_of for at in (mark.start, mark.end)}
        regions = differences(self.lines, lines)
        for group, start, end in self.groups(
            regions, lambda region: not apart and edges.isdisjoint(region[:2])
        ):
            mark = Mark(group.marks[0].id if group.marks else new_id(), start, end, self.original(group))
            if lines[start:end] != mark.removed:
                by_hand = any(old.by_hand for old in group.marks)
                marks.append(replace(mark, by_hand=by_hand, part_of=group.part_of))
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

    def marked(self) -> dict[str, list[str]]:
        """Each mark's lines, without their ends."""
        return {mark.id: bare(self.lines[mark.start : mark.end]) for mark in self.marks}

    def kept(self, ids: Collection[str]) -> "MarkedText":
        return MarkedText(self.lines, [mark for mark in self.marks if mark.id not in ids])

    @property
    def text(self) -> str:
        return "".join(self.lines)

    def groups(
        self,
        regions: Sequence[Region],
        joins_neighbours: Callable[[Region], bool],
        apart: Mapping[Region, bool] | None = None,
    ) -> Iterator[tuple[Group, int, int]]:
        """Marks and changes that overlap, with the lines that they take in the new text.

        An insertion where a mark removed lines joins it, unless it is set `apart`: ahead of the mark, or not.
        """
        items: list[Mark | Region] = [*self.marks, *regions]
        groups: list[Group] = []
        aside = apart or {}

        def order(item: Mark | Region) -> tuple[int, int, bool]:
            return item.start, item.end, not (isinstance(item, Region) and aside.get(item))

        for item in sorted(items, key=order):
            last = groups[-1] if groups else None
            # Typing where the agent deleted lines is how the user's undo looks.
            same_spot = last and last.start == last.end == item.end
            if isinstance(item, Region):
                same_spot = same_spot and item not in aside
                joins = bool(last and last.marks and joins_neighbours(item))
            else:
                joins = bool(last and last.regions and joins_neighbours(last.regions[-1]))
            if last and (item.start < last.end + joins or (same_spot and not last.regions)):
                groups[-1] = last._replace(end=max(last.end, item.end))
            else:
                groups.append(Group(item.start, item.end, [], []))
            if isinstance(item, Mark):
                groups[-1].marks.append(item)
            else:
                groups[-1].regions.append(item)
        shift = 0
        for group in groups:
            start = group.start + shift
            shift += sum((part.new_end - part.new_start) - (part.end - part.start) for part in group.regions)
            yield group, start, group.end + shift

    def original(self, group: Group, elsewhere: Collection[int] = ()) -> list[str]:
        def unmarked(start: int, end: int) -> list[str]:
            return [self.lines[at] for at in range(start, end) if at not in elsewhere]

        lines: list[str] = []
        done = group.start
        for mark in group.marks:
            lines += [*unmarked(done, mark.start), *mark.removed]
            done = mark.end
        return split_lines(join_lines([*lines, *unmarked(done, group.end)]))
