"""Keeps the text of private files out of a copy. A rule may be newer than the transcript."""

import os
import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from lsp_agent.permissions.effects import Flow
from lsp_agent.session.imported.rows import get
from lsp_agent.system.files import absolute_path
from lsp_agent.system.json import Json

WITHHELD = "[Left out: this held text of a private file.]"
_PATH_KEYS = ("file_path", "notebook_path", "path", "filePath")
_MATCH = re.compile(r"([^:\n]{1,300}?)(?:-\d+-|:)")  # A search prints `path:text` or `path-7-text`.
_WORKTREE = re.compile(r"[\\/]\.claude[\\/]worktrees[\\/][^\\/]+")


class PrivateText:
    def __init__(self, readable: Callable[[Path], bool]) -> None:
        self.files: set[Path] = set()  # Those whose text was left out.
        self._readable = cache(readable)
        self._is_file = cache(os.path.isfile)

    def covers(self, paths: Iterable[Path]) -> bool:
        """A rule for the project's file also holds for its copy in one of Claude Code's worktrees."""
        found = {
            path
            for path in paths
            if not (self._readable(path) and self._readable(Path(_WORKTREE.sub("", str(path)))))
        }
        self.files |= found
        return bool(found)

    def without_matches(self, text: str, folder: Path) -> str:
        """The output of a search, less the lines that it found in private files."""

        def is_private(line: str) -> bool:
            found = _MATCH.match(line)
            if not found or "\0" in found[1]:
                return False
            # A file that is gone is known by the look of its name.
            name = found[1]
            is_path = self._is_file(f"{folder}/{name}") or re.fullmatch(r"[^\s\"']*[./][^\s\"']*", name)
            return bool(is_path) and self.covers([absolute_path(name, folder)])

        lines = text.split("\n")
        kept = [line for line in lines if not is_private(line)]
        return text if len(kept) == len(lines) else "\n".join([*kept, WITHHELD])


def files_named(arguments: Json, folder: Path) -> list[Path]:
    names = (get(str, arguments, key) for key in _PATH_KEYS)
    return [absolute_path(name, folder) for name in names if name and "\0" not in name]


def files_of_command(command: str, folder: Path) -> tuple[list[Path], list[Path]]:
    """Those that it prints, and those that it writes."""
    flow = Flow.of(command.replace("\0", ""), folder)
    return flow.shown, flow.written


def without_text(arguments: Json) -> Json:
    return {key: value if key in _PATH_KEYS else WITHHELD for key, value in arguments.items()}
