"""File operations that Windows lacks. Only the sandbox needs those that raise there."""

import os
import sys


def open_in_place(name: str, folder: int | None, flags: int = os.O_RDONLY, *, is_folder: bool = False) -> int:
    """Opens a name in an open folder. It follows no link, and does not wait for a pipe's writer."""
    if sys.platform == "win32":
        raise NotImplementedError
    flags |= os.O_NOFOLLOW | os.O_NONBLOCK | (os.O_DIRECTORY if is_folder else 0)
    return os.open(name, flags, dir_fd=folder)


def open_at_once(path: str) -> int:
    """Opens a file to read, and does not wait even if it is a pipe or a terminal."""
    if sys.platform == "win32":
        raise NotImplementedError
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)


def lock_at_once(descriptor: int) -> None:
    """Raises `OSError` if another process holds the lock."""
    if sys.platform == "win32":
        raise NotImplementedError
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def space_used(status: os.stat_result) -> int:
    if sys.platform == "win32":
        return status.st_size
    return status.st_blocks * 512
