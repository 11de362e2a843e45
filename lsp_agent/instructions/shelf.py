"""Finds and reads Markdown files, and parses each again only when it has changed."""

import os
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from lsp_agent.instructions.looks import Looks
from lsp_agent.instructions.page import Page
from lsp_agent.instructions.rules import RuleScope, rule_scope
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, stamp
from lsp_agent.system.text import read_text
from lsp_agent.workspace.git import repository_root

MAX_BYTES = 4 * 1024 * 1024
MAX_ENTRIES = 5000


class Sheet(Page):
    """A page that may be a rule."""

    @cached_property
    def scope(self) -> RuleScope:
        return rule_scope(self.front)


class Shelf:
    def __init__(self) -> None:
        self._parsed: dict[Path, tuple[Hashable, Sheet]] = {}

    def read(self, path: Path, buffers: Mapping[Path, str] | None = None) -> Sheet:
        """Takes a real path. Raises `UserError` with the reason why it cannot be read."""
        buffer = buffers.get(path) if buffers else None
        version = stamp(path) if buffer is None else buffer
        known = self._parsed.get(path)
        if known and known[0] == version:
            return known[1]
        try:
            if (path.stat().st_size if buffer is None else len(buffer)) > MAX_BYTES:
                raise UserError("it is larger than 4 MiB")
            text = read_text(path, MAX_BYTES) if buffer is None else buffer
        except OSError as error:
            raise UserError(f"it cannot be read ({error.strerror or error})") from None
        if "\0" in text:
            raise UserError("it is not a text file")
        self._parsed[path] = (version, sheet := Sheet(text))
        return sheet


def present(path: Path) -> bool:
    """Whether anything has this name, a broken link included."""
    return os.path.lexists(path)


def is_folder(path: Path) -> bool:
    """Unlike `Path.is_dir`, false for a name that is too long or may not be looked at."""
    return os.path.isdir(path)  # noqa: PTH112


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113


def project_top(root: Path) -> Path:
    """What counts as inside: the repository, unless that is the user's whole home, or else the workspace."""
    top = repository_root(root)
    return top if top and not real(Path.home()).is_relative_to(top) else root


def markdown_files(folder: Path, may_enter: Callable[[Path], bool], looks: Looks) -> Iterator[Path]:
    """The `.md` files below a folder, sorted. `may_enter` is asked before a link to a folder is followed."""
    visited: set[Path] = set()
    waiting, count = [folder], 0
    while waiting:
        path = looks.at(waiting.pop())
        if not is_folder(path):
            if path.suffix.lower() == ".md":
                yield path
        elif (target := real(path)) not in visited and (target == path or may_enter(path)):
            visited.add(target)
            try:
                names = [name for name in looks.names(path) if not name.startswith(".")]
            except OSError as error:
                raise UserError(f"{path.name} cannot be listed ({error.strerror})") from None
            if (count := count + len(names)) > MAX_ENTRIES:
                raise UserError(f"it holds more than {MAX_ENTRIES:,} entries, and the rest are left out")
            waiting += [path / name for name in reversed(names)]
