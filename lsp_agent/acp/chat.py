"""A conversation's events as the messages and tool calls of the client's chat."""

from collections.abc import Callable
from pathlib import Path

from acp import schema

from lsp_agent.acp.client import Client
from lsp_agent.acp.folders import Folder
from lsp_agent.acp.outbox import Update
from lsp_agent.acp.rows import Row
from lsp_agent.api import events
from lsp_agent.api.files import TextChange
from lsp_agent.commands.chat_words import offer_list, turn_note
from lsp_agent.commands.markdown import code, fenced
from lsp_agent.system.files import shown

_MOST_CHANGES = 50


class Chat:
    def __init__(self, client: Client, folder: Folder, send: Callable[[Update], None]) -> None:
        self.rows: dict[str, Row] = {}  # The calls that have not ended.
        self._client = client
        self._folder = folder
        self._send = send
        self._changes: dict[Path, TextChange] = {}
        self._last = ""  # What the open message ends in: "reply", "note", or nothing.

    def show(self, event: events.Event) -> None:
        match event:
            case events.Text(parent=None) if event.text:
                self._say(event.text, "reply")
            case events.Text() if row := self.rows.get(event.parent or ""):
                self._send(row.went_on(event.text))
            case events.Thinking(parent=None) if event.text:
                self._apart(schema.AgentThoughtChunk(content=schema.TextContentBlock(text=event.text)))
            case events.ToolCall():
                self.rows[event.id] = Row(event, self._client)
                self._apart(self.rows[event.id].started(self._folder))
            case events.ToolOutput() if row := self.rows.get(event.id):
                self._send(row.went_on(event.text))
            case events.ToolResult() if row := self.rows.pop(event.id, None):
                self._send(row.ended(event, self._changes, self._folder))
                for edit in event.edits:
                    self._changes.pop(edit.path, None)
            case events.Notice() if event.topic != "progress" or event.level != "info":
                quoted = self._client.literal(event.text).replace("\n", "  \n> ")
                self.note(f"> {quoted}{offer_list(event.offers)}")
            case events.Output() if not (event.command == "plan" and self._shows_plan()):
                self.note(event.text + offer_list(event.offers))
            case events.TurnEnd() | events.PastTurn():
                self.note(turn_note(event))
            case events.Draft():
                self.note(f"The prompt that was taken back:\n\n{fenced(event.text)}")
            case events.Open():
                self.note(f"Open [{code(shown(event.path, self._folder.root))}](<{event.path.as_uri()}>).")
            case events.Browse():
                self.note(f"Open <{event.url}>.")

    def replay(self, event: events.Event) -> None:
        """The client has the user's messages of a live turn already."""
        if not isinstance(event, events.Prompt):
            self.show(event)
        elif event.queued:
            self.note(f"This message waits, and goes with your next prompt:\n\n{fenced(event.text)}")
        else:
            if self._last == "prompt":  # A client joins the chunks of one speaker.
                self._send(schema.UserMessageChunk(content=schema.TextContentBlock(text="\n\n")))
            self._send(schema.UserMessageChunk(content=schema.TextContentBlock(text=event.text)))
            self._last = "prompt"

    def note(self, markdown: str) -> None:
        if markdown:
            self._say(markdown, "note")

    def begin(self) -> None:
        """Before a prompt or a replay."""
        self._last = ""
        self._changes.clear()

    def changed(self, change: TextChange) -> None:
        self._changes[change.path] = change
        if len(self._changes) > _MOST_CHANGES:
            del self._changes[next(iter(self._changes))]

    def _shows_plan(self) -> bool:
        return any(row.plan for row in self.rows.values())

    def _say(self, text: str, kind: str) -> None:
        gap = "\n\n" * (self._last in ("reply", "note") and "note" in (self._last, kind))
        self._send(schema.AgentMessageChunk(content=schema.TextContentBlock(text=gap + text)))
        self._last = kind

    def _apart(self, update: Update) -> None:
        """Not every client starts a new paragraph after it."""
        self._send(update)
        self._last = "note" if self._last in ("reply", "note") else ""
