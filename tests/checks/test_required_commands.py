"""A turn does not end while a required command fails, or has not run since the last change."""

import pytest

from lsp_agent.api import events
from lsp_agent.checks.parsing import parse_check
from tests.support.agent import running_agent, user_settings
from tests.support.checks import create, edit, required, turn, write_checks
from tests.support.cli import run, run_json
from tests.support.files import git, git_init, write
from tests.support.service import call, http_error, text_of

TEST = "sh test.sh"
EDITS = {"permission_mode": "acceptEdits", "trust": True}


@pytest.fixture(autouse=True)
def repository(project):
    script = "echo ran >> runs.log; grep -q good src/a.py || { echo 'a.py is bad'; exit 1; }"
    write(project, {"src/a.py": "good\n", "test.sh": script, ".gitignore": "runs.log\n", "runs.log": ""})
    write_checks(project, tests=required(TEST, "src/**"))
    git_init(project)


def runs(project):
    return (project / "runs.log").read_text().count("ran")


async def test_it_runs_only_after_a_change_to_its_paths(project, service):
    async with running_agent(project, **EDITS) as agent:
        await turn(agent, service, create("README.md", "Hello"))
        assert runs(project) == 0
        end, _ = await turn(agent, service, edit("src/a.py", "good", "good too"), "Finished.")
        assert runs(project) == 1 and end.text == "Finished." and not end.broken
        assert agent.of(events.ToolCall)[-1].title == "Bash sh test.sh (for the check tests)"
        await turn(agent, service, "Hello.")
    assert runs(project) == 1


async def test_a_failure_goes_back_to_the_model(project, service):
    steps = [edit("src/a.py", "good", "bad"), "Finished.", edit("src/a.py", "bad", "good now"), "Fixed."]
    async with running_agent(project, **EDITS) as agent:
        end, _ = await turn(agent, service, *steps)
    told = text_of(service.requests[2]["messages"][-1])
    assert "The tests must pass." in told and "a.py is bad" in told
    assert end.text == "Fixed." and not end.broken and runs(project) == 2


@pytest.mark.parametrize(
    ("own", "later", "count"),
    [(TEST, [], 1), (TEST, [create("src/b.py", "")], 2), (f"{TEST} || true", [], 2)],
)
async def test_the_models_own_run_counts_if_it_is_the_same_and_the_last(project, service, own, later, count):
    async with running_agent(project, permission_mode="bypassPermissions", trust=True) as agent:
        await turn(agent, service, edit("src/a.py", "good", "good too"), call("Bash", command=own), *later)
    assert runs(project) == count


async def test_a_command_that_changes_its_own_paths_runs_once(project, service):
    write_checks(project, tests=required(f"{TEST}; echo >> src/a.py"), other=required("echo >> src/b.py"))
    async with running_agent(project, **EDITS) as agent:
        end, _ = await turn(agent, service, edit("src/a.py", "good", "good too"))
    assert runs(project) == 1 and not end.broken


@pytest.mark.parametrize(("choice", "count"), [("allow", 1), ("deny", 0)])
async def test_a_projects_command_waits_for_trust(project, service, choice, count):
    service.script(edit("src/a.py", "good", "good too"))
    async with running_agent(project, permission_mode="acceptEdits") as agent:
        ended = agent.send("Go")
        question = await agent.answer(choice)
        await ended
    assert question.kind == "trust" and TEST in question.detail and runs(project) == count


async def test_a_deny_rule_holds_and_the_turn_says_that_it_did_not_run(project, home, service):
    user_settings(home, permissions={"deny": ["Bash(sh *)"]})
    async with running_agent(project, **EDITS) as agent:
        end, _ = await turn(agent, service, edit("src/a.py", "good", "bad"))
    assert "did not run" in end.broken[0].detail and runs(project) == 0 and len(service.requests) == 2


@pytest.mark.parametrize(("choice", "count"), [("allow", 1), ("deny", 0)])
async def test_a_conversations_command_asks_like_any_other(project, service, choice, count):
    service.script(create("README.md", "Hello"))
    async with running_agent(project, **EDITS) as agent:
        agent.session.checks.add(parse_check(required(TEST), "own", project))
        ended = agent.send("Go")
        question = await agent.answer(choice)
        end = await ended
    assert question.detail == TEST and runs(project) == count and len(end.broken) == 1 - count


async def test_a_retry_after_an_error_still_owes_the_command(project, service):
    service.script(edit("src/a.py", "good", "good too"), http_error(400, "No."))
    async with running_agent(project, **EDITS) as agent:
        await agent.fails("Go")
        await agent.say("/retry")
    assert runs(project) == 1


def test_headless_the_broken_rule_is_in_the_result(project, service):
    flags = ["--trust", "--permission-mode", "acceptEdits"]
    service.script(edit("src/a.py", "good", "bad"))
    result = run_json(project, "Go", *flags)
    detail = "`sh test.sh` fails."
    assert result["broken_checks"] == [{"name": "tests", "rule": "The tests must pass.", "detail": detail}]
    assert "The tests must pass." in result["result"] and runs(project) == 4
    service.script(edit("src/a.py", "bad", "worse"))
    assert "The tests must pass." in run(project, "-p", "Go", *flags).stdout
    service.script(edit("src/a.py", "worse", "good"))
    result = run_json(project, "Go", "--max-turns", "1", *flags)
    assert result["broken_checks"][0]["detail"] == "`sh test.sh` has not run since the last change."


@pytest.mark.parametrize(
    ("before", "after", "count"),
    [
        ("git stash", "git stash pop", 2),
        ("git checkout -b work; git commit -am x; git checkout main", "git checkout work", 2),
        ("true", "git commit -am x", 1),
    ],
)
async def test_a_run_counts_only_if_the_work_was_there(project, service, before, after, count):
    git(project, "config", "user.name", "Test")
    git(project, "config", "user.email", "test@example.invalid")
    commands = [call("Bash", command=command) for command in (before, TEST, after)]
    async with running_agent(project, permission_mode="bypassPermissions", trust=True) as agent:
        await turn(agent, service, edit("src/a.py", "good", "good too"), *commands)
    assert runs(project) == count


async def test_a_cancel_says_that_it_has_not_run(project, service):
    service.script(edit("src/a.py", "good", "bad"), call("Bash", command="sleep 60"))
    async with running_agent(project, permission_mode="bypassPermissions", trust=True) as agent:
        ended = agent.send("Go")
        await agent.event(events.ToolCall, lambda event: "sleep" in event.title)
        agent.session.cancel()
        await ended
        assert "`sh test.sh` has not run since the last change." in agent.notices("check")[-1]
