"""The hunks under review, derived from the log alone, so that they outlast a restart."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from lsp_agent.conversation.entries import Change, Record, Reviewed, Rewound
from lsp_agent.conversation.log import Log
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.workspace.commits import committed
from lsp_agent.workspace.contents import ContentStore, FileChange
from lsp_agent.workspace.git import repository_root
from lsp_agent.workspace.history import Histories, History
from lsp_agent.workspace.hunks import PART
from lsp_agent.workspace.review import ReviewNote, edit_notes, revert_notes


class ReviewState:
    """Holds until the next rewind. A hunk's id is made of the entry that brought it, so it never changes."""

    def __init__(self, root: Path, store: ContentStore, log: Log) -> None:
        self._root = root
        self._store = store
        self.rewinds = log.all(Rewound)[:]
        self._left = {path for record in self.rewinds for path in record.entry.left}
        self._rewound: dict[str, list[range]] = {}
        self.histories = Histories(store)
        self.notes: list[ReviewNote] = []  # What the model has yet to be told.
        self.last_id = 0
        self._skip_settled(log.all(Reviewed))

    def _skip_settled(self, verdicts: Sequence[Record[Reviewed]]) -> None:
        """Begin after the last finished review that left nothing to tell the model."""
        finished, has_news = 0, False
        for record in verdicts:
            entry = record.entry
            finished = record.id if self._ends_review(record.id, entry) else finished
            has_news |= any(file["verdict"] != "kept" or "seen" in file for file in entry.files)
            has_news &= not entry.told
            if not has_news:
                self.last_id = finished

    def _ends_review(self, number: int, entry: Reviewed) -> bool:
        return entry.finished and not any(each.entry.first <= number < each.id for each in self.rewinds)

    async def take_in(self, record: Record[Change | Reviewed]) -> None:
        entry = record.entry
        if isinstance(entry, Reviewed):
            await asyncio.to_thread(self._reviewed, record.id, entry)
        elif entry.by in ("agent", "undo"):
            changes = [FileChange(**file) for file in entry.files if self._counts(record.id, file["path"])]
            await self._keep_committed(changes)
            await asyncio.to_thread(self._changed, record.id, changes)
            if entry.by == "undo" and changes:
                names = ", ".join(shown(Path(change.path), self._root) for change in changes[:10])
                self.notes.append(
                    ReviewNote(f"The user undid a revert. Read these again before you edit: {names}.")
                )
        self.last_id = record.id

    def _counts(self, number: int, path: str) -> bool:
        """Whether no rewind has taken back what this entry did to that file."""
        key = path if path in self._left else ""
        if key not in self._rewound:
            spans: list[range] = []
            for record in reversed(self.rewinds):
                if key not in record.entry.left and not any(record.id in span for span in spans):
                    spans.append(range(record.entry.first, record.id))
            self._rewound[key] = spans
        return not any(number in span for span in self._rewound[key])

    def _changed(self, number: int, changes: Sequence[FileChange]) -> None:
        ids = (f"{number}.{serial}" for serial in count(1))
        for change in changes:
            self.histories.add(change, ids.__next__, self._note_edits)

    def _note_edits(self, old: History, new: History) -> None:
        self.notes += edit_notes(old, new, self._root)

    async def _keep_committed(self, changes: Sequence[FileChange]) -> None:
        """Before a change can join hunks that have been committed since they were made."""
        files = self.histories.files
        groups: dict[tuple[Path | None, str, str], dict[int, FileChange]] = defaultdict(dict)
        for change in changes:
            at = None if change.lost else self.histories.place_of(change)
            if at is not None and change.head and files[at].head != change.head and files[at].ids:
                groups[repository_root(files[at].path.parent), files[at].head, change.head][at] = change

        def versions(group: dict[int, FileChange]) -> Callable[[], list[History]]:
            return lambda: [
                version
                for at, change in group.items()
                for version in (files[at], self._followed(files[at], change.before, not change.moved_from))
            ]

        for (top, old, new), group in groups.items():
            if top and (ids := await committed(top, old, new, await asyncio.to_thread(versions(group)))):
                for at in group:
                    self.histories.put(at, files[at].kept(ids))

    def _followed(self, history: History, content: str | None, is_known: bool) -> History:
        with suppress(UserError):
            return history.followed(self._store.get(content)) if is_known else history
        return history

    def _reviewed(self, number: int, entry: Reviewed) -> None:
        files = self.histories.files
        places = {id.partition(PART)[0]: at for at, history in enumerate(files) for id in history.ids}
        for file in entry.files:
            ids: Collection[str] = set(file["hunks"])
            known = (places.get(id.partition(PART)[0]) for id in ids)
            if (at := next((at for at in known if at is not None), None)) is None:
                continue
            counts = self._counts(number, file["path"])
            view = self._followed(files[at], file.get("seen"), counts and "seen" in file)
            self._note_edits(files[at], view)
            if file["verdict"] == "kept":  # That stays so, whatever is rewound.
                view = view.kept(ids)
            elif file["verdict"] == "reverted" and counts:
                self.notes += revert_notes(view, ids, self._root)
                view = view.reverted(ids)
            self.histories.put(at, view)
        if entry.told:
            self.notes = []
        if self._ends_review(number, entry):
            self.histories = Histories(self._store)
