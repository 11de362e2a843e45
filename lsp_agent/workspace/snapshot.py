"""The project's files at one moment, for about the price of a `git status`.

A file that git calls unmodified needs no copy: its content is in the commit. The others are copied to a
temporary store. Outside a repository an empty one of our own stands in, so that every file is untracked.
"""

import asyncio
import os
import tempfile
import time
from collections import deque
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, size_text, write_atomic
from lsp_agent.system.folders import project_folder
from lsp_agent.system.spelling import former_spellings
from lsp_agent.workspace.contents import ContentStore, FileChange, Stored, on_disk
from lsp_agent.workspace.disk import TEXT_LIMIT
from lsp_agent.workspace.git import TooMuchForGit, git, is_ignored, repository_root
from lsp_agent.workspace.local_files import local_files
from lsp_agent.workspace.repository import COPY_BUDGET, Repository, Status
from lsp_agent.workspace.skipped import installed_packages
from lsp_agent.workspace.tracked import Tracked

IGNORED_WATCHED = 1000
# A file changed this recently could change again and keep its timestamps.
SETTLED_NANOSECONDS = 2_000_000_000
# The folders that are ignored in a project with no repository. Only tools write to them.
NEVER_SOURCE = (
    *("node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".svelte-kit", ".parcel-cache"),
    *(".venv", "site-packages", "__pycache__", "__pypackages__", ".tox", ".nox"),
    *(".terraform", ".dart_tool", ".stack-work", ".hg", ".svn"),
)
CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".eslintcache"}
TOO_LARGE = (
    f"it is over {size_text(TEXT_LIMIT)}, or past the {size_text(COPY_BUDGET)} that a checkpoint holds"
)


class Identity(NamedTuple):
    size: int
    mtime: int
    ctime: int
    inode: int
    mode: int


class Copy(NamedTuple):
    identity: Identity | None
    id: str | None = None  # In the temporary store.
    lost: str = ""
    settled: bool = True


@dataclass(frozen=True)
class Snapshot:
    """One repository at one moment."""

    repository: Repository
    status: Status
    tracked: Tracked
    copies: dict[str, Copy]
    ignored: dict[str, dict[str, Identity | None]]  # For each ignored name, some paths at and under it.
    local: dict[str, Copy]  # The ignored files that are copied.
    entries: frozenset[str]  # The names at the top of the watched folder. Git lists no empty folder.
    time: int  # As the file system tells it.
    mark: Identity | None  # See `mark_of`.

    @property
    def nested(self) -> list[str]:
        return sorted({*self.status.nested, *self.tracked.repositories(self.repository.top)})

    def moved_to(self, top: Path) -> "Snapshot":
        """The same, had its repository been there all along."""
        start = len(str(self.repository.top))
        ignored = {
            name: {f"{top}{path[start:]}": found for path, found in sample.items()}
            for name, sample in self.ignored.items()
        }
        return replace(self, repository=Repository(top, top, is_inner=True), ignored=ignored)


class Snapshots:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.scratch = ContentStore(None)
        self._latest: dict[Path, Snapshot] = {}
        # Git sees one bit of a mode at most. To see all, each file is looked at, which costs more than git.
        self.with_modes = False

    async def take(self) -> tuple[list[Snapshot], list[FileChange]]:
        """The project and each repository within it, and word of those that could not be listed."""
        top = repository_root(self._root)
        if top and (top == self._root or not await asyncio.to_thread(is_ignored, self._root)):
            try:
                return await self._with_nested(await self._of(Repository(top, self._root)))
            except TooMuchForGit:
                raise
            except UserError:
                pass  # Git refuses a repository that is damaged, or that belongs to another user.
        return await self._with_nested(await self._of(await self._stand_in()))

    async def _stand_in(self) -> Repository:
        folder = project_folder(self._root) / "empty.git"
        if not (exclude := folder / "info" / "exclude").exists():
            await git(folder.parent, ["init", "--quiet", "--bare", "--template=", folder.name])
        patterns = "".join(f"{name}/\n" for name in NEVER_SOURCE).encode()
        if not exclude.exists() or exclude.read_bytes() != patterns:
            write_atomic(exclude, patterns)
        return Repository(self._root, self._root, (f"--git-dir={folder}", f"--work-tree={self._root}"))

    async def _with_nested(self, snapshot: Snapshot) -> tuple[list[Snapshot], list[FileChange]]:
        snapshots, missed = [snapshot], []
        for name in snapshot.nested:
            top = snapshot.repository.top / name
            try:
                inner = await self._of(Repository(top, top, is_inner=True))
                more, also_missed = await self._with_nested(inner)
            except UserError as error:  # One broken clone should not cost the rest their checkpoint.
                more, also_missed = [], [no_checkpoint(top, error)]
            snapshots += more
            missed += also_missed
        return snapshots, missed

    async def _of(self, repository: Repository) -> Snapshot:
        status = await repository.status()
        return await self.with_status(repository, status, await self.tracked(repository, status))

    async def tracked(self, repository: Repository, status: Status) -> Tracked:
        last = self._latest.get(repository.top)
        return await (last.tracked if last else Tracked()).updated(repository, status, self.with_modes)

    async def with_status(
        self, repository: Repository, status: Status, tracked: Tracked, also: Collection[str] = ()
    ) -> Snapshot:
        """`also` names files to copy even if git calls them unmodified."""
        last = self._latest.get(repository.top)
        committed = (name for name, blob in status.loose.items() if blob)
        watched = chain(also, committed, tracked.copied, tracked.shapes, tracked.unmeasured)
        status = status.ignoring(installed_packages(status.loose, watched))
        names = dict.fromkeys([*status.loose, *tracked.copied, *also])

        def snapshot() -> Snapshot:
            copies = self.copy(repository.top, names, last.copies if last else {})
            own = repository.own_folders
            picked = [name for name in local_files(repository.top, status.ignored, own) if name not in copies]
            local = self.copy(repository.top, picked, last.local if last else {})
            ignored = survey(repository.top, [name for name in status.ignored if name not in own], own)
            entries = frozenset(entry.name for entry in repository.folder.iterdir())
            mark = mark_of(repository.top)
            return Snapshot(repository, status, tracked, copies, ignored, local, entries, _file_time(), mark)

        self._latest[repository.top] = taken = await asyncio.to_thread(snapshot)
        return taken

    async def without_git(self, last: Snapshot) -> Snapshot:
        """The same files as they are now, for when git no longer answers."""
        copies = await asyncio.to_thread(self.copy, last.repository.top, last.copies, last.copies)
        return replace(last, copies=copies)

    def copy(self, top: Path, names: Collection[str], known: dict[str, Copy]) -> dict[str, Copy]:
        """Only files that differ from the `known` copies are read. Blocks."""
        copies: dict[str, Copy] = {}
        fresh, budget = [], COPY_BUDGET
        # Or a file whose name changed case would seem to have been copied, and going back would delete it.
        renamed = former_spellings(top, names)
        for name in names:
            if name in renamed:
                copies[name] = Copy(None, settled=False)
                continue
            found = identity(f"{top}/{name}")
            size = found.size if found else 0
            if size > min(TEXT_LIMIT, budget):
                copies[name] = Copy(found, lost=TOO_LARGE, settled=False)
                continue
            budget -= size
            if (copy := known.get(name)) and copy.identity == found and copy.settled and not copy.lost:
                copies[name] = copy
            else:
                settled = not found or time.time_ns() - max(found.mtime, found.ctime) > SETTLED_NANOSECONDS
                copies[name] = Copy(found, settled=settled)
                fresh.append(name)

        def read() -> Iterator[Stored | None]:
            is_real = cache(lambda folder: real(top / folder) == top / folder)
            for name in fresh:
                try:
                    # If a link took its folder's place, what is found through the link is another file.
                    yield on_disk(top / name) if is_real(name.rpartition("/")[0]) else None
                except UserError as error:
                    copies[name] = copies[name]._replace(lost=str(error))
                    yield None

        for name, id in zip(fresh, self.scratch.put(read()), strict=True):
            copies[name] = copies[name]._replace(id=id)
        return copies


def no_checkpoint(folder: Path, error: Exception) -> FileChange:
    return FileChange.missed(folder, f"a command ran there with no checkpoint: {error}")


def is_cache(path: str) -> bool:
    """Whether it is something that tools make again by themselves."""
    return os.path.basename(path) in CACHES or path.endswith((".pyc", ".egg-info"))  # noqa: PTH119


def is_under(name: str, folders: Container[str]) -> bool:
    while name and name not in folders:
        name = name.rpartition("/")[0]
    return bool(name)


def identity(path: str) -> Identity | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return Identity(found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino, found.st_mode)


def mark_of(top: Path) -> Identity | None:
    """What a repository is known by when its folder is renamed. The folder's inode may be used again."""
    return identity(f"{top}/.git/config") or identity(f"{top}/.git")


def _file_time() -> int:
    """Files are stamped by a coarser clock than `time.time_ns`, which can run ahead of them."""
    with tempfile.TemporaryFile() as file:
        return os.fstat(file.fileno()).st_mtime_ns


def survey(
    top: Path, ignored: Iterable[str], skipped: Iterable[str]
) -> dict[str, dict[str, Identity | None]]:
    """Enough about ignored files and folders to notice most changes. A folder is sampled from its top."""
    names, skip = list(ignored), {f"{top}/{name}" for name in skipped}
    share = sample_size(len(names))
    return {
        name: {
            at: identity(at) for at in islice(_walk(f"{top}/{name}", skip), 1 if is_cache(name) else share)
        }
        for name in names
    }


def sample_size(names: int) -> int:
    return max(2, 1 + IGNORED_WATCHED // max(1, names))


def _walk(start: str, skip: set[str]) -> Iterator[str]:
    yield start
    folders = deque([] if os.path.islink(start) else [start])  # noqa: PTH114
    while folders:
        with suppress(OSError), os.scandir(folder := folders.popleft()) as entries:
            for entry in entries:
                # As git writes it, and not with the backslash that Windows's `entry.path` has.
                if (path := f"{folder.removesuffix('/')}/{entry.name}") not in skip:
                    yield path
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(path)
