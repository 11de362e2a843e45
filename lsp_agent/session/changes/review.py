"""A conversation's unreviewed hunks, and the user's verdicts on them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.api.files import ReviewFile
from lsp_agent.log.log import Log
from lsp_agent.session.changes.other_changes import OtherChanges
from lsp_agent.session.changes.review_views import ReviewViews, View
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.workspace.checkpoints import Checkpoints, FileChange
from lsp_agent.workspace.present import has_unsaved_typing
from lsp_agent.workspace.restore_plan import Target
from lsp_agent.workspace.review import edit_notes, extent, listed

NOTES_TOLD = 30


@dataclass(frozen=True)
class ChosenHunks:
    """Some hunks. A hunk that the agent adds later is not among them."""

    ids: frozenset[str]
    files: Sequence[ReviewFile]  # Every file under review at that moment.
    unsaved_typing: Sequence[Path]  # The files in which reverting them would remove some.
    missed: Sequence[FileChange]  # Changes since the last finished review that cannot be taken back.
    by_name: bool  # The user chose a hunk or a file, and not everything.
    allowed: Sequence[ReviewFile]  # The changes that the user allowed, and that a revert can still take back.

    @property
    def paths(self) -> set[Path]:
        chosen = (
            file for file in (*self.files, *self.allowed) if any(hunk.id in self.ids for hunk in file.hunks)
        )
        return {path for file in chosen for path in (file.path, file.moved_from) if path}


async def still_to_review(checkpoints: Checkpoints, log: Log) -> str:
    """Such as "3 changes in 2 files still to review", or nothing. For a conversation that is not open."""
    files = listed(each for each in await ReviewViews(checkpoints, log).peek() if not each.allowed)
    return f"{extent(files)} still to review" if files else ""


def _listed(views: Sequence[View], allowed: bool = False) -> list[ReviewFile]:
    return listed(view.now for view in views if view.history.allowed == allowed)


class Review:
    def __init__(self, checkpoints: Checkpoints, log: Log, others: OtherChanges, owner: Hashable) -> None:
        self._checkpoints = checkpoints
        self._lock = asyncio.Lock()
        self._views = ReviewViews(checkpoints, log, others, owner)

    @asynccontextmanager
    async def _current(self) -> AsyncIterator[list[View]]:
        async with self._lock:
            with self._checkpoints.store.holding():
                yield await self._views.current()

    def paths(self) -> set[Path]:
        """The files whose text can move a hunk."""
        return self._views.paths

    @property
    def is_waiting(self) -> bool:
        """Whether, when last looked at, a hunk was under review or could return to it."""
        state = self._views.state
        histories = [*state.histories.files, *(each.history for each in state.ledger.all_absent())]
        return any((each.ids or each.covered) and not each.allowed for each in histories)

    async def files(self) -> list[ReviewFile]:
        async with self._current() as views:
            return _listed(views)

    async def choose(
        self, hunk: str | None = None, path: Path | None = None, allowed: bool = False
    ) -> ChosenHunks:
        """One hunk, one file's, or all: those under review, or else those that the user `allowed`.

        A file with nothing under review stands for its allowed changes.
        """
        await self._checkpoints.catch_up()
        await self._checkpoints.workspace.fetch(self.paths())
        async with self._current() as views:
            missed = self._views.state.histories.missed
        chosen = [view for view in views if path is None or hunk or view.now.path in (path, real(path))]
        if hunk is None:
            allowed |= path is not None and not _listed(chosen)
            chosen = [view for view in chosen if view.history.allowed == allowed]
        ids = frozenset(id for view in chosen for id in view.now.ids if hunk in (None, id))
        if hunk is not None and not ids:
            raise UserError(f"Change {hunk} is not under review. /changes lists those that are.")
        typed = [view.now.path for view in chosen if has_unsaved_typing(*view, ids)]
        return ChosenHunks(
            ids, _listed(views), typed, missed, bool(hunk or path), _listed(views, allowed=True)
        )

    async def keep(self, choice: ChosenHunks, with_allowed: bool = False) -> None:
        """`with_allowed` also settles the changes that the user allowed, so that the review can finish."""
        kept = choice.ids.union(hunk.id for file in choice.allowed if with_allowed for hunk in file.hunks)
        async with self._current() as views:
            chosen = [(view, ids) for view in views if (ids := kept.intersection(view.now.ids))]
            files = await self._views.with_content(
                [(view, view.verdict("kept", ids)) for view, ids in chosen]
            )
            self._views.log_verdicts(files, views)

    @asynccontextmanager
    async def reverting(self, choice: ChosenHunks) -> AsyncIterator[list[Target]]:
        """Gives what is to be restored, and then logs what was."""
        async with self._current() as views:
            chosen = [(view, ids) for view in views if (ids := choice.ids.intersection(view.now.ids))]
            targets = [Target(view.history, ids, choice.by_name) for view, ids in chosen]
            yield targets
            files, unsaved = [], self._checkpoints.workspace.unsaved()
            for (view, ids), target in zip(chosen, targets, strict=True):
                if not target.problem:
                    files.append(file := view.verdict("reverted", ids))
                    file |= {"seen": target.seen} if view.now.changes_content else {}
                    file |= {"unsaved": True} if view.now.path in unsaved else {}
            self._views.log_verdicts(files, views)

    async def take_notes(self, may_quote: Callable[..., bool]) -> list[str]:
        """What the user and other conversations have done to the agent's work since this was last called."""
        async with self._current() as views:
            root = self._checkpoints.workspace.root
            edits = [(view, own) for view in views if (own := edit_notes(view.history, view.now, root))]
            if edits:
                by_user = set(map(id, await self._views.changed_by_user([view for view, _ in edits])))
                views = await self._views.current()
                by_user &= set(map(id, views))
                edits = [(view, own) for view, own in edits if id(view) in by_user]
            notes = [*self._views.state.notes, *(note for _, own in edits for note in own)]
            if notes:
                seen = [(view, view.verdict("seen", view.history.ids)) for view, _ in edits]
                self._views.log_verdicts(await self._views.with_content(seen), views, told=True)
        told = [
            f"{note.text} {note.quote}" if note.quote and may_quote(*map(Path, note.paths)) else note.text
            for note in notes[:NOTES_TOLD]
        ]
        if len(notes) > NOTES_TOLD:
            told.append(
                f"{len(notes) - NOTES_TOLD} more of your changes were undone or edited. Read before you edit."
            )
        return told
