"""A project's worktrees by name. Each operation holds the worktree's lock, also against other processes."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.log.store import Store
from lsp_agent.permissions.policy import Policy
from lsp_agent.project.worktrees import creation, removal
from lsp_agent.project.worktrees.checks import check_filters, usable_repository
from lsp_agent.project.worktrees.files import Tree, size_of
from lsp_agent.project.worktrees.git import commits, git, survey
from lsp_agent.project.worktrees.hooks import WorktreeHooks
from lsp_agent.project.worktrees.merge import Merge, plan_merge, taken_back_since_merge
from lsp_agent.project.worktrees.names import folder_name, name_of_folder, random_name
from lsp_agent.project.worktrees.record import RECORD, Record, Worktree, exclusive, exclusive_if_free
from lsp_agent.project.worktrees.waiting import both, run_to_end
from lsp_agent.settings.hooks import Hook
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.folders import worktree_data_folder, worktrees_folder
from lsp_agent.workspace.checkpoints import uninterrupted
from lsp_agent.workspace.git import repository_root
from lsp_agent.workspace.repository import is_merging

Unsaved = Callable[[Path], Mapping[Path, str]]


@dataclass
class Lease:
    """A worktree that cannot be removed until this is released."""

    worktree: Worktree
    action: str  # "Created", "Reopened" or "Restored".
    notes: list[str]
    _held: ExitStack = field(default_factory=ExitStack)

    def __post_init__(self) -> None:
        self._held.enter_context(self.worktree.in_use())

    @property
    def told(self) -> list[str]:
        return [f"{self.action} the worktree {self.worktree.name}.", *self.notes]

    def release(self) -> None:
        self._held.close()


@dataclass(frozen=True)
class Listing:
    name: str
    root: Path
    removed: bool  # By us, or its folder was deleted by something else.
    is_saved: bool
    size: int  # In bytes. Of its archive, once it is removed.
    unmerged: int | None  # How many files. None if that cannot be told.
    user: str | None


class Worktrees:
    def __init__(
        self,
        settings: SettingsSource,
        store: Store,
        unsaved: Unsaved,
        plugin_hooks: Callable[[], Iterable[Hook]] = tuple,
    ) -> None:
        """`settings` are the project's. `unsaved` gives the editor's unsaved text in a folder."""
        self._settings, self._unsaved = settings, unsaved
        self._hooks = WorktreeHooks(settings, plugin_hooks)
        self._root, self._store = settings.root, store
        self._folder = worktree_data_folder(self._root)

    def names(self) -> list[str]:
        return sorted(name_of_folder(path.parent.name) for path in self._folder.glob(f"*/{RECORD}"))

    def find(self, name: str) -> Worktree:
        worktree = Worktree.load(self._folder_of(name))
        if not worktree or not worktree.is_known:
            raise UserError(f"There is no worktree named {name}. /worktrees lists them.")
        return worktree

    async def open(self, name: str = "", origin: Path | None = None) -> Lease:
        """Reopens or restores the one of that name, or makes it from the checkout at `origin`."""
        name = name or self._unused_name()
        async with exclusive(folder := self._folder_of(name)):
            worktree = Worktree.load(folder)
            if worktree and worktree.exists:
                return Lease(worktree, "Reopened", [])
            if worktree and worktree.is_known:
                return Lease(worktree, "Restored", await self._restore(worktree))
            if worktree:
                await removal.forget(self._top, worktree)  # We were killed while making it.
            return await self._create(name, origin or self._root)

    def reopen(self, name: str) -> Lease | None:
        """`open`, if it is there and nobody is changing it."""
        with exclusive_if_free(folder := self._folder_of(name)) as is_free:
            worktree = Worktree.load(folder) if is_free else None
            return Lease(worktree, "Reopened", []) if worktree and worktree.exists else None

    async def needs_trust(self) -> bool:
        """Whether something that makes worktrees waits for it. The trust request then lists that."""
        with suppress(UserError):
            await check_filters(self._settings, usable_repository(self._root))
        return "worktree" in (self._settings.trust_request() or "").lower()

    def origin_of(self, worktree: Worktree) -> Path:
        """The root that it merges into: the one that it was made from, or the project's if that is gone."""
        origin = Path(worktree.record.origin)
        return origin if origin.is_dir() else self._root

    def settings_at(self, origin: Path) -> SettingsSource:
        return self._settings if origin == self._root else self._settings.for_worktree(origin)

    def top_of_origin(self, worktree: Worktree) -> Path:
        root = self.origin_of(worktree)
        return root if worktree.record.subfolder == "." else repository_root(root) or root

    @asynccontextmanager
    async def merging(self, name: str) -> AsyncIterator[tuple[Worktree, Merge]]:
        """What a merge would do now."""
        async with exclusive(self._folder_of(name)):
            if not (worktree := self.find(name)).exists:
                state = "was removed" if worktree.archive.exists() else "is missing its folder"
                raise UserError(f"The worktree {name} {state}. `/worktrees restore {name}` brings it back.")
            if is_merging(worktree.top):
                raise UserError(f"A git merge or rebase is unfinished in {name}. Finish or abort it first.")
            yield worktree, await self._plan(worktree)

    async def listing(self) -> list[Listing]:
        found = []
        for name in self.names():
            with exclusive_if_free(folder := self._folder_of(name)) as is_free:
                worktree = Worktree.load(folder)
                if is_free and worktree and not worktree.is_known:
                    await removal.forget(self._top, worktree)  # We were killed while making it.
            if worktree and worktree.is_known:
                found.append(await self._listed(worktree))
        return found

    async def remove(self, name: str) -> Listing:
        async with exclusive(self._folder_of(name)):
            if not (worktree := self.find(name)).record.ready:
                raise UserError(f"The worktree {name} is already removed.")
            await self._remove(worktree)
            return await self._listed(worktree)

    async def remove_if_unchanged(self, name: str) -> bool:
        """For good, since there is nothing to restore."""
        async with exclusive(self._folder_of(name)):
            try:
                if not await self._is_unchanged(worktree := self.find(name)):
                    return False
                await self._remove(worktree)
            except UserError:
                return False
            await removal.forget(self._top, worktree)
            return True

    async def restore(self, name: str) -> list[str]:
        """Returns what to tell the user."""
        async with exclusive(self._folder_of(name)):
            if (worktree := self.find(name)).exists:
                raise UserError(f"The worktree {name} already exists.")
            return await self._restore(worktree)

    async def purge(self, name: str) -> None:
        """Deletes what was saved of a removed worktree."""
        async with exclusive(self._folder_of(name)):
            if (worktree := self.find(name)).record.ready:
                raise UserError(f"Only a removed worktree can be purged. First: /worktrees remove {name}")
            await removal.forget(self._top, worktree)

    def _folder_of(self, name: str) -> Path:
        return self._folder / folder_name(name)

    def _unused_name(self) -> str:
        return self._unused_name() if self._folder_of(name := random_name()).exists() else name

    @property
    def _top(self) -> Path:
        return repository_root(self._root) or self._root

    async def _create(self, name: str, origin: Path) -> Lease:
        others = filter(None, (Worktree.load(self._folder_of(each)) for each in self.names()))
        if record := await self._hooks.create(name, (each.top for each in others if each.record.ready)):
            await creation.adopt(worktree := Worktree(self._folder_of(name), record))
            notes = list[str]()
        else:
            worktree, notes = await self._create_by_git(name, origin)
        worktree.record.ready = True
        worktree.save()
        return Lease(worktree, "Created", notes)

    async def _create_by_git(self, name: str, origin: Path) -> tuple[Worktree, list[str]]:
        top, folder = usable_repository(origin), self._folder_of(name)
        if os.path.lexists(place := worktrees_folder(self._root) / folder.name):
            raise UserError(f"{place} is in the way. Move it, or choose another name.")
        found, _ = await both(survey(top), check_filters(self._settings, top))
        worktree = Worktree(folder, Record(name, str(place), origin.relative_to(top).as_posix(), str(origin)))
        worktree.save()
        try:
            rules, is_public = self._settings.current().worktree, Policy(self.settings_at(origin)).reader()
            notes = await creation.create(worktree, self._tree(top), found, rules, is_public)
        except BaseException:
            await uninterrupted(removal.forget(self._top, worktree), patience=None)
            raise
        if "Run on WorktreeCreate" in (self._settings.trust_request() or ""):
            notes.append(
                "The WorktreeCreate hook is not trusted yet (see /trust), so the worktree was created with "
                "git."
            )
        return worktree, notes

    def _tree(self, top: Path) -> Tree:
        return Tree(top, self._unsaved(top))

    async def _plan(self, worktree: Worktree) -> Merge:
        if worktree.record.start:
            await check_filters(self._settings, worktree.top)
        top = self.top_of_origin(worktree)
        taken_back = taken_back_since_merge(worktree, self._store)
        return await plan_merge(worktree, self._tree(top), self._tree(worktree.top), taken_back)

    async def _unmerged(self, worktree: Worktree) -> int | None:
        with suppress(UserError):
            return (await self._plan(worktree)).unmerged
        return None

    async def _listed(self, worktree: Worktree) -> Listing:
        name, root, is_saved = worktree.name, worktree.root, worktree.archive.exists()
        if worktree.exists:
            user, size = await asyncio.to_thread(lambda: (worktree.user(), size_of(worktree.top)))
            return Listing(name, root, False, False, size, await self._unmerged(worktree), user)
        if is_saved:
            return Listing(
                name, root, True, True, worktree.archive.stat().st_size, worktree.record.unmerged, None
            )
        return Listing(name, root, True, False, 0, None, None)

    async def _is_unchanged(self, worktree: Worktree) -> bool:
        """No commit, edit or new file, ignored ones included."""
        merge = await self._plan(worktree)
        if merge.taken or merge.left_out or merge.ignored:
            return False
        log = await git(worktree.top, "log", "--walk-reflogs", "--no-show-signature", "--format=%H", "HEAD")
        return {*await commits(worktree.top, ["HEAD"]), *log.decode().split()} == {worktree.record.start}

    async def _remove(self, worktree: Worktree) -> None:
        name, top = worktree.name, worktree.top
        if user := await asyncio.to_thread(worktree.user):
            raise UserError(f"The worktree {name} is in use by {user}. Close that first.")
        if typed := self._tree(top).unsaved:
            raise UserError(f"{next(iter(typed))} in the worktree {name} is unsaved. Save or close it first.")
        worktree.record.unmerged = await self._unmerged(worktree) if worktree.exists else None
        await removal.remove(self._top, worktree, self._hooks)

    async def _restore(self, worktree: Worktree) -> list[str]:
        if worktree.record.start and repository_root(self._root):
            await check_filters(self._settings, usable_repository(self._root))
        was_lost = not worktree.archive.exists()
        notes = await removal.restore(self._top, worktree)
        if was_lost:
            await run_to_end(creation.copy_again, worktree, self._tree(self.top_of_origin(worktree)))
        return notes
