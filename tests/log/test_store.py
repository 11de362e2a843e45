"""The store and its search."""

import sqlite3
import stat
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lsp_agent.log.entries import Choice, Prompt, Result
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
