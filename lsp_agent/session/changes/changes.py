"""A conversation's changes to files: logs them, and takes them back by a revert, a rewind or an undo."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from heapq import merge
from pathlib import Path
from typing import Literal, TypeVar

from lsp_agent.api.events import Emit, Notice, ReviewChanged
from lsp_agent.log.entries import Change, Drop, OtherChange, Record, Rewind, Rewound
from lsp_agent.log.log import Log
from lsp_agent.session.changes.change_entries import changes_in, entry_for, folder_modes, made_folders
from lsp_agent.session.changes.freed import Freed, unrestorable
from lsp_agent.session.changes.merging import targets_for, vacated_folders
from lsp_agent.session.changes.old_changes import UNSURE, changes_since
from lsp_agent.session.changes.other_changes import OtherChanges, after
from lsp_agent.session.changes.recovery import at_risk, keep_removed, keep_unrestored
from lsp_agent.session.changes.review import ChosenHunks, Review
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.checkpoints import Checkpoints, FileChange
from lsp_agent.workspace.comparison import NEVER_COVERED
from lsp_agent.workspace.contents import Content, Update
from lsp_agent.workspace.history import without_round_trips
from lsp_agent.workspace.jobs import LIKELY_USERS
from lsp_agent.workspace.ledger import summed_up
from lsp_agent.workspace.present import Files
from lsp_agent.workspace.report import Report
from lsp_agent.workspace.restore import Restore
from lsp_agent.workspace.restore_plan import Target
from lsp_agent.workspace.staged import still_staged

T = TypeVar("T")


def recovery_folder(log: Log) -> Path:
    """Where going back leaves the versions that the user may still need."""
    return log.store.folder / "recovered" / log.id


def _paths(changes: Iterable[FileChange]) -> set[Path]:
    return {Path(name) for change in changes for name in (change.path, change.moved_from) if name}


class Changes:
    def __init__(self, checkpoints: Checkpoints, log: Log, emit: Emit, owner: Hashable) -> None:
        """`owner` is what the conversation's commands are known by in the checkpoints."""
        self._checkpoints = checkpoints
        self._root = checkpoints.workspace.root
        self._emit = emit
        self._log = log
        self._others = OtherChanges(log)
        self._doubtful: set[Path] = set()  # The user has been warned of these.
        self.review = Review(checkpoints, log, self._others, owner)

    def by_tool(self, changes: Sequence[FileChange], subagent: Log | None) -> None:
        if not changes:
            return
        failed = Report(self._root)
        failed.miss(change for change in changes if change.lost not in ("", LIKELY_USERS, *NEVER_COVERED))
        for warning in failed.warnings():
            self._emit(Notice(warning, "warning", "checkpoint"))
        if unsure := [Path(change.path) for change in changes if change.unsure]:
            warning = (
                f"{failed.names(unsure)} changed while another conversation also ran a command, so either "
                "conversation may have changed it. The change is under review here. /rewind does not undo "
                "it, but `/revert FILE` does."
            )
            self._emit(Notice(warning, "warning", "checkpoint"))
        if doubtful := sorted({Path(c.path) for c in changes if c.maybe_users} - self._doubtful):
            self._doubtful.update(doubtful)
            warning = (
                f"{failed.names(doubtful)} changed while a background command ran, so either that command "
                "or you may have changed it. The change is under review. /rewind does not undo it, but "
                "`/revert FILE` does."
            )
            self._emit(Notice(warning, "warning", "checkpoint"))
        entry = entry_for(changes, self._root)
        self._others.update()
        self._log.append(entry)
        if subagent:  # For its own compactions.
            subagent.append(entry)
        self._emit(ReviewChanged())

    def since(self, number: int, part_of: int | None = None) -> list[FileChange]:
        """What happened on disk stays a fact, even where its part of the chat was rewound."""
        return [change for record in self._own(number, part_of) for change in changes_in(record.entry)]

    def _own(self, number: int, part_of: int | None) -> list[Record[Change]]:
        return [each for each in changes_since(self._log, number) if part_of in (None, each.entry.part_of)]

    def _with_others(self, number: int, part_of: int | None = None) -> list[FileChange]:
        both: list[Sequence[Record[Change | OtherChange]]]
        both = [self._own(number, part_of), after(self._log.all(OtherChange), number)]
        within = {record.id for record in self._log.all(Rewind) if record.entry.first >= number}
        changes, beneath = [], set[str]()
        for record in merge(*both, key=lambda record: record.id):
            # What such a rewind wrote beneath a buffer only repeated on disk what it did in the buffer.
            repeats = isinstance(record.entry, Change) and record.entry.part_of in within
            for change in changes_in(record.entry):
                if not (change.beneath and repeats and change.path not in beneath):
                    changes.append(change)
                    beneath.update([change.path] if change.beneath and not change.by_other else [])
        return changes

    async def _restorable(
        self, number: int, part_of: int | None = None
    ) -> tuple[list[FileChange], dict[str, str]]:
        """The changes to take back. A file that lacks a checkpoint is only named, and is also returned."""
        changes, last = self._with_others(number, part_of), Freed.of(self._log).changes
        freed = [c for each in self._own(number, part_of) if each.id <= last for c in changes_in(each.entry)]
        reasons = await asyncio.to_thread(unrestorable, changes, freed, self._checkpoints.store)
        missed = [FileChange.missed(Path(path), reason) for path, reason in reasons.items()]
        return [change for change in changes if change.path not in reasons] + missed, reasons

    async def revert(self, choice: ChosenHunks) -> tuple[Report, int]:
        """Returns what came of it, and the entry by which to undo it. Hunks that fail stay under review."""

        async def work() -> tuple[Report, int]:
            known = self._log.last_id
            async with self.review.reverting(choice) as targets:
                report, number = await self._restore(targets, "revert", 0, known)
            entries = [record.entry for record in self._log.all(Change) if record.entry.by == "agent"]
            await self._add_cautions(report, targets, entries, number)
            return report, number

        return await self._whole(work, choice.paths)

    async def rewind(self, first: int, number: int) -> tuple[Report, list[str]]:
        """Takes back all that has happened since the entry `first`, as the rewind `number`."""

        async def work() -> tuple[Report, list[str]]:
            known = self._log.last_id
            changes, lacking = await self._restorable(first)
            report, targets = await self._take_back(changes, "rewind", number, known)
            left = {name for target in targets if target.problem for name in target.history.names}
            self._log.append(Rewound(first, sorted(left.union(lacking))))
            entries = [record.entry for record in changes_since(self._log, first)]
            # Undoing a rewind brings the agent's work back, unless the agent has done more since.
            is_undo = any(record.id == first for record in self._log.all(Rewind))
            if not is_undo or any(entry.by == "agent" for entry in entries):
                await self._add_cautions(report, targets, entries, number)
            return report, await self._told(report, targets, changes, number)

        return await self._whole(work, _paths(self.since(first)))

    async def undo_revert(self, number: int) -> tuple[Report, list[str]]:
        async def work() -> tuple[Report, list[str]]:
            known = self._log.last_id
            changes, _ = await self._restorable(number, part_of=number)
            report, targets = await self._take_back(changes, "undo", 0, known)
            if not report.failed:
                self._log.append(Drop(number))
            return report, await self._told(report, targets, changes, number)

        return await self._whole(work, _paths(self.since(number, part_of=number)))

    async def apply_merge(self, updates: Sequence[Update], top: Path) -> int:
        """Makes all of these changes or none, as the agent's. Returns the entry by which to undo them."""

        async def work() -> tuple[Report, int]:
            store, files = self._checkpoints.store, Files(self._checkpoints.workspace)
            known = self._log.last_id
            targets = await asyncio.to_thread(targets_for, updates, store, files)
            return await self._restore(targets, "agent", 0, known, vacated_folders(updates, top))

        paths = [path for each in updates for path in (each.path, each.moved_from) if path]
        report, number = await self._whole(work, paths)
        if report.left:
            undone, told = await self.undo_revert(number) if number else (Report(top), [])
            lead = (
                "The merge failed, and some of its changes could not be undone."
                if undone.left
                else "Nothing was merged."
            )
            failures = [f"{report.names(paths)}: {reason}." for reason, paths in report.left.items()]
            raise UserError(" ".join([lead, *failures, *(told if undone.left else [])]))
        return number

    async def _whole(self, work: Callable[[], Awaitable[T]], paths: Iterable[Path]) -> T:
        """One at a time in a working tree. A cancel cannot stop it half way, so the user gets the report."""
        checkpoints, paths = self._checkpoints, list(paths)

        async def in_turn() -> T:
            async with checkpoints.going_back, checkpoints.locked(paths):
                try:
                    await checkpoints.catch_up()
                    await checkpoints.workspace.fetch(paths)
                    self._others.update()
                    return await work()
                finally:
                    self._emit(ReviewChanged())

        task = asyncio.ensure_future(in_turn())
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        return task.result()

    async def _take_back(
        self, changes: Sequence[FileChange], by: Literal["rewind", "undo"], part_of: int, known: int
    ) -> tuple[Report, list[Target]]:
        store, files = self._checkpoints.store, Files(self._checkpoints.workspace)
        histories = await asyncio.to_thread(summed_up, changes, store, files)
        targets = [Target(each) for each in histories.files if each.ids or each.conflict or each.covered]
        report, _ = await self._restore(targets, by, part_of, known)
        report.miss(histories.missed)
        return report, targets

    async def _restore(
        self,
        targets: Sequence[Target],
        by: Literal["agent", "revert", "rewind", "undo"],
        part_of: int,
        known: int,
        vacated: Iterable[Path] = (),
    ) -> tuple[Report, int]:
        """The targets were made from the log up to the entry `known`."""

        def record(changes: Sequence[FileChange]) -> None:
            nonlocal part_of
            if changes:
                self._others.update()
                part_of = part_of or self._log.last_id + 1
                self._log.append(Change([change.stored() for change in changes], by, part_of))

        folders = made_folders(self._log).union(vacated), folder_modes(self._log)
        is_overtaken = partial(self._others.has_changed, since=known)
        restore = Restore(self._checkpoints, record, *folders, by == "rewind", is_overtaken)
        return await restore.run(targets), part_of

    async def _add_cautions(
        self, report: Report, targets: Sequence[Target], entries: Sequence[Change], number: int
    ) -> None:
        """Makes up, as far as a copy or a word can, for what the `entries` did beyond the checkpoints."""
        if not report.touched:
            return
        root, store = self._root, self._checkpoints.store
        names = {name for target in targets for name in target.history.names}
        risky, losses = await asyncio.to_thread(at_risk, entries, names, set(map(str, report.restored)))
        why = f"As {'some changes' if root in losses else report.names(losses)} cannot be restored"
        commands = [entry for entry in entries if entry.sources is not None]
        if old := {file["path"] for entry in commands if not entry.by for file in entry.files} & names:
            risky, why = risky | old, UNSURE
        paths = {str(t.parked or t.history.path) for t in targets if not risky.isdisjoint(t.history.names)}
        undone = [c for c in without_round_trips(self.since(number, part_of=number)) if c.path in paths]
        folder = recovery_folder(self._log) / f"{number}-removed"
        report.cautions += await asyncio.to_thread(keep_removed, undone, store, why, folder, root)
        report.of_commands = any(file["path"] in names for entry in commands for file in entry.files)

        def versions(names: Iterable[str]) -> Iterator[Content]:
            return (store.get(id) for name in names for id in written[name])

        written = defaultdict(list)
        for file in (file for entry in entries if entry.by in ("agent", "") for file in entry.files):
            written[file["path"]].append(file["after"])
        if staged := await still_staged(targets, versions):
            report.cautions.append(
                f"The undone changes to {report.names(staged)} are still staged in git, so the next commit "
                "would include them. `git restore --staged` unstages them."
            )

    async def _told(
        self, report: Report, targets: Sequence[Target], changes: Sequence[FileChange], number: int
    ) -> list[str]:
        store, folder = self._checkpoints.store, recovery_folder(self._log) / str(number)
        copies = await asyncio.to_thread(keep_unrestored, targets, changes, store, folder, self._root)
        return [*report.done(), *report.problems(), *report.cautions, *copies]
