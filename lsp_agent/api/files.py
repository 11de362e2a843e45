"""Changes to files, as they are proposed and reviewed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

FileStatus = Literal["changed", "created", "deleted", "moved"]


@dataclass(frozen=True)
class TextChange:
    """A file's whole text before and after. None means that it does not exist."""

    path: Path
    before: str | None
    after: str | None


@dataclass(frozen=True)
class FileEdit:
    """One call's change to one file, as a chat shows it."""

    path: Path
    status: FileStatus
    added: int
    removed: int
    line: int  # The first changed line, counted from 0.
    diff: str  # Unified hunks, with no file header.
    omitted: int = 0  # Lines cut from the end of `diff`.


@dataclass(frozen=True)
class Hunk:
    """The lines `added` begin at `line`, counted from 0 in the present text. Lines have no ends."""

    id: str
    line: int
    removed: Sequence[str] = ()
    added: Sequence[str] = ()


@dataclass(frozen=True)
class ReviewFile:
    path: Path
    status: FileStatus
    moved_from: Path | None
    hunks: Sequence[Hunk]


@dataclass(frozen=True)
class ReviewEntry:
    """A `ReviewFile` with the editor's URIs."""

    uri: str
    status: FileStatus
    from_: str | None
    hunks: Sequence[Hunk]


@dataclass(frozen=True)
class Review:
    root: str
    conversation: str
    files: Sequence[ReviewEntry]
