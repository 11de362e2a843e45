"""Reads and writes the files of a checkout, by their names from its top."""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from lsp_agent.project.worktrees.git import is_behind_link
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import within
from lsp_agent.workspace.contents import Stored, encoded_like, on_disk
from lsp_agent.workspace.disk import failing_to

REGULAR = stat.S_IFREG | 0o644


class Tree:
    """A checkout's files, with the editor's unsaved text on top. Reading blocks."""

    def __init__(self, top: Path, unsaved: Mapping[Path, str]) -> None:
        self.top = top
        self.unsaved = {
            path.relative_to(top).as_posix(): text
            for path, text in unsaved.items()
            if within(path, top) and not is_behind_link(path) and not path.is_symlink()
            if ".git" not in path.relative_to(top).parts
        }

    def read(self, name: str) -> Stored | None:
        """Unsaved text is as saving would write it. A file that is too large raises `UserError`."""
        path = self.top / name
        saved = None if is_behind_link(path) else on_disk(path)
        if name not in self.unsaved:
            return saved
        content = encoded_like(saved, self.unsaved[name])
        if isinstance(content, Stored):
            return content
        return Stored(self.unsaved[name].encode(errors="replace"), saved.mode if saved else REGULAR)


def write(path: Path, content: Stored | None) -> None:
    """For a worktree, whose earlier content is kept elsewhere."""
    if is_behind_link(path):
        if content is None:
            return
        raise UserError(f"Cannot write {path}: a link has taken the place of its folder.")
    with failing_to(f"write {path}"):
        if path.is_symlink() or path.is_file():
            path.unlink()
        if content is None:
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        if content.is_link:
            path.symlink_to(os.fsdecode(content.data))
        else:
            path.write_bytes(content.data)
            path.chmod(stat.S_IMODE(content.mode))


def entries(top: Path, folder: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """Everything below, each folder before what it holds. Links are not followed. Raises `OSError`."""
    with os.scandir(top / folder) as found:
        listed = [(f"{folder}{entry.name}", entry.stat(follow_symlinks=False)) for entry in found]
    for name, status in listed:
        yield name, status
        if stat.S_ISDIR(status.st_mode):
            yield from entries(top, f"{name}/")


def size_of(top: Path) -> int:
    total = 0
    with suppress(OSError):
        for _, status in entries(top):
            total += 0 if stat.S_ISDIR(status.st_mode) else status.st_size
    return total
