"""Follows one conversation's hunks through another conversation's change.

Unlike an edit by the user or a formatter, such a change never becomes part of a hunk: it is under review
where it was made. A hunk that it overlaps is covered. What is left of that stays listed, in parts that
cannot be reverted, and it is whole again once the other change is taken back.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

from lsp_agent.system.text import split_lines
from lsp_agent.workspace.contents import Content
from lsp_agent.workspace.diff import Region, differences, merge, sole_ending
from lsp_agent.workspace.edits import bare
from lsp_agent.workspace.formatting import has_word
from lsp_agent.workspace.hunks import PART, Mark, MarkedText


@dataclass(frozen=True)
class Covered:
    """A hunk, or a part of one, as it would be without the other conversation's change."""

    lines: Sequence[str]  # The whole file.
    mark: Mark
    original: Content  # As in its `History`.
    undone: bool = False  # The other change only took it back.
    partly_kept: bool = False

    @property
    def hunk(self) -> str:
        return self.mark.part_of or self.mark.id

    @cached_property
    def own_lines(self) -> set[str]:
        """Those by which it can be known: they have a word, and were not there before it."""
        added = bare(self.lines[self.mark.start : self.mark.end])
        return set(filter(has_word, added)).difference(bare(self.mark.removed))

    def edited(self, old: str, new: str, edit: Callable[[MarkedText, str], MarkedText]) -> "Covered":
        """With an edit of the file from `old` to `new`, if that leaves the other change alone."""
        text = MarkedText(self.lines, [self.mark])
        if (merged := merge(old, text.text, new)) is None:
            return self
        text = edit(text, merged)
        mark = next((mark for mark in text.marks if mark.id == self.mark.id), None)
        return replace(self, lines=text.lines, mark=mark) if mark else self


def cover(marked: MarkedText, text: str, original: Content) -> tuple[MarkedText, list[Covered]]:
    """The marks in the new text, and those that the change covers."""
    lines, marks, covered = split_lines(text), [], []
    regions = _changes(marked.lines, lines, marked.marks)
    undone = {
        mark.id
        for group, start, end in marked.groups(regions, lambda region: False)
        if group.marks and group.regions and bare(lines[start:end]) == bare(marked.original(group))
        for mark in group.marks
    }
    for mark in marked.marks:
        # Lines that were added to a new file make no sense without it.
        if mark.id not in undone and not any(_overlaps(mark, each, original is None) for each in regions):
            marks.append(_carried(mark, regions, marked.lines, lines))
            continue
        covered.append(Covered(marked.lines, mark, original, mark.id in undone))
        if mark.id not in undone:
            marks += _parts(mark, regions)
    return _with_marks(lines, marks), covered


def rebased(before: str, ours: str, after: str) -> str | None:
    """Another conversation's text `after`, once our changes from `ours` to `before` are rewound.

    Unlike a merge, a rewind has an order for lines that both put in one place.
    """
    if (merged := merge(before, ours, after)) is not None:
        return merged
    marked = MarkedText(split_lines(ours)).edited_by_agent(before, map(str, count()).__next__)
    marked, covered = cover(marked, after, ours)
    return None if covered else marked.reverted().text


def uncover(marked: MarkedText, covered: Covered) -> MarkedText | None:
    """With the hunk in the place of its parts, if the text has it whole again."""
    mark = covered.mark
    if mark.part_of or not set(bare(covered.lines[mark.start : mark.end])) <= set(bare(marked.lines)):
        return None
    regions = _changes(covered.lines, marked.lines, [mark])
    if any(_overlaps(mark, each, covered.original is None or mark.start == mark.end) for each in regions):
        return None
    whole = _shifted(mark, regions)
    parts = [each for each in marked.marks if each.part_of == mark.id]
    others = [each for each in marked.marks if each.part_of != mark.id]
    if any(part.start < whole.start or part.end > whole.end for part in parts):
        return None
    if any(
        _overlaps(whole, each, False) or (each.start, each.end) == (whole.start, whole.end) for each in others
    ):
        return None
    return _with_marks(marked.lines, [*others, whole])


def with_returned_parts(marked: MarkedText, all_covered: Iterable[Covered]) -> MarkedText:
    """With parts for the lines of covered hunks that are back, while others are not."""
    unmarked = _unmarked(marked)
    for covered in all_covered:
        if not (covered.partly_kept or covered.own_lines.isdisjoint(unmarked)):
            marked = _with_parts_of(marked, covered)
            unmarked = _unmarked(marked)
    return marked


def _unmarked(marked: MarkedText) -> set[str]:
    starts, ends = [0, *(m.end for m in marked.marks)], [*(m.start for m in marked.marks), len(marked.lines)]
    return {line for start, end in zip(starts, ends, strict=True) for line in bare(marked.lines[start:end])}


def _with_parts_of(marked: MarkedText, covered: Covered) -> MarkedText:
    mark = covered.mark
    places = [Region(each.start, each.end, each.start, each.end) for each in marked.marks]
    parts = [
        replace(rest, id=f"{covered.hunk}{PART}b{rest.start}", removed=())
        for part in _parts(mark, _changes(covered.lines, marked.lines, [mark]))
        for rest in _parts(part, places)
        if not covered.own_lines.isdisjoint(bare(marked.lines[rest.start : rest.end]))
    ]
    return _with_marks(marked.lines, [*marked.marks, *parts]) if parts else marked


def _with_marks(lines: Sequence[str], marks: Iterable[Mark]) -> MarkedText:
    """In order. A part is named after its line, which an earlier part may have stood at."""
    by_id: dict[str, Mark] = {}
    for mark in marks:
        while mark.id in by_id:
            mark = replace(mark, id=f"{mark.id}x")
        by_id[mark.id] = mark
    return MarkedText(lines, sorted(by_id.values(), key=lambda mark: (mark.start, mark.end)))


def _changes(old: Sequence[str], new: Sequence[str], marks: Sequence[Mark]) -> list[Region]:
    """Where equal lines leave a choice, added and removed lines are placed outside the marks."""
    if {sole_ending("".join(old)), sole_ending("".join(new))} != {"\n", "\r\n"}:
        old, new = bare(old), bare(new)
    regions: list[Region] = []
    for region in differences(old, new):
        places = _equivalents(region, old, new, regions[-1].end if regions else 0)
        free = (each for each in places if not any(_overlaps(mark, each, False) for mark in marks))
        regions.append(next(free, region))
    return regions


def _equivalents(region: Region, old: Sequence[str], new: Sequence[str], floor: int) -> Iterator[Region]:
    """The region, and those further up that are the same insertion or deletion."""
    yield region
    slides = region.start == region.end or region.new_start == region.new_end
    while slides and region.start > floor and old[region.end - 1] == new[region.new_end - 1]:
        yield (region := Region(*(at - 1 for at in region)))


def _overlaps(mark: Mark, other: Mark | Region, or_touches: bool) -> bool:
    return other.start < mark.end + or_touches and mark.start < other.end + or_touches


def _shifted(mark: Mark, regions: Sequence[Region]) -> Mark:
    shift = next((each.new_end - each.end for each in reversed(regions) if each.end <= mark.start), 0)
    return replace(mark, start=mark.start + shift, end=mark.end + shift)


def _carried(mark: Mark, regions: Sequence[Region], old: Sequence[str], new: Sequence[str]) -> Mark:
    """A deletion stays ahead of the lines that followed it, if those go and come back."""
    shifted = _shifted(mark, regions)
    for start, end, new_start, new_end in regions if mark.start == mark.end else ():
        if start == mark.start and new_start == new_end and mark.precedes is None:
            return replace(shifted, precedes=old[start].strip())
        if start == end == mark.start and mark.precedes == new[new_start].strip():
            return replace(mark, start=new_start, end=new_start, precedes=None)
    return shifted


def _parts(mark: Mark, regions: Sequence[Region]) -> Iterator[Mark]:
    """The runs of the mark's lines that the regions leave. The first has its id and its removed lines."""
    inside = [each for each in regions if _overlaps(mark, each, False)]
    starts, ends = [mark.start, *(each.end for each in inside)], [*(each.start for each in inside), mark.end]
    runs = [(start, end) for start, end in zip(starts, ends, strict=True) if start < end]
    for serial, (start, end) in enumerate(runs):
        part = _shifted(replace(mark, start=start, end=end, part_of=mark.part_of or mark.id), regions)
        yield replace(part, id=f"{mark.id}{PART}o{part.start}", removed=()) if serial else part
