"""The snapshot behind every meter, status line and list of conversations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

State = Literal["idle", "working", "waiting"]
Level = Literal["ok", "warn", "high"]
Mode = Literal["default", "acceptEdits", "auto", "plan", "dontAsk", "bypassPermissions"]
MODE_LABELS: Mapping[Mode, str] = {
    "default": "Default",
    "acceptEdits": "Auto-accept edits",
    "auto": "Auto",
    "plan": "Plan",
    "dontAsk": "Never ask",
    "bypassPermissions": "Bypass permissions",
}


@dataclass(frozen=True)
class ConversationName:
    id: str
    name: str


@dataclass(frozen=True)
class OpenConversation:
    id: str
    name: str
    state: State
    root: str  # The project's, also for a conversation in a worktree.
    worktree: str | None
    percent: int


@dataclass(frozen=True)
class GitStatus:
    branch: str | None
    edited: int
    untracked: int
    worktree: str | None  # Its name, in a linked worktree.


@dataclass(frozen=True)
class Meter:
    used: int
    window: int
    percent: int
    level: Level
    compacts_at: int


@dataclass(frozen=True)
class PendingQuestion:
    id: str
    title: str


@dataclass(frozen=True)
class Status:
    state: State
    mode: Mode
    mode_label: str
    model: str
    conversation: ConversationName
    root: str
    cwd: str  # Where the conversation works: `root`, or its worktree.
    folder: str
    git: GitStatus | None
    context: Meter
    instructions: Sequence[str]
    pending: Sequence[PendingQuestion]
    cost_usd: float
    line: str
    effort: str | None = None  # None for a model that takes none.
    conversations: Sequence[OpenConversation] = ()
    unreviewed: int = 0  # Hunks that the user has neither kept nor reverted.
