"""Bounded reads and atomic writes."""

import os
import shutil
import stat
import time
from collections.abc import Container, Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lsp_agent.system.errors import UserError
from lsp_agent.system.file_errors import reason
from lsp_agent.system.guard import guard
from lsp_agent.system.paths import WINDOWS, as_written
from lsp_agent.system.placeholders import explained, is_placeholder
from lsp_agent.system.spelling import respelled

REPLACE_PAUSES = (0.01, 0.03, 0.1)  # A virus scanner or an indexer soon lets go of a file.


@contextmanager
def open_regular(path: Path) -> Iterator[BinaryIO]:
    """Open a file to read. A missing one raises `FileNotFoundError`, any other failure `UserError`."""
    try:
        # Checked first, because opening a named pipe waits for a writer.
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise UserError(explained(path) if is_placeholder(path) else f"{path} is a folder, not a file.")
        if not stat.S_ISREG(mode):
            raise UserError(f"{path} is a pipe, socket or device, not a regular file, so it is not read.")
        with path.open("rb") as file:
            yield file
    except NotADirectoryError as error:
        raise FileNotFoundError(error.errno, error.strerror, str(path)) from None
    except FileNotFoundError:
        raise
    except OSError as error:
        raise UserError(f"Cannot read {path}: {reason(error)}.") from error


def read_bytes(path: Path, limit: int) -> bytes:
    with open_regular(path) as file:
        size = os.fstat(file.fileno()).st_size
        if size <= limit:
            # Files under /proc give their size as 0, and others may be growing.
            data = file.read(size + 1)
            if len(data) > size:
                data += file.read(limit - size)
            if (size := len(data)) <= limit:
                return data
    raise UserError(f"{path} is too large: {size_text(size)}, and the limit is {size_text(limit)}.")


def write_atomic(path: Path, data: bytes, *, private: bool = False) -> None:
    """Replace a file, or the one it links to, all at once and with its mode. Failures raise `UserError`."""
    target = real(path)
    try:
        target.parent.mkdir(mode=0o700 if private else 0o777, parents=True, exist_ok=True)
        old = target.stat() if target.exists() else None
        if old and not stat.S_ISREG(old.st_mode):
            raise UserError(f"Cannot write {path}: it is not a regular file.")
        if old and WINDOWS and not os.access(target, os.W_OK):
            raise UserError(f"Cannot write {path}: it is read-only.")
        staged = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.tmp")
        with guard().temporary(staged):
            _stage(staged, data, 0o600 if private or old else 0o666)
            if old and old.st_nlink > 1:
                _overwrite(target, data, staged)  # A rename would part the file from its hard links.
                return
            if old and not private:
                _copy_attributes(target, old, staged)
            if not _replace(staged, target):
                _overwrite(target, data, staged)
    except OSError as error:
        error.filename = error.filename or target
        raise UserError(f"Cannot write {path}: {reason(error)}.") from error


def _stage(staged: Path, data: bytes, mode: int) -> None:
    with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _replace(staged: Path, target: Path) -> bool:
    """False if another program has the file open. Windows then refuses a rename, but may allow a write."""
    for pause in (*REPLACE_PAUSES, 0):
        try:
            staged.replace(target)
            return True
        except PermissionError:
            if not (WINDOWS and target.exists()):
                raise
            time.sleep(pause)
    return False


def _overwrite(target: Path, data: bytes, staged: Path) -> None:
    """A failure puts the old bytes back. If we are killed, the guard finishes from the staged copy."""
    with target.open("r+b", buffering=0) as file:

        def put(content: bytes) -> None:
            file.seek(0)
            while content:
                content = content[file.write(content) :]
            file.truncate()
            os.fsync(file.fileno())

        old = file.read()
        with guard().finishing(staged, target):
            try:
                put(data)
            except OSError:
                put(old)
                raise


def _copy_attributes(source: Path, old: os.stat_result, staged: Path) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(staged, old.st_uid, old.st_gid)
    with suppress(OSError):  # Some mounts have no modes.
        shutil.copystat(source, staged)
    os.utime(staged)  # Build tools must see that the file is new.


def is_empty_folder(path: Path) -> bool:
    """The sandbox puts one in the place of an absent protected file, such as `.mcp.json` or `.git`."""
    with suppress(OSError, ValueError), os.scandir(path) as entries:
        return next(entries, None) is None
    return False


def has_git(folder: Path) -> bool:
    return os.path.lexists(folder / ".git") and not is_empty_folder(folder / ".git")


def real(path: Path) -> Path:
    """The path with its links followed. Unlike `Path.resolve`, a loop of links raises nothing."""
    resolved = os.path.realpath(path)
    return path if resolved == str(path) else Path(resolved)  # Making a Path costs as much as resolving one.


def within(path: Path, folder: Path) -> bool:
    """`Path.is_relative_to` for absolute paths, at a tenth of its cost."""
    text, start = os.path.normcase(path), os.path.normcase(folder)
    return text == start or text.startswith(start.rstrip(os.sep) + os.sep)


def innermost_holder(path: str, folders: Container[str]) -> str:
    """The deepest of these folders that the path lies below, or else "". All have forward slashes."""
    while (path := path.rpartition("/")[0]) and path not in folders:
        pass
    return path


def stamp(path: Path) -> Hashable | None:
    """A value that differs once the file has changed. None if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def shown(path: Path, root: Path) -> str:
    """A path as people read it: from the project's root, from home, or whole."""
    if path.is_relative_to(root):
        text = path.relative_to(root).as_posix()
    elif path.is_relative_to(home := Path.home()):
        text = Path("~", path.relative_to(home)).as_posix()
    else:
        text = str(path)
    # A name that is not UTF-8 holds surrogates, which JSON and SQLite refuse.
    return text.encode(errors="replace").decode()


def size_text(size: int) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size >= scale:
            return f"{size / scale:.1f}".removesuffix(".0") + f" {unit}"
    return f"{size} bytes"


def typed_path(written: str, root: Path) -> Path:
    """A path as the user typed it."""
    return absolute_path(written.removeprefix("@"), root)


def absolute_path(written: str, root: Path) -> Path:
    """Spelled as on disk. Its links are not followed."""
    return respelled(as_written(written, root), root)
