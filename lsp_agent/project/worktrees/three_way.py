"""Merges the versions of one file. `ours` is the user's checkout, and `theirs` the worktree."""

import codecs
import re
import stat
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from lsp_agent.system.text import split_lines
from lsp_agent.workspace.contents import Stored
from lsp_agent.workspace.diff import Region, differences, join_lines, merge, sole_ending

T = TypeVar("T")
Version = Stored | None  # None is no file.

ALIKE = 0.5  # The `similarity` from which two files count as one.
NEARBY_LINES = 50  # How far apart two diffs may place one and the same insertion.
_BOMS = {codecs.BOM_UTF8: "", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_EXECUTABLE = 0o111


class Conflicting(Exception):
    """Its message says why."""


@dataclass(frozen=True)
class Text:
    """A file's lines apart from how they are saved. A character is a byte, so no encoding is guessed."""

    body: str
    ending: str  # Empty if it has no line ends, or both kinds.
    bom: bytes

    @classmethod
    def of(cls, version: Version) -> "Text | None":
        if version is None or version.is_link:
            return None
        bom = next(filter(version.data.startswith, _BOMS), b"")
        data = version.data[len(bom) :]
        try:
            body = (data.decode(_BOMS[bom]).encode() if _BOMS.get(bom) else data).decode("latin-1")
        except UnicodeError:
            return None
        ending = sole_ending(body)
        return None if "\0" in body else cls(body.replace(ending or "\n", "\n"), ending, bom)

    def data(self) -> bytes:
        data = (re.sub(r"\r?\n", self.ending, self.body) if self.ending else self.body).encode("latin-1")
        encoding = _BOMS.get(self.bom)
        return self.bom + (data.decode(errors="replace").encode(encoding) if encoding else data)


def same(one: Version, other: Version) -> bool:
    """As git sees it: of the mode, only the kind and the executable bit count."""
    if one is None or other is None:
        return one is other
    return _same_data(one, other) and _runs(one) == _runs(other)


def merged(base: Version, ours: Version, theirs: Version) -> Version:
    """Raises `Conflicting`."""
    if same(base, theirs) or same(ours, theirs):
        return ours
    if base is None:
        if ours is None:
            return theirs
        if _same_text(ours, theirs):
            return ours
        raise Conflicting("both created it")
    if ours is None:
        raise Conflicting("you deleted it, and the worktree changed it")
    if theirs is None:
        if _same_text(base, ours):
            return None
        raise Conflicting("you changed it, and the worktree deleted it")
    runs = _changed(_runs(base), _runs(ours), _runs(theirs))
    if _same_data(base, theirs) or _same_data(ours, theirs):
        return _with_bit(ours, runs)
    if _same_data(base, ours):
        return _with_bit(replace(ours, data=theirs.data), runs) if ours.is_link == theirs.is_link else theirs
    old, left, right = Text.of(base), Text.of(ours), Text.of(theirs)
    if not (old and left and right):
        raise Conflicting("both changed it, and it is not text")
    if (body := merge(old.body, left.body, right.body)) is None:
        raise Conflicting("both changed the same lines")
    text = Text(body, _changed(old.ending, left.ending, right.ending), _changed(old.bom, left.bom, right.bom))
    return _with_bit(replace(ours, data=text.data()), runs)


def base_after(base: Version, taken: Version, ours: Version, taken_back: bool = False) -> Version:
    """The base once a merge has taken a version: with those of its changes that the user still has.

    What they reverted or rewound stays out of the base, so it counts as unmerged and comes again.
    A place that is now like neither version was merged and then edited, unless the file was `taken_back`.
    """
    if taken is None:
        return None if ours is None else base
    if ours is None:
        return base if base is None or taken_back else taken
    if same(base, ours):
        return base
    if base is None:
        return None if taken_back and not same(ours, taken) and similarity(ours, taken) < ALIKE else taken
    runs = _runs(taken) if _runs(ours) == _runs(taken) else _runs(base)
    old, new, now = Text.of(base), Text.of(taken), Text.of(ours)
    if not (old and new and now):
        is_there = _same_data(taken, ours) or not (taken_back or _same_data(base, ours))
        return _with_bit(taken if is_there else base, runs)
    body = _still_there(split_lines(old.body), split_lines(new.body), split_lines(now.body), taken_back)
    bom = new.bom if now.bom == new.bom else old.bom
    ending = new.ending if now.ending == new.ending or not old.ending else old.ending
    return _with_bit(replace(taken, data=Text(body, ending, bom).data()), runs)


def similarity(one: Stored, other: Stored) -> float:
    """From 0 to 1: how much of the longer one's text is in lines that they share."""
    if _same_data(one, other):
        return 1.0 if one.data else 0.0
    if not (left := Text.of(one)) or not (right := Text.of(other)):
        return 0.0
    shared = Counter(split_lines(left.body)) & Counter(split_lines(right.body))
    return sum(len(line) * count for line, count in shared.items()) / max(len(left.body), len(right.body), 1)


def _still_there(old: list[str], new: list[str], now: list[str], strict: bool) -> str:
    """`old` with each change of `new` that does not lead away from `now` or, if `strict`, is whole in it."""
    if now in (old, new):
        return "".join(now)
    edits = differences(old, now)
    exact = {(edit.start, edit.end): now[edit.new_start : edit.new_end] for edit in edits}
    distance = _distance(old, now, edits)

    def is_there(start: int, end: int, lines: list[str]) -> bool:
        if exact.get((start, end)) == lines:
            return True
        if not any(edit.start - NEARBY_LINES <= end and start <= edit.end + NEARBY_LINES for edit in edits):
            return False
        with_it = [*old[:start], *lines, *old[end:]]
        gain = distance - _distance(with_it, now, differences(with_it, now))
        return gain >= (_distance(old, lines, [Region(start, end, 0, len(lines))]) if strict else 0)

    pieces, done = [], 0
    for start, end, new_start, new_end in differences(old, new):
        if is_there(start, end, lines := new[new_start:new_end]):
            pieces += ["".join(old[done:start]), "".join(lines)]
            done = end
    return join_lines([*pieces, "".join(old[done:])])


def _distance(old: Sequence[str], new: Sequence[str], regions: Sequence[Region]) -> int:
    """How many words and other characters differ."""
    total = 0
    for start, end, new_start, new_end in regions:
        words = Counter(re.findall(r"\w+|\W", "".join(old[start:end])))
        words.subtract(re.findall(r"\w+|\W", "".join(new[new_start:new_end])))
        total += max(1, sum(map(abs, words.values())))
    return total


def _changed(base: T, ours: T, theirs: T) -> T:
    return theirs if ours == base else ours


def _same_data(one: Stored, other: Stored) -> bool:
    return (one.data, one.is_link) == (other.data, other.is_link)


def _same_text(one: Stored, other: Version) -> bool:
    """But for line ends, which git may convert in one checkout and not in the other."""
    left, right = Text.of(one), Text.of(other)
    return bool(other and (_same_data(one, other) or (left and right and left.body == right.body)))


def _runs(version: Stored) -> bool:
    return bool(version.mode & stat.S_IXUSR) and not version.is_link


def _with_bit(version: Stored, runs: bool) -> Stored:
    if version.is_link or _runs(version) == runs:
        return version
    readers = (version.mode >> 2) & _EXECUTABLE
    return replace(version, mode=version.mode | readers if runs else version.mode & ~_EXECUTABLE)
