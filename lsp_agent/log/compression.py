"""Long values in the log are stored as zlib blobs. Short ones, and those of earlier releases, are text."""

import sqlite3
import zlib

_SHORTEST = 512  # Characters.
_COMPRESSED = 0x6C737061  # SQLite's `application_id`, once no earlier release can have the store open.


def packed(text: str) -> str | bytes:
    return text if len(text) < _SHORTEST else zlib.compress(text.encode(), 1)


def unpacked(value: str | bytes) -> str:
    return value if isinstance(value, str) else zlib.decompress(value).decode()


def enable(db: sqlite3.Connection) -> bool:
    """Returns whether values may be compressed. Call it after the upgrade, with the store's opening lock.

    An earlier release refuses to open an upgraded store, but one that has it open already would misread
    blobs. So compression begins the first time that this is the only connection.
    """
    if db.execute("PRAGMA application_id").fetchone() == (_COMPRESSED,):
        return True
    (patience,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.executescript("PRAGMA busy_timeout = 0; PRAGMA locking_mode = EXCLUSIVE")
    try:
        db.execute(f"PRAGMA application_id = {_COMPRESSED}")
    except sqlite3.OperationalError:  # Another connection is open, or the disk is full.
        return False
    finally:
        # The exclusive lock is released by the next read.
        db.executescript(
            f"PRAGMA busy_timeout = {patience}; PRAGMA locking_mode = NORMAL; SELECT 1 FROM sqlite_master"
        )
    return True
