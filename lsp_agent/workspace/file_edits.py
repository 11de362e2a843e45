"""A change to a file as a chat shows it: line counts and a short diff."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from lsp_agent.api.files import FileEdit, FileStatus, TextChange
from lsp_agent.system.text import split_lines
from lsp_agent.workspace.diff import differences, shared_start
from lsp_agent.workspace.edits import hunk_lines

DIFF_LINES = 24
LINE_CHARS = 200
_CONTEXT_LINES = 2
_LEAD_CHARS = 40  # Shown before the first difference in a long line.


def file_edit(change: TextChange, most_lines: int = DIFF_LINES) -> FileEdit:
    """With `most_lines` 0 it holds none of the file's text. Binary content has no lines."""
    status: FileStatus = "created" if change.before is None else "changed"
    status = "deleted" if change.after is None else status
    before, after = change.before or "", change.after or ""
    if "\0" in before or "\0" in after:
        return FileEdit(change.path, status, 0, 0, 0, "")
    old, new = split_lines(before), split_lines(after)
    regions = differences(old, new)
    lines = hunk_lines(old, new, regions, _CONTEXT_LINES)
    shown = lines[:most_lines]
    if len(shown) < len(lines) and shown and shown[-1].startswith("@@"):
        shown.pop()
    pairs = (pair for a, b, c, d in regions for pair in zip(old[a:b], new[c:d], strict=False))
    starts: dict[str, int] = {}
    for one, other in islice(pairs, most_lines):
        if (same := shared_start(one, other)) > LINE_CHARS - _LEAD_CHARS:
            starts[f"-{one}".rstrip("\r\n")] = starts[f"+{other}".rstrip("\r\n")] = same - _LEAD_CHARS
    return FileEdit(
        change.path,
        status,
        added=sum(region.new_end - region.new_start for region in regions),
        removed=sum(region.end - region.start for region in regions),
        line=min(regions[0].new_start, max(0, len(new) - 1)) if regions else 0,
        diff="".join(_clipped(line.partition("\n")[0], starts) + "\n" for line in shown),
        omitted=len(lines) - len(shown),
    )


def whole_edit(change: TextChange) -> FileEdit:
    """With no line left out or cut short. Binary content has no diff."""
    edit = file_edit(change, most_lines=0)
    if not edit.omitted:
        return edit
    old, new = split_lines(change.before or ""), split_lines(change.after or "")
    return replace(edit, diff="".join(hunk_lines(old, new, differences(old, new))), omitted=0)


def same_changes(one: Sequence[TextChange], other: Sequence[TextChange]) -> bool:
    """Whether both remove and add the same lines in the same files, whatever text is around those."""

    def changed_lines(change: TextChange) -> object:
        old, new = split_lines(change.before or ""), split_lines(change.after or "")
        lines = [(old[a:b], new[c:d]) for a, b, c, d in differences(old, new)]
        return change.path, change.before is None, change.after is None, lines

    return list(one) == list(other) or list(map(changed_lines, one)) == list(map(changed_lines, other))


def patch_edit(path: Path, hunks: Sequence[tuple[int, int, Sequence[str]]]) -> FileEdit:
    """From a unified diff's hunks: each has its first old line, its first new line, and its marked lines."""
    lines: list[str] = []
    for start, new_start, marked in hunks:
        body = [line.rstrip("\r").replace("\n", " ") for line in marked if line[:1] in (" ", "+", "-")]
        old, new = (sum(line[0] != other for line in body) for other in "+-")
        lines += [f"@@ -{start},{old} +{new_start},{new} @@", *body]
    marks = "".join(line[0] for line in lines)
    first = hunks[0][1] - 1 + len(marks[1:]) - len(marks[1:].lstrip(" ")) if hunks else 0
    diff = "".join(_clipped(line, {}) + "\n" for line in lines[:DIFF_LINES])
    omitted = max(0, len(lines) - DIFF_LINES)
    return FileEdit(path, "changed", marks.count("+"), marks.count("-"), max(0, first), diff, omitted)


def _clipped(line: str, starts: dict[str, int]) -> str:
    mark, text = line[0], line[1:]
    if len(text) <= LINE_CHARS:
        return line
    start = starts.get(line, 0)
    end = start + LINE_CHARS
    return f"{mark}{'…' * bool(start)}{text[start:end]}{'…' * (end < len(text))}"


def line_counts(edits: Sequence[FileEdit]) -> str:
    """Lines added and removed, each with its sign. A count of zero is left out."""
    added, removed = sum(edit.added for edit in edits), sum(edit.removed for edit in edits)
    return " ".join([f"+{added}"] * bool(added) + [f"−{removed}"] * bool(removed))
