"""The copy of a git folder. It keeps the objects that the repository drops, and earlier versions of files."""

import os
import shutil
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from lsp_agent.system.posix import space_used
from lsp_agent.workspace.git_backup.folder import Folder
from lsp_agent.workspace.git_backup.formats import INDEX, OBJECT, is_intact
from lsp_agent.workspace.git_backup.listing import Listing, Stamp

LARGE = 32 << 20  # A larger file is linked, and the sandbox mounts it read-only.
COPY_BUDGET = 256 << 20  # For one update. Past it, smaller files are linked too.
EARLIER_BUDGET = 256 << 20
KEPT_DAYS = 14
KEPT_SECONDS = KEPT_DAYS * 24 * 3600


class Mirror:
    def __init__(self, backup: Path) -> None:
        self.folder = Folder(backup / "git")
        self._earlier = backup / "earlier"
        for name in ("objects/pack", "refs"):
            self.folder.make(name)
        listing = Listing(self.folder)
        listing.changes()
        self.objects = {name: stamp for name, stamp in listing.files.items() if OBJECT.fullmatch(name)}
        self.metadata = listing.files.keys() - self.objects.keys()
        self.texts = {name: self.folder.read(name) or b"" for name in self.metadata if is_text(name)}
        self.shared: set[str] = set()  # Linked, or not kept at all: a write to the repository's loses it.

    def suspects(self, live: Listing, names: Iterable[str]) -> list[str]:
        """The objects that may differ from their copies. A copy's mtime is its original's ctime."""
        pairs = ((name, self.objects.get(name), live.files.get(name)) for name in names)
        return [
            name
            for name, copy, now in pairs
            if copy and now and copy.inode != now.inode and (copy.size, copy.mtime) != (now.size, now.ctime)
        ]

    def add_objects(self, live: Listing, names: Collection[str]) -> None:
        budget = COPY_BUDGET
        present = [name for name in names if name in live.files]
        self.shared -= set(names)
        wanted = [name for name in present if name not in self.objects]
        wanted += [name for name in self.suspects(live, present) if is_intact(live.folder, name)]
        for name in sorted(wanted, key=lambda name: (name.startswith("lfs/"), live.files[name].size)):
            now = live.files[name]
            with suppress(FileNotFoundError):  # Git has packed it since.
                if not (now.size > min(LARGE, budget) and self.folder.link(name, live.folder)):
                    if now.size > budget:
                        continue
                    self.folder.copy(name, live.folder, now.ctime)
                    budget -= now.size
                self.note(name)
        for name in present:
            if name not in self.objects or self.objects[name].inode == live.files[name].inode:
                self.shared.add(name)

    def note(self, name: str) -> None:
        self.objects[name] = Stamp.of((self.folder.path / name).lstat())

    def mtime(self, name: str) -> int | None:
        return (self.folder.path / name).lstat().st_mtime_ns if name in self.metadata else None

    def unshare(self, names: Iterable[str]) -> None:
        """A linked file whose folder was renamed is still within reach of commands, and not protected."""
        for name in names:
            if (self.folder.path / name).lstat().st_nlink > 1:
                self.folder.copy(name, self.folder)
                self.note(name)

    def put_back(self, names: Iterable[str], live: Folder) -> None:
        for name in sorted(names, key=lambda name: name.endswith(".idx")):  # Git finds a pack by its index.
            is_large = name in self.objects and self.objects[name].size > LARGE
            if not (is_large and live.link(name, self.folder)):
                # With an old time, the next `git gc` would prune an object that only a checkpoint needs.
                live.copy(name, self.folder, time.time_ns() if name in self.objects else 0)

    def drop(self, name: str) -> None:
        self.folder.remove(name)
        self.objects.pop(name, None)

    def update(self, live: Listing, names: Iterable[str], texts: dict[str, bytes]) -> None:
        """`texts` is what the repository's text files hold."""
        earlier = Folder(self._earlier / time.strftime("%Y-%m-%d-%H%M%S"))
        for name in sorted(names, key=lambda name: name in live.files):  # A file may replace a folder.
            old, new = self.texts.get(name), texts.get(name)
            if not is_text(name):
                old, new = self.folder.read(name), live.folder.read(name)
            if name == "config" and old == new is not None:
                os.utime(self.folder.path / name, ns=(0, live.files[name].mtime))  # See `Backup._is_new`.
            if old == new or (new is not None and INDEX.fullmatch(name) and not is_intact(live.folder, name)):
                continue
            if old is not None and not (new or b"").startswith(old) and not (earlier.path / name).exists():
                earlier.link(name, self.folder)
            if new is None:
                self.folder.remove(name)
                self.metadata.discard(name)
                self.texts.pop(name, None)
            else:
                with suppress(FileNotFoundError), live.folder.reading(name) as file:
                    status = os.fstat(file.fileno())
                    self.folder.write(name, new, status.st_mode & 0o777 | 0o600, status.st_mtime_ns)
                    self.metadata.add(name)
                    if is_text(name):
                        self.texts[name] = new

    def drop_earlier(self) -> None:
        budget = EARLIER_BUDGET
        for folder in sorted(self._earlier.glob("*"), reverse=True):
            if budget < 0 or folder.stat().st_mtime < time.time() - KEPT_SECONDS:
                shutil.rmtree(folder)
            else:
                budget -= sum(space_used(file.lstat()) for file in folder.rglob("*"))


def is_text(name: str) -> bool:
    """Whether a file that is no object is small enough to keep in memory."""
    return not INDEX.fullmatch(name)
