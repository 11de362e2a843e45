"""How a slash command is declared, and what its handler gets."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from lsp_agent.agent.message import Message
from lsp_agent.agent.turn import Ending
from lsp_agent.api.commands import CommandInfo
from lsp_agent.api.events import Offer, Output, TurnEnd
from lsp_agent.api.requests import Request
from lsp_agent.session.session import Session
from lsp_agent.session.work import CommandResult, Timing
from lsp_agent.system.errors import UserError

if TYPE_CHECKING:
    from lsp_agent.session.imported.opening import Found


class Sessions(Protocol):
    """The open sessions. `Host` implements this, and explains each method."""

    def sessions(self) -> list[Session]: ...

    def current(self, root: Path) -> Session: ...

    def new(self, beside: Session) -> Session: ...

    def fork(self, session: Session) -> Session: ...

    def switch(self, session: Session) -> None: ...

    def clear(self, session: Session) -> Session: ...

    async def find(self, session: Session, wanted: str) -> "Found | None": ...

    async def resume(self, session: Session, conversation: str) -> Session: ...

    async def new_in_worktree(self, beside: Session, name: str) -> Session: ...

    async def move_to_worktree(self, session: Session, name: str) -> tuple[Session, list[str]]: ...

    def submit(self, session: Session, request: Request) -> asyncio.Future[TurnEnd]: ...

    def close_session(self, session: Session) -> None: ...

    async def closed(self, conversation: str | None = None) -> None: ...

    def edit_queued(self, session: Session, request_id: str, text: str) -> None: ...


@dataclass(frozen=True)
class Invocation:
    host: Sessions
    session: Session
    command: CommandInfo
    argument: str
    request: Request

    def output(self, text: str, offers: Sequence[Offer] = ()) -> Output:
        return Output(self.command.name, text, offers)

    def output_in(self, session: Session, text: str, offers: Sequence[Offer] = ()) -> Ending:
        """For a command that has taken the user to another conversation."""
        session.emit(self.output(text, offers))
        return Ending("done", text, session.id)

    def prompt(self, task: str) -> Message:
        """Have the model do this, with the command as the user's words."""
        return Message(self.request, self.request.text.strip(), task)

    def as_prompt(self) -> Message:
        """The argument, as if it had been typed alone."""
        return Message(replace(self.request, text=self.argument), self.argument)

    def usage(self, problem: str = "") -> UserError:
        return UserError(f"{problem} Use: /{self.command.name} {self.command.hint}".strip())


Handler = Callable[[Invocation], Awaitable[CommandResult]]


@dataclass(frozen=True)
class Picker:
    title: str
    offers: Callable[[Invocation], list[Offer]]


@dataclass(frozen=True)
class SlashCommand:
    info: CommandInfo
    timing: Timing
    handler: Handler
    picker: Picker | None


def command(
    hint: str,
    description: str,
    timing: Timing = "now",
    *,
    asks: str | None = None,
    picker: Picker | None = None,
    is_prompt: bool = False,
) -> Callable[[Handler], SlashCommand]:
    """Declares the function `NAME_command` as `/NAME`. `table.py` must list the name too."""

    def declare(handler: Handler) -> SlashCommand:
        name = handler.__name__.removesuffix("_command").replace("_", "-")
        info = CommandInfo(name, hint, description, asks, picker.title if picker else None, is_prompt)
        return SlashCommand(info, timing, handler, picker)

    return declare
