"""What a conversation's hooks keep between events."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lsp_agent.extensions.hooks.watch import WatchedFiles
from lsp_agent.system.tasks import Tasks

if TYPE_CHECKING:
    from lsp_agent.extensions.hooks.env import EnvFiles
    from lsp_agent.extensions.hooks.transcript import Transcript

MAX_WAKES = 8  # Between two prompts. A hook may wake the model after each stop.


@dataclass
class HookState:
    has_started: bool = False  # SessionStart has fired, so SessionEnd is due.
    is_sandboxed: bool = False  # Calls that are kept to the workspace may have changed its files.
    prompt_id: str = ""
    background: Tasks = field(default_factory=Tasks)
    notes: list[str] = field(default_factory=list)  # From background hooks, for the next request.
    wakes_left: int = 0
    is_waking: bool = False  # One of the notes wants the model to work on it now.
    on_wake: Callable[[], object] = lambda: None
    # Runs a subagent that only reads, given its parent's state, its role and its task.
    investigate: Callable[..., Awaitable[str]] = field(init=False)
    env: "EnvFiles | None" = None
    transcripts: dict[str, "Transcript"] = field(default_factory=dict)  # By the id of the log.
    watched: WatchedFiles = field(default_factory=WatchedFiles)
    watching: asyncio.Lock = field(default_factory=asyncio.Lock)
    is_polling: bool = False

    @property
    def variables(self) -> dict[str, str]:
        return self.env.variables if self.env else {}

    def begin_prompt(self) -> None:
        self.prompt_id, self.wakes_left = str(uuid.uuid4()), MAX_WAKES

    def cancel_wakes(self) -> None:
        """The notes then wait for the next prompt."""
        self.is_waking, self.wakes_left = False, 0

    def wake(self) -> None:
        if self.wakes_left and not self.is_waking:
            self.wakes_left -= 1
            self.is_waking = True
            self.on_wake()

    def take_notes(self) -> list[str]:
        notes, self.notes, self.is_waking = self.notes, [], False
        return notes
