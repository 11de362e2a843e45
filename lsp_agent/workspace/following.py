"""Follows the agent's hunks through an edit by somebody else: the user, a formatter or a sorter."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, count, groupby, islice, takewhile

from lsp_agent.system.text import split_lines
from lsp_agent.workspace.alignment import aligned, depth, moved_lines, stripped
from lsp_agent.workspace.blocks import in_new_order
from lsp_agent.workspace.diff import Region, differences, join_lines, sole_ending
from lsp_agent.workspace.edits import bare
from lsp_agent.workspace.formatting import (
    WORD,
    formatters_reach,
    has_word,
    indent,
    indentation_near,
    is_filler,
    is_reworded,
    reindented,
    resembles,
    wording,
)
from lsp_agent.workspace.hunks import PART, Group, Mark, MarkedText
from lsp_agent.workspace.imports import FIRST_CHANGES, dropped_import, merged_import


def follow(marked: MarkedText, text: str, prose: bool = False) -> MarkedText:
    """The marks move with their lines. A change is part of a mark only if it falls within it."""
    lines = split_lines(text)
    if not marked.marks or lines == marked.lines:
        return MarkedText(lines, marked.marks)
    edit = _Edit(marked, bare(lines), prose)
    if rearranged := edit.without_undone():
        edit = _Edit(rearranged, edit.new, prose)
    for serial in range(FIRST_CHANGES):
        if not (rearranged := edit.with_import_tidied(serial)):
            break
        edit = _Edit(rearranged, edit.new, prose)
    if rearranged := edit.with_blocks_moved():
        edit = _Edit(rearranged, edit.new, prose)
    displaced = edit.displaced()
    if displaced:
        edit.marked = edit.marked.kept({mark.id for mark in displaced})
    marks = edit.marks()
    was, ending = sole_ending(marked.text), sole_ending(text)
    if was and ending and was != ending:
        marks = [
            replace(each, removed=[line.replace(was, ending) for line in each.removed]) for each in marks
        ]
    return MarkedText(lines, _in_order(marks), any(mark.removed for mark in displaced))


class _Edit:
    """From a marked text to the lines `new`, which have no ends."""

    def __init__(self, marked: MarkedText, new: Sequence[str], prose: bool) -> None:
        self.marked, self.old, self.new, self._prose = marked, bare(marked.lines), new, prose
        self.regions = aligned(self.old, new, [(mark.start, mark.end) for mark in marked.marks])
        self._own = {at: mark for mark in marked.marks for at in range(mark.start, mark.end)}

    def without_undone(self) -> MarkedText | None:
        """With the marks taken back whose removed lines are in their place again, as after a stash."""
        marks = self.marked.marks
        growth = sum(mark.end - mark.start - len(mark.removed) for mark in marks)
        if (
            len(self.old) - growth == len(self.new)
            and bare((all_undone := self.marked.reverted()).lines) == self.new
        ):
            return all_undone
        touched = [mark for mark in marks if mark.removed and self._near(mark.start, mark.end)]
        if not touched:
            return None
        olds, news = Counter(stripped(self.old)), Counter(stripped(self.new))

        def is_likely(mark: Mark) -> bool:
            own, removed = (
                {line for line in stripped(lines) if has_word(line)}
                for lines in (self.old[mark.start : mark.end], mark.removed)
            )
            is_back = all(news[line] > olds[line] for line in removed - own)
            return own != removed and is_back and all(news[line] < olds[line] for line in own - removed)

        if not (likely := {mark.id for mark in touched if is_likely(mark)}):
            return None
        changes = differences(bare(self.marked.reverted(likely).lines), self.new)
        ends, undone, shift = [each.end for each in changes], set(), 0
        for mark in (mark for mark in marks if mark.id in likely):
            start = mark.start + shift
            if (at := bisect_left(ends, start)) == len(ends) or changes[at].start > start + len(mark.removed):
                undone.add(mark.id)
            shift += len(mark.removed) - (mark.end - mark.start)
        return self.marked.reverted(undone) if undone else None

    def _near(self, start: int, end: int) -> Sequence[Region]:
        """The changes that overlap or touch these old lines."""
        first = bisect_left(self.regions, start, key=lambda each: each.end)
        return self.regions[first : bisect_right(self.regions, end, key=lambda each: each.start)]

    def displaced(self) -> list[Mark]:
        """The marks that went with the lines around them, as when their function is deleted or rewritten."""

        def is_lost(at: int) -> bool:
            change = next((each for each in self._near(at, at + 1) if each.start <= at < each.end), None)
            if change is None or at in self._moves:
                return False
            return not resembles([self.old[at]], self.new[change.new_start : change.new_end])

        def neighbour(places: range) -> list[int]:
            paragraph = takewhile(lambda at: self.old[at].strip(), places)
            return list(islice((at for at in paragraph if has_word(self.old[at])), 1))

        def is_displaced(mark: Mark) -> bool:
            around = [*neighbour(range(mark.start - 1, -1, -1)), *neighbour(range(mark.end, len(self.old)))]
            own = (at for at in range(mark.start, mark.end) if has_word(self.old[at]))
            return bool(around) and all(map(is_lost, chain(around, own)))

        return [mark for mark in self.marked.marks if self._near(mark.start, mark.end) and is_displaced(mark)]

    def with_import_tidied(self, serial: int) -> MarkedText | None:
        """As if the agent had itself made one of the changes that an import organiser made after it."""
        edit = self.old, self.new, self.regions
        if not (tidying := merged_import(*edit, self._own) or dropped_import(*edit, self.marked.marks)):
            return None
        lines, id = list(self.marked.lines), tidying.mark.id
        ending = sole_ending(self.marked.text) or "\n"
        for at in (*tidying.merged, *tidying.replaced):
            lines[at] = ""
        lines[tidying.replaced.start] = "".join(self.new[at] + ending for at in tidying.result)
        prefix = f"{id}{PART}{tidying.result.start}.{serial}."
        tidied = self.marked.edited_by_agent(join_lines(lines), (f"{prefix}{n}" for n in count()).__next__)
        if any(mark.id == id for mark in tidied.marks):
            return tidied
        return replace(tidied, marks=[replace(m, id=id) if m.id == f"{prefix}0" else m for m in tidied.marks])

    def with_blocks_moved(self) -> MarkedText | None:
        left = {self.old[at].strip() for each in self.regions for at in range(each.start, each.end)}
        right = {line.strip() for each in self.regions for line in self.new[each.new_start : each.new_end]}
        return in_new_order(self.marked, self.new, self.regions) if any(left & right) else None

    def marks(self) -> list[Mark]:
        def is_spacing(region: Region) -> bool:
            """The blank lines that a formatter puts around new code go with it."""
            return is_filler([*old[region.start : region.end], *new[region.new_start : region.new_end]])

        old, new = self.old, self.new
        widened = MarkedText(self.marked.lines, list(self._widened()))
        groups = [each for each in widened.groups(self.regions, is_spacing, self._apart()) if each[0].marks]
        sources = {at: old_at for old_at, at in self._moves.items()}
        # The new lines in the marks' places, each with the old line that was moved there, if one was.
        taken = {at: sources.get(at) for _, start, end in groups for at in range(start, end)}
        marks = []
        for group, start, end in groups:
            if group.regions or len(group.marks) > 1:
                marks += self._followed(group, range(start, end), taken)
            else:
                removed = self._reindented(group.marks[0].removed, group, range(start, end))
                marks.append(replace(group.marks[0], start=start, end=end, removed=removed))
        return marks

    def _apart(self) -> dict[Region, bool]:
        """What was written where a mark removed other lines, and whether it opens a block for those."""
        removed = {mark.start: mark.removed for mark in self.marked.marks if mark.start == mark.end}
        apart = {}
        for region in self.regions:
            at, lines = region.start, self.new[region.new_start : region.new_end]
            if at == region.end and at in removed and not resembles(lines, removed[at]):
                following = self._partners.get(at, "")
                apart[region] = bool(following) and len(indent(following)) > len(indent(self.old[at]))
        return apart

    def _widened(self) -> Iterator[Mark]:
        """Each mark, with the neighbouring lines that a formatter laid out anew because of it."""
        marks, regions, lines, floor = self.marked.marks, self.regions, self.marked.lines, 0
        middles = [region.start + region.end for region in regions]
        for mark, ceiling in zip(marks, [*(mark.start for mark in marks[1:]), len(lines)], strict=False):
            first = last = bisect_left(middles, 2 * mark.start)
            while first and regions[first - 1].end > mark.start:
                first -= 1
            while last < len(regions) and regions[last].start < mark.end:
                last += 1
            own = regions[first:last]
            start = min([mark.start, *(region.start for region in own[:1])])
            end = max([mark.end, *(region.end for region in own[-1:])])
            before, after = _run(regions, first - 1, -1, start, floor), _run(regions, last, 1, end, ceiling)
            opens = self._opens_block(mark)
            left, right = formatters_reach(mark.start, opens, own, before, after, self.old, self.new)
            start, floor = left[-1].start if left else mark.start, right[-1].end if right else mark.end
            if left or right:
                parts = [lines[start : mark.start], mark.removed, lines[mark.end : floor]]
                removed = split_lines(join_lines(["".join(part) for part in parts]))
                mark = replace(mark, start=start, end=floor, removed=removed)
            yield mark

    def _opens_block(self, mark: Mark) -> bool:
        """Whether it adds or removes a bracket, or removes the line that the next one was under."""
        own, following = self.old[mark.start : mark.end], indent("".join(self.old[mark.end : mark.end + 1]))
        was, now = (bool(side) and len(indent(side[-1])) < len(following) for side in (mark.removed, own))
        return depth(own) != depth(mark.removed) or (was and not now and bool(mark.removed[-1].strip()))

    @cached_property
    def _moves(self) -> dict[int, int]:
        return moved_lines(self.old, self.new, self.regions)

    @cached_property
    def _added(self) -> set[int]:
        added = (range(each.new_start, each.new_end) for each in self.regions if each.start == each.end)
        return {at for lines in added for at in lines}

    @cached_property
    def _partners(self) -> dict[int, str]:
        """The present text of each old line that has changed, or is the agent's: nothing, if it has none."""
        partners: dict[int, str] = {}
        for start, end, new_start, new_end in self.regions:
            partners |= dict.fromkeys(range(start, end), "")
            pairs = list(zip(range(start, end), self.new[new_start:new_end], strict=False))
            for at, line in pairs if end - start == new_end - new_start else pairs[:1]:
                if self.old[at].strip()[:3] == line.strip()[:3]:
                    partners[at] = line
        return partners | dict.fromkeys(self._own, "")

    @cached_property
    def _shifts(self) -> bool:
        return any(line and indent(line) != indent(self.old[at]) for at, line in self._partners.items())

    def _followed(self, group: Group, place: range, taken: dict[int, int | None]) -> list[Mark]:
        """What became of marks that a change touched. A moved line, such as an import, keeps its owner."""
        new, moves = self.new, self._moves
        marked = {at for mark in group.marks for at in range(mark.start, mark.end)}
        strangers = {at for at in range(group.start, group.end) if at in moves and at not in marked}
        gone = {moves[at] for at in marked if at in moves and moves[at] not in place}
        beside = {at for line in gone for at in (line - 1, line + 1) if at not in taken}
        gone |= {at for at in beside if at in self._added and not new[at].strip()}
        own = sorted([*(at for at in place if taken[at] is None or taken[at] in marked), *gone])
        removed = self.marked.original(group, strangers)
        lines = [new[at] for at in own]
        earlier = [self.old[at] for at in range(group.start, group.end) if at not in strangers]
        reworded = is_reworded(earlier, lines, self._prose)
        if lines == bare(removed) or (reworded and _is_undone(earlier, removed, lines)):
            return []
        removed = self._reindented(removed, group, place)
        by_hand = reworded or any(mark.by_hand for mark in group.marks)
        runs = [[at for _, at in run] for _, run in groupby(enumerate(own), lambda pair: pair[1] - pair[0])]
        spans = [(run[0], run[-1] + 1) for run in runs]
        here = [(start, end) for start, end in spans if start <= place.stop and end >= place.start]
        spans.sort(key=lambda span: span not in here[:1])
        if removed and not here:
            spans.insert(0, (place.start, place.start))
        first = Mark(group.marks[0].id, 0, 0, removed, by_hand, group.part_of)
        return [
            replace(first, id=f"{first.id}{PART}{start}", start=start, end=end, removed=())
            if part
            else replace(first, start=start, end=end)
            for part, (start, end) in enumerate(spans)
        ]

    def _reindented(self, removed: Sequence[str], group: Group, place: range) -> list[str]:
        """The removed lines, indented as their block is now."""
        above, below = range(group.start - 1, -1, -1), range(group.end, len(self.old))
        sides = (below, above) if not place and place.start - 1 in self._added else (above, below)
        levels = indentation_near(sides, self.old, self._partners) if removed and self._shifts else {}
        was = next(filter(str.strip, self.old[group.start : group.end]), None)
        now = next(filter(str.strip, self.new[place.start : place.stop]), None)
        if was and now:
            at = place.start - 1
            has_new_parent = at in self._added and len(indent(self.new[at])) < len(indent(now))
            parent = self.old[group.start - 1] if group.start else ""
            lost_parent = self._partners.get(group.start - 1) == "" and len(indent(parent)) < len(indent(was))
            if (
                has_new_parent
                or (lost_parent and indent(now) == indent(parent))
                or indent(was) == indent(now)
            ):
                levels[indent(was)] = indent(now)
        return reindented(removed, levels)


def _is_undone(own: Sequence[str], removed: Sequence[str], now: Sequence[str]) -> bool:
    """Whether these are the removed lines again, even if the user has gone on to add to them."""
    if wording(now) == wording(removed):
        return True
    agents, earlier, present = (set(WORD.findall(" ".join(lines))) for lines in (own, removed, now))
    return bool(earlier - agents) and earlier <= present and present.isdisjoint(agents - earlier)


def _run(regions: Sequence[Region], at: int, step: int, edge: int, limit: int) -> Iterator[Region]:
    """The changes that follow one another from that line, up or down, with no line between them."""
    while 0 <= at < len(regions):
        near, far = regions[at][:2][::step]
        if near != edge or (far - limit) * step > 0:
            return
        yield regions[at]
        at, edge = at + step, far


def _in_order(marks: Sequence[Mark]) -> list[Mark]:
    """Moved lines may have closed around the place of a deletion. It then goes after them."""
    ordered: list[Mark] = []
    for mark in sorted(marks, key=lambda mark: (mark.start, mark.end)):
        floor = ordered[-1].end if ordered else 0
        ordered.append(mark if mark.start >= floor else replace(mark, start=floor, end=max(floor, mark.end)))
    return ordered
