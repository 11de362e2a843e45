"""A series of changes, summed up for each file as hunks that follow whatever else is done to it."""

import stat
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from lsp_agent.system.errors import UserError
from lsp_agent.system.text import split_lines
from lsp_agent.workspace.comparison import NOT_YET
from lsp_agent.workspace.contents import (
    Content,
    ContentStore,
    FileChange,
    Stored,
    alike,
    encoded_like,
    recoded,
    text_of,
)
from lsp_agent.workspace.diff import sole_ending
from lsp_agent.workspace.following import follow
from lsp_agent.workspace.formatting import wording
from lsp_agent.workspace.hunks import MarkedText
from lsp_agent.workspace.overlap import Covered, cover, rebased, uncover, with_returned_parts

SAME_LINES = "conflict: it was edited since, in the same lines, and is left as it is"
PROSE = (".md", ".mdx", ".markdown")


class Moved(NamedTuple):
    id: str
    origin: Path


class NewMode(NamedTuple):
    id: str
    old: int
    new: int


@dataclass(frozen=True)
class History:
    """One file. Its content differs from the original by the marks in `text`, or else as a `whole`."""

    path: Path
    original: Content = None
    latest: Content = None
    text: MarkedText | None = None
    whole: str = ""  # The hunk of a deletion, or of a change that has no lines to show.
    mode: NewMode | None = None
    move: Moved | None = None
    conflict: str = ""  # Somebody else's work is mixed into the changes.
    blocked: bool = False  # And the file is now so different that `whole` cannot be taken back.
    last_saved: Content = None  # The latest of its versions that was on disk.
    names: frozenset[str] = frozenset()  # Every path that it has had.
    covered: Sequence[Covered] = ()  # Hunks that another conversation has changed.
    taken_from: Path | None = None  # Where it was before another conversation moved it.
    stashed: bool = False  # Its hunks went into a stash, so it is the disk that they come back to.
    allowed: bool = False  # The user allowed all of its hunks, so they are not under review.
    # As in the `FileChange`:
    head: str = ""
    merging: bool = False  # At any of its changes.
    beneath: bool = False
    copy_of: Sequence[str | int] = ()
    unsure: bool = False  # At any of its changes.
    maybe_users: bool = False  # Likewise.
    maybe_hooks: bool = False  # Likewise.
    deleted_at: str = ""

    @property
    def ids(self) -> list[str]:
        acts = [self.move and self.move.id, self.mode and self.mode.id, self.whole]
        return [*filter(None, acts), *(mark.id for mark in (self.text.marks if self.text else ()))]

    @property
    def changes_content(self) -> bool:
        return bool(self.whole or self.mode or (self.text and self.text.marks))

    @property
    def created(self) -> bool:
        return self.changes_content and self.original is None

    @property
    def deleted(self) -> bool:
        return bool(self.whole) and self.latest is None

    @property
    def overwritten(self) -> list[Covered]:
        return [each for each in self.covered if not each.undone]

    def uncovered_since(self, earlier: "History") -> set[str]:
        return {each.hunk for each in earlier.covered} - {each.hunk for each in self.covered}

    @property
    def parts(self) -> set[str]:
        """The hunks that are what is left of covered ones."""
        return {mark.id for mark in (self.text.marks if self.text else ()) if mark.part_of}

    @property
    def earlier(self) -> Content:
        """The file without any of the hunks."""
        return self.reverted(set(self.ids)).latest

    def marked(self) -> dict[str, list[str]]:
        return self.text.marked() if self.text else {}

    def by_hand(self) -> set[str]:
        return {mark.id for mark in (self.text.marks if self.text else ()) if mark.by_hand}

    def unchanged_in(self, view: "History") -> set[str]:
        """The hunks that are in that view of it as they are here, but for formatting."""
        now = view.marked()
        ids = {id for id, lines in self.marked().items() if now.get(id) == lines}
        if self.text and view.text:
            own = {mark.id: mark for mark in self.text.marks if mark.id in now and not mark.by_hand}
            ids |= {id for id, mark in own.items() if wording(now[id]) != wording(mark.removed)}
        ids -= view.by_hand() - self.by_hand()
        return ids | {id for id in (view.mode and view.mode.id, not view.blocked and view.whole) if id}

    def followed(self, now: Content) -> "History":
        """After the user or another program has made the file `now`."""
        followed = self._followed(now)
        if not self.covered:
            return followed
        return replace(followed, covered=self._covered_after(now, follow))._uncovered(now)

    def _followed(self, now: Content) -> "History":
        if not self.changes_content or (now == self.latest and not self.blocked):
            return self
        if self.whole:
            return self._whole_followed(now)
        mode = None if self.mode and isinstance(now, Stored) and now.mode != self.mode.new else self.mode
        if self.text is None or (present := text_of(now)) is None:
            conflict = self.conflict if now is None and self.created else _conflict(now, self.latest)
            return replace(self, latest=now, text=None, mode=None, conflict=conflict)
        text = follow(self.text, present, prose=self.path.suffix.lower() in PROSE)
        if self.created and _is_another_file(self.text, text):
            return replace(self, latest=now, text=MarkedText(text.lines), conflict=_conflict(now, None))
        return replace(
            self, latest=now, text=text, mode=mode, conflict=SAME_LINES if text.displaced else self.conflict
        )

    def changed_by_other(self, after: Content) -> "History":
        """After another conversation's change, from what the file held when it was last followed."""
        if self.whole:
            return self
        this = self
        if self.text and (text := text_of(after)) is not None and not recoded(self.latest, after):
            marked, covered = cover(self.text, text, self.original)
            this = replace(self, text=marked, covered=[*self.covered, *covered])
        elif self.text:
            is_undone = after is None and self.created
            covered = [Covered(self.text.lines, mark, self.original, is_undone) for mark in self.text.marks]
            this = replace(self, text=None, covered=[*self.covered, *covered])
        keeps_mode = self.mode and isinstance(after, Stored) and after.mode == self.mode.new
        return replace(this, latest=after, mode=self.mode if keeps_mode else None)._uncovered(after)

    def _covered_after(
        self, now: Content, edit: Callable[[MarkedText, str], MarkedText]
    ) -> Sequence[Covered]:
        """An edit of a covered hunk's parts is an edit of the hunk."""
        if not self.text or (text := text_of(now)) in (None, self.text.text):
            return self.covered
        old, ids = self.text.text, {mark.part_of for mark in self.text.marks}
        return [
            each.edited(old, text or "", edit) if each.mark.id in ids and not each.mark.part_of else each
            for each in self.covered
        ]

    def _uncovered(self, now: Content) -> "History":
        """With what is back in `now` of the covered hunks."""
        if self.whole or (text := text_of(now)) is None or not self.covered:
            return self
        start = self.text if self.text and self.changes_content else MarkedText(split_lines(text))
        marked, covered = start, list(self.covered)
        candidates = [each for each in reversed(covered) if not recoded(each.original, now)]
        for each in candidates:
            if whole := uncover(marked, each):
                marked, covered = whole, [other for other in covered if other.hunk != each.hunk]
        left = {each.hunk for each in covered}
        marked = with_returned_parts(marked, (each for each in candidates if each.hunk in left))
        if marked is start:
            return self
        original = self.original if self.changes_content else self.covered[0].original
        return replace(self, original=original, latest=now, text=marked, covered=covered)

    def _whole_followed(self, now: Content) -> "History":
        original, latest = self.original, self.latest
        if now == original or (alike(now, original) and not alike(now, latest)):
            return replace(self, latest=now, whole="", blocked=False)
        if not alike(now, latest):
            return replace(self, conflict=_conflict(now, latest), blocked=True)
        if isinstance(now, Stored) and isinstance(latest, Stored) and isinstance(original, Stored):
            original = replace(original, mode=now.mode) if now.mode != latest.mode else original
        return replace(
            self, original=original, latest=now if isinstance(now, Stored) else latest, blocked=False
        )

    def changed(
        self, before: Content, after: Content, saved: Content, new_id: Callable[[], str], apart: bool = False
    ) -> "History":
        """After one more change of the series. `before` is what the file held when it was last followed."""
        covered = self._covered_after(after, lambda marked, text: marked.edited_by_agent(text, lambda: ""))
        this = replace(self, covered=covered)
        if self.blocked or not self.changes_content:
            this = replace(this, original=saved or before, latest=before, text=None, whole="", blocked=False)
        start = this.original if this.whole else before
        old, new = text_of(start), text_of(after)
        # A new file that is empty has no line to mark.
        has_lines = (old is not None or start is None) and (new or this.original is not None)
        if new is not None and has_lines and not recoded(start, after):
            text = (this.text or MarkedText(split_lines(old or ""))).edited_by_agent(new, new_id, apart)
            mode = this._mode_changed(start, after, new_id)
            return replace(this, latest=after, text=text, whole="", mode=mode)
        original = this.reverted(set(this.ids) - this.parts).latest if this.changes_content else this.original
        whole = (this.whole or new_id()) if original != after else ""
        conflict = this.conflict or (SAME_LINES if this.by_hand() else "")
        return replace(
            this, original=original, latest=after, text=None, whole=whole, mode=None, conflict=conflict
        )

    def _mode_changed(self, before: Content, after: Content, new_id: Callable[[], str]) -> NewMode | None:
        if self.original is None or not isinstance(before, Stored) or not isinstance(after, Stored):
            return self.mode
        old = self.mode.old if self.mode else before.mode
        return (
            NewMode(self.mode.id if self.mode else new_id(), old, after.mode) if old != after.mode else None
        )

    def reverted(self, ids: Collection[str]) -> "History":
        """With these hunks taken back: `latest` and `path` are then what the file should be."""
        this = self
        if self.whole and self.whole in ids:
            this = replace(this, latest=self.original, whole="")
        if self.text and any(mark.id in ids for mark in self.text.marks):
            text = self.text.reverted(ids)
            if self.original is None and not text.text.strip():
                this = replace(this, latest=None, text=None)
            else:
                this = replace(this, latest=self._holding(text), text=text)
        if self.mode and self.mode.id in ids:
            latest = (
                replace(this.latest, mode=self.mode.old) if isinstance(this.latest, Stored) else this.latest
            )
            this = replace(this, latest=latest, mode=None)
        if self.move and self.move.id in ids:
            this = replace(this, path=self.move.origin, move=None)
        return this

    def _holding(self, marked: MarkedText) -> Content:
        """That text as the file's content: in the original's very bytes, where it is the original's text."""
        original, latest, text = self.original, self.latest, marked.text
        if not isinstance(latest, Stored):
            return text
        if isinstance(original, Stored) and original.decoded and not recoded(original, latest):
            endings = {sole_ending(text), sole_ending(original.decoded.text)}
            if not marked.marks and alike(original, text) and endings != {"\n", "\r\n"}:
                return replace(original, mode=latest.mode)
            found = encoded_like(original, text)
            return replace(found, mode=latest.mode) if isinstance(found, Stored) else found
        return encoded_like(latest, text)

    def kept(self, ids: Collection[str]) -> "History":
        """With these hunks as part of the original."""
        this = replace(
            self,
            text=self.text and self.text.kept(ids),
            whole="" if self.whole in ids else self.whole,
            mode=None if self.mode and self.mode.id in ids else self.mode,
            move=None if self.move and self.move.id in ids else self.move,
        )
        if self.covered and self.text and this.text:
            begun = {mark.part_of for mark in self.text.marks if mark.id in ids}
            done = begun - {mark.part_of for mark in this.text.marks}
            rest = (each for each in self.covered if each.hunk not in done)
            this = replace(
                this, covered=[replace(c, partly_kept=True) if c.hunk in begun else c for c in rest]
            )
        if this.text and self.text and len(this.text.marks) < len(self.text.marks):
            return replace(this, original=encoded_like(self.latest, this.text.reverted().text))
        return this

    def describe(self, id: str) -> str:
        """What a hunk that is not a mark did."""
        if self.mode and id == self.mode.id:
            return f"change of mode to {stat.S_IMODE(self.mode.new):o}"
        if self.move and id == self.move.id:
            return "move"
        return "deletion" if self.deleted else "creation" if self.created else "change"


def _is_another_file(old: MarkedText, new: MarkedText) -> bool:
    if not any(mark.by_hand for mark in new.marks):
        return False
    one, other = (
        {word for word in wording(chain.from_iterable(text.marked().values())) if word.isalnum()}
        for text in (old, new)
    )
    return 3 * len(one & other) < min(len(one), len(other))


def _conflict(now: Content, expected: Content) -> str:
    since = "deleted" if now is None else "made again" if expected is None else "edited"
    return f"conflict: it was {since} since, and is left as it is"


OnFollowed = Callable[[History, History], None]  # Takes a history before and after a step.


class Histories:
    """Every file's history. Two can share a path, as when one file was deleted and another moved there."""

    def __init__(self, store: ContentStore) -> None:
        self._store = store
        self.files: list[History] = []
        self._missed: dict[tuple[str, str], FileChange] = {}
        self._at: dict[tuple[Path, bool], int] = {}

    @property
    def missed(self) -> list[FileChange]:
        return list(self._missed.values())

    def add(
        self,
        change: FileChange,
        new_id: Callable[[], str],
        on_followed: OnFollowed = lambda old, new: None,
    ) -> None:
        """Take in one change. Blocks, as it reads the store."""
        if change.lost:
            self._missed[change.path, NOT_YET if change.lost.startswith(NOT_YET) else change.lost] = change
            return
        try:
            before, after, saved = map(self._store.get, (change.before, change.after, change.saved))
        except UserError as error:
            self.add(FileChange.missed(Path(change.path), str(error)), new_id)
            return
        path = Path(change.path)
        self._missed.pop((change.path, NOT_YET), None)
        at = self._place(Path(change.moved_from or path), change.beneath)
        old = self.files[at]
        followed = old
        if not change.moved_from:
            on_followed(old, followed := old.followed(before))
        # A file's hunks are all allowed or all under review. Where the two meet, the allowed ones are kept.
        if followed.allowed and not change.allowed:
            followed = followed.kept(followed.ids)
        joins_review = change.allowed and not followed.allowed and bool(followed.ids or followed.covered)
        if change.moved_from:
            new = self._moved(followed, path, new_id)
        else:
            new = followed.changed(before, after, saved, new_id, apart=joins_review)
            on_disk = [each for each in (after, before) if isinstance(each, Stored)]
            new = replace(new, last_saved=on_disk[0]) if on_disk else new
            if before is None and new.created:
                new = replace(new, copy_of=change.copy_of)
            if new.move and new.deleted:  # It comes back where it was first.
                new = replace(new, path=new.move.origin, move=None, deleted_at=change.path)
        if joins_review:
            new = new.kept(set(new.ids) - set(followed.ids))
        new = replace(new, allowed=change.allowed and not joins_review)
        names = old.names | {change.path, change.moved_from or change.path}
        merging, unsure = old.merging or change.merging, change.unsure or (old.unsure and bool(old.ids))
        new = replace(new, maybe_users=change.maybe_users or (old.maybe_users and bool(old.ids)))
        new = replace(new, maybe_hooks=change.maybe_hooks or (old.maybe_hooks and bool(old.ids)))
        self.put(at, replace(new, head=change.head, merging=merging, unsure=unsure, names=names))

    def add_by_other(
        self, change: FileChange, on_followed: OnFollowed, on_changed: OnFollowed, rebase: bool
    ) -> None:
        """Take in another conversation's change. Blocks.

        With `rebase`, it was made on top of changes of ours that are not in this series.
        """
        if change.deleted_at:
            move = FileChange(change.path, None, None, moved_from=change.deleted_at)
            self.add_by_other(move, on_followed, on_changed, rebase)
        at = self.place_of(change)
        if at is None and not change.moved_from:
            # One of the two changes was beneath an unsaved buffer. They meet if they are to the same text.
            at = self.place_of(replace(change, beneath=not change.beneath))
            if at is not None and not alike(self.files[at].latest, self._store.get(change.before)):
                return
        if at is None and change.before is None and not change.moved_from:
            # After an undo, a deleted file can come back at any place that it has had.
            gone = (at for at, each in enumerate(self.files) if each.covered and change.path in each.names)
            if (at := next((at for at in gone if not self.files[at].ids), None)) is not None:
                self.put(at, replace(self.files[at], path=Path(change.path), taken_from=None))
        if at is None or not ((old := self.files[at]).ids or old.covered):
            return
        if change.moved_from:
            if not old.deleted:
                path, origin = Path(change.path), old.taken_from or old.path
                taken_from = None if origin == path else origin
                self.put(at, replace(old, path=path, taken_from=taken_from, names=old.names | {change.path}))
            return
        before, after = self._store.get(change.before), self._store.get(change.after)
        texts = [text for each in (before, old.latest, after) if (text := text_of(each)) is not None]
        if rebase and len(texts) == 3 and (merged := rebased(*texts)) is not None:
            before, after = old.latest, encoded_like(after, merged)
        followed = old if old.whole else old.followed(before)
        on_followed(old, followed)
        on_changed(followed, new := followed.changed_by_other(after))
        self.put(at, new)

    def place_of(self, change: FileChange) -> int | None:
        """The index of the history that this change would continue."""
        return self._at.get((Path(change.moved_from or change.path), change.beneath))

    def _place(self, path: Path, beneath: bool) -> int:
        if (path, beneath) not in self._at:
            self._at[path, beneath] = len(self.files)
            self.files.append(History(path, beneath=beneath))
        return self._at[path, beneath]

    def _moved(self, history: History, target: Path, new_id: Callable[[], str]) -> History:
        # To Windows's `Path`, names that differ only in case are equal.
        if target != history.path and (earlier := self._at.pop((target, False), None)) is not None:
            self.files[earlier] = self.files[earlier].followed(None)
        move = history.move or (None if history.created else Moved(new_id(), history.path))
        return replace(history, path=target, move=None if move and str(move.origin) == str(target) else move)

    def put(self, at: int, history: History) -> None:
        if not history.changes_content:
            history = replace(history, original=None, latest=None, text=None, last_saved=None, deleted_at="")
        old, self.files[at] = self.files[at], history
        if old.path != history.path:
            if self._at.get((old.path, old.beneath)) == at:
                del self._at[old.path, old.beneath]
            there = self._at.get((history.path, history.beneath))
            if there is None or not history.deleted:
                self._at[history.path, history.beneath] = at


def without_round_trips(changes: Iterable[FileChange]) -> list[FileChange]:
    """Leaves out each change that the next one to its file exactly reversed, and that one too."""
    kept: list[FileChange | None] = []
    stacks: dict[tuple[str, bool], list[int]] = {}
    for change in changes:
        if change.moved_from:
            stacks.pop((change.moved_from, False), None)
            stacks.pop((change.path, False), None)
        elif not change.lost:
            stack = stacks.setdefault((change.path, change.beneath), [])
            if (
                stack
                and (last := kept[stack[-1]])
                and (last.before, last.after, last.by_other) == (change.after, change.before, change.by_other)
            ):
                kept[stack.pop()] = None
                continue
            stack.append(len(kept))
        kept.append(change)
    return [change for change in kept if change]
