"""The one way that changes are taken back, for a revert, a rewind and an undo.

What a file holds is stored, and the change logged, before the file is touched. So it can all be undone.
"""

import asyncio
import os
import stat
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown, write_atomic
from lsp_agent.workspace.alignment import wording
from lsp_agent.workspace.checkpoints import Checkpoints
from lsp_agent.workspace.contents import Content, FileChange, Stored, alike, on_disk, recoded, text_of
from lsp_agent.workspace.diff import merge
from lsp_agent.workspace.disk import failing_to, occupied, remove_empty_parents
from lsp_agent.workspace.git import repository_root
from lsp_agent.workspace.history import SAME_LINES, History
from lsp_agent.workspace.origins import original_changed
from lsp_agent.workspace.present import Files, Present
from lsp_agent.workspace.report import Report

EDITED = "conflict: it was edited since, and is left as it is"
CHANGED_MEANWHILE = "it changed just as it was about to be restored"


@dataclass(eq=False)
class Target:
    """A file to take back. With `ids`, the user chose those hunks, and their own edits in them go too."""

    history: History
    ids: Collection[str] | None = None
    # What came of it:
    seen: str | None = None  # The content that the file had.
    problem: str = ""
    parked: Path | None = None  # Its real place, while it waits under a temporary name.


@dataclass
class _Step:
    target: Target
    view: History
    wanted: History
    present: Present
    disk: Stored | None = None  # What the file is to hold beneath an unsaved buffer.
    changes: list[FileChange] = field(default_factory=list)

    @property
    def rewrites(self) -> bool:
        return self.view.changes_content and self.wanted.latest != self.view.latest


class Restore:
    """One use. `record` logs changes before they are made, and logs the reverse of those that then fail.

    With `disk_too`, a file is also restored beneath its unsaved buffer. The editor then warns at the next
    save, which is worth it for a rewind, and not for each hunk that is reverted while typing.
    """

    def __init__(
        self, checkpoints: Checkpoints, record: Callable[[Sequence[FileChange]], None], disk_too: bool
    ) -> None:
        self._disk_too = disk_too
        self._checkpoints = checkpoints
        self._workspace = checkpoints.workspace
        self._record = record
        self.report = Report(self._workspace.root)

    async def run(self, targets: Sequence[Target]) -> Report:
        """Works in rounds, since one file may stand where another is to come back."""
        left = list(reversed(targets))
        while left:
            steps = await asyncio.to_thread(self._plan_round, left, Files(self._workspace))
            await self._perform(steps)
            done = {step.target for step in steps if not step.target.problem}
            left = [target for target in left if target not in done]
            if not done and not await self._break_cycle(left):
                break
        for target in left:
            self.report.leave(target.parked or target.history.path, target.problem)
        await self._workspace.refresh()
        return self.report

    def _plan_round(self, targets: Sequence[Target], files: Files) -> list[_Step]:
        steps, taken = [], set[Path]()
        for target in targets:
            if target.history.path in taken:
                continue
            try:
                step = self._plan(target, files)
                if step.wanted.path not in taken:
                    self._store(step)
                    target.problem = ""
                    taken |= {step.view.path, step.wanted.path}
                    steps.append(step)
            except UserError as error:
                target.problem = str(error)
        return steps

    def _plan(self, target: Target, files: Files) -> _Step:
        view, present = files.view(target.history)
        ids = set(view.ids) if target.ids is None else target.ids
        step = _Step(target, view, view.reverted(ids), present)
        if (view.blocked and view.whole in ids) or (view.conflict and target.ids is None):
            raise UserError(view.conflict)
        if target.ids is None and _holds_others_work(view):
            raise UserError(EDITED if view.created else SAME_LINES)
        if step.rewrites:
            self._check_rewrite(step)
        if step.wanted.path != view.path:
            self._check_place(step.wanted.path, view.path)
        if present.unsaved and present.disk and step.wanted.latest is not None and self._disk_too:
            saved = target.history.followed(present.disk)
            wanted = saved.earlier
            if isinstance(wanted, Stored) and wanted != present.disk and not _holds_others_work(saved):
                step.disk = wanted
        return step

    def _check_rewrite(self, step: _Step) -> None:
        view, present, wanted = step.view, step.present, step.wanted.latest
        if view.latest is None:
            self._check_place(view.path, None)
        elif isinstance(wanted, str) and isinstance(present.disk, Stored) and present.disk.decoded:
            present.disk.decoded.encode(wanted)  # Raises if the file's encoding cannot hold it.
        if wanted is not None:
            return
        if original := original_changed(view.copy_of):
            raise UserError(f"it may be the only copy of what {self._name(original)} held")
        if present.unsaved and present.disk:
            known = _words(present.buffer) | _words(view.last_saved)
            if not _words(present.disk) <= known:
                raise UserError("the file on disk has text that its unsaved buffer lacks. Save or reload it")

    def _check_place(self, path: Path, source: Path | None) -> None:
        if real(path.parent) != path.parent:
            raise UserError("a link has taken the place of its folder")
        is_empty_folder = path.is_dir() and not path.is_symlink() and not any(path.iterdir())
        blockers = [path] if occupied(path, source or path) and not is_empty_folder else []
        blockers += [folder for folder in path.parents if folder.is_file()]
        if blockers:
            raise UserError(f"conflict: another file is now at {self._name(blockers[0])}")

    def _store(self, step: _Step) -> None:
        store, view, path = self._checkpoints.store, step.view, str(step.view.path)
        if view.changes_content:
            before, after = store.put([step.present.content, step.wanted.latest])
            step.target.seen = before
            if step.rewrites:
                step.changes.append(FileChange(path, before, after, beneath=view.beneath))
        if step.disk:
            before, after = store.put([step.present.disk, step.disk])
            step.changes.append(FileChange(path, before, after, beneath=True))
        if step.wanted.path != view.path:
            step.changes.append(FileChange(str(step.wanted.path), None, None, moved_from=path))

    async def _perform(self, steps: Sequence[_Step]) -> None:
        tops = {folder: repository_root(folder) for folder in {step.view.path.parent for step in steps}}
        heads = {top: await self._checkpoints.heads.of(top) for top in set(tops.values())}
        for step in steps:
            step.changes = [replace(each, head=heads[tops[step.view.path.parent]]) for each in step.changes]
        self._record([change for step in steps for change in step.changes])
        for step in steps:
            try:
                await self._apply(step)
            except UserError as error:
                step.target.problem = str(error)
        self._record([_reverse(change) for step in steps for change in reversed(step.changes)])

    async def _apply(self, step: _Step) -> None:
        """Each change leaves `step.changes` once it is made."""
        path, origin = step.view.path, step.wanted.path
        if step.rewrites or step.disk:
            async with self._checkpoints.writing(path):
                await self._rewrite(step)
        if origin != path:
            await self._checkpoints.record_move(path, origin)
            step.changes.pop(0)
            remove_empty_parents(path, self._workspace.root)
            self.report.moved(step.target.parked or path, origin)

    async def _rewrite(self, step: _Step) -> None:
        path, present, wanted = step.view.path, step.present, step.wanted.latest
        if step.rewrites:
            if wanted is None:
                await self._delete(path, present)
            elif present.buffer is not None and text_of(wanted) is not None and _by_editor(present, wanted):
                await self._edit(step)
            elif isinstance(wanted, str):
                await self._workspace.change(path, _onto(text_of(present.content), wanted))
            else:
                await asyncio.to_thread(_write, path, present.disk, wanted)
            step.changes.pop(0)
            (self.report.deleted if wanted is None else self.report.restored).append(path)
        if step.disk:
            await asyncio.to_thread(_write, path, present.disk, step.disk)
            step.changes.pop(0)
            self.report.restored.append(path)
        if wanted is not None and present.buffer is not None:
            await self._check_disk(step)

    async def _delete(self, path: Path, present: Present) -> None:
        disk = await asyncio.to_thread(on_disk, path)
        if disk != present.disk or (
            present.buffer is not None and self._workspace.buffer(path) != present.buffer
        ):
            raise UserError(CHANGED_MEANWHILE)
        await self._checkpoints.remove(path)
        remove_empty_parents(path, self._workspace.root)

    async def _edit(self, step: _Step) -> None:
        """Through the buffer, so that the editor's undo works. The editor saves it if it was clean."""
        path, present, wanted = step.view.path, step.present, step.wanted.latest
        text = step.wanted.text.text if step.wanted.text else text_of(wanted) or ""
        change = await self._workspace.change(path, _onto(present.buffer, text))
        disk = await asyncio.to_thread(on_disk, path)
        if not isinstance(wanted, Stored) or disk is None or disk == wanted:
            return
        unsaved = path in self._workspace.unsaved()
        if not present.unsaved and alike(change.after, wanted) and (not unsaved or self._disk_too):
            # The editor could not save, or has changed the line ends or the last newline in doing so.
            await asyncio.to_thread(_write, path, disk if alike(disk, wanted) else present.disk, wanted)
        elif wanted.mode != disk.mode:
            with failing_to(f"set the mode of {path}"):
                path.chmod(stat.S_IMODE(wanted.mode))

    async def _check_disk(self, step: _Step) -> None:
        """Says so if the buffer is restored while the saved file still has some of what was taken back."""
        path, ids = step.view.path, step.target.ids or set(step.view.ids)
        if path in self._workspace.unsaved():
            saved = await asyncio.to_thread(lambda: step.target.history.followed(on_disk(path)))
            if saved.text and any(mark.id in ids for mark in saved.text.marks):
                self.report.unsaved.append(path)

    async def _break_cycle(self, targets: Sequence[Target]) -> bool:
        """Files that have swapped places all wait for each other. One of them steps aside."""
        moved = {
            t.history.path: t for t in targets if (move := t.history.move) and move.id in (t.ids or [move.id])
        }
        for start in moved.values():
            ring, target = [], start
            while target not in ring and target.history.move and target.history.move.origin in moved:
                ring.append(target)
                target = moved[target.history.move.origin]
            if ring and target is start and all("another file" in each.problem for each in ring):
                path = start.history.path
                aside = path.with_name(f".{os.urandom(4).hex()}.{path.name}")
                try:
                    self._record([await self._checkpoints.record_move(path, aside)])
                except UserError:
                    return False
                start.history, start.parked = replace(start.history, path=aside), path
                return True
        return False

    def _name(self, path: Path) -> str:
        return shown(path, self._workspace.root)


def _holds_others_work(view: History) -> bool:
    """Whether taking everything back would take somebody's edits along, or leave only those of a new file."""
    ids = set(view.ids)
    return view.blocked or view.edited_by_hand(ids) or (view.created and view.earlier is not None)


def _words(content: Content) -> set[str]:
    return set(wording([text_of(content) or ""]))


def _by_editor(present: Present, wanted: Content) -> bool:
    """An edit of the buffer cannot change the file's encoding, nor turn a link into a file."""
    if present.unsaved:
        return True
    return text_of(present.disk) is not None and not (
        recoded(present.disk, wanted) and alike(present.disk, wanted)
    )


def _reverse(change: FileChange) -> FileChange:
    if change.moved_from:
        return replace(change, path=change.moved_from, moved_from=change.path)
    return replace(change, before=change.after, after=change.before)


def _onto(expected: str | None, text: str) -> Callable[[str | None], str]:
    def transform(latest: str | None) -> str:
        merged = text if alike(latest, expected) else merge(expected or "", latest or "", text)
        if merged is None:
            raise UserError(CHANGED_MEANWHILE)
        return merged

    return transform


def _write(path: Path, expected: Stored | None, content: Stored) -> None:
    if on_disk(path) != expected:
        raise UserError(CHANGED_MEANWHILE)
    with failing_to(f"write {path}"):
        if path.is_symlink() or content.is_link:
            path.unlink(missing_ok=True)
        elif path.is_dir():
            path.rmdir()
        path.parent.mkdir(parents=True, exist_ok=True)
        if content.is_link:
            path.symlink_to(os.fsdecode(content.data))
        else:
            write_atomic(path, content.data, private=expected is None or expected.is_link)
            path.chmod(stat.S_IMODE(content.mode))
