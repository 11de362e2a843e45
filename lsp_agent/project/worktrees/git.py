"""The git commands behind worktrees. They run no git hook, and leave branches, index and stash alone."""

import asyncio
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.processes import run
from lsp_agent.workspace.git import GIT, OUTPUT_LIMIT, records
from lsp_agent.workspace.repository import Blob, Repository

TIMEOUT = 1800.0  # A checkout may download large files.
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "checkout.workers=0",
)
_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "lsp-agent"), ("EMAIL", "lsp-agent@localhost"))
}
_OWN_SCOPES = ("local", "worktree")
_FILTER = re.compile(r"filter\..*\.(clean|smudge|process)\n(?!git-lfs [\w %-]+\Z|\Z)")
# Of `git ls-files -v --stage`: marked assume-unchanged or skip-worktree, and submodules.
_UNWATCHED = re.compile(rb"\0([a-zS]) 1[02]\d+ \w+ \d\t([^\0]+)")
_SUBMODULE = re.compile(rb"\0. 160000 \w+ \d\t([^\0]+)")


async def git(
    folder: Path, *arguments: str | Path, stdin: bytes | None = None, env: Mapping[str, str] | None = None
) -> bytes:
    """Git's output. Any failure raises `UserError`."""
    command = [*GIT, *(word for setting in _SETTINGS for word in ("-c", setting)), *map(str, arguments)]
    env = {**_IDENTITY, "GIT_TERMINAL_PROMPT": "0", **(env or {})}
    done = await run(command, cwd=folder, timeout=TIMEOUT, stdin=stdin, env=env, limit=OUTPUT_LIMIT)
    if done.code or done.timed_out or len(done.data) > OUTPUT_LIMIT:
        reason = done.stderr.strip()[:500] or "it took too long, or printed too much"
        raise UserError(f"git {arguments[0]} failed in {folder}: {reason}")
    return done.data


async def git_line(
    folder: Path, *arguments: str | Path, stdin: bytes | None = None, env: Mapping[str, str] | None = None
) -> str:
    return os.fsdecode(await git(folder, *arguments, stdin=stdin, env=env)).strip()


def nul_separated(items: Collection[str]) -> bytes:
    return b"".join(os.fsencode(item) + b"\0" for item in items)


async def commits(top: Path, revisions: Sequence[str]) -> list[str]:
    """The ids of those revisions that name a commit, in order."""
    asked = "".join(f"{revision}^{{commit}}\n" for revision in revisions).encode()
    answers = await git_line(top, "cat-file", "--batch-check=%(objectname)", stdin=asked)
    return list(dict.fromkeys(line for line in answers.splitlines() if " " not in line))


async def merge_base(top: Path, one: str, other: str) -> str:
    """Empty if they share no commit."""
    if one == other:
        return one
    return (await run([*GIT, "merge-base", one, other], cwd=top, timeout=TIMEOUT)).stdout.strip()


async def files_of(top: Path, commit: str) -> dict[str, Blob]:
    lines = (line.split("\t", 1) for line in records(await git(top, "ls-tree", "-r", "-z", commit)))
    found = ((name, *details.split()) for details, name in lines)
    return {name: Blob(int(mode, 8), id) for name, mode, kind, id in found if kind == "blob"}


async def commit_tree(top: Path, tree: str, parents: Sequence[str], message: str) -> str:
    options = [word for parent in parents for word in ("-p", parent)]
    return await git_line(top, "commit-tree", "--no-gpg-sign", *options, "-m", message, tree)


async def own_filters(top: Path) -> list[str]:
    """The filter commands in the repository's own configuration, which an unpacked archive can bring."""
    parts = os.fsdecode(await git(top, "config", "--list", "--show-scope", "-z")).split("\0")
    own = (entry for scope, entry in zip(parts[::2], parts[1::2], strict=False) if scope in _OWN_SCOPES)
    return [entry.replace("\n", ": ", 1) for entry in own if _FILTER.match(entry)]


@dataclass(frozen=True)
class Survey:
    """How a checkout differs from its commit. Names are from its top."""

    top: Path
    head: str  # Empty before the first commit.
    changed: set[str]  # Edited, deleted or untracked.
    unwatched: set[str]  # Git was told not to look at these, so they may be edited too.
    absent: set[str]  # Left out by a sparse checkout.
    ignored: set[str]  # Files and whole folders.
    repositories: set[str]  # Submodules and nested clones.

    def ignores(self, name: str) -> bool:
        return is_under(name, self.ignored)


async def survey(top: Path) -> Survey:
    status, listed = await asyncio.gather(
        Repository(top, top).status(), git(top, "ls-files", "-v", "--stage", "-z")
    )
    marked = {os.fsdecode(name): tag for tag, name in _UNWATCHED.findall(b"\0" + listed)}
    absent = {name for name, tag in marked.items() if tag in b"sS" and not os.path.lexists(top / name)}
    repositories = {*status.nested, *map(os.fsdecode, _SUBMODULE.findall(b"\0" + listed))}
    changed = status.loose.keys() - repositories
    return Survey(top, status.head, changed, marked.keys() - absent, absent, {*status.ignored}, repositories)


async def ignored_among(top: Path, names: Collection[str]) -> set[str]:
    """The files need not exist."""
    if not names:
        return set()
    command = [*GIT, "check-ignore", "-z", "--stdin"]
    done = await run(command, cwd=top, timeout=TIMEOUT, stdin=nul_separated([f"./{name}" for name in names]))
    return {name.removeprefix("./") for name in records(done.data)}


def is_under(name: str, names: Collection[str]) -> bool:
    """Whether the name, or a folder above it, is among the names."""
    while name and name not in names:
        name = name.rpartition("/")[0]
    return bool(name)


def is_behind_link(path: Path) -> bool:
    """If a link has taken a folder's place, what is found through it is another file."""
    return real(path.parent) != path.parent
