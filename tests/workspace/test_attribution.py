"""Each change belongs to one conversation, also when their commands overlap."""

import asyncio
import os
from contextlib import asynccontextmanager

import pytest

from lsp_agent.api.events import Notice
from tests.support.files import write
from tests.workspace.bench import TEN, running, tree

OPAQUE = 'eval "$(cat ../{})"'  # Its text tells nothing.


async def names(bench):
    return sorted(file.path.name for file in await bench.review.files())


def warnings(bench):
    return " ".join(event.text for event in bench.events if isinstance(event, Notice))


@pytest.mark.parametrize(
    ("slow", "quick"),
    [
        ("true", "echo other > b"),
        ("true", OPAQUE.format("work")),
        ("pytest b --version || true", OPAQUE.format("work")),
        (OPAQUE.format("idle"), "echo other > b"),
        (OPAQUE.format("idle"), "sh ../work"),
    ],
)
async def test_a_command_gets_only_its_own_changes(bench, other, project, start, go_back, slow, quick):
    start({"a": TEN, "b": TEN})
    write(project.parent, {"work": "echo other > b", "idle": "true"})
    async with running(bench, "echo first >> a", f"echo last >> a; {slow}"):
        await other.bash(quick)
    assert (await names(bench), await names(other)) == (["a"], ["b"])
    assert await go_back(bench) == "Restored a."
    assert ((project / "a").read_text(), (project / "b").read_text()) == (TEN, "other\n")
    assert await go_back(other) == "Restored b."
    assert warnings(bench) == warnings(other) == ""


async def test_a_change_that_lands_as_another_command_ends_is_not_that_ones(bench, other, project):
    async with running(other, after="echo late > b"), running(bench):
        write(project, {"b": "early\n"})
    assert (await names(bench), await names(other)) == ([], ["b"])


async def test_commands_that_name_one_file_are_told_apart_by_what_they_wrote(bench, other, project, go_back):
    write(project, {"a": TEN})
    async with running(bench, after="perl -pi -e 's/line 1/slowly/' a"):
        await other.bash("perl -pi -e 's/line 2/quickly/' a")
    assert await go_back(bench) == "Restored a."
    assert (project / "a").read_text() == TEN.replace("line 2", "quickly")


async def test_a_change_of_unknown_origin_is_listed_once_and_goes_back_only_by_name(
    bench, other, project, go_back
):
    write(project, {"a": TEN})
    write(project.parent, {"work": "echo more >> a", "idle": "true"})
    async with running(bench, OPAQUE.format("idle")):
        await other.bash(OPAQUE.format("work"))
    assert (await names(bench), await names(other)) == ([], ["a"])
    assert "either conversation may have changed it" in warnings(other)
    assert "under review there" in warnings(bench)
    for each in (bench, other.restarted()):
        assert (await go_back(each)).startswith("a not restored: another conversation's command may have")
        assert (project / "a").read_text() == TEN + "more\n"
    assert (await each.revert(path=project / "a")).told == ["Restored a."]
    assert (project / "a").read_text() == TEN


async def test_a_program_that_reads_a_file_does_not_get_anothers_change_to_it(bench, other, project, go_back):
    write(project, {"src/a": TEN})
    write(project.parent, {"work": "echo more >> src/a"})
    async with running(bench, "cksum src/a; tar cf /dev/null src"):
        await other.bash(OPAQUE.format("work"))
    assert (await names(bench), await names(other)) == ([], ["a"])
    await go_back(bench)
    assert (project / "src/a").read_text() == TEN + "more\n"


async def test_a_script_gets_the_files_that_it_names_during_anothers_program(bench, other, project):
    write(project, {"a": TEN, "fix.pl": 'open F, ">>", "a"; print F "more"'})
    async with running(bench, OPAQUE.format("missing")):
        await other.bash("perl fix.pl")
    assert (await names(bench), await names(other), warnings(other)) == ([], ["a"], "")


async def test_a_formatter_gets_the_formatting_during_anothers_build(bench, other, project, go_back):
    write(project, {"src/a": "x=1\n", "tasks": "#!/bin/sh\nperl -pi -e 's/=/ = /' $(find . -name a)\n"})
    (project / "tasks").chmod(0o755)
    async with running(bench, "tar cf /dev/null src"):
        await other.bash("./tasks format")
    assert (await names(bench), await go_back(other), warnings(other)) == ([], "Restored src/a.", "")


async def test_a_background_jobs_work_is_not_another_conversations(bench, other, project, go_back):
    write(project, {"a": TEN})
    os.mkfifo(gate := project.parent / "gate")
    await bench.call("Bash", command=f"cat {gate}; echo job >> a", run_in_background=True)
    async with running(other, "echo mine > b"):
        await asyncio.to_thread(gate.write_text, "")
        await bench.shell.job("1").child.wait()
    assert await go_back(other) == "Deleted b."
    assert ((project / "a").read_text(), await names(bench)) == (TEN + "job\n", ["a"])


async def test_edits_and_going_back_do_not_wait_for_anothers_command(bench, other, project, start, go_back):
    before = tree(start({"a": TEN, "gone": TEN}))
    async with running(other, OPAQUE.format("missing")):
        await bench.edit("a", "line 1", "one")
        await bench.bash("rm gone; echo new > new")
        await bench.call("Move", source="a", destination="b")
        assert await names(bench) == ["b", "gone", "new"]
        await go_back(bench)
    assert (tree(project), other.changes) == (before, [])


async def test_a_review_goes_on_during_anothers_command(bench, other, project):
    write(project, {"a": TEN})
    await bench.edit("a", "line 1", "one")
    async with running(other):
        bench.buffers[project / "a"] = TEN
        assert await names(bench) == []
        bench.buffers[project / "a"] = TEN.replace("line 1", "one, says the user")
        assert await names(bench) == []
        bench.buffers[project / "a"] = TEN.replace("line 1", "one")
        assert await names(bench) == ["a"]


@pytest.mark.parametrize("subagent", [False, True])
async def test_a_running_commands_work_is_not_told_as_the_users(bench, other, project, subagent):
    write(project, {"a": TEN})
    await bench.edit("a", "line 1", "one")
    async with running(bench if subagent else other, "perl -pi -e 's/one/two/' a"):
        notes = await bench.notes()
    told = "Another conversation edited your change to a at line 2. Read the file again before you edit it."
    assert (notes, await bench.notes()) == ([] if subagent else [told], [])


async def test_parallel_edits_of_one_file_are_not_told_as_the_users(bench, project):
    write(project, {"a": TEN})

    async def work(line):
        notes = []
        for step in range(5):
            await bench.edit("a", f"line {line}", f"line {line} step{step}")
            notes += await bench.notes()
        return notes

    assert await asyncio.gather(*map(work, (1, 2, 7))) == [[], [], []]
    assert ((await bench.rewind()).problems, (project / "a").read_text()) == ([], TEN)


async def test_a_command_that_overtakes_a_revert_keeps_its_text(bench, other, project, monkeypatch):
    write(project, {"a": TEN})
    await bench.edit("a", "line 1", "one")
    reverting = bench.review.reverting

    @asynccontextmanager
    async def overtaken(choice):
        async with reverting(choice) as targets:
            write(project, {"a": TEN.replace("line 1", "one two")})
            yield targets

    monkeypatch.setattr(bench.review, "reverting", overtaken)
    async with running(other):
        assert "it changed just as" in (await bench.revert()).problems[0]
    assert (project / "a").read_text() == TEN.replace("line 1", "one two")
    assert (await other.revert()).problems == []
    monkeypatch.undo()
    assert ((await bench.revert()).problems, (project / "a").read_text()) == ([], TEN)
