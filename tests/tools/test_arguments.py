"""An argument is obeyed or refused, and guards judge the call as it runs."""

import json
import unicodedata

import pytest

from tests.extensions.guarding import specific, unattended
from tests.support.files import write
from tests.support.service import call
from tests.support.settings import configure

SHOT = "Shot 9.41\u202fAM.txt"


def hook(home, matcher, command):
    configure(
        home, hooks={"PreToolUse": [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}
    )


async def results(project, service, *calls):
    return (await unattended(project, service, list(calls), "Done."))[0]


async def test_usual_spellings_and_values_in_quotes_are_obeyed(project, service):
    write(project, {"a.txt": "x\nx\ny\n"})
    _, read, ran = await results(
        project,
        service,
        call("Edit", path="a.txt", old_str="x", newString=7, replaceAll="True", explanation="why"),
        call("Read", filePath="a.txt", offset="2", limit=1.0, allow_large="false"),
        call("Bash", cmd="echo hi", run_in_background="false", timeout="5000"),
    )
    assert read.startswith("2\t7\n[Lines 2 to 2") and ran.startswith("hi")


@pytest.mark.parametrize(
    ("tool", "arguments", "fault"),
    [
        (
            "Write",
            {"file_path": "a", "content": "x", "append": True},
            "no argument append. It accepts: file_path, content.",
        ),
        ("Write", {"file_path": "a", "path": "b", "content": "x"}, "file_path is given twice"),
        ("Bash", {"command": "touch a", "cwd": "sub"}, "no argument cwd"),
        ("Bash", {"command": "touch a", "run_in_background": "maybe"}, "not of type 'boolean'"),
        ("Delete", {"file_path": "kept", "recursive": False}, "recursive: only true is supported"),
        ("Read", {"file_path": "kept/a", "offset": -5}, "less than the minimum"),
        ("Agent", {"prompt": "Go", "resume": "1"}, "no argument resume"),
        ("Agent", {"prompt": "Go", "mode": "plan"}, 'only "default" is supported'),
    ],
)
async def test_what_cannot_be_obeyed_is_refused(project, service, tool, arguments, fault):
    write(project, {"kept/a": "a"})
    [result] = await results(project, service, call(tool, **arguments))
    assert fault in result and "did not run" in result
    assert [path.name for path in project.iterdir()] == ["kept"]


async def test_task_is_agent_and_its_model_is_obeyed(project, service):
    task = call("Task", prompt="Go", model="Haiku", description="d", run_in_background=False)
    assert (await unattended(project, service, task, "Found.", "Done."))[0] == ["Found."]
    assert "haiku" in service.requests[1]["model"] and "haiku" not in service.requests[2]["model"]


async def test_the_model_fable_is_obeyed(project, service):
    [result], _ = await unattended(
        project, service, call("Agent", prompt="Go", model="fable"), "Found.", "Done."
    )
    assert result == "Found." and "fable" in service.requests[1]["model"]


@pytest.mark.parametrize(
    ("rule", "tool", "arguments"),
    [
        ("Bash(run_in_background:true)", "Bash", {"command": "true", "background": "TRUE"}),
        ("Bash(touch *)", "Bash", {"cmd": "touch a"}),
        ("Agent(model:opus)", "Task", {"prompt": "Go", "Model": "OPUS"}),
        ("Agent(Explore)", "Task", {"prompt": "Go", "subagentType": "Explore"}),
        ("Edit(a)", "Write", {"path": "a", "text": "x"}),
        (f"Read({SHOT})", "Read", {"file_path": "Shot 9.41 AM.txt"}),
    ],
)
async def test_no_spelling_gets_round_a_rule(project, home, service, rule, tool, arguments):
    write(project, {SHOT: "marker"})
    configure(home, permissions={"deny": [rule]})
    [result] = await results(project, service, call(tool, **arguments))
    assert "denied" in result.lower() and "marker" not in result


@pytest.mark.parametrize(("written", "name"), [("Shot 9.41 AM.txt", SHOT), ("@types/a", "@types/a")])
async def test_a_hook_sees_the_call_as_it_runs(project, home, service, written, name):
    write(project, {name: "one\ntwo\n"})
    hook(home, "Read", f"cat > {home}/seen")
    await results(project, service, call("Read", path=written, Limit="1"))
    assert json.loads((home / "seen").read_text())["tool_input"] == {
        "file_path": str(project / name),
        "limit": 1,
    }


async def test_a_hooks_update_wins_under_any_spelling(project, home, service):
    write(project, {"a": "first", "b": "second"})
    hook(home, "Read", specific(updatedInput={"path": "b"}))
    assert await results(project, service, call("Read", file_path="a")) == ["1\tsecond"]


@pytest.mark.parametrize(
    ("name", "written"),
    [
        (SHOT, "Shot 9.41 AM.txt"),
        (unicodedata.normalize("NFD", "café/é.txt"), "café/é.txt"),
        ("Bob\u2019s/a.txt", "Bob's/a.txt"),
        ("app/[id]/a.txt", r"app/\[id\]/a.txt"),
    ],
)
async def test_a_name_that_looks_the_same_is_used_and_named(project, service, name, written):
    write(project, {name: "old"})
    [result] = await results(
        project, service, call("Edit", file_path=written, old_string="old", new_string="new")
    )
    assert (project / name).read_text() == "new" and f"looks the same: {name}" in result


async def test_an_exact_name_wins_and_two_look_alikes_are_not_guessed_between(project, service):
    write(project, {"a b": "plain", "a\u00a0b": "odd", "c\u00a0d": "1", "c\u202fd": "2"})
    exact, unsure = await results(
        project, service, call("Read", file_path="a b"), call("Delete", file_path="c d")
    )
    assert exact == "1\tplain" and "does not exist" in unsure


async def test_a_move_can_replace_an_odd_character(project, service):
    write(project, {SHOT: "x"})
    await results(project, service, call("Move", source="Shot 9.41 AM.txt", destination="Shot 9.41 AM.txt"))
    assert [path.name for path in project.iterdir()] == ["Shot 9.41 AM.txt"]


async def test_a_background_command_obeys_its_timeout(bench):
    await bench.call("Bash", command="sleep 600", run_in_background=True, timeout=1)
    assert "stopped at its timeout" in await bench.text("BashOutput", bash_id=1, wait=600)


async def test_glob_gives_a_part(bench, project):
    write(project, dict.fromkeys("abc", ""))
    whole = (await bench.text("Glob", pattern="*")).split("\n")
    part, note = (await bench.text("Glob", pattern="*", limit=1, offset=1)).split("\n")
    assert part == whole[1] and "offset=2" in note


@pytest.mark.parametrize("update", [{"-C": 0, "context": 1}, {"-C": 1, "context": 0}])
async def test_a_hook_can_change_either_name_of_greps_context(project, home, service, update):
    write(project, {"a": "x\ny\n"})
    hook(home, "Grep", specific(updatedInput=update))
    assert await results(project, service, call("Grep", pattern="x", context=1)) == ["a:1:x"]
