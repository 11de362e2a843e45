"""Full-text search of the log. A query is only ever text to look for."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path

from lsp_agent.log.entries import Content, Entry, Feedback, Prompt, Record
from lsp_agent.log.log import Log
from lsp_agent.log.passages import Query, Source, best_passages
from lsp_agent.log.store import Store, as_stored

MAX_QUERY = 1000
_CANDIDATES = 200
_RANKED = 12  # How many of them are read, to find their best passages.
_EXACT = 8  # Fewer of those with the whole phrase, since they hardly differ in score.
_KEPT = 4  # Hits of one stage whose entries are ranked again in the next.
_PASSAGES = 5  # From one entry.
_CONVINCING = 0.85  # The score of a passage that has all the words.
_USER_BOOST = 1.15
_INDEX_BATCH = 50_000  # Characters a transaction: few, since whoever wants to append waits for it.

Place = tuple[str, int]  # A conversation, and an entry's id.


@dataclass(frozen=True)
class Hit:
    conversation: str
    record: Record[Entry]
    start: int
    end: int
    score: float


@dataclass(frozen=True)
class Held:
    """An entry in the window, and the span of its text that is not."""

    record: Record[Content]
    lacking: tuple[int, int] | None


@dataclass(frozen=True)
class Known:
    """What the searcher has already: for entries of one conversation, the span that it lacks, if any."""

    conversation: str = ""
    lacking: Mapping[int, tuple[int, int] | None] = field(default_factory=dict)


def parse(query: str) -> Query:
    return Query.of(as_stored(query[:MAX_QUERY]))


def search(root: Path, query: str, conversation: str | None, known: Known | None = None) -> list[Hit]:
    """Passages of one conversation or the project's, best first. Opens its own store, to run in a thread."""
    asked, known = parse(query), known or Known()
    if not asked.phrase:
        return []
    with closing(Store(root)) as store:
        finder = _Finder(store, conversation, known)

        @cache
        def read(place: Place) -> Record[Entry]:
            return store.with_ids(place[0], [place[1]])[0]

        def rank(places: Iterable[Place], most: int = _RANKED) -> list[Hit]:
            return _ranked(asked, [(place[0], read(place)) for place in islice(places, most)], known)

        # Each stage is looser than the one before, and runs only if that was not convincing.
        hits = rank(finder.holding([asked.phrase]), _EXACT)
        if not hits and asked.words != [asked.phrase]:
            hits = rank(finder.holding(asked.words))
        if len(asked.words) > 1 and not (hits and hits[0].score >= _CONVINCING):
            scores = defaultdict[Place, float](float)
            for found in (finder.likely(word) for word in asked.words):
                for place in found:
                    scores[place] += 1 / math.log(2 + len(found))
            so_far = [(hit.conversation, hit.record.id) for hit in hits[:_KEPT]]
            hits = rank(dict.fromkeys([*so_far, *sorted(scores, key=lambda place: -scores[place])]))
        return hits


def conversations_holding(root: Path, query: str) -> set[str]:
    """Those with an entry that has all the words, or failing that any of them."""
    words = parse(query).words
    with closing(Store(root)) as store:
        finder = _Finder(store, None, Known())

        def latest(terms: list[str]) -> list[Place]:
            return list(islice(finder.holding(terms), _CANDIDATES))

        places = latest(words) or [place for word in words for place in latest([word])]
        return {name for name, _ in places}


def _ranked(query: Query, records: list[tuple[str, Record[Entry]]], known: Known) -> list[Hit]:
    sources = []
    for name, record in records:
        text = getattr(record.entry, "text", "")
        span = known.lacking.get(record.id) if name == known.conversation else None
        sources.append(Source(text, getattr(record.entry, "title", ""), *(span or (0, len(text)))))
    hits = []
    for passage in best_passages(query, sources, _PASSAGES):
        name, record = records[passage.source]
        boost = _USER_BOOST if isinstance(record.entry, Prompt | Feedback) else 1
        hits.append(Hit(name, record, passage.start, passage.end, passage.score * boost))
    return sorted(hits, key=lambda hit: -hit.score)


class _Finder:
    """Lists the visible entries that match: the user's own words first, then the latest."""

    def __init__(self, store: Store, conversation: str | None, known: Known) -> None:
        self._store = store
        with store.reading() as db:
            db.create_function("lowercase", 1, str.lower, deterministic=True)
        self._log_of = cache(lambda name: Log.read(store, name))
        whole = ",".join(str(number) for number, span in known.lacking.items() if not span)
        # A subagent's log is for itself alone.
        scope = "= ?" if conversation else "IN (SELECT id FROM conversations WHERE parent IS NULL)"
        self._where = f"searchable AND NOT (conversation = ? AND id IN ({whole})) AND conversation {scope}"
        self._values = [known.conversation, *filter(None, [conversation])]

    def holding(self, terms: list[str]) -> Iterator[Place]:
        """Those that hold all the terms. Reading texts is the slow part, so it stops when the caller does."""
        (test, patterns), rows = _test(terms), self._rows(terms)
        query = f"SELECT 1 FROM entries WHERE conversation = ? AND id = ? AND {test}"
        while batch := list(islice(rows, 3 * _RANKED)):
            for name, number, _ in sorted(batch, key=lambda row: row[2] not in ("Prompt", "Feedback")):
                with self._store.reading() as db:
                    holds = db.execute(query, (name, number, *patterns)).fetchone()
                if holds and self._log_of(name).is_visible(number):
                    yield name, number

    def likely(self, word: str) -> list[Place]:
        """The latest that may hold the word, going by the index where there is one."""
        rows = islice(self._rows([word]), _CANDIDATES)
        return [(name, number) for name, number, _ in rows if self._log_of(name).is_visible(number)]

    def _rows(self, terms: list[str]) -> Iterator[tuple[str, int, str]]:
        select, (test, patterns) = "SELECT conversation, id, kind FROM", _test(terms)
        trigrams = {term[at : at + 3] for term in terms for at in range(len(term) - 2)}
        with self._store.reading() as db:
            indexed = db.execute("SELECT serial FROM indexed").fetchone()[0] if trigrams else 0
            yield from db.execute(
                f"{select} entries WHERE serial > ? AND {self._where} AND {test} ORDER BY serial DESC",
                (indexed, *self._values, *patterns),
            )
            if indexed:
                match = " ".join('"' + trigram.replace('"', '""') + '"' for trigram in trigrams)
                yield from db.execute(
                    f"{select} trigrams CROSS JOIN entries ON serial = trigrams.rowid WHERE trigrams MATCH ? "
                    f"AND serial <= ? AND {self._where} ORDER BY trigrams.rowid DESC",
                    (match, indexed, *self._values),
                )


def _test(terms: list[str]) -> tuple[str, list[str]]:
    """SQL that says whether an entry holds all the terms, and its values."""
    tests, patterns = [], []
    for term in terms:
        if term.isascii():
            tests.append(r"unpacked(entries.text) LIKE ? ESCAPE '\'")
            patterns.append("%" + re.sub(r"[\\%_]", r"\\\g<0>", term) + "%")
        else:  # LIKE ignores case only in ASCII.
            tests.append("instr(lowercase(unpacked(entries.text)), ?)")
            patterns.append(term)
    return " AND ".join(tests) or "0", patterns


def index_more(store: Store) -> bool:
    """Indexes a batch of entries, and says whether there was one. Search is right without it, but slower."""
    with store.writing() as db:
        query = "SELECT serial, unpacked(text) FROM entries WHERE serial > (SELECT serial FROM indexed)"
        rows, size = [], 0
        with closing(db.execute(query + " AND searchable ORDER BY serial")) as unindexed:
            while size < _INDEX_BATCH and (row := unindexed.fetchone()):
                rows.append(row)
                size += len(row[1])
        if rows:
            db.executemany("INSERT INTO trigrams (rowid, text) VALUES (?, ?)", rows)
            db.execute("UPDATE indexed SET serial = ?", (rows[-1][0],))
    return bool(rows)
