"""Worktrees of a real repository, with a conversation and without."""

import stat
from pathlib import Path

import pytest

from lsp_agent.log.log import Log
from lsp_agent.log.store import Store
from lsp_agent.project.worktrees import files
from lsp_agent.project.worktrees.conflicts import mark_conflicts
from lsp_agent.project.worktrees.merge import remember_merge
from lsp_agent.project.worktrees.registry import Worktrees
from lsp_agent.settings.source import SettingsSource
from lsp_agent.workspace.disk import DiskWorkspace
from tests.support.agent import running_agent
from tests.support.files import git, git_init, write
from tests.support.service import call

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def contents(top):
    """Each file's bytes and executable bit, and where each link leads."""
    found = {}
    for name, status in files.entries(top):
        if name.split("/")[0] != ".git" and not stat.S_ISDIR(status.st_mode):
            path = top / name
            found[name] = (
                path.readlink() if path.is_symlink() else (path.read_bytes(), status.st_mode & 0o100)
            )
    return found


def git_state(top):
    """What belongs to the user: the index, HEAD, branches, tags, stash and configuration."""
    folder = Path(git(top, "rev-parse", "--absolute-git-dir").strip())
    refs = git(top, "for-each-ref", "refs/heads", "refs/tags", "refs/stash")
    return refs, *(
        (folder / name).read_bytes() for name in ("HEAD", "index", "config") if (folder / name).exists()
    )


def replace(path, old, new):
    data = path.read_bytes()
    assert old.encode() in data
    path.write_bytes(data.replace(old.encode(), new.encode(), 1))


def commit(top, message="More"):
    git(top, "add", "-A")
    git(top, "commit", "-q", "--allow-empty", "-m", message)
    return git(top, "rev-parse", "HEAD").strip()


class Trees(Worktrees):
    def __init__(self, root):
        self.root, self.settings, self.typed, self.notes = root, SettingsSource(root), {}, []
        super().__init__(self.settings, Store(root), lambda top: self.typed)

    async def make(self, name="fix"):
        """Its root. Nobody is using it."""
        lease = await self.open(name)
        lease.release()
        self.notes = lease.notes
        return lease.worktree.root

    async def merge(self, name="fix"):
        """Writes the result straight to the disk, unless there is a conflict."""
        async with self.merging(name) as (worktree, merge):
            if not merge.conflicts:
                remember_merge(worktree, merge, Log(self._store))
                for update in merge.updates:
                    files.write(update.moved_from or update.path, None)
                for update in filter(lambda update: update.after, merge.updates):
                    if update.path.is_dir():
                        update.path.rmdir()
                    files.write(update.path, update.after)
        return merge

    async def mark(self, name="fix"):
        async with self.merging(name) as (worktree, merge):
            return await mark_conflicts(worktree, DiskWorkspace(worktree.root), merge.conflicts)

    async def unmerged(self):
        return [each.unmerged for each in await self.listing()]


@pytest.fixture
def repo(project):
    return git_init(write(project, {"a.txt": LINES, "src/b.py": "b = 1\n", ".gitignore": ".env\nbuild/\n"}))


@pytest.fixture
def trees(repo):
    return Trees(repo)


@pytest.fixture
async def agent(repo, service):
    """On the repository. Nothing asks but what always does."""
    async with running_agent(repo, permission_mode="bypassPermissions") as driver:
        yield driver


def edit(old, new, path="a.txt"):
    return call("Edit", file_path=str(path), old_string=f"{old}\n", new_string=f"{new}\n")
