"""The owner of background tasks."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Coroutine
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")
logger = logging.getLogger(__name__)


async def give_way() -> None:
    """Lets an editor's request through between two stretches of work. It takes several turns of the loop."""
    for _ in range(6):
        await asyncio.sleep(0)


@asynccontextmanager
async def entering(context: AbstractAsyncContextManager[object]) -> AsyncIterator[Awaitable[object]]:
    """Begins the block while the context is still being entered. Gives what to await for that."""
    async with AsyncExitStack() as stack:
        entry = asyncio.create_task(stack.enter_async_context(context))
        try:
            yield entry
        finally:
            if entry.cancel():
                await asyncio.wait([entry])


class Tasks:
    """Keeps tasks alive, logs their failures, and ends them together."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    async def cancel(self) -> None:
        running = list(self._running)
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    async def finish(self) -> None:
        """Waits for them. A cancel of the wait leaves them running."""
        if self._running:
            await asyncio.wait(self._running)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("A background task failed", exc_info=error)
