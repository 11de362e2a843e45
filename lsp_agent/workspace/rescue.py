"""Keeps the uncommitted files of a running command's checkpoint on disk, in case the server is killed."""

import asyncio
import json
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lsp_agent.system.errors import UserError
from lsp_agent.system.folders import project_folder
from lsp_agent.workspace.contents import ContentStore, readable_on_disk, write_copies
from lsp_agent.workspace.report import Report
from lsp_agent.workspace.snapshot import Snapshot

_FOLDER, _CONTENTS, _RUNNING, _IDLE = "running", "contents.sqlite", "running.json", "idle.json"


class Rescue:
    """One working tree's. If the disk is full it keeps nothing, and the checkpoint itself says so."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._folder: Path | None = None
        self._listed: dict[str, str] = {}

    async def keep(self, snapshots: Sequence[Snapshot], scratch: ContentStore) -> None:
        """From now until `release`."""
        files = {
            f"{each.repository.top}/{name}": copy.id
            for each in snapshots
            for name in (*each.status.loose, *each.local)
            if (copy := each.copies.get(name) or each.local.get(name)) and copy.id
        }
        with suppress(OSError, UserError):
            if files != self._listed:
                await asyncio.to_thread(self._write, files, scratch)
            elif self._folder:
                (self._folder / _IDLE).replace(self._folder / _RUNNING)

    def release(self) -> None:
        with suppress(OSError):
            if self._folder:
                (self._folder / _RUNNING).replace(self._folder / _IDLE)

    def close(self) -> None:
        if folder := self._folder:
            self._folder, self._listed = None, {}
            _remove(folder, self._store, self._lock)

    def _write(self, files: dict[str, str], scratch: ContentStore) -> None:
        if not self._folder:
            folder = project_folder(self._project) / _FOLDER / os.urandom(6).hex()
            self._lock = _lock_of(folder)
            self._lock.acquire()
            folder.mkdir()
            self._folder, self._store = folder, ContentStore(None, folder / _CONTENTS)
        self._store.adopt(scratch, set(files.values()).difference(self._listed.values()))
        (self._folder / _IDLE).write_text(json.dumps(files), encoding="ascii")
        (self._folder / _IDLE).replace(self._folder / _RUNNING)
        self._listed = files


def rescued(project: Path) -> list[str]:
    """Writes out what commands may have destroyed as a server was killed. Returns what to tell the user."""
    notes = []
    for folder in (project_folder(project) / _FOLDER).glob("*/"):
        with suppress(Timeout):  # Its server is running.
            (lock := _lock_of(folder)).acquire(blocking=False)
            store = ContentStore(None, folder / _CONTENTS)
            try:
                notes += _write_out(folder, store, project)
            except (OSError, UserError, ValueError) as error:
                notes.append(
                    f"Cannot recover the files that were saved in {folder} before lsp-agent was killed: "
                    f"{error}"
                )
                lock.release()
            else:
                _remove(folder, store, lock)
    return notes


def _write_out(folder: Path, store: ContentStore, project: Path) -> list[str]:
    files = json.loads((folder / _RUNNING).read_bytes()) if (folder / _RUNNING).exists() else {}
    changed = {
        Path(path): was
        for path, id in files.items()
        if (was := store.get(id)) != readable_on_disk(Path(path))
    }
    if not changed:
        return []
    copies = project_folder(project) / "recovered" / f"{time.strftime('%Y-%m-%d')}-{folder.name}"
    place, names = write_copies(changed, copies, project), Report(project).names(sorted(changed))
    return [
        f"lsp-agent was killed while a command ran, and {names} changed after that command began. `/rewind` "
        f"cannot restore that. The earlier, uncommitted text is in {place}."
    ]


def _lock_of(folder: Path) -> FileLock:
    return FileLock(f"{folder}.lock", thread_local=False)


def _remove(folder: Path, store: ContentStore, lock: FileLock) -> None:
    store.close()
    shutil.rmtree(folder, ignore_errors=True)
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()
