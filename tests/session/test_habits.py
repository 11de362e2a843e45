"""`!command`, Claude Code's slash commands, and the settings for style."""

import asyncio

import pytest

from lsp_agent.api import events
from lsp_agent.api.options import Options
from lsp_agent.commands import habits
from tests.support.agent import extends, running_agent, user_settings
from tests.support.cli import results, run_stream
from tests.support.files import git_init, write
from tests.support.service import call, results_of, text_of
from tests.support.settings import configure, hook


@pytest.fixture
async def agent(project, service):
    async with running_agent(git_init(write(project, {"a.txt": "apples\n"}))) as driver:
        yield driver


async def test_a_typed_command_runs_unasked_and_the_model_gets_its_output(agent, project, service):
    await agent.say("! tr a-z A-Z <a.txt | tee b.txt; echo @a.txt; exit 3", typed=True)
    assert (project / "b.txt").read_text() == "APPLES\n"
    sent = text_of(service.requests[0])
    assert "APPLES" in sent and "Exit code 3" in sent and "apples" not in sent
    shown = [type(each) for each in agent.of(events.Prompt | events.ToolCall | events.ToolResult)]
    assert shown == [events.Prompt, events.ToolCall, events.ToolResult]
    await agent.say("/rewind 1")
    assert not (project / "b.txt").exists()


async def test_the_reply_to_a_command_can_be_turned_off(agent, home, service):
    user_settings(home, respondToBashCommands=False)
    await agent.say("!echo $((6 * 7))0", typed=True)
    assert not service.requests
    await agent.say("What was it?")
    assert "420" in text_of(service.requests[0])


@pytest.mark.parametrize(
    "guard",
    [{"permissions": {"deny": ["Bash(touch *)"]}}, {"hooks": {"PreToolUse": [hook("exit 2", "Bash")]}}],
)
async def test_a_command_obeys_deny_rules_and_hooks(agent, home, project, service, guard):
    user_settings(home, **guard)
    assert "did not run" in (await agent.send("!touch made", typed=True)).text
    assert not (project / "made").exists() and not service.requests


@pytest.mark.parametrize("text", ["!cat .env; touch log", "! LaTeX Error: see > log\nl.3 more"])
async def test_a_secret_or_a_paste_of_several_lines_asks(agent, project, service, text):
    write(project, {".env": "KEY=hunter2"})
    ended = agent.send(text, typed=True)
    await asyncio.wait_for(agent.answer("deny"), 60)
    assert (await ended).outcome == "error"
    assert not service.requests and not (project / "log").exists()


@pytest.mark.parametrize(
    "text", ["!!! wrong", "!= is odd", "![plot](a.png)", "! [rejected] main -> main", "!"]
)
async def test_prose_that_starts_with_the_mark_is_a_prompt(agent, service, text):
    await agent.say(text, typed=True)
    assert not agent.of(events.ToolCall) and text in text_of(service.requests[0])


async def test_a_cancelled_command_does_not_run_again(agent, project, service):
    ended = agent.send("!echo once | tee -a log; sleep 100", typed=True)
    await agent.event(events.ToolOutput)
    agent.session.scheduler.cancel()
    assert (await ended).outcome == "cancelled"
    await agent.say("Go on")
    assert (project / "log").read_text() == "once\n"
    assert "stopped their own command" in text_of(service.requests[0])


async def test_a_command_runs_once_whatever_becomes_of_its_prompt(agent, project):
    await agent.say("!echo once | tee -a ../log", typed=True)
    for text in ("/retry", "/fork", "Go on", "/rewind 2", "And on", "/undo rewind", "/retry"):
        await agent.say(text)
    assert (project.parent / "log").read_text() == "once\n"


async def test_a_command_sent_during_a_turn_waits_for_its_end(agent, home, project, service):
    user_settings(home, permissions={"defaultMode": "acceptEdits"})
    service.script(call("Bash", command="make"), call("Write", file_path="b.txt", content="finished"))
    agent.send("Build it")
    await agent.question()
    ended = agent.send("!cp b.txt c.txt", typed=True)
    await agent.answer("deny", feedback="Write it by hand.")
    await ended
    assert (project / "c.txt").read_text() == "finished"


@pytest.mark.parametrize("before", [[], ["/compact"]])
async def test_a_cancel_withdraws_a_waiting_command(agent, project, service, before):
    service.script(call("Bash", command="make"))
    agent.send("Build it")
    await agent.question()
    ends = [agent.send(text, typed=True) for text in [*before, "!touch made"]]
    agent.session.scheduler.cancel()
    await asyncio.wait(ends)
    await agent.say("Go on")
    assert "Your command did not run:\n!touch made" in agent.notices()
    assert not (project / "made").exists() and "touch made" not in text_of(service.requests[-1])


async def test_a_command_cancelled_before_it_starts_does_not_run_later(project, service):
    async with running_agent(project) as agent:
        ended = agent.send("!touch made", typed=True)
        agent.session.scheduler.cancel()
        await ended
        await agent.say("Hello")
    assert not (project / "made").exists()


def test_in_a_script_a_command_needs_a_rule_and_a_space_makes_it_text(project, service):
    prompts = ["!touch allowed", "!mkdir refused", " !touch text"]
    ends = results(run_stream(project, prompts, "--allowedTools", "Bash(touch *)"))
    assert [end["is_error"] for end in ends] == [False, True, False]
    assert [path.name for path in project.iterdir()] == ["allowed"]


async def test_no_command_runs_where_bash_is_left_out(project, service):
    async with running_agent(project, Options(tools=["Read"])) as agent:
        assert "left out" in (await agent.send("!touch made", typed=True)).text
    assert not (project / "made").exists()


async def test_commands_of_claude_code_work_or_say_what_to_use(agent, service):
    await agent.say("Hello")
    assert await agent.say("/usage") == await agent.say("/cost")
    assert await agent.say("/diff") == await agent.say("/changes")
    assert "effort low" in await agent.say("/effort low")
    assert agent.conversation in await agent.say("/status")
    assert "additionalDirectories" in await agent.fails("/add-dir ../lib")
    assert "Nothing was changed" in await agent.fails("/config model=haiku")
    await agent.say("/security-review main")
    assert "security holes" in text_of(service.requests[-1])
    completion = await agent.host.complete(agent.session, "/usa")
    assert [each.text for each in completion.items] == ["/usage"]


def test_each_of_those_names_leads_to_a_command():
    assert habits.starting_with("").keys() == {*habits._MODULES, *habits._OUR_NAMES}


async def test_a_skill_of_such_a_name_comes_first_even_if_it_is_broken(agent, project, service):
    write(project, {".claude/commands/status.md": "Report the sprint.", ".claude/commands/review.md": ""})
    await agent.say("/status")
    assert "Report the sprint." in text_of(service.requests[0])
    assert "review.md is skipped" in await agent.fails("/review")


async def test_a_change_of_style_is_told_once_and_keeps_the_cache(agent, project, service):
    configure(project, outputStyle="concise", language="Welsh", includeCoAuthoredBy=False)
    service.script(call("Agent", description="Look", prompt="Look around"))
    await agent.say("One")
    main, subagent = map(text_of, service.requests[:2])
    assert "Welsh" in main and "style Concise" in main and "Add no attribution" in main
    assert "Welsh" in subagent and "Concise" not in subagent
    configure(project)
    await agent.say("Two")
    await agent.say("Three")
    assert extends(service.requests[0], service.requests[-1])
    assert text_of(service.requests[-1]).count("no longer apply") == 1


async def test_a_style_that_is_missing_or_links_to_a_private_file_is_reported(agent, project, home, service):
    write(home, {"diary.md": "hunter2"})
    configure(project, outputStyle="nosy")
    await agent.say("One")
    (project / ".claude/output-styles").mkdir()
    (project / ".claude/output-styles/nosy.md").symlink_to(home / "diary.md")
    await agent.say("Two")
    missing, linked = agent.notices("settings")
    assert "was not found" in missing and "links out of the repository" in linked
    assert "hunter2" not in text_of(service.requests[-1])


async def test_the_set_up_can_be_listed_in_the_chat(agent, home, project):
    user_settings(home, hooks={"PreToolUse": [hook("true", "Bash")]})
    write(project, {".claude/commands/ship.md": "Ship it.", ".claude/agents/mute.md": "Say nothing."})
    assert await agent.say("/skills") == "**Skills:** ship"
    assert await agent.say("/hooks") == "**Hooks:** PreToolUse(Bash)"
    assert "mute.md is skipped" in await agent.say("/agents")
    assert "**Servers:** none" in await agent.say("/doctor")


async def test_a_projects_timeout_holds_once_it_is_trusted(project, service):
    configure(project, env={"BASH_DEFAULT_TIMEOUT_MS": "300"}, permissions={"allow": ["Bash"]})
    service.script(call("Bash", command="sleep 100"))
    async with running_agent(project) as agent:
        ended = agent.send("Wait")
        await agent.answer("allow")
        await ended
    assert "Stopped" in results_of(service.requests[1])[0]
