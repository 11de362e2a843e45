"""A project's worktrees by name. Each operation holds the worktree's lock, also against other processes."""

import asyncio
import os
import random
import re
import stat
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.extensions.hook_output import HookResult
from lsp_agent.extensions.hooks import Hooks
from lsp_agent.log.store import Store
from lsp_agent.permissions.policy import Policy
from lsp_agent.project.worktrees import archive, creation
from lsp_agent.project.worktrees.files import Tree, entries
from lsp_agent.project.worktrees.git import git, own_filters, survey
from lsp_agent.project.worktrees.merge import Merge, plan_merge, taken_back_since_merge
from lsp_agent.project.worktrees.record import RECORD, Record, Worktree, exclusive, exclusive_if_free
from lsp_agent.settings.hooks import Hook
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, within
from lsp_agent.system.folders import data_folder, project_folder, worktrees_folder
from lsp_agent.workspace.checkpoints import uninterrupted
from lsp_agent.workspace.disk import failing_to
from lsp_agent.workspace.git import repository_root
from lsp_agent.workspace.repository import is_merging
from lsp_agent.workspace.snapshot import CACHES

Unsaved = Callable[[Path], Mapping[Path, str]]

_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)*(?<!\.)")
MAX_NAME_BYTES = 80
_ADJECTIVES = "amber bold brisk calm clear deep eager fair keen mild neat plain quick quiet warm wise"
_NOUNS = "alder aspen beech birch cedar elm fir hazel holly larch maple oak pine rowan willow yew"
_GIT_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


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
    removed: bool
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
        self._settings, self._unsaved, self._plugin_hooks = settings, unsaved, plugin_hooks
        self._root, self._store = settings.root, store
        self._folder = project_folder(self._root) / "worktrees"

    def names(self) -> list[str]:
        return sorted(path.parent.name.replace("+", "/") for path in self._folder.glob(f"*/{RECORD}"))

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
                await self._forget(worktree)  # We were killed while making it.
            return await self._create(name, origin or self._root)

    def reopen(self, name: str) -> Lease | None:
        """`open`, if it is there and nobody is changing it."""
        with exclusive_if_free(folder := self._folder_of(name)) as is_free:
            worktree = Worktree.load(folder) if is_free else None
            return Lease(worktree, "Reopened", []) if worktree and worktree.exists else None

    async def needs_trust(self) -> bool:
        """Whether something that makes worktrees waits for it. The trust request then lists that."""
        with suppress(UserError):
            await self._check_filters(self._repository(self._root))
        return "worktree" in (self._settings.trust_request() or "").lower()

    def origin_of(self, worktree: Worktree) -> Path:
        """The root that it merges into: the one that it was made from, or the project's if that is gone."""
        origin = Path(worktree.record.origin)
        return origin if origin.is_dir() else self._root

    def top_of_origin(self, worktree: Worktree) -> Path:
        root = self.origin_of(worktree)
        return root if worktree.record.subfolder == "." else repository_root(root) or root

    @asynccontextmanager
    async def merging(self, name: str) -> AsyncIterator[tuple[Worktree, Merge]]:
        """What a merge would do now."""
        async with exclusive(self._folder_of(name)):
            if not (worktree := self.find(name)).exists:
                raise UserError(
                    f"The worktree {name} was removed. `/worktrees restore {name}` brings it back."
                )
            if is_merging(worktree.top):
                raise UserError(f"A git merge or rebase is unfinished in {name}. Finish or abort it first.")
            yield worktree, await self._plan(worktree)

    async def listing(self) -> list[Listing]:
        found = []
        for name in self.names():
            with exclusive_if_free(folder := self._folder_of(name)) as is_free:
                worktree = Worktree.load(folder)
                if is_free and worktree and not worktree.is_known:
                    await self._forget(worktree)  # We were killed while making it.
            if worktree and worktree.is_known:
                found.append(await self._listed(worktree))
        return found

    async def remove(self, name: str) -> Listing:
        async with exclusive(self._folder_of(name)):
            if not (worktree := self.find(name)).record.ready:
                raise UserError(f"The worktree {name} is removed already.")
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
            await self._forget(worktree)
            return True

    async def restore(self, name: str) -> list[str]:
        """Returns what to tell the user."""
        async with exclusive(self._folder_of(name)):
            if (worktree := self.find(name)).exists:
                raise UserError(f"The worktree {name} is there already.")
            return await self._restore(worktree)

    async def purge(self, name: str) -> None:
        """Deletes what was saved of a removed worktree."""
        async with exclusive(self._folder_of(name)):
            if (worktree := self.find(name)).record.ready:
                raise UserError(f"Only a removed worktree can be purged. First: /worktrees remove {name}")
            await self._forget(worktree)

    def _folder_of(self, name: str) -> Path:
        if not _NAME.fullmatch(name) or len(name.encode()) > MAX_NAME_BYTES:
            raise UserError(
                f"{name[:100]!r} cannot name a worktree. Use up to {MAX_NAME_BYTES} letters, digits, "
                "`.`, `-`, `_` and `/`, starting with a letter or digit."
            )
        return self._folder / name.replace("/", "+")

    def _unused_name(self) -> str:
        words = (random.choice(words.split()) for words in (_ADJECTIVES, _NOUNS))
        name = f"{'-'.join(words)}-{os.urandom(2).hex()}"
        return self._unused_name() if self._folder_of(name).exists() else name

    @property
    def _top(self) -> Path:
        return repository_root(self._root) or self._root

    async def _create(self, name: str, origin: Path) -> Lease:
        folder = self._folder_of(name)
        if hooks := self._hooks("WorktreeCreate"):
            worktree, notes = await self._create_by_hook(name, hooks), []
        else:
            top = self._repository(origin)
            place = worktrees_folder(self._root) / folder.name
            if os.path.lexists(place):
                raise UserError(f"{place} is in the way. Move it, or choose another name.")
            await self._check_filters(top)
            worktree = Worktree(
                folder, Record(name, str(place), origin.relative_to(top).as_posix(), str(origin))
            )
            worktree.save()
            try:
                rules, is_public = self._settings.current().worktree, self._reader(origin)
                notes = await creation.create(worktree, self._tree(top), rules, is_public)
            except BaseException:
                await uninterrupted(self._forget(worktree), patience=None)
                raise
            if "Run on WorktreeCreate" in (self._settings.trust_request() or ""):
                notes.append("The WorktreeCreate hook waits for your trust (/trust), so git made it.")
        worktree.record.ready = True
        worktree.save()
        return Lease(worktree, "Created", notes)

    def _reader(self, origin: Path) -> Callable[[Path], bool]:
        return Policy(
            self._settings if origin == self._root else self._settings.for_worktree(origin)
        ).reader()

    def _repository(self, origin: Path) -> Path:
        if not (top := repository_root(origin)):
            raise UserError(f"A worktree needs a git repository, and {origin} is not in one. Run `git init`.")
        if within(real(data_folder()), top):
            raise UserError(
                f"The repository {top} holds lsp-agent's data folder, so no worktree can be made outside it. "
                "Give the project a repository of its own."
            )
        if variable := next(filter(os.environ.get, _GIT_PLACES), None):
            raise UserError(
                f"{variable} is set, so git would act on your checkout from a worktree. Unset it."
            )
        return top

    async def _check_filters(self, top: Path) -> None:
        """Without its filters a checkout has the wrong content, so they are not simply switched off."""
        lines = [f"Run for worktrees, as git's {line}" for line in await own_filters(top)]
        if waiting := [line for line in lines if not self._settings.granted(line)]:
            self._settings.want(waiting)
            raise UserError(
                "This repository's git configuration names filter programs, which a worktree has to run. "
                "Allow them with /trust or --trust, and try again."
            )

    async def _create_by_hook(self, name: str, hooks: list[Hook]) -> Worktree:
        result = await self._run(hooks, name=name)
        printed = (result.context.strip().splitlines() or [""])[-1].strip()
        top = real(self._root / printed.replace("\0", ""))
        if not printed or not os.path.isdir(top):  # noqa: PTH112 (the method may raise)
            raise UserError(f"The WorktreeCreate hook must print a folder's path, and printed {printed!r}.")
        taken = [self._root, real(data_folder()), *(each.top for each in self._all() if each.record.ready)]
        if any(within(folder, top) for folder in taken) or repository_root(top) == self._top:
            raise UserError(f"The WorktreeCreate hook printed {top}, which is not a checkout of its own.")
        subfolder = self._root.relative_to(self._top)
        record = Record(
            name, str(top), subfolder.as_posix() if (top / subfolder).is_dir() else ".", str(self._root)
        )
        record.by_hook = True
        await creation.adopt(worktree := Worktree(self._folder_of(name), record))
        return worktree

    def _all(self) -> list[Worktree]:
        return list(filter(None, (Worktree.load(self._folder_of(name)) for name in self.names())))

    def _hooks(self, event: str) -> list[Hook]:
        return Hooks(self._settings).select(event, more=self._plugin_hooks())

    async def _run(self, hooks: list[Hook], **fields: str) -> HookResult:
        result = await Hooks(self._settings).run(hooks, fields)
        if failure := result.blocked:
            raise UserError(failure if failure.startswith("The ") else f"{hooks[0].label} refused: {failure}")
        return result

    def _tree(self, top: Path) -> Tree:
        return Tree(top, self._unsaved(top))

    async def _plan(self, worktree: Worktree) -> Merge:
        if worktree.record.start:
            await self._check_filters(worktree.top)
        top = self.top_of_origin(worktree)
        taken_back = taken_back_since_merge(worktree, self._store)
        return await plan_merge(worktree, self._tree(top), self._tree(worktree.top), taken_back)

    async def _unmerged(self, worktree: Worktree) -> int | None:
        with suppress(UserError):
            return (await self._plan(worktree)).unmerged
        return None

    async def _listed(self, worktree: Worktree) -> Listing:
        if not worktree.exists:
            size = worktree.archive.stat().st_size if worktree.archive.exists() else 0
            return Listing(worktree.name, worktree.root, True, size, worktree.record.unmerged, None)
        user, size = await asyncio.to_thread(lambda: (worktree.user(), _size(worktree.top)))
        return Listing(worktree.name, worktree.root, False, size, await self._unmerged(worktree), user)

    async def _is_unchanged(self, worktree: Worktree) -> bool:
        """No commit, edit or new file, ignored ones included."""
        merge = await self._plan(worktree)
        if merge.taken or merge.left_out:
            return False
        found, top = await survey(worktree.top), worktree.top
        visited = await git(top, "log", "--walk-reflogs", "--no-show-signature", "--format=%H", "HEAD")
        if {found.head, *visited.decode().split()} != {worktree.record.start}:
            return False

        def has_new_ignored_file() -> bool:
            with failing_to(f"list {top}"):
                names = (name for name, each in entries(top) if not stat.S_ISDIR(each.st_mode))
                new = (name for name in names if name not in worktree.record.copied and found.ignores(name))
                return any(CACHES.isdisjoint(name.split("/")) for name in new)

        return not await asyncio.to_thread(has_new_ignored_file)

    async def _remove(self, worktree: Worktree) -> None:
        name, top = worktree.name, worktree.top
        if user := await asyncio.to_thread(worktree.user):
            raise UserError(f"The worktree {name} is in use by {user}. Close that first.")
        if typed := self._tree(top).unsaved:
            raise UserError(f"{next(iter(typed))} in the worktree {name} is unsaved. Save or close it first.")
        worktree.record.unmerged = await self._unmerged(worktree) if top.exists() else None
        before = await asyncio.to_thread(archive.stamps, top)
        await archive.save(self._top, worktree)
        if await asyncio.to_thread(archive.stamps, top) != before:
            worktree.archive.unlink()
            raise UserError(f"Something changed the worktree {name} while it was being saved, so it stays.")
        await uninterrupted(self._delete_saved(worktree), patience=None)

    async def _delete_saved(self, worktree: Worktree) -> None:
        if hooks := self._hooks("WorktreeRemove"):
            try:
                await self._run(hooks, worktree_path=str(worktree.top))
            except UserError as error:
                if worktree.top.exists():
                    raise UserError(f"The worktree {worktree.name} stays. {error}") from error
        is_gits = archive.git_folder_of(self._top, worktree)
        if worktree.record.by_hook and worktree.top.exists() and not is_gits:
            raise UserError(
                f"A hook made {worktree.top}, and no WorktreeRemove hook removed it, so it stays."
            )
        worktree.record.ready = False
        worktree.save()
        await asyncio.to_thread(archive.discard, self._top, worktree)

    async def _restore(self, worktree: Worktree) -> list[str]:
        notes = []
        if worktree.record.start and repository_root(self._root):
            await self._check_filters(self._repository(self._root))
        if worktree.record.by_hook and os.path.lexists(worktree.top):
            raise UserError(f"{worktree.top} is in the way of the worktree {worktree.name}. Move it first.")
        if worktree.record.ready and worktree.archive.exists():
            await archive.pin(self._top, worktree)
        elif worktree.record.ready:
            await archive.save(self._top, worktree)
            notes.append("Its folder had been deleted by something else, so only its commits are back.")
        worktree.record.ready = False
        worktree.save()
        if os.path.lexists(worktree.top):  # What a kill left half done, unless somebody put it there since.
            aside = worktree.top.with_name(f"{worktree.top.name}.{os.urandom(3).hex()}")
            with failing_to(f"move {worktree.top} aside"):
                worktree.top.rename(aside)
            notes.append(f"A folder was in its place. That is now {aside}.")
        await asyncio.to_thread(archive.discard, self._top, worktree)
        try:
            await archive.restore(self._top, worktree)
        except BaseException:
            await uninterrupted(asyncio.to_thread(archive.discard, self._top, worktree), patience=None)
            raise
        worktree.record.ready = True
        worktree.save()
        worktree.archive.unlink()
        return notes

    async def _forget(self, worktree: Worktree) -> None:
        if not worktree.archive.exists():  # Otherwise its folder went when it was removed.
            await asyncio.to_thread(archive.discard, self._top, worktree)
        with suppress(UserError):  # A hook may have made it without git.
            refs = "".join(f"delete {worktree.ref(purpose)}\n" for purpose in ("start", "saved"))
            await git(self._top, "update-ref", "--stdin", stdin=refs.encode())
        with failing_to(f"delete {worktree.folder}"):
            archive.delete_folder(worktree.folder)


def _size(top: Path) -> int:
    total = 0
    with suppress(OSError):
        for _, status in entries(top):
            total += 0 if stat.S_ISDIR(status.st_mode) else status.st_size
    return total
