"""What the agent tells a front end. `docs/protocol.md` gives the same types as they reach an editor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lsp_agent.api.files import FileEdit, TextChange
from lsp_agent.api.requests import Answer
from lsp_agent.system.json import Json

TurnOutcome = Literal["done", "cancelled", "error", "max_turns", "max_budget"]
CallKind = Literal["read", "search", "edit", "command", "fetch", "agent", "other"]
CallState = Literal["done", "failed", "denied", "held", "cancelled"]


@dataclass(frozen=True)
class Offer:
    """Something the user can pick. Picking it sends `text` as a prompt."""

    title: str
    text: str
    detail: str = ""
    variants: Sequence["Offer"] = ()  # If there are any, the user picks one of these next.


@dataclass(frozen=True)
class Reset:
    """The conversation has been opened or rewound: empty its chat. A replay may follow."""

    replaces: str | None = None  # The conversation whose place it takes, after `/clear` or `/resume`.


@dataclass(frozen=True)
class Closed:
    """A conversation's last event."""


@dataclass(frozen=True)
class Prompt:
    """The user's message. One that must wait is sent as `queued`, then again with its id when it joins."""

    id: str
    text: str
    attachments: Sequence[str] = ()
    queued: bool = False
    aside: bool = False


@dataclass(frozen=True)
class Withdrawn:
    """A queued message will not be sent."""

    id: str


@dataclass(frozen=True)
class Draft:
    """A rewind has taken this prompt back. It belongs in the prompt box, beside what is typed there."""

    text: str


@dataclass(frozen=True)
class Text:
    """The next piece of a reply. `parent` is the Agent call of a subagent; `aside` the side question."""

    text: str
    parent: str | None = None
    aside: str | None = None


@dataclass(frozen=True)
class Thinking:
    text: str
    parent: str | None = None
    aside: str | None = None


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    title: str
    parent: str | None = None
    kind: CallKind = "other"
    path: Path | None = None  # The file that its title links to.


@dataclass(frozen=True)
class ToolOutput:
    id: str
    text: str


@dataclass(frozen=True)
class ToolResult:
    """`text` and `is_error` are what the model was told. The rest is for the user."""

    id: str
    text: str
    is_error: bool = False
    state: CallState = "done"
    summary: str = ""  # A few words for the end of the call's row.
    preview: str = ""  # A few lines to show under it.
    edits: Sequence[FileEdit] = ()  # What it really wrote.
    exit_code: int | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Option:
    key: str  # What to type for it.
    label: str
    description: str = ""


@dataclass(frozen=True)
class Button:
    """An answer that a question offers."""

    choice: Literal["allow", "all", "always", "deny"]
    label: str


@dataclass(frozen=True)
class Question:
    id: str
    kind: Literal["edit", "command", "tool", "plan", "trust", "save"]
    title: str
    reason: str = ""
    detail: str = ""  # A unified diff, a command, a plan in Markdown, or plain text, by `kind`.
    files: Sequence[TextChange] = ()
    rule: str | None = None  # What "always" would allow; None where it is not offered.
    options: Sequence[Option] = ()  # With these it asks for a decision, not for an approval.
    multi_select: bool = False
    header: str = ""  # Its subject, and its place among the questions of a call.
    call: str | None = None  # The tool call that it is about.
    buttons: Sequence[Button] = ()
    upcoming: Sequence[FileEdit] = ()  # The reply's later edits, which "all" allows too.

    @property
    def keys_hint(self) -> str:
        keys = f"{self.options[0].key}-{self.options[-1].key}"
        return f"one or more of {keys}" if self.multi_select else keys

    def in_words(self, answer: Answer) -> str:
        """The labels picked, then what was typed. Empty if it was skipped."""
        labels = "; ".join(self.options[index].label for index in answer.picked or ())
        return "\n".join(filter(None, [labels, answer.feedback]))


@dataclass(frozen=True)
class Answered:
    id: str
    choice: Literal["allow", "always", "deny", "cancelled"]
    text: str | None = None  # The answer to a question with options. Empty if it was skipped.
    summary: str = ""  # The answer as a chat shows it.


@dataclass(frozen=True)
class Notice:
    text: str
    level: Literal["info", "warning", "error"] = "info"
    topic: str = ""
    offers: Sequence[Offer] = ()


@dataclass(frozen=True)
class Output:
    """What a slash command answers, in Markdown."""

    command: str
    text: str
    offers: Sequence[Offer] = ()
    transient: bool = False  # The status says the same, so a chat leaves it out.


@dataclass(frozen=True)
class BrokenCheck:
    name: str
    rule: str  # The user's words.
    detail: str  # Where it is broken, or what became of its command.

    @property
    def sentence(self) -> str:
        return f'A rule is broken (check {self.name}): {self.detail} The rule: "{self.rule}"'


@dataclass(frozen=True)
class TurnEnd:
    """The end of the work that these prompts began or joined."""

    prompts: Sequence[str]
    outcome: TurnOutcome
    text: str = ""  # The last reply, or what went wrong.
    aside: bool = False
    broken: Sequence[BrokenCheck] = ()
    changes: str = ""  # What the turn did to files, in words.
    checks: str = ""  # The state of the checks, in words.


@dataclass(frozen=True)
class PastTurn:
    """A `TurnEnd` in a replay. It is a type of its own because programs wait for the next `TurnEnd`."""

    outcome: TurnOutcome
    changes: str = ""
    checks: str = ""
    broken: Sequence[BrokenCheck] = ()


@dataclass(frozen=True)
class Open:
    """The user asked to see this file."""

    path: Path


@dataclass(frozen=True)
class Browse:
    """The user asked to see this address in their browser."""

    url: str


@dataclass(frozen=True)
class ApiMessage:
    """A whole message as the API has it, for programs that read a headless run."""

    message: Json = field(repr=False)
    parent: str | None = None
    result: Json | str | None = field(default=None, repr=False)  # A tool's, as hooks see it.


@dataclass(frozen=True)
class StreamEvent:
    """An event of the API's stream, for a step of the main agent."""

    event: Json


@dataclass(frozen=True)
class Requested:
    """A request to the model has ended, after all its retries."""

    seconds: float
    step: bool  # A step of the main agent.
    failed: bool
    status: int | None  # The HTTP status that it failed with.


@dataclass(frozen=True)
class Retrying:
    attempt: int
    allowed: int
    seconds: float
    status: int | None


@dataclass(frozen=True)
class Structured:
    """The turn's answer under `Options.output_schema`. None if the model used up its tries."""

    value: Json | None


@dataclass(frozen=True)
class Compacted:
    trigger: Literal["manual", "auto"]
    before: int
    after: int


@dataclass(frozen=True)
class Spent:
    """What one request to the model cost."""

    cost: float
    input: int
    output: int
    cache_read: int
    cache_write: int
    step: bool  # A step of the main agent, not a summary, a side question or a subagent's.
    model: str
    searches: int
    cache_ttl: str | None


@dataclass(frozen=True)
class CallDenied:
    call: Json  # As hooks see it.


@dataclass(frozen=True)
class Switched:
    """The user has made this conversation its project's current one."""


@dataclass(frozen=True)
class StatusChanged:
    """The status may differ now."""

    routine: bool = False  # A step has moved the meter. Nobody is waiting to see it.


@dataclass(frozen=True)
class ReviewChanged:
    """The changes under review may differ now."""

    routine: bool = False  # They most likely do not. Nobody is waiting to see it.


Event = (
    Reset
    | Prompt
    | Text
    | Thinking
    | ToolCall
    | ToolOutput
    | ToolResult
    | Question
    | Answered
    | Notice
    | Output
    | TurnEnd
    | PastTurn
    | Open
    | Browse
    | ApiMessage
    | StreamEvent
    | Requested
    | Retrying
    | Structured
    | Closed
    | Withdrawn
    | Draft
    | Spent
    | CallDenied
    | Switched
    | Compacted
    | StatusChanged
    | ReviewChanged
)
Emit = Callable[[Event], None]
