"""The project's files as one list, to judge globs and paths against."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from lsp_agent.instructions.globs import Glob
from lsp_agent.instructions.lint.glob_index import GlobIndex, fixed_start, starting_with
from lsp_agent.instructions.lint.history import History
from lsp_agent.instructions.mentions import folders_of
from lsp_agent.instructions.shelf import is_file
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, within
from lsp_agent.workspace.git import ask, is_ignored
from lsp_agent.workspace.search import list_files

logger = logging.getLogger(__name__)

MAX_FILES = 500_000
MAX_TRIES = 20_000_000  # Of one glob's patterns on files.


class _UnknownError(Exception):
    """What a glob matches cannot be told."""


class Tree:
    def __init__(self, top: Path, files: Sequence[str] | None = None) -> None:
        self.top = top
        self.history = History(top)
        self.files = sorted(files or ())
        self.complete = (
            files is not None and len(files) < MAX_FILES
        )  # If not, nothing can be said to be absent.
        self._any: dict[tuple[str, Path], bool | None] = {}
        self._tried = 0

    @classmethod
    async def of(cls, top: Path) -> "Tree":
        try:
            return cls(top, await list_files(top, MAX_FILES))
        except UserError as error:
            logger.warning("Globs and paths are not checked: %s", error)
            return cls(top)

    def matching(self, glob: Glob, base: Path) -> list[str] | None:
        """The files below `base` that the glob matches. None if that cannot be told, or not in good time."""
        try:
            return sorted(set(self._matches(glob, base)))
        except _UnknownError:
            return None

    def matches_any(self, glob: Glob, base: Path) -> bool | None:
        """Like `matching`, but stops at the first."""
        if (key := (glob.written, base)) not in self._any:
            try:
                self._any[key] = any(self._matches(glob, base))
            except _UnknownError:
                self._any[key] = None
        return self._any[key]

    def may_lack(self, path: Path) -> bool:
        """Whether a sound checkout can be without it: git ignores it, or it is in a submodule."""
        return any(within(path, folder) for folder in self._submodules) or is_ignored(real(path))

    def folders(self) -> list[str]:
        return folders_of(self.files)

    def named(self, name: str) -> list[str]:
        """The files and folders of that name."""
        return self._by_name.get(name, [])

    def has_ending(self, path: str) -> bool:
        """Prose often leaves out the leading folders, or a module's suffix."""
        return bool(starting_with(self._reversed, f"/{path}"[::-1]))

    def _matches(self, glob: Glob, base: Path) -> Iterator[str]:
        if not self.complete or not base.is_relative_to(self.top):
            raise _UnknownError
        prefix = "" if base == self.top else f"{base.relative_to(self.top).as_posix()}/"
        tries = 0
        for pattern in glob.patterns:
            for file in self._candidates(pattern, prefix):
                self._tried += 1
                if (tries := tries + len(glob.expressions)) > MAX_TRIES:
                    raise _UnknownError
                if file.startswith(prefix) and glob.matches(relative := file.removeprefix(prefix)):
                    yield relative

    def _candidates(self, pattern: str, prefix: str) -> Iterable[str]:
        below = starting_with(self.files, prefix + fixed_start(pattern))
        # The index costs a few passes over the files, so it is built only once a whole pass has been spent.
        indexed = self._index.candidates(pattern, len(below)) if self._tried >= len(self.files) else None
        return (self.files[number] for number in below) if indexed is None else indexed

    @cached_property
    def _index(self) -> GlobIndex:
        return GlobIndex(self.files, self._by_name)

    @cached_property
    def _submodules(self) -> list[Path]:
        if not is_file(self.top / ".gitmodules"):
            return []
        listed = ask(self.top, "config", "--file", ".gitmodules", "--get-regexp", r"\.path$") or ""
        return [self.top / line.partition(".path ")[2] for line in listed.splitlines()]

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
    def _reversed(self) -> list[str]:
        """Each path backwards, and each file's without its suffix, so that an ending is a prefix."""
        paths = [path for named in self._by_name.values() for path in named]
        paths += [
            stem for file in self.files if (stem := file.rpartition(".")[0]) and "/" not in file[len(stem) :]
        ]
        return sorted(f"/{path}"[::-1] for path in paths)
