"""Reads and writes in a git folder without following links.

A sandboxed command can put a link anywhere in it, and we are outside the sandbox.
"""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from lsp_agent.system.posix import open_in_place

TEXT_LIMIT = 256 << 20
ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


@dataclass(frozen=True)
class Folder:
    """`path` is real. Names are relative to it."""

    path: Path

    @contextmanager
    def opened(self, name: str = "", create: bool = False) -> Iterator[int]:
        """A folder's descriptor. With `create`, it takes the place of whatever else has its name."""
        descriptor = os.open("/", os.O_RDONLY)
        parts = [*self.path.parts[1:], *filter(None, name.split("/"))]
        try:
            for depth, part in enumerate(parts, 2):
                inside = depth >= len(self.path.parts)
                if create:
                    _make_folder(descriptor, part, inside)
                # A folder above may be one that we can pass through and not list.
                access = os.O_RDONLY if inside else getattr(os, "O_PATH", os.O_RDONLY)
                try:
                    child = open_in_place(part, descriptor, access, is_folder=True)
                except PermissionError:
                    if not inside:
                        raise
                    _make_folder(descriptor, part, inside)
                    child = open_in_place(part, descriptor, access, is_folder=True)
                os.close(descriptor)
                descriptor = child
            yield descriptor
        finally:
            os.close(descriptor)

    @contextmanager
    def reading(self, name: str) -> Iterator[BinaryIO]:
        parent, _, base = name.rpartition("/")
        with self.opened(parent) as folder:
            descriptor = open_in_place(base, folder)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise FileNotFoundError(errno.ENOENT, "Not a regular file", name)
        with os.fdopen(descriptor, "rb") as file:
            yield file

    def read(self, name: str) -> bytes | None:
        """None if it is missing or no regular file. One that may not be read is empty."""
        try:
            with self.reading(name) as file:
                return file.read(min(os.fstat(file.fileno()).st_size, TEXT_LIMIT))
        except OSError as error:
            if error.errno in (*ABSENT, errno.EACCES, errno.ENXIO):
                return b"" if error.errno == errno.EACCES else None
            raise

    def write(self, name: str, source: BinaryIO | bytes, mode: int = 0o666, mtime: int = 0) -> None:
        with self._staging(name) as (folder, staged):
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with os.fdopen(os.open(staged, flags, mode, dir_fd=folder), "wb") as file:
                shutil.copyfileobj(BytesIO(source) if isinstance(source, bytes) else source, file)
                file.flush()
                if mtime:
                    os.utime(file.fileno(), ns=(mtime, mtime))

    def copy(self, name: str, source: "Folder", mtime: int = 0) -> None:
        """Git compares files with the time of the index, so by default that is kept."""
        with source.reading(name) as file:
            status = os.fstat(file.fileno())
            self.write(name, file, status.st_mode & 0o777 | 0o400, mtime or status.st_mtime_ns)

    def link(self, name: str, source: "Folder") -> bool:
        parent, _, base = name.rpartition("/")
        try:
            with source.opened(parent) as origin, self._staging(name) as (folder, staged):
                os.link(base, staged, src_dir_fd=origin, dst_dir_fd=folder, follow_symlinks=False)
        except OSError:
            return False
        return True

    def remove(self, name: str) -> None:
        parent, _, base = name.rpartition("/")
        with suppress(OSError), self.opened(parent) as folder:
            os.unlink(base, dir_fd=folder)

    def make(self, name: str) -> None:
        with self.opened(name, create=True):
            pass

    @contextmanager
    def _staging(self, name: str) -> Iterator[tuple[int, str]]:
        parent, _, base = name.rpartition("/")
        staged = f"tmp_{os.urandom(6).hex()}.lock"  # Git takes this for neither a ref nor an object.
        with self.opened(parent, create=True) as folder:
            try:
                yield folder, staged
                try:
                    os.rename(staged, base, src_dir_fd=folder, dst_dir_fd=folder)
                except IsADirectoryError:
                    shutil.rmtree(base, dir_fd=folder)
                    os.rename(staged, base, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(staged, dir_fd=folder)


def _make_folder(parent: int, name: str, replace: bool) -> None:
    try:
        mode = os.stat(name, dir_fd=parent, follow_symlinks=False).st_mode
    except FileNotFoundError:
        with suppress(FileExistsError):
            os.mkdir(name, dir_fd=parent)
        return
    if replace and not stat.S_ISDIR(mode):
        os.unlink(name, dir_fd=parent)
        os.mkdir(name, dir_fd=parent)
    elif replace and mode & 0o700 != 0o700:
        os.chmod(name, stat.S_IMODE(mode) | 0o700, dir_fd=parent, follow_symlinks=False)
