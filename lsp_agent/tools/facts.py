"""What the user is shown of a call, as opposed to what the model is told."""

import re
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.api.events import CallKind, CallState
from lsp_agent.system.errors import UserError
from lsp_agent.system.text import one_line

REREAD = "the file changed, so it must be read again"
_REASON_CHARS = 300
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+(?=[A-Z])|\n")


@dataclass(frozen=True)
class Heading:
    title: str
    kind: CallKind = "other"
    path: Path | None = None


@dataclass(frozen=True)
class Facts:
    """How a call ended."""

    state: CallState = "done"
    summary: str = ""
    preview: str = ""
    exit_code: int | None = None
    goes_on: bool = False  # The call only started the work, so its time says nothing.


class Explained(UserError):
    """Its message is for the model, and its `facts` are for the user."""

    def __init__(self, message: str, facts: Facts) -> None:
        super().__init__(message)
        self.facts = facts


def held(message: str, summary: str = "must read the file first") -> Explained:
    """The model has to read something before it makes the call again."""
    return Explained(message, Facts("held", summary))


def failure(message: str, summary: str, preview: str = "") -> Explained:
    return Explained(message, Facts("failed", summary, preview))


def first_sentence(message: str) -> str:
    """An error says first what is wrong, and then what the model should do."""
    return one_line(_SENTENCE_END.split(message.strip()[: 4 * _REASON_CHARS], 1)[0], _REASON_CHARS)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
