"""Checkpoints when git is slow, the disk is full, or the store lies in the project."""

import sqlite3

import pytest

from lsp_agent.api.events import Notice
from lsp_agent.system.folders import data_folder
from lsp_agent.workspace import git as git_module
from lsp_agent.workspace.contents import ContentStore
from tests.support.files import git_init, write
from tests.workspace.bench import TEN, Bench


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
    assert warning.text.startswith("a cannot be restored later: its checkpoint is not saved yet")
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
