"""Records what the agent changes, by tool or by command, so that it can be taken back."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown, stamp
from lsp_agent.workspace.contents import Content, ContentStore, FileChange, alike, on_disk, text_of, with_text
from lsp_agent.workspace.disk import DiskWorkspace, occupied, remove_empty_parents
from lsp_agent.workspace.protocol import TextChange, Workspace
from lsp_agent.workspace.restore import remove, restore_file
from lsp_agent.workspace.snapshot import Snapshots

__all__ = ["BEYOND_REACH", "Checkpoints", "FileChange", "Restored", "uninterrupted"]

T = TypeVar("T")
PATHS_NAMED = 10
BEYOND_REACH = (
    "Not restored: whatever commands did outside the project, to git-ignored files, to git's own index and "
    "history, or in the background."
)
Save = tuple[str | None, str]
Saves = dict[Path, list[Save]]


@dataclass(frozen=True)
class Restored:
    changes: list[FileChange] = field(default_factory=list)  # Restoring these undoes the restore.
    problems: list[str] = field(default_factory=list)


async def uninterrupted(work: Awaitable[T], patience: float | None = 1.0) -> T:
    """Let the work outlast a cancel, so that no file is changed without a record of it.

    The cancel waits only `patience` seconds, since an editor that shows a dialog may not answer.
    """
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task], timeout=patience)
        raise


class Checkpoints:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.store = ContentStore(workspace.root)
        self._snapshots = Snapshots(workspace.root, self.store)
        self._commands: dict[object, Saves] = {}

    async def record_change(
        self, path: Path, transform: Callable[[str | None], str]
    ) -> tuple[TextChange, FileChange]:
        path = real(path)
        identity = stamp(path)
        change = await self._workspace.change(path, transform)
        if change.after is not None and stamp(path) != identity:
            self.user_saved(path, change.before, change.after)  # Another agent's command may be running.

        def keep() -> FileChange:
            # A new file may stand where a deleted one did, and that one's bytes and mode are to come back.
            made = on_disk(path) if change.before is None else None
            return self._keep(path, change.before, made if text_of(made) == change.after else change.after)

        try:
            return change, await asyncio.to_thread(keep)
        except UserError as error:
            return change, FileChange(str(path), None, None, lost=str(error))

    async def record_delete(self, path: Path) -> FileChange:
        unsaved = self._workspace.unsaved().get(path)

        def keep() -> FileChange:
            content = on_disk(path)
            return self._keep(path, content if unsaved is None else _encoded_like(content, unsaved), None)

        try:
            change = await asyncio.to_thread(keep)
        except UserError as error:
            change = FileChange(str(path), None, None, lost=str(error))
        await remove(self._workspace, path)
        return change

    async def record_move(self, source: Path, target: Path) -> FileChange:
        # An editor would take a link for the file that it points to.
        mover = DiskWorkspace(self._workspace.root) if source.is_symlink() else self._workspace
        await mover.move(source, target)
        return FileChange(str(target), None, None, moved_from=str(source))

    @asynccontextmanager
    async def watching(self, report: Callable[[Sequence[FileChange]], None]) -> AsyncIterator[None]:
        """Report what changes on disk within the block, however it ends, but for the user's own saves."""
        key = object()
        saves = self._commands[key] = {}

        async def conclude() -> None:
            found = await self._snapshots.changes(snapshots)
            del self._commands[key]
            if saves:
                found = await asyncio.to_thread(self._without_saves, found, saves)
            if changes := failure + found:
                report(changes)

        try:
            try:
                snapshots, failure = await self._snapshots.take(), []
            except (UserError, OSError) as error:
                reason = f"a command ran there with no checkpoint: {error}"
                snapshots, failure = [], [FileChange(str(self._workspace.root), None, None, lost=reason)]
            try:
                yield
            finally:
                await uninterrupted(conclude(), patience=None)
        finally:
            self._commands.pop(key, None)

    def user_saved(self, path: Path, before: str | None, after: str) -> None:
        """`before` is the saved text that the buffer was based on, if that is known."""
        for saves in self._commands.values():
            earlier = saves.setdefault(real(path), [])
            if not earlier or earlier[-1][1] != after:
                earlier.append((before, after))

    def _without_saves(self, changes: Sequence[FileChange], saves: Saves) -> list[FileChange]:
        kept = []
        for change in changes:
            own = None if change.lost else saves.get(Path(change.path))
            try:
                kept += self._share(change, own) if own else [change]
            except UserError as error:
                kept.append(FileChange(change.path, None, None, lost=str(error)))
        return kept

    def _share(self, change: FileChange, saves: Sequence[Save]) -> list[FileChange]:
        """A command's share of a change is what happened before, between and after the user's saves."""
        path, parts = Path(change.path), []
        state, final = self.store.get(change.before), self.store.get(change.after)
        for before, after in saves:
            if alike(state, after):  # The news came late: the checkpoint already has this save.
                continue
            if before is not None and text_of(state) is not None and not alike(state, before):
                parts.append(self._keep(path, state, _encoded_like(state, before)))
            state = _encoded_like(final or state, after)
        return parts if alike(state, final) else [*parts, self._keep(path, state, final)]

    def _keep(self, path: Path, before: Content, after: Content) -> FileChange:
        before_id, after_id = self.store.put([before, after])
        return FileChange(str(path), before_id, after_id)

    async def restore(self, changes: Sequence[FileChange]) -> Restored:
        """Take back these changes, which are given oldest first. A file in conflict is left alone."""
        done: list[FileChange] = []
        failed: dict[str, set[Path]] = defaultdict(set)

        async def attempt(path: Path, work: Awaitable[FileChange | None]) -> None:
            try:
                if change := await work:
                    done.append(change)
            except UserError as error:
                failed[str(error).rstrip(".")].add(path)

        for moves, run in groupby(reversed(changes), key=lambda change: bool(change.moved_from)):
            by_path: dict[Path, list[FileChange]] = defaultdict(list)
            for change in run:
                path = Path(change.path)
                if change.lost:
                    failed[change.lost.rstrip(".")].add(path)
                elif moves:
                    await attempt(path, self._move_back(path, Path(change.moved_from or "")))
                else:
                    by_path[path].insert(0, change)
            # New files go first: one may stand where a folder was, or the other way round.
            for path, own in sorted(by_path.items(), key=lambda item: item[1][0].before is not None):
                await attempt(path, restore_file(self._workspace, self.store, path, own))
        await self._workspace.refresh()
        return Restored(done, [self._problem(sorted(paths), reason) for reason, paths in failed.items()])

    async def _move_back(self, path: Path, origin: Path) -> FileChange | None:
        if not os.path.lexists(path):
            if os.path.lexists(origin):
                return None
            raise UserError("conflict: it was moved or deleted since")
        if occupied(origin, path):
            raise UserError(f"conflict: another file is now at {shown(origin, self._workspace.root)}")
        change = await self.record_move(path, origin)
        remove_empty_parents(path, self._workspace.root)
        return change

    def _problem(self, paths: Sequence[Path], reason: str) -> str:
        root = self._workspace.root
        names = ", ".join(
            "Changes in the project" if p == root else shown(p, root) for p in paths[:PATHS_NAMED]
        )
        more = f" and {len(paths) - PATHS_NAMED:,} more" if len(paths) > PATHS_NAMED else ""
        return f"{names}{more} not restored: {reason}."


def _encoded_like(model: Content, text: str) -> Content:
    try:
        return with_text(model, text)
    except UserError:
        return text
