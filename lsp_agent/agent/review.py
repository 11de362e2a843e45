"""A conversation's unreviewed hunks as they stand in the files now, and the user's verdicts on them."""

import asyncio
from bisect import bisect_right
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Hashable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from heapq import merge
from pathlib import Path
from typing import NamedTuple

from lsp_agent.agent.review_state import ReviewState
from lsp_agent.conversation.entries import Change, E, Record, Reviewed, Rewound
from lsp_agent.conversation.log import Log
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.json import Json
from lsp_agent.workspace.checkpoints import Checkpoints, FileChange, uninterrupted
from lsp_agent.workspace.commits import committed
from lsp_agent.workspace.history import History
from lsp_agent.workspace.present import Files, Present, has_unsaved_typing
from lsp_agent.workspace.restore_plan import Target
from lsp_agent.workspace.review import ReviewFile, edit_notes, listed

NOTES_TOLD = 30


@dataclass(frozen=True)
class Choice:
    """Some hunks. A hunk that the agent adds later is not among them."""

    ids: frozenset[str]
    files: Sequence[ReviewFile]  # Every file under review at that moment.
    unsaved_typing: Sequence[Path]  # The files in which reverting them would remove some.
    missed: Sequence[FileChange]  # Changes since the last finished review that cannot be taken back.


class _View(NamedTuple):
    # As the log leaves it. Typing is mapped from there each time, so the editor's undo brings a hunk back.
    history: History
    now: History
    present: Present


class Review:
    def __init__(self, checkpoints: Checkpoints, log: Log) -> None:
        self._checkpoints = checkpoints
        self._workspace = checkpoints.workspace
        self._log = log
        self._lock = asyncio.Lock()
        self._known: ReviewState | None = None
        self._cache: dict[int, tuple[Hashable, _View]] = {}
        self._checked: dict[int, tuple[History, str]] = {}  # The commit that each was last compared with.
        self._paths: set[Path] = set()

    @property
    def _state(self) -> ReviewState:
        if self._known is None or len(self._log.all(Rewound)) != len(self._known.rewinds):
            self._known = ReviewState(self._workspace.root, self._checkpoints.store, self._log)
        return self._known

    def paths(self) -> set[Path]:
        """The files whose text can move a hunk."""
        return self._paths

    async def files(self) -> list[ReviewFile]:
        async with self._lock:
            return listed(view.now for view in await self._views())

    async def choose(self, hunk: str | None = None, path: Path | None = None) -> Choice:
        """One hunk, one file's, or all."""
        await self._checkpoints.catch_up()
        async with self._lock:
            views = await self._views()
        chosen = [view for view in views if path is None or hunk or view.now.path in (path, real(path))]
        ids = frozenset(id for view in chosen for id in view.now.ids if hunk in (None, id))
        if hunk is not None and not ids:
            raise UserError(f"Change {hunk} is not under review. /changes lists those that are.")
        typed = [view.now.path for view in chosen if has_unsaved_typing(*view, ids)]
        return Choice(ids, listed(view.now for view in views), typed, self._state.histories.missed[:])

    async def keep(self, choice: Choice) -> None:
        async with self._lock:
            views = await self._views()
            chosen = [(view, ids) for view in views if (ids := choice.ids.intersection(view.now.ids))]
            files = await asyncio.to_thread(
                lambda: [self._verdict(view, "kept", ids) for view, ids in chosen]
            )
            self._log_verdicts(files, views)

    @asynccontextmanager
    async def reverting(self, choice: Choice) -> AsyncIterator[list[Target]]:
        """Gives what is to be restored, and then logs what was."""
        async with self._lock:
            views = await self._views()
            chosen = [(view, ids) for view in views if (ids := choice.ids.intersection(view.now.ids))]
            targets = [Target(view.history, ids) for view, ids in chosen]
            yield targets
            done = [
                (*pair, target) for pair, target in zip(chosen, targets, strict=True) if not target.problem
            ]
            files = [
                _file(view, "reverted", ids) | ({"seen": target.seen} if view.now.changes_content else {})
                for view, ids, target in done
            ]
            self._log_verdicts(files, views)

    async def take_notes(self, may_quote: Callable[..., bool]) -> list[str]:
        """What the user has reverted or changed by hand in the agent's work since this was last called."""
        async with self._lock:
            views, root = await self._views(), self._workspace.root
            notes, files = self._state.notes[:], []
            for view in views:
                own = edit_notes(view.history, view.now, root)
                if own or view.now.ids != view.history.ids:
                    notes += own
                    files.append(await asyncio.to_thread(self._verdict, view, "seen", view.history.ids[:1]))
                if (move := view.history.move) and not view.now.move:
                    files.append(_file(view, "kept", [move.id]))
            if notes or files:
                self._log_verdicts(files, views, told=True)
        told = [
            f"{note.text} {note.quote}" if note.quote and may_quote(*map(Path, note.paths)) else note.text
            for note in notes[:NOTES_TOLD]
        ]
        if len(notes) > NOTES_TOLD:
            told.append(
                f"The user undid or edited {len(notes) - NOTES_TOLD} more changes. Read before you edit."
            )
        return told

    def _verdict(self, view: _View, verdict: str, ids: Collection[str]) -> Json:
        file = _file(view, verdict, ids)
        if view.now is not view.history and view.history.changes_content:
            with suppress(UserError):  # The verdict holds without it.
                [file["seen"]] = self._checkpoints.store.put([view.present.content])
        return file

    def _log_verdicts(self, files: list[Json], views: Iterable[_View], told: bool = False) -> None:
        """A verdict does not cover a file that the agent has changed again while it was being reached."""
        since = [record.entry for record in _after(self._log.all(Change), self._state.last_id)]
        newer = [FileChange(**file) for entry in since if entry.by == "agent" for file in entry.files]
        changed = {change.moved_from or change.path for change in newer}
        files = [file for file in files if file["path"] not in changed]
        settled = {id for file in files if file["verdict"] != "seen" for id in file["hunks"]}
        finished = not (told or newer) and all(settled.issuperset(view.now.ids) for view in views)
        self._log.append(Reviewed(files, told, finished))

    async def _views(self) -> list[_View]:
        await self._read_log()
        views = await self._follow()
        if files := await self._newly_committed(views):
            self._log_verdicts(files, views.values())
            await self._read_log()
            views = await self._follow()
        self._paths = {view.now.path for view in views.values()}
        return list(views.values())

    async def _read_log(self) -> None:
        log, state = self._log, self._state
        new: list[Sequence[Record[Change | Reviewed]]]
        new = [_after(log.all(Change), state.last_id), _after(log.all(Reviewed), state.last_id)]
        for record in list(merge(*new, key=lambda record: record.id)):
            await uninterrupted(state.take_in(record), patience=None)

    async def _follow(self) -> dict[int, _View]:
        histories = {at: history for at, history in enumerate(self._state.histories.files) if history.ids}
        if not histories:
            return {}
        files = Files(self._workspace)

        def follow() -> dict[int, tuple[Hashable, _View]]:
            cache = {}
            for at, history in histories.items():
                source = files.state_of(history.path)
                if (known := self._cache.get(at)) and known[0] == source and known[1].history is history:
                    cache[at] = known
                    continue
                try:
                    cache[at] = source, _View(history, *files.view(history))
                except UserError:  # It is listed as it was last known. A revert says what is wrong.
                    cache[at] = source, _View(history, history, Present())
            return cache

        self._cache = await asyncio.to_thread(follow)
        return {at: view for at, (_, view) in self._cache.items()}

    async def _newly_committed(self, views: dict[int, _View]) -> list[Json]:
        heads = await self._checkpoints.heads.of_files(view.now.path for view in views.values())
        groups: dict[tuple[Path, str, str], list[_View]] = defaultdict(list)
        checked = {}
        for at, view in views.items():
            history, (top, head) = view.history, heads[view.now.path.parent]
            checked[at] = history, head
            if top and head and head != history.head and self._checked.get(at) != checked[at]:
                groups[top, history.head, head].append(view)
        files = []
        for key, group in groups.items():
            ids = await committed(*key, [each for view in group for each in (view.history, view.now)])
            held = ((view, ids.intersection(view.history.ids)) for view in group)
            files += [_file(view, "kept", own) for view, own in held if own]
        self._checked = checked
        return files


def _after(records: Sequence[Record[E]], number: int) -> Sequence[Record[E]]:
    return records[bisect_right(records, number, key=lambda record: record.id) :]


def _file(view: _View, verdict: str, ids: Collection[str]) -> Json:
    return {"path": str(view.history.path), "hunks": sorted(ids), "verdict": verdict}
