"""What a checkpoint must know of tracked files, since a commit does not always hold their exact bytes."""

import asyncio
import os
import stat
from collections.abc import Collection, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from lsp_agent.system.files import real, stamp
from lsp_agent.workspace.contents import Stored
from lsp_agent.workspace.git import git, git_folder, records, repository_root
from lsp_agent.workspace.repository import Blob, Repository, Status

FEW_FILES = 500  # A project this small is copied whole.
# Files that a filter, `$Id$` or another encoding converts. Git LFS gives back what it was given.
CONVERTED = (".", ":(exclude,attr:!filter !ident !working-tree-encoding)", ":(exclude,attr:filter=lfs)")


@dataclass(frozen=True)
class Tracked:
    """The index of one repository. It is read again only when git has rewritten it."""

    stamp: Hashable = None
    copied: list[str] = field(default_factory=list)  # Git converts these, or does not watch them.
    submodules: list[str] = field(default_factory=list)
    # The size and mode on disk of each other file, from a moment when git called it unmodified.
    shapes: dict[str, tuple[int, int]] = field(default_factory=dict)
    unmeasured: frozenset[str] = frozenset()
    fresh: bool = False  # The shapes were all measured for this snapshot.

    async def updated(self, repository: Repository, status: Status, fresh: bool) -> "Tracked":
        if repository.options:
            return Tracked()
        folder = git_folder(repository.top)
        sources = (folder / "index", folder / "info" / "attributes", repository.top / ".gitattributes")
        tracked, now = self, tuple(map(stamp, sources))
        if now != self.stamp:
            tracked = replace(await _read(repository), stamp=now)
        unmeasured = tracked.unmeasured.union(tracked.shapes) if fresh else tracked.unmeasured
        tracked = replace(tracked, unmeasured=unmeasured, fresh=fresh)
        if not (clean := unmeasured - status.loose.keys()):
            return tracked
        shapes = await asyncio.to_thread(_measure, repository.top, clean)
        return replace(tracked, shapes=tracked.shapes | shapes, unmeasured=unmeasured - clean)

    def repositories(self, top: Path) -> list[str]:
        """The submodules that are checked out."""
        folders = {name: top / name for name in self.submodules}
        return [name for name, at in folders.items() if real(at) == at and repository_root(at) == at]

    async def originals(self, repository: Repository, blobs: Mapping[str, Blob]) -> dict[str, Stored]:
        """The exact bytes that these unmodified files had. One that git cannot give back is left out."""
        found: dict[str, Stored] = {}
        for as_checked_out in (False, True):
            missing = [each for each in blobs.items() if each[0] in self.shapes and each[0] not in found]
            contents = await repository.contents(missing, as_checked_out=as_checked_out)
            for (name, _), data in contents.items():
                size, mode = self.shapes[name]
                # Git may have taken out carriage returns. The size tells whether it took none, or all.
                exact = data if len(data) == size else data.replace(b"\n", b"\r\n")
                if len(exact) == size:
                    found[name] = Stored(
                        exact, mode if self.fresh else _mode(mode, f"{repository.top}/{name}")
                    )
        return found

    def unseen_changes(self, later: "Tracked", top: Path, since: int) -> set[str]:
        """Files that may have changed though git calls them unmodified. That takes a new index. Blocks."""
        if later.stamp == self.stamp:
            return set()
        # Git's conversions of line ends all change the size.
        resized = {name for name, now in later.shapes.items() if self.shapes.get(name, now)[0] != now[0]}
        return resized | touched(top, self.shapes.keys() & later.copied, since)

    def changed_modes(self, top: Path, but: Collection[str]) -> dict[str, int]:
        """The earlier mode of each file that has another now. Only a fresh snapshot can tell. Blocks."""
        now = _measure(top, self.shapes.keys() - but)
        return {name: self.shapes[name][1] for name in now if now[name][1] != self.shapes[name][1]}


def touched(top: Path, names: Iterable[str], since: int) -> set[str]:
    """Those that are gone, or have changed since that time of the file system's. Blocks."""

    def is_touched(name: str) -> bool:
        with suppress(OSError):
            found = os.lstat(f"{top}/{name}")
            return max(found.st_mtime_ns, found.st_ctime_ns) >= since
        return True

    return set(filter(is_touched, names))


def _mode(measured: int, path: str) -> int:
    """Git does not see a `chmod 600`, so one may have come since. A file that is still there keeps it."""
    if stat.S_ISLNK(measured):
        return stat.S_IFLNK
    with suppress(OSError):
        now = os.lstat(path).st_mode
        if stat.S_ISREG(now) and not (now ^ measured) & stat.S_IXUSR:
            return now & measured
    return measured


async def _read(repository: Repository) -> Tracked:
    listing = ["ls-files", "-z", "--full-name"]
    everything, converted = await asyncio.gather(
        git(repository.folder, [*listing, "-v", "--stage"]),
        git(repository.folder, [*listing, "--", *CONVERTED]),
    )
    return await asyncio.to_thread(_parse, repository, everything, converted)


def _parse(repository: Repository, everything: bytes, converted: bytes) -> Tracked:
    names, copied, submodules = [], list(records(converted)), []
    for record in records(everything):
        details, _, name = record.partition("\t")
        if details[2:4] == "16":
            submodules.append(name)
        elif details[0] in "HM":
            names.append(name)
        # Marked assume-unchanged or skip-worktree. The second is also how a sparse checkout leaves files out.
        elif details[0] == "h" or os.path.lexists(f"{repository.top}/{name}"):
            copied.append(name)
    if len(names) <= FEW_FILES:
        copied += names
    return Tracked(None, copied, submodules, unmeasured=frozenset(names))


def _measure(top: Path, names: Iterable[str]) -> dict[str, tuple[int, int]]:
    shapes = {}
    for name in names:
        try:
            found = os.lstat(f"{top}/{name}")
        except OSError:
            continue
        shapes[name] = found.st_size, found.st_mode
    return shapes
