"""How much disk space our data takes."""

import os
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lsp_agent.log.store import Store
from lsp_agent.storage import overwritten
from lsp_agent.system.files import size_text
from lsp_agent.system.folders import cache_folder, data_folder, projects_folder
from lsp_agent.system.posix import space_used

_OTHER = "other"
# By the name in a project's data folder, up to its first dot.
_KINDS = {
    "log": "conversations",  # With the saved output of commands.
    "checkpoints": "checkpoints",
    "running": "snapshots of running commands",
    "recovered": "recovered files",
    overwritten.FOLDER: "overwritten files",
    "git-backup": "git backups",
    "worktrees": "worktrees",
    "sandbox-caches": "caches",
    "transcripts": "transcripts",
    "chat": "transcripts",
}


def disk_size(path: Path, seen: set[tuple[int, int]] | None = None) -> int:
    """As `du` counts it: links are not followed, and a file with several names counts once."""
    seen, total = set() if seen is None else seen, 0
    for status in _walk(str(path)):
        if status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode):
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
        total += space_used(status)
    return total


def _walk(start: str) -> Iterator[os.stat_result]:
    waiting = [start]
    while waiting:
        with suppress(OSError):  # It went meanwhile, or cannot be read.
            yield (status := os.lstat(path := waiting.pop()))
            if stat.S_ISDIR(status.st_mode):
                with os.scandir(path) as entries:
                    waiting += [entry.path for entry in entries]


def report(store: Store) -> str:
    """The sizes for this store's project, and for all projects."""
    seen, own, everything = set[tuple[int, int]](), Counter[str](), Counter[str]()
    projects = [folder for folder in projects_folder().iterdir() if folder.is_dir()]
    for folder in sorted(projects, key=lambda folder: folder != store.folder):
        sizes = Counter({"worktrees": disk_size(data_folder() / "worktrees" / folder.name, seen)})
        for path in folder.glob("*"):
            sizes[_KINDS.get(path.name.partition(".")[0], _OTHER)] += disk_size(path, seen)
        everything += sizes
        own = sizes if folder == store.folder else own
    for path in data_folder().iterdir():
        if path.name not in ("projects", "worktrees"):
            everything[_OTHER] += disk_size(path, seen)
    everything["caches"] += disk_size(cache_folder(), seen)
    index = _index_size(store)
    own.update({"conversations": -index, "search index": index})
    count = f"{len(projects):,} project{'s' * (len(projects) != 1)}"
    return (
        f"This project: {_listed(own)}\n"
        f"In all ({count}, in {data_folder()} and {cache_folder()}): {_listed(everything)}\n"
        "`lsp-agent prune` frees old checkpoints."
    )


def _index_size(store: Store) -> int:
    with store.reading() as db:
        return int(db.execute("SELECT total(length(block)) FROM trigrams_data").fetchone()[0])


def _listed(sizes: Counter[str]) -> str:
    parts = ", ".join(f"{kind} {size_text(size)}" for kind, size in sizes.most_common() if size > 0)
    return f"{size_text(sizes.total())} ({parts})."
