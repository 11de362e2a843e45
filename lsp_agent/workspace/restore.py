"""The one way that changes are taken back, for a revert, a rewind and an undo.

What a file holds is stored, and the change logged, before the file is touched. So it can all be undone.
"""

import asyncio
import os
import stat
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import write_atomic
from lsp_agent.system.spelling import folded, ignores_case
from lsp_agent.workspace.checkpoints import Checkpoints
from lsp_agent.workspace.contents import Content, FileChange, Stored, alike, on_disk, recoded, text_of
from lsp_agent.workspace.diff import merge
from lsp_agent.workspace.disk import failing_to, make_parents, missing_folders, remove_empty_parents
from lsp_agent.workspace.present import Files, Present
from lsp_agent.workspace.report import Report
from lsp_agent.workspace.restore_plan import Step, Target, plan
from lsp_agent.workspace.snapshot import identity

CHANGED_MEANWHILE = "it changed just as it was about to be restored"
WRITERS = 4  # Threads. Most of a write is waiting for the disk.
SMALL_FILE = 64 << 10  # To read it takes less time than to hand it to a thread.


class Restore:
    """One use. `record` logs changes before they are made, and logs the reverse of those that then fail.

    With `disk_too`, a file is also restored beneath its unsaved buffer. The editor then warns at the next
    save, which is worth it for a rewind, and not for each hunk that is reverted while typing.
    Only the `made_folders` are removed once they are empty. `folder_modes` are for those made again.
    `is_overtaken` tells whether another conversation has changed a file since its target was made.
    """

    def __init__(
        self,
        checkpoints: Checkpoints,
        record: Callable[[Sequence[FileChange]], None],
        made_folders: Container[Path],
        folder_modes: Mapping[Path, int],
        disk_too: bool,
        is_overtaken: Callable[[Path], bool],
    ) -> None:
        self._is_overtaken = is_overtaken
        self._made_folders = made_folders
        self._folder_modes = folder_modes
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
            paths = {path for step in steps for path in (step.view.path, step.wanted.path)}
            async with self._checkpoints.writing(*paths):
                for step in steps:
                    if step.changes and self._is_overtaken(step.view.path):
                        step.target.problem = CHANGED_MEANWHILE
                await self._perform([step for step in steps if not step.target.problem])
            done = {step.target for step in steps if not step.target.problem}
            left = [target for target in left if target not in done]
            if not done and not await self._break_cycle(left):
                break
        for target in left:
            self.report.leave(target.parked or target.history.path, target.problem)
        self.report.failed = bool(left) and not self.report.touched
        await self._workspace.refresh()
        return self.report

    def _plan_round(self, targets: Sequence[Target], files: Files) -> list[Step]:
        def place(path: Path) -> str:
            return folded(str(path)) if ignores_case(files.root) else str(path)

        steps, taken = [], set[str]()
        for target in targets:
            if place(target.history.path) in taken:
                continue
            try:
                step = plan(target, files, self._disk_too)
                if place(step.wanted.path) not in taken:
                    target.problem = ""
                    taken |= {place(step.view.path), place(step.wanted.path)}
                    steps.append(step)
            except UserError as error:
                target.problem = str(error)
        try:
            ids = iter(self._checkpoints.store.put(content for step in steps for content in _contents(step)))
        except UserError as error:
            for step in steps:
                step.target.problem = str(error)
            return []
        for step in steps:
            self._describe(step, ids)
        return steps

    def _describe(self, step: Step, ids: Iterator[str | None]) -> None:
        """Fills in its changes. Takes the ids of its `_contents`."""
        view, path = step.view, str(step.view.path)
        if view.changes_content:
            before, after = next(ids), next(ids)
            step.target.seen = before
            if step.rewrites:
                last = view.deleted_at if view.deleted else ""
                step.changes.append(FileChange(path, before, after, beneath=view.beneath, deleted_at=last))
        if step.disk:
            step.changes.append(FileChange(path, next(ids), next(ids), beneath=True))
        if step.moves:
            step.changes.append(FileChange(str(step.wanted.path), None, None, moved_from=path))
        step.changes = [replace(c, new_folders=missing_folders(Path(c.path))) for c in step.changes]

    async def _perform(self, steps: Sequence[Step]) -> None:
        heads = await self._checkpoints.heads.of_files(step.view.path for step in steps)
        for step in steps:
            step.changes = [each.at(heads[step.view.path.parent][1]) for each in step.changes]
        self._record([change for step in steps for change in step.changes])
        plain, others = _plain_writes(steps)
        await self._write_at_once(plain)
        for step in others:
            try:
                await self._apply(step)
            except UserError as error:
                step.target.problem = str(error)
        self._record([_reverse(change) for step in steps for change in reversed(step.changes)])

    async def _write_at_once(self, steps: Sequence[Step]) -> None:
        def shares() -> Iterable[list[Step]]:
            found = defaultdict(list)
            for step in steps:
                try:
                    make_parents(path := step.view.path, self._folder_modes)
                except UserError as error:
                    step.target.problem = str(error)
                else:
                    # Names that may be one file go to one thread: hard links, or new ones in the same folder.
                    known = identity(str(path)) or identity(str(path.parent))
                    found[known.inode % WRITERS if known else 0].append(step)
            return found.values()

        def write(share: Sequence[Step]) -> None:
            for step in share:
                assert isinstance(step.wanted.latest, Stored)
                try:
                    _write(step.view.path, step.present.disk, step.wanted.latest)
                except UserError as error:
                    step.target.problem = str(error)

        await asyncio.gather(*(asyncio.to_thread(write, share) for share in await asyncio.to_thread(shares)))
        for step in steps:
            if not step.target.problem:
                self._rewritten(step)

    def _rewritten(self, step: Step) -> None:
        path, wanted = step.view.path, step.wanted.latest
        step.changes.pop(0)
        (self.report.deleted if wanted is None else self.report.restored).append(path)
        if wanted is not None and step.view.created and not step.wanted.ids:
            self.report.stripped.append(path)

    async def _apply(self, step: Step) -> None:
        """Each change leaves `step.changes` once it is made."""
        path, origin = step.view.path, step.wanted.path
        if step.rewrites or step.disk:
            await self._rewrite(step)
        if step.moves:
            make_parents(origin, self._folder_modes)
            await self._checkpoints.record_move(path, origin)
            step.changes.pop(0)
            remove_empty_parents(path, self._made_folders)
            self.report.moved(
                step.target.parked or path, origin, edited_at=path if step.rewrites or step.disk else None
            )

    async def _rewrite(self, step: Step) -> None:
        path, present, wanted = step.view.path, step.present, step.wanted.latest
        if step.rewrites:
            if wanted is not None:
                make_parents(path, self._folder_modes)
            if wanted is None:
                await self._delete(path, present)
            elif present.buffer is not None and text_of(wanted) is not None and _by_editor(present, wanted):
                await self._edit(step)
            elif isinstance(wanted, str):
                await self._workspace.change(path, _onto(text_of(present.content), wanted))
            else:
                await asyncio.to_thread(_write, path, present.disk, wanted)
            self._rewritten(step)
        if step.disk:
            await asyncio.to_thread(_write, path, present.disk, step.disk)
            step.changes.pop(0)
            self.report.restored += [] if step.rewrites else [path]
        if wanted is not None and present.buffer is not None:
            await self._check_disk(step)

    async def _delete(self, path: Path, present: Present) -> None:
        if present.disk and len(present.disk.data) < SMALL_FILE:
            await asyncio.sleep(0)
            disk = on_disk(path)
        else:
            disk = await asyncio.to_thread(on_disk, path)
        if disk != present.disk or (
            present.buffer is not None and self._workspace.buffer(path) != present.buffer
        ):
            raise UserError(CHANGED_MEANWHILE)
        await self._checkpoints.remove(path)
        remove_empty_parents(path, self._made_folders)

    async def _edit(self, step: Step) -> None:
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

    async def _check_disk(self, step: Step) -> None:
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


def _contents(step: Step) -> Iterator[Content]:
    if step.view.changes_content:
        yield from (step.present.content, step.wanted.latest)
    if step.disk:
        yield from (step.present.disk, step.disk)


def _plain_writes(steps: Sequence[Step]) -> tuple[list[Step], list[Step]]:
    """The steps that only write known bytes to disk, and so can be taken in any order. Then the others."""
    paths = {path for step in steps for path in (step.view.path, step.wanted.path)}
    folders = {path.parent for path in paths}
    if not paths.isdisjoint(folders.union(*(folder.parents for folder in folders))):
        return [], list(steps)  # One step's file is another's folder.
    plain, others = list[Step](), list[Step]()
    for step in steps:
        on_disk_only = step.present.buffer is None and not (step.disk or step.moves)
        is_plain = on_disk_only and step.rewrites and isinstance(step.wanted.latest, Stored)
        (plain if is_plain else others).append(step)
    return plain, others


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
    return replace(change, before=change.after, after=change.before, deleted_at="")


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
        if path.is_dir() and not path.is_symlink():
            path.rmdir()
        elif path.is_symlink() or content.is_link:
            path.unlink(missing_ok=True)
        if content.is_link:
            path.symlink_to(os.fsdecode(content.data))
        else:
            write_atomic(path, content.data, private=expected is None or expected.is_link)
            path.chmod(stat.S_IMODE(content.mode))
