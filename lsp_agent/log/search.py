"""Full-text search of the log. A query is only ever text to look for."""

import math
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lsp_agent.log.entries import Entry, Record
from lsp_agent.log.log import Log
from lsp_agent.log.store import Store, as_stored

MAX_QUERY = 1000
_MAX_TERMS = 12
_CANDIDATES = 200
_INDEX_BATCH = 50_000  # Characters a transaction: few, since whoever wants to append waits for it.


@dataclass(frozen=True)
class Hit:
    conversation: str
    record: Record[Entry]


def terms_of(query: str) -> list[str]:
    """What is looked for, the most exact first: the whole query, then its words."""
    words = [word.strip("\"'`,?") or word for word in query.split()]
    return list(dict.fromkeys([query.strip(), *words]))[: _MAX_TERMS + 1]


def search(root: Path, query: str, conversation: str | None, limit: int) -> list[Hit]:
    """The best entries of one conversation, or of the project's. Opens its own store, to run in a thread."""
    phrase, *words = terms_of(as_stored(query[:MAX_QUERY]))
    if not phrase:
        return []
    with closing(Store(root)) as store:
        scores = Counter[tuple[str, int]]()

        @cache
        def log_of(name: str) -> Log:
            return Log.read(store, name)

        def add(terms: list[str], weight: float) -> None:
            found = _containing(store, terms, conversation)
            for name, number, kind in found:
                if log_of(name).is_visible(number):
                    by_user = 2 if kind in ("Prompt", "Feedback") else 1
                    scores[name, number] += round(by_user * weight / math.log(2 + len(found)))

        add([phrase], 1e8)
        if words and len(scores) < limit:
            add(words, 1e6)
        if words and not scores:
            for word in words:
                add([word], 1e3)
        return [
            Hit(name, store.with_ids(name, [number])[0]) for (name, number), _ in scores.most_common(limit)
        ]


def _containing(store: Store, terms: list[str], conversation: str | None) -> list[tuple[str, int, str]]:
    """The latest entries that hold all the terms. The index only narrows down where to look."""
    tests, values = ["searchable"], []
    if conversation:
        tests.append("conversation = ?")
        values.append(conversation)
    else:  # A subagent's log is for itself alone.
        tests.append("conversation IN (SELECT id FROM conversations WHERE parent IS NULL)")
    for term in terms:
        if term.isascii():
            tests.append(r"entries.text LIKE ? ESCAPE '\'")
            values.append("%" + term.replace("\\", r"\\").replace("%", r"\%").replace("_", r"\_") + "%")
        else:  # LIKE ignores case only in ASCII.
            tests.append("instr(lowercase(entries.text), ?)")
            values.append(term.lower())
    select, where = "SELECT conversation, id, kind FROM", " AND ".join(tests)
    trigrams = {term[at : at + 3] for term in terms for at in range(len(term) - 2)}
    with store.reading() as db:
        db.create_function("lowercase", 1, str.lower, deterministic=True)
        indexed = db.execute("SELECT serial FROM indexed").fetchone()[0] if trigrams else 0
        found = db.execute(
            f"{select} entries WHERE serial > ? AND {where} ORDER BY serial DESC LIMIT {_CANDIDATES}",
            (indexed, *values),
        ).fetchall()
        if indexed:
            match = " ".join('"' + trigram.replace('"', '""') + '"' for trigram in trigrams)
            found += db.execute(
                f"{select} trigrams CROSS JOIN entries ON serial = trigrams.rowid WHERE trigrams MATCH ? "
                f"AND serial <= ? AND {where} ORDER BY trigrams.rowid DESC LIMIT {_CANDIDATES}",
                (match, indexed, *values),
            ).fetchall()
    return found


def index_more(store: Store) -> bool:
    """Indexes a batch of entries, and says whether there was one. Search is right without it, but slower."""
    with store.writing() as db:
        query = "SELECT serial, text FROM entries WHERE serial > (SELECT serial FROM indexed) AND searchable"
        rows, size = [], 0
        with closing(db.execute(query + " ORDER BY serial")) as unindexed:
            while size < _INDEX_BATCH and (row := unindexed.fetchone()):
                rows.append(row)
                size += len(row[1])
        if rows:
            db.executemany("INSERT INTO trigrams (rowid, text) VALUES (?, ?)", rows)
            db.execute("UPDATE indexed SET serial = ?", (rows[-1][0],))
    return bool(rows)
