"""What a file held at some moment, and the private store that keeps it."""

import os
import shutil
import sqlite3
import stat
import threading
import time
import weakref
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import read_bytes, shown, write_atomic
from lsp_agent.system.folders import project_folder
from lsp_agent.system.json import Json
from lsp_agent.system.text import Decoded, decode
from lsp_agent.workspace import blobs
from lsp_agent.workspace.disk import TEXT_LIMIT, failing_to, is_binary
from lsp_agent.workspace.edits import flatten

STORE_FILE = "checkpoints.sqlite"
NOT_STORED = "its earlier content is no longer stored"


class Position(NamedTuple):
    """The commit that is checked out or, during a merge, the tree that git wrote for that."""

    id: str = ""
    merging: bool = False


@dataclass(frozen=True)
class FileChange:
    """One change to one file, as the log keeps it. `before` and `after` are content ids; None is no file."""

    path: str
    before: str | None
    after: str | None
    moved_from: str | None = None  # A move has no contents.
    lost: str = ""  # Why it cannot be taken back, if it cannot. The path may then be a folder.
    head: str = ""  # With `merging`, the repository's `Position`.
    merging: bool = False
    saved: str | None = None  # The bytes on disk, where `before` is a buffer's text with other line ends.
    beneath: bool = False  # It changed the disk, and not the file's unsaved buffer.
    # For a new file that may be a backup: the path, size and mtime of an original that has no checkpoint.
    copy_of: Sequence[str | int] = ()
    new_folders: int = 0  # How many of the folders above it were made for it.
    # Not the agent's: git renamed the file, or merged a stash or a squash into it, which gave `before`.
    by_git: bool = False
    stash: str = ""  # The one that the file's uncommitted work went into.
    unsure: bool = False  # A command of another conversation may have made it instead.
    maybe_users: bool = False  # It was made while only a background job ran, so perhaps by the user.
    maybe_hooks: bool = False  # A hook that ran meanwhile may have made it instead.
    ignored: bool = False  # A command rewrote a git-ignored file. A rewind restores it, but it is no hunk.
    by_other: bool = False  # Another conversation made it, and has it under review.
    deleted_at: str = ""  # Where it was last, if it comes back at an earlier place.
    allowed: bool = False  # The user saw it and said yes, so it needs no review.

    @classmethod
    def missed(cls, path: Path, reason: str) -> "FileChange":
        return cls(str(path), None, None, lost=reason.rstrip("."))

    def at(self, position: Position) -> "FileChange":
        return replace(self, head=position.id, merging=position.merging)

    def stored(self) -> Json:
        """For the log. Every entry has the first five fields."""
        return {name: value for at, (name, value) in enumerate(vars(self).items()) if value or at < 5}


@dataclass(frozen=True)
class Stored:
    """A file's exact bytes and mode, or where a link points."""

    data: bytes = field(repr=False)
    mode: int

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @cached_property
    def decoded(self) -> Decoded | None:
        found = None if self.is_link else decode(self.data)
        return None if found is None or is_binary(found.text) else found


@dataclass(frozen=True)
class Update:
    """What a merge makes of one file. `before` is what it holds now, unsaved text included."""

    path: Path
    before: Stored | None
    after: Stored | None
    moved_from: Path | None = None


# A string is a file's text where its bytes are not known, as in a buffer. None is no file.
Content = Stored | str | None


def text_of(content: Content) -> str | None:
    if isinstance(content, Stored):
        return content.decoded.text if content.decoded else None
    return content


def with_text(content: Content, text: str) -> Content:
    """That text, in the encoding and mode of `content` where those are known."""
    if isinstance(content, Stored) and content.decoded:
        return content if content.decoded.text == text else Stored(content.decoded.encode(text), content.mode)
    return text


def same_bytes(one: Content, other: Content) -> bool:
    """Whether both are known exactly, and differ at most in their mode."""
    if isinstance(one, Stored) and isinstance(other, Stored):
        return (one.data, one.is_link) == (other.data, other.is_link)
    return False


def encoded_like(model: Content, text: str) -> Content:
    """`with_text`, or the bare text where the model's encoding cannot hold it."""
    try:
        return with_text(model, text)
    except UserError:
        return text


def recoded(one: Content, other: Content) -> bool:
    """Whether both are known bytes of text, and the first one's encoding does not give the second."""
    if not (isinstance(one, Stored) and isinstance(other, Stored) and one.decoded and other.decoded):
        return False
    return not same_bytes(encoded_like(one, other.decoded.text), other)


def alike(one: Content, other: Content) -> bool:
    """Whether two contents differ at most in what an editor changes unasked: line ends, a last newline."""
    if one is None or other is None:
        return one is other
    if same_bytes(one, other):
        return True
    left, right = text_of(one), text_of(other)
    if left is None or right is None:
        return False
    return flatten(left).removesuffix("\n") == flatten(right).removesuffix("\n")


def on_disk(path: Path) -> Stored | None:
    """The file or link itself. One that is too large or unreadable raises `UserError`."""
    with failing_to(f"read {path}"):
        try:
            mode = path.lstat().st_mode
            if stat.S_ISLNK(mode):
                return Stored(os.fsencode(os.readlink(path)), stat.S_IFLNK)  # noqa: PTH115
            return None if stat.S_ISDIR(mode) else Stored(read_bytes(path, TEXT_LIMIT), mode)
        except (FileNotFoundError, NotADirectoryError):
            return None


class ContentId(NamedTuple):
    """The parts of a content id. Contents that differ only in their mode have the same key."""

    mode: int | None  # None for a text whose bytes are not known.
    key: str

    @classmethod
    def parse(cls, id: str) -> "ContentId":
        kind, _, key = id.partition(":")
        return cls(None if kind == "text" else int(kind, 8), key)

    def __str__(self) -> str:
        return f"text:{self.key}" if self.mode is None else f"{self.mode:o}:{self.key}"


def with_mode(id: str, mode: int) -> str:
    """The content id of the same bytes with another mode."""
    return str(ContentId.parse(id)._replace(mode=mode))


class ContentStore:
    """Contents by id, in SQLite. With no project and no file, it is a temporary one that vanishes with us."""

    def __init__(self, root: Path | None, file: Path | None = None) -> None:
        self.root, self._file = root, file
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._holders = 0
        self._spared: set[str] = set()

    @contextmanager
    def holding(self) -> Iterator[None]:
        """What is stored within the block may not be in a log yet, so `remove` spares it."""
        self._holders += 1
        try:
            yield
        finally:
            self._holders -= 1
            if not self._holders:
                self._spared = set()

    def put(self, contents: Iterable[Content]) -> list[str | None]:
        """Keep them, and give their ids. Blocks, so call it in a thread."""
        with self.transaction() as database:
            return [None if content is None else self._insert(database, content) for content in contents]

    def get(self, id: str | None) -> Content:
        if id is None:
            return None
        mode, key = ContentId.parse(id)
        with self.transaction() as database:
            if (data := blobs.read(database, key)) is None:
                raise UserError(NOT_STORED)
        return data.decode("utf-8", "surrogatepass") if mode is None else Stored(data, mode)

    def missing(self, ids: Iterable[str]) -> set[str]:
        """Those that are not stored. Blocks."""
        with self.transaction() as database:
            return {id for id in ids if not blobs.has(database, ContentId.parse(id).key)}

    def adopt(self, source: "ContentStore", ids: Iterable[str | None]) -> None:
        """Copy these contents from another store. Blocks."""
        keys = {ContentId.parse(id).key for id in ids if id}
        if not keys:
            return
        with source.transaction() as theirs, self.transaction() as ours:
            for key in keys:
                self._hold(ours, key)
                blobs.copy(theirs, ours, key)

    def written_out(self, id: str, name: str) -> Path:
        """A plain copy for the user, which lasts as long as the content does. Blocks."""
        content, path = self.get(id), self._copies(ContentId.parse(id).key) / name
        data = content.data if isinstance(content, Stored) else (content or "").encode(errors="replace")
        write_atomic(path, data, private=True)
        return path

    def _copies(self, key: str) -> Path:
        assert self.root
        return project_folder(self.root) / "recovered" / key

    def remove(self, ids: Iterable[str], but: Iterable[str]) -> None:
        """Call it while `holding`, from before `but` was read. Blocks."""
        doomed, needed = ({ContentId.parse(id).key for id in some} for some in (ids, but))
        if keys := doomed - needed:
            with self.transaction() as database:
                keys -= self._spared
                for key in filter(str.isalnum, keys):
                    shutil.rmtree(self._copies(key), ignore_errors=True)
                for key in keys:
                    blobs.delete(database, key)
                for chunk in blobs.unused_chunks(database):
                    blobs.delete_chunk(database, chunk)
            with self.transaction() as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _hold(self, database: sqlite3.Connection, key: str) -> None:
        """Call it before looking for the key. A prune in another process then spares it, or came first."""
        if self._holders:
            self._spared.add(key)
        if self.root:
            database.execute("INSERT OR REPLACE INTO used VALUES (?, ?)", (key, time.time()))

    def _insert(self, database: sqlite3.Connection, content: Stored | str) -> str:
        if isinstance(content, str):
            mode, data = None, content.encode("utf-8", "surrogatepass")
        else:
            mode, data = content.mode, content.data
        self._hold(database, key := blobs.key_of(data))
        blobs.write(database, key, data)
        return str(ContentId(mode, key))

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                self._connection = self._connection or self._open()
                with self._connection:
                    yield self._connection
        except (sqlite3.Error, zlib.error, OSError) as error:
            raise UserError(f"the checkpoint store failed ({error}); check the free disk space") from error

    def _open(self) -> sqlite3.Connection:
        file = project_folder(self.root) / STORE_FILE if self.root else self._file
        if file and not file.exists():
            file.touch(mode=0o600)
        database = sqlite3.connect(file or "", timeout=10, check_same_thread=False)
        weakref.finalize(self, database.close)
        if database.execute("PRAGMA page_count").fetchone() == (0,):
            database.execute("PRAGMA auto_vacuum = FULL")  # Deleting contents then shrinks the file.
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
            f"PRAGMA journal_size_limit = {4 << 20}; {blobs.TABLES}"
        )
        return database


def write_copies(contents: Mapping[Path, Content], folder: Path, root: Path) -> str:
    """Returns the place to name."""
    for path, content in contents.items():
        copy = folder / path.relative_to(root if path.is_relative_to(root) else path.anchor)
        data = content.data if isinstance(content, Stored) else (content or "").encode(errors="replace")
        write_atomic(copy, data, private=True)
    return shown(copy if len(contents) == 1 else folder, root)


def readable_on_disk(path: Path) -> Content:
    with suppress(UserError):
        return on_disk(path)
    return None
