"""Whether a command made a new file's content, or only moved, copied or uncovered it."""

import stat
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from lsp_agent.workspace.contents import FileChange
from lsp_agent.workspace.snapshot import Identity, Snapshot, identity

NOT_MADE = "it was moved in or was there already, and may be the only copy"
CANDIDATES = 20
COARSEST_CLOCK = 2_000_000_000  # FAT's, in nanoseconds.


def with_origins(
    changes: Sequence[FileChange], before: Snapshot, others: Collection[str]
) -> list[FileChange]:
    """The changes, where a renamed file is a move, and one that the command did not make is not a creation.

    What happened at the `others` paths is known to be partly somebody else's doing, and is left as it is.
    """
    own = [change for change in changes if change.path not in others]
    origins = _Origins(own, before)
    moves: list[FileChange] = []
    found: dict[str, list[FileChange]] = {}
    for change in own:
        now = identity(change.path)
        if now is None or not (change.after or change.lost):
            continue
        is_new = change.before is None and not change.lost
        source = origins.renamed(now)
        if source:
            # What stood at the target is gone. If it has no copy, that stays on record.
            deleted = [replace(change, after=None, lost="")] if change.before else []
            found[change.path] = deleted or ([change] if change.lost and origins.existed(change.path) else [])
        elif is_new and origins.is_old(now):
            source = origins.deleted_twin(change)
            keeps_copy = change.after in origins.stored
            found[change.path] = [] if source else [change if keeps_copy else _not_made(change)]
        elif is_new:
            found[change.path] = [replace(change, copy_of=origins.original_of(change.path, now))]
        if source:
            found[source] = []
            moves.append(FileChange(change.path, None, None, moved_from=source))
    return [part for change in changes for part in found.get(change.path, [change])] + moves


def _not_made(change: FileChange) -> FileChange:
    return FileChange.missed(Path(change.path), NOT_MADE)


class _Origins:
    def __init__(self, changes: Sequence[FileChange], before: Snapshot) -> None:
        self._time = before.time
        self.stored = {change.before for change in changes if not change.lost}
        self._deleted: dict[str, list[str]] = defaultdict(list)
        for change in changes:
            if change.before and not (change.after or change.lost):
                self._deleted[change.before].append(change.path)
        top = before.repository.top
        # Files with no checkpoint: those that git ignores, and those too large.
        seen = {f"{top}/{name}": copy.identity for name, copy in before.copies.items() if copy.lost}
        named = [str(Path(top, name)) for name in (*seen, *before.ignored)]
        seen |= {path: found for sample in before.ignored.values() for path, found in sample.items()}
        self._uncopied = {str(Path(path)): found for path, found in seen.items() if found}
        files = {path: found for path, found in self._uncopied.items() if not stat.S_ISDIR(found.mode)}
        self._by_inode = {(found.inode, found.size, found.mtime): path for path, found in files.items()}
        self._by_size: dict[int, list[str]] = defaultdict(list)
        for path, found in files.items():
            self._by_size[found.size].append(path)
        # A folder that is still there has no backup to speak of.
        self._by_stem = {_stem(path): path for path in named if path in files or identity(path) is None}

    def existed(self, path: str) -> bool:
        return path in self._uncopied

    def is_old(self, file: Identity) -> bool:
        """Whether its content was written before the command began."""
        return file.mtime < self._time - (0 if file.mtime % 1_000_000_000 else COARSEST_CLOCK)

    def renamed(self, file: Identity) -> str | None:
        """The name that it had, if that was a file with no checkpoint."""
        source = self._by_inode.get((file.inode, file.size, file.mtime))
        return source if source and identity(source) is None else None

    def deleted_twin(self, change: FileChange) -> str | None:
        twins = self._deleted.get(change.after or "", [])
        name = Path(change.path).name
        twin = min(twins, key=lambda path: Path(path).name != name, default=None)
        if twin:
            twins.remove(twin)
        return twin

    def original_of(self, path: str, file: Identity) -> list[str | int]:
        """A file with no checkpoint that it may be a backup of: by its size, or as `dev.db.gz` is named."""
        same_size = self._by_size.get(file.size, []) if file.size else []
        likely = [each for each in same_size[:CANDIDATES] if _same_start(each, path)]
        source = min(likely, key=lambda each: identity(each) == self._uncopied[each], default=None)
        source = source or self._by_stem.get(_stem(path))
        if source is None or (found := self._uncopied.get(source)) is None:
            return []
        return [source, found.size, found.mtime]


def _stem(path: str) -> str:
    return Path(path).name.lstrip(".").partition(".")[0]


def _same_start(original: str, copy: str) -> bool:
    """False only if the original is still there to show that the two differ."""
    try:
        if not Path(original).is_file():
            return True
        with Path(original).open("rb") as one, Path(copy).open("rb") as other:
            return one.read(4096) == other.read(4096)
    except OSError:
        return True


def original_changed(copy_of: Sequence[str | int]) -> Path | None:
    """The original that a backup was made from, if it has since changed or gone."""
    if not copy_of:
        return None
    now = identity(str(copy_of[0]))
    return None if now and [now.size, now.mtime] == list(copy_of[1:]) else Path(str(copy_of[0]))
