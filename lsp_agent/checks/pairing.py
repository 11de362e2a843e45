"""Tells which matches of a pattern are old code: in place, moved, reformatted or slightly edited."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, islice

from lsp_agent.workspace.diff import Region, shared_start

_ALIKE = 0.6  # The share of their words that two versions of a match have in common.
_CANDIDATES = 20
_CONTEXT = 200  # Characters on each side of a match, where a line is longer.
_WORD = re.compile(r"\w+")
_NAME_OR_STRING = re.compile(r"""("[^"\n]*"|'[^'\n]*')|[^\W\d]\w*|\s+""")


@dataclass(frozen=True)
class Match:
    """Lines and columns count from 0, in characters."""

    line: int
    column: int
    end_line: int
    end_column: int
    # Most matches are on lines that did not change, and their text is never looked at.
    _source: tuple[str, int, int, bool] = field(compare=False, repr=False)  # Text, start, end, is code.

    @cached_property
    def shown(self) -> str:
        """Its first line."""
        text, start, _, _ = self._source
        return text[start - min(self.column, _CONTEXT) : start + _CONTEXT].partition("\n")[0].strip()

    @cached_property
    def subject(self) -> str:
        """The text by which it is recognised. A keyword or a piece of text says too little by itself."""
        text, start, end, is_code = self._source
        if is_code and len(self._first_words) > 1:
            return text[start:end]
        end -= end > start and text[end - 1] == "\n"
        return text[start - min(self.column, _CONTEXT) : end] + text[end : end + _CONTEXT].partition("\n")[0]

    @property
    def lead(self) -> str:
        """The first word that the pattern matched."""
        return "".join(self._first_words[:1])

    @cached_property
    def _first_words(self) -> list[str]:
        return [word[0] for word in islice(_WORD.finditer(*self._source[:3]), 2)]

    @cached_property
    def words(self) -> tuple[str, ...]:
        """A formatter changes none of these."""
        return tuple(_WORD.findall(self.subject))

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.words)


class Lines:
    def __init__(self, text: str) -> None:
        self._text = text
        self._starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]

    def matches(self, spans: Sequence[tuple[int, int]], is_code: bool) -> list[Match]:
        return [self._match(start, end, is_code) for start, end in spans]

    def _match(self, start: int, end: int, is_code: bool) -> Match:
        text, starts = self._text, self._starts
        line, last = bisect_right(starts, start) - 1, bisect_right(starts, max(start, end - 1)) - 1
        place = line, start - starts[line], last, min(end, starts[last + 1] - 1) - starts[last]
        return Match(*place, (text, start, end, is_code))


class Untouched:
    """The lines before a file's first change and after its last. Most edits leave every match there."""

    def __init__(self, before: str, after: str) -> None:
        self._head = before.rfind("\n", 0, shared_start(before, after)) + 1
        shared = shared_start(before[self._head :][::-1], after[self._head :][::-1])
        self._tail = before.find("\n", len(before) - shared) + 1 or len(before) + 1
        self._shift = len(after) - len(before)

    def holds_all(self, old: Sequence[tuple[int, int]], new: Sequence[tuple[int, int]]) -> bool:
        """Whether each match begins on those lines, in the same place in both versions."""
        return len(old) == len(new) and all(
            now == was < self._head or (was >= self._tail and now == was + self._shift)
            for (was, _), (now, _) in zip(old, new, strict=True)
        )


def pair(old: Sequence[Match], new: Sequence[Match], regions: Sequence[Region]) -> dict[int, int]:
    """For two versions of a file, which differ in those lines. Maps indexes in `old` to those in `new`."""
    pairs = _Pairs(old, new)
    old_ends, new_ends = [each.end for each in regions], [each.new_end for each in regions]

    def old_place(match: Match) -> Hashable:
        at = bisect_right(old_ends, match.line)
        return _place(match, at, regions[at].start if regions[at : at + 1] else None, old_ends)

    def new_place(match: Match) -> Hashable:
        at = bisect_right(new_ends, match.line)
        return _place(match, at, regions[at].new_start if regions[at : at + 1] else None, new_ends)

    def old_region(match: Match) -> Hashable:
        return bisect_right(old_ends, match.line), match.lead

    def new_region(match: Match) -> Hashable:
        return bisect_right(new_ends, match.line), match.lead

    pairs.by(old_place, new_place)
    pairs.by(lambda m: (old_region(m), m.words), lambda m: (new_region(m), m.words))
    pairs.moved()
    pairs.by(lambda m: (old_region(m), _shape(m)), lambda m: (new_region(m), _shape(m)))
    pairs.by(old_region, new_region, _are_alike)
    return pairs.found


def pair_moved(old: Sequence[Match], new: Sequence[Match]) -> dict[int, int]:
    """For matches that have left one place, and those that have appeared in any other."""
    pairs = _Pairs(old, new)
    pairs.moved()
    return pairs.found


def _place(match: Match, region: int, start: int | None, ends: Sequence[int]) -> Hashable:
    """The same in both versions, if the match begins on a line that did not change."""
    if start is not None and match.line >= start:
        return None
    return region, match.line - (ends[region - 1] if region else 0), match.column


def _shape(match: Match) -> str:
    """What renaming leaves as it is."""
    return _NAME_OR_STRING.sub(lambda found: found[1] or "", match.subject)


def _head(match: Match) -> Hashable:
    """Such as a function's signature."""
    return tuple(_WORD.findall(match.shown)) if match.end_line > match.line else None


def _are_alike(one: Match, other: Match) -> bool:
    return 2 * (one.counts & other.counts).total() >= _ALIKE * (len(one.words) + len(other.words))


Key = Callable[[Match], Hashable]


class _Pairs:
    def __init__(self, old: Sequence[Match], new: Sequence[Match]) -> None:
        self._old, self._new = dict(enumerate(old)), dict(enumerate(new))
        self.found: dict[int, int] = {}

    def moved(self) -> None:
        self.by(lambda match: match.words, lambda match: match.words)
        self.by(_head, _head, _are_alike)

    def by(self, old_key: Key, new_key: Key, fit: Callable[[Match, Match], bool] = lambda *_: True) -> None:
        """Pairs those that are left and have equal keys. None is no key."""
        if not (self._old and self._new):
            return
        waiting: dict[Hashable, dict[int, Match]] = defaultdict(dict)
        for at, match in self._old.items():
            waiting[old_key(match)][at] = match
        waiting.pop(None, None)
        for new_at, match in list(self._new.items()):
            candidates = waiting.get(new_key(match), {})
            nearest = islice(candidates.items(), _CANDIDATES)
            if (old_at := next((at for at, old in nearest if fit(old, match)), None)) is not None:
                del candidates[old_at], self._old[old_at], self._new[new_at]
                self.found[old_at] = new_at
