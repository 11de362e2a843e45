"""Which lines of an edited text stand for which earlier ones, also where a formatter has rewrapped them."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import product

from lsp_agent.workspace.diff import Region, differences
from lsp_agent.workspace.formatting import has_word, is_filler, wording

LIKENESS = 0.5
PAIRS_COMPARED = 400
BRACKET_REACH = 100  # How many lines away a bracket's partner is looked for.
RULER = 8  # A longer line with no word is a drawn line, not closing brackets.
IsMarked = Callable[[Region], bool]


def aligned(old: Sequence[str], new: Sequence[str], marked: Sequence[tuple[int, int]]) -> list[Region]:
    """The changed regions. Near the marked ranges of old lines, each is as small as it can soundly be.

    Lines are matched whatever their indentation. Each that differs only in that is a region of its own.
    """
    left, right = stripped(old), stripped(new)
    ends, regions = [end for _, end in marked], []

    def is_marked(region: Region) -> bool:
        at = bisect_right(ends, region.start)
        return at < len(marked) and marked[at][0] < region.end

    for stretch, parts in _stretches(left, right):
        at = bisect_left(ends, stretch.start)
        if at < len(marked) and marked[at][0] <= stretch.end:
            pieces = _balanced(list(_pieces(stretch, left, right)), left, right, is_marked)
            regions += _changes(pieces, left, right)
        else:
            regions += parts
    return list(_with_shifts(regions, old, new))


def stripped(lines: Sequence[str]) -> list[str]:
    return list(map(str.strip, lines))


def _with_shifts(regions: Sequence[Region], old: Sequence[str], new: Sequence[str]) -> Iterator[Region]:
    i = j = 0
    for region in (*regions, None):
        size = (region.start if region else len(old)) - i
        if old[i : i + size] != new[j : j + size]:
            yield from (
                Region(i + k, i + k + 1, j + k, j + k + 1) for k in range(size) if old[i + k] != new[j + k]
            )
        if region:
            yield region
            i, j = region.end, region.new_end


def moved_lines(old: Sequence[str], new: Sequence[str], regions: Sequence[Region]) -> dict[int, int]:
    """Old and new places of the changed lines that only moved. Each must be the only one with its text."""
    left = {old[at]: at for region in regions for at in range(region.start, region.end)}
    right = {new[at]: at for region in regions for at in range(region.new_start, region.new_end)}
    if not (both := [line for line in left.keys() & right.keys() if has_word(line)]):
        return {}
    olds, news = Counter(old), Counter(new)
    return {left[line]: right[line] for line in both if olds[line] == news[line] == 1}


def _stretches(old: Sequence[str], new: Sequence[str]) -> list[tuple[Region, list[Region]]]:
    """Changes with the lines around them that say too little to be matched surely: blanks, brackets."""
    regions = differences(old, new)
    stretches: list[tuple[Region, list[Region]]] = []
    for at, region in enumerate(regions):
        start, end = region.start, region.end
        floor, ceiling = stretches[-1][0].end if stretches else 0, len(old)
        if at + 1 < len(regions):
            ceiling = regions[at + 1].start
        while start > floor and not has_word(old[start - 1]):
            start -= 1
        while end < ceiling and not has_word(old[end]):
            end += 1
        wider = Region(
            start, end, region.new_start - (region.start - start), region.new_end + end - region.end
        )
        if stretches and stretches[-1][0].end == start:
            last, parts = stretches.pop()
            parts.append(region)
            stretches.append((_span(last, wider), parts))
        else:
            stretches.append((wider, [region]))
    return stretches


def _span(first: Region, last: Region) -> Region:
    return Region(first.start, last.end, first.new_start, last.new_end)


def _pieces(stretch: Region, old: Sequence[str], new: Sequence[str]) -> Iterator[Region]:
    """Covers the whole stretch, unchanged lines too."""
    done = Region(stretch.start, stretch.start, stretch.new_start, stretch.new_start)
    last = Region(stretch.end, stretch.end, stretch.new_end, stretch.new_end)
    for linked in [*_linked(stretch, old, new), last]:
        i, j = done.end, done.new_end
        gap = differences(old[i : linked.start], new[j : linked.new_start])
        done = Region(i, i, j, j)
        for part in [*(Region(a + i, b + i, c + j, d + j) for a, b, c, d in gap), None]:
            same = range(done.end, (part or linked).start)
            yield from (Region(a, a + 1, b, b + 1) for b, a in enumerate(same, done.new_end))
            if part:
                yield from _by_likeness(part, old, new)
                done = part
        if linked is not last:
            yield linked
        done = linked


def _linked(stretch: Region, old: Sequence[str], new: Sequence[str]) -> list[Region]:
    """Runs of lines that hold mostly the same words, however those are broken into lines."""
    left = [(i, token) for i in range(stretch.start, stretch.end) for token in wording([old[i]])]
    right = [(j, token) for j in range(stretch.new_start, stretch.new_end) for token in wording([new[j]])]
    changed = differences([token for _, token in left], [token for _, token in right])
    pairs, a, b = [], 0, 0
    for region in [*changed, Region(len(left), 0, 0, 0)]:
        pairs += [(left[a + step][0], right[b + step][0]) for step in range(region.start - a)]
        a, b = region.end, region.new_end

    def mostly_matched(side: int, tokens: list[tuple[int, str]]) -> set[int]:
        matched, total = Counter(pair[side] for pair in pairs), Counter(line for line, _ in tokens)
        return {line for line, count in matched.items() if 2 * count > total[line]}

    olds, news = mostly_matched(0, left), mostly_matched(1, right)
    runs: list[Region] = []
    for i, j in dict.fromkeys(pairs):
        is_ruler = len(old[i]) > RULER and not has_word(old[i])
        if i in olds and j in news and not is_ruler:
            run = Region(i, i + 1, j, j + 1)
            shares_a_line = runs and (i < runs[-1].end or j < runs[-1].new_end)
            runs.append(_span(runs.pop(), run) if shares_a_line else run)
    return runs


def _by_likeness(region: Region, old: Sequence[str], new: Sequence[str]) -> Iterator[Region]:
    """Parts a change at the lines that were only touched up."""
    start, end, new_start, new_end = region
    if start == end:
        yield from (Region(start, end, j, j + 1) for j in range(new_start, new_end))
        return
    if new_start == new_end:
        yield from (Region(i, i + 1, new_start, new_end) for i in range(start, end))
        return
    if 1 < (end - start) * (new_end - new_start) <= PAIRS_COMPARED:
        likeness, i, j = max(
            (SequenceMatcher(None, old[i][:120], new[j][:120]).ratio(), -i, -j)
            for i, j in product(range(start, end), range(new_start, new_end))
        )
        if likeness >= LIKENESS:
            yield from _by_likeness(Region(start, -i, new_start, -j), old, new)
            yield Region(-i, 1 - i, -j, 1 - j)
            yield from _by_likeness(Region(1 - i, end, 1 - j, new_end), old, new)
            return
    if end - start == new_end - new_start:
        yield from (Region(i, i + 1, j, j + 1) for j, i in enumerate(range(start, end), new_start))
    else:
        yield region


def depth(lines: Sequence[str]) -> int:
    """How many more brackets they open than they close."""
    return sum(sum(map(line.count, "([{")) - sum(map(line.count, ")]}")) for line in lines)


def _balanced(
    pieces: list[Region], old: Sequence[str], new: Sequence[str], is_marked: IsMarked
) -> list[Region]:
    """A bracket that a formatter or an edit of marked lines adds takes in the lines up to its partner."""

    def binds(piece: Region) -> bool:
        return is_marked(piece) or wording(old[piece.start : piece.end]) == wording(
            new[piece.new_start : piece.new_end]
        )

    tilts = [depth(new[c:d]) - depth(old[a:b]) for a, b, c, d in pieces]
    result: list[Region] = []
    at = 0
    while at < len(pieces):
        last, tilt = at, tilts[at]
        while tilt and last + 1 < min(len(pieces), at + BRACKET_REACH):
            last += 1
            tilt += tilts[last]
        last = last if last > at and not tilt and (binds(pieces[at]) or is_marked(pieces[last])) else at
        result.append(_span(pieces[at], pieces[last]))
        at = last + 1
    return result


def _changes(pieces: Sequence[Region], old: Sequence[str], new: Sequence[str]) -> list[Region]:
    """The pieces that differ. Neighbouring insertions become one, as does filler. Deletions stay apart."""

    def filler(piece: Region) -> bool:
        return is_filler([*old[piece.start : piece.end], *new[piece.new_start : piece.new_end]])

    joined: list[Region] = []
    for piece in pieces:
        joins = joined and joined[-1].start == piece.end
        joined.append(_span(joined.pop(), piece) if joins else piece)
    regions: list[Region] = []
    for piece in joined:
        joins = regions and filler(piece) and filler(regions[-1])
        regions.append(_span(regions.pop(), piece) if joins else piece)
    return [each for each in regions if old[each.start : each.end] != new[each.new_start : each.new_end]]
