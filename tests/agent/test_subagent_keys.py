"""What a subagent's memory, skills and servers allow, and a subagent as the main agent."""

import json

import psutil
import pytest

from lsp_agent.api.options import Options
from lsp_agent.instructions.definition_problems import definition_problems
from tests.extensions.conftest import server_entry
from tests.support.agent import running_agent, user_settings
from tests.support.checks import create
from tests.support.files import write
from tests.support.service import call, results_of, text_of
from tests.support.subagents import WORKER, delegate, requests_of_worker, script_both, skill, worker

MEMORY = ".claude/agent-memory/w"


async def delegated(project, service, *calls, **flags):
    """With nobody to ask. Returns the warnings."""
    script_both(service, [delegate()], calls)
    async with running_agent(project, Options(interactive=False), **flags) as agent:
        await agent.say("Go")
    return "\n".join(agent.notices())


@pytest.mark.parametrize("front", ["tools: Grep", "disallowedTools: Write, Edit, Read"])
async def test_memory_gives_no_other_access(project, home, service, front):
    worker(home, f"memory: project\n{front}")
    write(project, {"code.md": "Private", f"{MEMORY}/MEMORY.md": "Index"})
    (project / MEMORY / "link.md").symlink_to(project / "code.md")
    others = ["new.md", *(f"{MEMORY}/{name}" for name in ("../x/a.md", "a.sh", "CLAUDE.md", ".claude/a.md"))]
    calls = [create(path, "x") for path in (*others, f"{MEMORY}/link.md", f"{MEMORY}/topic/ok.md")]
    reading = call("Read", file_path=f"{MEMORY}/link.md")
    await delegated(project, service, [*calls, reading], permission_mode="bypassPermissions")
    assert (project / MEMORY / "topic/ok.md").exists() and not any((project / p).exists() for p in others)
    assert (project / "code.md").read_text() == "Private" and "Private" not in text_of(service.requests)


@pytest.mark.parametrize(
    "settings",
    [
        {"permissions": {"deny": ["Edit(**/new.md)"]}},
        {"permissions": {"ask": ["Write"]}},
        {"permissions": {"defaultMode": "plan"}},
        {"autoMemoryEnabled": False},
        {"autoMemoryAsk": True},
    ],
)
async def test_the_settings_hold_for_its_memory(project, home, service, settings):
    worker(home, "memory: project")
    user_settings(home, **settings)
    await delegated(project, service, create(f"{MEMORY}/new.md", "x"))
    assert results_of(requests_of_worker(service)[-1])[0].startswith("Error")
    assert not (project / MEMORY).exists()


async def test_a_linked_memory_folder_is_not_its_memory(project, home, service):
    worker(home, "memory: project")
    write(project, {".claude/rules/MEMORY.md": "---\npaths: none\n---\nElsewhere"})
    (project / MEMORY).parent.mkdir()
    (project / MEMORY).symlink_to(project / ".claude/rules")
    await delegated(project, service, create(f"{MEMORY}/new.md", "x"))
    assert not (project / MEMORY / "new.md").exists() and "Elsewhere" not in text_of(service.requests)


async def test_a_projects_memory_and_servers_wait_for_trust(project, home, service):
    entry = server_entry(PID_FILE=str(project / "pid"))
    worker(project, f"memory: user\nmcpServers:\n  - own: {json.dumps(entry)}")
    write(home, {f"{MEMORY}/MEMORY.md": "From another project"})
    told = await delegated(project, service)
    assert "its user memory" in told and 'Start the MCP server "own"' in told
    assert "From another project" not in text_of(service.requests) and not (project / "pid").exists()


async def test_its_server_stops_with_it_and_a_denied_one_never_starts(project, home, service):
    entries = {name: server_entry(PID_FILE=str(project / name)) for name in ("own", "denied")}
    worker(home, f"mcpServers: {json.dumps([entries, 'unknown'])}\ndisallowedTools: mcp__own__die")
    user_settings(home, deniedMcpServers=[{"serverName": "denied"}])
    script_both(service, [delegate()], [])
    async with running_agent(project) as agent:
        await agent.say("Go")
        assert not psutil.pid_exists(int((project / "own").read_text()))
    tools = {tool["name"] for tool in requests_of_worker(service)[0]["tools"]}
    assert "mcp__own__echo" in tools and "mcp__own__die" not in tools and not (project / "denied").exists()
    first, second = agent.notices("mcp")
    assert "server unknown:" in first and "server denied:" in second


async def test_what_a_subagent_names_in_vain_is_listed(agent, home):
    worker(home, "skills: s, gone\nmcpServers: lost\nmemory: everywhere")
    skill(home, "Skill body")
    checkout = agent.session.checkout
    found = list(definition_problems(checkout.catalog, checkout.settings.current()))
    assert {path for path, _ in found} == {home / ".claude/agents/w.md"}
    assert [text.split(",")[0] for _, text in found] == [
        "`memory` must be one of user",
        "`skills` names gone",
        "`mcpServers` names lost",
    ]


async def test_strict_mcp_config_leaves_out_a_files_server(project, home, service):
    worker(home, f"mcpServers: [own: {json.dumps(server_entry(PID_FILE=str(project / 'pid')))}]")
    assert "--strict-mcp-config" in await delegated(project, service, strict_mcp=True)
    assert not (project / "pid").exists()


async def test_a_denied_skill_is_not_preloaded(project, home, service):
    worker(home, "skills: s")
    skill(home, "Skill body")
    user_settings(home, permissions={"deny": ["Skill(s)"]})
    assert "without its skill s" in await delegated(project, service)
    assert "Skill body" not in text_of(service.requests)


async def test_a_conversation_keeps_its_main_agent_and_the_user_can_change_its_mode(project, home, service):
    entry = server_entry(PID_FILE=str(project / "pid"))
    worker(home, f"tools: Read, Agent\npermissionMode: plan\nmcpServers: [own: {json.dumps(entry)}]")
    user_settings(home, agent="w")
    service.script(call("Agent", prompt="Task"))
    async with running_agent(project) as agent:
        await agent.say("Go")
        assert agent.session.status().mode == "plan" and "mcp__own__echo" in agent.session.tool_names
        assert "Bash" in [tool["name"] for tool in service.requests[1]["tools"]]
        user_settings(home)
        await agent.say("/mode acceptEdits")
        service.script(create("a.txt", "x"))
        await agent.say("Write")
        assert agent.session.status().mode == "acceptEdits"
    assert WORKER in text_of(service.requests[-1]["system"]) and not (project / "a.txt").exists()
    assert not psutil.pid_exists(int((project / "pid").read_text()))


async def test_a_main_agent_that_is_named_later_limits_the_conversation(free_agent, project, home, service):
    await free_agent.say("Hello")
    worker(home, "tools: Read\nskills: s")
    skill(home, "Skill body")
    user_settings(home, agent="w")
    service.script(create("a.txt", "x"))
    await free_agent.say("Write")
    await free_agent.say("Again")
    assert text_of(service.requests[-1]).count("Skill body") == 1
    assert WORKER in text_of(service.requests[-1]) and not (project / "a.txt").exists()


async def test_nothing_is_sent_without_the_main_agents_file(agent, home, service):
    user_settings(home, agent="w")
    assert "There is no subagent w" in await agent.fails("Go")
    assert not service.requests


async def test_the_users_memory_may_link_to_their_dotfiles(project, home, service):
    worker(home, "memory: user")
    write(home, {"dotfiles/w/MEMORY.md": "An old note"})
    (home / MEMORY).parent.symlink_to(home / "dotfiles")
    await delegated(project, service, create(str(home / MEMORY / "new.md"), "x"))
    assert (home / "dotfiles/w/new.md").exists() and "An old note" in text_of(service.requests)


@pytest.mark.parametrize(
    ("front", "tools"),
    [
        ("tools: Read, Bash\ntools: '*'", ("Read", "Bash")),
        ("tools: Read, Bash, Edit\ntools: Write, Bash(git *), Read", ("Bash(git *)", "Read")),
        ("tools: Read\ntools: Edit", ()),
    ],
)
async def test_tools_given_twice_both_limit_it(agent, home, front, tools):
    worker(home, front)
    [found] = agent.session.checkout.catalog.agents()
    assert found.tools == tools and "given twice" in found.remarks[0]


async def test_examples_that_are_not_indented_belong_to_the_description(agent, home):
    example = '<example>\nuser: "Fix it"\n<commentary>\nIt fits.\n</commentary>\nuser: "Now"\n</example>\n'
    worker(home, f"{example}\n{example}tools: Read")
    [found] = agent.session.checkout.catalog.agents()
    assert found.tools == ("Read",) and found.description.count("It fits.") == 2 and not found.remarks


@pytest.mark.parametrize(
    ("prompt", "wanted", "warning"),
    [
        ("@agent-w, look", True, ""),
        ('Ask @"w (agent)".', True, ""),
        ("`@agent-w` or me@agent-w", False, ""),
        ("@agent-w.md and @agent-notes", False, ""),
        ("@agent-nobody", False, "There is no subagent nobody"),
    ],
)
async def test_a_mention_asks_for_a_subagent(agent, project, home, service, prompt, wanted, warning):
    worker(home)
    write(project, {"agent-w.md": "A file", "agent-notes": "A file"})
    await agent.say(prompt)
    assert ("wants the subagent w" in text_of(service.requests[0])) == wanted
    assert [text.partition(".")[0] for text in agent.notices()] == [warning] * bool(warning)


async def test_a_subagents_mention_is_completed(agent, home):
    worker(home)
    assert [each.text for each in (await agent.host.complete(agent.session, "@agent-w")).items] == [
        "@agent-w"
    ]
