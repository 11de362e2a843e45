"""Questions to git. Nothing here writes to the user's repository."""

import asyncio
import os
import subprocess
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lsp_agent.api.status import GitStatus
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import read_bytes, real, size_text, stamp
from lsp_agent.system.guard import NO_WINDOW
from lsp_agent.system.processes import child_environment, run
from lsp_agent.system.programs import resolve_program

# Without the first flag `status` rewrites the index. The setting names a program for git to run.
GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false")
# Git fetches what a partial clone lacks, by any program that the repository's configuration names.
OFFLINE = {"GIT_ALLOW_PROTOCOL": "none"}
TIMEOUT = 20.0
OUTPUT_LIMIT = 64 << 20
_FILTER_OFF = ("clean=", "smudge=", "process=", "required=false")


def repository_root(path: Path) -> Path | None:
    """The top of the checkout that holds this file or folder."""
    for folder in (path, *path.parents):
        if os.path.isfile(folder / ".git") or os.path.isfile(folder / ".git" / "HEAD"):  # noqa: PTH113
            return folder
    return None


def main_checkout(path: Path) -> Path | None:
    """Like `repository_root`, but from a linked worktree it gives the checkout that owns it."""
    top = repository_root(path)
    if top is None:
        return None
    folder = git_folder(top)
    # A `.git` file can name any folder, so the repository must name this worktree in return.
    common, back = read_line(folder / "commondir"), read_line(folder / "gitdir")
    if not common or real(folder / back) != real(top / ".git"):
        return top
    shared = real(folder / common)
    if shared != folder.parent.parent:
        return top
    return shared.parent if shared.name == ".git" else shared


def branch(root: Path) -> str | None:
    """The branch, or the short commit if there is none. None outside a repository."""
    return current_head(root)[0] or None


def current_head(root: Path) -> tuple[str, bool]:
    """The branch or short commit, and whether it is a branch. Empty outside a repository."""
    top = repository_root(root)
    head = read_line(git_folder(top) / "HEAD") if top else ""
    if head == "ref: refs/heads/.invalid":  # The references are in a table that only git reads.
        current = ask(root, "branch", "--show-current")
        name = current or ask(root, "rev-parse", "--short", "HEAD") or ""
    else:
        current = head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else ""
        name = current or head[:7]
    return name.encode(errors="replace").decode(), bool(current)


def git_folder(top: Path) -> Path:
    link = read_line(top / ".git")
    return real(top / link.removeprefix("gitdir: ")) if link else top / ".git"


def common_folder(top: Path) -> Path:
    """The git folder that a repository's worktrees share."""
    own = git_folder(top)
    return own / read_line(own / "commondir")


def read_line(path: Path) -> str:
    """One of git's one-line files. Empty if it is missing."""
    with suppress(FileNotFoundError, UserError):
        return os.fsdecode(read_bytes(path, 1 << 16)).strip()
    return ""


def is_ignored(path: Path) -> bool:
    """Whether git ignores the path, which need not exist. Blocks for a few milliseconds."""
    top = repository_root(path)
    if top is None or top == path:
        return False
    return ask(top, "check-ignore", "--quiet", "--", str(path)) is not None


def ask(folder: Path, *arguments: str) -> str | None:
    """Git's answer, or None if it fails. Blocks."""
    with suppress(OSError, subprocess.SubprocessError):
        output = subprocess.check_output(
            [resolve_program(GIT[0]), *GIT[1:], *arguments],
            cwd=folder,
            env=child_environment(OFFLINE),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=TIMEOUT,
            creationflags=NO_WINDOW,
        )
        return os.fsdecode(output).strip()
    return None


async def git(
    folder: Path, arguments: Sequence[str], stdin: bytes | None = None, limit: int = OUTPUT_LIMIT
) -> bytes:
    """Git's whole output. Any failure raises `UserError`."""
    done = await run([*GIT, *arguments], cwd=folder, timeout=TIMEOUT, stdin=stdin, env=OFFLINE, limit=limit)
    if len(done.data) > limit:
        raise TooMuchForGit(f"git's answer about {folder} is over {size_text(limit)}")
    if done.timed_out:
        raise TooMuchForGit(f"git did not answer within {TIMEOUT:.0f} seconds in {folder}")
    if done.code:
        raise UserError(f"git failed in {folder}: {done.stderr.strip()[:300]}")
    return done.data


async def without_own_filters(top: Path) -> list[str]:
    """Options that keep git from running the repository's own filters, outside any sandbox.

    An unpacked archive may have them, or a repository that a command made. A filtered file may then count
    as modified.
    """
    stamps = stamp(common_folder(top) / "config"), stamp(git_folder(top) / "config.worktree")
    keys = await asyncio.to_thread(_own_keys, top, stamps)
    if any(key.startswith("include") for key in keys):  # The stamps do not cover an included file.
        keys = await asyncio.to_thread(_own_keys.__wrapped__, top, stamps)
    names = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")}
    if any("=" in name for name in names):
        raise UserError(f"{top} has a git filter whose name holds `=`, so git is not run there")
    settings = (f"{name}.{key}" for name in names for key in _FILTER_OFF)
    return [word for setting in settings for word in ("-c", setting)]


@lru_cache(maxsize=64)
def _own_keys(top: Path, stamps: Hashable) -> set[str]:
    listed = ask(top, "config", "--show-scope", "--name-only", "--get-regexp", r"^(filter\.|include)") or ""
    scoped = (line.partition("\t") for line in listed.split("\n"))
    return {key for scope, _, key in scoped if scope in ("local", "worktree")}


class TooMuchForGit(UserError):
    """Git took too long, or its answer is too large."""


def records(output: bytes) -> Iterator[str]:
    """The items of NUL-separated output."""
    return filter(None, os.fsdecode(output).split("\0"))


async def git_status(root: Path) -> GitStatus | None:
    """None outside a repository, or if git cannot tell."""
    top = repository_root(root)
    if top is None:
        return None
    try:
        status = ["status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=dirty"]
        output = await git(top, [*await without_own_filters(top), *status])
    except UserError:
        return None
    untracked = (b"\0" + output).count(b"\0?? ")
    worktree = top.name if main_checkout(top) != top else None
    return GitStatus(branch(top), output.count(b"\0") - untracked, untracked, worktree)
