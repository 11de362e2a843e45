"""Records what the agent changes, by tool or by command, so that it can be taken back."""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from lsp_agent.api.files import TextChange
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown, stamp
from lsp_agent.system.processes import Process
from lsp_agent.system.tasks import Tasks
from lsp_agent.workspace.attribution import Evidence, Report, Writer, attribute
from lsp_agent.workspace.bystanders import Bystander, without_bystanders
from lsp_agent.workspace.comparison import IGNORED, NOT_YET, compare
from lsp_agent.workspace.contents import (
    Content,
    ContentStore,
    FileChange,
    alike,
    encoded_like,
    on_disk,
    readable_on_disk,
    text_of,
)
from lsp_agent.workspace.disk import DiskWorkspace, failing_to, missing_folders
from lsp_agent.workspace.file_locks import FileLocks
from lsp_agent.workspace.head import Heads
from lsp_agent.workspace.jobs import BackgroundJob, by_jobs
from lsp_agent.workspace.leftovers import Leftovers
from lsp_agent.workspace.origins import possible_sources
from lsp_agent.workspace.own_changes import CONFLICT
from lsp_agent.workspace.protocol import Workspace
from lsp_agent.workspace.rescue import Rescue
from lsp_agent.workspace.snapshot import Snapshot, Snapshots, mark_of, no_checkpoint

__all__ = ["Checkpoints", "FileChange", "Later", "at_once", "uninterrupted"]

T = TypeVar("T")
W = TypeVar("W", bound=Writer)
Later = Callable[[Awaitable[None]], Awaitable[None]]  # Sees work through, but may return before its end.


class Save(NamedTuple):
    """A write that is not a command's. `before` is the text that it was based on, if that is known."""

    before: str | None
    after: Content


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


async def at_once(work: Awaitable[None]) -> None:
    await uninterrupted(work, patience=None)


class Checkpoints:
    """One working tree's, shared by its conversations.

    Commands and jobs that overlap share one series of snapshots, so each change is reported once, in order.
    """

    def __init__(self, workspace: Workspace, store: ContentStore) -> None:
        self.workspace = workspace
        self.store = store
        self.heads = Heads()
        self.before_snapshot: Callable[[], Awaitable[None]] = lambda: asyncio.sleep(0)
        self._snapshots = Snapshots(workspace.root)
        self.rescue = Rescue(store.root or workspace.root)
        self._lock = asyncio.Lock()
        self.going_back = asyncio.Lock()  # One revert, rewind or undo at a time.
        self._files = FileLocks()
        self._commands: list[Writer] = []
        self._jobs: list[BackgroundJob] = []  # Each until the first snapshot after its end.
        self._bystanders: list[Bystander] = []  # Likewise.
        self._tasks = Tasks()
        self._latest: list[Snapshot] = []
        self._complete = False  # Whether those cover the whole project.
        self._saves: dict[str, list[Save]] = defaultdict(list)
        self._writing: Counter[str] = Counter()
        self._unreported: list[tuple[Report, list[FileChange]]] = []  # Held back by a full disk.

    @property
    def is_watching(self) -> bool:
        return bool(self._commands or self._jobs)

    def is_changing(self, path: Path) -> bool:
        """Whether a tool or going back may have changed the file, and not logged that yet."""
        return self._files.is_locked(path)

    async def changes_logged(self) -> None:
        """Waits for the edits that are under way. One may outlast its cancelled turn."""
        await self._files.released()

    def has_command(self, owner: Hashable) -> bool:
        return any(command.owner == owner for command in self._commands)

    @asynccontextmanager
    async def locked(self, paths: Iterable[Path]) -> AsyncIterator[None]:
        """Other conversations' tools wait with their changes to these files. Commands cannot be made to."""
        async with self._files.locked(paths):
            with self.store.holding():
                yield

    async def record_change(
        self, path: Path, transform: Callable[[str | None], str]
    ) -> tuple[TextChange, FileChange]:
        def keep() -> FileChange:
            # The bytes on disk serve where they hold that very text. A buffer's may differ.
            before = earlier if text_of(earlier) == change.before else change.before
            after = later if text_of(later := readable_on_disk(path)) == change.after else change.after
            saved = earlier if before != earlier and alike(earlier, before) else None
            ids = self.store.put([before, after, saved])
            return FileChange(str(path), ids[0], ids[1], saved=ids[2], new_folders=folders).at(head)

        path = real(path)
        async with self.locked([path]):
            head, folders = await self.heads.of(path), missing_folders(path)
            async with self.writing(path):
                earlier = await asyncio.to_thread(readable_on_disk, path)
                change = await self.workspace.change(path, transform)
            return change, await self._kept(path, keep)

    async def record_delete(self, path: Path) -> FileChange:
        head = await self.heads.of(path)

        def keep() -> FileChange:
            content = on_disk(path)
            [id] = self.store.put([content if unsaved is None else encoded_like(content, unsaved)])
            return FileChange(str(path), id, None).at(head)

        async with self.writing(path):
            unsaved = self.workspace.unsaved().get(path)
            change = await self._kept(path, keep)
            await self.remove(path)
        return change

    async def record_move(self, source: Path, target: Path) -> FileChange:
        head, folders = await self.heads.of(source), missing_folders(target)
        # An editor would take a link for the file that it points to.
        mover = DiskWorkspace(self.workspace.root) if source.is_symlink() else self.workspace
        async with self.writing(source, target):
            await mover.move(source, target)
        return FileChange(str(target), None, None, moved_from=str(source), new_folders=folders).at(head)

    async def remove(self, path: Path) -> None:
        """A link is deleted behind the editor's back, since it would close the buffer of the target."""
        if path.is_symlink():
            with failing_to(f"delete {path}"):
                path.unlink()
        else:
            await self.workspace.delete(path)

    async def _kept(self, path: Path, keep: Callable[[], FileChange]) -> FileChange:
        try:
            return await asyncio.to_thread(keep)
        except UserError as error:
            return FileChange.missed(path, str(error))

    @asynccontextmanager
    async def writing(self, *paths: Path) -> AsyncIterator[None]:
        """What happens to these files within the block is not taken for a running command's work."""
        async with self.locked(paths):
            # With the lock held, a write that is under way can only be one around this block.
            if paths := tuple(path for path in paths if str(path) not in self._writing):
                await self.catch_up()
            stamps, names = [stamp(path) for path in paths], Counter(map(str, paths))
            self._writing += names
            try:
                yield
            finally:
                self._writing -= names
                for path, earlier in zip(paths, stamps, strict=True):
                    if self.is_watching and stamp(path) != earlier:
                        self._saves[str(path)].append(Save(None, readable_on_disk(path)))

    def user_saved(self, path: Path, before: str | None, after: str) -> None:
        """`before` is the saved text that the buffer was based on, if that is known."""
        if self.is_watching:
            earlier = self._saves[str(real(path))]
            if not earlier or not alike(earlier[-1].after, after):
                earlier.append(Save(before, after))

    @asynccontextmanager
    async def watching(
        self,
        report: Report,
        command: str = "",
        owner: Hashable = None,
        evidence: Callable[[Path], Evidence] = lambda path: Evidence.POSSIBLE,
        later: Later = at_once,
    ) -> AsyncIterator[None]:
        """Report what the block changes on disk, however it ends. The `owner` is its conversation.

        That is all that changes meanwhile, but for the user's saves and the work of other owners.
        The command counts as running until `later` has taken the snapshot after it.
        """
        writer = Writer(owner, report, command, evidence)

        async def conclude() -> None:
            async with self._lock:
                try:
                    await self._advance(writer)
                finally:
                    self._commands.remove(writer)
                    self._release_if_idle()

        await self._join(writer, self._commands)
        try:
            yield
        finally:
            await later(conclude())

    async def _join(self, writer: W, group: list[W]) -> None:
        """Takes the snapshot from before the writer starts."""
        sets_modes = "chmod" in writer.command
        self._snapshots.with_modes |= sets_modes
        await self.catch_up()
        async with self._lock:
            if not self._commands:
                self._snapshots.with_modes = sets_modes or any("chmod" in job.command for job in self._jobs)
            if not self.is_watching:
                self._complete = False
                self._saves.clear()
            if writer.command:
                root = self.workspace.root
                writer.sources = await asyncio.to_thread(possible_sources, writer.command, root)
            group.append(writer)
            try:
                if not self._complete and (missed := await self._begin()):
                    writer.report(missed)
            except BaseException:
                group.remove(writer)
                raise

    @asynccontextmanager
    async def starting(self, job: BackgroundJob) -> AsyncIterator[None]:
        """The block starts the job, and sets its `child`. Nothing polls while it runs: see `catch_up`."""

        async def follow(child: Process) -> None:
            await child.wait()
            await self.catch_up()

        await self._join(job, self._jobs)
        try:
            yield
        finally:
            if job.child:
                self._tasks.start(follow(job.child))
            else:
                job.abandoned = True

    @asynccontextmanager
    async def beside(self, evidence: Iterable[Callable[[Path], Evidence]]) -> AsyncIterator[None]:
        """The block runs hooks whose changes are no command's. `evidence` is what each is likely to write."""
        self._bystanders += (own := [Bystander(each) for each in evidence])
        try:
            yield
        finally:
            for each in own:
                each.ended = time.time()
                if not self.is_watching:
                    self._bystanders.remove(each)

    def watch_leftovers(self, job: BackgroundJob, child: Process) -> None:
        """Call it while still `watching` the command that has ended, so that no moment goes unwatched."""
        job.leftovers = Leftovers(child, job.command)
        if job.leftovers.exist():
            self._jobs.append(job)

    async def end_jobs(self, owner: Hashable) -> None:
        """Reports the last changes of a conversation's jobs. Stop them first."""
        if own := [job for job in self._jobs if job.owner == owner]:
            for job in own:
                job.abandoned = True
            await self.catch_up()

    async def catch_up(self) -> None:
        """Report what the commands and jobs that are running have changed so far."""

        async def advance() -> None:
            async with self._lock:
                await self._try_again()
                if self.is_watching:
                    await self._advance()

        if self.is_watching or self._unreported:
            await uninterrupted(advance(), patience=None)

    async def _begin(self) -> list[FileChange]:
        await self.before_snapshot()
        try:
            self._latest, missed = await self._snapshots.take()
        except (UserError, OSError) as error:
            self._latest, missed = [], [no_checkpoint(self.workspace.root, error)]
        self._complete = not missed
        await self.rescue.keep(self._latest, self._snapshots.scratch)
        return missed

    async def _advance(self, *likeliest: Writer) -> None:
        jobs, ended = self._jobs[:], [job for job in self._jobs if not job.check_running()]
        gone = {each for each in self._bystanders if each.ended < math.inf}
        try:
            await self.before_snapshot()
            if changes := await self._changes(self._commands or jobs):
                if not self._commands:
                    changes = await asyncio.to_thread(by_jobs, changes, jobs, self._snapshots.scratch)
                writers = dict.fromkeys([*likeliest, *reversed(self._commands), *jobs])
                await self._report(changes, list(writers))
            if len(self._commands) + len(jobs) > len(likeliest) + len(ended):
                await self.rescue.keep(self._latest, self._snapshots.scratch)
        finally:
            self._jobs[:] = [job for job in self._jobs if job not in ended]
            self._bystanders[:] = [each for each in self._bystanders if each not in gone]
            self._release_if_idle()

    def _release_if_idle(self) -> None:
        if not self.is_watching:
            self.rescue.release()

    async def _changes(self, commands: Sequence[Writer]) -> list[FileChange]:
        """Those since the latest snapshots, which it replaces."""
        # Where commands named the same path, the later one saw it closer to the snapshot.
        sources = {path: was for command in commands for path, was in command.sources.items()}
        texts = "\n".join(command.command for command in commands)
        snapshots, self._latest = self._latest, []
        changes: list[FileChange] = []
        # A write that begins or ends during the comparison may or may not be in it.
        writing, earlier_saves = set(self._writing), {path: len(own) for path, own in self._saves.items()}
        for snapshot in snapshots:
            try:
                snapshot, changes = self._where_it_is(snapshot, changes)
                found, later = await compare(
                    self._snapshots, snapshot, {*writing, *self._saves}, sources, texts
                )
                self._latest.append(later)
                busy = {*writing, *self._writing}
                saves = {path: own[:] for path, own in self._saves.items()}
                found = [change for change in found if change.path not in busy]
                changes += await asyncio.to_thread(self._without_saves, found, saves) if saves else found
            except (UserError, OSError) as error:
                changes.append(no_checkpoint(snapshot.repository.folder, error))
        if any(change.lost and change.lost != IGNORED for change in changes):
            self._complete = False
        for path, count in earlier_saves.items():
            del self._saves[path][:count]
            if not self._saves[path]:
                del self._saves[path]
        unsaved = set(map(str, self.workspace.unsaved() if changes else ()))
        return [replace(c, beneath=c.path in unsaved and not c.moved_from) for c in changes]

    async def _report(self, changes: Sequence[FileChange], writers: Sequence[Writer]) -> None:
        scratch = self._snapshots.scratch
        if bystanders := self._bystanders[:]:
            changes = await asyncio.to_thread(without_bystanders, changes, writers, bystanders, scratch)
        shares = await asyncio.to_thread(attribute, changes, writers, scratch)
        recorded = [(writer.report, share) for writer, share in shares.items() if share]
        self._unreported += recorded
        if error_text := await self._try_again():
            for report, share in recorded[-len(self._unreported) :]:
                report([FileChange.missed(Path(c.path), error_text) for c in share if not c.lost])

    def _where_it_is(
        self, snapshot: Snapshot, changes: list[FileChange]
    ) -> tuple[Snapshot, list[FileChange]]:
        """A repository that was moved is compared at its new place, where the one around it saw it appear."""
        top, root = snapshot.repository.top, self.workspace.root
        places = (outer.repository.top / name for outer in self._latest for name in outer.nested)
        if snapshot.mark in (None, mark_of(top)) or not (
            place := next((place for place in places if mark_of(place) == snapshot.mark), None)
        ):
            return snapshot, changes
        reason = f"it is a git repository, and stays where it was moved to, at {shown(place, root)}"
        others = [change for change in changes if change.path != str(place)]
        return snapshot.moved_to(place), [*others, FileChange.missed(top, reason)]

    async def _try_again(self) -> str:
        """Stores and reports what waits in the temporary store. Returns why not, if that fails."""
        while self._unreported:
            report, changes = self._unreported[0]
            ids = [id for change in changes for id in (change.before, change.after)]
            try:
                with self.store.holding():
                    await asyncio.to_thread(self.store.adopt, self._snapshots.scratch, ids)
                    report(await asyncio.to_thread(self._with_copies, changes))
            except UserError as error:
                return f"{NOT_YET}: {error}"
            del self._unreported[0]
        return ""

    def _with_copies(self, changes: Sequence[FileChange]) -> list[FileChange]:
        """Uncommitted text that cannot be put back in its file is written out elsewhere."""

        def with_copy(change: FileChange, id: str) -> FileChange:
            copy = shown(self.store.written_out(id, Path(change.path).name), self.workspace.root)
            return replace(change, lost=f"{change.lost}. What it held before is in {copy}")

        return [with_copy(c, c.before) if c.lost == CONFLICT and c.before else c for c in changes]

    def _without_saves(self, changes: Sequence[FileChange], saves: dict[str, list[Save]]) -> list[FileChange]:
        own = []
        for change in changes:
            is_shared = change.path in saves and not (change.lost or change.moved_from or change.by_git)
            own += self._share(change, saves[change.path]) if is_shared else [change]
        return own

    def _share(self, change: FileChange, saves: Sequence[Save]) -> list[FileChange]:
        """A command's share of a change is what happened before, between and after the saves."""
        scratch, parts = self._snapshots.scratch, []
        state, final = scratch.get(change.before), scratch.get(change.after)
        for before, after in saves:
            if alike(state, after):  # The news came late: the snapshot already has this save.
                continue
            if before is not None and text_of(state) is not None and not alike(state, before):
                parts.append(scratch.put([state, encoded_like(state, before)]))
            state = encoded_like(final or state, after) if isinstance(after, str) else after
        if not alike(state, final):
            parts.append(scratch.put([state, final]))
        return [replace(change, before=before_id, after=after_id) for before_id, after_id in parts]
