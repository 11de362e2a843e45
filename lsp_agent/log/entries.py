"""The kinds of entry in the log. Class and field names are the stored format: see `store.FORMAT`."""

import json
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from lsp_agent.system.json import Json


@dataclass(frozen=True)
class Entry:
    """Fields hold only what JSON can."""


E = TypeVar("E", bound=Entry, covariant=True)


@dataclass(frozen=True)
class Record(Generic[E]):
    """An entry and its number in the conversation."""

    id: int
    entry: E


# What the model sees.


@dataclass(frozen=True)
class Prompt(Entry):
    text: str  # The user's own words.
    task: str = ""  # What a code action or a command asks of the model, in ours.
    lead: int = 0  # How many entries just before this one came with it.
    queued: int = 0  # The `Queued` entry that it settles.
    attachments: list[str] = field(default_factory=list)

    @property
    def command(self) -> str:
        """The name of the slash command that set its task, if one did."""
        return self.text[1:].split(maxsplit=1)[0] if self.task and self.text.startswith("/") else ""


@dataclass(frozen=True)
class Attachment(Entry):
    text: str
    title: str
    cap: int = 0  # How many characters are sent, if not all.
    images: list[Json] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    reread: bool = False  # Added by compaction, not by the user.


@dataclass(frozen=True)
class Instruction(Entry):
    text: str
    path: str
    reason: str
    kind: str
    trigger: str | None = None  # The file that brought it.
    change: Literal["new", "changed", "removed"] = "new"


@dataclass(frozen=True)
class Note(Entry):
    """Words from the program. One with a key states a standing fact, and the last with that key holds."""

    text: str
    key: str = ""
    images: list[Json] = field(default_factory=list)  # Those of a pinned item that it carries.


@dataclass(frozen=True)
class Reply(Entry):
    blocks: list[Json]
    model: str
    prompt_tokens: int = 0  # As the service counted them; 0 for a reply that was interrupted.
    output_tokens: int = 0

    @property
    def calls(self) -> list[Json]:
        return [block for block in self.blocks if block["type"] == "tool_use"]

    @property
    def said(self) -> str:
        return "\n\n".join(block["text"] for block in self.blocks if block["type"] == "text")

    @property
    def text(self) -> str:
        """What it said and called, with strings unescaped so that a search finds them."""
        lines = [self.said] if self.said else []
        for call in self.calls:
            if call["name"] == "Recall":  # Or every search would find itself.
                continue
            lines.append(f"[{call['name']}]")
            for name, value in call["input"].items():
                lines.append(f"{name}: {value if isinstance(value, str) else json.dumps(value)}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Result(Entry):
    text: str
    call_id: str
    tool: str
    title: str
    is_error: bool = False
    cap: int = 0
    images: list[Json] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    lasting: bool = False  # Holds instructions, so it is not cleared as old output.
    repeats: int = 0  # An earlier entry that shows the same. While the window holds that, `short` is sent.
    short: str = ""
    folded: str = ""  # What is sent of a command's long output, in place of `text`. `cap` applies to it.
    as_text: bool = False  # Of an imported call to a tool that we lack. No reply holds that call.
    row: Json = field(default_factory=dict)  # How the chat shows it. Entries before format 5 have none.


@dataclass(frozen=True)
class Summary(Entry):
    text: str


@dataclass(frozen=True)
class Feedback(Entry):
    """What the user said on a denial or to a question. Its result carries it until compaction quotes it."""

    text: str
    about: str
    call_id: str


ANSWERING = "answering: "  # Begins `about` where the words answer a question.


# Facts that a rewind takes back.


@dataclass(frozen=True)
class Epoch(Entry):
    """History was rewritten: the window is now `keep`, then whatever follows this entry."""

    reason: Literal["summary", "clearing", "undo", "thinking", "repair"]
    keep: list[int]
    cleared: list[int] = field(default_factory=list)
    quoted: list[list[int]] = field(default_factory=list)  # Pairs: an id, and the cap on its characters or 0.
    lead: int = 0  # How many entries just before this one were written for it.
    shortened: list[list[int]] = field(default_factory=list)  # Such pairs, for output that is kept in part.
    # For a quote with parts taken out: its id, then the start and end of each such part.
    cuts: list[list[int]] = field(default_factory=list)
    lost_images: list[list[int]] = field(default_factory=list)  # Pairs: an id, and how many of its first.
    as_text: list[int] = field(default_factory=list)  # Calls and results that the service refused as such.


@dataclass(frozen=True)
class Plan(Entry):
    """A plan that the user approved."""

    text: str


@dataclass(frozen=True)
class SkillUse(Entry):
    text: str
    name: str


@dataclass(frozen=True)
class Command(Entry):
    text: str
    call_id: str


@dataclass(frozen=True)
class Output(Entry):
    """The whole output of a skill's or a check's command, of which the model got a part."""

    text: str
    call_id: str
    title: str


@dataclass(frozen=True)
class Row(Entry):
    """How the chat shows a call that has no `Result`: a skill's, a check's or the user's own."""

    text: str
    call_id: str
    tool: str
    title: str
    is_error: bool
    row: Json
    replaces: bool = False  # It is how a background subagent ended, for the call that started it.


@dataclass(frozen=True)
class Ended(Entry):
    """The end of a turn, if the chat shows anything there. The fields are those of the event `TurnEnd`."""

    outcome: Literal["done", "cancelled", "error", "max_turns", "max_budget"]
    reason: str = ""  # What went wrong, or which limit was reached.
    changes: str = ""
    checks: str = ""
    broken: list[Json] = field(default_factory=list)


@dataclass(frozen=True)
class Seen(Entry):
    """Files as the model knows them, by path. See `seen.version`."""

    files: dict[str, str]


# Facts that outlast a rewind.


@dataclass(frozen=True)
class Frame(Entry):
    """The system prompt and tool list, frozen at the first request. A later one adds or repairs tools."""

    system: str
    tools: list[Json]
    left_out: list[str] = field(default_factory=list)  # Tools that join the list once they can be used.


@dataclass(frozen=True)
class Queued(Entry):
    """A message as it arrived, so that a crash before it joins does not lose it."""

    text: str
    task: str = ""  # As in `Prompt`.
    proposes: bool = False  # Its changes to existing files ask.
    skill: str = ""  # The skill that it invokes.


@dataclass(frozen=True)
class Choice(Entry):
    """The conversation's name, mode, model and the like. The last with a key holds."""

    key: str
    value: Any


@dataclass(frozen=True)
class Pin(Entry):
    text: str  # The pinned words, or the label of the pinned item.
    target: int = 0  # The item that it marks.


@dataclass(frozen=True)
class Enforced(Entry):
    """A check that binds the conversation, until a `Drop` takes it back."""

    name: str
    fields: Json  # As in a check's file.
    folder: str = ""  # The one that it covers, from the root.
    stated: bool = False  # It was made from the user's words, so a rewind takes it back with them.


@dataclass(frozen=True)
class SwitchedOff(Entry):
    """A file's check does not bind the conversation, until a `Drop` takes this back."""

    name: str
    file: str  # As it is shown.


@dataclass(frozen=True)
class Fired(Entry):
    """A check found a breach."""

    name: str
    file: str = ""  # The check's, as it is shown. Empty for one of the conversation.


@dataclass(frozen=True)
class Drop(Entry):
    """The user took an entry back: an item of the window, a pin, a check, or something undone."""

    target: int
    keys: list[str] = field(
        default_factory=list
    )  # What is not to be loaded again: item keys, and `file:PATH`.


@dataclass(frozen=True)
class Change(Entry):
    """Changes to files, as the checkpoints record them. Those of format 1 do not say by whom."""

    files: list[Json]
    by: Literal["", "agent", "revert", "rewind", "undo"] = ""  # "undo" takes back a revert or merge.
    part_of: int = 0  # The first entry of that revert, rewind, undo or merge.
    # Only for a command: the ignored and outside paths that it named, with each file's size and mtime.
    sources: dict[str, list[int]] | None = None
    folders: dict[str, int] = field(default_factory=dict)  # The modes of the folders that files left.


@dataclass(frozen=True)
class OtherChange(Entry):
    """Another conversation's changes to files that this one had changed before."""

    files: list[Json]


@dataclass(frozen=True)
class Reviewed(Entry):
    """What became of hunks under review.

    A file is `{path, hunks, verdict}`, with `seen`, its content then, if somebody had changed that. The
    verdict is "kept" (also by a commit), "reverted" (with `unsaved` if only in a buffer), "replaced" by a
    commit's other text or by a move back, "seen" to record only the content, or "returned", with the fields
    of a change.
    """

    files: list[Json]
    told: bool = False  # The model has now been told of all that the user did.
    finished: bool = False  # No hunk is left.
    absent: bool = False  # But some that left their files may yet return.


@dataclass(frozen=True)
class Rewound(Entry):
    """The changes from `first` up to this entry have been taken back, except at the paths `left`."""

    first: int
    left: list[str]


@dataclass(frozen=True)
class Rewind(Entry):
    """With `chat`, the entries from `first` up to this one no longer count. Rewinding a rewind undoes it."""

    first: int
    chat: bool
    code: bool


@dataclass(frozen=True)
class Imported(Entry):
    """The entries before this one are a copy of a transcript of Claude Code's."""

    source: str  # The conversation's id there.
    path: str
    size: int  # How many bytes of the file were read.


@dataclass(frozen=True)
class Remembered(Entry):
    change: Json


@dataclass(frozen=True)
class Spend(Entry):
    cost: float
    input: int
    output: int
    cache_read: int
    cache_write: int
    step: bool  # A step of the conversation itself, not a summary, a side question or a subagent's.
    # Entries before format 5 have none of the rest.
    searches: int = 0
    purpose: str = ""  # "step", "subagent", "summary", "aside", "search", "hook" or "failed".
    model: str = ""
    effort: str | None = None
    cache_ttl: Literal["5m", "1h"] | None = None
    cached_until: float = 0  # When the cache of the conversation's window lapses, if this renewed it.
    cold: bool = False  # It had lapsed.


Content = Prompt | Attachment | Instruction | Note | Reply | Result | Summary | Feedback
KINDS: dict[str, type[Entry]] = {kind.__name__: kind for kind in Entry.__subclasses__()}
