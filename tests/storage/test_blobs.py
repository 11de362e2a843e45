"""The checkpoint store keeps exact bytes, and the versions of a large file share their chunks."""

import random
import sqlite3
import zlib
from contextlib import closing

import pytest

from lsp_agent.system.errors import UserError
from lsp_agent.system.folders import project_folder
from lsp_agent.workspace import blobs
from lsp_agent.workspace.contents import STORE_FILE, ContentId, ContentStore, Stored


def stored_bytes(store):
    with store.transaction() as db:
        return blobs.freeable(db, blobs.last_used(db))


@pytest.mark.parametrize("seed", range(4))
def test_every_version_comes_back_whatever_else_is_removed(project, seed):
    chance, scratch, store = random.Random(seed), ContentStore(None), ContentStore(project)
    block = [chance.randbytes(100_000), b"x" * 100_000, b"same line\n" * 10_000, b"\n" * 100_000][seed]
    versions = [block * 3 + chance.randbytes(300_000)]
    for _ in range(6):
        old, at = chance.choice(versions), chance.randrange(500_000)
        versions.append(old[:at] + chance.randbytes(chance.randrange(99)) + old[at + chance.randrange(at) :])
    contents = [Stored(data, 0o100644) for data in versions]
    kept = dict(zip(scratch.put(contents), contents, strict=True))
    store.adopt(scratch, kept)
    while kept:
        assert {id: store.get(id) for id in kept} == kept
        del kept[gone := chance.choice(sorted(kept))]
        store.remove([gone], but=kept)
        assert store.missing([gone, *kept]) == {gone}
    with store.transaction() as db:
        assert db.execute("SELECT count(*) FROM chunks").fetchone() == (0,)


def test_a_small_change_to_a_large_file_stores_little(project):
    data, store = random.Random(1).randbytes(4 << 20), ContentStore(project)
    store.put([Stored(data[:at] + b"inserted" + data[at:], 0o100644) for at in range(0, 4 << 20, 400_000)])
    assert stored_bytes(store) < 1.5 * len(data)


def test_an_earlier_release_that_is_still_running_shares_the_store(project):
    large, store = "".join(f"line {n}\n" for n in range(50_000)), ContentStore(project)
    [small_id, large_id] = store.put(["small", large])
    with closing(sqlite3.connect(project_folder(project) / STORE_FILE)) as older, older:
        rows = older.execute("SELECT key, data FROM contents").fetchall()
        assert [(key, zlib.decompress(data)) for key, data in rows] == [(small_id[5:], b"small")]
        row = ContentId.parse(large_id).key, zlib.compress(large.encode())
        older.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", row)
    assert store.get(large_id) == large
    store.remove([large_id], but=[])
    assert store.missing([small_id, large_id]) == {large_id}


def test_a_content_that_lacks_a_chunk_is_not_given_back_in_part(project):
    [id] = (store := ContentStore(project)).put([Stored(random.Random(1).randbytes(1 << 20), 0o100644)])
    with store.transaction() as db:
        db.execute("DELETE FROM chunks WHERE rowid = 3")
    with pytest.raises(UserError, match="no longer stored"):
        store.get(id)
