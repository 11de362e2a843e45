"""Saves all that a worktree holds before it is removed, and puts it back.

Commits and staged files are kept by a ref. Every file whose bytes are not exactly those of its commit goes
into an archive in our data folder, and so do git's own files about the worktree.
"""

import asyncio
import hashlib
import io
import json
import os
import re
import shutil
import stat
import tarfile
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lsp_agent.project.worktrees.creation import check_out
from lsp_agent.project.worktrees.files import entries
from lsp_agent.project.worktrees.git import commit_tree, commits, files_of, git, git_line, nul_separated
from lsp_agent.project.worktrees.record import Worktree
from lsp_agent.project.worktrees.waiting import run_to_end
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.guard import guard
from lsp_agent.workspace.disk import failing_to
from lsp_agent.workspace.git import common_folder, git_folder, read_line, records
from lsp_agent.workspace.repository import Blob
from lsp_agent.workspace.snapshot import CACHES

_MANIFEST, _FILES, _GIT_FILES = "manifest.json", "files/", "git/"
_MADE_BY_GIT = ("gitdir", "commondir", "HEAD", "locked", "index.lock")
_NAMING_COMMITS = ("HEAD", "ORIG_HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge/autostash")
_OBJECT_ID = re.compile(rb"(?<![0-9a-f])[0-9a-f]{40}(?:[0-9a-f]{24})?(?![0-9a-f])")
MAX_PARENTS = 200  # A command line has its limits.


@dataclass
class Manifest:
    head: str = ""  # Empty if it is no worktree of the project's repository. Then the archive has it all.
    branch: str = ""
    committed: list[str] = field(default_factory=list)  # The files that come back from `head`.


def git_folder_of(top: Path, worktree: Worktree) -> Path | None:
    """Where the repository at `top` keeps its files about the worktree, whose folder may be gone."""
    for link in common_folder(top).glob("worktrees/*/gitdir"):
        if real(link.parent / read_line(link)) == worktree.top / ".git":
            return real(link.parent)
    return None


def stamps(top: Path) -> dict[str, Hashable]:
    """Differs once anything in the folder has changed."""
    with failing_to(f"list {top}"):
        found = entries(top) if top.exists() else ()
        return {name: (each.st_size, each.st_mtime_ns, each.st_mode) for name, each in found}


async def save(top: Path, worktree: Worktree) -> None:
    """Raises `UserError` unless everything is saved."""
    own, manifest = git_folder_of(top, worktree), Manifest()
    if own:
        env = {"GIT_DIR": str(own)}
        manifest.head = await git_line(top, "rev-parse", "--verify", "HEAD", env=env)
        manifest.branch = await git_line(top, "branch", "--show-current", env=env)
        await pin(top, worktree)
    elif not worktree.has_folder:  # Somebody deleted it, and had git forget it.
        manifest.head = worktree.record.start
    blobs = await files_of(top, manifest.head) if manifest.head else {}
    with failing_to(f"save the worktree {worktree.name}"):
        await run_to_end(_pack, worktree, own, manifest, blobs)


async def pin(top: Path, worktree: Worktree) -> None:
    """Keeps its commits, also those that only its reflog has, and what is staged."""
    if not (own := git_folder_of(top, worktree)):
        return
    env = {"GIT_DIR": str(own)}
    head = await git_line(top, "rev-parse", "--verify", "HEAD", env=env)
    staged = [line.split() for line in records(await git(top, "ls-files", "--stage", "-z", env=env))]
    ids = {id for mode, id, *_ in staged if mode != "160000"}
    ids -= {blob.id for blob in (await files_of(top, head)).values()}
    lines = [f"100644 blob {id}\t{id}" for id in ids]
    tree = await git_line(top, "mktree", "-z", "--missing", stdin=nul_separated(lines))
    named = await git(top, "log", "--walk-reflogs", "--no-show-signature", "--format=%H", "HEAD", env=env)
    named += b" ".join(read_line(own / name).encode() for name in _NAMING_COMMITS)
    found = [id.decode() for id in dict.fromkeys(_OBJECT_ID.findall(named))]
    parents = await commits(top, [head, worktree.ref("saved"), *found])
    commit: list[str] = []
    for at in range(0, len(parents), MAX_PARENTS):
        message = f"Saved from the worktree {worktree.name}"
        commit = [await commit_tree(top, tree, [*commit, *parents[at : at + MAX_PARENTS]], message)]
    await git(top, "update-ref", worktree.ref("saved"), commit[0])


def _pack(worktree: Worktree, own: Path | None, manifest: Manifest, blobs: Mapping[str, Blob]) -> None:
    with guard().temporary(staged := worktree.archive.with_suffix(".new")):
        with staged.open("wb") as file:
            with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
                if worktree.top.exists():
                    for name in _files_to_pack(worktree.top, manifest, blobs):
                        archive.add(worktree.top / name, _FILES + name, recursive=False)
                if not worktree.has_folder:  # What is missing was lost with it, not deleted as work.
                    manifest.committed += [name for name in blobs if not os.path.lexists(worktree.top / name)]
                for name, _ in entries(own) if own else ():
                    if own and name not in _MADE_BY_GIT:
                        archive.add(own / name, _GIT_FILES + name, recursive=False)
                data, member = json.dumps(asdict(manifest)).encode(), tarfile.TarInfo(_MANIFEST)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
            file.flush()
            os.fsync(file.fileno())
        staged.replace(worktree.archive)


def _files_to_pack(top: Path, manifest: Manifest, blobs: Mapping[str, Blob]) -> Iterator[str]:
    """Adds the others to the manifest, but for caches."""
    for name, status in entries(top):
        if name in blobs and _is_blob(top / name, status, *blobs[name]):
            manifest.committed.append(name)
        elif name in blobs or (CACHES.isdisjoint(name.split("/")) and not (manifest.head and name == ".git")):
            yield name


def _is_blob(path: Path, status: os.stat_result, mode: int, id: str) -> bool:
    """By its raw bytes: git would overlook what a filter drops, and files that it was told not to watch."""
    if not stat.S_ISREG(status.st_mode) or status.st_mode | 0o020 != mode | 0o020:  # Whatever the umask.
        return False
    digest = hashlib.new("sha1" if len(id) == 40 else "sha256", b"blob %d\0" % status.st_size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest() == id


async def restore(top: Path, worktree: Worktree) -> None:
    """Into a place that is free."""
    try:
        manifest = await asyncio.to_thread(_manifest, worktree.archive)
        if manifest.head:
            await check_out(top, worktree, manifest.head, "--no-checkout")
            await git(worktree.top, "read-tree", manifest.head)
            await git(
                worktree.top, "checkout-index", "-z", "--stdin", stdin=nul_separated(manifest.committed)
            )
        await run_to_end(_unpack, worktree)
    except (OSError, EOFError, ValueError, KeyError, tarfile.TarError) as error:
        raise UserError(f"Cannot restore {worktree.name} from {worktree.archive}: {error}.") from error
    if manifest.branch and await commits(top, [f"refs/heads/{manifest.branch}"]) == [manifest.head]:
        listed = await git_line(top, "worktree", "list", "--porcelain")
        if f"branch refs/heads/{manifest.branch}" not in listed.splitlines():
            await git(worktree.top, "symbolic-ref", "HEAD", f"refs/heads/{manifest.branch}")


def _manifest(path: Path) -> Manifest:
    with tarfile.open(path) as archive:
        file = archive.extractfile(_MANIFEST)
        assert file
        return Manifest(**json.load(file))


def _unpack(worktree: Worktree) -> None:
    worktree.top.mkdir(parents=True, exist_ok=True)
    with tarfile.open(worktree.archive) as archive:
        # We made it, and links that lead out of it are to come back as they were.
        archive.extraction_filter = lambda member, path: member
        for prefix, folder in ((_FILES, worktree.top), (_GIT_FILES, git_folder(worktree.top))):
            members = [member for member in archive if member.name.startswith(prefix)]
            for member in members:
                member.name = member.name.removeprefix(prefix)
                member.linkname = member.linkname.removeprefix(prefix) if member.islnk() else member.linkname
            archive.extractall(folder, members)


def discard(top: Path, worktree: Worktree) -> None:
    """Deletes its folder and git's files about it. Only for one that is saved, or was never used. Blocks."""
    assert not worktree.record.ready
    with failing_to(f"delete {worktree.top}"):
        for folder in filter(None, (worktree.top, git_folder_of(top, worktree))):
            delete_folder(folder)


def delete_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # Some tools make their files and folders read-only.
        for name, status in entries(folder):
            if not stat.S_ISLNK(status.st_mode):
                with suppress(OSError):
                    (folder / name).chmod(status.st_mode | stat.S_IRWXU)
        shutil.rmtree(folder)
