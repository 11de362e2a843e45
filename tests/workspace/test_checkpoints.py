import asyncio
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lsp_agent.system.errors import UserError
from lsp_agent.system.folders import project_folder
from tests.support.files import git, git_init, write
from tests.workspace.bench import GIT, TEN, Bench, tree

COMMIT = f"{GIT} commit -qam Work"


async def test_what_a_command_did_is_restored_in_a_later_process_and_that_can_be_undone(
    bench, project, start
):
    (project / "link").symlink_to("a.txt")
    files = ["a.txt", "run.sh", "dir/old", "was_file", "was_dir/x", "-odd näme\n[1].txt", "moved"]
    start({**dict.fromkeys(files, TEN), "logo.bin": bytes(range(256)), "legacy": b"caf\xe9\r\n"})
    write(project, {"untracked": "mine", "dir/old": "uncommitted work"})
    before = tree(project)
    await bench.bash(
        "echo more | tee -a a.txt legacy untracked ./-odd*; chmod +x run.sh; rm -r dir was_file was_dir;"
        "printf '\\0\\1' > logo.bin; mkdir -p new/deep was_file; touch new/deep/f was_file/g was_dir;"
        "ln -sf run.sh link; mv moved elsewhere"
    )
    after = tree(project)
    restored = await (bench := bench.restarted()).rewind()
    assert (restored.problems, tree(project)) == ([], before)
    undone = await bench.restarted().rewind(restored.number)
    assert (undone.problems, tree(project)) == ([], after)


async def test_the_users_later_edits_are_kept(bench, project, start):
    start({"a": TEN})
    await bench.edit("a", "line 1", "by tool")
    write(project, {"a": (project / "a").read_text().replace("line 2", "between")})
    await bench.bash("perl -pi -e 's/line 5/by shell/' a")
    write(project, {"a": (project / "a").read_text() + "afterwards\n"})
    assert (await bench.rewind()).problems == []
    assert (project / "a").read_text() == TEN.replace("line 2", "between") + "afterwards\n"


async def test_a_conflict_is_named_and_the_other_files_are_restored(bench, project, start):
    start({"a": TEN, "b": TEN})
    await bench.bash("perl -pi -e 's/line 5/agent/' a b; echo agent > new")
    write(project, {"a": TEN.replace("line 5", "mine"), "new": "agent\nmine\n"})
    problems = (await bench.rewind()).problems
    assert sorted(problem.partition(" not restored: conflict")[0] for problem in problems) == ["a", "new"]
    texts = [(project / name).read_text() for name in ("a", "b", "new")]
    assert texts == [TEN.replace("line 5", "mine"), TEN, "agent\nmine\n"]


@pytest.mark.parametrize("order", ["save", "save command", "command save", "command save command"])
async def test_a_save_while_a_command_runs_stays_the_users(bench, project, start, order):
    start({"a": TEN})
    file = project / "a"
    async with bench.checkpoints.watching(bench.changed):
        for step, who in enumerate(order.split()):
            text = file.read_text()
            file.write_text(
                text.replace("line 8", "mine") if who == "save" else text.replace(f"line {step}", "x")
            )
            if who == "save":
                bench.checkpoints.user_saved(file, text, file.read_text())
    assert (await bench.rewind()).problems == []
    assert file.read_text() == TEN.replace("line 8", "mine")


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


async def test_what_cannot_be_restored_is_said(bench, project, start):
    start({".gitignore": "build/\n*.log\n"})
    write(project, {"build/deep/out": "1", "quiet.log": "1", "big": bytes(17 << 20)})
    await bench.bash("echo 2 >> build/deep/out; echo 2 > new.log; echo 2 >> big")
    ignored, large = sorted((await bench.rewind()).problems, reverse=True)
    assert ignored == "build, new.log not restored: it is ignored by git."
    assert large.startswith("big not restored: it is over 16 MiB")


async def test_a_file_that_stops_being_ignored_is_not_taken_for_new(bench, project, start):
    start({".gitignore": "vendor/\n.env\n", "vendor/lib": "1", ".env": "1"})
    before = tree(project)
    await bench.bash("rm .gitignore")
    await bench.rewind()
    assert tree(project) == before


async def test_a_cancelled_command_is_still_recorded(bench, project, start):
    start({"a": TEN})
    began = asyncio.Event()
    bench.progress = lambda text: began.set()
    task = asyncio.create_task(bench.bash("rm a; echo gone; sleep 600"))
    await began.wait()
    task.cancel()
    await asyncio.wait([task])
    await bench.rewind()
    assert (project / "a").read_text() == TEN


async def test_the_repository_is_never_touched(bench, project, large):
    git_init(write(project, {"a": TEN, "b": TEN}))
    write(project, {"b": "staged"})
    git(project, "add", "b")
    before = tree(project / ".git")
    await bench.bash("echo x > a; echo y > b; touch c")
    await bench.rewind()
    assert tree(project / ".git") == before
    assert git(project, "status", "--short") == "M  b\n"


@pytest.mark.parametrize(
    "command",
    [
        f"echo x > sub/a; rm sub/b; touch sub/c; git add -A; {COMMIT}",
        "git reset -q --hard; git clean -qfd",
        "git rm -q --cached sub/a; echo x > sub/a",
    ],
)
@pytest.mark.parametrize("root", [".", "sub"])
async def test_files_come_back_after_git_commands(project, large, command, root):
    git_init(write(project, {"sub/a": "first", "sub/dirty": "1"}))
    git_init(write(project, {"sub/a": TEN, "sub/b": TEN}))
    before = tree(write(project, {"sub/dirty": "2", "sub/untracked": "3"}))
    bench = Bench(project / root)
    await bench.bash(f"cd '{project}'; {command}")
    assert tree(project) != before
    assert ((await bench.rewind()).problems, tree(project)) == ([], before)


async def test_a_checkout_with_converted_line_ends_comes_back_the_same(bench, project, large):
    (project / "link").symlink_to("a.bat")
    before = tree(git_init(write(project, {".gitattributes": "* text eol=crlf\r\n", "a.bat": "1\r\n2\r\n"})))
    await bench.bash("rm a.bat link")
    await bench.rewind()
    assert tree(project) == before


async def test_repositories_within_the_project_are_covered(bench, project, start):
    git_init(write(project / "lib", {"a": TEN}))
    start({".gitmodules": '[submodule "lib"]\n\tpath = lib\n'})
    git_init(write(project / "clone", {"a": TEN}))
    before = tree(project)
    await bench.bash("echo x > lib/a; rm clone/a")
    assert ((await bench.rewind()).problems, tree(project)) == ([], before)


async def test_a_small_repository_gets_back_even_what_git_does_not_keep(bench, project):
    write(project, {".gitattributes": "* text=auto\n", "crlf": "1\r\n", "private": "2", "other": "3"})
    (project / "private").chmod(0o600)
    before = tree(git_init(project))
    await bench.bash("rm crlf private; chmod 640 other")
    assert ((await bench.rewind()).problems, tree(project)) == ([], before)


async def test_a_damaged_repository_still_has_checkpoints(bench, project):
    before = tree(write(git_init(write(project, {"a": TEN})), {".git/index": "damaged"}))
    await bench.bash("rm a")
    assert ((await bench.rewind()).problems, tree(project)) == ([], before)


async def test_losing_the_repository_is_reported(bench, project, large):
    git_init(write(project, {"a": TEN}))
    await bench.bash("rm -rf .git a")
    assert "its git repository is gone" in (await bench.rewind()).problems[0]


async def test_open_buffers_follow_a_restore(bench, project):
    write(project, {"a": TEN})
    bench.buffers[project / "a"] = TEN
    await bench.edit("a", "line 1", "agent")
    await bench.call("Move", source="a", destination="dir/b")
    bench.buffers[project / "dir/b"] += "typed\n"
    assert (await bench.rewind()).problems == []
    assert bench.buffers == {project / "a": TEN + "typed\n"}
    assert list(tree(project)) == ["a"]


async def test_a_command_is_undone_beneath_an_unsaved_buffer(bench, project, start):
    start({"a": TEN})
    bench.buffers[project / "a"] = TEN + "typed\n"
    await bench.bash("perl -pi -e 's/line 5/agent/' a")
    await bench.rewind()
    assert ((project / "a").read_text(), bench.buffers[project / "a"]) == (TEN, TEN + "typed\n")


async def test_the_store_is_private_and_holds_only_what_changed(bench, project):
    write(project, {"a": "1", "bystander": "2"})
    await bench.bash("echo x > a")
    files = list(project_folder(project).glob("checkpoints.*"))
    assert files and all(file.stat().st_mode & 0o077 == 0 for file in files)
    with pytest.raises(UserError, match="no longer stored"):
        bench.checkpoints.store.get(Bench(project.parent).checkpoints.store.put(["2"])[0])


async def test_a_damaged_store_stops_no_work_and_is_named(bench, project):
    write(project_folder(project), {"checkpoints.sqlite": "damaged" * 100})
    write(project, {"a": "1"})
    await bench.edit("a", "1", "2")
    await bench.bash("echo -n 3 >> a")
    assert "checkpoint store failed" in (await bench.rewind()).problems[0]
    assert (project / "a").read_text() == "23"


NAMES = st.sampled_from(["a", "b", "d/c"])
KINDS = st.sampled_from(["edit", "write", "move", "delete", "append", "rm", "mv", "chmod", "binary"])


async def act(bench, number, kind, name, other):
    commands = {
        "append": f"echo {number} >> {name}",
        "rm": f"rm {name}",
        "mv": f"mv {name} {other}",
        "chmod": f"chmod +x {name}",
        "binary": f"printf '\\0{number}' > {name}",
    }
    try:
        if kind == "edit":
            await bench.edit(name, f"line {number}", f"edit {number}\nmore")
        elif kind == "write":
            await bench.edit(name, "", f"new {number}\n")
        elif kind == "move":
            await bench.call("Move", source=name, destination=other)
        elif kind == "delete":
            await bench.call("Delete", file_path=name)
        else:
            await bench.call("Bash", command=commands[kind])
    except UserError:
        pass  # The step did not fit the files as they are.


@settings(derandomize=True, max_examples=30, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(KINDS, NAMES, NAMES), min_size=2, max_size=7), st.booleans(), st.booleans())
def test_any_run_of_changes_can_be_rewound_or_reverted(tmp_path, steps, in_git, by_review):
    async def scenario():
        root = Path(tempfile.mkdtemp(dir=tmp_path)).resolve()
        write(root, {"a": TEN, "d/c": TEN.replace("\n", "\r\n").encode("utf-16"), "d/stays": ""})
        before, bench = tree(git_init(root) if in_git else root), Bench(root)
        for number, step in enumerate(steps):
            await act(bench, number, *step)
        after = tree(root)
        undoing = (await (bench.revert() if by_review else bench.rewind())).number
        assert tree(root) == before
        if by_review and undoing:
            await bench.going_back.undo_revert(undoing)
        elif undoing:
            await bench.rewind(undoing)
        assert tree(root) == after

    asyncio.run(scenario())


@pytest.mark.parametrize("saves", [False, True])
async def test_a_second_rewind_does_not_redo_what_the_first_took_from_beneath_a_buffer(bench, project, saves):
    write(project, {"a": TEN, "b": TEN})
    await bench.edit("b", "line 1", "agent")
    turn = bench.log.last_id + 1
    await bench.edit("a", "line 1", "agent")
    bench.buffers[project / "a"] = (project / "a").read_text() + "typed\n"
    await bench.rewind(turn)
    if saves:
        write(project, {"a": bench.buffers.pop(project / "a")})
    assert (await bench.rewind()).told == ["Restored b."]
    assert (project / "a").read_text() == TEN + "typed\n" * saves
