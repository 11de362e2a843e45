"""The project's files as one list, to judge globs and paths against."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from lsp_agent.instructions.globs import Glob
from lsp_agent.instructions.mentions import folders_of
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.search import list_files

logger = logging.getLogger(__name__)

MAX_FILES = 500_000
MAX_TRIES = 20_000_000


class Tree:
    def __init__(self, top: Path, files: Sequence[str] | None = None) -> None:
        self.top = top
        self.files = files or ()
        self.complete = (
            files is not None and len(files) < MAX_FILES
        )  # If not, nothing can be said to be absent.
        self._matches: dict[tuple[str, Path], list[str]] = {}

    @classmethod
    async def of(cls, top: Path) -> "Tree":
        try:
            return cls(top, await list_files(top, MAX_FILES))
        except UserError as error:
            logger.warning("Globs and paths are not checked: %s", error)
            return cls(top)

    def matching(self, glob: Glob, base: Path) -> list[str] | None:
        """The files below `base` that the glob matches. None if that cannot be told, or not in good time."""
        tries = len(glob.expressions) * len(self.files)
        if not self.complete or not base.is_relative_to(self.top) or tries > MAX_TRIES:
            return None
        if (glob.written, base) not in self._matches:
            prefix = "" if base == self.top else f"{base.relative_to(self.top).as_posix()}/"
            below = (file.removeprefix(prefix) for file in self.files if file.startswith(prefix))
            self._matches[glob.written, base] = sorted(filter(glob.matches, below))
        return self._matches[glob.written, base]

    def folders(self) -> list[str]:
        return folders_of(self.files)

    def named(self, name: str) -> list[str]:
        """The files and folders of that name."""
        return self._by_name.get(name, [])

    def has_ending(self, path: str) -> bool:
        """Prose often leaves out the leading folders, or a module's suffix."""
        name = path.rpartition("/")[2]
        return any(f"/{found}".endswith(f"/{path}") for found in self.named(name)) or any(
            f"/{found}".endswith(f"/{path}") for found in self._by_stem.get(name, [])
        )

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found, seen = defaultdict(list), set()
        for path in self.files:
            while path and path not in seen:
                seen.add(path)
                parent, _, name = path.rpartition("/")
                found[name].append(path)
                path = parent
        return found

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.files:
            folder, slash, name = path.rpartition("/")
            stem = name.rpartition(".")[0]
            found[stem].append(folder + slash + stem)
        return found
