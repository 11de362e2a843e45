"""Works out what a merge would do to the user's checkout. It touches no file."""

import asyncio
import os
import stat
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from lsp_agent.log.entries import Change
from lsp_agent.log.log import Log
from lsp_agent.log.store import Store
from lsp_agent.project.worktrees.files import Tree, entries
from lsp_agent.project.worktrees.git import Survey, ignored_among, is_under, merge_base, survey
from lsp_agent.project.worktrees.history import advanced, caught_up, versions_at
from lsp_agent.project.worktrees.record import Worktree
from lsp_agent.project.worktrees.renames import MAX_RENAME_PAIRS, added_files, find_renames
from lsp_agent.project.worktrees.three_way import (
    Conflicting,
    Text,
    Version,
    base_after,
    merged,
    same,
)
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import size_text
from lsp_agent.workspace.contents import Update
from lsp_agent.workspace.disk import TEXT_LIMIT, failing_to
from lsp_agent.workspace.repository import Repository
from lsp_agent.workspace.snapshot import CACHES

Versions = Mapping[str, Version]

OURS_LABEL, THEIRS_LABEL = "your checkout", "the worktree"  # Of conflict markers.
OURS_SUFFIX = ".from-your-checkout"  # Beside a file that cannot hold conflict markers.
TOO_LARGE = f"it is over {size_text(TEXT_LIMIT)}, or cannot be read"


@dataclass(frozen=True)
class Sides:
    """One file, which a rename may have given another name on either side."""

    base_name: str
    our_name: str
    their_name: str
    base: Version
    ours: Version
    theirs: Version


@dataclass(frozen=True)
class Conflict:
    name: str  # In the worktree.
    reason: str
    sides: Sides | None = None  # None if no edit of its content can resolve it.


@dataclass
class Merge:
    updates: list[Update] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # What a merge cannot bring, and why.
    kept: list[str] = field(default_factory=list)  # Where the worktree lacks work of the user's, which stays.
    ignored: list[str] = field(default_factory=list)  # New files and folders that git ignores.
    taken: dict[str, Version] = field(default_factory=dict)  # The worktree's files that it covers.

    @property
    def unmerged(self) -> int:
        return len(self.updates) + len(self.conflicts) + len(self.left_out)


async def plan_merge(worktree: Worktree, ours: Tree, theirs: Tree, taken_back: Collection[Path]) -> Merge:
    """`taken_back` are the user's files in which a revert, rewind or undo has followed an earlier merge."""
    record, repository = worktree.record, Repository(theirs.top, theirs.top)
    if not record.start:
        raise UserError(f"A hook made the worktree {worktree.name} without git, so it cannot be merged here.")
    found = await survey(theirs.top)
    typed = [name for name in theirs.unsaved if not is_under(name, found.repositories)]
    names = found.changed | found.unwatched | {*typed} - await ignored_among(theirs.top, typed)
    names |= {*await repository.differing(record.start, found.head), *record.uncommitted}
    older, newer = await caught_up(record.start, ours.top, found.head)
    names |= {*record.merged, *record.resolved, *await repository.differing(older, newer)}
    names = {name for name in names - found.absent if not is_under(name, record.copied)}
    planner = _Planner(worktree, ours, theirs, found, taken_back)
    await planner.load(names, older, newer)
    if await asyncio.to_thread(planner.lacks_files):
        planner.added_by_user = await added_files(ours, record.start) - planner.started.keys()
    return await asyncio.to_thread(planner.plan)


def remember_merge(worktree: Worktree, merge: Merge, log: Log) -> None:
    """Call it before the files are changed: a version counts only as far as the checkout then has it."""
    worktree.record.merged_in[log.id] = log.last_id
    for name, version in merge.taken.items():
        versions = worktree.record.merged.setdefault(name, [])
        if versions[-1:] != [id := worktree.put(version)]:
            versions.append(id)
    worktree.save()


def taken_back_since_merge(worktree: Worktree, store: Store) -> set[Path]:
    paths = set[Path]()
    for conversation, number in worktree.record.merged_in.items():
        later = (each.entry for each in Log.read(store, conversation).all(Change) if each.id > number)
        paths.update(Path(file["path"]) for entry in later if entry.by != "agent" for file in entry.files)
    return paths


def _new_and_ignored(top: Path, ignored: Iterable[str], known: Collection[str]) -> list[str]:
    """Those of the ignored files and folders that hold more than caches and the user's own files."""

    def files_in(name: str) -> Iterable[str]:
        if (top / name).is_symlink() or not (top / name).is_dir():
            return [name]
        return (below for below, each in entries(top, f"{name}/") if not stat.S_ISDIR(each.st_mode))

    def is_new(name: str) -> bool:
        return name not in known and CACHES.isdisjoint(name.split("/"))

    with failing_to(f"list {top}"):
        return sorted(name for name in ignored if is_new(name) and any(map(is_new, files_in(name))))


class _Planner:
    def __init__(
        self, worktree: Worktree, ours: Tree, theirs: Tree, found: Survey, taken_back: Collection[Path]
    ) -> None:
        self._taken_back = taken_back
        self._worktree, self._record = worktree, worktree.record
        self._ours, self._theirs, self._found = ours, theirs, found
        self._read_ours = cache(ours.read)
        self._merge = Merge()
        self.started: dict[str, Version] = {}  # What each file that may have changed held at the start.
        self.added_by_user: set[str] = set()
        # What a `git reset`, `switch` or `clean` in the worktree leaves of the files that the user gave it.
        self._after_reset: dict[str, Version] = {}

    async def load(self, names: Collection[str], older: str, newer: str) -> None:
        """The changes between those two commits are on both sides, so they are not the worktree's work."""
        record, top = self._record, self._theirs.top
        committed = await versions_at(top, record.start, names)
        shared = await versions_at(top, older, names), await versions_at(top, newer, names)
        await asyncio.to_thread(self._read, names, committed, *shared)
        if (last := newer or await merge_base(top, record.start, self._found.head)) == record.start:
            exposed = self.started.keys() & record.uncommitted.keys()
        else:
            exposed, committed = {*self.started}, await versions_at(top, last, self.started)
        self._after_reset = {name: committed.get(name) for name in exposed - record.resolved.keys()}

    def _read(self, names: Iterable[str], committed: Versions, older: Versions, newer: Versions) -> None:
        uncommitted = self._record.uncommitted
        for name in sorted(names):
            try:
                started = self._worktree.get(uncommitted[name]) if name in uncommitted else committed[name]
                started = advanced(started, older[name], newer[name])
                theirs = self._theirs.read(name)
                if name in self._record.merged or not same(started, theirs):
                    self._read_ours(name)
                    self.started[name], self._merge.taken[name] = started, theirs
            except (KeyError, UserError):
                self._merge.left_out[name] = TOO_LARGE

    def lacks_files(self) -> bool:
        return any(self._may_be_renamed(name) for name in self.started)

    def plan(self) -> Merge:
        merge, resolving = self._merge, {f"{name}{OURS_SUFFIX}" for name in self._record.resolved}
        renamed = find_renames(
            {name: self._last_shared(name) for name in self.started if self._may_be_renamed(name)},
            {name: self._readable(name) for name in sorted(self.added_by_user)[:MAX_RENAME_PAIRS]},
        )
        files = {name: self._sides(name, renamed.get(name, name)) for name in self.started.keys() - resolving}
        files = {name: files[name] for name in sorted(files)}
        for old, new in find_renames(
            {name: each.base for name, each in files.items() if each.ours and not each.theirs},
            {name: each.theirs for name, each in files.items() if not each.base and not each.ours},
        ).items():
            gone = files.pop(old)
            files[new] = Sides(old, gone.our_name, new, gone.base, gone.ours, files[new].theirs)
        for sides in files.values():
            self._merge_file(sides)
        self._check_places()
        for name in self._worktree.edited_copies():
            merge.left_out[name] = "it was only copied or linked there, as git ignores it or it is large"
        for name in self._found.repositories:
            if (folder := self._theirs.top / name).is_dir() and any(folder.iterdir()):
                merge.left_out[name] = "it is a git repository of its own"
        known = {*self._record.copied, *self._record.uncommitted, *self.started}
        merge.ignored = _new_and_ignored(self._theirs.top, self._found.ignored, known)
        return merge

    def _may_be_renamed(self, name: str) -> bool:
        return bool(self._last_shared(name) and self._merge.taken[name] and not self._read_ours(name))

    def _last_shared(self, name: str) -> Version:
        ids = [self._record.resolved.get(name), *self._record.merged.get(name, ())]
        return self._worktree.get(next(filter(None, reversed(ids)), None)) or self.started[name]

    def _readable(self, name: str) -> Version:
        with suppress(UserError):
            return self._read_ours(name)
        return None

    def _sides(self, name: str, our_name: str) -> Sides:
        record, get, ours = self._record, self._worktree.get, self._read_ours(our_name)
        base = get(record.resolved[name]) if name in record.resolved else self.started[name]
        for id in record.merged.get(name, ()):
            base = base_after(base, get(id), ours, self._ours.top / our_name in self._taken_back)
        theirs = self._merge.taken[name]
        if name in self._after_reset:  # Losing the user's work that way is no change to merge.
            whole, base = base, base_after(self._after_reset[name], base, theirs)
            if not same(whole, base) and not same(ours, theirs):
                self._merge.kept.append(name)
        return Sides(name, our_name, name, base, ours, theirs)

    def _merge_file(self, sides: Sides) -> None:
        name, top = sides.their_name, self._ours.top
        if self._is_unresolved(sides):
            self._merge.conflicts.append(Conflict(name, "its conflict is not resolved yet"))
            return
        try:
            after = merged(sides.base, sides.ours, sides.theirs)
        except Conflicting as conflict:
            self._merge.conflicts.append(Conflict(name, str(conflict), sides))
            return
        ours, updates = top / sides.our_name, self._merge.updates
        if name == sides.base_name:
            updates += [] if same(sides.ours, after) else [Update(ours, sides.ours, after)]
        elif self._swaps_with_folder(name) or self._swaps_with_folder(sides.our_name):
            updates += [Update(ours, sides.ours, None), Update(top / name, None, after)]
        else:
            updates.append(Update(top / name, sides.ours, after, ours))

    def _swaps_with_folder(self, name: str) -> bool:
        """Such a move may be in its own way, as from `x` to `x/y`."""
        return name in self._folders or is_under(name.rpartition("/")[0], self.started)

    @cached_property
    def _folders(self) -> set[str]:
        return {folder.as_posix() for name in self.started for folder in Path(name).parents}

    def _is_unresolved(self, sides: Sides) -> bool:
        if self._record.resolved.keys().isdisjoint((sides.base_name, sides.their_name)):
            return False
        text = Text.of(sides.theirs)
        marked = text and any(m in text.body for m in (f"<<<<<<< {OURS_LABEL}", f">>>>>>> {THEIRS_LABEL}"))
        return bool(marked) or os.path.lexists(self._theirs.top / f"{sides.their_name}{OURS_SUFFIX}")

    def _check_places(self) -> None:
        """A new file needs its place to be free, or to be freed by this very merge."""
        top, updates = self._ours.top, self._merge.updates
        freed = {
            update.moved_from or update.path for update in updates if update.moved_from or not update.after
        }
        for update in [update for update in updates if update.moved_from or not update.before]:
            path = update.path
            in_way = [folder for folder in path.parents if folder.is_symlink() or folder.is_file()][-1:]
            if not in_way and path.is_dir():
                in_way = [path / name for name, each in entries(path) if not stat.S_ISDIR(each.st_mode)]
            if blocker := next((each for each in in_way if each not in freed), None):
                reason = f"your checkout has {blocker.relative_to(top).as_posix()} in its way"
                self._merge.conflicts.append(Conflict(path.relative_to(top).as_posix(), reason))
                updates.remove(update)
