"""Whether a command made a new file's content, or only moved, copied or uncovered it."""

import glob
import os
import re
import stat
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice, pairwise
from pathlib import Path

from lsp_agent.system.files import within
from lsp_agent.workspace.contents import FileChange
from lsp_agent.workspace.snapshot import Identity, Snapshot, identity, is_cache, is_under

NOT_MADE = "it was moved in or was there already, and may be the only copy"
ONLY_COPY = "it may be the only copy of what"
CANDIDATES = 20
NAMES_WATCHED = 1000
COARSEST_CLOCK = 2_000_000_000  # FAT's, in nanoseconds.
TRANSFERS = re.compile(r"\b(mv|cp|cat|rsync|tar|zip|gzip|xz|zstd|bzip2|7z|dd)\b")
WORD = re.compile(r""""([^"\n]+)"|'([^'\n]+)'|([^\s"';&|<>()]+)""")
BACKUP = re.compile(r"\.(bak|backup|old|orig|sql|dump|tar|tgz|gz|zip|xz|bz2|zst|7z)$")


def possible_sources(command: str, root: Path) -> dict[str, Identity]:
    """The files and folders that a command with one of the `TRANSFERS` names. Blocks.

    They may lie outside the project, where no snapshot looks. A guess is enough: it only saves files.
    """
    words = ["".join(parts) for parts in WORD.findall(command.replace("\0", ""))[:NAMES_WATCHED]]
    words = [os.path.expanduser(os.path.expandvars(word)) for word in words]  # noqa: PTH111
    folders = [root, *(root / folder for word, folder in pairwise(words) if word == "cd")][:CANDIDATES]
    matches = (
        os.path.normpath(folder / name)
        for folder in folders
        for word in dict.fromkeys(words)
        # Only the last part may be a pattern, so that no tree is walked.
        for name in [word, *([] if "*" in word.rpartition("/")[0] else glob.iglob(word, root_dir=folder))]  # noqa: PTH207
    )
    existing = ((path, found) for path in matches if (found := identity(path)))
    return dict(islice(existing, NAMES_WATCHED))


def with_origins(
    changes: Sequence[FileChange], before: Snapshot, others: Collection[str], sources: Mapping[str, Identity]
) -> list[FileChange]:
    """The changes, where a renamed file is a move, and one that the command did not make is not a creation.

    What happened at the `others` paths is known to be partly somebody else's doing, and is left as it is.
    """
    own = [change for change in changes if change.path not in others]
    origins = _Origins(own, before, sources)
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
        elif is_new and origins.is_old(now) and (source := origins.deleted_twin(change)):
            found[change.path] = []
        elif is_new and origins.is_old(now) and not origins.is_copy(change, now):
            found[change.path] = [_not_made(change)]
        elif is_new:
            found[change.path] = [replace(change, copy_of=origins.original_of(change.path, now))]
        if source:
            found[source] = []
            moves.append(FileChange(change.path, None, None, moved_from=source))
    parts = [part for change in changes for part in found.get(change.path, [change])] + moves
    new_folders = cache(origins.new_folders)
    return [
        replace(part, new_folders=new_folders(Path(part.path).parent))
        if not (part.before or part.lost)
        else part
        for part in parts
    ]


def _not_made(change: FileChange) -> FileChange:
    return FileChange.missed(Path(change.path), NOT_MADE)


class _Origins:
    def __init__(
        self, changes: Sequence[FileChange], before: Snapshot, sources: Mapping[str, Identity]
    ) -> None:
        self._time = before.time
        self._folder, self._entries = before.repository.folder, before.entries
        self._sources = sources
        self._stored = {change.before for change in changes if not change.lost}
        self._deleted: dict[str, list[str]] = defaultdict(list)
        for change in changes:
            if change.before and not (change.after or change.lost):
                self._deleted[change.before].append(change.path)
        top = before.repository.top
        # Files with no checkpoint: those that git ignores, those too large, and those outside.
        seen = {f"{top}/{name}": copy.identity for name, copy in before.copies.items() if copy.lost}
        named = [str(Path(top, name)) for name in (*seen, *before.ignored)]
        seen |= {path: found for sample in before.ignored.values() for path, found in sample.items()}
        unwatched = [
            path
            for path in sources
            if not within(Path(path), before.repository.folder)
            or is_under(Path(path).relative_to(top).as_posix(), before.ignored)
        ]
        seen |= {path: sources[path] for path in unwatched}
        self._uncopied = {str(Path(path)): found for path, found in seen.items() if found}
        self._by_size: dict[int, list[str]] = defaultdict(list)
        for path, found in self._uncopied.items():
            if not stat.S_ISDIR(found.mode):
                self._by_size[found.size].append(path)
        self._by_stem = {_stem(path): path for path in named}
        self._gone = [path for path in unwatched if identity(path) is None and not is_cache(path)]

    def existed(self, path: str) -> bool:
        return path in self._uncopied

    def is_old(self, file: Identity) -> bool:
        """Whether its content was written before the command began."""
        return file.mtime < self._time - (0 if file.mtime % 1_000_000_000 else COARSEST_CLOCK)

    def new_folders(self, folder: Path) -> int:
        """How many folders, from this one up, may be new. Making one changes the times of its parent."""
        names = folder.relative_to(self._folder).parts if within(folder, self._folder) else ()
        if not names or names[0] not in self._entries:
            return len(names)
        for depth in range(1, len(names)):
            parent = identity(str(self._folder.joinpath(*names[:depth])))
            if not (parent and self.is_old(parent._replace(mtime=max(parent.mtime, parent.ctime)))):
                return len(names) - depth
        return 0

    def renamed(self, file: Identity) -> str | None:
        """The name that it had, if that was a file with no checkpoint."""
        same = [path for path in self._by_size.get(file.size, []) if self._uncopied[path].mtime == file.mtime]
        gone = [path for path in same if identity(path) is None]
        # A move to another disk changes the inode. Without one to go by, only a single match is certain.
        sure = [path for path in gone if self._uncopied[path].inode == file.inode]
        return sure[0] if sure else gone[0] if len(gone) == 1 and gone[0] in self._sources else None

    def is_copy(self, change: FileChange, file: Identity) -> bool:
        """Whether its content is to be had elsewhere, as after `cp -p`."""
        parts = Path(change.path).parts
        folders = [path for path, found in self._sources.items() if stat.S_ISDIR(found.mode)][:CANDIDATES]
        files = [path for path, found in self._sources.items() if found.size == file.size][:CANDIDATES]
        within_folders = (str(Path(folder, *parts[at:])) for folder in folders for at in range(1, len(parts)))
        return change.after in self._stored or any(
            (found := identity(path))
            and found[:2] == file[:2]
            and found.inode != file.inode
            and found.ctime < self._time
            for path in (*files, *within_folders)
        )

    def deleted_twin(self, change: FileChange) -> str | None:
        twins = self._deleted.get(change.after or "", [])
        name = Path(change.path).name
        twin = min(twins, key=lambda path: Path(path).name != name, default=None)
        if twin:
            twins.remove(twin)
        return twin

    def original_of(self, path: str, file: Identity) -> list[str | int]:
        """A file with no checkpoint that it may be a backup of: by its size, its name or its going."""
        same_size = self._by_size.get(file.size, []) if file.size else []
        likely = [each for each in same_size[:CANDIDATES] if _same_start(each, path)]
        source = min(likely, key=lambda each: identity(each) == self._uncopied[each], default=None)
        namesake = self._by_stem.get(_stem(path)) if BACKUP.search(path) else None
        source = source or namesake or next(iter(self._gone), None)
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
