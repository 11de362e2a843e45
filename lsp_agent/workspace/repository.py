"""What a checkpoint asks of git: which files are not as committed, and what a commit holds."""

import asyncio
import os
import stat
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import innermost_holder, open_regular, read_bytes, real, within
from lsp_agent.system.folders import cache_folder, data_folder
from lsp_agent.workspace.contents import Position
from lsp_agent.workspace.disk import TEXT_LIMIT
from lsp_agent.workspace.git import (
    TooMuchForGit,
    common_folder,
    git,
    git_folder,
    records,
    without_own_filters,
)
from lsp_agent.workspace.skipped import marked_folders

COPY_BUDGET = 256 << 20
LOOSE_LIMIT = 200_000
SHORT_OUTPUT = 8 << 10  # To parse it takes less time than to hand it to a thread.
STATUS = ("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uall")
UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge")


class Blob(NamedTuple):
    mode: int
    id: str


@dataclass
class Status:
    """One `git status`. Names are from the top of the repository."""

    head: str = ""  # Empty before the first commit.
    merging: str = ""  # During a merge or a rebase, the tree that git wrote for it, with conflict markers.
    loose: dict[str, Blob | None] = field(default_factory=dict)  # Not as committed, and what the commit has.
    ignored: list[str] = field(default_factory=list)
    nested: list[str] = field(default_factory=list)
    stashes: list[str] = field(default_factory=list)  # The oldest first.
    reflog: int = 0  # The size of `HEAD`'s, where that is a file.

    @property
    def position(self) -> Position:
        return Position(self.merging or self.head, bool(self.merging))

    def ignoring(self, folders: Collection[str]) -> "Status":
        """As if git ignored these folders too."""
        if not folders:
            return self
        return replace(
            self,
            loose={name: blob for name, blob in self.loose.items() if not innermost_holder(name, folders)},
            ignored=[
                name for name in (*self.ignored, *sorted(folders)) if not innermost_holder(name, folders)
            ],
            nested=[name for name in self.nested if not innermost_holder(name, folders)],
        )


@dataclass(frozen=True)
class Repository:
    top: Path
    folder: Path  # The part of it that is watched.
    options: tuple[str, ...] = ()  # Those of a stand-in, which tracks nothing.
    is_inner: bool = False  # It lies within the project, so a command may have made and configured it.

    async def status(self) -> Status:
        options = self.options or await without_own_filters(self.top)
        arguments = [*options, *STATUS, "--ignored=matching", "--ignore-submodules=all"]
        output = await git(self.folder, [*arguments, *self._pathspec()])
        if output.count(b"\0") > LOOSE_LIMIT:
            raise TooMuchForGit(f"it has more than {LOOSE_LIMIT:,} uncommitted files")
        status = _parse(output) if len(output) < SHORT_OUTPUT else await asyncio.to_thread(_parse, output)
        if self.options:
            status = status.ignoring(marked_folders(status.loose))
        else:
            status.merging = await merging_tree(self.top)
            with suppress(FileNotFoundError, UserError):
                log = read_bytes(common_folder(self.top) / "logs" / "refs" / "stash", TEXT_LIMIT)
                status.stashes = [line.split()[1].decode() for line in log.splitlines() if b" " in line]
            with suppress(OSError):
                status.reflog = (git_folder(self.top) / "logs" / "HEAD").stat().st_size
        return status

    def moves_between(self, before: Status, after: Status) -> int:
        """How many entries the reflog gained. 0 also where that cannot be told."""
        if after.reflog > before.reflog:
            with suppress(OSError, UserError), open_regular(git_folder(self.top) / "logs" / "HEAD") as log:
                log.seek(before.reflog)
                return log.read(after.reflog - before.reflog).count(b"\n")
        return 0

    @cached_property
    def own_folders(self) -> list[str]:
        """Our own data, where it lies in the watched folder, as it does in a home folder."""
        folders = [real(data_folder()), real(cache_folder())]
        inside = [folder for folder in folders if folder != self.folder and within(folder, self.folder)]
        return [folder.relative_to(self.top).as_posix() for folder in inside]

    def _pathspec(self) -> list[str]:
        excluded = [f":(top,exclude,literal){name}" for name in self.own_folders]
        return ["--", ".", *excluded] if excluded or self.folder != self.top else []

    async def differing(self, old: str, new: str) -> dict[str, tuple[Blob | None, Blob | None]]:
        """What two commits or trees have for each file that differs between them."""
        if old == new:
            return {}
        if not (old and new):
            empty = (await git(self.top, ["hash-object", "-t", "tree", "--stdin"], b"")).decode().strip()
            old, new = old or empty, new or empty
        arguments = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules", old, new, "--", "."]
        parts = records(await git(self.folder, arguments))
        fields = ((line[1:].split(), name) for line, name in zip(parts, parts, strict=True))
        return {name: (_blob(each[0], each[2]), _blob(each[1], each[3])) for each, name in fields}

    async def renamed(self, old: str, new: str) -> dict[str, str]:
        """The old name of each file that git takes for renamed between two commits or trees."""
        if not (old and new):
            return {}
        arguments = ["diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", old, new, "--", "."]
        parts = records(await git(self.folder, arguments))
        return {target: source for _, source, target in zip(parts, parts, parts, strict=True)}

    async def contents(
        self, files: Iterable[tuple[str, Blob]], *, as_checked_out: bool = True
    ) -> Mapping[tuple[str, Blob], bytes]:
        """Each name's blob, as a checkout would write it or else raw. Those too large are left out."""
        if not (wanted := list(dict.fromkeys(files))):
            return {}
        ids = "".join(f"{blob.id}\n" for _, blob in wanted).encode()
        sizes = (await git(self.top, ["cat-file", "--batch-check=%(objectsize)"], ids)).splitlines()
        fitting, budget = [], COPY_BUDGET
        for file, size in zip(wanted, sizes, strict=True):
            if size.isdigit() and int(size) <= min(TEXT_LIMIT, budget):
                fitting.append(file)
                budget -= int(size)

        def question(name: str, blob: Blob) -> bytes:
            # Filters are chosen by name, and a link has none.
            named = f"{blob.id} {'.git' if stat.S_ISLNK(blob.mode) else name}" if as_checked_out else blob.id
            return os.fsencode(named).replace(b"\n", b"_") + b"\n"

        # Git prints the size from before the filters ran, so a random marker parts the files.
        marker = os.urandom(16).hex()
        options = await without_own_filters(self.top) if self.is_inner else []
        arguments = [*options, "cat-file", f"--batch={marker}", *["--filters"] * as_checked_out]
        output = await git(
            self.top, arguments, b"".join(question(*file) for file in fitting), 2 * COPY_BUDGET
        )
        found = output.split(f"{marker}\n".encode())[1:]
        return {file: data[:-1] for file, data in zip(fitting, found, strict=True)}


def is_merging(top: Path) -> bool:
    folder = git_folder(top)
    return any((folder / name).exists() for name in UNFINISHED)


async def merging_tree(top: Path) -> str:
    if not is_merging(top):
        return ""
    found = await git(top, ["cat-file", "--batch-check=%(objectname)"], b"AUTO_MERGE\n")
    return "" if b" " in found else found.decode().strip()


def _parse(output: bytes) -> Status:
    status = Status()
    for record in records(output):
        kind, rest = record[0], record[2:]
        if rest.startswith("branch.oid ") and kind == "#" and not rest.endswith(")"):
            status.head = rest.split()[1]
        elif kind == "1":
            _, _, mode, _, _, id, _, name = rest.split(" ", 7)
            status.loose[name] = _blob(mode, id)
        elif kind == "u":  # In a conflict, the second stage is ours.
            _, _, _, mode, _, _, _, id, _, name = rest.split(" ", 9)
            status.loose[name] = _blob(mode, id)
        elif kind == "!":
            status.ignored.append(rest.rstrip("/"))
        elif kind == "?" and rest.endswith("/"):
            status.nested.append(rest[:-1])
        elif kind == "?":
            status.loose.setdefault(rest, None)
    return status


def _blob(mode: str, id: str) -> Blob | None:
    return Blob(int(mode, 8), id) if mode.startswith(("10", "12")) else None
