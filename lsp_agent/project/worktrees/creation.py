"""Fills a new worktree with what the user has now, or with the commit that `worktree.baseRef` names."""

import asyncio
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from lsp_agent.project.worktrees.files import Tree, entries, write
from lsp_agent.project.worktrees.git import (
    Survey,
    commit_tree,
    commits,
    git,
    git_line,
    ignored_among,
    is_behind_link,
    is_under,
    nul_separated,
    survey,
)
from lsp_agent.project.worktrees.record import Worktree
from lsp_agent.project.worktrees.waiting import both, run_to_end
from lsp_agent.settings.values import WorktreeRules
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import within
from lsp_agent.system.guard import guard
from lsp_agent.system.text import read_text
from lsp_agent.workspace.contents import same_bytes
from lsp_agent.workspace.disk import TEXT_LIMIT, failing_to
from lsp_agent.workspace.git import git_folder, records
from lsp_agent.workspace.repository import is_merging

INCLUDE_FILE = ".worktreeinclude"
START_MESSAGE = "Uncommitted work that this worktree started from"
_DEFAULT_BRANCH = ("refs/remotes/origin/HEAD", "refs/remotes/origin/main", "refs/remotes/origin/master")
# Many people have git ignore these, and a conversation needs them all the same.
_INSTRUCTIONS = (
    *("CLAUDE.md", "AGENTS.md", ".agents/skills", ".claude/CLAUDE.md", ".claude/AGENTS.md"),
    *(".claude/rules", ".claude/skills", ".claude/agents", ".claude/commands", ".claude/hooks"),
)


async def create(
    worktree: Worktree, source: Tree, found: Survey, rules: WorktreeRules, is_public: Callable[[Path], bool]
) -> list[str]:
    """Returns what to tell the user. A file that is not `is_public` is copied, and never committed."""
    top, root = source.top, source.top / worktree.record.subfolder
    if root != top and found.ignores(worktree.record.subfolder):
        raise UserError(f"Git ignores {root}, so a worktree of {top} would not hold it.")
    notes = list(_cautions(found, rules))
    carried: set[str] = set()
    large: set[str] = set()
    if rules.base_ref:
        start = await _base_commit(found, rules.base_ref, notes)
    else:
        typed = [name for name in source.unsaved if not is_under(name, found.repositories)]
        untracked = set(filter(found.ignores, found.changed))  # By `git rm --cached`, and then ignored.
        changed = found.changed - untracked | {*typed} - await ignored_among(top, typed)
        large = {name for name in changed | found.unwatched if _size(top / name) > TEXT_LIMIT}
        carried = (changed | found.unwatched) - large
        public = [name for name in carried - found.unwatched if is_public(top / name)]
        start = await _commit(worktree, source, found.head, public, untracked)
    worktree.record.start = start
    checking_out = both(check_out(top, worktree, start), pin(top, worktree))
    included, _ = await both(_included(found, root), checking_out)

    def fill() -> None:
        worktree.root.mkdir(parents=True, exist_ok=True)
        _carry_over(worktree, source, carried)
        notes.extend(_link(worktree, found, rules.linked_folders))
        _copy(worktree, source, large | included, replacing=large)

    with failing_to(f"fill the worktree {worktree.name}"):
        await run_to_end(fill)
    return notes


async def adopt(worktree: Worktree) -> None:
    """Notes what a folder that a hook made starts with."""
    if not os.path.lexists(worktree.top / ".git"):
        return
    found = await survey(worktree.top)
    worktree.record.start, tree = found.head, Tree(worktree.top, {})

    def remember() -> None:
        for name in found.changed:
            try:
                worktree.record.uncommitted[name] = worktree.put(tree.read(name))
            except UserError:
                worktree.note_copy(name)

    await asyncio.to_thread(remember)
    if found.head:
        await pin(worktree.top, worktree)


def copy_again(worktree: Worktree, source: Tree) -> None:
    """Once its folder was lost: the files that were only copied come from the user's checkout again."""
    names, worktree.record.copied = {*worktree.record.copied}, {}
    with failing_to(f"fill the worktree {worktree.name}"):
        _copy(worktree, source, names, replacing=())
    worktree.save()


async def check_out(top: Path, worktree: Worktree, commit: str, *options: str) -> None:
    """The lock keeps `git worktree remove` and `prune` away, which would delete unsaved ignored files."""
    await git(top, "worktree", "add", "--quiet", "--detach", "--lock", *options, "--", worktree.top, commit)
    with suppress(OSError):
        (git_folder(worktree.top) / "locked").write_text("Remove it with /worktrees in lsp-agent\n")


async def pin(top: Path, worktree: Worktree) -> None:
    await git(top, "update-ref", worktree.ref("start"), worktree.record.start)


def _cautions(found: Survey, rules: WorktreeRules) -> Iterator[str]:
    if is_merging(found.top) and not rules.base_ref:
        yield "A merge or rebase is unfinished. The worktree has its files as they are, with any conflicts."
    if found.repositories:
        names = ", ".join(sorted(found.repositories)[:5])
        yield (
            f"Submodules and nested repositories are not in the worktree: {names}. "
            "`git submodule update --init` there checks submodules out."
        )


async def _base_commit(found: Survey, base_ref: str, notes: list[str]) -> str:
    if base_ref == "fresh":
        if remote := await commits(found.top, _DEFAULT_BRANCH):
            return remote[0]
        notes.append("The remote `origin` has no known default branch, so the worktree starts from HEAD.")
    if not found.head:
        raise UserError("worktree.baseRef is set, but there is no commit yet. Commit first, or unset it.")
    return found.head


async def _commit(
    worktree: Worktree, source: Tree, head: str, names: Collection[str], dropped: set[str]
) -> str:
    """A commit on top of `head` with the files `names` as they are now, built in an index of our own."""
    if head and not names and not dropped:
        return head
    top, typed = source.top, [name for name in names if name in source.unsaved]
    gone = dropped | {name for name in names if not _is_file(top / name)}
    with guard().temporary(index := worktree.folder / "index"):
        env = {"GIT_INDEX_FILE": str(index)}

        async def update(*options: str, lines: Collection[str]) -> None:
            if lines:
                await git(top, "update-index", "-z", *options, stdin=nul_separated(lines), env=env)

        await git(top, "read-tree", head or "--empty", env=env)
        await update("--force-remove", "--stdin", lines=gone)
        await update("--add", "--replace", "--stdin", lines={*names} - gone)
        await update("--index-info", lines=[await _index_line(source, name) for name in typed])
        tree = await git_line(top, "write-tree", env=env)
    return await commit_tree(top, tree, [head] if head else [], START_MESSAGE)


async def _index_line(source: Tree, name: str) -> str:
    content = source.read(name)
    assert content
    id = await git_line(source.top, "hash-object", "-w", "--stdin", f"--path={name}", stdin=content.data)
    return f"{'100755' if content.mode & stat.S_IXUSR else '100644'} {id}\t{name}"


def _carry_over(worktree: Worktree, source: Tree, names: Collection[str]) -> None:
    """Gives each file its exact bytes and mode: git may have converted it, or was not given it."""
    for name in sorted(names, key=lambda name: _is_file(source.top / name)):
        path, wanted = worktree.top / name, source.read(name)
        present = Tree(worktree.top, {}).read(name) if _size(path) <= TEXT_LIMIT else "too large"
        if present != wanted:
            write(path, wanted)
            if not same_bytes(present, wanted):
                worktree.record.uncommitted[name] = worktree.put(wanted)


async def _included(found: Survey, root: Path) -> set[str]:
    """The ignored files that the worktree gets."""
    top, names = found.top, set[str]()
    for folder in (folder for folder in (root, *root.parents) if within(folder, top)):
        prefix = "" if folder == top else f"{folder.relative_to(top).as_posix()}/"
        for name in (prefix + name for name in _INSTRUCTIONS if not is_behind_link(folder / name)):
            if _is_file(top / name):
                names.add(name)
            elif (top / name).is_dir():
                with failing_to(f"list {top / name}"):
                    names.update(below for below, _ in entries(top, f"{name}/"))
        with suppress(FileNotFoundError):
            lines = read_text(folder / INCLUDE_FILE, 1 << 20).splitlines()
            if patterns := [_pattern(prefix, line.rstrip()) for line in lines if line.strip()[:1] not in "#"]:
                names.update(records(await git(top, "ls-files", "-z", "--others", "--ignored", *patterns)))
    return {name for name in names if found.ignores(name)}


def _pattern(prefix: str, line: str) -> str:
    """A line of the include file in the folder `prefix`, as an option that counts from the top."""
    negation, pattern = ("!", line[1:]) if line.startswith("!") else ("", line)
    if prefix:
        pattern = prefix + (pattern.lstrip("/") if "/" in pattern[:-1] else f"**/{pattern}")
    return f"--exclude={negation}{pattern}"


def _copy(worktree: Worktree, source: Tree, names: Collection[str], replacing: Collection[str]) -> None:
    for name in names:
        origin, target = source.top / name, worktree.top / name
        taken = os.path.lexists(target) and name not in replacing
        if taken or is_behind_link(target) or not _is_file(origin):
            continue
        if name in source.unsaved or origin.is_symlink():
            write(target, source.read(name))
        else:
            write(target, None)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(origin, target)
        worktree.note_copy(name)


def _link(worktree: Worktree, found: Survey, folders: Sequence[str]) -> Iterator[str]:
    for folder in folders:
        name = Path(worktree.record.subfolder, folder).as_posix()
        origin, link = found.top / name, worktree.top / name
        if not origin.is_dir():
            yield f"{folder} is in worktree.symlinkDirectories, but is not a folder, so it is not linked."
        elif os.path.lexists(link) or is_behind_link(link):
            yield f"{folder} is in worktree.symlinkDirectories, but git does not ignore it, so it is a copy."
        else:
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(origin, target_is_directory=True)
            worktree.note_copy(name)


def _is_file(path: Path) -> bool:
    """A regular file or a link."""
    return not is_behind_link(path) and (path.is_symlink() or path.is_file())


def _size(path: Path) -> int:
    return path.lstat().st_size if _is_file(path) else 0
