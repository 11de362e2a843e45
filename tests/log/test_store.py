"""The store and its search."""

import sqlite3
import stat
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lsp_agent.log.entries import Change, Choice, Prompt, Result
from lsp_agent.log.log import Log
from lsp_agent.log.search import index_more, search
from lsp_agent.log.store import FORMAT, Store, StoreError
from lsp_agent.system.folders import data_folder
from tests.support.service import KEY

TEXTS = [
    "def parse_order_id(raw): ...",
    "see src/api/orders.py:12",
    "数据库连接失败了",
    'x = a["k"] -> 100% (NEAR AND OR) *',
    "'; DROP TABLE entries; --",
    "ÜBERGRÖSSE",
]


@pytest.fixture
def log(project):
    with closing(Store(project)) as store, closing(Log(store)) as log:
        yield log


def catch_up(store):
    while index_more(store):
        pass


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize(
    ("query", "at"),
    [
        ("order_id", 0),
        ("PARSE_ORDER", 0),
        ("api/orders.py", 1),
        ("连接", 2),
        ("数据库", 2),
        ('a["k"]', 3),
        ("%", 3),
        ("->", 3),
        ("NEAR AND", 3),
        ("*", 3),
        ("'; DROP", 4),
        ("übergrösse", 5),
        ("raw parse_order_id", 0),
        ("where was orders.py mentioned?", 1),
    ],
)
def test_a_query_is_only_text(log, project, query, at, indexed):
    log.append(*map(Prompt, TEXTS))
    if indexed:
        catch_up(log.store)
    assert [hit.record.entry.text for hit in search(project, query, log.id)] == [TEXTS[at]]


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.text(min_size=1, max_size=30), st.integers(0, 29), st.integers(1, 30), st.booleans())
def test_any_part_of_any_text_finds_it(tmp_path, text, start, length, indexed):
    root = Path(tempfile.mkdtemp(dir=tmp_path))
    with closing(Store(root)) as store, closing(Log(store)) as log:
        log.append(Prompt(text))
        if indexed:
            catch_up(store)
        part = text[start % len(text) :][:length]
        assert bool(search(root, part, log.id)) == bool(part.strip())


def test_the_store_is_private_and_versioned(log):
    log.append(Prompt("Hi"))
    for path in [data_folder(), *log.store.folder.glob("log.sqlite3*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    with closing(sqlite3.connect(log.store.path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (FORMAT,)


def test_a_newer_format_is_refused(log, project):
    log.append(Prompt("Hi"))
    with log.store.reading() as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    with pytest.raises(StoreError, match="Upgrade"):
        Store(project).conversations()


def test_the_key_and_broken_text_are_not_stored(log, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    log.append(Result(f"export KEY={KEY} \ud83d", "1", "Bash", f"echo {KEY}"))
    (record,) = log.get([1])
    assert record.entry.text == "export KEY=[ANTHROPIC_API_KEY] ?"
    assert KEY not in record.entry.title


def test_a_deleted_conversation_leaves_no_text_behind(log):
    log.append(Prompt("the quokka's password"), Choice("name", "quokka"))
    catch_up(log.store)
    log.store.delete(log.id)
    assert not any(b"quokka" in path.read_bytes() for path in log.store.folder.glob("log.sqlite3*"))


def stored_types(store):
    with store.reading() as db:
        return [kind for (kind,) in db.execute("SELECT typeof(text) FROM entries ORDER BY serial")]


@pytest.mark.parametrize("indexed", [False, True])
def test_long_entries_are_compressed_and_are_still_read_searched_copied_and_deleted(log, project, indexed):
    files = [{"path": f"/p/{n}", "before": None, "after": f"text:{n}"} for n in range(50)]
    entries = [Prompt("short"), Prompt("filler " * 5_000 + "the quokka's ÜBERGRÖSSE"), Change(files)]
    log.append(*entries)
    if indexed:
        catch_up(log.store)
    assert stored_types(log.store) == ["text", "blob", "text"]
    assert [record.entry for record in Log.read(log.store, log.id).history()] == entries
    assert log.store.content_ids() == {file["after"] for file in files}
    for query in ("quokka", "übergrösse", "qu"):
        assert [hit.record.id for hit in search(project, query, log.id)] == [2]
    with closing(log.fork(2)) as fork:
        assert [record.entry for record in fork.history()] == entries[:2]
    log.store.delete(log.id)
    with log.store.reading() as db:
        assert not db.execute("SELECT rowid FROM trigrams WHERE trigrams MATCH 'quo'").fetchall()


def test_nothing_is_compressed_while_an_earlier_release_has_the_store_open(project):
    def append():
        with closing(Store(project)) as store, closing(Log(store)) as log:
            log.append(Prompt("long " * 1_000))
            return stored_types(store)[-1]

    with closing(Store(project)) as store, store.reading() as db:
        db.executescript("PRAGMA user_version = 1; PRAGMA application_id = 0")
    with closing(sqlite3.connect(store.path, timeout=0)) as older:
        older.execute("SELECT * FROM entries").fetchall()
        with closing(Store(project)) as first:
            assert first.is_shared_with_older
            assert append() == "text"
        assert older.execute("SELECT text FROM entries").fetchall() == [("long " * 1_000,)]
    assert append() == "blob"
