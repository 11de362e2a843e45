"""Keeps a working tree's git status, read in the background."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from lsp_agent.api.status import GitStatus
from lsp_agent.system.tasks import Tasks
from lsp_agent.workspace.git import git_status

_PAUSE = 1.0  # Seconds between two runs of git, however often files change.


class GitWatch:
    def __init__(self, root: Path, on_change: Callable[[], None]) -> None:
        self.status: GitStatus | None = None
        self._root = root
        self._on_change = on_change
        self._stale = False
        self._tasks = Tasks()
        self._reading: asyncio.Task[None] | None = None

    def refresh(self) -> None:
        self._stale = True
        if not self._reading or self._reading.done():
            self._reading = self._tasks.start(self._read())

    async def close(self) -> None:
        await self._tasks.cancel()

    async def _read(self) -> None:
        while self._stale:
            self._stale = False
            if (status := await git_status(self._root)) != self.status:
                self.status = status
                self._on_change()
            await asyncio.sleep(_PAUSE)
