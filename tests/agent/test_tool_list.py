"""The first request: which tools it offers, and what it says of the repository."""

import json

import pytest

from lsp_agent.api.options import Options
from tests.support.agent import extends, running_agent, user_settings
from tests.support.files import git, git_init, write
from tests.support.service import call, results_of, text_of

SKILL = {".claude/skills/tidy/SKILL.md": "---\ndescription: Tidies\n---\nTidy up."}


def tools(request):
    return {tool["name"] for tool in request["tools"]}


async def test_tools_that_cannot_be_used_are_left_out(project, home, service):
    user_settings(
        home, autoMemoryEnabled=False, permissions={"deny": ["Bash", "Edit(a.py)"], "ask": ["WebFetch"]}
    )
    service.script(call("Bash", command="ls"))
    async with running_agent(project, Options(interactive=False)) as agent:
        await agent.say("Hi")
    offered = tools(service.requests[0])
    assert not offered & {"Bash", "BashOutput", "Memory", "Skill", "McpSearch", "McpCall", "ExitPlanMode"}
    assert offered >= {"Edit", "WebFetch"}
    assert "denied by Bash" in results_of(service.requests[1])[0]


async def test_a_tool_joins_once_it_can_be_used_and_stays_through_a_rewind(project, service):
    async with running_agent(project) as agent:
        await agent.say("One")
        write(project, SKILL)
        service.script(call("Skill", skill="tidy"))
        await agent.say("Two")
        await agent.say("/rewind 1 chat")
        await agent.say("Three")
        assert agent.session.window.used >= sum(
            v for k, v in service.usages[-1].items() if k.endswith("input_tokens")
        )
    first, second, third, last = service.requests
    assert tools(second) - tools(first) == {"Skill"} and tools(last) == tools(second)
    assert extends(second, third) and "Tidy up." in results_of(third)[0]


async def test_a_new_conversation_is_told_of_the_repository_once(project, service):
    git_init(write(project, {"a.py": "1", "CLAUDE.md": "Rule"}))
    git(project, "commit", "--allow-empty", "-m", "Add the parser\n\nWith a long body.")
    write(project, {"a.py": "2", ".env": "KEY=1", **{f"new{number}.py": "" for number in range(20)}})
    async with running_agent(project) as agent:
        await agent.say("One")
        await agent.say("Two")
    assert not agent.notices("instructions")
    told = text_of(service.requests[-1])
    assert told.count("Git status at the start: M a.py, ?? new0.py") == 1 and "15 more." in told
    assert 'Last commits: "Add the parser", "Start"' in told and "git branch main" in told
    assert ".env" not in told and "long body" not in json.dumps(service.requests[-1])


@pytest.mark.parametrize("python", [".venv/bin/python", "venv/Scripts/python.exe", "tools/python"])
async def test_a_detached_head_and_the_projects_python_are_named(project, service, python):
    git_init(write(project, {python: ""}))
    git(project, "checkout", "--detach")
    async with running_agent(project) as agent:
        await agent.say("One")
    told = text_of(service.requests[0])
    assert "(detached HEAD " in told and "git branch" not in told
    assert (f"Python: {python}" in told) == ("venv" in python)


@pytest.mark.parametrize(
    ("permissions", "listed"),
    [
        ({"allow": ["Bash(pytest *)", "WebFetch"]}, True),
        ({"allow": ["Bash(pytest *)", "Bash(make *)"], "deny": ["Bash(make *)"]}, True),
        ({"allow": ["Bash(pytest *)"], "deny": ["Bash"]}, False),
        ({"allow": ["Bash(pytest *)", "Bash"]}, False),
        ({"allow": [f"Bash(tool{number} *)" for number in range(9)]}, False),
        ({}, False),
    ],
)
async def test_an_unattended_run_starts_with_a_short_list_of_allowed_commands(
    project, home, service, permissions, listed
):
    user_settings(home, permissions=permissions)
    async with running_agent(project, Options(interactive=False)) as agent:
        await agent.say("One")
    told = text_of(service.requests[0])
    assert ("Allowed: reading, Bash(pytest *)." in told) == listed == ("Allowed:" in told)
