"""A conversation's calls that have not ended, with what the log is to keep of each."""

from lsp_agent.api.events import Answered, Event, Question, ToolCall, ToolResult, TurnEnd
from lsp_agent.system.json import Json
from lsp_agent.system.text import one_line

_ANSWER_CHARS = 300


class OpenRows:
    def __init__(self) -> None:
        self.calls: dict[str, ToolCall] = {}
        self._questions: dict[str, Question] = {}
        self._extras: dict[str, Json] = {}

    def hear(self, event: Event) -> None:
        match event:
            case ToolCall():
                self.calls[event.id] = event
            case ToolResult():
                self.calls.pop(event.id, None)
            case TurnEnd(aside=False):
                self.calls.clear()
            case Question():
                self._questions[event.id] = event
            case Answered():
                question = self._questions.pop(event.id, None)
                if question and question.call and event.choice != "cancelled":
                    words = f"{question.title} — {event.summary}" if question.options else event.summary
                    extras = self._extras.setdefault(question.call, {})
                    extras.setdefault("answers", []).append(one_line(words, _ANSWER_CHARS))

    def delegated(self, call_id: str, log_id: str) -> None:
        self._extras.setdefault(call_id, {})["subagent"] = log_id

    def take(self, call_id: str) -> Json:
        """More fields for its stored row: the user's `answers`, and the log of its `subagent`."""
        return self._extras.pop(call_id, {})
