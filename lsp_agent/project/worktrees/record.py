"""What we keep about one worktree, in the project's data folder, and the locks on it."""

import asyncio
import hashlib
import json
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import within, write_atomic
from lsp_agent.workspace.contents import Stored
from lsp_agent.workspace.disk import failing_to

FORMAT = 1
RECORD = "worktree.json"
POLL_SECONDS = 0.05


@dataclass
class Record:
    """File names are from the worktree's top. A content id of None means no file."""

    name: str
    top: str
    subfolder: str  # Where the project is within it.
    origin: str  # The root of the checkout that it was made from.
    id: str = field(default_factory=lambda: os.urandom(6).hex())
    format: int = FORMAT
    ready: bool = False  # Otherwise the folder is gone or incomplete, and holds nothing unsaved.
    by_hook: bool = False
    start: str = ""  # The commit that it started from. Empty if a hook made it without git.
    uncommitted: dict[str, str | None] = field(default_factory=dict)  # What it started with on top of that.
    copied: dict[str, list[int]] = field(default_factory=dict)  # Never merged. Each one's size and mtime.
    merged: dict[str, list[str | None]] = field(default_factory=dict)  # The version that each merge took.
    merged_in: dict[str, int] = field(default_factory=dict)  # Each conversation's last merge.
    resolved: dict[str, str | None] = field(default_factory=dict)  # The user's side of an earlier conflict.
    unmerged: int | None = None  # How many files, when it was removed.


@dataclass
class Worktree:
    folder: Path  # Of our data about it.
    record: Record

    @classmethod
    def load(cls, folder: Path) -> "Worktree | None":
        try:
            record = Record(**json.loads((folder / RECORD).read_bytes()))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"Cannot read {folder / RECORD}: {error}. Nothing was changed.") from error
        if record.format > FORMAT:
            raise UserError(f"The worktree {record.name} was made by a newer lsp-agent. Upgrade to use it.")
        return cls(folder, record)

    def save(self) -> None:
        write_atomic(self.folder / RECORD, json.dumps(asdict(self.record)).encode(), private=True)

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def top(self) -> Path:
        return Path(self.record.top)

    @property
    def root(self) -> Path:
        """The project's folder in it."""
        return self.top / self.record.subfolder

    @property
    def exists(self) -> bool:
        return self.record.ready and self.has_folder

    @property
    def has_folder(self) -> bool:
        """A write to a deleted worktree makes a new folder, which is not the worktree."""
        return os.path.lexists(self.top / ".git") if self.record.start else self.top.is_dir()

    @property
    def is_known(self) -> bool:
        """Whether it was ever finished, so that it may hold work."""
        return self.record.ready or self.archive.exists()

    @property
    def archive(self) -> Path:
        return self.folder / "saved.tar.gz"

    def ref(self, purpose: str) -> str:
        """Keeps commits from git's garbage collection."""
        return f"refs/lsp-agent/{self.record.id}/{purpose}"

    def put(self, content: Stored | None) -> str | None:
        """Keeps a version of a file. These may be secrets, so they stay out of the repository."""
        if content is None:
            return None
        key = hashlib.sha256(content.data).hexdigest()[:32]
        if not (path := self.folder / "versions" / key).exists():
            write_atomic(path, content.data, private=True)
        return f"{content.mode:o}:{key}"

    def get(self, id: str | None) -> Stored | None:
        if id is None:
            return None
        mode, _, key = id.partition(":")
        with failing_to(f"read an earlier version of a file of the worktree {self.name}"):
            return Stored((self.folder / "versions" / key).read_bytes(), int(mode, 8))

    def note_copy(self, name: str) -> None:
        self.record.copied[name] = _size_and_time(self.top / name)

    def edited_copies(self) -> list[str]:
        return [name for name, was in self.record.copied.items() if _size_and_time(self.top / name) != was]

    def user(self) -> str | None:
        """Who is working in it, in this process or another. Blocks."""
        for path in self.folder.glob("user-*.lock"):
            try:
                with FileLock(path, blocking=False):
                    pass
            except Timeout:
                return "a conversation"
            path.unlink(missing_ok=True)
        return _process_in(self.top)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """It cannot be removed within the block. The system lets go of the lock if we are killed."""
        path = self.folder / f"user-{os.urandom(6).hex()}.lock"
        try:
            with FileLock(path, thread_local=False):
                yield
        finally:
            path.unlink(missing_ok=True)


@contextmanager
def exclusive_if_free(folder: Path) -> Iterator[bool]:
    """One change to a worktree at a time, across processes. Gives False while another is under way."""
    lock = FileLock(folder.with_name(f".{folder.name}.lock"), thread_local=False)
    with failing_to(f"write to {folder.parent}"), suppress(Timeout):
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    try:
        yield lock.is_locked
    finally:
        lock.release()


@asynccontextmanager
async def exclusive(folder: Path) -> AsyncIterator[None]:
    while True:
        with exclusive_if_free(folder) as is_free:
            if is_free:
                yield
                return
        await asyncio.sleep(POLL_SECONDS)


def _size_and_time(path: Path) -> list[int]:
    with suppress(OSError):
        found = path.lstat()
        return [0, 0] if path.is_symlink() else [found.st_size, int(found.st_mtime * 1000)]
    return []


def _process_in(folder: Path) -> str | None:
    """Such as the user's terminal. Our own short-lived git commands do not count."""
    import psutil

    for process in psutil.process_iter(["cwd", "name", "ppid"]):
        found = process.info
        is_ours = found["name"] == "git" and found["ppid"] == os.getpid()
        if found["cwd"] and within(Path(found["cwd"]), folder) and not is_ours:
            return f"{found['name']} (process {process.pid})"
    return None
