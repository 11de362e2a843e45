"""Frees the checkpoints of one project's old conversations.

Each conversation is first marked as freed in its log, under its lock. Then the contents that no log needs are
deleted. If the process is killed in between, nothing is half restorable, and the next prune finishes the job.
"""

import os
import shutil
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.log.entries import Change
from lsp_agent.log.log import InUse, Log
from lsp_agent.log.store import Store
from lsp_agent.session.changes.freed import Freed
from lsp_agent.storage.needs import has_open_review, last_freeable, needed_keys
from lsp_agent.storage.overwritten import FOLDER, old_copies
from lsp_agent.storage.usage import disk_size
from lsp_agent.system.errors import UserError
from lsp_agent.system.folders import project_name, recorded_root
from lsp_agent.workspace import blobs
from lsp_agent.workspace.contents import STORE_FILE, ContentId, ContentStore

DAY = 24 * 3600
OPEN, RECENT, REVIEW, UNDO = "open", "recent", "review", "undo"  # Why a conversation keeps checkpoints.
_BATCH = 16 << 20  # The most bytes that one transaction deletes. Writers wait for it.
_REWRITTEN_AT_ONCE = 256 << 20  # Rewriting a larger store could make a writer give up.


@dataclass(frozen=True)
class OldConversation:
    id: str
    name: str
    updated: float
    files: int
    freed: Freed  # What it is to be marked with.


@dataclass
class Plan:
    conversations: list[OldConversation] = field(default_factory=list)
    kept: Counter[str] = field(default_factory=Counter)
    size: int = 0
    caches: int = 0  # The part of `size` that is the sandbox caches of a project that is gone.
    copies: list[Path] = field(default_factory=list)  # Old ones in the folder `overwritten`.


class Pruner:
    """For one project's data folder."""

    def __init__(self, folder: Path, days: float, close_reviews: bool = False) -> None:
        self.folder = folder
        self.root = recorded_root(folder)
        self._age = days * DAY
        self._close_reviews = close_reviews
        self._store = Store(self.root or folder)
        self._store.folder = folder
        self._contents = ContentStore(None, folder / STORE_FILE)
        self._caches = folder / "sandbox-caches"

    @property
    def is_gone(self) -> bool:
        return self.root is not None and not os.path.isdir(self.root)  # noqa: PTH112

    def close(self) -> None:
        self._contents.close()
        self._store.close()

    def plan(self) -> Plan:
        plan = Plan()
        if not self._store.path.exists():  # Without the log, there is no telling what is needed.
            return plan
        if self._store.is_shared_with_older:
            raise UserError(
                "An older lsp-agent may still be running there. Close the editors and runs that use this "
                "project, and try again."
            )
        self.root = self.root or self._infer_root()
        updates = self._store.last_updates()
        for conversation, updated in sorted(updates.items(), key=lambda each: each[1]):
            self._judge(Log.read(self._store, conversation), updated, plan)
        if self.is_gone and max(updates.values(), default=0) <= self._cutoff() and not self._any_open():
            plan.caches = disk_size(self._caches)
        plan.size = plan.caches
        if self._has_contents:
            marks = {each.id: each.freed.changes for each in plan.conversations}
            keys = self._unneeded(marks, self._in_use_since())
            plan.size += self._free_pages()
            with self._contents.transaction() as db:
                plan.size += blobs.freeable(db, keys)
        plan.copies = old_copies(self.folder, self._cutoff())
        if plan.copies and not plan.size:
            plan.conversations.clear()  # They would lose their rewinds for nothing.
        plan.size += sum(map(disk_size, plan.copies))
        return plan

    def free(self, plan: Plan) -> int:
        """Returns the bytes freed. A conversation that was opened or continued since the plan is skipped."""
        before = self._size()
        for each in plan.conversations:
            with suppress(InUse), self._locked(each.id):
                if self._store.last_id(each.id) == each.freed.review:
                    self._store.append_quietly(each.id, each.freed.review + 1, each.freed.entry())
        if self._has_contents:
            since = self._in_use_since()  # Before the logs are read.
            self._delete(self._unneeded({}, since), since)
            self._shrink()
        if plan.caches and not self._any_open():
            shutil.rmtree(self._caches, ignore_errors=True)
        for copy in set(plan.copies).intersection(old_copies(self.folder, self._cutoff())):
            with suppress(OSError):  # It then does not count as freed.
                copy.unlink()
        self._contents.close()
        return max(0, before - self._size())

    def _judge(self, log: Log, updated: float, plan: Plan) -> None:
        first, last = Freed.of(log).changes, last_freeable(log)
        if not (changes := [record for record in log.all(Change) if record.id > first]):
            return
        paths = {file["path"] for record in changes if record.id <= last for file in record.entry.files}
        if self._is_open(log.id):
            plan.kept[OPEN] += 1
        elif updated > self._cutoff():
            plan.kept[RECENT] += 1
        elif paths and not self._close_reviews and has_open_review(log, self.root, self._contents):
            plan.kept[REVIEW] += 1
        else:
            plan.kept.update([UNDO] if changes[-1].id > last else [])
            if paths:
                name, freed = log.choice("name") or "", Freed(last, log.last_id)
                plan.conversations.append(OldConversation(log.id, name, updated, len(paths), freed))

    def _cutoff(self) -> float:
        return time.time() - self._age

    def _in_use_since(self) -> float:
        """Contents stored from then on are spared: an open conversation may be about to log them."""
        now = time.time()
        return now - DAY if self._any_open() else now

    def _unneeded(self, marks: Mapping[str, int], in_use_since: float) -> set[str]:
        """Their keys, if the logs had these further marks."""
        needed = set[str]()
        for conversation in self._store.last_updates():
            log = Log.read(self._store, conversation)
            needed |= needed_keys(log, marks.get(conversation, Freed.of(log).changes))
        logged, cutoff = {ContentId.parse(id).key for id in self._store.content_ids()}, self._cutoff()
        with self._contents.transaction() as db:
            return {
                key
                for key, used in blobs.last_used(db).items()
                if key not in needed and used < in_use_since and (key in logged or used < cutoff)
            }

    def _delete(self, keys: Collection[str], in_use_since: float) -> None:
        def delete(db: sqlite3.Connection, key: str) -> None:
            if not blobs.is_used_since(db, key, in_use_since):
                blobs.delete(db, key)

        with self._contents.transaction() as db:
            sizes = blobs.whole_sizes(db, keys)
        self._in_batches(delete, sorted(sizes.items(), key=lambda each: -each[1]))
        with self._contents.transaction() as db:
            sizes = blobs.unused_chunks(db)
        self._in_batches(blobs.delete_chunk, list(sizes.items()))

    def _in_batches(
        self, delete: Callable[[sqlite3.Connection, str], None], waiting: list[tuple[str, int]]
    ) -> None:
        """From the end of the list. A deletion first takes space in the journal, and the disk may be full."""
        while waiting:
            with self._contents.transaction() as db:
                db.execute("BEGIN IMMEDIATE")
                room = min(_BATCH, shutil.disk_usage(self.folder).free // 8)
                while waiting and room >= 0:
                    name, size = waiting.pop()
                    room -= size + 4096
                    delete(db, name)
                db.commit()
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            time.sleep(0.1 if waiting else 0)  # A waiting writer tries again at least this often.

    def _shrink(self) -> None:
        """A store that an earlier release made keeps its free pages until it has been rewritten once."""
        if free := self._free_pages():
            live = disk_size(self.folder / STORE_FILE) - free
            if live > _REWRITTEN_AT_ONCE and self._any_open():
                raise UserError(
                    "The checkpoints are freed, but the file cannot shrink while a conversation is open. "
                    "Close them, and run the command again."
                )
            with self._contents.transaction() as db:
                db.executescript("PRAGMA auto_vacuum = FULL; VACUUM")
        with self._contents.transaction() as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _free_pages(self) -> int:
        """In bytes."""
        with self._contents.transaction() as db:
            query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
            return int(db.execute(query).fetchone()[0])

    @property
    def _has_contents(self) -> bool:
        return (self.folder / STORE_FILE).exists()

    def _size(self) -> int:
        return sum(map(disk_size, [self._caches, self.folder / FOLDER, *self.folder.glob(f"{STORE_FILE}*")]))

    @contextmanager
    def _locked(self, conversation: str) -> Iterator[None]:
        with closing(Log(self._store, id=conversation)) as log:
            log.lock()
            yield

    def _is_open(self, conversation: str) -> bool:
        with suppress(InUse), self._locked(conversation):
            return False
        return True

    def _any_open(self) -> bool:
        return any(map(self._is_open, self._store.last_updates()))

    def _infer_root(self) -> Path | None:
        """Earlier releases did not record it. The folder's name holds its digest, and the log has paths."""
        for conversation in self._store.last_updates():
            for record in Log.read(self._store, conversation).all(Change):
                for folder in (
                    each for file in record.entry.files[:1] for each in Path(file["path"]).parents
                ):
                    if project_name(folder) == self.folder.name:
                        return folder
        return None
