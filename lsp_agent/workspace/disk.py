"""The workspace with no editor: every file is its bytes on disk."""

import asyncio
import os
import shutil
import stat
from collections.abc import Awaitable, Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from lsp_agent.api.files import TextChange
from lsp_agent.system.errors import UserError
from lsp_agent.system.file_errors import reason
from lsp_agent.system.files import read_bytes, stamp, write_atomic
from lsp_agent.system.spelling import is_respelling, rename_to_spelling
from lsp_agent.system.text import Decoded, decode
from lsp_agent.workspace.protocol import Languages

TEXT_LIMIT = 16 << 20
ATTEMPTS = 5


def is_binary(text: str) -> bool:
    return "\0" in text[:8000]


def binary_error(path: Path) -> UserError:
    return UserError(
        f"{path} has NUL bytes: it is a binary file, or UTF-16 with no byte order mark. "
        "Look at it with a command such as `file` or `xxd`."
    )


def read_decoded(path: Path) -> Decoded | None:
    """A text file. None if there is no such file."""
    try:
        decoded = decode(read_bytes(path, TEXT_LIMIT))
    except FileNotFoundError:
        return None
    if is_binary(decoded.text):
        raise binary_error(path)
    return decoded


@contextmanager
def failing_to(what: str) -> Iterator[None]:
    """Turn the system's refusal into a message."""
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot {what}: {reason(error)}.") from error


def occupied(target: Path, source: Path) -> bool:
    """Whether a move would replace another file. On macOS and Windows, `a` may be renamed to `A`."""
    return os.path.lexists(target) and not is_respelling(source, target)


def missing_folders(path: Path) -> int:
    """How many folders would have to be made for a file there."""
    return sum(1 for _ in takewhile(lambda folder: not os.path.lexists(folder), path.parents))


def make_parents(path: Path, modes: Mapping[Path, int]) -> None:
    """A folder whose mode is known gets it before anything is put in, and stays ours to write to."""
    for folder in reversed(path.parents[: missing_folders(path)]):
        with failing_to(f"make the folder {folder}"):
            folder.mkdir(exist_ok=True)
            if folder in modes:
                folder.chmod(stat.S_IMODE(modes[folder]) | stat.S_IRWXU)


def remove_empty_parents(path: Path, allowed: Container[Path]) -> None:
    with suppress(OSError):
        for folder in takewhile(allowed.__contains__, path.parents):
            folder.rmdir()


class DiskWorkspace:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._changing = asyncio.Lock()

    @property
    def root(self) -> Path:
        return self._root

    @property
    def languages(self) -> Languages | None:
        return None

    def at(self, root: Path) -> "DiskWorkspace":
        return DiskWorkspace(root)

    def buffer(self, path: Path) -> str | None:
        return None

    def buffers(self) -> Mapping[Path, str]:
        return {}

    def unsaved(self) -> Mapping[Path, str]:
        return {}

    async def fetch(self, paths: Iterable[Path]) -> None:
        """There are no buffers to ask for."""

    async def read(self, path: Path) -> str | None:
        decoded = await asyncio.to_thread(read_decoded, path)
        return decoded.text if decoded else None

    async def change(self, path: Path, transform: Callable[[str | None], str]) -> TextChange:
        async with self._changing:
            return await asyncio.to_thread(_change, path, transform)

    async def move(self, source: Path, target: Path) -> None:
        with failing_to(f"move {source} to {target}"):
            if occupied(target, source):
                raise UserError(f"{target} already exists. Delete it first, or choose another name.")
            await asyncio.to_thread(_move, source, target)

    async def delete(self, path: Path) -> None:
        with failing_to(f"delete {path}"):
            path.unlink()

    async def save(self, paths: Sequence[Path]) -> None:
        """There are no buffers to save."""

    async def refresh(self, first: Callable[[], Awaitable[None]] | None = None) -> None:
        """There are no buffers to bring up to date."""


def _move(source: Path, target: Path) -> None:
    if is_respelling(source, target):
        rename_to_spelling(source, target)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        shutil.move(source, target)
    except OSError:
        # Where a rename is refused it copies the file, and may then be unable to delete the original.
        if os.path.lexists(source):
            with suppress(OSError):
                target.unlink()
        raise


def _change(path: Path, transform: Callable[[str | None], str]) -> TextChange:
    for _ in range(ATTEMPTS):
        identity = stamp(path)
        old = read_decoded(path)
        before = old.text if old else None
        after = transform(before)
        if after == before:
            return TextChange(path, before, after)
        # Replacing a file needs only the folder's permission, which would ignore the file's own.
        if old and not os.access(path, os.W_OK):
            raise UserError(f"{path} is read-only. Ask the user whether it should be changed.")
        data = (old or Decoded("", "utf-8", b"", b"")).encode(after)
        if stamp(path) == identity:
            write_atomic(path, data)
            return TextChange(path, before, after)
    raise UserError(f"Another program keeps changing {path}, so it was left alone. Try again later.")
