"""Keeps the search index up to date between turns."""

import asyncio
import logging
import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lsp_agent.log.search import index_more
from lsp_agent.log.store import Store
from lsp_agent.system.errors import UserError

logger = logging.getLogger(__name__)
_AT_EXIT = 0.2  # Seconds. A headless run has no idle time, so it gives a little.


class Indexer:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._pauses = 0
        self._deadline = math.inf
        self._task: asyncio.Task[None] | None = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """A step that wants to append would wait for the store. The index catches up after the last pause."""
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses and (not self._task or self._task.done()):
                self._task = asyncio.create_task(asyncio.to_thread(self._catch_up))

    def _catch_up(self) -> None:
        with closing(Store(self._root)) as store:
            try:
                while not self._pauses and time.monotonic() < self._deadline and index_more(store):
                    time.sleep(0.002)  # Lets another editor's write in.
            except UserError as error:
                logger.warning("The search index is behind: %s", error)

    async def close(self) -> None:
        self._deadline = time.monotonic() + _AT_EXIT
        if self._task:
            await self._task
