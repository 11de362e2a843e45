"""A request that a server is working on: its time limits, and the server's questions meanwhile."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json

if TYPE_CHECKING:
    from mcp import MCPError

_LINKS_REQUIRED = -32042

# Given the server's name and the parameters of its `elicitation/create`, it returns the result.
Elicit = Callable[[str, Json], Awaitable[Json]]


async def decline(server: str, request: Json) -> Json:
    return {"action": "decline"}


class OpenRequest:
    """Its clock stands still while the user is asked."""

    def __init__(self, elicit: Elicit, total: float, idle: float) -> None:
        self._elicit, self._total, self._idle = elicit, total, idle
        self._now = asyncio.get_running_loop().time
        self._end = self._now() + total
        self._timer: asyncio.Timeout | None = None
        self._questions: set[asyncio.Future[Json]] = set()

    @asynccontextmanager
    async def running(self, title: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(None) as self._timer:
                self._restart()
                yield
        except TimeoutError:
            limit = self._total if self._now() >= self._end else min(self._idle, self._total)
            remedy = 'The server\'s "timeout" or MCP_TOOL_TIMEOUT sets this, in milliseconds.'
            raise UserError(f"{title} gave no answer in {limit:g} s. {remedy}") from None
        finally:
            self._timer = None
            for question in self._questions:
                question.cancel()

    async def progressed(self, progress: float, total: float | None, message: str | None) -> None:
        self._restart()

    async def ask(self, server: str, request: Json) -> Json:
        question, began = asyncio.ensure_future(self._elicit(server, request)), self._now()
        self._questions.add(question)
        self._restart()
        try:
            await asyncio.wait([question])
        finally:
            question.cancel()
            self._questions.discard(question)
            self._end += self._now() - began
            self._restart()
        return {"action": "cancel"} if question.cancelled() else question.result()

    async def links_opened(self, server: str, error: MCPError) -> bool:
        """A server may refuse a request until the user has been to its pages. True if they now have."""
        links = error.data.get("elicitations") if isinstance(error.data, dict) else None
        if error.code != _LINKS_REQUIRED or not (links and isinstance(links, list)):
            return False
        for link in links:
            if not isinstance(link, dict) or (await self.ask(server, link))["action"] != "accept":
                return False
        return True

    def _restart(self) -> None:
        if self._timer and not self._timer.expired():
            self._timer.reschedule(None if self._questions else min(self._end, self._now() + self._idle))
