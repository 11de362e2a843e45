"""A turn as `$/progress`: what the agent is doing, and how full its window is."""

import uuid
from collections.abc import Sequence

from lsprotocol import types

from lsp_agent.api import events
from lsp_agent.api.status import OpenConversation
from lsp_agent.commands.chat_words import OUTCOMES
from lsp_agent.lsp.editor import Editor
from lsp_agent.system.coalesce import Coalesced
from lsp_agent.system.errors import UserError
from lsp_agent.system.text import one_line

THINKING = "Thinking"


def outcome_of(end: events.TurnEnd) -> str:
    return end.text if end.outcome == "error" else OUTCOMES[end.outcome] + broken_note(end)


def broken_note(end: events.TurnEnd) -> str:
    """For a line that takes the place of the warning, or that stands for it elsewhere."""
    if not end.broken:
        return ""
    count = f"{len(end.broken)} rules are" if end.broken[1:] else "a rule is"
    return f", but {count} broken ({', '.join(check.name for check in end.broken)})"


class Progress:
    def __init__(self, editor: Editor) -> None:
        self.token: str | None = None
        self._editor = editor
        self._works = bool(editor.capability("window.work_done_progress"))
        self._activity = THINKING
        self._outcome = self._last_words = OUTCOMES["done"]
        self._wanted: str | None = None
        self._shown: str | None = None
        self._sending = Coalesced(self._send, 0.1)

    def note(self, event: events.Event) -> bool:
        """Whether the event changes what there is to say."""
        before = self._activity
        match event:
            case events.ToolCall():
                self._activity = event.title
            case events.Text():
                self._activity = "Writing"
            case events.Notice(topic="retry" | "progress"):
                self._activity = event.text
            case events.Notice(level="error"):
                self._outcome = event.text
            case events.Thinking() | events.ToolResult():
                self._activity = THINKING
            case events.TurnEnd():
                self._activity = THINKING
                self._outcome = outcome_of(event)
            case events.Output():
                self._outcome = event.text
        return self._activity != before

    def update(self, status: OpenConversation, questions: Sequence[events.Question]) -> None:
        activity = f"Waiting for you: {questions[0].title}" if questions else self._activity
        meter = f"context {status.percent}%"
        wanted = None if status.state == "idle" else f"{one_line(activity, 80)} · {meter}"
        # In Helix the end of a progress replaces whatever message was showing.
        self._last_words = f"{one_line(self._outcome, 200)} · {meter}"
        if self._works and wanted != self._wanted:
            self._wanted = wanted
            self._sending.request(urgent=wanted is None or self.token is None)

    async def close(self) -> None:
        await self._sending.close()
        self._end()

    async def _send(self) -> None:
        if self.token is None and (message := self._wanted):
            token = f"lsp-agent/{uuid.uuid4()}"
            try:
                params = types.WorkDoneProgressCreateParams(token=token)
                await self._editor.request(types.WINDOW_WORK_DONE_PROGRESS_CREATE, params)
            except UserError:
                return
            self.token, self._shown = token, message
            self._notify(types.WorkDoneProgressBegin(title="Agent", message=message, cancellable=True))
        if self._wanted is None:
            self._end()
        elif self._wanted != self._shown:
            self._shown = self._wanted
            self._notify(types.WorkDoneProgressReport(message=self._wanted))

    def _end(self) -> None:
        self._notify(types.WorkDoneProgressEnd(message=self._last_words))
        self.token = None

    def _notify(self, value: object) -> None:
        if self.token:
            self._editor.notify(types.PROGRESS, types.ProgressParams(token=self.token, value=value))
