"""Every message that plain LSP lacks, and their JSON. A test holds this file to `docs/protocol.md`."""

import dataclasses
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any

from lsprotocol import types

from lsp_agent.api import events
from lsp_agent.system.json import Json, camel_case

VERSION = 1
EXTENSION = "lspAgent"


class Method(StrEnum):
    # Notifications to the server.
    DID_FOCUS = "lspAgent/didFocus"
    ENVIRONMENT = "lspAgent/environment"
    # Notifications to the client.
    STATUS = "lspAgent/status"
    EVENT = "lspAgent/event"
    REVIEW = "lspAgent/review"
    # Requests to the server.
    CONTEXT = "lspAgent/context"
    ITEM = "lspAgent/item"
    TRANSCRIPT = "lspAgent/transcript"
    COMMANDS = "lspAgent/commands"
    COMPLETE = "lspAgent/complete"
    CHOICES = "lspAgent/choices"
    # Requests to the client, each offered by the flag of its name.
    SAVE = "lspAgent/save"
    RELOAD = "lspAgent/reload"
    DIAGNOSTICS = "lspAgent/diagnostics"
    NAVIGATE = "lspAgent/navigate"


EVENT_TYPES: Mapping[type, str] = {
    events.Reset: "reset",
    events.Closed: "closed",
    events.Prompt: "prompt",
    events.Withdrawn: "withdrawn",
    events.Draft: "draft",
    events.Text: "text",
    events.Thinking: "thinking",
    events.ToolCall: "toolCall",
    events.ToolOutput: "toolOutput",
    events.ToolResult: "toolResult",
    events.Question: "question",
    events.Answered: "answered",
    events.Notice: "notice",
    events.Output: "output",
    events.TurnEnd: "turnEnd",
    events.PastTurn: "pastTurn",
}

# The commands that are not slash commands. Each name follows `lspAgent.`.
ACTIONS = ("explain", "fix", "edit", "test", "document", "review")
ANSWERS = ("allow", "always", "deny")
CONTROLS = ("prompt", "answer", "cancel", "keep", "revert", "new", "switch", "editQueued", "withdraw")
CHAT_COMMANDS = ("chat", "send")


def command_id(name: str) -> str:
    return f"{EXTENSION}.{name}"


def code_action(title: str, name: str, argument: Json, *, urgent: bool = False) -> types.CodeAction:
    """An action that runs one of our commands. Editors list quick fixes first."""
    title = f"Agent: {title}"
    return types.CodeAction(
        title=title,
        kind=types.CodeActionKind.QuickFix if urgent else types.CodeActionKind.Refactor,
        command=types.Command(title=title, command=command_id(name), arguments=[argument]),
    )


def event_json(event: events.Event, root: Path, conversation: str) -> Json:
    return {"type": EVENT_TYPES[type(event)], "root": str(root), "conversation": conversation, **wire(event)}


def field_name(name: str) -> str:
    """A trailing underscore only avoids a Python keyword."""
    return camel_case(name.removesuffix("_"))


def wire(value: Any) -> Any:
    """The agent's own types as JSON, with field names in camel case."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Path):
        return str(value)
    if dataclasses.is_dataclass(value):
        return {
            field_name(field.name): wire(getattr(value, field.name)) for field in dataclasses.fields(value)
        }
    if isinstance(value, Mapping):
        return {key: wire(item) for key, item in value.items()}
    return [wire(item) for item in value]
