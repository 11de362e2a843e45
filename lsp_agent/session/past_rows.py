"""The row of a call that was stored without one: by an older version, or by Claude Code."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lsp_agent.agent.call_row import TITLE_CHARS
from lsp_agent.agent.row_results import result_of
from lsp_agent.api.events import ToolCall, ToolResult
from lsp_agent.api.files import FileEdit, TextChange
from lsp_agent.log.entries import Result
from lsp_agent.system.json import Json
from lsp_agent.system.text import one_line
from lsp_agent.tools.by_name import heading_of, tool_named
from lsp_agent.tools.facts import Facts
from lsp_agent.workspace.file_edits import file_edit

CALLED_WITH = "Called with "  # Begins the result of an imported call to a tool that we lack.
# How such errors begin. These words are in old logs, so they stay when today's messages change.
_ERRORS = {
    r"The user (denied|rejected|declined|keeps the check|doesn't want to)": Facts("denied", "denied by you"),
    r"A \w+ hook (blocked|denied)|PreToolUse:": Facts("denied", "denied by a hook"),
    r"Refused\. ": Facts("denied", "denied by a check"),
    r"Permission (denied[.,]|to use )|The permission tool": Facts("denied", "denied"),
    r"Cancelled by the user|\[Request interrupted": Facts("cancelled", "cancelled"),
    r"The program was interrupted|The transcript holds no result": Facts("cancelled", "interrupted"),
    r"Nothing was changed yet\. ": Facts("held", "must read the instructions first"),
    r"File has (not been read|been modified since)|You have (not read|read only part)"
    r"|\S+ (exists and you have not read|has changed since you read|is private, and you have not)": Facts(
        "held", "must read the file first"
    ),
    r"Bad arguments for |InputValidationError": Facts("failed", "invalid arguments"),
}


def past_row(
    entry: Result,
    arguments: Json | None,
    root: Path,
    parent: str | None = None,
    edits: Sequence[FileEdit] = (),
) -> tuple[ToolCall, ToolResult]:
    """`arguments` is None if the call is not at hand."""
    text, tool = entry.text, tool_named(entry.tool)
    if entry.as_text:
        called, _, text = text.partition("\n\n")
        with suppress(ValueError):
            arguments = json.loads(called.removeprefix(CALLED_WITH))
    text, arguments = re.sub("</?tool_use_error>", "", text), arguments or {}
    heading, title = heading_of(entry.tool, arguments, root), entry.title
    if title == entry.tool or (title.startswith(entry.tool) and not heading.title.startswith(entry.tool)):
        title = one_line(heading.title, TITLE_CHARS)
    known = (facts for start, facts in _ERRORS.items() if entry.is_error and re.match(start, text))
    facts = next(known, None) or tool.facts(arguments, text, entry.is_error)
    if heading.path and not (edits or entry.is_error) and (texts := tool.change_in(arguments, text)):
        edits = [replace(file_edit(TextChange(heading.path, *texts), 0), line=0, omitted=0)]
    call = ToolCall(entry.call_id, entry.tool, title, parent, heading.kind, heading.path)
    return call, result_of(entry.call_id, entry.text, entry.is_error, facts, edits)
