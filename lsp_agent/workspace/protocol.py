"""The user's files as the agent sees them: the disk, with an editor's buffers on top."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from lsp_agent.api.files import TextChange


@dataclass(frozen=True)
class Problem:
    """An error that one of the user's language servers reports. Lines count from 1."""

    line: int
    message: str
    source: str = ""


@dataclass(frozen=True)
class Place:
    """A definition, reference or symbol. Lines count from 1."""

    path: Path
    line: int
    label: str = ""
    extent: tuple[int, int] | None = None  # The first and last lines of a symbol's whole definition.


class Languages(Protocol):
    """The user's other language servers, reached through the editor. Failures raise `UserError`."""

    @property
    def can_navigate(self) -> bool: ...

    @property
    def can_check(self) -> bool: ...

    async def problems(self, path: Path, dependent: bool = False) -> list[Problem] | None:
        """The errors in the file's present text, after a short wait. None if nothing checked that text.

        `dependent` says that another file has changed, so an earlier report on this one may be out of date.
        """

    async def find(
        self, what: Literal["definition", "references", "symbols"], path: Path | None, line: int, name: str
    ) -> list[Place]:
        """Look up `name` on that line. `symbols` lists the file's, or with no path searches the project."""

    async def rename(self, path: Path, line: int, name: str, new_name: str) -> list[TextChange]:
        """What the rename would change. Nothing is applied."""


class Workspace(Protocol):
    """Paths are absolute. Text keeps its line ends and has no BOM. Failures raise `UserError`."""

    @property
    def root(self) -> Path: ...

    @property
    def languages(self) -> Languages | None: ...

    def at(self, root: Path) -> "Workspace":
        """The same editor's view of a worktree. What is unsaved here counts as unsaved there too."""

    def buffer(self, path: Path) -> str | None:
        """The text of the file's open buffer, unless there is none, or it is clean and the disk is newer."""

    def buffers(self) -> Mapping[Path, str]:
        """Every such buffer, by the file's real path."""

    def unsaved(self) -> Mapping[Path, str]:
        """The buffers in this project whose text is not on disk."""

    async def fetch(self, paths: Iterable[Path]) -> None:
        """Ask for these files' buffers, if the editor does not report its buffers by itself."""

    async def read(self, path: Path) -> str | None:
        """The whole text, from the buffer or else the disk. None if there is no such file."""

    async def change(self, path: Path, transform: Callable[[str | None], str]) -> TextChange:
        """Create or edit a file. `transform` gets the text as it is at that moment, and may run again."""

    async def move(self, source: Path, target: Path) -> None: ...

    async def delete(self, path: Path) -> None: ...

    async def save(self, paths: Sequence[Path]) -> None:
        """Have the editor save these buffers, if it can. `unsaved` then tells what is left."""

    async def refresh(self, first: Callable[[], Awaitable[None]] | None = None) -> None:
        """Bring clean buffers up to date with the disk, after a command has run.

        `first` is awaited only if any is out of date. Updating may save it, as the user would.
        """
