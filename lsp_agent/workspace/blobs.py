"""The tables of the checkpoint store: compressed bytes by key.

A large file is split into chunks, so that its versions share the parts that did not change. Earlier releases
know only the table `contents`. One that is still running stores its own copies there, and ignores the rest.
"""

import hashlib
import io
import sqlite3
import zlib
from collections.abc import Collection, Iterator

TABLES = """
CREATE TABLE IF NOT EXISTS contents (key TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS chunks (chunk TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS parts (
    key TEXT, position INTEGER, chunk TEXT NOT NULL, PRIMARY KEY (key, position)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS parts_by_chunk ON parts (chunk);
CREATE TABLE IF NOT EXISTS used (key TEXT PRIMARY KEY, time REAL NOT NULL) WITHOUT ROWID;
"""
LARGE = 256 << 10
_SHORTEST_CHUNK = 16 << 10
_MEAN_CHUNK = 64 << 10  # On top of the shortest.
_LEVEL = 1  # Level 6 saves a sixth more, and takes three times as long.
_IS_UNUSED = "NOT EXISTS (SELECT 1 FROM parts WHERE parts.chunk = chunks.chunk)"


def key_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def chunked(data: bytes) -> Iterator[bytes]:
    """Cuts after lines that are picked by their hash, so an insertion moves no later cut."""
    lines, start, odds = io.BytesIO(data), 0, (1 << 32) // _MEAN_CHUNK
    while start < len(data):
        lines.seek(start + _SHORTEST_CHUNK)
        for line in lines:
            if zlib.crc32(line) < len(line) * odds:
                break
        yield data[start : (start := lines.tell())]


def has(db: sqlite3.Connection, key: str) -> bool:
    query = "SELECT 1 FROM contents WHERE key = ?1 UNION ALL SELECT 1 FROM parts WHERE key = ?1 LIMIT 1"
    return bool(db.execute(query, (key,)).fetchall())


def read(db: sqlite3.Connection, key: str) -> bytes | None:
    """None also if a chunk is missing, as in a store that was salvaged."""
    if rows := db.execute("SELECT data FROM contents WHERE key = ?", (key,)).fetchall():
        return zlib.decompress(rows[0][0])
    query = "SELECT data FROM parts JOIN chunks USING (chunk) WHERE key = ? ORDER BY position"
    data = b"".join(zlib.decompress(part) for (part,) in db.execute(query, (key,)).fetchall())
    return data if data and key_of(data) == key else None


def write(db: sqlite3.Connection, key: str, data: bytes) -> None:
    if has(db, key):
        return
    if len(data) < LARGE:
        db.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", (key, zlib.compress(data, _LEVEL)))
        return
    for position, part in enumerate(chunked(data)):
        if _add_part(db, key, position, chunk := key_of(part)):
            db.execute("INSERT INTO chunks VALUES (?, ?)", (chunk, zlib.compress(part, _LEVEL)))


def copy(source: sqlite3.Connection, db: sqlite3.Connection, key: str) -> None:
    if has(db, key):
        return
    rows = source.execute("SELECT key, data FROM contents WHERE key = ?", (key,))
    db.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?)", rows)
    for position, chunk in source.execute("SELECT position, chunk FROM parts WHERE key = ?", (key,)):
        if _add_part(db, key, position, chunk):
            rows = source.execute("SELECT chunk, data FROM chunks WHERE chunk = ?", (chunk,))
            db.executemany("INSERT INTO chunks VALUES (?, ?)", rows)


def _add_part(db: sqlite3.Connection, key: str, position: int, chunk: str) -> bool:
    """Returns whether the chunk is new."""
    db.execute("INSERT OR IGNORE INTO parts VALUES (?, ?, ?)", (key, position, chunk))
    return not db.execute("SELECT 1 FROM chunks WHERE chunk = ?", (chunk,)).fetchall()


def delete(db: sqlite3.Connection, key: str) -> None:
    """Its chunks stay until `delete_chunk`."""
    for table in ("used", "contents", "parts"):
        db.execute(f"DELETE FROM {table} WHERE key = ?", (key,))


def unused_chunks(db: sqlite3.Connection) -> dict[str, int]:
    """With their sizes, in the order in which they were stored."""
    return dict(db.execute(f"SELECT chunk, length(data) FROM chunks WHERE {_IS_UNUSED} ORDER BY rowid"))


def delete_chunk(db: sqlite3.Connection, chunk: str) -> None:
    """Unless a content uses it."""
    db.execute(f"DELETE FROM chunks WHERE chunk = ? AND {_IS_UNUSED}", (chunk,))


def last_used(db: sqlite3.Connection) -> dict[str, float]:
    """Every key, with the time when it was last stored. That is 0 if an earlier release stored it."""
    keys = "SELECT key FROM contents UNION SELECT key FROM parts"
    return dict(db.execute(f"SELECT key, coalesce(time, 0) FROM ({keys}) LEFT JOIN used USING (key)"))


def is_used_since(db: sqlite3.Connection, key: str, time: float) -> bool:
    return bool(db.execute("SELECT 1 FROM used WHERE key = ? AND time >= ?", (key, time)).fetchall())


def whole_sizes(db: sqlite3.Connection, keys: Collection[str]) -> dict[str, int]:
    """The bytes that each takes apart from its chunks."""
    whole = dict(db.execute("SELECT key, length(data) FROM contents"))
    return {key: whole.get(key, 0) for key in keys}


def freeable(db: sqlite3.Connection, keys: Collection[str]) -> int:
    """The bytes that deleting these keys, and then the unused chunks, frees."""
    users = "SELECT group_concat(key) FROM parts WHERE parts.chunk = chunks.chunk"
    chunks = db.execute(f"SELECT ({users}), length(data) FROM chunks")
    unused = sum(size for joined, size in chunks if not joined or all(k in keys for k in joined.split(",")))
    return unused + sum(whole_sizes(db, keys).values())
