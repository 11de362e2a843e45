"""A call's row in the chat: its title, its live output, and how it ended."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from lsp_agent.agent.row_results import SHOWN_RESULT, edits_of, result_of
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import ToolCall, ToolOutput, ToolResult
from lsp_agent.api.files import FileEdit
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.text import one_line
from lsp_agent.tools.base import Outcome, Written
from lsp_agent.tools.by_name import heading_of, tool_named
from lsp_agent.tools.facts import Facts
from lsp_agent.workspace.previews import output_tail

TITLE_CHARS = 300
_QUICK_CHARS = 20_000  # A diff of less takes no longer than a thread would to start.


class CallRow:
    def __init__(self, state: AgentState, id: str, name: str, arguments: Json) -> None:
        self._state, self._id, self._name, self._arguments = state, id, name, arguments
        self._heading = heading_of(name, arguments, state.root)
        self._tool = tool_named(name)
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
        facts = self._facts(outcome, failed)
        seconds = self._seconds if self._tool.is_timed and not facts.goes_on else None
        return result_of(self._id, text, failed, facts, edits, seconds)

    def _facts(self, outcome: Outcome | None, failed: bool) -> Facts:
        if outcome is None:
            return Facts("cancelled", "cancelled", output_tail(self.output))
        own, tool = self._own or outcome, self._tool
        facts = own.facts or tool.facts(self._arguments, own.text, own.is_error)
        if failed and facts.state == "done" and own.is_error:  # A check takes any exit code for a failure.
            facts = replace(facts, state="failed")
        if outcome.text != own.text and facts.preview:  # What a hook took out stays out.
            facts = replace(facts, preview=tool.facts(self._arguments, outcome.text, failed).preview)
        return facts
