"""What git brings into the files is not the agent's, and what git takes out of them is not lost."""

import re
from pathlib import Path

import pytest

from lsp_agent.workspace import git as git_module
from tests.support.files import git, git_init, write
from tests.workspace.bench import TEN, tree


def text(**lines):
    """`TEN`, where `_3="x"` puts x in the place of line 3."""
    return "".join(f"{lines.get(f'_{n}', f'line {n}')}\n" for n in range(10))


def put(old, new, name="a"):
    return f"perl -pi -e 's/{old}/{new}/' {name}"


@pytest.fixture
def origin(project, large):
    """The project is a clone of this."""
    origin = git_init(write(project.parent / "origin", {"a": TEN, "b": "b\n"}))
    git(origin, "clone", "-q", origin, project)
    git(project, "config", "user.name", "T")
    git(project, "config", "user.email", "t@example.invalid")
    return origin


@pytest.fixture
def pushed(project, origin):
    """A teammate has changed lines 0 and 8, and that is fetched."""
    git_init(write(origin, {"a": text(_0="team", _8="team 8")}))
    git(project, "fetch", "-q")


def status(project):
    return git(project, "status", "--short")


def copy_named_in(told):
    return Path(re.search(r"What it held before is in (.*)\.$", told, re.MULTILINE)[1]).expanduser()


async def added(bench):
    return [line for file in await bench.review.files() for hunk in file.hunks for line in hunk.added]


@pytest.mark.parametrize("command", ["git reset -q --hard origin/main", "git checkout -qf origin/main"])
async def test_discarded_work_comes_back_where_it_merges(bench, project, pushed, go_back, command):
    write(project, {"a": (mine := text(_4="mine", _8="mine too"))})
    await bench.bash(command)
    told = await go_back(bench)
    assert (project / "a").read_text() == text(_0="team", _4="mine", _8="team 8")
    assert "Restored a only in part: what git brought into it conflicted" in told
    assert copy_named_in(told).read_text() == mine
    assert len(told.splitlines()) == 1


async def test_the_agents_edit_that_an_arrival_replaced_is_gone(bench, project, pushed, go_back):
    await bench.edit("a", "line 8", "agent")
    await bench.bash("git reset -q --hard origin/main")
    assert await added(bench) == []
    await go_back(bench)
    assert status(project) == ""


@pytest.mark.parametrize("theirs", [None, b"\0theirs"])
async def test_work_that_cannot_be_merged_by_lines_is_written_out(bench, project, origin, go_back, theirs):
    (origin / "a").write_bytes(theirs) if theirs else (origin / "a").unlink()
    git_init(origin)
    write(project, {"a": "mine\n"})
    await bench.bash("git fetch -q && git reset -q --hard origin/main")
    copy = copy_named_in(await go_back(bench))
    assert (status(project), copy.read_text()) == ("", "mine\n")
    bench.checkpoints.store.remove(bench.log.store.content_ids(), but=())
    assert not copy.exists()


@pytest.mark.parametrize(
    "command", ["git pull -q --rebase --autostash", "git stash -q; git pull -q; git stash pop -q || true"]
)
async def test_a_conflict_that_git_wrote_is_left_and_named(bench, project, pushed, go_back, command):
    write(project, {"a": text(_8="mine")})
    await bench.bash(command)
    conflicted = tree(project)
    told = await go_back(bench)
    assert (tree(project), copy_named_in(told).read_text()) == (conflicted, text(_8="mine"))
    assert told.startswith("a not restored")


async def test_a_resolution_that_an_abort_discarded_comes_back(bench, project, pushed, go_back):
    git_init(write(project, {"a": text(_8="ours")}))
    await bench.shell.run("git merge origin/main", 60, lambda text: None)
    write(project, {"a": text(_0="team", _8="resolved")})
    await bench.bash("git merge --abort")
    await go_back(bench)
    assert "resolved" in (project / "a").read_text()


async def test_a_rebase_that_goes_on_after_a_conflict_reports_none(bench, project, pushed, go_back):
    for version in ("ours", "later"):
        git_init(write(project, {"a": text(_8="ours", _4=version)}))
    await bench.bash("git rebase origin/main || true")
    write(project, {"a": text(_0="team", _4="ours", _8="both")})
    await bench.bash("git add a && GIT_EDITOR=true git rebase --continue")
    assert (await go_back(bench), status(project)) == ("", "")


@pytest.mark.parametrize(
    "commands",
    [
        ["git stash apply -q stash@{1}", "git stash drop -q stash@{1}", put("line 1", "agent")],
        [f"git stash apply -q stash@{{1}} && {put('line 1', 'agent')}", "git stash clear"],
        ["git stash branch other stash@{1}", put("line 1", "agent")],
    ],
)
async def test_the_users_stash_stays_however_it_is_applied(bench, project, origin, go_back, commands):
    (project / "b").unlink()
    mine = tree(write(project, {"a": text(_8="mine"), "notes": "mine\n"}))
    git(project, "stash", "-qu")
    git(write(project, {"a": text(_8="mine, or not")}), "stash", "-q")
    for command in commands:
        await bench.bash(command)
    assert await added(bench) == ["agent"]
    await go_back(bench)
    assert tree(project) == mine


async def test_a_stash_that_is_not_applied_explains_no_edit(bench, project, origin, go_back):
    git(write(project, {"a": text(_8="mine")}), "stash", "-q")
    await bench.bash(f"git stash drop -q; {put('line 1', 'agent')}")
    await go_back(bench)
    assert status(project) == ""


async def test_an_old_stash_that_was_committed_explains_no_new_one(bench, project, origin, go_back):
    git(write(project, {"a": text(_8="mine")}), "stash", "-q")
    git_init(write(project, {"a": text(_8="mine")}))
    write(project, {"a": text(_8="mine, later")})
    await bench.bash("git stash -q")
    assert (await go_back(bench), (project / "a").read_text()) == ("Restored a.", text(_8="mine, later"))


async def test_work_that_the_agent_stashed_comes_back(bench, project, origin, go_back):
    mine = tree(write(project, {"a": text(_8="mine"), "notes": "mine\n"}))
    await bench.edit("a", "line 1", "agent")
    await bench.bash("git stash -qu")
    await bench.bash("git stash drop -q")
    await go_back(bench)
    assert tree(project) == mine


async def work_of_every_kind(bench):
    await bench.edit("a", "line 1", "agent")
    await bench.call("Move", source="a", destination="moved")
    await bench.call("Write", file_path="new", content="new\n")
    await bench.call("Delete", file_path="b")


async def by(who, bench, command):
    await bench.bash(f"git {command}") if who == "agent" else git(bench.root, *command.split())


@pytest.mark.parametrize("looks", [False, True])
@pytest.mark.parametrize("pops", ["agent", "user"])
@pytest.mark.parametrize("stashes", ["agent", "user"])
async def test_hunks_stay_under_review_through_a_stash(bench, project, origin, stashes, pops, looks):
    mine = tree(write(project, {"a": text(_2="mine"), "notes": "mine\n"}))
    await work_of_every_kind(bench)
    listed = await bench.review.files()
    await by(stashes, bench, "stash -qu")
    if looks:
        assert "agent" not in await added(bench)
    await by(pops, bench := bench.restarted(), "stash pop -q")
    assert {file.path: file for file in await bench.review.files()} == {file.path: file for file in listed}
    assert ((await bench.restarted().revert()).problems, tree(project)) == ([], mine)


@pytest.mark.parametrize("pops", ["agent", "user"])
@pytest.mark.parametrize("stashes", ["agent", "user"])
async def test_a_rewind_finds_what_has_been_through_a_stash(bench, project, origin, stashes, pops):
    mine = tree(write(project, {"a": text(_2="mine"), "notes": "mine\n"}))
    await work_of_every_kind(bench)
    await by(stashes, bench, "stash -qu")
    await by(pops, bench := bench.restarted(), "stash pop -q")
    popped, rewound = tree(project), await bench.rewind()
    assert (rewound.problems, tree(project)) == ([], mine)
    assert ((await bench.rewind(rewound.number)).problems, tree(project)) == ([], popped)


async def test_the_agents_own_stash_and_pop_change_nothing(bench, project, origin, go_back):
    mine = tree(write(project, {"a": text(_2="mine"), "notes": "mine\n"}))
    await work_of_every_kind(bench)
    for command in ("stash -qu", "stash pop -q"):
        await by("agent", bench, command)
        assert await bench.notes() == []
    await go_back(bench)
    assert tree(project) == mine
    git(project, "checkout", "-q", ".")
    assert await bench.review.files() == []


async def test_the_users_work_outlasts_a_pop_with_a_conflict(bench, project, pushed, go_back):
    write(project, {"a": text(_4="mine", _8="mine too")})
    for command in ("git stash -q", "git pull -q", "git stash pop -q || true"):
        await bench.bash(command)
    await bench.bash("perl -ni -e 'print unless /^[<=>]/' a; git reset -q; git stash drop -q")
    await go_back(bench)
    assert {"team", "team 8", "mine", "mine too"} <= set((project / "a").read_text().splitlines())


@pytest.mark.parametrize("then", ["look", "edit", "commit and edit"])
async def test_a_stashed_hunk_outlasts_other_work_in_its_file(bench, project, origin, then):
    await bench.edit("a", "line 1", "one")
    git(project, "stash", "-q")
    await bench.edit("a", "line 7", "hotfix")
    git(git_init(project), "stash", "pop", "-q")
    if "commit" in then:
        git_init(project)
    if "edit" in then:
        await bench.edit("a", "line 4", "four")
    assert await added(bench) == {"look": ["one"], "edit": ["one", "four"]}.get(then, ["four"])
    assert ((await bench.rewind()).problems, (project / "a").read_text()) == ([], TEN)


async def test_a_hunk_that_the_agent_makes_again_is_listed_once(bench, project, origin):
    await bench.edit("a", "line 1", "one")
    git(project, "stash", "-q")
    await bench.edit("a", "line 1", "one")
    await bench.keep()
    assert await added(bench) == []


@pytest.mark.parametrize("then", ["true", "git commit -qm Squashed"])
@pytest.mark.parametrize(
    "command",
    [
        "git merge -q --squash origin/main",
        "git pull -q --no-rebase --squash",
        "git cherry-pick -n origin/main",
    ],
)
async def test_what_came_without_a_commit_stays(bench, project, pushed, go_back, command, then):
    await bench.bash(f"{command} && {then} && {put('line 4', 'agent')}")
    assert await go_back(bench) == "Restored a."
    assert (project / "a").read_text() == text(_0="team", _8="team 8")


@pytest.mark.parametrize("merge", ["merge -q fix", "merge -q --no-ff -m M fix", "merge -q --squash fix"])
async def test_a_branch_made_and_merged_in_one_command_is_rewound(bench, project, origin, merge):
    await bench.bash(
        f"git checkout -qb fix && {put('line 1', 'agent')} && git commit -qam Fix && git checkout -q main"
        f" && git {merge}"
    )
    assert ((await bench.rewind()).told[0], (project / "a").read_text()) == ("Restored a.", TEN)


@pytest.fixture
async def renamed(bench, project, origin):
    """A pull has renamed a file that the agent and the user had edited."""
    git(origin, "mv", "a", "c")
    git_init(write(origin, {"c": text(_0="team")}))
    write(project, {"a": text(_8="mine")})
    await bench.edit("a", "line 4", "agent")
    await bench.bash("git pull -q --rebase --autostash")


async def test_hunks_follow_a_file_that_a_pull_renames(bench, project, renamed, go_back):
    assert await added(bench) == ["agent"]
    assert await go_back(bench) == "Restored c."
    assert (status(project), (project / "c").read_text()) == (" M c\n", text(_0="team", _8="mine"))


async def test_hunks_stay_in_the_renamed_file_after_a_rewind_of_the_pull(bench, renamed):
    await bench.rewind(bench.log.last_id)
    assert await added(bench) == ["agent"]


@pytest.mark.parametrize(
    "command",
    [
        "perl -pi -e 's/\\r//' crlf && git add -A",
        "git rm -rq --cached . && git reset -q --hard",
        f"git update-index --assume-unchanged a crlf && {put('line 1', 'LINE 1')}",
        f"git update-index --skip-worktree a && {put('line 1', 'LINE 1')}",
        "git update-index --assume-unchanged a && rm a",
    ],
)
async def test_a_change_that_git_no_longer_sees_comes_back(bench, project, large, go_back, command):
    before = tree(
        git_init(write(project, {".gitattributes": "* text=auto\n", "crlf": "1\r\n2\r\n", "a": TEN}))
    )
    await bench.bash(command)
    assert tree(project) != before
    assert "not restored" not in await go_back(bench)
    assert tree(project) == before


async def test_an_ordinary_command_asks_git_only_for_the_status(bench, project, origin, monkeypatch):
    git(write(project, {"a": "mine\n"}), "stash", "-q")
    await bench.bash("touch first")
    asked, run = [], git_module.run
    monkeypatch.setattr(git_module, "run", lambda words, **more: asked.append(words) or run(words, **more))
    await bench.bash("touch second")
    assert ["status" in words for words in asked] == [True, True]


async def test_a_slow_git_is_not_blamed_on_the_projects_size(bench, origin, monkeypatch):
    monkeypatch.setattr(git_module, "GIT", ("sh", "-c", "exec sleep 600"))
    monkeypatch.setattr(git_module, "TIMEOUT", 0.05)
    await bench.bash("touch new")
    assert "git did not answer within" in (await bench.rewind()).told[0]


@pytest.fixture
def web(project, start):
    start({"a": TEN})
    git_init(write(project / "web", {".gitignore": "*.log\n", "x": TEN, "y": TEN, "old.log": ""}))
    return write(project / "web", {"x": "mine\n"})


async def test_a_clone_that_loses_only_its_git_folder_is_told_so(bench, web, go_back):
    await bench.bash("rm -rf web/.git")
    assert (await go_back(bench)).startswith("web/.git not restored")


async def test_a_clone_that_was_moved_stays_whole(bench, project, web, go_back):
    before = tree(web)
    await bench.bash("mv web frontend && rm frontend/x")
    assert (await go_back(bench)).splitlines() == [
        "Restored frontend/x.",
        "web not restored: it is a git repository, and stays where it was moved to, at frontend.",
    ]
    assert (web.exists(), tree(project / "frontend")) == (False, before)


@pytest.mark.parametrize("pops", [None, "agent", "user"])
async def test_an_untracked_file_that_was_moved_and_stashed_goes_back_once(
    bench, project, origin, go_back, pops
):
    before = tree(write(project, {"notes": TEN}))
    await bench.call("Move", source="notes", destination="moved")
    await bench.bash("git stash -qu")
    if pops:
        await by(pops, bench, "stash pop -q")
    await go_back(bench)
    assert tree(project) == before


async def test_a_stashed_file_that_the_user_pops_and_types_in_at_once_is_under_review(bench, project):
    git_init(write(project, {"a": TEN}))
    await bench.edit("new", "", TEN)
    await bench.bash("git -c user.name=T -c user.email=t@example.invalid stash -qu")
    git(project, "stash", "pop", "-q")
    bench.buffers[project / "new"] = TEN.replace("line 1", "line 1 typed")
    assert [file.status for file in await bench.review.files()] == ["created"]
    assert (await bench.review.choose()).unsaved_typing == [project / "new"]
