"""Changes to text that leave every other character, line ends included, as it was."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

from lsp_agent.api.files import TextChange
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.text import split_lines
from lsp_agent.workspace.closest_text import closest_place, excerpt
from lsp_agent.workspace.diff import Region, differences, shared_start
from lsp_agent.workspace.loose_match import Unclear, loose_edit, loose_matches

LINE_END = re.compile(r"\r\n|\r|\n")
CONTEXT_LINES = 3
MATCHES_NAMED = 10


class NotFound(UserError):
    """The old text is nowhere exactly."""


class Replacement(NamedTuple):
    """Replace `old[start:end]` with `text`."""

    start: int
    end: int
    text: str


def flatten(text: str) -> str:
    """The text with every line end as `\\n`."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def replace(text: str, old: str, new: str, replace_all: bool = False) -> str:
    """Replace the one match of `old`, or all of them. Any line end matches any other."""
    if not old:
        raise UserError("old_string is empty. Give the text to replace, or use Write for the whole file.")
    if old == new:
        raise UserError("old_string and new_string are the same, so there is nothing to change.")
    flat, wanted = flatten(text), flatten(old)
    if replace_all:
        starts = list(_find(flat, wanted, step=len(wanted)))
    else:
        starts = list(islice(_find(flat, wanted, step=1), MATCHES_NAMED + 1))
    if not starts:
        raise NotFound("old_string was not found.")
    if len(starts) > 1 and not replace_all:
        lines = ", ".join(str(flat.count("\n", 0, start) + 1) for start in starts[:MATCHES_NAMED])
        count = len(starts) if len(starts) <= MATCHES_NAMED else f"over {MATCHES_NAMED}"
        raise UserError(
            f"old_string has {count} matches (lines {lines}). "
            "Include more of the lines around it, or set replace_all."
        )
    if flatten(new) == wanted:  # The line ends are themselves what is being changed.
        return _splice(text, starts, len(wanted), new, adapt=False)
    if "\r" not in text:
        return text.replace(wanted, new.replace("\r\n", "\n"))
    return _splice(text, starts, len(wanted), new, adapt=True)


def replace_loosely(text: str, old: str, new: str) -> tuple[str, int]:
    """For a text that `replace` did not find: the result, and the line of the match.

    The error for a miss quotes the file.
    """
    flat, wanted = flatten(text), flatten(old)
    spans = loose_matches(flat, wanted)
    lines = [flat.count("\n", 0, start) + 1 for start, _ in spans[:MATCHES_NAMED]]
    why = ""
    if len(spans) == 1:
        try:
            start, end, merged = loose_edit(flat, spans[0], wanted, flatten(new))
            return _splice(text, [start], end - start, merged, adapt=True), lines[0]
        except Unclear as error:
            why = f" {error}"
    elif spans:
        why = f" With other white space or quotes, it is at lines {', '.join(map(str, lines))}."
    if (place := spans[0][0] if spans else closest_place(flat, wanted)) is None:
        raise UserError(
            "old_string was not found. Read the file again: it may have changed. Leave out the line numbers."
        )
    raise UserError(f"old_string was not found.{why} The closest text:\n{excerpt(flat, place, wanted)}")


def _find(text: str, wanted: str, step: int) -> Iterator[int]:
    start = text.find(wanted)
    while start >= 0:
        yield start
        start = text.find(wanted, start + step)


def _splice(text: str, flat_starts: Sequence[int], length: int, new: str, adapt: bool) -> str:
    pairs = [match.start() - count for count, match in enumerate(re.finditer("\r\n", text))]
    usual = _usual_ending(text)
    pieces, done = [], 0
    for flat_start in flat_starts:
        start, end = (at + bisect_left(pairs, at) for at in (flat_start, flat_start + length))
        following = LINE_END.search(text, end) if "\n" in new else None
        ending = following.group() if following else usual
        pieces += [text[done:start], keep_line_ends(text[start:end], new, ending) if adapt else new]
        done = end
    return "".join(pieces) + text[done:]


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _usual_ending(text: str) -> str:
    pairs = text.count("\r\n")
    counts = {"\n": text.count("\n") - pairs, "\r\n": pairs, "\r": text.count("\r") - pairs}
    return max(counts, key=counts.__getitem__)


def keep_line_ends(old: str, new: str, otherwise: str | None = None) -> str:
    """`new`, where each line ends as the line of `old` that it keeps or replaces."""
    if not LINE_END.search(old):
        return new.replace("\r\n", "\n").replace("\n", otherwise) if otherwise else new
    if "\r" not in old:
        return new.replace("\r\n", "\n")
    old_lines, new_lines = split_lines(old), split_lines(new)
    endings = [ending for line in old_lines if (ending := _ending(line))]
    sources: list[int] = []
    done = 0
    for start, end, new_start, new_end in differences(bare(old_lines), bare(new_lines)):
        sources += range(done, start)
        sources += (max(0, min(start + step, end - 1)) for step in range(new_end - new_start))
        done = end
    sources += range(done, len(old_lines))
    return "".join(
        line.rstrip("\r\n") + endings[min(source, len(endings) - 1)] if line.endswith("\n") else line
        for line, source in zip(new_lines, sources, strict=True)
    )


def bare(lines: Sequence[str]) -> list[str]:
    """Lines without their ends."""
    return [line.rstrip("\r\n") for line in lines]


def minimal_edits(old: str, new: str) -> list[Replacement]:
    """Small spans, in order, that turn `old` into `new`. None begins or ends inside a CRLF."""
    old_lines, new_lines = split_lines(old), split_lines(new)
    offsets = [0, *accumulate(map(len, old_lines))]
    spans = []
    for start, end, new_start, new_end in differences(old_lines, new_lines):
        removed, added = "".join(old_lines[start:end]), "".join(new_lines[new_start:new_end])
        head = shared_start(removed, added)
        if _splits_pair(removed, head) or _splits_pair(added, head):
            head -= 1
        tail = shared_start(removed[head:][::-1], added[head:][::-1])
        if _splits_pair(removed, len(removed) - tail) or _splits_pair(added, len(added) - tail):
            tail -= 1
        spans.append(Replacement(offsets[start] + head, offsets[end] - tail, added[head : len(added) - tail]))
    return spans


def _splits_pair(text: str, at: int) -> bool:
    return at > 0 and text[at - 1 : at + 1] == "\r\n"


def unified_diff(change: TextChange, root: Path) -> str:
    """The change as a diff to read. Line ends are all shown as `\\n`."""
    old, new = split_lines(change.before or ""), split_lines(change.after or "")
    name = shown(change.path, root)
    inside = change.path.is_relative_to(root)
    header = [
        f"--- {'/dev/null' if change.before is None else 'a/' * inside + name}\n",
        f"+++ {'/dev/null' if change.after is None else 'b/' * inside + name}\n",
    ]
    return "".join([*header, *hunk_lines(old, new, differences(old, new))])


def hunk_lines(
    old: Sequence[str], new: Sequence[str], regions: Sequence[Region], context: int = CONTEXT_LINES
) -> list[str]:
    """The body of a unified diff. A "No newline" remark is part of the line that it follows."""
    out: list[str] = []
    groups: list[list[Region]] = []
    for region in regions:
        if not groups or region.start - groups[-1][-1].end > 2 * context:
            groups.append([])
        groups[-1].append(region)
    for group in groups:
        first, last = group[0], group[-1]
        lead, trail = min(context, first.start), min(context, len(old) - last.end)
        out.append(
            f"@@ -{_extent(first.start - lead, last.end + trail)}"
            f" +{_extent(first.new_start - lead, last.new_end + trail)} @@\n"
        )
        done = first.start - lead
        for start, end, new_start, new_end in group:
            out += _marked(" ", old[done:start]) + _marked("-", old[start:end])
            out += _marked("+", new[new_start:new_end])
            done = end
        out += _marked(" ", old[done : done + trail])
    return out


def _extent(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: Sequence[str]) -> list[str]:
    return [
        mark + text + ("\n\\ No newline at end of file\n" if text == line else "\n")
        for line, text in zip(lines, bare(lines), strict=True)
    ]
