"""Finds what a shell command changed, for the price of a `git status` before it and after.

A file that git calls clean needs no copy: its content is in the commit. The others are copied to a
temporary store. Outside a repository an empty one of our own stands in, so that every file is untracked.
"""

import asyncio
import os
import stat
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, size_text
from lsp_agent.system.folders import project_folder
from lsp_agent.workspace.contents import ContentStore, FileChange, Stored, on_disk
from lsp_agent.workspace.disk import TEXT_LIMIT
from lsp_agent.workspace.git import TooMuchForGit, git, is_ignored, repository_root
from lsp_agent.workspace.repository import COPY_BUDGET, Blob, Repository, Status

IGNORED_WATCHED = 1000
# A file changed this recently could change again and keep its timestamps.
SETTLED_NANOSECONDS = 2_000_000_000
NEVER_SOURCE = "node_modules/\n.venv/\n__pycache__/\n.hg/\n.svn/\n"
TOO_LARGE = (
    f"it is over {size_text(TEXT_LIMIT)}, or past the {size_text(COPY_BUDGET)} that a checkpoint holds"
)

Identity = tuple[int, ...] | None


class Copy(NamedTuple):
    identity: Identity
    id: str | None = None
    lost: str = ""
    settled: bool = True


@dataclass(frozen=True)
class Snapshot:
    """One repository as a command found it."""

    repository: Repository
    status: Status
    copies: dict[str, Copy]
    ignored: dict[str, list[Identity]]


class Snapshots:
    def __init__(self, root: Path, store: ContentStore) -> None:
        self._root = root
        self._store = store
        self._scratch = ContentStore(None)
        self._copies: dict[Path, dict[str, Copy]] = {}
        self._hopeless: TooMuchForGit | None = None

    async def take(self) -> list[Snapshot]:
        """The project, and each repository within it. Raises `UserError` if git cannot list them."""
        if self._hopeless:
            raise self._hopeless
        try:
            top = repository_root(self._root)
            if top and (top == self._root or not await asyncio.to_thread(is_ignored, self._root)):
                try:
                    return await self._take(Repository(top, self._root))
                except TooMuchForGit:
                    raise
                except UserError:
                    pass  # Git refuses a repository that is damaged, or that belongs to another user.
            return await self._take(await self._stand_in())
        except TooMuchForGit as error:
            self._hopeless = error
            raise

    async def _stand_in(self) -> Repository:
        folder = project_folder(self._root) / "empty.git"
        if not (exclude := folder / "info" / "exclude").exists():
            await git(folder.parent, ["init", "--quiet", "--bare", "--template=", folder.name])
            exclude.parent.mkdir(exist_ok=True)
            exclude.write_text(NEVER_SOURCE, encoding="utf-8")
        return Repository(self._root, self._root, (f"--git-dir={folder}", f"--work-tree={self._root}"))

    async def _take(self, repository: Repository) -> list[Snapshot]:
        status, tracked = await asyncio.gather(repository.status(), repository.tracked_if_few())
        status.loose = dict.fromkeys(tracked) | status.loose
        snapshots = [await asyncio.to_thread(self._copy, repository, status)]
        for name in sorted(set(status.nested)):
            with suppress(UserError):  # One broken clone should not cost the rest their checkpoint.
                snapshots += await self._take(Repository(repository.top / name, repository.top / name))
        return snapshots

    def _copy(self, repository: Repository, status: Status) -> Snapshot:
        top, known = repository.top, self._copies.get(repository.top, {})
        copies: dict[str, Copy] = {}
        fresh, budget = [], COPY_BUDGET
        for name in status.loose:
            identity = _identity(f"{top}/{name}")
            size = identity[0] if identity else 0
            if size > min(TEXT_LIMIT, budget):
                copies[name] = Copy(identity, lost=TOO_LARGE, settled=False)
                continue
            budget -= size
            if (copy := known.get(name)) and copy.identity == identity and copy.settled:
                copies[name] = copy
            else:
                settled = not identity or time.time_ns() - max(identity[1:3]) > SETTLED_NANOSECONDS
                copies[name] = Copy(identity, settled=settled)
                fresh.append(name)

        def read() -> Iterator[Stored | None]:
            for name in fresh:
                try:
                    yield on_disk(top / name)
                except UserError as error:
                    copies[name] = copies[name]._replace(lost=str(error))
                    yield None

        for name, id in zip(fresh, self._scratch.put(read()), strict=True):
            copies[name] = copies[name]._replace(id=id)
        self._copies[top] = copies
        return Snapshot(repository, status, copies, _survey(top, status.ignored))

    async def changes(self, snapshots: Sequence[Snapshot]) -> list[FileChange]:
        """What differs now, with its contents put in the lasting store."""
        changes = []
        for snapshot in snapshots:
            repository, before = snapshot.repository, snapshot.status
            try:
                if not repository.options and repository_root(repository.top) != repository.top:
                    raise UserError("its git repository is gone")
                now = await repository.status()
                committed = now.loose | await repository.replaced_since(before.head, now.head)
                ignored = set(before.ignored)
                clean = {
                    name: blob
                    for name, blob in committed.items()
                    if name not in before.loose and not _within(name, ignored)
                }
                originals = await repository.contents({name: blob for name, blob in clean.items() if blob})
            except UserError as error:
                changes.append(_lost(repository.folder, f"its committed files were not compared: {error}"))
                now, clean, originals = before, {}, {}
            changes += await asyncio.to_thread(self._compare, snapshot, now, clean, originals)
        return changes

    def _compare(
        self, snapshot: Snapshot, now: Status, clean: dict[str, Blob | None], originals: dict[str, bytes]
    ) -> list[FileChange]:
        top, changes, budget = snapshot.repository.top, [], COPY_BUDGET
        for name in sorted(snapshot.copies | clean):
            copy = snapshot.copies.get(name)
            identity = _identity(f"{top}/{name}")
            if copy and copy.identity == identity and (copy.settled or copy.lost):
                continue
            path, blob = top / name, clean.get(name)
            try:
                if copy and copy.lost:
                    raise UserError(copy.lost)
                if (blob and name not in originals) or (identity and identity[0] > min(TEXT_LIMIT, budget)):
                    raise UserError(TOO_LARGE)
                # If a link took its folder's place, what is found through the link is another file.
                after = on_disk(path) if real(path.parent) == path.parent else None
                before = self._scratch.get(copy.id) if copy else None
                if blob:
                    before = Stored(originals[name], _mode(blob, after))
                if before != after:
                    budget -= len(after.data) if after else 0
                    before_id, after_id = self._store.put([before, after])
                    changes.append(FileChange(str(path), before_id, after_id))
            except UserError as error:
                changes.append(_lost(path, str(error)))
        later = _survey(top, snapshot.ignored)
        touched = {name for name, identities in later.items() if identities != snapshot.ignored[name]}
        touched |= {
            name for name in now.ignored if name not in snapshot.ignored and name not in snapshot.copies
        }
        changes += [_lost(top / name, "it is ignored by git") for name in sorted(touched - clean.keys())]
        cloned = sorted(set(now.nested) - set(snapshot.status.nested))
        return changes + [_lost(top / name, "it is a new git repository") for name in cloned]


def _lost(path: Path, reason: str) -> FileChange:
    return FileChange(str(path), None, None, lost=reason)


def _within(name: str, folders: set[str]) -> bool:
    while name and name not in folders:
        name = name.rpartition("/")[0]
    return bool(name)


def _identity(path: str) -> Identity:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino, found.st_mode


def _mode(blob: Blob, now: Stored | None) -> int:
    """Git knows only whether a file could be run. The rest of its mode is taken to be as it is now."""
    if now is None or now.is_link or stat.S_ISLNK(blob.mode):
        return blob.mode
    if (now.mode ^ blob.mode) & stat.S_IXUSR == 0 or os.name == "nt":
        return now.mode
    return now.mode | (now.mode & 0o444) >> 2 if blob.mode & stat.S_IXUSR else now.mode & ~0o111


def _survey(top: Path, ignored: Iterable[str]) -> dict[str, list[Identity]]:
    """Enough about ignored files and folders to notice most changes. A folder is sampled from its top."""
    names = list(ignored)
    share = 1 + IGNORED_WATCHED // max(1, len(names))
    return {name: [_identity(path) for path in islice(_walk(f"{top}/{name}"), share)] for name in names}


def _walk(start: str) -> Iterator[str]:
    yield start
    folders = deque([] if os.path.islink(start) else [start])  # noqa: PTH114
    while folders:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                yield entry.path
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
