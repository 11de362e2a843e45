"""Work that many changes ask for, done once for all of them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from lsp_agent.system.errors import UserError
from lsp_agent.system.tasks import Tasks

logger = logging.getLogger(__name__)


class Coalesced:
    """Runs at once when asked, then at most once an interval, and never twice at the same time."""

    def __init__(self, work: Callable[[], Awaitable[None]], interval: float) -> None:
        self._work = work
        self._interval = interval
        self._tasks = Tasks()
        self._wanted = self._running = self._closed = False
        self._urgent = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None

    def request_within(self, seconds: float) -> None:
        """For a change that can wait. Any run before then serves it."""
        self._timer = self._timer or asyncio.get_running_loop().call_later(seconds, self.request)

    def request(self, *, urgent: bool = False) -> None:
        self._wanted = True
        if urgent:
            self._urgent.set()
        if not self._running and not self._closed:
            self._running = True
            self._tasks.start(self._run())

    async def close(self) -> None:
        self._closed = True
        await self._tasks.cancel()

    async def _run(self) -> None:
        try:
            while self._wanted:
                self._wanted = False
                self._urgent.clear()
                if self._timer:
                    self._timer.cancel()
                    self._timer = None
                try:
                    await self._work()
                except UserError as error:
                    logger.warning("%s", error)
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._interval):
                        await self._urgent.wait()
        finally:
            self._running = False
