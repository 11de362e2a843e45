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
# A search prints `path:text` or `path-7-text`.
_NAME = re.compile(r"(?:[A-Z]:\\)?[^:\0]{1,300}:?")
_AFTER_NAME = re.compile(r":$|-(?=\d+-)")
_LIKE_PATH = re.compile(r"(?=.*[./])[^\s\"']+")
_WORKTREE = re.compile(r"[\\/]\.claude[\\/]worktrees[\\/][^\\/]+")


class PrivateText:
    def __init__(self, readable: Callable[[Path], bool]) -> None:
        self.files: set[Path] = set()  # Those whose text was left out.
        self._readable = readable
        # A long conversation names the same files many thousand times.
        self._is_private = cache(self._judge)
        self._names_private = cache(self._judge_name)

    def covers(self, paths: Iterable[Path]) -> bool:
        return any(list(map(self._is_private, paths)))

    def without_matches(self, text: str, folder: Path) -> str:
        """The output of a search, less the lines that it found in private files."""

        def is_private(line: str) -> bool:
            start = _NAME.match(line)
            names = (line[: end.start()] for end in _AFTER_NAME.finditer(start[0] if start else ""))
            return any(self._names_private(name, folder) for name in names)

        lines = text.split("\n")
        kept = [line for line in lines if not is_private(line)]
        return text if len(kept) == len(lines) else "\n".join([*kept, WITHHELD])

    def _judge(self, path: Path) -> bool:
        """A rule for the project's file also holds for its copy in one of Claude Code's worktrees."""
        if all(map(self._readable, {path, Path(_WORKTREE.sub("", str(path)))})):
            return False
        self.files.add(Path(os.path.normpath(path)))
        return True

    def _judge_name(self, name: str, folder: Path) -> bool:
        """A file that is gone is known by the look of its name."""
        is_path = _LIKE_PATH.fullmatch(name) or os.path.isfile(f"{folder}/{name}")  # noqa: PTH113
        return bool(is_path) and self._is_private(absolute_path(name, folder))


def files_named(arguments: Json, folder: Path) -> list[Path]:
    names = (get(str, arguments, key) for key in _PATH_KEYS)
    return [absolute_path(name, folder) for name in names if name and "\0" not in name]


def files_of_command(command: str, folder: Path) -> tuple[list[Path], list[Path]]:
    """Those that it prints, and those that it writes."""
    flow = Flow.of(command.replace("\0", ""), folder)
    return flow.shown, flow.written


def without_text(arguments: Json) -> Json:
    return {key: value if key in _PATH_KEYS else WITHHELD for key, value in arguments.items()}
