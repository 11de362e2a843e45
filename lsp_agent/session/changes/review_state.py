"""The hunks under review, derived from the log alone, so that they outlast a restart."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from lsp_agent.log.entries import Change, OtherChange, Record, Reviewed, Rewound
from lsp_agent.log.log import Log
from lsp_agent.session.changes.change_entries import changes_in
from lsp_agent.session.changes.freed import Freed
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.json import Json
from lsp_agent.workspace.commits import committed
from lsp_agent.workspace.contents import ContentStore, FileChange
from lsp_agent.workspace.git import repository_root
from lsp_agent.workspace.history import Histories, History
from lsp_agent.workspace.hunks import PART
from lsp_agent.workspace.jobs import LIKELY_USERS
from lsp_agent.workspace.ledger import Ledger
from lsp_agent.workspace.review import ReviewNote, edit_notes, overlap_notes, revert_notes

# A choice in the log. A client that knows of one conversation only names a hunk by its id alone, so the ids
# of a conversation that it did not ask for must differ from all others.
HUNK_PREFIX = "hunk prefix"
REWIND_ONLY = "it is ignored by git, so only `/rewind` restores it"


def _for_review(change: FileChange) -> FileChange:
    """Tools rewrite ignored files all the time. Only `/revert` can take back one that is unsure, though."""
    return (
        FileChange.missed(Path(change.path), REWIND_ONLY) if change.ignored and not change.unsure else change
    )


class ReviewState:
    """Holds until the next rewind. A hunk's id is made of the entry that brought it, so it never changes."""

    def __init__(self, root: Path, store: ContentStore, log: Log) -> None:
        self._root = root
        self._prefix: str = log.choice(HUNK_PREFIX, "")
        self._store = store
        self.rewinds = log.all(Rewound)[:]
        self._left = {path for record in self.rewinds for path in record.entry.left}
        self._rewound: dict[str, list[range]] = {}
        # For the target of a move that was rewound: the file's place without it, and the rewind's entry.
        self._unmoved: dict[str, tuple[str, int]] = {}
        self.ledger = Ledger(store)
        self.notes: list[ReviewNote] = []  # What the model has yet to be told.
        self._typed: set[str] = set()  # The lines of reverted hunks that the user had typed in.
        self.last_id = 0
        self._skip_settled(log.all(Reviewed))
        self.last_id = max(self.last_id, Freed.of(log).review)

    @property
    def histories(self) -> Histories:
        return self.ledger.histories

    def _skip_settled(self, verdicts: Sequence[Record[Reviewed]]) -> None:
        """Begin after the last finished review that left nothing to look for, or to tell the model."""
        finished, has_news = 0, False
        for record in verdicts:
            entry = record.entry
            finished = record.id if self._ends_review(record.id, entry) and not entry.absent else finished
            has_news |= any(file["verdict"] != "kept" or "seen" in file for file in entry.files)
            has_news &= not entry.told
            if not has_news:
                self.last_id = finished

    def _ends_review(self, number: int, entry: Reviewed) -> bool:
        return entry.finished and not any(each.entry.first <= number < each.id for each in self.rewinds)

    async def take_in(self, record: Record[Change | OtherChange | Reviewed]) -> None:
        entry = record.entry
        if isinstance(entry, Reviewed):
            await asyncio.to_thread(self._reviewed, record.id, entry)
        elif isinstance(entry, OtherChange):
            changes, fresh = changes_in(entry), self._new_ids(record.id)
            current = [change for change in changes if self._counts(record.id, change.path)]
            await asyncio.to_thread(self.ledger.bring_back_before, current, fresh)
            await self._keep_committed(current)
            await asyncio.to_thread(self._changed_by_other, record.id, changes, fresh)
        elif entry.by in ("agent", "undo"):
            changes = [_for_review(change) for change in changes_in(entry) if change.lost != LIKELY_USERS]
            self._note_rewound_moves(record.id, changes)
            # No rewind takes back a rename that git made.
            changes = [c for c in changes if (c.by_git and c.moved_from) or self._counts(record.id, c.path)]
            fresh = self._new_ids(record.id)
            await asyncio.to_thread(self.ledger.bring_back_before, changes, fresh)
            await self._keep_committed(changes)
            await asyncio.to_thread(self.ledger.add, changes, fresh, self._note_edits)
            if entry.by == "undo" and changes:
                self._mark_typed(changes)
                names = ", ".join(shown(Path(change.path), self._root) for change in changes[:10])
                self.notes.append(
                    ReviewNote(
                        f"The user undid a revert or merge. Read these again before you edit: {names}."
                    )
                )
        self.last_id = record.id

    def _changed_by_other(self, number: int, changes: Sequence[FileChange], fresh: Iterator[str]) -> None:
        for change in changes:
            if change.by_other:
                is_rewound = not self._counts(number, change.path)
                source = change.moved_from and self._place(number, change.moved_from)
                change = replace(change, path=self._place(number, change.path), moved_from=source)
                self.ledger.add_by_other(change, self._note_edits, self._note_overlap, rebase=is_rewound)
            else:
                at = self.histories.place_of(change)
                old = None if at is None else self.histories.files[at]
                self.ledger.add([change], fresh)
                if old and at is not None:  # As when it pops its stash.
                    self._note_overlap(old, self.histories.files[at])

    def _note_rewound_moves(self, number: int, changes: Sequence[FileChange]) -> None:
        for change in changes:
            if change.moved_from and not change.by_git and not self._counts(number, change.path):
                until = min(each.id for each in self.rewinds if each.entry.first <= number < each.id)
                self._unmoved[change.path] = self._place(number, change.moved_from), until

    def _place(self, number: int, path: str) -> str:
        """Where the review has the file that was at this path at the time of that entry."""
        place, until = self._unmoved.get(path, (path, 0))
        return place if number < until else path

    def _note_overlap(self, old: History, new: History) -> None:
        self.notes += overlap_notes(old, new, self._root)
        if back := new.uncovered_since(old):
            self._note_return(back, new.path)

    def _note_return(self, ids: Collection[str], path: Path) -> None:
        """If the model was never told that they had gone, it is told nothing."""
        untold = [note for note in self.notes if note.hunk not in ids]
        back = ReviewNote(f"Your change to {shown(path, self._root)} is back in the file.")
        self.notes = untold if len(untold) < len(self.notes) else [*untold, back]

    def _mark_typed(self, undone: Sequence[FileChange]) -> None:
        """The user's typing comes back with its hunk, and is theirs still."""
        for at in {self.histories.place_of(change) for change in undone}:
            if at is not None and (text := (history := self.histories.files[at]).text):
                lines = text.marked()
                marks = [
                    replace(m, by_hand=m.by_hand or not self._typed.isdisjoint(lines[m.id]))
                    for m in text.marks
                ]
                self.histories.put(at, replace(history, text=replace(text, marks=marks)))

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

        def pairs(group: dict[int, FileChange]) -> list[tuple[History, History]]:
            return [
                (files[at], self._followed(files[at], change.before, not change.moved_from))
                for at, change in group.items()
            ]

        for (top, old, new), group in groups.items():
            if top:
                found = await committed(self._root, top, old, new, await asyncio.to_thread(pairs, group))
                ids = found.exactly | found.replaced
                for at in group:
                    self.histories.put(at, files[at].kept(ids))

    def _followed(self, history: History, content: str | None, is_known: bool) -> History:
        with suppress(UserError):
            return history.followed(self._store.get(content)) if is_known else history
        return history

    def _reviewed(self, number: int, entry: Reviewed) -> None:
        files = self.histories.files
        places = {id.partition(PART)[0]: at for at, history in enumerate(files) for id in history.ids}
        fresh = self._new_ids(number)
        for file in entry.files:
            counts = self._counts(number, file["path"])
            known = (places.get(id.partition(PART)[0]) for id in file["hunks"])
            if file["verdict"] == "returned":
                if counts:
                    self._returned(file, fresh)
            elif (at := next((at for at in known if at is not None), None)) is not None:
                self.histories.put(at, self._judged(files[at], file, counts))
        self.ledger.forget_oldest()
        if entry.told:
            self.notes = []
        if self._ends_review(number, entry):
            self.ledger.start_afresh()

    def _judged(self, history: History, file: Json, counts: bool) -> History:
        ids, verdict = set(file["hunks"]), file["verdict"]
        view = self._followed(history, file.get("seen"), counts and "seen" in file)
        self._note_edits(history, view)
        self.ledger.set_aside(history, set(history.ids) - set(view.ids))
        if verdict == "replaced":
            self.ledger.set_aside(view, ids)
        if verdict in ("kept", "replaced"):  # That stays so, whatever is rewound.
            return view.kept(ids)
        if verdict == "reverted" and counts:
            self.notes += revert_notes(view, ids, self._root)
            own, lines = history.marked(), view.marked()
            for id in view.by_hand() & ids:
                self._typed |= set(lines[id]).difference(() if id in history.by_hand() else own.get(id, ()))
            reverted = view.reverted(ids)
            self.ledger.set_aside(
                replace(view, path=reverted.path, move=None), ids, lasting="unsaved" in file
            )
            return reverted
        return view

    def _returned(self, file: Json, fresh: Iterator[str]) -> None:
        ids, path = set(file["hunks"]), Path(file["path"])
        change = FileChange(
            **{name: value for name, value in file.items() if name not in ("hunks", "verdict")}
        )
        self.ledger.returned(change, ids, fresh, self._note_edits)
        self._note_return(ids, path)

    def _new_ids(self, number: int) -> Iterator[str]:
        return (f"{self._prefix}{number}.{serial}" for serial in count(1))
