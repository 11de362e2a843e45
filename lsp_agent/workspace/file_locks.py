"""Lets one task at a time change a file and log the change."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple


class _Lock(NamedTuple):
    task: object
    released: asyncio.Event


class FileLocks:
    def __init__(self) -> None:
        self._held: dict[Path, _Lock] = {}

    def is_locked(self, path: Path) -> bool:
        return path in self._held

    async def released(self) -> None:
        """Waits for the locks that are held now."""
        for lock in set(self._held.values()):
            await lock.released.wait()

    @asynccontextmanager
    async def locked(self, paths: Iterable[Path]) -> AsyncIterator[None]:
        """Takes them all at once. A task may lock again what it holds.

        Leaving does not yield to other tasks, so a change that is logged right after is logged in order.
        """
        lock = _Lock(asyncio.current_task(), asyncio.Event())
        wanted = {path for path in paths if self._held.get(path, (None,))[0] is not lock.task}
        while taken := wanted & self._held.keys():
            await self._held[taken.pop()].released.wait()
        self._held |= dict.fromkeys(wanted, lock)
        try:
            yield
        finally:
            for path in wanted:
                del self._held[path]
            lock.released.set()
