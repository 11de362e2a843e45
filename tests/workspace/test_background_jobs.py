import asyncio
import os
import shutil
from contextlib import asynccontextmanager

import pytest

from lsp_agent.api.events import Notice
from lsp_agent.workspace import jobs
from tests.support.files import git, git_init, write
from tests.workspace.bench import TEN, running, tree

MINE = TEN.replace("line 8", "mine")
CODEMOD = """perl -e 'open(F, ">>", "sr" . "c/a"); print F "job\\n"'"""
SERVER = "make --version; perl -e 1"  # For all that its text tells, it could write anywhere.
DEV_SERVER = "make serve"


async def finished(bench, command):
    await bench.call("Bash", command=command, run_in_background=True)
    assert "exited" in await bench.text("BashOutput", id=bench.shell.jobs()[-1].id, wait=60)


@asynccontextmanager
async def job(bench, before="true", after="true"):
    """It has run `before` when the block begins, and runs `after` when that ends."""
    ready, gate = (bench.root.parent / name for name in ("ready", "gate"))
    for pipe in (ready, gate):
        os.mkfifo(pipe)
    await bench.call("Bash", command=f"{before}; cat {ready}; cat {gate}; {after}", run_in_background=True)
    await asyncio.to_thread(ready.write_text, "")
    try:
        yield
    finally:
        await asyncio.to_thread(gate.write_text, "")
        await bench.call("BashOutput", id="1", wait=60)


def warnings(bench):
    return [event.text for event in bench.events if isinstance(event, Notice)]


@pytest.fixture
def long_jobs(monkeypatch):
    monkeypatch.setattr(jobs, "SHORT_SECONDS", -1)
    monkeypatch.setattr(jobs, "SHORT_FAILURE_SECONDS", -1)


@pytest.mark.parametrize("command", ["rm -rf src", CODEMOD, "mv src lib; echo new > new"])
@pytest.mark.parametrize("ending", ["true", "false"])
async def test_a_short_job_is_taken_back_like_a_command(
    bench, project, start, go_back, command, ending, monkeypatch
):
    monkeypatch.setattr(jobs, "SHORT_FAILURE_SECONDS", jobs.SHORT_SECONDS)  # The machine may be slow.
    start({"src/a": TEN, "src/b": TEN})
    before = tree(write(project, {"src/a": MINE, "src/untracked": "mine"}))
    await finished(bench, f"{command}; {ending}")
    assert tree(project) != before
    await go_back(bench.restarted())
    assert (tree(project), warnings(bench)) == (before, [])


async def test_a_jobs_end_is_recorded_though_nobody_asks(bench, project):
    write(project, {"a": TEN})
    recorded = asyncio.Event()
    bench.shell.record_changes = lambda changes: recorded.set()
    await bench.call("Bash", command="rm a", run_in_background=True)
    await recorded.wait()


async def test_what_a_running_job_plainly_removed_or_formatted_comes_back(bench, project, start, go_back):
    start({"src/a": TEN, "b": "x=1\n", "tasks": "#!/bin/sh\nperl -pi -e 's/=/ = /' $(find . -name b)\n"})
    (project / "tasks").chmod(0o755)
    before = tree(write(project, {"src/a": MINE}))
    async with job(bench, "rm -rf src; ./tasks format"):
        assert (project / "b").read_text() == "x = 1\n"
        await go_back(bench)
        assert tree(project) == before
    assert await bench.review.files() == []


@pytest.mark.parametrize("ending", ["true", "false"])
async def test_a_long_jobs_change_is_taken_back_only_by_name(
    bench, project, start, go_back, ending, long_jobs
):
    start({"src/a": TEN})
    write(project, {"src/a": MINE})
    await finished(bench, f"{CODEMOD}; {ending}")
    assert "src/a changed while a background command ran" in warnings(bench)[0]
    assert "either you or a background command changed it" in await go_back(bench)
    assert (project / "src/a").read_text() == MINE + "job\n"
    await bench.revert(path=project / "src/a")
    assert (project / "src/a").read_text() == MINE


@pytest.mark.parametrize("server", [SERVER, DEV_SERVER, "sed -i s/none// a", "true"])
async def test_the_users_work_outside_the_editor_stays(bench, project, start, go_back, long_jobs, server):
    start({"a": TEN, "gone": TEN, "moved": "moved\n"})
    async with job(bench, server):
        write(project, {"a": MINE, "new": "mine"})
        (project / "gone").unlink()
        (project / "moved").rename(project / "elsewhere")
        mine = tree(project)
        await go_back(bench)
        assert tree(project) == mine
    await go_back(bench)
    assert tree(project) == mine


@pytest.mark.parametrize("server", [SERVER, DEV_SERVER])
async def test_saves_and_edits_beside_a_server_stay_apart(bench, project, start, go_back, server):
    start({"a": TEN})
    async with job(bench, server):
        write(project, {"a": MINE})
        bench.checkpoints.user_saved(project / "a", TEN, MINE)
        await bench.edit("a", "line 1", "one")
        await bench.bash("echo more >> a")
        assert await go_back(bench) == "Restored a."
    assert ((project / "a").read_text(), warnings(bench), await bench.review.files()) == (MINE, [], [])


async def test_a_file_that_was_saved_and_then_removed_comes_back_as_saved(bench, project, start, go_back):
    start({"a": TEN})
    async with job(bench, after="rm a"):
        write(project, {"a": MINE})
        bench.checkpoints.user_saved(project / "a", TEN, MINE)
    await go_back(bench)
    assert (project / "a").read_text() == MINE


async def test_an_edit_beside_a_development_server_is_no_hunk_but_has_a_copy(bench, project, start):
    start({"a": TEN, "b": TEN})
    await bench.edit("a", "line 1", "one")
    async with job(bench, DEV_SERVER):
        write(project, {"a": MINE.replace("line 1", "one"), "b": MINE})
        told = (await bench.rewind()).told
    assert ([(project / name).read_text() for name in "ab"], warnings(bench)) == ([MINE, MINE], [])
    assert told[-1].startswith("The earlier versions that could not be restored are saved in")
    assert [path.read_text() for path in bench.log.store.folder.glob("recovered/*/*/b")] == [TEN]


async def test_what_went_during_a_test_run_can_be_had_back(bench, project, start):
    start({"src/a": TEN})
    async with job(bench, "make test"):
        shutil.rmtree(project / "src")
    await bench.revert(path=project / "src/a")
    assert (project / "src/a").read_text() == TEN


async def test_the_users_checkout_beside_a_server_is_no_change(bench, project, large):
    git_init(write(project, {"a": TEN}))
    async with job(bench, SERVER):
        git(project, "checkout", "-qb", "other")
        write(project, {"a": MINE})
        git(project, "commit", "-qam", "Mine")
        await bench.rewind()
        assert await bench.review.files() == []
    assert (project / "a").read_text() == MINE


async def test_a_job_outlasts_the_command_that_it_overlaps(bench, other, project, go_back):
    write(project, {"a": TEN})
    async with job(bench, after="rm a"), running(other, "echo b > b"):
        pass
    assert (await go_back(bench), await go_back(other)) == ("Restored a.", "Deleted b.")


async def test_nothing_is_watched_once_the_job_has_ended(bench, project):
    write(project, {"a": TEN})
    await finished(bench, SERVER)
    write(project, {"a": MINE})
    await bench.bash("touch b")
    assert [change.path for change in bench.changes] == [str(project / "b")]


@pytest.mark.parametrize("in_background", [False, True])
@pytest.mark.parametrize(
    "launch", ["({}) >/dev/null 2>&1 &", "setsid sh -c '{}' >/dev/null 2>&1 &", "script"]
)
async def test_what_a_command_left_running_is_watched_too(bench, project, start, launch, in_background):
    for pipe in (gate := project.parent / "gate", done := project.parent / "done"):
        os.mkfifo(pipe)
    work = f"cat {gate}; rm -r src; cat {done}"
    start({"src/a": TEN, "launch.sh": f"({work}) >/dev/null 2>&1 &"})
    write(project, {"src/a": MINE})
    command = "sh launch.sh" if launch == "script" else launch.format(work)
    await (finished(bench, command) if in_background else bench.bash(command))
    for pipe in (gate, done):
        await asyncio.to_thread(pipe.write_text, "")
    await bench.revert(path=project / "src/a")
    assert (project / "src/a").read_text() == MINE
