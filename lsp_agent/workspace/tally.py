"""Counts the files and lines that a series of changes touched."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lsp_agent.api.files import TextChange
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.contents import ContentStore, FileChange, text_of
from lsp_agent.workspace.edits import flatten
from lsp_agent.workspace.file_edits import file_edit, line_counts

# Past these, lines are not counted, so that the end of a turn does not wait for it.
MOST_FILES = 500
MOST_CHARS = 5_000_000


def tally(changes: Iterable[FileChange], store: ContentStore) -> str:
    """The number of files and of lines in words, or nothing if every file ends as it began. Blocks."""
    files = _net(change for change in changes if not (change.lost or change.ignored))
    if not files:
        return ""
    words = f"{len(files):,} file{'s' * (len(files) != 1)}"
    with suppress(UserError):  # A content is no longer stored.
        if len(files) <= MOST_FILES and (lines := _lines((e for own in files for e in own), store)):
            return f"{words}, {lines}"
    return words


def _net(changes: Iterable[FileChange]) -> list[list[FileChange]]:
    """Each changed file's changes. Two are joined unless somebody else changed the file between them."""
    files: dict[str, list[FileChange]] = {}
    origins: dict[str, str] = {}
    for change in changes:
        own = files.setdefault(change.path, [])
        if change.moved_from:
            own += files.pop(change.moved_from, [])
            origins[change.path] = origins.pop(change.moved_from, change.moved_from)
        elif own and own[-1].after == change.before:
            own[-1] = replace(own[-1], after=change.after)
        else:
            own.append(change)
    real = {path: [each for each in own if each.before != each.after] for path, own in files.items()}
    return [own for path, own in real.items() if own or origins.get(path, path) != path]


def _lines(changes: Iterable[FileChange], store: ContentStore) -> str:
    edits, chars = [], 0
    for change in changes:
        before, after = (text_of(store.get(id)) or "" for id in (change.before, change.after))
        if (chars := chars + len(before) + len(after)) > MOST_CHARS:
            return ""
        # A buffer's text may have other line ends than the bytes that were stored of its file.
        edits.append(file_edit(TextChange(Path(change.path), flatten(before), flatten(after)), most_lines=0))
    return line_counts(edits)
