"""What a chat is told of each call, live and in a replay."""

import sys
from dataclasses import replace

import pytest

from lsp_agent.api.events import ToolCall, ToolResult
from lsp_agent.api.files import FileEdit
from tests.support.agent import running_agent
from tests.support.files import write
from tests.support.service import call


def rows_in(events):
    calls = {event.id: event for event in events if isinstance(event, ToolCall)}
    results = {event.id: event for event in events if isinstance(event, ToolResult)}
    return [(each, results[id]) for id, each in calls.items()]


def rows(agent):
    """The live rows. A replay must have the same."""
    live, again = rows_in(agent.events), rows_in(agent.session.transcript())
    assert [(a, replace(b, text="")) for a, b in again] == [(a, replace(b, text="")) for a, b in live]
    return live


def lines(agent):
    return [(each.kind, each.title, end.state, end.summary) for each, end in rows(agent)]


def edit(path, old, new):
    return call("Edit", file_path=path, old_string=old, new_string=new)


def hook(event, matcher, command):
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}


@pytest.fixture
async def agent(project, service):
    async with running_agent(project, permission_mode="bypassPermissions") as driver:
        yield driver


async def test_reads_searches_and_edits(agent, project, service):
    write(project, {"a.py": "one\ntwo\nthree\n", "old/b.py": "b\n", "old/c.py": "c\nc\n"})
    service.script(
        call("Read", file_path="a.py"),
        call("Read", file_path="a.py", offset=2, limit=2),
        call("Grep", pattern="absent"),
        call("Glob", pattern="**/*.py"),
        edit("a.py", "two\n", "2\n2\n"),
        call("Write", file_path="n.py", content="new\n"),
        call("Move", source="n.py", destination="m.py"),
        call("Delete", file_path="old"),
        "Done.",
    )
    await agent.say("go")
    assert lines(agent) == [
        ("read", "Read a.py", "done", "3 lines"),
        ("read", "Read a.py", "done", "lines 2-3"),
        ("search", "Grep absent", "done", "no matches"),
        ("search", "Find files **/*.py", "done", "3 files"),
        ("edit", "Edit a.py", "done", "+2 −1"),
        ("edit", "Write n.py", "done", "+1"),
        ("edit", "Move n.py to m.py", "done", ""),
        ("edit", "Delete old/ and its 2 files", "done", "2 files, −3"),
    ]
    *_, edited, _, moved, deleted = rows(agent)
    diff = "@@ -1,3 +1,4 @@\n one\n-two\n+2\n+2\n three\n"
    assert edited[1].edits == (FileEdit(project / "a.py", "changed", 2, 1, 1, diff),)
    assert [row[0].path for row in (edited, moved, deleted)] == [project / "a.py", project / "m.py", None]
    assert [each.status for each in (*moved[1].edits, *deleted[1].edits)] == ["moved", "deleted", "deleted"]


async def test_a_failed_test_run_shows_its_last_lines_exit_code_and_time(agent, project, service):
    write(project, {"test_a.py": "def test_sum():\n    assert 1 + 1 == 3\n"})
    service.script(
        call("Bash", command=f"{sys.executable} -m pytest --color=yes -p no:cacheprovider"), "Done."
    )
    await agent.say("go")
    [(start, end)] = rows(agent)
    assert (start.kind, end.state, end.exit_code) == ("command", "failed", 1)
    assert end.summary == f"exit 1 · {end.seconds:.1f} s"
    *_, which, total = end.preview.split("\n")
    assert which.startswith("FAILED test_a.py::test_sum") and total.startswith("1 failed in ")
