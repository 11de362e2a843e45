"""What a front end hands to the agent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

CodeAction = Literal["explain", "fix", "edit", "test", "document", "review"]
Choice = Literal["allow", "all", "always", "deny"]


@dataclass(frozen=True)
class Selection:
    """Text selected in the request's file. Lines count from 1, and include the last."""

    first_line: int
    last_line: int
    text: str


@dataclass(frozen=True)
class Attached:
    """Something attached in the editor: text, or an image in base64. Its bytes tell its type."""

    label: str
    text: str = ""
    path: Path | None = None  # The file it comes from, so that the rules on reading apply.
    image: str | None = None


@dataclass(frozen=True)
class Linked:
    """A file or folder that was attached without its content. It is read as a mention is."""

    path: Path
    lines: tuple[int, int] | None = None  # The first and the last.


@dataclass(frozen=True)
class Request:
    """A prompt, a slash command or a code action."""

    text: str = ""
    path: Path | None = None
    selection: Selection | None = None
    action: CodeAction | None = None
    diagnostics: Sequence[str] = ()
    attached: Sequence[Attached] = ()
    linked: Sequence[Linked] = ()
    typed: bool = False  # Not from a pipe or a comment, so a `!` at the start makes it a shell command.
    focused: Path | None = None  # The active file. The host fills it in.
    id: str = ""  # Returned in `Prompt` and `TurnEnd` events. Made up if empty.
    # The open question that the user could see, or False if it answers none. None stands for the oldest.
    answers: str | Literal[False] | None = None
    amended: str | None = None  # The user's version of what the question named by `answers` proposes.

    @property
    def active(self) -> Path | None:
        return self.path or self.focused

    def with_paths(self, moved: Callable[[Path], Path]) -> "Request":
        attached = [replace(each, path=each.path and moved(each.path)) for each in self.attached]
        linked = [replace(each, path=moved(each.path)) for each in self.linked]
        path, focused = (each and moved(each) for each in (self.path, self.focused))
        return replace(self, path=path, focused=focused, attached=attached, linked=linked)


@dataclass(frozen=True)
class Answer:
    choice: Choice
    feedback: str = ""
    rule: str | None = None  # With "always": the rule as the user edited it.
    save: bool = False  # With "always": keep it beyond this conversation.
    text: str | None = None  # The plan, or the whole proposed file, as the user edited it.
    picked: Sequence[int] | None = None  # Indexes of options. If None, `feedback` may give their keys.
    message_follows: bool = False  # The user typed a message in place of an answer.
