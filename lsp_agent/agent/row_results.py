"""The event that ends a call's row, from the facts of the call."""

from collections.abc import Sequence
from dataclasses import replace

from lsp_agent.api.events import ToolResult
from lsp_agent.api.files import FileEdit
from lsp_agent.log.store import as_stored
from lsp_agent.system.text import head_and_tail
from lsp_agent.tools.base import Written
from lsp_agent.tools.facts import Facts, counted
from lsp_agent.workspace.file_edits import DIFF_LINES, file_edit, line_counts

SHOWN_RESULT = 4000  # Characters of a result that a front end gets.
_MOST_FILES = 20
_MOST_DIFF_LINES = 2 * DIFF_LINES  # Of all the files of a call.


def edits_of(files: Sequence[Written]) -> list[FileEdit]:
    edits, room = [], _MOST_DIFF_LINES
    for file in files:
        edit = file_edit(file.change, 0 if file.private or room < 4 else min(room, DIFF_LINES))
        edits.append(replace(edit, status="moved") if file.moved else edit)
        room -= edit.diff.count("\n")
    return edits


def result_of(
    id: str,
    text: str,
    failed: bool,
    facts: Facts,
    edits: Sequence[FileEdit] = (),
    seconds: float | None = None,
) -> ToolResult:
    seconds = None if seconds is None else round(seconds, 2)
    files = ", ".join(filter(None, [counted(len(edits), "file") * (len(edits) > 1), line_counts(edits)]))
    took = "" if seconds is None else _duration(seconds)
    return ToolResult(
        id,
        head_and_tail(text, SHOWN_RESULT),
        failed,
        facts.state,
        " · ".join(filter(None, [facts.summary, files, took])),
        as_stored(facts.preview),  # Without the user's key.
        tuple(edits[:_MOST_FILES]),
        facts.exit_code,
        seconds,
    )


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"
