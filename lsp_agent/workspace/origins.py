"""Whether a command made a new file's content, or only moved, copied or uncovered it."""

import glob
import os
import re
import stat
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import islice, pairwise
from pathlib import Path

from lsp_agent.system.files import within
from lsp_agent.system.json import Json
from lsp_agent.system.paths import WINDOWS, joined
from lsp_agent.workspace.contents import ContentId, FileChange, with_mode
from lsp_agent.workspace.snapshot import Identity, Snapshot, identity, is_cache, is_under, survey

NOT_MADE = "its content is older than the command, and this may be the only copy"
ONLY_COPY = "it may be the only copy of what"
CANDIDATES = 20
NAMES_WATCHED = 1000
COARSEST_CLOCK = 2_000_000_000  # FAT's, in nanoseconds.
QUOTED = re.compile(r""""([^"\n]+)"|'([^'\n]+)'""")
WORD = re.compile(r"""[^\s"'`;&|<>(),=]+""")
BACKUP = re.compile(r"\.(bak|backup|old|orig|sql|dump|tar|tgz|gz|zip|xz|bz2|zst|7z)$")


@dataclass(frozen=True)
class CommandChange(FileChange):
    """With what holds for the whole command. The log keeps that once, in the entry."""

    unwatched: Mapping[str, Identity] = field(default_factory=dict)  # What it named that has no checkpoint.
    named: Mapping[str, Identity] = field(default_factory=dict)

    def stored(self) -> Json:
        return FileChange.stored(replace(self, unwatched={}, named={}))


def _matches(word: str, folder: Path) -> Iterator[str]:
    start, slash, name = word.rpartition("/")
    if not WINDOWS:
        return glob.iglob(word, root_dir=folder)  # noqa: PTH207
    return glob.iglob(f"{glob.escape(str(joined(folder, start + slash)))}/{name}")  # noqa: PTH207


def possible_sources(command: str, root: Path) -> dict[str, Identity]:
    """The project's folder, the files and folders that a command names, and some folders in those. Blocks.

    They may lie outside the project, where no snapshot looks. A guess is enough: it only saves files.
    """
    command = command.replace("\0", "")
    words = [*map("".join, QUOTED.findall(command)[:NAMES_WATCHED]), *WORD.findall(command)[:NAMES_WATCHED]]
    words = [os.path.expanduser(os.path.expandvars(word)) for word in words]  # noqa: PTH111
    folders = [root, *(joined(root, folder) for word, folder in pairwise(words) if word == "cd")][:CANDIDATES]
    matches = (
        os.path.normpath(joined(folder, name))
        for folder in folders
        for word in dict.fromkeys([".", *words])
        # Only the last part may be a pattern, so that no tree is walked.
        for name in [word, *([] if "*" in word.rpartition("/")[0] else _matches(word, folder))]
    )
    named = dict(islice(((path, found) for path in matches if (found := identity(path))), NAMES_WATCHED))
    inside = [Path(path).relative_to(root).as_posix() for path in named if root in Path(path).parents]
    below = (each for sample in survey(root, inside, ()).values() for each in sample.items())
    return named | {str(Path(path)): found for path, found in below if found and stat.S_ISDIR(found.mode)}


def with_origins(
    changes: Sequence[FileChange], before: Snapshot, others: Collection[str], sources: Mapping[str, Identity]
) -> list[FileChange]:
    """The changes, where a renamed file is a move, and one that the command did not make is not a creation.

    What happened at the `others` paths is known to be partly somebody else's doing, and is left as it is.
    """
    changes = [_with_known_mode(change, before, sources.get(change.path)) for change in changes]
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
    parts = [
        replace(part, new_folders=new_folders(Path(part.path).parent))
        if not (part.before or part.lost)
        else part
        for part in parts
    ]
    if not sources:  # A hook's work counts as part of the tool's.
        return parts
    named = dict(sources)
    return [CommandChange(**vars(part), unwatched=origins.unwatched, named=named) for part in parts]


def _with_known_mode(change: FileChange, before: Snapshot, was: Identity | None) -> FileChange:
    """A file that comes back from its commit has a guessed mode, unless the command named it."""
    if not (change.before and was and stat.S_ISREG(was.mode)):
        return change
    if Path(change.path).relative_to(before.repository.top).as_posix() in before.copies:
        return change
    is_file = stat.S_ISREG(ContentId.parse(change.before).mode or 0)
    return replace(change, before=with_mode(change.before, was.mode)) if is_file else change


def _has_another_name(path: Path) -> bool:
    with suppress(OSError):
        return path.lstat().st_nlink > 1
    return False


def _not_made(change: FileChange) -> FileChange:
    return FileChange.missed(Path(change.path), NOT_MADE)


class _Origins:
    def __init__(
        self, changes: Sequence[FileChange], before: Snapshot, sources: Mapping[str, Identity]
    ) -> None:
        self._before = before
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
        seen |= {path: found for sample in before.ignored.values() for path, found in sample.items()}
        self.unwatched = {
            path: found
            for path, found in sources.items()
            if not (is_cache(path) or stat.S_ISCHR(found.mode) or stat.S_ISFIFO(found.mode))
            if not within(Path(path), before.repository.folder)
            or is_under(Path(path).relative_to(top).as_posix(), before.ignored)
        }
        seen |= self.unwatched
        self._uncopied = {str(Path(path)): found for path, found in seen.items() if found}
        self._by_size: dict[int, list[str]] = defaultdict(list)
        for path, found in self._uncopied.items():
            if not stat.S_ISDIR(found.mode):
                self._by_size[found.size].append(path)
        self._by_stem = {_stem(path): path for path in self.unwatched}
        gone = (
            path for path, found in self.unwatched.items() if stat.S_ISREG(found.mode) and not identity(path)
        )
        self._gone_by_kind = {_kind(path): path for path in gone}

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
        """Whether its content is to be had elsewhere, as after `cp -p` or `ln`."""
        if change.after in self._stored:
            return True
        if file.ctime < self._time:  # It was only uncovered.
            return False
        path = Path(change.path)
        folders = [each for each, found in self._sources.items() if stat.S_ISDIR(found.mode)][:CANDIDATES]
        files = [each for each, found in self._sources.items() if found.size == file.size][:CANDIDATES]
        within_folders = (
            str(Path(folder, *path.parts[at:])) for folder in folders for at in range(1, len(path.parts))
        )
        return (
            _has_another_name(path)
            or (path.name, *file[:2]) in self._project_files
            or any(self._untouched(each) == file[:2] for each in (*files, *within_folders))
        )

    @cached_property
    def _project_files(self) -> set[tuple[str | int, ...]]:
        """The name, size and mtime of each that the command left as it was."""
        top, names = self._before.repository.top, {*self._before.copies, *self._before.tracked.shapes}
        return {(name.rpartition("/")[2], *self._untouched(f"{top}/{name}")) for name in names}

    def _untouched(self, path: str) -> tuple[int, ...]:
        found = identity(path)
        return found[:2] if found and found.ctime < self._time else ()

    def deleted_twin(self, change: FileChange) -> str | None:
        twins = self._deleted.get(change.after or "", [])
        name = Path(change.path).name
        twin = min(twins, key=lambda path: Path(path).name != name, default=None)
        if twin:
            twins.remove(twin)
        return twin

    def original_of(self, path: str, file: Identity) -> list[str | int]:
        """A file with no checkpoint that it plainly comes from: by its content, its name or its going."""
        same_size = self._by_size.get(file.size, []) if file.size else []
        likely = [each for each in same_size[:CANDIDATES] if _same_start(each, path)]
        source = min(likely, key=lambda each: identity(each) == self._uncopied[each], default=None)
        namesake = self._by_stem.get(_stem(path)) if BACKUP.search(path) else None
        source = source or namesake or self._gone_by_kind.get(_kind(path))
        return [source, *self._uncopied[source][:2]] if source else []


def _stem(path: str) -> str:
    return Path(path).name.lstrip(".").partition(".")[0]


def _kind(path: str) -> str:
    return Path(path).suffix or Path(path).name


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
