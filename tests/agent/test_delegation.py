"""Subagents and skills: work that costs the main window little."""

import threading

from lsp_agent.api import events
from tests.support.agent import filler, running_agent, user_settings
from tests.support.files import write
from tests.support.service import call, is_compaction, reply, results_of, say, text_of


def tools_of(request):
    return {tool["name"] for tool in request["tools"]}


async def test_only_a_subagents_answer_returns_and_it_counts_in_the_cost(agent, project, service):
    write(project, {"CLAUDE.md": "Root rule", "big.txt": filler("big", 15_000)})
    service.script(
        call("Agent", prompt="Find it", subagent_type="Explore"), call("Read", file_path="big.txt"), "Line 7."
    )
    await agent.say("Private words")
    inner = service.requests[1]
    assert "Root rule" in text_of(inner)
    assert "Private words" not in text_of(inner)
    assert tools_of(inner) == {"Read", "Glob", "Grep", "Bash", "Recall"}
    assert results_of(service.requests[-1]) == ["Line 7."]
    status = agent.session.status()
    assert status.context.used < 6000
    assert status.cost_usd > 15_000 * 4 / 1e6
    outer, read = agent.of(events.ToolCall)
    assert read.parent == outer.id
    assert len(agent.session.project.saved()) == 1


async def test_subagents_run_at_once_and_are_cancelled_with_the_parent(agent, service):
    never = threading.Event()
    service.script(
        reply(call("Agent", prompt="A"), call("Agent", prompt="B")), *[say("Still at it", hold=never)] * 2
    )
    turn = agent.send("Go")
    await service.requested(3)
    agent.session.cancel()
    assert (await turn).outcome == "cancelled"
    await agent.say("Next")
    assert all("Cancelled" in text for text in results_of(service.requests[-1]))


async def test_a_users_agent_has_its_prompt_tools_model_and_limit(agent, project, service):
    front = "name: auditor\ndescription: Audits\ntools: Read, Bash\nmodel: haiku\nmaxTurns: 2"
    write(project, {".claude/agents/auditor.md": f"---\n{front}\n---\nYou audit."})
    service.script(call("Agent", prompt="Audit", subagent_type="auditor"), call("Bash", command="touch x"))
    service.script(call("Write", file_path="y", content=""))
    turn = agent.send("Go")
    await agent.answer("deny", feedback="Never touch x")
    await turn
    inner = service.requests[1]
    assert "auditor: Audits" in text_of(service.requests[0])
    assert (inner["model"], tools_of(inner)) == ("claude-haiku-5-5", {"Read", "Bash"})
    assert text_of(inner["system"]).startswith("You audit.")
    assert "did not finish" in results_of(service.requests[-1])[0]
    assert not (project / "y").exists()
    await agent.say("/compact")
    await agent.say("Next")
    assert "Never touch x" in text_of(service.requests[-1])


async def test_a_subagent_compacts_and_its_changes_can_be_rewound(project, home, service):
    user_settings(home, contextWindow=30_000)
    full = {"input_tokens": 25_000, "cache_read_input_tokens": 0}
    service.script(
        call("Agent", prompt="The task"), reply(call("Write", file_path="a", content="x"), usage=full)
    )
    async with running_agent(project, permission_mode="acceptEdits") as agent:
        await agent.say("Go")
        assert is_compaction(service.requests[2])
        assert "The task" in text_of(service.requests[3])
        assert "Files changed so far, the latest first: a\n" in text_of(service.requests[3])
        await agent.say("/rewind 1")
    assert not (project / "a").exists()


async def test_a_subagent_recalls_its_own_output_and_nobody_else_does(agent, project, service):
    write(project, {"a.txt": "the heron waits"})
    service.script(
        call("Agent", prompt="Look"), call("Read", file_path="a.txt"), call("Recall", query="heron")
    )
    service.script("Seen.", call("Recall", query="heron", earlier=True))
    await agent.say("Go")
    assert "(Read a.txt)" in results_of(service.requests[3])[0]
    assert results_of(service.requests[-1])[0].startswith("Nothing found")


async def test_a_rewind_says_what_it_cannot_restore_of_a_subagents_commands(free_agent, service):
    service.script(call("Agent", prompt="Set up"), call("Bash", command="touch ../outside"))
    await free_agent.say("Go")
    assert "outside the project" in await free_agent.say("/rewind 1")


SKILL = (
    "---\ndescription: Ships a release\nallowed-tools: Bash(touch *)\n---\nShip $0 by @notes.txt. !`echo ran`"
)


async def test_a_skill_costs_a_line_until_it_is_used(agent, project, home, service):
    write(home, {".claude/skills/ship/SKILL.md": SKILL})
    write(project, {"notes.txt": "the notes"})
    service.script(call("Skill", skill="ship", args="v2"), call("Bash", command="touch tag"))
    await agent.say("Release")
    assert "ship: Ships a release" in text_of(service.requests[0])
    assert "Ship " not in text_of(service.requests[0])
    assert all(text in results_of(service.requests[1])[0] for text in ("Ship v2", "ran", "the notes"))
    service.script(call("Bash", command="touch later"))
    turn = agent.send("More")
    await agent.answer("deny")
    await turn
    assert (project / "tag").exists()


async def test_a_projects_skill_grants_nothing_without_trust(agent, project, service):
    write(project, {".claude/skills/ship/SKILL.md": SKILL})
    service.script(call("Bash", command="touch tag"))
    turn = agent.send("/ship v2")
    assert "Bash(touch *)" in (await agent.answer("deny")).detail
    assert (await agent.answer("deny")).kind == "command"
    await turn
    assert "Ship v2" in text_of(service.requests[0])
    assert not (project / "tag").exists()


async def test_a_broken_skill_is_reported_and_a_manual_one_is_not_the_models(agent, project, service):
    write(project, {".claude/commands/empty.md": "---\ndescription: x\n---\n"})
    write(project, {".claude/commands/deploy.md": "---\ndisable-model-invocation: true\n---\nDeploy now"})
    service.script(call("Skill", skill="deploy"))
    await agent.say("Go")
    assert "empty.md" in agent.notices("settings")[0]
    assert "Deploy now" not in text_of(service.requests[-1])
