"""Every file's history, together with the hunks that have left their files and may come back."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count, groupby
from pathlib import Path
from typing import NamedTuple

from lsp_agent.system.errors import UserError
from lsp_agent.workspace.contents import Content, ContentStore, FileChange
from lsp_agent.workspace.history import SAME_LINES, Histories, History, OnFollowed, without_round_trips
from lsp_agent.workspace.present import Files

ABSENT_FILES = 1000
ABSENT_IN_A_FILE = 10  # Each is looked for at every change to its file.


class Absent(NamedTuple):
    """Hunks that are not in their file. A redo or `git stash pop` may bring them back."""

    history: History  # It has either a move, or changes of content.
    lasting: bool  # They were not reverted on disk, so they are looked for after a restart too.


class _Contents(ContentStore):
    """The store, and contents that are needed for one change only and so are not written to it."""

    def __init__(self, store: ContentStore) -> None:
        self._store = store
        self._held: dict[str, Content] = {}

    def held(self, role: str, content: Content) -> str | None:
        self._held[role] = content
        return None if content is None else role

    def get(self, id: str | None) -> Content:
        return self._held[id] if id and id in self._held else self._store.get(id)


class Ledger:
    """All of it blocks, as it reads the store."""

    def __init__(self, store: ContentStore) -> None:
        self._store = _Contents(store)
        self.histories = Histories(self._store)
        self.absent: dict[Path, list[Absent]] = {}

    def start_afresh(self) -> None:
        self.histories = Histories(self._store)

    def forget_oldest(self) -> None:
        self.absent = dict(list(self.absent.items())[-ABSENT_FILES:])

    def all_absent(self) -> list[Absent]:
        return list(chain.from_iterable(self.absent.values()))

    def set_aside(self, history: History, ids: Collection[str], lasting: bool = True) -> None:
        if not (ids := set(ids) - history.parts):  # Those come back with the hunk that they are part of.
            return
        only = replace(history.kept(set(history.ids) - ids), covered=())
        here = self.absent.setdefault(history.path, [])
        if only.move:
            here.insert(
                0, Absent(History(only.path, move=only.move, head=only.head, allowed=only.allowed), lasting)
            )
        if only.changes_content:
            here.append(Absent(replace(only, move=None), lasting))
        del here[:-ABSENT_IN_A_FILE]

    def bring_back_before(self, changes: Sequence[FileChange], fresh: Iterator[str]) -> None:
        """Hunks may have returned to these files while nobody looked."""
        for change in changes:
            for history, lasting in self.absent.get(Path(change.path), []):
                if lasting and history.beneath == change.beneath and not (change.lost or change.moved_from):
                    with suppress(UserError):
                        self._bring_back(history, self._store.get(change.before), fresh)

    def bring_back_present(self, files: Files, fresh: Iterator[str]) -> None:
        for history, _ in self.all_absent():
            with suppress(UserError):
                if not history.move:
                    self._bring_back(history, files.read(history).content, fresh)
                elif is_moved_again(history):
                    self._bring_back(history, "", fresh)

    def add(
        self, changes: Sequence[FileChange], fresh: Iterator[str], on_followed: OnFollowed = lambda *_: None
    ) -> None:
        """Changes that were made together."""
        followed = self._setting_aside(on_followed)
        left: dict[Path, Content] = {}
        for change in changes:
            if change.by_git:
                self._follow_git(change, fresh)
        with suppress(UserError):  # Adding the change then says what is wrong.
            self._withdraw([change for change in changes if change.stash and not change.moved_from], left)
        for change in changes:
            if not change.by_git:
                if (path := Path(change.path)) in left and not change.lost:
                    change = replace(change, before=self._store.held("before", left.pop(path)))
                self._forget_remade(change)
                self.histories.add(change, fresh.__next__, followed)
        named = {Path(change.path) for change in changes}
        for path, content in left.items():
            if path not in named:  # An untracked file was moved from here, and the stash has it now.
                gone = FileChange(str(path), self._store.held("before", content), None, head=changes[0].head)
                self.histories.add(gone, fresh.__next__, followed)

    def add_by_other(
        self,
        change: FileChange,
        on_followed: OnFollowed = lambda *_: None,
        on_changed: OnFollowed = lambda *_: None,
        rebase: bool = False,
    ) -> None:
        """As in `Histories`. Without its contents, the change looks like the user's."""
        with suppress(UserError):
            self.histories.add_by_other(change, self._setting_aside(on_followed), on_changed, rebase)
            self._forget_remade(change)

    def _setting_aside(self, on_followed: OnFollowed) -> OnFollowed:
        def followed(old: History, new: History) -> None:
            on_followed(old, new)
            self.set_aside(old, set(old.ids) - set(new.ids))

        return followed

    def returned(
        self, change: FileChange, ids: Collection[str], fresh: Iterator[str], on_followed: OnFollowed
    ) -> None:
        """These absent hunks are in their file again, by this change. They keep their ids."""
        here = self.absent.get(path := Path(change.path), [])
        earlier = dict.fromkeys(id for each in here for id in each.history.ids if id in ids)
        owners = [each.history for each in here if not set(each.history.ids).isdisjoint(ids)]
        change = replace(change, allowed=bool(owners) and all(each.allowed for each in owners))
        self.absent[path] = [each._replace(history=each.history.kept(ids)) for each in here]
        self._forget_remade(change, is_return=True)
        self.histories.add(change, chain(earlier, fresh).__next__, on_followed)

    def _bring_back(self, history: History, now: Content, fresh: Iterator[str]) -> None:
        if not (ids := _found(history, now)):
            return
        change = FileChange(str(history.path), None, None, head=history.head, beneath=history.beneath)
        if history.move:
            change = replace(change, moved_from=str(history.move.origin))
        else:
            before = self._store.held("before", history.followed(now).reverted(ids).latest)
            change = replace(
                change, before=before, after=self._store.held("after", now), copy_of=history.copy_of
            )
        self.returned(change, ids, fresh, lambda *_: None)
        if history.by_hand() & ids and (at := self.histories.place_of(change)) is not None:
            self.histories.put(at, replace(self.histories.files[at], conflict=SAME_LINES))

    def _forget_remade(self, change: FileChange, is_return: bool = False) -> None:
        """What the agent has made anew is a hunk of that change. What was reverted is awaited no more."""
        if change.lost:
            return
        for path in {Path(change.path), Path(change.moved_from or change.path)} & self.absent.keys():
            here = [
                each for each in self.absent.pop(path) if each.history.ids and (each.lasting or is_return)
            ]
            if change.moved_from and not is_return:
                continue
            with suppress(UserError):
                before, after = self._store.get(change.before), self._store.get(change.after)
                for history, lasting in here:
                    remade = _found(history, after) - _found(history, before)
                    self.set_aside(history, set(history.ids) - remade, lasting)

    def _follow_git(self, change: FileChange, fresh: Iterator[str]) -> None:
        """Hunks go along with a rename. Those that a stash overwrote had only taken its text out."""
        histories = self.histories
        at = histories.place_of(change)
        if at is None or not (histories.files[at].ids or histories.files[at].covered):
            return
        if change.moved_from:
            histories.add(replace(change, allowed=histories.files[at].allowed), fresh.__next__)
            histories.put(at, replace(histories.files[at], move=None))
        else:
            with suppress(UserError):
                history = histories.files[at]
                view = history.followed(self._store.get(change.before))
                histories.put(at, view if view.ids else replace(view, conflict=history.conflict))

    def _withdraw(self, stashed: Sequence[FileChange], left: dict[Path, Content]) -> None:
        """Hunks that go into a stash are absent, not undone. Fills in what the files hold without them."""
        paths = {Path(change.path) for change in stashed}
        for change in stashed:
            if (at := self.histories.place_of(change)) is None or not self.histories.files[at].ids:
                continue
            history, now = self.histories.files[at], self._store.get(change.before)
            if (view := history.followed(now)).blocked:
                continue
            is_gone = change.after is None and not change.lost
            stays = {view.move.id} if view.move and view.move.origin not in paths and not is_gone else set()
            self.set_aside(history, set(history.ids) - set(view.ids))
            self.set_aside(replace(view, stashed=True), ids := set(view.ids) - stays)
            without = view.reverted(ids)
            left.setdefault(view.path, None)
            left[without.path] = without.latest if view.changes_content else now
            self.histories.put(at, replace(without, conflict=SAME_LINES) if view.by_hand() else without)


def is_moved_again(absent: History) -> bool:
    return bool(absent.move and os.path.lexists(absent.path) and not os.path.lexists(absent.move.origin))


def _found(absent: History, content: Content) -> set[str]:
    if absent.move:
        return set() if content is None else {absent.move.id}
    return absent.unchanged_in(absent.followed(content))


def summed_up(changes: Sequence[FileChange], store: ContentStore, files: Files) -> Histories:
    """For a rewind: with the hunks that were away, as in a stash, and are in their files now. Blocks."""
    ledger, fresh = Ledger(store), map(str, count())
    changes = [replace(change, allowed=False) if change.allowed else change for change in changes]
    # Stashing an edit reverses it exactly, and yet the edit may come back.
    stashed, needed = {c.path for c in changes if c.stash}, set(map(id, without_round_trips(changes)))
    changes = [
        change for change in changes if id(change) in needed or change.path in stashed or change.by_git
    ]
    for stash, group in groupby(changes, key=lambda change: change.stash):
        for together in [list(group)] if stash else ([change] for change in group):
            ledger.bring_back_before(together, fresh)
            if together[0].by_other:
                ledger.add_by_other(together[0])
            else:
                ledger.add(together, fresh)
    ledger.bring_back_present(files, fresh)
    return ledger.histories
