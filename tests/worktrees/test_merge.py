"""What a merge makes of the user's checkout."""

import random
import re
import subprocess

import pytest

from lsp_agent.project.worktrees.three_way import base_after, merged
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.contents import Stored
from tests.support.files import git, write
from tests.worktrees.conftest import commit, contents, git_state, replace


def edited(**lines):
    """`LINES` with, for `n3="x"`, line 3 replaced."""
    return "".join(lines.get(f"n{number}", f"line {number}") + "\n" for number in range(1, 21))


def take_the_worktrees_side(path):
    markers = r"<<<<<<< .*?=======\r?\n(.*?)>>>>>>> the worktree\r?\n"
    path.write_bytes(re.sub(markers.encode(), rb"\1", path.read_bytes(), flags=re.DOTALL))


async def test_it_keeps_what_the_user_changed_before_and_after(repo, trees):
    replace(repo / "a.txt", "line 1\n", "before\n")
    tree = await trees.make()
    replace(tree / "a.txt", "line 5", "committed there")
    commit(tree)
    replace(tree / "a.txt", "line 9", "uncommitted there")
    replace(repo / "a.txt", "line 13", "committed here")
    commit(repo)
    trees.typed = {repo / "a.txt": (repo / "a.txt").read_text().replace("line 17", "typed")}
    before = git_state(repo), contents(repo), contents(tree)
    async with trees.merging("fix") as (_, merge):
        [update] = merge.updates
    assert update.after.data.decode() == edited(
        n1="before", n5="committed there", n9="uncommitted there", n13="committed here", n17="typed"
    )
    assert (git_state(repo), contents(repo), contents(tree)) == before


async def test_binary_files_modes_links_deletions_and_folders(repo, trees):
    commit(write(repo, {"image": b"\0old", "run": "x", "gone": "gone", "place": "file", "dir/f": "in"}))
    tree = await trees.make()
    git(tree, "rm", "-q", "gone", "place", "dir/f", "src/b.py")
    write(tree, {"image": b"\0new", "place/inner": "inner", "dir": "now a file", "empty": ""})
    (tree / "run").chmod(0o755)
    (tree / "src").symlink_to("place")
    await trees.merge()
    assert contents(repo) == contents(tree)
    assert await trees.unmerged() == [0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
async def test_both_sides_edit_a_file_as_people_save_it(repo, trees, encoding):
    def saved(**lines):
        return {"a.txt": edited(**lines).replace("\n", "\r\n").encode(encoding)}

    commit(write(repo, saved()))
    write(await trees.make(), saved(n3="thé"))
    write(repo, saved(n9="café"))
    await trees.merge()
    assert (repo / "a.txt").read_bytes() == saved(n3="thé", n9="café")["a.txt"]


@pytest.mark.parametrize("side", ["user", "user commits", "worktree"])
async def test_edits_follow_a_rename_on_either_side(repo, trees, side):
    tree = await trees.make()
    replace(tree / "a.txt", "line 3", "three")
    replace(repo / "a.txt", "line 9", "nine")
    renamed = tree if side == "worktree" else repo
    (renamed / "a.txt").rename(renamed / "src/moved.txt")
    if side == "user commits":
        commit(repo)
    await trees.merge()
    assert (repo / "src/moved.txt").read_text() == edited(n3="three", n9="nine")
    replace(tree / ("src/moved.txt" if side == "worktree" else "a.txt"), "line 15", "more")
    await trees.merge()
    assert (repo / "src/moved.txt").read_text() == edited(n3="three", n9="nine", n15="more")
    assert not (repo / "a.txt").exists()


async def test_a_second_merge_brings_only_what_is_new(repo, trees):
    tree = write(await trees.make(), {"a.txt": edited(n3="x = 1", n6="six"), "new.txt": "one\n"})
    await trees.merge()
    write(repo, {"a.txt": edited(n3="x = 2", n6="six"), "new.txt": "one\ntwo\n"})
    assert await trees.unmerged() == [0]
    write(tree, {"a.txt": edited(n3="x = 1", n12="twelve")})
    await trees.merge()
    assert (repo / "a.txt").read_text() == edited(n3="x = 2", n12="twelve")
    assert (repo / "new.txt").read_text() == "one\ntwo\n"


async def test_work_that_was_taken_back_is_unmerged_again(repo, trees):
    tree = write(await trees.make(), {"a.txt": edited(n3="three", n6="six"), "new.txt": "new"})
    (tree / "src/b.py").unlink()
    await trees.merge()
    write(tree, {"a.txt": edited(n3="THREE", n6="six", n9="nine")})
    await trees.merge()
    write(repo, {"a.txt": edited(n9="nine", n15="mine"), "src/b.py": "b = 1\n"})
    (repo / "new.txt").unlink()
    assert await trees.unmerged() == [3]
    await trees.merge()
    assert (repo / "a.txt").read_text() == edited(n3="THREE", n6="six", n9="nine", n15="mine")
    assert contents(repo).keys() == contents(tree).keys()


async def test_an_edit_of_lines_that_were_taken_back_conflicts(repo, trees):
    write(await trees.make(), {"a.txt": edited(n3="something else")})
    await trees.merge()
    write(repo, {"a.txt": edited(n3="line 3!")})
    assert [conflict.name for conflict in (await trees.merge()).conflicts] == ["a.txt"]


async def test_conflicts_are_named_and_resolving_them_gives_a_clean_merge(repo, trees):
    commit(write(repo, {"image": b"\0", "mine": "1\n", "theirs": "2\n"}))
    tree = await trees.make()
    write(tree, {"a.txt": edited(n3="agent", n6="six"), "image": b"\0a", "both": "a\n", "mine": "1!\n"})
    write(repo, {"a.txt": edited(n3="user", n9="nine"), "image": b"\0u", "both": "u\n", "theirs": "2!\n"})
    (tree / "theirs").unlink()
    (repo / "mine").unlink()
    names = ["a.txt", "both", "image", "mine", "theirs"]
    before = contents(repo)
    assert [conflict.name for conflict in (await trees.merge()).conflicts] == names
    assert len(await trees.mark()) == 5
    assert "<<<<<<< your checkout\nuser\n" in (tree / "a.txt").read_text()
    assert (tree / "image.from-your-checkout").read_bytes() == b"\0u"
    marked = contents(tree)
    await trees.mark()
    assert [conflict.name for conflict in (await trees.merge()).conflicts] == names
    assert (contents(repo), contents(tree)) == (before, marked)

    for name in ("a.txt", "both", "mine"):
        take_the_worktrees_side(tree / name)
    (tree / "theirs").unlink()
    (tree / "image.from-your-checkout").unlink()
    replace(repo / "a.txt", "line 15", "later")
    assert not (await trees.merge()).conflicts
    replace(tree / "a.txt", "line 15", "later")
    assert contents(repo) == contents(tree)
    assert (repo / "a.txt").read_text() == edited(n3="agent", n6="six", n9="nine", n15="later")


@pytest.mark.parametrize("side", ["user", "worktree"])
async def test_a_conflict_in_a_renamed_file_can_be_resolved(repo, trees, side):
    tree = write(await trees.make(), {"a.txt": edited(n3="agent")})
    write(repo, {"a.txt": edited(n3="user", n9="nine")})
    git(repo if side == "user" else tree, "mv", "a.txt", "c.txt")
    await trees.mark()
    assert (await trees.merge()).conflicts
    take_the_worktrees_side(tree / ("a.txt" if side == "user" else "c.txt"))
    await trees.merge()
    assert (repo / "c.txt").read_text() == edited(n3="agent", n9="nine")
    assert not (repo / "a.txt").exists()


async def test_giving_up_a_conflict_does_not_undo_the_users_edits(repo, trees):
    tree = write(await trees.make(), {"a.txt": edited(n3="agent")})
    write(repo, {"a.txt": edited(n3="user", n9="nine")})
    await trees.mark()
    git(tree, "checkout", ".")
    assert (await trees.merge()).unmerged == 0


@pytest.mark.parametrize(
    "command", ["switch -q --detach main~", "reset -q --hard main", "clean -qf", "commit -q --amend -m Mine"]
)
async def test_what_git_drops_of_the_users_work_in_the_worktree_stays_theirs(repo, trees, command):
    commit(write(repo, {"committed.txt": "committed"}))
    write(repo, {"a.txt": edited(n3="mine"), "notes.txt": "untracked", "id_rsa": "secret"})
    (repo / "src/b.py").unlink()
    tree, before = await trees.make(), contents(repo)
    git(tree, *command.split())
    replace(tree / "a.txt", "line 9", "agent")
    for _ in range(2):
        assert not (await trees.merge()).conflicts
        assert contents(repo) == before | {"a.txt": (edited(n3="mine", n9="agent").encode(), 0)}


async def test_an_edit_of_an_untracked_secret_is_merged(repo, trees):
    write(repo, {"prod.tfvars": "a = 1\n"})
    write(await trees.make(), {"prod.tfvars": "a = 2\nb = 3\n"})
    await trees.merge()
    assert (repo / "prod.tfvars").read_text() == "a = 2\nb = 3\n"


async def test_nothing_is_written_over_an_ignored_file_or_through_a_link(repo, trees, tmp_path):
    tree = await trees.make()
    write(tree, {".gitignore": "", ".env": "agent", "away/file": "", "folder": ""})
    write(repo, {".env": "user", "folder/file": ""})
    (repo / "away").symlink_to(tmp_path)
    assert {conflict.name for conflict in (await trees.merge()).conflicts} == {".env", "away/file", "folder"}


async def test_an_edited_copy_is_named_and_not_merged(repo, trees):
    write(repo, {".worktreeinclude": ".env", ".env": "A=1"})
    write(await trees.make(), {".env": "A=22"})
    assert list((await trees.merge()).left_out) == [".env"]
    assert (repo / ".env").read_text() == "A=1"


async def test_an_unfinished_git_merge_in_the_worktree_is_not_merged(repo, trees):
    tree = await trees.make()
    commit(write(tree, {"a.txt": "agent\n"}))
    commit(write(repo, {"a.txt": "user\n"}))
    with pytest.raises(subprocess.CalledProcessError):
        git(tree, "merge", "main")
    with pytest.raises(UserError, match="unfinished"):
        await trees.merge()


@pytest.mark.parametrize("seed", range(200))
def test_whichever_hunks_are_taken_back_the_next_merge_has_each_once(seed):
    """Each block is the agent's or the user's. They share lines, so that diffs can slide."""
    rng = random.Random(seed)
    count, serial = 8, iter(range(10_000))

    def file(blocks):
        return Stored(
            "".join(f"def f{at}():\n    go()\n{block}\n\n" for at, block in enumerate(blocks)).encode(),
            0o100644,
        )

    def rewritten():
        return "".join(f"    step{next(serial)}()\n" for _ in range(rng.randrange(3))) + "    return\n"

    start = [rewritten() for _ in range(count)]
    agents = set(rng.sample(range(count), 5))
    ours, theirs, taken = start[:], start[:], []
    for _ in range(4):
        for at in rng.sample(range(count), 4):
            (theirs if at in agents else ours)[at] = rewritten()
        base = file(start)
        for version in taken:
            base = base_after(base, version, file(ours), taken_back=seed % 2 == 1)
        wanted = [(theirs if at in agents else ours)[at] for at in range(count)]
        assert merged(base, file(ours), file(theirs)) == file(wanted)
        taken.append(file(theirs))
        ours = [rng.choice(pair) for pair in zip(ours, wanted, strict=True)]


@pytest.mark.parametrize("command", ["rebase main", "merge --no-edit main"])
@pytest.mark.parametrize("commits_all", [False, True])
async def test_the_users_commits_that_the_worktree_took_in_are_not_its_work(
    repo, trees, command, commits_all
):
    replace(repo / "a.txt", "line 15\n", "uncommitted\n")
    tree = await trees.make()
    replace(tree / "a.txt", "line 3\n", "three\n")
    commit(tree)
    if not commits_all:
        git(repo, "stash", "-q")
    replace(repo / "a.txt", "line 10\n", "ten\n")
    commit(write(repo, {"dropped": "later", "src/b.py": "b = 2\n"}))
    if not commits_all:
        git(repo, "stash", "pop", "-q")
    git(tree, *command.split())
    write(tree, {"src/b.py": "b = 1\n"})
    replace(repo / "a.txt", "ten\n", "TEN\n")
    replace(repo / "a.txt", "uncommitted\n", "edited again\n")
    (repo / "dropped").unlink()
    wanted = (repo / "a.txt").read_text().replace("line 3\n", "three\n")
    assert not (await trees.merge()).conflicts
    assert (repo / "a.txt").read_text() == wanted and not (repo / "dropped").exists()
    assert (repo / "src/b.py").read_text() == "b = 1\n" and await trees.unmerged() == [0]


async def test_what_the_user_merged_with_git_is_not_merged_again(repo, trees):
    tree = await trees.make()
    git(repo, "merge", "-q", commit(write(tree, {"src/b.py": "b = 2\n", "dropped": "later"})))
    write(repo, {"src/b.py": "b = 3\n"})
    (repo / "dropped").unlink()
    assert await trees.unmerged() == [0]
