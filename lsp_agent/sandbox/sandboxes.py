"""A conversation's sandboxes. Each starts when it is first needed, and is then kept warm."""

import asyncio
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

from lsp_agent.sandbox.confinement import Sandbox, Setup, Unavailable
from lsp_agent.system.folders import data_folder

RETRY_SECONDS = 30  # The user may be installing what is missing.


def new_scratch() -> Path:
    """A name for `Setup.scratch`. The folder is made with the first sandbox."""
    return Path(os.path.realpath(data_folder()), "sandbox", os.urandom(6).hex())


def require_platform() -> None:
    """Raises `Unavailable` on a system that has no sandbox."""
    if sys.platform not in ("linux", "darwin"):
        raise Unavailable("there is none for this system", "On Windows, run lsp-agent in WSL 2.")


async def start(setup: Setup) -> Sandbox:
    """Raises `Unavailable`."""
    require_platform()
    if sys.platform == "linux":
        from lsp_agent.sandbox.linux import sandbox as platform
    else:
        from lsp_agent.sandbox import seatbelt as platform
    return await platform.start(setup)


class Sandboxes:
    def __init__(self) -> None:
        self._running: dict[Setup, Sandbox] = {}
        self._failed: dict[Setup, tuple[Unavailable, float]] = {}
        self._private_paths: set[str] = set()
        self._lock = asyncio.Lock()

    async def get(self, setup: Setup) -> Sandbox:
        """One whose settings have since changed lives on, for the sake of its background jobs."""
        async with self._lock:
            if (sandbox := self._running.get(setup)) and not sandbox.alive:
                await self._running.pop(setup).close()
            if setup in self._failed and time.monotonic() < self._failed[setup][1]:
                raise self._failed[setup][0]
            if setup not in self._running:
                try:
                    self._running[setup] = await start(replace(setup, private_paths=self._private_paths))
                except Unavailable as error:
                    self._failed[setup] = error, time.monotonic() + RETRY_SECONDS
                    raise
            return self._running[setup]

    async def close(self) -> None:
        async with self._lock:
            running, self._running = self._running, {}
            await asyncio.gather(*(sandbox.close() for sandbox in running.values()))
