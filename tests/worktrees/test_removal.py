"""Removal saves everything first, and can be undone."""

import asyncio
import os
import shutil
import subprocess
import sys
import threading

import pytest

from lsp_agent.project.worktrees import archive, creation
from lsp_agent.system.errors import UserError
from lsp_agent.system.folders import worktrees_folder
from tests.support.files import git, git_init, write
from tests.support.settings import configure, hook
from tests.worktrees.conftest import commit, contents, git_state, replace


def collect_garbage(repo):
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "-q", "--prune=now")


async def test_everything_comes_back_even_after_garbage_collection(repo, trees):
    write(repo, {".worktreeinclude": ".env", ".env": "A=1", "c.txt": "c", "d.txt": "d"})
    tree = await trees.make()
    dropped = commit(write(tree, {"dropped.txt": "only in the reflog"}))
    git(tree, "reset", "-q", "--hard", "HEAD~")
    head = commit(write(tree, {"done.txt": "committed"}))
    git(write(tree, {"a.txt": "staged\n"}), "add", "a.txt")
    git(tree, "update-index", "--assume-unchanged", "c.txt")
    write(tree, {"a.txt": "edited\r\n", "c.txt": "hidden", "new": "new", ".env": "A=2", "build/out": b"\0"})
    (tree / "d.txt").unlink()
    (tree / "src/b.py").chmod(0o755)
    (tree / "link").symlink_to("/no/such")
    os.link(tree / "new", tree / "hard")
    git_init(write(tree / "clone", {"inner": "inner"}))
    (tree / "build").chmod(0o555)
    before, users = (contents(tree), git(tree, "status", "--porcelain")), git_state(repo)
    [listed] = await trees.listing()
    assert listed.size > 200 and listed.unmerged == 10 and not listed.user

    removed = await trees.remove("fix")
    assert (removed.removed, removed.unmerged) == (True, 10)
    assert not tree.exists() and git(repo, "worktree", "list").count("\n") == 1
    collect_garbage(repo)
    assert await trees.make() == tree
    assert (contents(tree), git(tree, "status", "--porcelain")) == before
    assert (git(tree, "rev-parse", "HEAD").strip(), git(tree, "show", ":a.txt")) == (head, "staged\n")
    assert git(tree, "show", f"{dropped}:dropped.txt") == "only in the reflog"
    assert git_state(repo) == users
    assert await trees.unmerged() == [10]


@pytest.mark.parametrize("moved", [False, True])
async def test_it_returns_to_its_branch_only_if_that_is_as_it_was(repo, trees, moved):
    tree = await trees.make()
    git(tree, "switch", "-qc", "topic")
    head = commit(write(tree, {"new": "new"}))
    await trees.remove("fix")
    if moved:
        git(repo, "branch", "-f", "topic", "main")
    await trees.make()
    assert git(tree, "branch", "--show-current") == ("" if moved else "topic\n")
    assert git(tree, "rev-parse", "HEAD").strip() == head


async def test_not_while_a_conversation_a_process_or_a_buffer_uses_it(trees):
    lease = await trees.open("fix")
    tree = lease.worktree.root
    with pytest.raises(UserError, match="in use by a conversation"):
        await trees.remove("fix")
    lease.release()
    process = subprocess.Popen(["cat"], cwd=tree / "src", stdin=subprocess.PIPE)
    with process, pytest.raises(UserError, match=f"process {process.pid}"):
        await trees.remove("fix")
    trees.typed = {tree / "a.txt": "typed"}
    with pytest.raises(UserError, match="unsaved"):
        await trees.remove("fix")
    trees.typed = {}
    await trees.remove("fix")


async def test_another_process_holds_it_until_it_is_killed(repo, trees):
    await trees.make()
    script = (
        "import asyncio, pathlib, sys; from tests.worktrees.conftest import Trees\n"
        "lease = asyncio.run(Trees(pathlib.Path(sys.argv[1])).open('fix')); print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script, repo], stdin=-1, stdout=-1) as other:
        other.stdout.readline()
        assert (await trees.listing())[0].user == "a conversation"
        other.kill()
    await trees.remove("fix")


async def test_what_cannot_be_saved_is_not_deleted(trees, monkeypatch):
    tree = write(await trees.make(), {"work": "work"})
    pack = archive._pack

    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(archive, "_pack", full)
    with pytest.raises(UserError, match="No space left"):
        await trees.remove("fix")
    monkeypatch.setattr(archive, "_pack", lambda *all: (pack(*all), write(tree, {"late": "late"})))
    with pytest.raises(UserError, match="while it was being saved"):
        await trees.remove("fix")
    assert {"work", "late"} <= contents(tree).keys()
    assert await trees.unmerged() == [2]


async def test_a_failing_remove_hook_keeps_it(trees, home):
    configure(home, hooks={"WorktreeRemove": [hook("echo busy >&2; exit 1")]})
    tree = await trees.make()
    with pytest.raises(UserError, match=r"was not removed.*busy"):
        await trees.remove("fix")
    later = contents(write(tree, {"later": "work"}))
    commit(tree)
    shutil.rmtree(tree)
    assert contents(await trees.make()) == later


async def test_it_is_saved_whole_if_the_repository_has_forgotten_it(repo, trees):
    tree = write(await trees.make(), {"work": "work"})
    before = contents(tree)
    shutil.rmtree(repo / ".git/worktrees")
    assert (await trees.remove("fix")).unmerged is None
    assert contents(await trees.make()) == before


async def test_commits_outlive_a_folder_that_was_deleted_by_hand(repo, trees):
    write(repo, {".worktreeinclude": ".env", ".env": "A=1"})
    tree = await trees.make()
    commit(write(tree, {"work": "work"}))
    before = contents(tree)
    shutil.rmtree(tree)
    git(repo, "worktree", "prune")
    assert (await trees.listing())[0].removed
    assert contents(await trees.make()) == before
    assert "only its commits" in trees.notes[0]
    assert await trees.unmerged() == [1]


async def test_it_does_not_promise_commits_that_git_was_made_to_forget(repo, trees):
    commit(tree := write(await trees.make(), {"work": "work"}))
    git(repo, "worktree", "remove", "-ff", tree)
    assert contents(await trees.make()) == contents(repo)
    assert "only its initial contents were" in trees.notes[0]


@pytest.mark.parametrize("is_removed", [False, True])
async def test_a_write_to_a_deleted_folder_does_not_make_every_other_file_a_deletion(repo, trees, is_removed):
    wanted = contents(write(tree := await trees.make(), {"late": "work"}))
    shutil.rmtree(tree)
    write(tree, {"late": "work"})
    await (trees.remove("fix") if is_removed else trees.restore("fix"))
    await trees.make()
    await trees.merge()
    assert contents(repo) == wanted


@pytest.mark.parametrize(("module", "step"), [(creation, "_carry_over"), (archive, "_unpack")])
async def test_a_cancel_waits_for_the_copying_and_leaves_no_folder(repo, trees, monkeypatch, module, step):
    write(repo, {".worktreeinclude": ".env", ".env": "A=1"})
    if module is archive:
        await trees.make()
        await trees.remove("fix")
    reached, go, plain = threading.Event(), threading.Event(), getattr(module, step)
    order, discard = [], archive.discard

    def held(*arguments):
        order.clear()
        reached.set()
        go.wait()
        plain(*arguments)
        order.append("copied")

    monkeypatch.setattr(module, step, held)
    monkeypatch.setattr(archive, "discard", lambda *all: (order.append("deleted"), discard(*all)))
    opening = asyncio.ensure_future(trees.make())
    await asyncio.to_thread(reached.wait)
    opening.cancel()
    for _ in range(20):  # Turns of the loop, in which a clean-up that does not wait would start.
        await asyncio.to_thread(int)
    go.set()
    await asyncio.wait([opening])
    assert order == ["copied", "deleted"] and list(worktrees_folder(repo).iterdir()) == []
    assert contents(await trees.make()) == contents(repo)


@pytest.mark.parametrize(
    "work", ["", "echo > a.txt", "echo > new", "echo > .env", "commit", "dropped commit"]
)
async def test_only_an_unchanged_one_goes_by_itself(repo, trees, work):
    replace(repo / "a.txt", "line 1", "uncommitted")
    tree = write(await trees.make(), {"src/__pycache__/b.pyc": ""})
    write(repo, {".git/info/exclude": "__pycache__\n"})
    if "commit" in work:
        git(tree, "commit", "-q", "--allow-empty", "-m", "Empty")
        git(tree, "reset", "-q", "HEAD~" if "dropped" in work else "HEAD")
    else:
        subprocess.run(work, shell=True, cwd=tree, check=True)
    assert await trees.remove_if_unchanged("fix") == (not work)
    assert (
        tree.exists()
        == bool(work)
        == bool(trees.names())
        == bool(git(repo, "for-each-ref", "refs/lsp-agent"))
    )


async def test_only_a_removed_one_can_be_purged(repo, trees):
    await trees.make()
    with pytest.raises(UserError, match="Only a removed"):
        await trees.purge("fix")
    await trees.remove("fix")
    await trees.purge("fix")
    assert trees.names() == [] and git(repo, "for-each-ref", "refs/lsp-agent") == ""
    with pytest.raises(UserError, match="no worktree named fix"):
        await trees.restore("fix")


KILLED = """
import asyncio, os, pathlib, sys
from lsp_agent.project.worktrees import archive, creation
from tests.worktrees.conftest import Trees
root, action, step = sys.argv[1:]
module = archive if hasattr(archive, step) else creation
setattr(module, step, lambda *arguments: os._exit(9))
asyncio.run(getattr(Trees(pathlib.Path(root)), action)("fix"))
"""


@pytest.mark.parametrize(
    ("action", "step"),
    [("open", "_carry_over"), ("remove", "_pack"), ("remove", "delete_folder"), ("restore", "_unpack")],
)
async def test_a_kill_at_any_step_loses_nothing(repo, trees, action, step):
    wanted = contents(repo)
    if action != "open":
        commit(tree := write(await trees.make(), {"committed": "work"}))
        wanted = contents(write(tree, {"new": "work", ".env": "work"}))
    if action == "restore":
        await trees.remove("fix")
    assert subprocess.run([sys.executable, "-c", KILLED, repo, action, step]).returncode == 9
    assert len(await trees.listing()) == (action != "open")
    assert contents(await trees.make()) == wanted
    assert git(repo, "worktree", "list").count("\n") == 2
