"""One conversation: an append-only list of entries, and the facts that follow from it."""

import time
import uuid
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from lsp_agent.log.entries import (
    Choice,
    Drop,
    Entry,
    Epoch,
    Feedback,
    Prompt,
    Queued,
    Record,
    Rewind,
    Seen,
    Spend,
)
from lsp_agent.log.seen import SeenFiles
from lsp_agent.log.store import FILE_KINDS, Store, StoreError
from lsp_agent.system.errors import UserError

if TYPE_CHECKING:
    from filelock import BaseFileLock

T = TypeVar("T", bound=Entry)
_NOT_COPIED = (*FILE_KINDS, "Queued", "Fired", "Imported")  # These belong to one conversation alone.
_NOT_FORKED = (*_NOT_COPIED, "Remembered", "Spend")


class InUse(UserError):
    """Another process is writing this conversation."""


class Log:
    """Nothing is stored until the first entry. Whoever appends holds a lock, until `close` or its death."""

    def __init__(self, store: Store, parent: str | None = None, id: str | None = None) -> None:
        self.store = store
        self.parent = parent
        self.id = id or str(uuid.uuid4())
        self.last_id = 0
        self.times: dict[int, float] = {}  # Of the entries that were appended since it was opened.
        self._cost: float | None = None
        self._seen: SeenFiles | None = None
        self.dropped: dict[int, Record[Drop]] = {}
        self._choices: dict[str, Any] = {}
        self._by_kind: dict[type, list[Record[Any]]] = {}  # Each kind is read when first wanted.
        self._rewound: list[range] = []
        self._lock: BaseFileLock | None = None

    @classmethod
    def read(cls, store: Store, conversation: str) -> "Log":
        """A saved conversation, to look at."""
        log = cls(store)
        log.id = conversation
        log._load()
        return log

    @classmethod
    def resume(cls, store: Store, conversation: str, patience: float = 0) -> "Log":
        """A saved conversation, to continue. If it is in use, a copy without its changes and its queue."""
        log = cls(store)
        new_id, log.id = log.id, conversation
        try:
            log.lock(patience)
        except InUse:
            store.copy(conversation, new_id, store.last_id(conversation), _NOT_COPIED)
            log.id = new_id
            log.lock()
        log._load()
        return log

    def fork(self, last: int, id: str | None = None) -> "Log":
        """A copy of the chat up to that entry. Changes to files, costs and waiting messages stay here."""
        fork = Log(self.store, id=id)
        fork.lock()
        self.store.copy(self.id, fork.id, last, _NOT_FORKED)
        fork._load()
        return fork

    def _load(self) -> None:
        self.last_id = self.store.last_id(self.id)
        self._note(self.store.of_kinds(self.id, ("Choice", "Drop", "Rewind")))

    def lock(self, patience: float = 0) -> None:
        from filelock import FileLock, Timeout

        if self._lock or self.parent:
            return
        try:
            lock = FileLock(self.store.folder / "locks" / self.id, mode=0o600)
            lock.acquire(timeout=patience)
        except Timeout:
            raise InUse("That conversation is open in another editor or run. Close it there first.") from None
        except OSError as error:
            raise StoreError(f"Cannot save the conversation: {error}. Nothing was deleted.") from error
        self._lock = lock

    def close(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None

    def append(self, *entries: Entry) -> list[Record[Entry]]:
        if not entries:
            return []
        self.lock()
        names = [entry.value for entry in entries if isinstance(entry, Choice) and entry.key == "name"]
        name = names[-1] if names else self.choice("name")
        records = self.store.append(self.id, self.parent, name, self.last_id + 1, entries)
        self.last_id = records[-1].id
        self.times |= dict.fromkeys((record.id for record in records), time.time())
        self._note(records)
        return records

    def _note(self, records: Iterable[Record[Entry]]) -> None:
        rewound = False
        for record in records:
            entry = record.entry
            if type(entry) in self._by_kind:
                self._by_kind[type(entry)].append(record)
            match entry:
                case Spend() if self._cost is not None:
                    self._cost += entry.cost
                case Choice():
                    self._choices[entry.key] = entry.value
                case Drop():
                    self.dropped[entry.target] = Record(record.id, entry)
                case Seen() if self._seen is not None:
                    self._seen.add(entry.files)
                case Rewind():
                    rewound = True
        if rewound:
            self._apply_rewinds()

    @property
    def cost(self) -> float:
        if self._cost is None:
            self._cost = self.store.cost(self.id) if self.last_id else 0.0
        return self._cost

    @property
    def seen(self) -> dict[Path, str]:
        """Digests of files as the model knows them, the latest last."""
        return self.seen_files.digests

    @property
    def seen_files(self) -> SeenFiles:
        if self._seen is None:
            seen = SeenFiles()
            for record in self._stored(Seen):
                if self.is_live(record.id):
                    seen.add(record.entry.files)
            self._seen = seen
        return self._seen

    def _apply_rewinds(self) -> None:
        self._rewound = []
        for record in reversed(self.all(Rewind)):
            if record.entry.chat and self.is_live(record.id):
                self._rewound.append(range(record.entry.first, record.id))
        self._seen = None
        # Undoing a compaction drops its epoch. That is rewound with the chat, unlike any other drop.
        epochs = {record.id for record in self.all(Epoch)}
        self.dropped = {
            record.entry.target: record
            for record in self.all(Drop)
            if record.entry.target not in epochs or self.is_live(record.id)
        }

    def choice(self, key: str, default: Any = None) -> Any:
        return self._choices.get(key, default)

    def is_live(self, number: int) -> bool:
        """Whether the entry has not been rewound."""
        return not any(number in span for span in self._rewound)

    def is_visible(self, number: int) -> bool:
        """Whether the entry may come back to the model."""
        return self.is_live(number) and number not in self.dropped

    def all(self, kind: type[T]) -> list[Record[T]]:
        """Not for replies, results and the like: memory follows the window, not the conversation."""
        if kind not in self._by_kind:
            self._by_kind[kind] = self._stored(kind)
        return self._by_kind[kind]

    def _stored(self, kind: type[T]) -> list[Record[T]]:
        records = self.store.of_kinds(self.id, [kind.__name__]) if self.last_id else []
        return cast(list[Record[T]], [record for record in records if record.id <= self.last_id])

    def live(self, kind: type[T]) -> list[Record[T]]:
        return [record for record in self.all(kind) if self.is_visible(record.id)]

    def standing(self, kind: type[T]) -> list[Record[T]]:
        """Those not taken back, whatever was rewound."""
        return [record for record in self.all(kind) if record.id not in self.dropped]

    def get(self, ids: Iterable[int]) -> list[Record[Entry]]:
        wanted = [number for number in ids if 0 < number <= self.last_id]
        return self.store.with_ids(self.id, wanted) if wanted else []

    def history(self, last: int | None = None, without: Iterable[type[Entry]] = ()) -> list[Record[Entry]]:
        """The entries that have not been rewound, or the last so many of them."""
        left_out = {record.id for kind in without for record in self.all(kind)}
        ids = (id for id in range(self.last_id, 0, -1) if id not in left_out and self.is_live(id))
        return self.get(islice(ids, last))

    def user_words(self) -> list[Record[Prompt | Feedback]]:
        words: list[Record[Prompt | Feedback]] = [*self.live(Prompt), *self.live(Feedback)]
        return sorted(words, key=lambda record: record.id)

    def unsettled(self) -> list[Record[Queued]]:
        """Messages that arrived and never joined the conversation."""
        settled = {record.entry.queued for record in self.all(Prompt)}
        return [record for record in self.standing(Queued) if record.id not in settled]
