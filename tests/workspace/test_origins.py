"""A command's changes are taken back exactly, and nothing that it did not make is deleted."""

import asyncio
import gzip
import os
import re
import shlex
import sqlite3
import sys
from pathlib import Path

import pytest

from lsp_agent.api.events import Notice
from lsp_agent.system.folders import data_folder
from lsp_agent.workspace import git as git_module
from lsp_agent.workspace.contents import ContentStore
from tests.support.files import git, git_init, write
from tests.workspace.bench import GIT, TEN, Bench, tree


@pytest.fixture(params=["revert", "rewind"])
def go_back(request):
    """Takes everything back, and gives all that the user is told."""

    async def take_back(bench):
        return "\n".join((await getattr(bench, request.param)()).told)

    return take_back


def age(path):
    os.utime(path, (1_600_000_000.5, 1_600_000_000.5))


@pytest.mark.parametrize("then", ["true", "echo more >> web/a"])
async def test_a_clone_that_loses_its_git_folder_keeps_its_files(bench, project, start, go_back, then):
    start({"a": TEN})
    git_init(write(project / "web", {"a": TEN, "deep/b": TEN}))
    write(project, {"web/a": "uncommitted\n", "web/new": "untracked\n"})
    before = tree(project)
    await bench.bash(f"rm -rf web/.git; {then}")
    assert "its git repository is gone" in await go_back(bench)
    assert tree(project) == before


async def test_a_clone_that_was_added_without_gitmodules_is_watched(bench, project, go_back):
    git_init(write(project / "web", {"a": TEN}))
    before = tree(git_init(project))
    await bench.bash("echo more >> web/a")
    await bench.bash("rm -rf web/.git")
    await bench.bash("git rm -q --cached web")
    await go_back(bench)
    assert tree(project) == before


@pytest.mark.parametrize("target", ["dev.db.bak", "old/other.db", "tracked"])
@pytest.mark.parametrize("size", [10, 17 << 20])
async def test_an_ignored_file_that_was_renamed_goes_back(bench, project, start, go_back, target, size):
    start({".gitignore": "*.db\n", "tracked": TEN, "old/stays": ""})
    before = tree(write(project, {"dev.db": b"\0" * size}))
    await bench.bash(f"mv dev.db {target}")
    assert f"Moved {target} back to dev.db." in await go_back(bench)
    assert tree(project) == before


def places_named(told, project):
    """The files that the report says it has moved to, left alone or copied to, and those in such folders."""
    found = re.findall(r"back to ([^\s,]+?)[.,](?:\s|$)|is kept in (\S+)\.$|^(.*) not deleted", told, re.M)
    paths = [project / Path(name).expanduser() for groups in found for name in "".join(groups).split(", ")]
    return [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]


def unpacked(path):
    data = path.read_bytes()
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


PYTHON = shlex.quote(sys.executable)


@pytest.mark.parametrize(
    "commands",
    [
        ["cp dev.db backup && rm dev.db"],
        ["cp dev.db backup", "rm dev.db"],
        ["cp dev.db backup", "echo damaged > dev.db"],
        ["cp dev.db tracked", "rm dev.db"],
        ["mv dev.db tracked && echo fresh > dev.db"],
        ["sed s/p/P/ dev.db > settings.ini && rm dev.db"],
        ["sh convert.sh", "rm dev.db"],
        ["gzip -c dev.db > dev.db.gz && rm dev.db"],
        ["gzip dev.db"],
        ["mv dev.db dev.db.bak && echo more >> dev.db.bak"],
        ["mv data/rows backup"],
        ["mv data backup"],
        ["mv ../outside backup"],
        ["cat dev.db > backup && echo more >> backup && rm dev.db"],
        ["mv ../outside backup && perl -pi -e 's/p/P/' backup"],
        ["mv ../outside tracked && perl -pi -e 's/p/P/' tracked"],
        ["cp ../outside tracked", "rm ../outside"],
        [f"{PYTHON} -c \"import os; p='../outside'; print(open(p).read()); os.remove(p)\" > export"],
        ["cd data && mv rows ../backup && perl -pi -e 's/p/P/' ../backup"],
        ["tar czf backup.tgz data && rm -rf data"],
        ["tar cf archive.tar data", "rm -r data"],
        ["cp dev.db one", "mv one two; rm dev.db"],
    ],
)
async def test_one_copy_of_an_unwatched_file_stays_and_is_named(bench, project, start, go_back, commands):
    start({".gitignore": "*.db\ndata/\n", "tracked": TEN, "convert.sh": "sed s/p/P/ dev.db > converted"})
    for name in ("dev.db", "data/rows", "../outside"):
        age(write(project, {name: f"precious {name}\n"}) / name)
    for command in commands:
        await bench.bash(command)
    told = await go_back(bench.restarted())
    assert any(b"recious" in unpacked(path) for path in places_named(told, project)), told
    assert (project / "tracked").read_text() == TEN


@pytest.mark.parametrize(
    ("command", "copy"),
    [
        ("cp dev.db keep; rm dev.db", "keep"),
        ("mv dev.db dev.db.bak; echo fresh > dev.db", "dev.db.bak"),
        ("gzip dev.db", "dev.db.gz"),
        ("tar cf data.tar data; rm -r data", "data.tar"),
        ("mv ../report.csv r.csv; echo more >> r.csv", "r.csv"),
    ],
)
async def test_what_is_plainly_the_last_copy_stays_where_it_is(bench, project, start, go_back, command, copy):
    start({".gitignore": "*.db\ndata/\n"})
    write(project, {name: f"precious {name}\n" for name in ("dev.db", "data/rows", "../report.csv")})
    await bench.bash(command)
    assert f"{copy} not deleted: " in await go_back(bench)
    assert b"precious" in unpacked(project / copy)


async def test_a_copy_is_kept_if_the_user_has_since_deleted_the_original(bench, project, go_back):
    write(project, {".gitignore": "*.db\n", "dev.db": "precious\n"})
    await bench.bash("tr p P < dev.db > backup")
    await bench.call("Write", file_path="by_tool", content="x\n")
    (project / "dev.db").unlink()
    told = await go_back(bench)
    assert "As dev.db cannot be restored, a copy of what was in backup is kept in" in told
    [copy] = places_named(told, project)
    assert (copy.read_text(), copy.stat().st_mode & 0o777) == ("Precious\n", 0o600)


async def test_a_copy_that_cannot_be_written_is_told(bench, project, go_back):
    write(project, {".gitignore": "*.db\n", "dev.db": "precious\n"})
    await bench.bash("cat dev.db dev.db > backup; rm dev.db")
    write(bench.log.store.folder, {"recovered": "in the way"})
    assert "you may need what was in backup. Only /undo brings it back" in await go_back(bench)


async def test_a_new_file_beside_a_cleaned_build_is_deleted(bench, project, start, go_back):
    start({".gitignore": "dist/\n", "dist/app.js": "built\n"})
    await bench.bash("rm -rf dist && cat > build.sh <<'EOF'\necho building\nEOF")
    assert (await go_back(bench)).startswith("Deleted build.sh.")
    assert not (project / "build.sh").exists()


async def test_a_build_that_writes_ignored_files_makes_no_copy_needful(bench, project, start, go_back):
    start(
        {
            ".gitignore": "dist/\n.coverage\n",
            "dist/app.js": "built\n",
            "build": "echo 1 | tee dist/app.js .coverage",
        }
    )
    await bench.bash("echo made > made")
    await bench.bash("sh build")
    assert await go_back(bench) == "Deleted made.\n.coverage, dist not restored: it is ignored by git."


async def test_a_backup_of_a_file_that_is_still_there_is_deleted(bench, project, start, go_back):
    start({".gitignore": "*.db\n"})
    before = tree(write(project, {"dev.db": "precious\n"}))
    await bench.bash("cp dev.db dev.db.bak")
    assert await go_back(bench) == "Deleted dev.db.bak."
    assert tree(project) == before


async def test_a_file_moved_in_over_another_goes_back_out(bench, project, start, go_back):
    start({"a": TEN})
    outside = write(project.parent, {"notes": "precious\n"}) / "notes"
    await bench.bash("mv ../notes a")
    assert "Restored a." in await go_back(bench)
    assert ((project / "a").read_text(), outside.read_text()) == (TEN, "precious\n")


@pytest.mark.parametrize(
    "command",
    [
        "echo code > server.py; echo more >> server.log",
        "echo code > server.py; rm server.log",
        "cp -p src/a copy",
        "cp -a src copy",
        "ln src/a linked",
        f"{PYTHON} -c \"import shutil; shutil.copytree('src', 'copy')\"",
        "sh copy.sh",
        "mkdir -p src/__pycache__; touch src/__pycache__/a.pyc made",
    ],
)
async def test_what_a_command_plainly_made_is_deleted(bench, project, start, go_back, command):
    start({".gitignore": "*.log\n__pycache__/\n", "src/a": TEN, "copy.sh": "cp -a src copy"})
    age(write(project, {"server.log": "log\n"}) / "src/a")
    await bench.bash("true")
    await bench.bash(command)
    told = await go_back(bench)
    assert told.startswith("Deleted") and "not deleted" not in told and "cache" not in told


async def test_a_file_renamed_by_a_command_is_one_move_that_keeps_later_edits(bench, project, start):
    start({"a": TEN})
    age(project / "a")
    await bench.bash("mv a b")
    assert [(file.path.name, file.status) for file in await bench.review.files()] == [("b", "moved")]
    write(project, {"b": TEN + "mine\n"})
    await bench.revert()
    assert (project / "a").read_text() == TEN + "mine\n"


async def test_files_that_swapped_places_go_back(bench, project, go_back):
    before = tree(write(project, {"a": "1\n", "b": "2\n"}))
    for source, destination in ("at", "ba", "tb"):
        await bench.call("Move", source=source, destination=destination)
    assert "not restored" not in await go_back(bench)
    assert tree(project) == before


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
    copy = (await bench.rewind()).told[-1].removeprefix("What could not be put back is in ").removesuffix(".")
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
    ("attributes", "setup", "data"),
    [
        ("f filter=strip", ["config", "filter.strip.clean", "grep -v output"], b"code\noutput\n"),
        ("f filter=upper", ["config", "filter.upper.clean", "tr a-z A-Z"], b"code\n"),
        ("f ident", [], b"code $Id: mine $\n"),
        ("f text=auto", [], b"code\r\nmore\r\n"),
        ("f text eol=crlf", [], b"code\nmore\n"),
        ("", ["config", "core.autocrlf", "input"], b"code\r\nmore\r\n"),
        ("f working-tree-encoding=UTF-16", [], "\ufeffcode\n".encode("utf-16-be")),
    ],
)
async def test_what_git_converts_comes_back_exactly(bench, project, large, go_back, attributes, setup, data):
    git(project, "init", "-q", "-b", "main")
    if setup:
        git(project, *setup)
    write(project, {".gitattributes": attributes, "f": data}).joinpath("f").chmod(0o600)
    before = tree(git_init(project))
    await bench.bash("rm f")
    assert "Restored f." in await go_back(bench)
    assert tree(project) == before


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
async def test_what_git_does_not_watch_comes_back(bench, project, large, go_back, flag):
    git(git_init(write(project, {"config": TEN})), "update-index", flag, "config")
    before = tree(write(project, {"config": "local settings\n"}))
    await bench.bash("echo more >> config")
    await go_back(bench)
    assert tree(project) == before


async def test_a_file_whose_bytes_git_cannot_give_back_is_left_and_named(bench, project, large, go_back):
    git_init(write(project, {".gitattributes": "* text=auto\n", "mixed": "1\r\n2\n3\r\n"}))
    await bench.bash("echo 4 >> mixed")
    assert await go_back(bench) == "mixed not restored: git does not keep its exact bytes."
    assert (project / "mixed").read_bytes() == b"1\r\n2\n3\r\n4\n"


async def test_an_edit_that_removes_the_last_accent_is_reverted_in_the_old_encoding(bench, project, go_back):
    before = tree(write(project, {"a": "un café très léger\n".encode("cp1252")}))
    await bench.edit("a", (await bench.workspace.read(project / "a")).strip(), "plain")
    await go_back(bench)
    assert tree(project) == before


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
async def test_names_that_are_not_utf8_come_back_after_a_restart(bench, project, start, go_back):
    start({os.fsdecode(b"caf\xe9"): TEN})
    before = tree(project)
    await bench.bash("echo more >> caf*; echo new > $'\\xff'")
    (await go_back(bench.restarted())).encode()
    assert tree(project) == before


@pytest.mark.parametrize("other", ["tool", "command", "revert"])
async def test_overlapping_work_on_one_file_is_all_taken_back(bench, project, start, go_back, other):
    start({"a": TEN})
    await bench.edit("a", "line 3", "earlier")
    began = asyncio.Event()
    bench.progress = lambda text: began.set()
    os.mkfifo(gate := project.parent / "gate")
    slow = asyncio.create_task(
        bench.bash(f"perl -pi -e 's/line 1/slow/' a; echo began; cat {gate}; perl -pi -e 's/line 9/late/' a")
    )
    await began.wait()
    if other == "tool":
        await bench.edit("a", "line 5", "quick")
    elif other == "command":
        await bench.bash("perl -pi -e 's/line 5/quick/' a")
    else:
        await bench.revert("1.1")
    await asyncio.to_thread(gate.write_text, "")
    await slow
    await go_back(bench)
    assert (project / "a").read_text() == TEN
    assert await bench.review.files() == []


async def test_a_slow_git_is_told_at_once_and_tried_again(bench, project, start, monkeypatch, go_back):
    start({"a": TEN, "b": TEN})
    warned = []
    bench.progress = lambda text: warned.extend(e.text for e in bench.events if isinstance(e, Notice))
    with monkeypatch.context() as patch:
        patch.setattr(git_module, "GIT", ("sh", "-c", "exec sleep 600"))
        patch.setattr(git_module, "TIMEOUT", 0.05)
        await bench.bash("echo running; echo more >> a")
    assert "no checkpoint" in warned[0]
    await bench.bash("echo more >> b")
    assert "Changes in the project not restored" in await go_back(bench)
    assert (project / "b").read_text() == TEN


async def test_a_full_disk_is_told_at_once_and_stops_going_back(bench, project, monkeypatch, go_back):
    def full(*arguments):
        raise sqlite3.OperationalError("database or disk is full")

    write(project, {"a": TEN, "b": TEN})
    with monkeypatch.context() as patch:
        patch.setattr(bench.checkpoints.store, "_open", full)
        await bench.bash("echo more >> a")
    [warning] = [event for event in bench.events if isinstance(event, Notice)]
    assert warning.text.startswith("a cannot be taken back: its checkpoint is not saved yet")
    await bench.bash("echo more >> b")
    with monkeypatch.context() as patch:
        patch.setattr(ContentStore, "_insert", full)
        assert "a, b not restored" in await go_back(bench)
    assert (project / "b").read_text() == TEN + "more\n"
    assert "not restored" not in await go_back(bench)
    assert (project / "a").read_text() == (project / "b").read_text() == TEN


@pytest.mark.parametrize("ignored", [None, "", ".local/\n"])
async def test_our_own_store_is_not_part_of_a_home_folder(home, ignored):
    if ignored is not None:
        git_init(write(home, {".gitignore": ignored}))
    bench = Bench(home)
    assert data_folder().is_relative_to(home)
    for name in "ab":
        await bench.bash(f"echo x > {name}; echo x >> {data_folder()}/probe")
    await bench.shell.close()
    assert [change.path for change in bench.changes if not change.lost] == [str(home / "a"), str(home / "b")]


@pytest.mark.parametrize(
    "work",
    [
        {"tool": "Write", "file_path": "logs/new/deep/x", "content": "x\n"},
        {"tool": "Write", "file_path": "src/empty/x", "content": "x\n"},
        {"tool": "Move", "source": "src/a", "destination": "logs/new/a"},
        {"tool": "Bash", "command": "touch top logs/x src/empty/x; mkdir -p new/deep; touch new/deep/x"},
        {"tool": "Bash", "command": "mkdir -p src/empty/new/deep; touch src/empty/new/deep/x"},
        {"tool": "Bash", "command": "mv lib logs/moved; cp -a logs/moved src/copied"},
    ],
)
async def test_only_the_folders_that_the_agent_made_are_removed(bench, project, start, go_back, work):
    start({"src/a": TEN, "lib/deep/b": "b\n"})
    for name in ("logs", "src/empty"):
        (project / name).mkdir()
    before = tree(project)
    await asyncio.sleep(0.02)  # Files are stamped by a coarse clock.
    await bench.call(work["tool"], **{key: value for key, value in work.items() if key != "tool"})
    assert tree(project) != before
    await go_back(bench)
    assert tree(project) == before


async def test_a_new_folder_goes_with_its_last_file_and_again_after_an_undo(bench, project):
    for name in "ab":
        await bench.call("Write", file_path=f"new/{name}", content="x\n")
    await bench.revert(path=project / "new/a")
    await bench.revert(path=project / "new/b")
    assert tree(project) == {}
    write(project, {"old/a": TEN})
    await bench.bash("rm -r old")
    reverted = await bench.revert()
    assert (project / "old/a").read_text() == TEN
    await bench.going_back.undo_revert(reverted.number)
    assert tree(project) == {}


@pytest.mark.parametrize("watched", ["true", "false"])
@pytest.mark.parametrize(
    "command", ["chmod 600 a", "chmod -R go-r .", "chmod +x a d/b", "chmod 444 d/*", "chmod 600 a; echo >> a"]
)
async def test_a_mode_that_git_does_not_see_comes_back(bench, project, large, go_back, watched, command):
    git_init(write(project, {"a": TEN, "d/b": TEN}))
    git(project, "config", "core.fileMode", watched)
    await bench.bash("true")
    (project / "a").chmod(0o664)
    before = tree(project)
    await bench.bash(command)
    assert tree(project) != before
    await go_back(bench)
    assert tree(project) == before


async def test_files_that_a_command_swapped_get_their_own_modes_back(bench, project, start, go_back):
    write(project, {"a": "1\n", "b": "2\n"}).joinpath("a").chmod(0o444)
    start({})
    before = tree(project)
    await bench.bash("mv a t && mv b a && mv t b")
    await go_back(bench)
    assert tree(project) == before


@pytest.mark.parametrize(
    "work",
    [
        {"tool": "Bash", "command": "rm -r private"},
        {"tool": "Bash", "command": "mv private other"},
        {"tool": "Delete", "file_path": "private"},
        {"tool": "Move", "source": "private", "destination": "other"},
    ],
)
async def test_a_folder_comes_back_with_its_mode(bench, project, start, go_back, work):
    start({"private/shared/notes": TEN})
    modes = {"private": 0o700, "private/shared": 0o770}
    for name, mode in modes.items():
        (project / name).chmod(mode)
    await bench.call(work["tool"], **{key: value for key, value in work.items() if key != "tool"})
    await go_back(bench.restarted())
    assert {name: (project / name).stat().st_mode & 0o777 for name in modes} == modes


async def test_a_file_that_is_restored_in_part_is_named_once(bench, project, go_back):
    write(project, {".gitignore": "local.cfg\n", "local.cfg": TEN})
    await bench.edit("local.cfg", "line 1", "one")
    await bench.bash("echo more >> local.cfg")
    told = await go_back(bench)
    assert told.startswith("Restored local.cfg only in part: it is ignored by git.")
    assert told.count("Restored") == 1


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
    named = re.findall(r"index still has what was taken back in (.*), so", await go_back(bench))
    assert "".join(named) == staged
    assert (project / ".git/index").read_bytes() == index


async def test_undoing_a_rewind_says_nothing_of_the_users_staged_work(bench, project):
    git_init(write(project, {"a": TEN}))
    git(write(project, {"a": TEN.replace("line 1", "mine")}), "add", "a")
    await bench.edit("a", "mine", "agent")
    assert (await bench.rewind((await bench.rewind()).number)).told == ["Restored a."]
