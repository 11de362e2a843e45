"""A call's row in the chat: its title, its live output, and how it ended."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import ToolCall, ToolOutput, ToolResult
from lsp_agent.api.files import FileEdit
from lsp_agent.log.store import as_stored
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.text import head_and_tail, one_line
from lsp_agent.tools.base import Outcome, Written
from lsp_agent.tools.by_name import heading_of, tool_named
from lsp_agent.tools.facts import Facts, counted
from lsp_agent.workspace.file_edits import DIFF_LINES, file_edit, line_counts
from lsp_agent.workspace.previews import output_tail

SHOWN_RESULT = 4000  # Characters of a result that a front end gets.
TITLE_CHARS = 300
_MOST_FILES = 20
_MOST_DIFF_LINES = 2 * DIFF_LINES  # Of all the files of a call.
_QUICK_CHARS = 20_000  # A diff of less takes no longer than a thread would to start.
_TIMED = ("command", "fetch", "agent")


class CallRow:
    def __init__(self, state: AgentState, id: str, name: str, arguments: Json) -> None:
        self._state, self._id, self._name, self._arguments = state, id, name, arguments
        self._heading = heading_of(name, arguments, state.root)
        self.is_shown = False
        self.output = ""  # The end of its live output.
        self._written: list[Written] = []
        self._edits: list[FileEdit] | None = None
        self._own: Outcome | None = None  # As the tool gave it, before any hook.
        self._seconds: float | None = None

    @property
    def call(self) -> ToolCall:
        heading = self._heading
        title = one_line(heading.title, TITLE_CHARS)
        return ToolCall(self._id, self._name, title, self._state.role.parent, heading.kind, heading.path)

    def prepared(self, title: str, arguments: Json) -> None:
        self._arguments = arguments
        self._heading = replace(heading_of(self._name, arguments, self._state.root), title=title)
        self.show()

    def show(self) -> None:
        if not self.is_shown:
            self.is_shown = True
            self._state.session.emit(self.call)

    def end(self, result: ToolResult) -> None:
        self.show()
        if not self._state.environment.background.has_call(self._id):  # That shows as running until it ends.
            self._state.session.emit(result)

    def progress(self, text: str) -> None:
        self.output = (self.output + text)[-SHOWN_RESULT:]
        self._state.session.emit(ToolOutput(self._id, text))

    def wrote(self, file: Written) -> None:
        self._written.append(file)

    def ran(self, outcome: Outcome, seconds: float) -> None:
        self._own, self._seconds = outcome, seconds

    async def settle(self, hooks_ran: bool) -> None:
        """Works out the diffs. A hook may have formatted the files since they were written."""
        for at, file in enumerate(self._written if hooks_ran else ()):
            if file.change.after is not None and not file.moved:
                with suppress(UserError, OSError):
                    text = await self._state.checkout.workspace.read(file.change.path)
                    self._written[at] = replace(file, change=replace(file.change, after=text))
        changes = (file.change for file in self._written)
        if sum(len(each.before or "") + len(each.after or "") for each in changes) > _QUICK_CHARS:
            self._edits = await asyncio.to_thread(edits_of, self._written)

    def result(self, outcome: Outcome | None, text: str, failed: bool) -> ToolResult:
        """`outcome` is None after a cancel, and lacks the notes for the model that `text` has."""
        edits = edits_of(self._written) if self._edits is None else self._edits
        seconds = self._seconds if self._heading.kind in _TIMED else None
        return result_of(self._id, text, failed, self._facts(outcome, failed), edits, seconds)

    def _facts(self, outcome: Outcome | None, failed: bool) -> Facts:
        if outcome is None:
            return Facts("cancelled", "cancelled", output_tail(self.output))
        own, tool = self._own or outcome, tool_named(self._name)
        facts = own.facts or tool.facts(self._arguments, own.text, own.is_error)
        if failed and facts.state == "done" and own.is_error:  # A check takes any exit code for a failure.
            facts = replace(facts, state="failed")
        if outcome.text != own.text and facts.preview:  # What a hook took out stays out.
            facts = replace(facts, preview=tool.facts(self._arguments, outcome.text, failed).preview)
        return facts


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
