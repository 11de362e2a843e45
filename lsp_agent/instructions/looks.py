"""Keeps the result of a pass over the disk for as long as all that the pass looked at is unchanged.

Every request, status and code action needs the instructions and skills as they are now. An editor's file
events come late or never, so we check instead, at the cost of about one system call a file.
"""

import os
import stat
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import stamp

T = TypeVar("T")


class Looks:
    """The questions that one pass put to the disk, with their answers."""

    def __init__(self) -> None:
        self._answers: dict[tuple[Callable[..., Any], tuple[Hashable, ...]], Any] = {}
        self._failed = False

    def ask(self, question: Callable[..., T], *arguments: Hashable) -> T:
        if (key := (question, arguments)) not in self._answers:
            self._answers[key] = question(*arguments)
        answer: T = self._answers[key]
        return answer

    def at(self, path: Path) -> Path:
        """Call it before asking whether a path exists, what it is, where it leads or what a file holds."""
        name = str(path)
        while (_entry, (name,)) not in self._answers:
            self.ask(_entry, name)
            name = os.path.dirname(name)  # noqa: PTH120
        return path

    def names(self, folder: Path) -> list[str]:
        """Sorted. Raises `OSError`."""
        with self.reading():
            return sorted(self.ask(os.listdir, str(self.at(folder))))

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A read that fails may work next time with nothing changed, so its pass is not kept."""
        try:
            yield
        except (OSError, UserError):
            self._failed = True
            raise

    def hold(self) -> bool:
        try:
            return not self._failed and all(
                question(*arguments) == answer for (question, arguments), answer in self._answers.items()
            )
        except OSError:
            return False


def _entry(name: str) -> Hashable:
    try:
        found = os.lstat(name)
    except (OSError, ValueError):
        return None
    if stat.S_ISDIR(found.st_mode):
        return found.st_mode, found.st_ino  # Its times move with every file that is saved in it.
    if not stat.S_ISLNK(found.st_mode):
        return found.st_mode, found.st_ino, found.st_mtime_ns, found.st_ctime_ns, found.st_size
    return os.path.realpath(name), os.path.isdir(name) or stamp(Path(name))  # noqa: PTH112


class Kept(Generic[T]):
    def __init__(self) -> None:
        self._last: tuple[object, Looks, T] | None = None

    def get(self, given: object, make: Callable[[Looks], T]) -> T:
        """`given` is all that the result depends on, apart from the disk."""
        last = self._last
        if not (last and last[0] == given and last[1].hold()):
            last = self._last = given, (looks := Looks()), make(looks)
        return last[2]
