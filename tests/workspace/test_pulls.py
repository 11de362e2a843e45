"""Going back after a pull, merge or reset, and what stays staged."""

import re
from pathlib import Path

import pytest

from tests.support.files import git, git_init, write
from tests.workspace.bench import GIT, TEN, tree


@pytest.fixture(params=["small", "large"])
def teammate(request, project):
    """The project is a clone, and a teammate has pushed changes to a, gone and new."""
    if request.param == "large":
        request.getfixturevalue("large")
    origin = git_init(write(project.parent / "origin", {"a": TEN, "b": TEN, "gone": TEN}))
    git(origin, "clone", "-q", origin, project)
    (origin / "gone").unlink()
    return git_init(write(origin, {"a": TEN.replace("line 1", "theirs"), "new": "theirs\n"}))


FIX = "perl -pi -e 's/line 8/fix/' a b"


@pytest.mark.parametrize(
    "commands",
    [
        ["git pull -q", FIX],
        [f"git pull -q && {FIX}"],
        [FIX, "git pull -q --rebase --autostash"],
        [f"{FIX}; {GIT} stash -q; git pull -q; git stash pop -q"],
        ["git fetch -q && git checkout -q origin/main", FIX],
        ["git fetch -q && git reset -q --hard origin/main", FIX],
    ],
)
async def test_what_arrived_with_head_stays(bench, project, teammate, go_back, commands):
    for command in commands:
        await bench.bash(command.replace("git pull", f"{GIT} pull"))
    assert [file.path.name for file in await bench.review.files()] == ["a", "b"]
    await go_back(bench)
    assert git(project, "status", "--short") == ""
    assert git(project, "rev-parse", "HEAD") == git(teammate, "rev-parse", "HEAD")


async def test_a_rewind_takes_back_a_committed_fix_and_not_the_pull_after_it(bench, project, teammate):
    await bench.bash(f"{FIX}; {GIT} commit -qam Fix; {GIT} pull -q --rebase")
    assert await bench.review.files() == []
    await bench.rewind()
    assert git(project, "diff", "origin/main") == ""


async def test_a_merge_that_stops_at_a_conflict_is_not_the_agents_edit(bench, project, teammate, go_back):
    git_init(write(project, {"a": TEN.replace("line 1", "ours")}))
    await bench.bash(f"{GIT} pull -q --no-rebase || true")
    conflicted = tree(project)
    assert b"<<<<<<<" in conflicted["a"][0]
    await bench.bash("echo resolved > a")
    await go_back(bench)
    assert tree(project) == conflicted


async def test_uncommitted_work_that_a_checkout_discarded_comes_back(bench, project, teammate, go_back):
    write(project, {"a": TEN.replace("line 8", "mine")})
    await bench.bash("git fetch -q && git checkout -qf origin/main")
    await go_back(bench)
    assert (project / "a").read_text() == TEN.replace("line 8", "mine").replace("line 1", "theirs")
    assert git(project, "status", "--short") == " M a\n"


async def test_discarded_work_stays_under_review_when_a_pull_changes_its_lines(bench, project, teammate):
    write(project, {"a": TEN.replace("line 1", "mine")})
    await bench.bash("git checkout -q .")
    await bench.bash("git pull -q")
    copy = (await bench.rewind()).told[-1].rpartition(" are saved in ")[2].removesuffix(".")
    assert Path(copy).expanduser().read_text() == TEN.replace("line 1", "mine")
    await bench.revert()
    assert (project / "a").read_text() == TEN.replace("line 1", "mine")


@pytest.mark.parametrize("then", ["perl -pi -e 's/theirs/line 11/' a", "rm new"])
async def test_a_command_that_undoes_what_it_pulled_goes_back_to_head(
    bench, project, teammate, go_back, then
):
    await bench.bash(f"git pull -q && {then}")
    await go_back(bench)
    assert git(project, "status", "--short") == ""


@pytest.mark.parametrize("end", ["commit -qam Merge", "merge --abort"])
@pytest.mark.parametrize("by_agent", [False, True])
async def test_conflict_markers_do_not_come_back_once_the_merge_is_over(
    bench, project, teammate, go_back, end, by_agent
):
    git_init(write(project, {"a": TEN.replace("line 1", "ours")}))
    await bench.bash(f"{GIT} pull -q --no-rebase || true")
    await bench.bash("perl -ni -e 'print unless /^([<=>]{7}|theirs)/' a")
    if by_agent:
        await bench.bash(f"{GIT} {end}")
    else:
        git(project, *end.split())
    assert await bench.review.files() == []
    await go_back(bench)
    assert git(project, "status", "--short") == ""


async def test_a_merge_made_in_one_command_stays(bench, project, teammate, go_back):
    git_init(write(project, {"a": TEN.replace("line 1", "ours")}))
    await bench.bash(f"{GIT} pull -q --no-rebase; echo both > a; {GIT} commit -qam Merge")
    await go_back(bench)
    assert git(project, "status", "--short") == ""


async def test_the_users_stash_is_theirs_and_the_agents_is_the_agents(bench, project, teammate, go_back):
    before = tree(write(project, {"a": "mine\n", "notes": "mine\n"}))
    git(project, "stash", "-qu")
    await bench.edit("b", "line 1", "agent")
    for command in (f"{GIT} stash -q", "git stash pop -q", "git stash pop -q"):
        await bench.bash(command)
    await go_back(bench)
    assert tree(project) == before


async def test_a_mode_that_the_user_tightened_stays(bench, project, large, go_back):
    git_init(write(project, {"a": TEN}))
    await bench.bash("true")
    (project / "a").chmod(0o600)
    before = tree(project)
    await bench.bash("echo more >> a")
    await go_back(bench)
    assert tree(project) == before


async def test_a_reset_that_leaves_the_files_brings_nothing(bench, project, teammate, go_back):
    git(project, "pull", "-q")
    before = tree(project)
    await bench.bash(f"git reset -q HEAD~ && {FIX}")
    await go_back(bench)
    assert tree(project) == before


@pytest.mark.parametrize(
    ("commands", "staged"),
    [
        ([f"{FIX}; echo new > new; git add -A"], "a, b, new"),
        ([f"{FIX}; git add a", "perl -pi -e 's/fix/better/' a"], "a"),
        (["git rm -q b"], "b"),
        (["git mv b c"], "b, c"),
        (["chmod +x b; git add b"], "b"),
        ([FIX], ""),
        (["perl -pi -e 's/unstaged/agent/' a"], ""),
        (["git add -A", FIX], ""),
        ([f"{FIX}; {GIT} commit -qam Fix"], ""),
    ],
)
async def test_work_that_stays_staged_is_named(bench, project, go_back, commands, staged):
    git_init(write(project, {"a": TEN, "b": TEN}))
    git(write(project, {"a": TEN.replace("line 1", "staged")}), "add", "a")
    write(project, {"a": TEN.replace("line 1", "unstaged")})
    for command in commands:
        await bench.bash(command)
    index = (project / ".git/index").read_bytes()
    named = re.findall(r"The undone changes to (.*) are still staged", await go_back(bench))
    assert "".join(named) == staged
    assert (project / ".git/index").read_bytes() == index


async def test_undoing_a_rewind_says_nothing_of_the_users_staged_work(bench, project):
    git_init(write(project, {"a": TEN}))
    git(write(project, {"a": TEN.replace("line 1", "mine")}), "add", "a")
    await bench.edit("a", "mine", "agent")
    assert (await bench.rewind((await bench.rewind()).number)).told == ["Restored a."]
