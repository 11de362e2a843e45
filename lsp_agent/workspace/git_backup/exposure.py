"""Whether a sandboxed process may have written since the last check. If none has, every change is the user's.

Each server holds a locked file while its sandboxes run anything. An unlocked one was left by a `kill -9`.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lsp_agent.system.posix import lock_at_once


class Exposure:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._owners: set[object] = set()
        self._marker: tuple[Path, int] | None = None

    @property
    def is_ours(self) -> bool:
        return bool(self._owners)

    def begin(self, owner: object) -> None:
        if not self._marker:
            self._folder.mkdir(parents=True, exist_ok=True)
            staged = self._folder.with_name(os.urandom(8).hex())
            descriptor = os.open(staged, os.O_CREAT | os.O_WRONLY, 0o600)
            lock_at_once(descriptor)
            self._marker = staged.rename(self._folder / staged.name), descriptor
        self._owners.add(owner)

    def end(self, owner: object) -> None:
        self._owners.discard(owner)
        if self._marker and not self._owners:
            self.clear([self._marker[0]])
            self.abandon()

    def abandon(self) -> None:
        """Leaves the check to the next server."""
        if self._marker:
            os.close(self._marker[1])
            self._marker = None

    def is_exposed(self) -> bool:
        return any(self._folder.glob("*"))

    def abandoned(self) -> list[Path]:
        found = []
        for marker in self._folder.glob("*"):
            with suppress(OSError), marker.open("rb") as file:
                lock_at_once(file.fileno())
                found.append(marker)
        return found

    def clear(self, markers: Iterable[Path]) -> None:
        for marker in markers:
            marker.unlink(missing_ok=True)
