"""The agent's changes as hunks, to keep or revert while the user goes on editing."""

import asyncio
import stat
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Literal

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown, stamp
from lsp_agent.system.text import head_and_tail
from lsp_agent.workspace.checkpoints import Checkpoints, Restored, uninterrupted
from lsp_agent.workspace.contents import Content, FileChange, Stored, on_disk, recoded, text_of, with_text
from lsp_agent.workspace.disk import remove_empty_parents
from lsp_agent.workspace.edits import bare
from lsp_agent.workspace.hunks import Mark, MarkedText
from lsp_agent.workspace.protocol import Workspace

NOTE_CHARS = 600
NOTES_TOLD = 30


@dataclass(frozen=True)
class Hunk:
    """The lines `added` begin at `line`, counted from 0 in the present text. Lines have no ends."""

    id: str
    line: int
    removed: Sequence[str] = ()
    added: Sequence[str] = ()


@dataclass(frozen=True)
class ReviewFile:
    path: Path
    status: Literal["changed", "created", "deleted", "moved"]
    moved_from: Path | None
    hunks: Sequence[Hunk]


@dataclass(frozen=True)
class _Act:
    """What is kept or reverted as a whole: a move, a new mode, a deletion, a change that is not to text."""

    hunk: Hunk
    change: FileChange
    what: str  # As the model is told of it.


@dataclass
class _File:
    path: Path
    created: bool
    # As the agent left it. The user's typing is mapped from here each time, so their undo brings a hunk back.
    text: MarkedText | None = None
    acts: dict[Literal["move", "mode", "whole"], _Act] = field(default_factory=dict)
    _view: tuple[Hashable, MarkedText | None, MarkedText | None] | None = None

    def view(self, buffer: str | None) -> MarkedText | None:
        """The present text with its marks. None if there is no such text."""
        source = stamp(self.path) if buffer is None else buffer
        if self._view is None or self._view[0] != source or self._view[1] is not self.text:
            present = buffer
            if present is None and self.text:
                with suppress(UserError):
                    present = text_of(on_disk(self.path))
            marked = self.text.edited_by_user(present) if self.text and present is not None else None
            self._view = (source, self.text, marked)
        return self._view[2]

    def hunks(self, view: MarkedText | None) -> list[Hunk]:
        hunks = [act.hunk for act in self.acts.values()]
        for mark in view.marks if view else ():
            assert view
            hunks.append(
                Hunk(mark.id, mark.start, bare(mark.removed), bare(view.lines[mark.start : mark.end]))
            )
        return hunks


class Review:
    def __init__(self, workspace: Workspace, checkpoints: Checkpoints) -> None:
        self._workspace = workspace
        self._checkpoints = checkpoints
        self._ids = count(1)
        self._lock = asyncio.Lock()
        self.clear()

    def add(self, changes: Sequence[FileChange]) -> None:
        self._waiting += [change for change in changes if not change.lost]

    def clear(self) -> None:
        """Keep everything, and forget the notes not yet taken."""
        self._waiting: list[FileChange] = []
        self._files: list[_File] = []
        self._notes: list[str] = []

    def paths(self) -> set[Path]:
        return {file.path for file in self._files} | {Path(change.path) for change in self._waiting}

    async def files(self) -> list[ReviewFile]:
        async with self._lock:
            return [_listed(file, hunks) for file, view in await self._views() if (hunks := file.hunks(view))]

    async def keep(self, hunk: str | None = None, path: Path | None = None) -> None:
        async with self._lock:
            for file, view, ids in await self._chosen(hunk, path):
                self._settle(file, view)
                file.acts = {kind: act for kind, act in file.acts.items() if act.hunk.id not in ids}
                if file.text:
                    file.text = replace(file.text, marks=[m for m in file.text.marks if m.id not in ids])
                file.created = False

    async def revert(self, hunk: str | None = None, path: Path | None = None) -> Restored:
        """What fails stays under review, and is among the problems."""
        changes: list[FileChange] = []
        async with self._lock:
            left = (await self._chosen(hunk, path))[::-1]
            while True:  # One file may stand where another is to come back, so failures get another go.
                failed, problems = [], []
                for file, view, ids in left:
                    try:
                        await self._revert_file(file, view, ids, changes)
                    except UserError as error:
                        failed.append((file, file.text, ids))
                        problems.append(str(error))
                if len(failed) in (0, len(left)):
                    break
                left = failed
        return Restored(changes, problems)

    async def take_notes(self) -> list[str]:
        """What the user has reverted or changed by hand in the agent's work since this was last called."""
        async with self._lock:
            for file, view in await self._views():
                self._settle(file, view)
            notes, self._notes = self._notes, []
        if len(notes) > NOTES_TOLD:
            rest = f"The user undid or edited {len(notes) - NOTES_TOLD} more changes. Read before you edit."
            return [*notes[:NOTES_TOLD], rest]
        return notes

    async def _views(self) -> list[tuple[_File, MarkedText | None]]:
        files = self._files
        if waiting := self._waiting[:]:
            # If the caller is cancelled, the thread still takes each change in just once.
            self._waiting = []
            await uninterrupted(asyncio.to_thread(self._take_in, files, waiting), patience=None)
        files[:] = [file for file in files if file.acts or (file.text and file.text.marks)]
        if not files:
            return []
        buffers = [(file, self._workspace.buffer(file.path)) for file in files]
        return await asyncio.to_thread(lambda: [(file, file.view(buffer)) for file, buffer in buffers])

    async def _chosen(
        self, hunk: str | None, path: Path | None
    ) -> list[tuple[_File, MarkedText | None, set[str]]]:
        chosen = [
            (file, view, ids)
            for file, view in await self._views()
            if hunk is not None or path is None or file.path in (path, real(path))
            if (ids := {each.id for each in file.hunks(view) if hunk is None or each.id == str(hunk)})
        ]
        if hunk is not None and not chosen:
            raise UserError(f"Change {hunk} is not under review. /changes lists those that are.")
        return chosen

    def _take_in(self, files: list[_File], changes: Sequence[FileChange]) -> None:
        latest = {file.path: file for file in files if file.acts or (file.text and file.text.marks)}
        for change in changes:
            path = Path(change.path)
            source = Path(change.moved_from or path)
            file = latest.pop(source, None)
            if file is None:
                files.append(file := _File(source, created=not change.moved_from and change.before is None))
            latest[path] = file
            if change.moved_from:
                self._moved(file, path)
            else:
                with suppress(UserError):  # The store has failed, so there is nothing to revert to.
                    self._changed(file, change)

    def _moved(self, file: _File, target: Path) -> None:
        earlier = file.acts.pop("move", None)
        origin = Path(earlier.change.moved_from or "") if earlier else file.path
        file.path = target
        if not file.created and origin != target:
            change = FileChange(str(target), None, None, moved_from=str(origin))
            hunk = earlier.hunk if earlier else Hunk(self._new_id(), 0)
            file.acts["move"] = _Act(hunk, change, f"move from {self._name(origin)}")

    def _changed(self, file: _File, change: FileChange) -> None:
        store = self._checkpoints.store
        before, after = store.get(change.before), store.get(change.after)
        whole = file.acts.pop("whole", None)
        if whole and isinstance(after, str):  # An edit keeps the encoding that the file had.
            after = with_text(store.get(whole.change.after), after)
        original, marked = (store.get(whole.change.before) if whole else before), None
        old, new = text_of(original), text_of(after)
        if old is not None:
            if file.text:
                self._settle(file, file.text.edited_by_user(old))
            marked = file.text or MarkedText().edited_by_user(old)
        elif original is None:
            marked, file.created = MarkedText(), True

        # A new file that is empty has no line to mark.
        if marked and new is not None and (new or not file.created) and not recoded(original, after):
            file.text = marked.edited_by_agent(new, self._new_id)
            self._mode_changed(file, original, after)
        else:
            if marked and marked.marks:
                old = marked.reverted().text
                original = None if file.created and not old else with_text(original, old)
            file.text = None
            if original != after:
                removed = bare(MarkedText().edited_by_user(old).lines) if old and after is None else []
                hunk = Hunk(whole.hunk.id if whole else self._new_id(), 0, removed)
                what = "deletion" if after is None else "creation" if original is None else "change"
                old_id, new_id = store.put([original, after])
                file.acts["whole"] = _Act(hunk, FileChange("", old_id, new_id), what)

    def _mode_changed(self, file: _File, before: Content, after: Content) -> None:
        if file.created or not isinstance(before, Stored) or not isinstance(after, Stored):
            return
        if before.mode != after.mode:
            store = self._checkpoints.store
            earlier = file.acts.pop("mode", None)
            first = store.get(earlier.change.before) if earlier else before
            if isinstance(first, Stored) and first.mode != after.mode:
                old_id, new_id = store.put([replace(after, mode=first.mode), after])
                what = f"change of mode to {stat.S_IMODE(after.mode):o}"
                file.acts["mode"] = _Act(Hunk(self._new_id(), 0), FileChange("", old_id, new_id), what)

    async def _revert_file(
        self, file: _File, view: MarkedText | None, ids: set[str], changes: list[FileChange]
    ) -> None:
        if view and any(mark.id in ids for mark in view.marks):
            changes.append(await self._revert_text(file, view, ids))
        for kind, act in reversed(list(file.acts.items())):
            if act.hunk.id in ids:
                changes += await self._revert_act(file, act)
                del file.acts[kind]

    async def _revert_text(self, file: _File, view: MarkedText, ids: set[str]) -> FileChange:
        self._settle(file, view)
        marked = result = file.text or view

        def transform(text: str | None) -> str:
            nonlocal result
            if text is None:
                raise UserError(f"{self._name(file.path)} no longer exists.")
            result = marked.edited_by_user(text).reverted(ids)
            return result.text

        if file.created and not marked.reverted(ids).text.strip():
            change = await self._checkpoints.record_delete(file.path)
            remove_empty_parents(file.path, self._workspace.root)
            self._notes.append(f"The user reverted your creation of {self._name(file.path)}: it is gone.")
            file.text = None
            return change
        _, change = await self._checkpoints.record_change(file.path, transform)
        file.text = result
        for mark in marked.marks:
            if mark.id in ids:
                self._note("reverted", file, mark, "The text there is again", mark.removed)
        return change

    async def _revert_act(self, file: _File, act: _Act) -> list[FileChange]:
        restored = await self._checkpoints.restore([replace(act.change, path=str(file.path))])
        if restored.problems:
            raise UserError(restored.problems[0])
        self._notes.append(f"The user reverted your {act.what} for {self._name(file.path)}.")
        file.path = Path(act.change.moved_from or file.path)
        return restored.changes

    def _settle(self, file: _File, view: MarkedText | None) -> None:
        """Take the present text as the one to map from, and note what the user did to the marks."""
        if file.text and view is None:
            if file.text.marks:
                self._notes.append(f"The user deleted or moved {self._name(file.path)} after you changed it.")
            file.text = None
        elif file.text and view:
            present = {mark.id: mark for mark in view.marks}
            for old in file.text.marks:
                if (mark := present.get(old.id)) is None:
                    self._note("undid or rewrote", file, old, "Before your change it was", old.removed)
                elif mark.by_hand:
                    self._note("edited", file, mark, "It now reads", view.lines[mark.start : mark.end])
            file.text = replace(view, marks=[replace(mark, by_hand=False) for mark in view.marks])

    def _note(self, verb: str, file: _File, mark: Mark, lead: str, lines: Sequence[str]) -> None:
        text = head_and_tail("\n".join(bare(lines)), NOTE_CHARS)
        place = f"{self._name(file.path)} at line {mark.start + 1}"
        detail = f"{lead}:\n{text}" if lines else "The lines that you added are gone."
        self._notes.append(f"The user {verb} your change to {place}. {detail}")

    def _name(self, path: Path) -> str:
        return shown(path, self._workspace.root)

    def _new_id(self) -> str:
        return str(next(self._ids))


def _listed(file: _File, hunks: Sequence[Hunk]) -> ReviewFile:
    move, whole = file.acts.get("move"), file.acts.get("whole")
    origin = Path(move.change.moved_from or "") if move else None
    if whole and whole.change.after is None:
        return ReviewFile(file.path, "deleted", origin, hunks)
    return ReviewFile(file.path, "moved" if move else "created" if file.created else "changed", origin, hunks)
