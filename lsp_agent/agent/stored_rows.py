"""A call's row as the log keeps it: only what differs from the defaults."""

from dataclasses import replace
from pathlib import Path

from lsp_agent.agent.row_results import SHOWN_RESULT
from lsp_agent.api.events import ToolCall, ToolResult
from lsp_agent.api.files import FileEdit
from lsp_agent.log.entries import Result, Row
from lsp_agent.system.json import Json
from lsp_agent.system.text import head_and_tail

_PLAIN = vars(ToolResult("", ""))
_SHORT_ANSWER = 30
_IN_ENTRY = ("id", "text", "is_error", "edits")


def stored(call: ToolCall, result: ToolResult, title: str) -> Json:
    """`title` is the entry's own."""
    row: Json = {"kind": call.kind}
    row |= {key: v for key, v in vars(result).items() if key not in _IN_ENTRY and v != _PLAIN[key]}
    if call.title != title:
        row["title"] = call.title
    if call.path:
        row["path"] = str(call.path)
    if result.edits:
        row["edits"] = [vars(edit) | {"path": str(edit.path)} for edit in result.edits]
    return row


def restored(entry: Result | Row, parent: str | None = None) -> tuple[ToolCall, ToolResult]:
    row = entry.row
    path = Path(row["path"]) if "path" in row else None
    edits = tuple(FileEdit(**edit | {"path": Path(edit["path"])}) for edit in row.get("edits", ()))
    call = ToolCall(entry.call_id, entry.tool, row.get("title", entry.title), parent, row["kind"], path)
    result = ToolResult(entry.call_id, head_and_tail(entry.text, SHOWN_RESULT), entry.is_error, edits=edits)
    result = replace(result, **{key: row[key] for key in _PLAIN if key in row and key not in _IN_ENTRY})
    return call, _with_answers(result, row["answers"]) if "answers" in row else result


def _with_answers(result: ToolResult, answers: list[str]) -> ToolResult:
    """A replay has no questions, so the row says how they were answered."""
    if len(answers) > 1 or len(answers[0]) > _SHORT_ANSWER:
        return replace(result, preview="\n".join(filter(None, [*answers, result.preview])))
    own = "" if result.state == "denied" and not result.preview else result.summary
    return replace(result, summary=" · ".join(filter(None, [own, answers[0]])))


def row_entry(call: ToolCall, result: ToolResult, extras: Json) -> Row:
    """Of the output it keeps only the preview."""
    row = stored(call, result, call.title) | extras
    return Row(result.preview, call.id, call.name, call.title, result.is_error, row)


def without_diffs(result: ToolResult) -> ToolResult:
    edits = (replace(edit, diff="", omitted=edit.omitted + edit.diff.count("\n")) for edit in result.edits)
    return replace(result, edits=tuple(edits))
