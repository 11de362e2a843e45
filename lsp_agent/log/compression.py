"""Long values in the log are stored as zlib blobs. Short ones, and those of earlier releases, are text."""

import sqlite3
import zlib
from contextlib import closing, suppress
from pathlib import Path

_SHORTEST = 512  # Characters.
_COMPRESSED = 0x6C737061  # SQLite's `application_id`, once no earlier release can have the store open.


def packed(text: str) -> str | bytes:
    return text if len(text) < _SHORTEST else zlib.compress(text.encode(), 1)


def unpacked(value: str | bytes) -> str:
    return value if isinstance(value, str) else zlib.decompress(value).decode()


def is_enabled(db: sqlite3.Connection) -> bool:
    return bool(db.execute("PRAGMA application_id").fetchone() == (_COMPRESSED,))


def enable_if_alone(path: Path) -> None:
    """Call it after the upgrade, with the store's opening lock and no connection.

    An earlier release refuses to open an upgraded store, but one that has it open already would misread
    blobs. So compression begins the first time that no other connection is open.
    """
    # A connection of its own: after a failed try, SQLite keeps new readers out until it is closed.
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path, timeout=0)) as db:
        db.executescript(f"PRAGMA locking_mode = EXCLUSIVE; PRAGMA application_id = {_COMPRESSED}")
