"""All that an agent knows of the session that runs it."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Literal, Protocol, TypeVar

from lsp_agent.agent.message import Message
from lsp_agent.api.events import Event, Offer, Question
from lsp_agent.api.requests import Answer
from lsp_agent.log.entries import Spend
from lsp_agent.log.log import Log
from lsp_agent.workspace.checkpoints import FileChange

T = TypeVar("T")
# Which feedback the asker passes on: that with any answer, that with a denial, or any but only to a subagent.
Relay = Literal["any", "denial", "subagent"]


class Supervisor(Protocol):
    def emit(self, event: Event) -> None: ...

    def warn_once(self, text: str, topic: str = "", offers: Sequence[Offer] = ()) -> None: ...

    async def ask(self, question: Question, relay: Relay | None = None) -> Answer | None:
        """None if there is nobody to ask. Feedback that the asker does not `relay` becomes a message."""

    def take_messages(self) -> Sequence[Message]:
        """What the user has sent since the turn's last step."""

    async def message_waits(self) -> None:
        """Returns once `take_messages` has something."""

    async def take_user_edits(self, may_quote: Callable[..., bool]) -> list[str]:
        """Notes on what has become of the agent's changes since this was last called."""

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Runs it in the background, until the session closes."""

    def record_cost(self, spend: Spend) -> None: ...

    def record_changes(self, changes: Sequence[FileChange], subagent: Log | None) -> None: ...
