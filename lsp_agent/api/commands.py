"""What can be typed, as a front end lists and completes it."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class CommandInfo:
    """A slash command or a skill, and how to gather its argument."""

    name: str
    hint: str
    description: str
    asks: str | None = None  # The title of a box in which to type the argument.
    picker: str | None = None  # The title of a picker, whose choices come from the server.
    is_prompt: bool = False  # With an argument it goes to the model, and takes attachments.


@dataclass(frozen=True)
class Candidate:
    text: str
    detail: str = ""


@dataclass(frozen=True)
class Completion:
    word: str  # The end of the typed text, which a candidate replaces.
    items: Sequence[Candidate]
