"""A conversation's changes to files: logs them, and takes them back by a revert, a rewind or an undo."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Literal, TypeVar

from lsp_agent.agent.events import Notice, ReviewChanged
from lsp_agent.agent.project import Project
from lsp_agent.agent.review import Choice, Review
from lsp_agent.conversation.entries import Change, Drop, Rewound
from lsp_agent.conversation.log import Log
from lsp_agent.system.files import shown, write_atomic
from lsp_agent.workspace.checkpoints import FileChange
from lsp_agent.workspace.comparison import NEVER_COVERED
from lsp_agent.workspace.contents import Stored
from lsp_agent.workspace.history import Histories, without_round_trips
from lsp_agent.workspace.report import Report
from lsp_agent.workspace.restore import Restore
from lsp_agent.workspace.restore_plan import Target

T = TypeVar("T")


def recovery_folder(log: Log) -> Path:
    """Where a rewind or an undo leaves the versions that it could not put back."""
    return log.store.folder / "recovered" / log.id


class Changes:
    def __init__(self, project: Project, log: Log) -> None:
        self._project = project
        self._log = log
        self._going_back = asyncio.Lock()
        self.review = Review(project.checkpoints, log)

    def by_tool(self, changes: Sequence[FileChange], subagent: Log | None) -> None:
        if not changes:
            return
        failed = Report(self._project.root)
        failed.miss(change for change in changes if change.lost and change.lost not in NEVER_COVERED)
        for warning in failed.warnings():
            self._project.emit(Notice(warning, "warning", "checkpoint"))
        entry = Change([change.stored() for change in changes], "agent")
        self._log.append(entry)
        if subagent:  # For its own compactions.
            subagent.append(entry)
        if self._project.options.editor:
            self._project.emit(ReviewChanged())

    def since(self, number: int, part_of: int | None = None) -> list[FileChange]:
        """What happened on disk stays a fact, even where its part of the chat was rewound."""
        entries = (record.entry for record in self._log.all(Change) if record.id >= number)
        chosen = (entry for entry in entries if part_of in (None, entry.part_of))
        return [FileChange(**change) for entry in chosen for change in entry.files]

    async def revert(self, choice: Choice) -> tuple[Report, int]:
        """Returns what came of it, and the entry by which to undo it. Hunks that fail stay under review."""

        async def work() -> tuple[Report, int]:
            async with self.review.reverting(choice) as targets:
                return await self._restore(targets, "revert", 0)

        return await self._whole(work)

    async def rewind(self, first: int, number: int) -> tuple[Report, list[str]]:
        """Takes back all that has happened since the entry `first`, as the rewind `number`."""

        async def work() -> tuple[Report, list[str]]:
            report, targets = await self._take_back(self.since(first), "rewind", number)
            left = sorted({name for target in targets if target.problem for name in target.history.names})
            self._log.append(Rewound(first, left))
            copies = await asyncio.to_thread(self._recover, targets, number)
            return report, [*report.done(), *report.problems(), *copies]

        return await self._whole(work)

    async def undo_revert(self, number: int) -> tuple[Report, list[str]]:
        async def work() -> tuple[Report, list[str]]:
            report, targets = await self._take_back(self.since(number, part_of=number), "undo", 0)
            copies = await asyncio.to_thread(self._recover, targets, number)
            self._log.append(Drop(number))
            return report, [*report.done(), *report.problems(), *copies]

        return await self._whole(work)

    async def _whole(self, work: Callable[[], Awaitable[T]]) -> T:
        """One at a time. A cancel cannot stop it half way, so the user still gets the report."""

        async def in_turn() -> T:
            async with self._going_back:
                try:
                    await self._project.checkpoints.catch_up()
                    with self._project.checkpoints.busy():
                        return await work()
                finally:
                    self._project.emit(ReviewChanged())

        task = asyncio.ensure_future(in_turn())
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        return task.result()

    async def _take_back(
        self, changes: Sequence[FileChange], by: Literal["rewind", "undo"], part_of: int
    ) -> tuple[Report, list[Target]]:
        histories, ids = Histories(self._project.checkpoints.store), map(str, count())

        def sum_up() -> None:
            for change in without_round_trips(changes):
                histories.add(change, ids.__next__)

        await asyncio.to_thread(sum_up)
        targets = [Target(history) for history in histories.files if history.ids or history.conflict]
        report, _ = await self._restore(targets, by, part_of)
        report.miss(histories.missed)
        return report, targets

    async def _restore(
        self, targets: Sequence[Target], by: Literal["revert", "rewind", "undo"], part_of: int
    ) -> tuple[Report, int]:
        def record(changes: Sequence[FileChange]) -> None:
            nonlocal part_of
            if changes:
                part_of = part_of or self._log.last_id + 1
                self._log.append(Change([change.stored() for change in changes], by, part_of))

        restore = Restore(self._project.checkpoints, record, self._made_folders(), disk_too=by == "rewind")
        return await restore.run(targets), part_of

    def _made_folders(self) -> set[Path]:
        files = (file for record in self._log.all(Change) for file in record.entry.files)
        made = (Path(file["path"]).parents[: file["new_folders"]] for file in files if "new_folders" in file)
        return set(chain.from_iterable(made))

    def _recover(self, targets: Sequence[Target], number: int) -> list[str]:
        """What could not be put back may be the user's own text, so it is written out elsewhere."""
        root, folder, written = self._project.root, recovery_folder(self._log) / str(number), []
        for target in targets:
            path, content = target.history.path, target.history.earlier
            if target.problem and content is not None:
                copy = folder / path.relative_to(root if path.is_relative_to(root) else path.anchor)
                data = content.data if isinstance(content, Stored) else content.encode(errors="replace")
                write_atomic(copy, data, private=True)
                written.append(copy)
        place = written[0] if len(written) == 1 else folder
        return [f"What could not be put back is in {shown(place, root)}."] if written else []
