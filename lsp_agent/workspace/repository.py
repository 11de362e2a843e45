"""What a checkpoint asks of git: which files are not as committed, and what the commit holds."""

import asyncio
import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.text import read_text
from lsp_agent.workspace.disk import TEXT_LIMIT
from lsp_agent.workspace.git import TooMuchForGit, git, git_folder, records, repository_root

COPY_BUDGET = 256 << 20
LOOSE_LIMIT = 200_000
SMALL_INDEX = 48 << 10  # About 500 files.
STATUS = ("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uall")


class Blob(NamedTuple):
    mode: int
    id: str


@dataclass
class Status:
    """One `git status`. Names are from the top of the repository."""

    head: str | None = None
    loose: dict[str, Blob | None] = field(default_factory=dict)  # Not as committed, and what the commit has.
    ignored: list[str] = field(default_factory=list)
    nested: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Repository:
    top: Path
    folder: Path  # The part of it that is watched.
    options: tuple[str, ...] = ()

    async def status(self) -> Status:
        arguments = [*self.options, *STATUS, "--ignored=matching", "--ignore-submodules=all"]
        output = await git(self.folder, arguments if self.folder == self.top else [*arguments, "--", "."])
        if output.count(b"\0") > LOOSE_LIMIT:
            raise TooMuchForGit(f"it has more than {LOOSE_LIMIT:,} uncommitted files")
        return await asyncio.to_thread(self._parse, output)

    async def tracked_if_few(self) -> list[str]:
        """Copying a small project whole is cheap, and keeps what git does not: exact modes and line ends."""
        with suppress(OSError, UserError):
            if not self.options and (git_folder(self.top) / "index").stat().st_size <= SMALL_INDEX:
                return list(records(await git(self.folder, ["ls-files", "-z", "--full-name"])))
        return []

    def _parse(self, output: bytes) -> Status:
        status = Status(nested=self._submodules())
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

    def _submodules(self) -> list[str]:
        with suppress(FileNotFoundError, UserError):
            names = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", read_text(self.top / ".gitmodules", 1 << 20))
            folders = {name: self.top / name for name in names}
            inside = {
                name: at for name, at in folders.items() if self.folder in at.parents and real(at) == at
            }
            return [name for name, at in inside.items() if repository_root(at) == at]
        return []

    async def replaced_since(self, old: str | None, new: str | None) -> dict[str, Blob | None]:
        """What the old commit has for each file that differs in the new one."""
        if old == new:
            return {}
        if old is None or new is None:
            empty = (await git(self.top, ["hash-object", "-t", "tree", "--stdin"], b"")).decode().strip()
            old, new = old or empty, new or empty
        arguments = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules", old, new, "--", "."]
        parts = records(await git(self.folder, arguments))
        return {name: _blob(line[1:7], line.split()[2]) for line, name in zip(parts, parts, strict=True)}

    async def contents(self, blobs: dict[str, Blob]) -> dict[str, bytes]:
        """The files as a checkout would write them, leaving out those that are too large."""
        if not blobs:
            return {}
        ids = "".join(f"{blob.id}\n" for blob in blobs.values()).encode()
        sizes = (await git(self.top, ["cat-file", "--batch-check=%(objectsize)"], ids)).splitlines()
        names, budget = [], COPY_BUDGET
        for name, size in zip(blobs, sizes, strict=True):
            if size.isdigit() and int(size) <= min(TEXT_LIMIT, budget):
                names.append(name)
                budget -= int(size)
        # Filters are chosen by name, and a link has none. Git prints the size from before they ran, so a
        # random marker parts the files.
        asked = b"".join(
            os.fsencode(f"{blobs[name].id} {'.git' if stat.S_ISLNK(blobs[name].mode) else name}").replace(
                b"\n", b"_"
            )
            + b"\n"
            for name in names
        )
        marker = os.urandom(16).hex()
        output = await git(self.top, ["cat-file", f"--batch={marker}", "--filters"], asked, 2 * COPY_BUDGET)
        files = output.split(f"{marker}\n".encode())[1:]
        return {name: data[:-1] for name, data in zip(names, files, strict=True)}


def _blob(mode: str, id: str) -> Blob | None:
    return Blob(int(mode, 8), id) if mode.startswith(("10", "12")) else None
