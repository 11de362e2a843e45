"""What a request to a session turns into."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Literal

from lsp_agent.agent.message import Message
from lsp_agent.agent.turn import Ending
from lsp_agent.api.events import Output, TurnEnd
from lsp_agent.api.requests import Request

# When a slash command runs.
# - always: at once.
# - now: at once, even during a turn, unless an `exclusive` command is waiting.
# - idle: after the turn.
# - exclusive: after the turn. It may replace or rewind the conversation, so all that is sent later waits.
Timing = Literal["always", "now", "idle", "exclusive"]


@dataclass(frozen=True)
class Aside:
    """A side question."""

    message: Message


@dataclass(frozen=True)
class Retry:
    """A turn with no new message."""


CommandResult = Output | Message | Aside | Retry | Ending


@dataclass(frozen=True)
class CommandRun:
    name: str
    timing: Timing
    run: Callable[[], Awaitable[CommandResult]]


Work = Message | CommandRun | Aside | Retry


class Submission:
    """One request, from its arrival to the end of the work on it."""

    def __init__(self, request: Request) -> None:
        self.request = replace(request, id=request.id or secrets.token_hex(4))
        self.ended: asyncio.Future[TurnEnd] = asyncio.get_running_loop().create_future()
        self.work: Work | None = None
        self.conversation = ""  # See `Ending.conversation`.
        self.shown = False  # The user has seen it in the chat as queued.
        self.held = False  # A cancel came while it waited, so it starts no turn.

    @property
    def is_exclusive(self) -> bool:
        return isinstance(self.work, CommandRun) and self.work.timing == "exclusive"

    def finish(self, ending: Ending) -> None:
        if not self.ended.done():
            self.conversation = ending.conversation
            self.ended.set_result(ending.event([self.request.id]))
