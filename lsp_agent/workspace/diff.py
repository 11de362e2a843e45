"""Line differences and three-way merges, quick on long files."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from lsp_agent.system.text import split_lines

# difflib is quadratic or worse, so it gets only stretches with this many pairs of lines at most.
EXHAUSTIVE_PAIRS = 40_000
MAX_DEPTH = 8
DRIFT = 250


class Region(NamedTuple):
    """`old[start:end]` became `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int


def differences(old: Sequence[str], new: Sequence[str]) -> list[Region]:
    """The changed regions, in order."""
    regions: list[Region] = []
    for region in _compare(old, new, Region(0, len(old), 0, len(new)), 0):
        if regions and regions[-1].end == region.start:
            previous = regions.pop()
            region = region._replace(start=previous.start, new_start=previous.new_start)
        regions.append(region)
    return regions


def _compare(old: Sequence[str], new: Sequence[str], within: Region, depth: int) -> Iterator[Region]:
    start, end, new_start, new_end = within
    head = shared_start(old[start:end], new[new_start:new_end])
    start, new_start = start + head, new_start + head
    tail = shared_start(old[start:end][::-1], new[new_start:new_end][::-1])
    end, new_end = end - tail, new_end - tail
    left, right = old[start:end], new[new_start:new_end]
    if halves := _midpoint(left, right):
        i, j = start + halves[0], new_start + halves[1]
        yield from _compare(old, new, Region(start, i, new_start, j), depth)
        yield from _compare(old, new, Region(i, end, j, new_end), depth)
    elif not left or not right or set(left).isdisjoint(right):
        if left or right:
            yield Region(start, end, new_start, new_end)
    elif depth < MAX_DEPTH and (anchors := _anchors(left, right) or _nearby_matches(left, right)):
        for (i, j), (next_i, next_j) in pairwise([(-1, -1), *anchors, (len(left), len(right))]):
            if next_i - i > 1 or next_j - j > 1:
                gap = Region(start + i + 1, start + next_i, new_start + j + 1, new_start + next_j)
                yield from _compare(old, new, gap, depth + 1)
    else:
        yield Region(start, end, new_start, new_end)


def shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    """How many lines, or characters, they have in common at the start."""
    size, done = min(len(one), len(other)), 0
    for step in (4096, 64, 1):
        while done + step <= size and one[done : done + step] == other[done : done + step]:
            done += step
    return done


def _midpoint(old: Sequence[str], new: Sequence[str]) -> tuple[int, int] | None:
    """A place near the middle where two long texts plainly agree, which spares hashing all their lines."""
    if min(len(old), len(new)) < 4 * DRIFT:
        return None
    middle = min(len(old), len(new)) // 2
    block = old[middle : middle + 20]
    near = range(middle - DRIFT, middle + DRIFT)
    found = [j for j in near if new[j] == block[0] and new[j : j + len(block)] == block]
    return (middle, found[0]) if len(found) == 1 else None


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The longest run, in order, of lines that occur once on each side: the patience method."""
    old_counts, new_counts = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if new_counts[line] == 1}
    pairs = [(i, places[line]) for i, line in enumerate(old) if line in places and old_counts[line] == 1]
    tops: list[int] = []
    ranks = []
    for _, j in pairs:
        rank = bisect_left(tops, j)
        tops[rank : rank + 1] = [j]
        ranks.append(rank)
    run: list[tuple[int, int]] = []
    for pair, rank in zip(reversed(pairs), reversed(ranks), strict=True):
        if rank == len(tops) - 1 - len(run):
            run.append(pair)
    return run[::-1]


def _nearby_matches(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Matching lines where none is unique. A long stretch is walked, catching up at the nearest match."""
    if len(old) * len(new) <= EXHAUSTIVE_PAIRS:
        blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
        return [(i + step, j + step) for i, j, size in blocks for step in range(size)]
    skips = [(left, total - left) for total in range(1, 12) for left in range(total + 1)]
    matches, i, j = [], 0, 0
    while i < len(old) and j < len(new):
        if old[i] == new[j]:
            matches.append((i, j))
            i, j = i + 1, j + 1
        else:
            agreeing = ((a, b) for a, b in skips if old[i + a : i + a + 4] == new[j + b : j + b + 4])
            a, b = next(agreeing, (4, 4))
            i, j = i + a, j + b
    return matches


def merge(base: str, ours: str, theirs: str) -> str | None:
    """Both sides' changes to `base`. None if they change the same lines in different ways."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if base == ours else ours
    lines = split_lines(base)
    edits = {
        (start, end, "".join(side[new_start:new_end]))
        for side in (split_lines(ours), split_lines(theirs))
        for start, end, new_start, new_end in differences(lines, side)
    }
    pieces: list[str] = []
    last = (-1, 0)
    for start, end, text in sorted(edits):
        if start < last[1] or (start, end) == last:
            return None
        pieces += ["".join(lines[last[1] : start]), text]
        last = (start, end)
    return join_lines([*pieces, "".join(lines[last[1] :])])


def sole_ending(text: str) -> str:
    """The line end of a text that has just one kind, or else nothing."""
    pairs, ends = text.count("\r\n"), text.count("\n")
    return "" if not ends or 0 < pairs < ends else "\r\n" if pairs else "\n"


def join_lines(pieces: Sequence[str]) -> str:
    """Join runs of lines. A line that was last, and had no line end, gets one if it is last no more."""
    *earlier, final = [piece for piece in pieces if piece] or [""]
    ending = "\r\n" if any(piece.endswith("\r\n") for piece in pieces) else "\n"
    return "".join(piece if piece.endswith(("\n", "\r")) else piece + ending for piece in earlier) + final
