"""The backups of a project's repositories, shared by its conversations and worktrees."""

import asyncio
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown, within
from lsp_agent.system.folders import project_folder
from lsp_agent.workspace.checkpoints import uninterrupted
from lsp_agent.workspace.git import common_folder, git_folder, repository_root
from lsp_agent.workspace.git_backup.backup import STATE, Backup, State
from lsp_agent.workspace.git_backup.exposure import Exposure
from lsp_agent.workspace.git_backup.listing import Watcher
from lsp_agent.workspace.git_backup.mirror import KEPT_SECONDS
from lsp_agent.workspace.git_backup.recovery import Recoverable, recover, recoverable

T = TypeVar("T")
FOLDER = "git-backup"


@dataclass
class Damage:
    """What there is to tell after a check."""

    repairs: list[str] = field(default_factory=list)  # Sentences.
    lost: list[Recoverable] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # Sentences on what has no backup.


class Backups:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._backups: dict[Path, Backup] = {}
        self._damage = Damage()  # Found, and not told yet.
        self._own: Path | None = None  # The git folder of the project itself.
        self._watcher: Watcher | None = None
        self._lock = asyncio.Lock()

    @cached_property
    def folder(self) -> Path:
        return real(project_folder(self._root)) / FOLDER

    @cached_property
    def _exposure(self) -> Exposure:
        return Exposure(self.folder / "running")

    @property
    def protected(self) -> list[Path]:
        """The files that the sandbox must mount read-only, since the backup has no copy of its own."""
        return [path for backup in list(self._backups.values()) for path in backup.protected]

    async def check(self, command: str = "", folders: Iterable[Path] = ()) -> Damage:
        """Repairs, and updates the backups. The git folders among `folders` get one, if they have none."""
        async with self._lock:
            await self._check(command, folders)
            return self._take_damage()

    async def before_snapshot(self) -> None:
        """A checkpoint reads from git, also while a job runs. The next `check` tells what was found."""
        if self._watcher and self._exposure.is_ours:
            async with self._lock:
                await self._check()

    def expose(self, owner: object) -> None:
        """From now until `release`, a sandboxed process of the owner's may write. `check` first."""
        self._exposure.begin(owner)

    def release(self, owner: object) -> None:
        """None of its processes has run since the last check. Later changes are the user's work."""
        self._exposure.end(owner)

    async def after_crash(self) -> Damage:
        """Checks only if a sandboxed process ran and nobody has looked since."""
        return await self.check() if self._exposure.abandoned() else Damage()

    async def recoverable(self) -> tuple[list[Recoverable], Damage]:
        def listed() -> list[Recoverable]:
            found = []
            for backup in self._backups.values():
                with backup.locked():
                    found += recoverable(backup, self._place(backup), self._root)
            return sorted(found, key=lambda item: -item.loss.time)

        if not self.folder.exists():
            return [], Damage()
        async with self._lock:
            await self._check()
            return await _in_thread(listed), self._take_damage()

    async def recover(self, item: Recoverable) -> str:
        def restore() -> str:
            with item.backup.locked():
                return recover(item, self._root)

        async with self._lock:
            outcome = await _in_thread(restore)
            await self._check()
        return outcome

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
            self._exposure.abandon()

    def _take_damage(self) -> Damage:
        damage, self._damage = self._damage, Damage()
        return damage

    async def _check(self, command: str = "", folders: Iterable[Path] = ()) -> None:
        unknown = (folder for folder in folders if folder not in self._backups)
        new = [folder for folder in unknown if (folder / "objects").is_dir() and (folder / "HEAD").is_file()]
        if self._watcher and not new and (self._own or not repository_root(self._root)):
            self._watcher.poll()
            if all(backup.is_current() for backup in self._backups.values()):
                return
        await _in_thread(lambda: self._check_all(command, new))

    def _check_all(self, command: str, new: Collection[Path]) -> None:
        abandoned, exposed = self._exposure.abandoned(), self._exposure.is_exposed()
        self._discover(new)
        damage, wiped = self._damage, list[Path]()
        waiting = sorted(self._backups)  # A repository comes before its submodules.
        while waiting:
            backup = self._backups[waiting.pop(0)]
            if backup.is_current():
                continue
            place = self._place(backup)
            name = f"the git repository {place}" if place else "the git repository"
            try:
                with backup.locked():
                    needed = self._is_needed(backup) or any(within(backup.repository, at) for at in wiped)
                    found = backup.check(exposed, needed, command)
            except (UserError, OSError) as error:
                damage.failures.append(f"Could not check and back up {name}: {error}")
                abandoned = []
                continue
            wiped += [backup.repository] * found.was_wiped
            if found.restored:
                parts = ", ".join(found.restored)
                damage.repairs.append(f"Repaired {name} from its backup. Restored: {parts}.")
            if backup.unprotected:
                damage.failures.append(
                    f"Some large files in {name} are not protected against being overwritten."
                )
            damage.lost += [Recoverable(backup, loss, place) for loss in found.lost]
            waiting += [at for module in backup.live.modules if self._add(at := backup.repository / module)]
        self._exposure.clear(abandoned)

    def _discover(self, new: Collection[Path]) -> None:
        if not self._watcher:
            self._watcher = Watcher()
            _drop_unused(self.folder.parent.parent)
        for folder in self.folder.glob("*.git"):
            if state := State.read(folder):
                self._add(Path(state.repository))
        if not self._own and (own := self._find_own()):
            self._own = own
            self._add(own)
        for folder in new:
            self._add(folder)
        self._watcher.poll()

    def _find_own(self) -> Path | None:
        """A damaged repository is known only by its backup."""
        top = repository_root(self._root)
        for folder in (self._root, *self._root.parents):
            own = real(git_folder(folder))
            own = own.parent.parent if own.parent.name == "worktrees" and own.name != ".git" else own
            if own in self._backups:
                return own
            if folder == top:
                return real(common_folder(top))
        return None

    def _add(self, repository: Path) -> bool:
        if repository in self._backups:
            return False
        assert self._watcher
        name = repository.parent.name if repository.name == ".git" else repository.name
        digest = hashlib.sha256(os.fsencode(repository)).hexdigest()[:12]
        self._backups[repository] = Backup(
            self.folder / f"{name[:40]}-{digest}.git", repository, self._watcher
        )
        return True

    def _is_needed(self, backup: Backup) -> bool:
        """Removing a clone is ordinary work. Removing the git folder that a working tree links to is not."""
        top = backup.top
        is_linked = bool(top and (top / ".git").is_file() and git_folder(top) == backup.repository)
        return is_linked or backup.repository == self._own

    def _place(self, backup: Backup) -> str:
        at = backup.repository
        return "" if at == self._own else shown(at.parent if at.name == ".git" else at, self._root)


async def _in_thread(work: Callable[[], T]) -> T:
    """A cancel must not release the lock while the thread goes on."""
    return await uninterrupted(asyncio.to_thread(work), patience=None)


def _drop_unused(projects: Path) -> None:
    """Also those of other projects, which may never be opened again."""
    for state in projects.glob(f"*/{FOLDER}/*.git/{STATE}"):
        with suppress(OSError):
            is_old = state.stat().st_mtime < time.time() - KEPT_SECONDS
            if is_old and not Exposure(state.parent.parent / "running").is_exposed():
                shutil.rmtree(state.parent)
