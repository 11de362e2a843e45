"""Finds the subfolders that have checks of their own."""

import asyncio
import logging
import os
from collections.abc import Iterable
from pathlib import Path

from lsp_agent.checks.check import FOLDER
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, within
from lsp_agent.system.tasks import Tasks
from lsp_agent.workspace.search import run_ripgrep, walk_flags

logger = logging.getLogger(__name__)

MAX_WAIT_SECONDS = 10.0
_SMALL = 100_000  # Bytes of file names, which take a few milliseconds to list.


class Subfolders:
    """`roots` are copies of one tree. A folder is named by its path from any of them."""

    def __init__(self, roots: Iterable[Path]) -> None:
        self.found: set[str] = set()
        self._roots = list(dict.fromkeys(roots))
        self._tasks = Tasks()
        self._search: asyncio.Task[None] | None = None
        self._wait_until = 0.0
        self._is_small = True
        # Below the home folder are other projects, and far too many files.
        self._searchable = not within(real(Path.home()), self._roots[0])

    def search(self) -> None:
        if self._searchable and (not self._search or self._search.done()):
            self._search = self._tasks.start(self._run())
            # A large tree is waited for only once. After that, `note` finds what a call needs.
            self._wait_until = asyncio.get_running_loop().time() + MAX_WAIT_SECONDS * self._is_small

    async def wait(self) -> None:
        if not self._search:
            self.search()
        left = self._wait_until - asyncio.get_running_loop().time()
        if self._search and not self._search.done() and left > 0:
            await asyncio.wait([self._search], timeout=left)

    def note(self, paths: Iterable[Path]) -> None:
        """Looks in each folder on the way to these paths, even one that git ignores."""
        prefix = os.fspath(self._roots[0]).rstrip(os.sep) + os.sep
        names = (name[len(prefix) :] for name in map(os.fspath, paths) if name.startswith(prefix))
        self.found |= self._with_checks(names)

    async def close(self) -> None:
        self._searchable = False
        await self._tasks.cancel()

    async def _run(self) -> None:
        """Each folder is asked, since the list has neither links nor a `.claude` that git ignores."""
        for root in self._roots:
            try:
                listed = (await run_ripgrep(root, [*walk_flags(root), "--files"])).data
            except (UserError, OSError) as error:
                logger.warning("A subfolder's checks are found only when its files are used: %s", error)
                self._searchable = False
                return
            self._is_small = len(listed) < _SMALL
            found = await asyncio.to_thread(self._with_checks, os.fsdecode(listed).split("\0"))
            self.found |= found

    def _with_checks(self, files: Iterable[str]) -> set[str]:
        folders: set[str] = set()
        for name in files:
            while (name := name.rpartition(os.sep)[0]) and name not in folders:
                folders.add(name)
        return {
            folder
            for root in map(os.fspath, self._roots)
            for folder in folders
            if os.path.lexists(f"{root}/{folder}/{FOLDER}")
            and not {".claude", "node_modules", ".."} & {*Path(folder).parts}  # Worktrees, and packages.
        }
