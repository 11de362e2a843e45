"""Tool calls as the client shows them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from acp import schema

from lsp_agent.acp.client import Client
from lsp_agent.acp.folders import Folder
from lsp_agent.api.events import CallKind, ToolCall, ToolResult
from lsp_agent.api.files import FileEdit, TextChange
from lsp_agent.commands.chat_words import STATES
from lsp_agent.commands.markdown import code, fenced
from lsp_agent.system.files import shown
from lsp_agent.system.text import split_lines
from lsp_agent.workspace.edits import flatten
from lsp_agent.workspace.file_edits import file_edit, line_counts
from lsp_agent.workspace.previews import output_tail

Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)
_KINDS: Mapping[CallKind, schema.ToolKind] = {
    "read": "read",
    "search": "search",
    "edit": "edit",
    "command": "execute",
    "fetch": "fetch",
    "agent": "think",
    "other": "other",
}
_LONGEST_WHOLE = 500_000  # Characters of a file that is sent whole for its diff.
_LONGEST_LIVE = 4000


@dataclass
class Row:
    call: ToolCall
    client: Client
    live: str = ""  # The end of its output, or of its subagent's words.
    plan: str = ""  # The one that it proposed.

    @property
    def kind(self) -> schema.ToolKind:
        """Zed has no way to unfold the output of an `execute` call."""
        kind = "switch_mode" if self.plan else _KINDS[self.call.kind]
        return "other" if kind == "execute" and self.client.is_zed else kind

    def title(self, summary: str = "") -> str:
        title = "↳ " * bool(self.call.parent) + self.call.title
        return self.client.title(f"{title} · {summary}" if summary else title, self.kind)

    def allowed(self) -> schema.ToolCallProgress:
        return schema.ToolCallProgress(
            tool_call_id=self.call.id, title=self.title(), kind=self.kind, status="in_progress"
        )

    def started(self, folder: Folder) -> schema.ToolCallStart:
        call = self.call
        return schema.ToolCallStart(
            tool_call_id=call.id,
            title=self.title(),
            kind=self.kind,
            status="in_progress",
            locations=[schema.ToolCallLocation(path=folder.for_client(call.path))] if call.path else None,
        )

    def went_on(self, more: str) -> schema.ToolCallProgress:
        self.live = (self.live + more)[-_LONGEST_LIVE:]
        tail = fenced(output_tail(self.live)) if self.call.kind == "command" else self.live
        return schema.ToolCallProgress(tool_call_id=self.call.id, content=[text(tail)])

    def ended(
        self, result: ToolResult, changes: Mapping[Path, TextChange], folder: Folder
    ) -> schema.ToolCallProgress:
        """`changes` are the files' whole texts, where those are still known."""
        content: list[Content] = [text(self.plan)] if self.plan else []
        for edit in result.edits:
            change = changes.get(edit.path)
            is_whole = change and edit.diff  # A private file's edit has no diff.
            content += [named(edit.path, folder)] if edit.diff and result.edits[1:] else []
            content += diff_of(change, folder) if change and is_whole else hunks_of(edit, folder)
        is_output = self.call.kind == "command" and result.state in ("done", "failed")
        if (output := result.text if is_output else result.preview).strip():
            content.append(text(fenced(output)))
        places = [
            schema.ToolCallLocation(path=folder.for_client(edit.path), line=edit.line)
            for edit in result.edits
            if edit.status != "deleted"
        ]
        return schema.ToolCallProgress(
            tool_call_id=result.id,
            title=self.title(result.summary or STATES.get(result.state, "")),
            kind=self.kind,
            status="completed" if result.state in ("done", "held") else "failed",
            content=content,
            locations=places or None,
        )


def text(markdown: str) -> Content:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=markdown))


def named(path: Path, folder: Folder, lead: str = "") -> Content:
    """Goes before each of several diffs, since a client may show no file name with a diff."""
    return text(lead + code(shown(path, folder.root)))


def diff_of(change: TextChange, folder: Folder) -> list[Content]:
    if len(change.before or "") + len(change.after or "") > 2 * _LONGEST_WHOLE:
        return hunks_of(file_edit(change, most_lines=_LONGEST_WHOLE // 100), folder)
    before = change.before and flatten(change.before)
    path = folder.for_client(change.path)
    return [schema.FileEditToolCallContent(path=path, old_text=before, new_text=flatten(change.after or ""))]


def hunks_of(edit: FileEdit, folder: Folder) -> list[Content]:
    """The changed parts of a file, each as a diff of its own."""
    path, name = folder.for_client(edit.path), code(shown(edit.path, folder.root))
    content: list[Content] = [
        schema.FileEditToolCallContent(
            path=path, old_text=None if edit.status == "created" else old, new_text=new
        )
        for old, new in _sides(edit.diff)
    ]
    if not content:
        return [text(f"{edit.status.title()} {name} {line_counts([edit])}".strip())]
    return content + ([text(f"… and {edit.omitted} more lines of {name}")] if edit.omitted else [])


def _sides(diff: str) -> Iterator[tuple[str, str]]:
    def side(lines: Sequence[str], marks: str) -> str:
        return flatten("".join(line[1:] for line in lines if line[0] in marks))

    for hunk in re.split(r"(?m)^@@.*\n", diff)[1:]:
        lines = split_lines(hunk)
        yield side(lines, " -"), side(lines, " +")
