"""The one way from a path that somebody wrote to the path that rules, buffers and records know."""

import os
import re
import stat
import sys
from pathlib import Path

from lsp_agent.system import windows_paths
from lsp_agent.system.spelling import respelled

WINDOWS = sys.platform == "win32"
_SEPARATOR = re.compile(r"(?<=[\w.*~])\\(?=[\w.*])")


def native_path(written: str, folder: Path) -> Path:
    """`folder / written`, in the system's own form. `~` is a name like any other."""
    if not WINDOWS:
        return folder / written
    return Path(windows_paths.normal(written, str(folder)))


def trusted_path(written: str, folder: Path) -> Path:
    """As `native_path`, for what the editor or the settings name, which may be on any network share."""
    if not WINDOWS:
        return folder / written
    return Path(windows_paths.normal(written, str(folder.absolute()), any_share=True))


def joined(folder: Path, written: str) -> Path:
    """The file that a program in `folder` opens by this name. No link is followed."""
    return respelled(native_path(written, folder), folder, in_bulk=True)


def as_written(written: str, root: Path) -> Path:
    """An absolute path without `~` and `..`, whose names keep their spelling."""
    return Path(os.path.normpath(native_path(os.path.expanduser(written), root)))  # noqa: PTH111


def pattern_readings(pattern: str) -> list[str]:
    """A gitignore pattern as it is, and as somebody meant it who writes paths as on Windows."""
    readings = [pattern, _SEPARATOR.sub("/", pattern)]
    if WINDOWS:  # No pattern ends in a backslash, but a folder's path may.
        readings = [
            re.sub(r"\\+\Z", "/", each) for each in (*readings, *windows_paths.meant_patterns(pattern))
        ]
    return list(dict.fromkeys(readings))


def refusal(written: str, root: Path) -> str | None:
    """Why this names no file that a tool may use, to follow it in a sentence."""
    return windows_paths.refusal(os.path.expanduser(written), str(root)) if WINDOWS else None  # noqa: PTH111


def is_out_of_reach(path: str) -> bool:
    """Whether it was written as a device or another computer's file, where no rule can follow."""
    return WINDOWS and windows_paths.OUT_OF_REACH in path


def is_junction(folder: str) -> bool:
    """Windows's other kind of link to a folder, which `islink` does not know."""
    if sys.platform == "win32":
        return os.lstat(folder).st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    return False
