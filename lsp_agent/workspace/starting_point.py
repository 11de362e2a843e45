"""What a file would hold had only git acted on it. A command's own change goes from there."""

from collections.abc import Sequence
from typing import NamedTuple

from lsp_agent.system.text import split_lines
from lsp_agent.workspace.contents import Content, Stored, encoded_like, same_bytes, text_of
from lsp_agent.workspace.diff import differences, join_lines, merge
from lsp_agent.workspace.edits import bare, keep_line_ends, minimal_edits
from lsp_agent.workspace.repository import Blob

Versions = tuple[Content, Content]  # Git changed a file from the one to the other.


class Start(NamedTuple):
    content: Content
    conflict: bool = False  # Some lines could not be told apart from what git brought, and stay with it.


def after_moves(
    before: Content, after: Content, moves: Sequence[Versions], *, uncommitted: bool, unsure: bool
) -> Start:
    """In a conflict, what arrived wins. With `unsure`, `HEAD` may have moved and left the file alone."""
    state, conflict = before, False
    for old, new in moves:
        start = _applied(state, old, new)
        # What `old` has beyond the state, the command itself has committed.
        conflict |= start.conflict and (uncommitted or _took_lines(state, old, after))
        state = start.content
    if conflict and _equal(before, after):
        return Start(after)
    if conflict and _gained_markers(before, after):
        return Start(after, True)
    if _equal(state, after):
        return Start(after, conflict)
    if unsure and not _equal(after, moves[-1][1]) and _distance(before, after) < _distance(state, after):
        return Start(before)
    return Start(state, conflict)


def after_offers(state: Content, after: Content, offers: Sequence[Versions]) -> Start:
    """With those applied that the file shows signs of: the best fit first, as stashes are often alike."""
    left = list(offers)
    while not _equal(state, after):
        tried = [(offer, _applied(state, *offer)) for offer in left]
        clean = [(offer, start.content) for offer, start in tried if not start.conflict]
        best = min(clean, key=lambda each: _distance(each[1], after), default=None)
        if best is None or _distance(best[1], after) >= _distance(state, after):
            conflicting = (offer for offer, start in tried if start.conflict)
            if any(
                _gained_markers(state, after) or _took_lines(state, new, after, old)
                for old, new in conflicting
            ):
                return Start(after, True)
            return Start(state)
        left.remove(best[0])
        state = best[1]
    return Start(after if len(left) < len(offers) else state)


def mode_of(blob: Blob, file: Content) -> int:
    """Git knows only whether a file is a link, and whether it can be run."""
    made = Stored(b"", blob.mode)
    if isinstance(file, Stored) and file.is_link == made.is_link and not (file.mode ^ blob.mode) & 0o100:
        return file.mode
    return blob.mode


def _applied(state: Content, old: Content, new: Content) -> Start:
    if _equal(state, old) or _equal(state, new):
        return Start(new)
    base, mine, theirs = text_of(old), text_of(state), text_of(new)
    if base is None or mine is None or theirs is None:
        return Start(new, True)
    base, theirs = keep_line_ends(mine, base), keep_line_ends(mine, theirs)
    if (merged := merge(base, mine, theirs)) is not None:
        return Start(encoded_like(state, merged))
    merged = merge(base, _clear_of(base, mine, theirs), theirs)
    return Start(new if merged is None else encoded_like(state, merged), True)


def _clear_of(base: str, mine: str, theirs: str) -> str:
    """`mine`, without the changes to lines that `theirs` changes too."""
    lines, own = split_lines(base), split_lines(mine)
    taken = [(region.start, region.end) for region in differences(lines, split_lines(theirs))]
    pieces, done = [], 0
    for start, end, new_start, new_end in differences(lines, own):
        if not any((start < last and first < end) or (start, end) == (first, last) for first, last in taken):
            pieces += ["".join(lines[done:start]), "".join(own[new_start:new_end])]
            done = end
    return join_lines([*pieces, "".join(lines[done:])])


def _lines(content: Content) -> set[str]:
    return {line.strip() for line in bare(split_lines(text_of(content) or ""))}


def _took_lines(state: Content, source: Content, after: Content, base: Content = None) -> bool:
    """Whether `after` has text that is new in `source`."""
    if text_of(after) is None:
        return after is not None and _equal(source, after)
    return bool((_lines(source) - _lines(state) - _lines(base) - {""}) & _lines(after))


def _gained_markers(before: Content, after: Content) -> bool:
    old, new = (f"\n{text_of(content)}".count("\n<<<<<<< ") for content in (before, after))
    return new > old


def _equal(one: Content, other: Content) -> bool:
    return one == other or same_bytes(one, other)


def _distance(one: Content, other: Content) -> int:
    old, new = text_of(one), text_of(other)
    if old is None or new is None:
        return 0 if _equal(one, other) else 1 << 40
    return sum(span.end - span.start + len(span.text) for span in minimal_edits(old, new))
