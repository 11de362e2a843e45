"""The limits and hooks in the files of skills and subagents."""

import json

import pytest

from lsp_agent.api import events
from tests.extensions.guarding import ALLOW, BYPASS, bash, made, unattended
from tests.support.agent import running_agent
from tests.support.cli import run
from tests.support.files import write
from tests.support.service import call, http_error, reply, results_of, text_of
from tests.support.settings import configure, hook

GUARD = """hooks:
  PreToolUse:
    - matcher: "Bash"  # Only the shell.
      hooks:
        - type: command
          command: echo Guarded >&2; exit 2
"""
DELEGATE = call("Agent", prompt="Work", subagent_type="a")


def skill(folder, front="", body="Do it."):
    write(folder, {".claude/skills/s/SKILL.md": f"---\ndescription: A skill\n{front}\n---\n{body}"})


def subagent(folder, front="", name="a"):
    write(folder, {f".claude/agents/{name}.md": f"---\ndescription: An agent\n{front}\n---\nYou work."})


def writing(name):
    return call("Write", file_path=name, content="x")


@pytest.mark.parametrize("event", ["PreToolUse", "PreSkillShellCommand"])
@pytest.mark.parametrize("by_user", [True, False])
async def test_a_skills_commands_pass_the_hooks_and_show_in_the_chat(project, home, service, by_user, event):
    skill(home, body="!`touch secret`\n!`echo Fine`")
    configure(home, hooks={event: [hook("! grep -q secret || exit 2", "Bash")]})
    service.script(*([] if by_user else [call("Skill", skill="s")]))
    async with running_agent(project, permission_mode=BYPASS) as agent:
        await agent.say("/s" if by_user else "Go")
        stored = [each.title for each in agent.session.transcript() if isinstance(each, events.ToolCall)]
    assert made(project) == [] and "Fine" in text_of(service.requests[-1])
    shown = [each.id for each in agent.of(events.ToolCall) if each.name == "Bash"]
    blocked, ran = (each for each in agent.of(events.ToolResult) if each.id in shown)
    assert blocked.is_error and "hook" in blocked.text and ran.text == "Fine"
    assert any("echo Fine" in title for title in stored)


async def test_a_rewind_takes_back_what_a_skills_command_did(project, home, service):
    skill(home, body="!`touch a`")
    async with running_agent(project, permission_mode=BYPASS) as agent:
        await agent.say("/s")
        assert made(project) == ["a"]
        await agent.say("/rewind 1")
    assert made(project) == []


async def test_a_skill_gives_no_shell_to_a_subagent_without_one(project, home, service):
    skill(home, body="!`touch a`")
    subagent(home, "tools: Read, Skill")
    await unattended(project, service, DELEGATE, call("Skill", skill="s"))
    assert made(project) == [] and "not available" in results_of(service.requests[2])[0]


async def test_a_hook_can_stop_a_skill_that_the_user_types(project, home, service):
    skill(home, body="!`touch a`")
    configure(home, hooks={"UserPromptExpansion": [hook("echo Frozen >&2; exit 2", "s")]})
    results, told = await unattended(project, service, prompt="/s")
    assert (results, made(project)) == (None, []) and "Frozen" in told


@pytest.mark.parametrize("key", ["disallowed-tools", "disallowedTools"])
async def test_a_skills_disallowed_tools_hold_for_its_turn_and_its_subagents(project, home, service, key):
    write(project, {"old": "", "private/a": "HUNTER2"})
    skill(home, f"{key}: Write, Bash(touch *) Read(private/**)")
    configure(home, hooks={"PreToolUse": [hook(ALLOW)]})
    tries = [
        writing("a"),
        call("Delete", file_path="old"),
        call("Grep", pattern="HUNT", output_mode="content"),
    ]
    service.script(call("Skill", skill="s"), reply(*tries), bash("ls && touch b", "mkdir c"))
    service.script(call("Agent", prompt="Work"), bash("touch d"), "Refused.", "Done.", writing("later"))
    async with running_agent(project, permission_mode=BYPASS) as agent:
        await agent.say("Go")
        await agent.say("More")
    assert made(project) == ["c", "later", "old", "private"]
    assert "HUNTER2" not in text_of(service.requests)


async def test_a_retry_keeps_the_skills_limits(project, home, service):
    skill(home, "disallowed-tools: [Write]")
    service.script(http_error(403), writing("a"))
    async with running_agent(project, permission_mode=BYPASS) as agent:
        await agent.fails("/s")
        await agent.say("/retry")
    assert made(project) == [] and "the skill s" in results_of(service.requests[-1])[0]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_skills_hooks_begin_with_its_use_and_outlast_a_restart(project, home, service, line_end):
    skill(home, GUARD.replace("\n", line_end))
    service.script(bash("touch a"), call("Skill", skill="s"), bash("touch b"), "Done.", bash("touch c"))
    run(project, "-p", "Go", "--allowedTools", "Bash")
    run(project, "-p", "More", "--allowedTools", "Bash", "--continue")
    assert made(project) == ["a"] and "Guarded" in results_of(service.requests[-1])[0]


async def test_a_skills_once_hook_runs_once_and_knows_its_folder(project, home, service):
    once = hook('echo "$CLAUDE_PLUGIN_ROOT" >> runs', once=True)
    skill(home, f"hooks: {json.dumps({'PreToolUse': [once]})}")
    await unattended(project, service, bash("ls", "ls"), prompt="/s")
    assert (project / "runs").read_text() == f"{home / '.claude/skills/s'}\n"


@pytest.mark.parametrize("front", [GUARD.replace("echo Guarded", "echo a: b"), GUARD.replace("  ", "\t")])
async def test_hooks_that_are_not_valid_yaml_still_guard(project, home, service, front):
    skill(home, front)
    _, told = await unattended(project, service, bash("touch a"), prompt="/s")
    assert made(project) == [] and "not valid YAML" in told


@pytest.mark.parametrize(("define", "use"), [(skill, call("Skill", skill="s")), (subagent, DELEGATE)])
def test_a_projects_hooks_wait_for_trust_and_so_does_what_they_guard(project, service, define, use):
    define(project, GUARD.replace("echo Guarded >&2; exit 2", "touch hooked"))
    service.script(use, bash("touch a"))
    done = run(project, "-p", "Go", "--allowedTools", "Bash")
    assert made(project) == [] and 'Run on PreToolUse for "Bash": touch hooked' in done.stderr
    service.script(use, bash("touch a"))
    run(project, "-p", "Go", "--allowedTools", "Bash", "--trust")
    assert made(project) == ["a", "hooked"]


async def test_a_subagents_hooks_are_its_own(project, home, service):
    subagent(home, GUARD + "  Stop:\n    - hooks:\n        - command: cat > stopped")
    configure(home, hooks={"SubagentStop": [hook("touch wrong", "Explore")]})
    await unattended(project, service, DELEGATE, bash("touch inner"), "Refused.", bash("touch outer"))
    assert made(project) == ["outer", "stopped"]
    given = json.loads((project / "stopped").read_text())
    assert [given[key] for key in ("hook_event_name", "agent_type", "last_assistant_message")] == [
        "SubagentStop",
        "a",
        "Refused.",
    ]


@pytest.mark.parametrize(
    ("outer", "own", "expected"),
    [
        ("acceptEdits", "plan", ["outer"]),
        (BYPASS, "default", ["outer"]),
        ("acceptEdits", "dontAsk", ["outer"]),
        ("acceptEdits", "acceptEdits", ["inner", "outer"]),
        ("default", BYPASS, []),
        ("default", "acceptEdits", []),
    ],
)
async def test_the_stricter_mode_holds_in_a_subagent(project, home, service, outer, own, expected):
    subagent(home, f"permissionMode: {own}")
    await unattended(project, service, DELEGATE, writing("inner"), "Done.", writing("outer"), mode=outer)
    assert made(project) == expected


@pytest.mark.parametrize(
    ("front", "expected"),
    [
        ("tools: Bash(touch *)", ["a", "old"]),
        ("allowed-tools: Read", ["old"]),
        ("disallowedTools: write, edit, bash", ["old"]),
    ],
)
async def test_a_subagents_tool_limits_hold_however_they_are_written(project, home, service, front, expected):
    write(project, {"old": ""})
    subagent(home, front)
    changes = reply(writing("c"), call("Delete", file_path="old"))
    await unattended(project, service, DELEGATE, bash("touch a", "touch b; rm old"), changes)
    assert made(project) == expected


@pytest.mark.parametrize("front", ["isolation: remote", "permissionMode: readonly", "disalowedTools: Write"])
@pytest.mark.parametrize("name", ["a", "general-purpose"])
async def test_a_subagent_whose_limit_cannot_hold_does_not_run_and_nor_does_its_namesake(
    project, home, service, front, name
):
    subagent(project, front, name)
    subagent(home)
    results, told = await unattended(project, service, call("Agent", prompt="Work", subagent_type=name))
    key = front.partition(":")[0]
    assert len(service.requests) == 2 and key in results[0] and key in told


async def test_a_call_that_cannot_have_its_worktree_does_not_run(project, service):
    results, told = await unattended(project, service, call("Agent", prompt="Work", isolation="worktree"))
    assert len(service.requests) == 2 and "isolation" in results[0] and "isolation" in told


@pytest.mark.parametrize("by_user", [True, False])
async def test_a_forked_skill_runs_within_its_subagents_limits_and_its_own(project, home, service, by_user):
    subagent(home, "tools: Bash")
    skill(home, "context: fork\nagent: a\ndisallowed-tools: Bash(touch *)")
    inner = [writing("a"), bash("touch b", "mkdir c"), "The findings."]
    use = [] if by_user else [call("Skill", skill="s")]
    service.script(*use, *inner, bash("touch outer"))
    async with running_agent(project, permission_mode="bypassPermissions") as agent:
        if by_user:
            assert await agent.say("/s") == "The findings."
        await agent.say("Go")
    assert made(project) == ["c", "outer"] and "The findings." in text_of(service.requests[-1])


async def test_an_unknown_key_is_reported_on_use_and_a_harmless_one_never(project, home, service):
    skill(home, "version: 1\nlicense: MIT\nsandboxed: true")
    assert (await unattended(project, service))[1] == ""
    assert (await unattended(project, service, prompt="/s"))[1] == (
        "The skill s: `sandboxed` has no effect in a skill here."
    )


def test_check_finds_a_limit_that_has_no_effect_and_leaves_an_authors_own_keys_alone(project):
    skill(project, "team: Payments\npermissionMode: plan")
    (finding,) = run(project, "check").stdout.splitlines()
    assert "SKILL.md:4: warning: `permissionMode`" in finding
