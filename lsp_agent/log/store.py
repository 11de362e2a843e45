"""One project's conversations in SQLite."""

import json
import sqlite3
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, cast

from lsp_agent.log import compression
from lsp_agent.log.compression import packed, unpacked
from lsp_agent.log.entries import KINDS, Change, Entry, Imported, Record
from lsp_agent.system.credentials import remember_stored_keys, without_keys
from lsp_agent.system.errors import UserError
from lsp_agent.system.folders import project_folder, record_root

FORMAT = 5  # Raise it, with a tested migration, when the tables or `entries.py` change their meaning.
_TABLES = (
    # `name` is null until there is something to resume. `parent` marks a subagent's.
    "CREATE TABLE conversations (id TEXT PRIMARY KEY, parent TEXT, name TEXT, updated REAL NOT NULL)",
    """CREATE TABLE entries (serial INTEGER PRIMARY KEY AUTOINCREMENT, conversation TEXT NOT NULL,
       id INTEGER NOT NULL, kind TEXT NOT NULL, searchable INTEGER NOT NULL, fields TEXT NOT NULL,
       text TEXT NOT NULL, UNIQUE (conversation, id))""",
    "CREATE INDEX entries_by_kind ON entries (conversation, kind, id)",
    "CREATE VIRTUAL TABLE trigrams USING fts5(text, content='', tokenize='trigram', detail='none')",
    "CREATE TABLE indexed AS SELECT 0 AS serial",
)
_SEARCHABLE = {"Prompt", "Attachment", "Reply", "Result", "Summary", "Feedback", "SkillUse", "Plan", "Output"}
CONTENT_FIELDS = ("before", "after", "saved", "seen")
FILE_KINDS = ("Change", "OtherChange", "Reviewed", "Rewound")


class StoreError(UserError):
    """The store cannot be read or written."""


@dataclass(frozen=True)
class Listing:
    id: str
    name: str
    updated: float
    is_transcript: ClassVar[bool] = False  # Claude Code's, and not in the store.


class Store:
    """Opened on first use. For one thread: another makes its own."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._compresses = False
        self._connection: sqlite3.Connection | None = None

    @cached_property
    def folder(self) -> Path:
        return project_folder(self.root)

    @property
    def path(self) -> Path:
        return self.folder / "log.sqlite3"

    @property
    def is_shared_with_older(self) -> bool:
        """Whether an earlier release, which opened it before it was upgraded, may still have it open."""
        with self.reading():
            return not self._compresses

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._connection is None:
                self._connection = self._open()
            yield self._connection
        except OSError as error:
            raise StoreError(f"Cannot use the conversation store: {error}. Nothing was deleted.") from error
        except (sqlite3.Error, json.JSONDecodeError, zlib.error) as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            remedy = (
                "It is damaged. Move it aside to start anew; `sqlite3 FILE .recover` may save its contents."
                if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
                else "Check that its disk has free space and can be written, then try again."
            )
            raise StoreError(
                f"Cannot use the conversation store {self.path}: {error}. Nothing was deleted. {remedy}"
            ) from error

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self.reading() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def _open(self) -> sqlite3.Connection:
        from filelock import FileLock

        # Switching to WAL does not wait for a busy file, so two first openings take turns.
        with FileLock(self.folder / "log.lock", mode=0o600):
            if not self.path.exists():  # Closing any handle on the file would release SQLite's locks on it.
                self.path.touch(mode=0o600)
            record_root(self.folder, self.root)
            db = self._connect()
            if not self._compresses:
                db.close()
                compression.enable_if_alone(self.path)
                db = self._connect()
        return db

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, timeout=10, isolation_level=None)
        try:
            self._prepare(db)
        except BaseException:
            db.close()
            raise
        return db

    def _prepare(self, db: sqlite3.Connection) -> None:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise StoreError(f"{self.path} was written by a newer lsp-agent. Upgrade lsp-agent to open it.")
        db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON")
        if version == 0:
            db.executescript(f"BEGIN; {';'.join(_TABLES)}; PRAGMA user_version={FORMAT}; COMMIT")
        elif version < FORMAT:  # Formats 2 to 5 only add kinds of entry, and fields that have defaults.
            db.execute(f"PRAGMA user_version={FORMAT}")
        db.create_function("unpacked", 1, unpacked, deterministic=True)
        self._compresses = compression.is_enabled(db)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def append(
        self, conversation: str, parent: str | None, name: str | None, first: int, entries: Sequence[Entry]
    ) -> list[Record[Entry]]:
        """Stores all or none, and returns them as they will read back."""
        remember_stored_keys()
        rows = [(number, *_encode(entry)) for number, entry in enumerate(entries, first)]
        with self.writing() as db:
            db.execute(
                "INSERT OR REPLACE INTO conversations VALUES (?, ?, ?, ?)",
                (conversation, parent, name, time.time()),
            )
            for entry, row in zip(entries, rows, strict=True):
                self._insert(db, conversation, entry, *row)
        return [_decode(*row) for row in rows]

    def append_quietly(self, conversation: str, number: int, entry: Entry) -> None:
        """The conversation keeps its place in the list. Hold its lock."""
        with self.writing() as db:
            self._insert(db, conversation, entry, number, *_encode(entry))

    def _insert(
        self, db: sqlite3.Connection, conversation: str, entry: Entry, number: int, kind: str, *values: str
    ) -> None:
        # Images are compressed already.
        pack = packed if self._compresses and not getattr(entry, "images", None) else str
        db.execute(
            "INSERT INTO entries (conversation, searchable, id, kind, fields, text) VALUES (?,?,?,?,?,?)",
            (conversation, _searchable(entry), number, kind, *map(pack, values)),
        )

    def of_kinds(self, conversation: str, kinds: Sequence[str]) -> list[Record[Entry]]:
        # The planner would rather walk the ids in order, which reads every bulky row.
        return self._select("INDEXED BY entries_by_kind", "kind", conversation, kinds)

    def with_ids(self, conversation: str, ids: Sequence[int]) -> list[Record[Entry]]:
        return self._select("", "id", conversation, ids)

    def _select(self, hint: str, column: str, conversation: str, among: Sequence[Any]) -> list[Record[Entry]]:
        with self.reading() as db:
            rows = db.execute(
                f"SELECT id, kind, fields, text FROM entries {hint} WHERE conversation = ? "
                f"AND {column} IN (SELECT value FROM json_each(?)) ORDER BY id",
                (conversation, json.dumps(list(among))),
            )
            return [_decode(*row) for row in rows]

    def last_id(self, conversation: str) -> int:
        with self.reading() as db:
            query = "SELECT coalesce(max(id), 0) FROM entries WHERE conversation = ?"
            return int(db.execute(query, (conversation,)).fetchone()[0])

    def cost(self, conversation: str) -> float:
        with self.reading() as db:
            query = (
                "SELECT total(json_extract(unpacked(fields), '$.cost')) FROM entries "
                "INDEXED BY entries_by_kind WHERE conversation = ? AND kind = 'Spend'"
            )
            row = db.execute(query, (conversation,)).fetchone()
            return float(row[0])

    def times_fired(self) -> dict[str, int]:
        """By each check's file, over all conversations."""
        with self.reading() as db:
            return dict(
                db.execute(
                    "SELECT json_extract(unpacked(fields), '$.file'), count(*) "
                    "FROM conversations c CROSS JOIN entries "
                    "INDEXED BY entries_by_kind ON conversation = c.id AND kind = 'Fired' GROUP BY 1"
                )
            )

    def imports(self) -> dict[str, Imported]:
        """By each conversation that began as a copy of a transcript, the latest first."""
        with self.reading() as db:
            rows = db.execute(
                "SELECT c.id, unpacked(fields) FROM conversations c CROSS JOIN entries "
                "INDEXED BY entries_by_kind ON conversation = c.id AND kind = 'Imported' "
                "ORDER BY updated DESC"
            )
            return {conversation: Imported(**json.loads(fields)) for conversation, fields in rows}

    def conversations(self) -> list[Listing]:
        """Those that can be resumed, the latest first. One just begun by `/clear` has an empty name."""
        with self.reading() as db:
            query = "SELECT id, name, updated FROM conversations WHERE parent IS NULL AND name IS NOT NULL"
            rows, hidden = db.execute(query + " ORDER BY updated DESC"), self.temporary()
            return [Listing(*row) for row in rows if row[0] not in hidden]

    def last_updates(self) -> dict[str, float]:
        """When each conversation was last written to, also those that cannot be resumed."""
        with self.reading() as db:
            return dict(db.execute("SELECT id, updated FROM conversations WHERE parent IS NULL"))

    def mark_temporary(self, conversation: str) -> None:
        """It is to be deleted once nobody has it open, even if its run is killed. It cannot be resumed."""
        with self.reading():
            self._marks.mkdir(exist_ok=True)
            (self._marks / conversation).touch()

    def temporary(self) -> list[str]:
        return [mark.name for mark in self._marks.glob("*")]

    @property
    def _marks(self) -> Path:
        return self.folder / "temporary"

    def copy(self, source: str, target: str, last: int, without: Sequence[str] = ()) -> None:
        """The entries up to the id `last`, except those of these kinds."""
        with self.writing() as db:
            db.execute(
                "INSERT INTO conversations SELECT ?, parent, name, ? FROM conversations WHERE id = ?",
                (target, time.time(), source),
            )
            db.execute(
                "INSERT INTO entries (conversation, id, kind, searchable, fields, text) "
                "SELECT ?, id, kind, searchable, fields, text FROM entries "
                "WHERE conversation = ? AND id <= ? AND kind NOT IN (SELECT value FROM json_each(?)) "
                "ORDER BY id",
                (target, source, last, json.dumps(list(without))),
            )

    def changes_by_others(self, conversation: str, serial: int | None) -> tuple[list[Change], int]:
        """Those after that serial, or else after this conversation's last. Also the serial to go on from.

        A subagent's are in its conversation's log too. Earlier versions gave a copy of a conversation its
        changes: those are known by having the same entry before them.
        """
        with self.reading() as db:
            if serial is None:
                [(serial,)] = db.execute(
                    "SELECT coalesce(max(serial), 0) FROM entries INDEXED BY entries_by_kind "
                    "WHERE conversation = ? AND kind IN ('Change', 'OtherChange')",
                    (conversation,),
                )
            [(last,)] = db.execute("SELECT coalesce(max(serial), 0) FROM entries")
            rows = db.execute(
                """SELECT e.id, e.kind, e.fields, e.text FROM entries e NOT INDEXED
                   CROSS JOIN conversations c ON c.id = e.conversation AND c.parent IS NULL
                   WHERE e.serial > :first AND e.serial <= :last AND e.kind = 'Change' AND c.id != :own
                   AND 2 > (SELECT count(*) FROM entries ours JOIN entries theirs USING (id, fields, text)
                       WHERE ours.conversation = :own AND theirs.conversation = c.id
                       AND ours.id IN (e.id - 1, e.id))
                   ORDER BY e.serial""",
                {"first": serial, "last": last, "own": conversation},
            )
            return [cast(Change, _decode(*row).entry) for row in rows], last

    def content_ids(self) -> set[str]:
        """The copies of files that any conversation needs for a rewind."""
        with self.reading() as db:
            columns = ", ".join(f"json_extract(value, '$.{name}')" for name in CONTENT_FIELDS)
            rows = db.execute(
                f"SELECT {columns} FROM entries INDEXED BY entries_by_kind, "
                "json_each(unpacked(fields), '$.files') WHERE kind IN ('Change', 'OtherChange', 'Reviewed')"
            )
            return {content for row in rows for content in row if content}

    def delete(self, conversation: str) -> None:
        family = "IN (SELECT id FROM conversations WHERE ? IN (id, parent))"
        with self.writing() as db:
            db.execute(
                "INSERT INTO trigrams (trigrams, rowid, text) SELECT 'delete', serial, unpacked(text) "
                f"FROM entries WHERE conversation {family} "
                "AND searchable AND serial <= (SELECT serial FROM indexed)",
                (conversation,),
            )
            db.execute(f"DELETE FROM entries WHERE conversation {family}", (conversation,))
            db.execute(f"DELETE FROM conversations WHERE id {family}", (conversation,))
        with self.reading() as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            (self._marks / conversation).unlink(missing_ok=True)


def _searchable(entry: Entry) -> bool:
    # What Recall returned, and what compaction re-read, are copies that would outlive a dropped original.
    is_copy = getattr(entry, "tool", "") == "Recall" or getattr(entry, "reread", False)
    return type(entry).__name__ in _SEARCHABLE and not is_copy


def _encode(entry: Entry) -> tuple[str, str, str]:
    fields = {name: value for name, value in vars(entry).items() if name != "text"}
    text = getattr(entry, "text", "")
    kind = type(entry).__name__
    # Escapes keep a file name that is not UTF-8 exact.
    return kind, as_stored(json.dumps(fields, ensure_ascii=kind in FILE_KINDS)), as_stored(text)


def as_stored(text: str) -> str:
    """Without the user's key, lone surrogates (no request can carry them) or NULs (SQLite stops there)."""
    text = without_keys(text.replace("\0", "␀"))
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def _decode(number: int, kind: str, fields: str | bytes, text: str | bytes) -> Record[Entry]:
    values = json.loads(unpacked(fields))
    if "text" in KINDS[kind].__dataclass_fields__:
        values["text"] = unpacked(text)
    return Record(number, KINDS[kind](**values))
