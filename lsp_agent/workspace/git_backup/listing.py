"""The files of a git folder. On Linux, only the folders that inotify reports are listed again."""

import os
import stat
import sys
import threading
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from lsp_agent.system.placeholders import MARK
from lsp_agent.workspace.git_backup.folder import ABSENT, Folder
from lsp_agent.workspace.git_backup.formats import FOLDER, METADATA, MODULE, OBJECT

if TYPE_CHECKING:
    import inotify_simple

# The sandbox puts placeholders for these in place for each command.
RESERVED = ("hooks", "worktrees", "exclude", "attributes", "config.worktree")


class Stamp(NamedTuple):
    size: int
    mtime: int
    ctime: int
    inode: tuple[int, int]

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, (status.st_dev, status.st_ino))


class Watcher:
    """One inotify instance for all listings, since a user may have only 128."""

    def __init__(self) -> None:
        self._inotify: inotify_simple.INotify | None = None
        self._mask = self._ended = 0
        self._watches: dict[int, set[tuple[Listing, str]]] = defaultdict(set)
        self._lock = threading.Lock()
        if sys.platform == "linux":
            from inotify_simple import INotify, flags

            changes = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE | flags.CREATE | flags.DELETE
            self._mask = changes | flags.MOVED_FROM | flags.MOVED_TO | flags.DELETE_SELF | flags.MOVE_SELF
            self._ended = flags.IGNORED
            with suppress(OSError):
                self._inotify = INotify()

    def add(self, listing: "Listing", name: str, descriptor: int) -> bool:
        if self._inotify:
            with suppress(OSError), self._lock:
                watch = self._inotify.add_watch(f"/proc/self/fd/{descriptor}", self._mask)
                self._watches[watch].add((listing, name))
                return True
        return False

    def poll(self) -> None:
        with self._lock:
            for event in self._inotify.read(timeout=0) if self._inotify else ():
                overflowed = event.wd < 0
                for watch in list(self._watches) if overflowed else [event.wd]:
                    for listing, folder in self._watches.get(watch, ()):
                        listing.events[folder].add(event.name)
                if event.mask & self._ended:
                    self._watches.pop(event.wd, None)

    def close(self) -> None:
        with self._lock:
            if self._inotify:
                self._inotify.close()
                self._inotify = None


class Listing:
    def __init__(self, folder: Folder, watcher: Watcher | None = None) -> None:
        self.folder = folder
        self.files: dict[str, Stamp] = {}
        self.folders: dict[str, tuple[int, int]] = {}  # The inode of each. The top's name is empty.
        self.modules: set[str] = set()  # The git folders of submodules, which are not listed.
        self.events: dict[str, set[str]] = defaultdict(set)
        self._children: dict[str, set[str]] = {}
        self._found: set[str] = set()  # It outlasts a listing that fails.
        self._watcher = watcher
        self._unwatched: set[str] = set()

    def may_have_changed(self) -> bool:
        """As of the watcher's last poll."""
        return bool(self.events or self._unwatched) or self._was_replaced()

    def is_quick_to_update(self) -> bool:
        small = all(name.rpartition("/")[2] in ("", "info") for name in self.events)
        return small and not self._unwatched and not self._was_replaced()

    def changes(self) -> set[str]:
        """The files and folders that came, went or changed since the last call."""
        if self._watcher:
            self._watcher.poll()
        events, self.events = self.events, defaultdict(set)
        try:
            for name in sorted({*events, *self._unwatched, *[""] * self._was_replaced()}):
                if not name or name in self.folders:
                    self._list(name, self._found)
        except OSError:
            for name in self.folders:
                self.events[name] |= events.get(name, set())
            raise
        found, self._found = self._found, set()
        # Two writes in one tick of the clock leave the same stamp.
        return found | {_join(at, name) for at, names in events.items() for name in names} & self.files.keys()

    def _was_replaced(self) -> bool:
        """No event tells that a folder above was renamed."""
        try:
            return Stamp.of(self.folder.path.lstat()).inode != self.folders.get("")
        except OSError:
            return "" in self.folders

    def _list(self, name: str, changed: set[str]) -> None:
        try:
            with self.folder.opened(name) as descriptor:
                inode = Stamp.of(os.fstat(descriptor)).inode
                if self.folders.get(name) != inode:
                    self._forget(name, changed)
                    changed.add(name)
                watched = self._watcher and self._watcher.add(self, name, descriptor)
                entries = _entries(descriptor)
        except OSError as error:
            if error.errno not in ABSENT:
                raise
            return self._forget(name, changed)
        self.folders[name] = inode
        (self._unwatched.discard if watched else self._unwatched.add)(name)
        if MODULE.fullmatch(name) and {"HEAD", "config"} & entries.keys():
            self.modules.add(name)
            entries = {}
        files, folders = {}, {}
        for base, status in entries.items():
            child = _join(name, base)
            if base in RESERVED and status.st_mtime == MARK:
                continue
            if stat.S_ISDIR(status.st_mode) and FOLDER.fullmatch(child):
                folders[child] = Stamp.of(status).inode
            elif stat.S_ISREG(status.st_mode) and (OBJECT.fullmatch(child) or METADATA.fullmatch(child)):
                files[child] = Stamp.of(status)
        for child in self._children.get(name, ()):
            if child not in (files if child in self.files else folders):
                self._forget(child, changed)
        self._children[name] = {*files, *folders}
        changed.update(child for child, stamp in files.items() if self.files.get(child) != stamp)
        self.files.update(files)
        for child, inode in folders.items():
            if self.folders.get(child) != inode:
                self._list(child, changed)
        return None

    def _forget(self, name: str, changed: set[str]) -> None:
        for child in self._children.pop(name, ()):
            self._forget(child, changed)
        if self.files.pop(name, None) or self.folders.pop(name, None):
            changed.add(name)
        self._unwatched.discard(name)
        self.modules.discard(name)


def _entries(descriptor: int) -> dict[str, os.stat_result]:
    entries = {}
    for name in os.listdir(descriptor):
        with suppress(FileNotFoundError):
            entries[name] = os.stat(name, dir_fd=descriptor, follow_symlinks=False)
    return entries


def _join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name
