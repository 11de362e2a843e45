"""Flags for scripts, where we are stricter than Claude Code or go beyond it. See also `tests/compat`."""

import argparse
import json
import os
import subprocess
import threading
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from lsp_agent.api import events
from lsp_agent.headless.arguments import add_run_flags
from lsp_agent.headless.flags import flag_mistakes
from lsp_agent.headless.run_options import run_options
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import BadFlag
from lsp_agent.system.json_schema import schema_fault, value_faults
from tests.support import cli
from tests.support.agent import running_agent
from tests.support.files import write
from tests.support.service import call, reply, results_of, text_of
from tests.support.settings import LOCAL, configure, hook

TOUCH = call("Bash", command="touch made")
COUNT = json.dumps({"properties": {"n": {"type": "integer"}}, "required": ["n"]})


@pytest.fixture(autouse=True)
def _in_project(project, monkeypatch):
    monkeypatch.chdir(project)


def parsed(*arguments):
    add_run_flags(parser := argparse.ArgumentParser())
    return run_options(parser.parse_intermixed_args(["-p", *arguments]))


@asynccontextmanager
async def started(project, *arguments):
    given = parsed(*arguments)
    async with running_agent(project, replace(given.agent, interactive=False), **vars(given.flags)) as agent:
        yield agent


def agents(**fields):
    return json.dumps({"critic": {"description": 'Says "no": often', "prompt": "You review.", **fields}})


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--settings", "absent.json"], "--settings: cannot read absent.json"),
        (["--settings", '{"permissions": {"deny": ["Bash"'], "--settings is not valid JSON"),
        (["--settings", '{"permisions": {"deny": ["Bash"]}}'], 'Did you mean "permissions"'),
        (["--settings", '{"permissions": {"deny": ["Bash(rm"]}}'], "--settings.*is not a rule"),
        (["--setting-sources", "user,projet"], "no source projet"),
        (["--system-prompt-file", "."], "--system-prompt-file: cannot read"),
        (["--json-schema", "{"], "--json-schema is not valid JSON"),
        (["--json-schema", '{"type": "array"}'], '"type": "object"'),
        (["--json-schema", '{"required": 1}'], "not a valid JSON Schema"),
        (["--json-schema", '{"properties": {"a": {"$ref": "other.json"}}}'], "other.json does not point"),
        (["--json-schema", '{"properties": {"a": {"$ref": "#/$defs/b"}}}'], "does not point"),
        (["--json-schema", '{"properties": {"a": {"pattern": "("}}}'], "not a valid JSON Schema"),
        (["--agents", "[]"], "--agents must be a JSON object"),
        (["--agents", '{"a": {"description": "d"}}'], '"prompt"'),
        (["--agents", agents(disalowedTools=["Bash"])], "misspelled"),
        (["--agents", agents(maxTurns=0)], "maxTurns"),
        (["--include-partial-messages"], "needs --output-format stream-json"),
        (["--replay-user-messages", "--output-format", "stream-json"], "needs --input-format"),
        (["-c", "--session-id", "550e8400-e29b-41d4-a716-446655440000"], "add --fork-session"),
        (["--dangerously-skip-permissions", "--permission-mode", "plan"], "contradicts"),
        (["--permission-prompt-tool", "stdio"], "mcp__SERVER__TOOL"),
        (["--permission-prompt-tool", "mcp__gate__approve"], "no MCP server has"),
    ],
)
def test_a_mistake_is_named(project, arguments, told):
    def check():
        given = parsed(*arguments)
        source = SettingsSource(project, given.flags)
        for mistake in flag_mistakes(source, given.agent.tools, given.agent.permission_tool):
            raise BadFlag(mistake)

    with pytest.raises(BadFlag, match=told):
        check()


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--restricted"], "--restricted is not supported. Use --setting-sources"),
        (["--max-thinking-tokens=9"], "--max-thinking-tokens is not supported. Use --effort."),
        (["--session-id", "../x"], "not a UUID"),
        (["--agent", "nobody"], "--agent: There is no subagent nobody. There are: Explore"),
    ],
)
def test_a_bad_flag_exits_2(project, service, arguments, told):
    done = cli.run(project, "-p", "Hi", *arguments)
    assert (done.returncode, done.stdout, told in done.stderr, service.requests) == (2, "", True, [])


def test_files_count_as_people_save_them(project):
    (project / "p.txt").write_bytes("Be brief.\r\nCafé".encode("utf-16"))
    (project / "s.json").write_bytes(b'\xef\xbb\xbf{\r\n// Why not\r\n"model": "haiku"}')
    given = parsed("--system-prompt-file", "p.txt", "--settings", "s.json")
    assert given.agent.system == "Be brief.\nCafé"
    assert SettingsSource(project, given.flags).current().model == "haiku"


def test_given_settings_rank_below_flags_and_above_the_local_file(project):
    configure(project, LOCAL, model="opus", effortLevel="max", permissions={"allow": ["Edit"]})
    given = json.dumps({"model": "haiku", "effortLevel": "high", "permissions": {"allow": ["WebFetch"]}})
    flags = parsed("--settings", given, "--effort", "low", "--allowed-tools", "Read", "--trust").flags
    settings = SettingsSource(project, flags).current()
    assert (settings.model, settings.effort) == ("haiku", "low")
    assert [rule.text for rule in settings.rules] == ["Read", "WebFetch"]


async def test_given_settings_hold_against_an_edit_and_against_a_weaker_file(project, service):
    configure(project, disableAllHooks=True)
    hooks = {"PreToolUse": [hook("echo Never >&2; exit 2", "Bash")]}
    configure(project, "ci/s.json", hooks=hooks, permissions={"deny": ["Read(/key.txt)"]})
    write(project, {"key.txt": "top", "ci/key.txt": "beside"})
    service.script([TOUCH, call("Read", file_path="key.txt"), call("Read", file_path="ci/key.txt")])
    async with started(
        project, "--settings", "ci/s.json", "--dangerously-skip-permissions", "--trust"
    ) as agent:
        configure(project, "ci/s.json")
        await agent.say("Go")
    assert len(agent.of(events.CallDenied)) == 3


async def test_given_settings_say_where_requests_go(project, service, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{service.url}/elsewhere")
    async with started(project, "--settings", json.dumps({"env": service.variables})) as agent:
        assert await agent.say("Hi") == "Done."
    assert os.environ["ANTHROPIC_BASE_URL"] == service.url


async def test_given_settings_can_sign_in(project, service, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    helper = {"apiKeyHelper": f"echo {service.key}"}
    async with started(project, "--bare", "--settings", json.dumps(helper)) as agent:
        assert await agent.say("Hi") == "Done."


async def test_bare_keeps_the_rules_of_files_and_the_hooks_of_flags(project, home, service):
    configure(home, permissions={"deny": ["Bash(touch *)"]})
    hooks = json.dumps({"hooks": {"UserPromptSubmit": [hook("echo quince")]}})
    service.script(TOUCH)
    async with started(project, "--bare", "--settings", hooks, "--dangerously-skip-permissions") as agent:
        await agent.say("Go")
        assert agent.notices() == []
    assert ("quince" in text_of(service.requests[0]), (project / "made").exists()) == (True, False)


async def test_without_slash_commands_none_runs(project, service):
    write(project, {".claude/commands/ship.md": "Ship it."})
    async with started(project, "--disable-slash-commands") as agent:
        for command in ("/mode acceptEdits", "/ship", "/new worktree x"):
            assert "--disable-slash-commands" in await agent.fails(command)
    assert service.requests == []


@pytest.mark.parametrize(
    "limit",
    [
        {"tools": []},
        {"tools": "Read, Bash(git log *)"},
        {"disallowedTools": ["Bash"]},
    ],
)
async def test_the_limits_of_the_chosen_agent_hold(project, service, no_sandbox, limit):
    service.script(TOUCH)
    flags = ["--agents", agents(**limit), "--agent", "critic", "--dangerously-skip-permissions"]
    async with started(project, *flags) as agent:
        await agent.say("Go")
    assert (len(service.requests), (project / "made").exists()) == (2, False)


async def test_a_given_subagent_takes_a_task(project, service):
    service.script(
        call("Agent", subagent_type="critic", prompt="Look", description="Look", run_in_background=False)
    )
    async with started(project, "--agents", agents(), "--append-subagent-system-prompt", "Cite.") as agent:
        await agent.say("Go")
    assert '- critic: Says "no": often' in text_of(service.requests[0])
    system = text_of(service.requests[1]["system"])
    assert (system.startswith("You review."), system.endswith("Cite.")) == (True, True)


@pytest.mark.parametrize(
    "answer", ["yes", {"behavior": "ask"}, {"behavior": "allow", "updatedInput": "true"}]
)
async def test_an_unclear_approval_is_a_refusal(project, home, service, answer):
    service.script(TOUCH)
    flags = [
        "--permission-prompt-tool",
        "mcp__gate__approve",
        "--mcp-config",
        cli.approver(home / "a", answer),
    ]
    async with started(project, *flags) as agent:
        await agent.say("Go")
    assert (len(agent.of(events.CallDenied)), (project / "made").exists()) == (1, False)
    assert any("--permission-prompt-tool" in notice for notice in agent.notices())


async def test_an_approval_may_change_the_input_but_not_past_a_deny_rule(project, home, service):
    answers = [{"behavior": "allow", "updatedInput": {"command": f"touch {name}"}} for name in ("a", "b")]
    service.script(TOUCH, TOUCH)
    flags = ["--permission-prompt-tool", "mcp__gate__approve", "--disallowedTools", "Bash(touch b)"]
    async with started(project, *flags, "--mcp-config", cli.approver(home / "asked", *answers)) as agent:
        await agent.say("Go")
    assert ([path.name for path in project.iterdir()], len(agent.of(events.CallDenied))) == (["a"], 1)


async def test_the_first_request_waits_for_a_given_server(project, home, service, monkeypatch):
    monkeypatch.setenv("MCP_CONNECT_TIMEOUT_MS", "1")
    async with started(project, "--mcp-config", cli.approver(home / "asked")) as agent:
        await agent.say("Go")
    assert "mcp__gate__approve" in [tool["name"] for tool in service.requests[0]["tools"]]


async def test_a_stop_hook_can_send_a_structured_answer_back(project, service):
    stop = {"Stop": [hook("test -e seen || { touch seen; echo Again >&2; exit 2; }")]}
    service.script(call("StructuredOutput", n=1), "Hm.", call("StructuredOutput", n=2))
    flags = ["--json-schema", COUNT, "--settings", json.dumps({"hooks": stop}), "--disallowedTools", "*"]
    async with started(project, *flags) as agent:
        assert await agent.say("Count") == '{"n":2}'


async def test_a_structured_answer_needs_no_permission_in_plan_mode_or_as_a_subagent(project, service):
    service.script(call("StructuredOutput", n=1))
    flags = [
        "--permission-mode",
        "plan",
        "--agents",
        agents(tools=["Read"]),
        "--agent",
        "critic",
        "--max-turns=1",
    ]
    async with started(project, "--json-schema", COUNT, *flags) as agent:
        assert await agent.say("Count") == '{"n":1}'


async def test_plain_text_never_passes_for_a_structured_answer(project, service):
    async with started(project, "--json-schema", COUNT) as agent:
        assert "plain text" in await agent.fails("Count")
    assert len(service.requests) == 5


async def test_a_resumed_conversation_follows_the_flags_of_this_run(project, service):
    async def resumed(*arguments):
        async with started(project, *arguments) as agent:
            await agent.host.resume(agent.session, first.conversation)
            await agent.say("More")
        request = service.requests[-1]
        return text_of(request["system"]), "StructuredOutput" in [tool["name"] for tool in request["tools"]]

    async with started(project) as first:
        await first.say("Hi")
    service.script(call("StructuredOutput", n=1))
    assert await resumed("--json-schema", COUNT, "--system-prompt", "Count.") == ("Count.", True)
    assert await resumed() == ("Count.", False)


def test_a_schema_of_an_older_draft_is_read_as_such():
    pair = {"properties": {"a": {"items": [{"$ref": "#/definitions/n"}]}, "b": {"format": "email"}}}
    schema = pair | {"definitions": {"n": {"type": "integer"}}}
    assert (schema_fault(schema), value_faults({"a": [1], "b": "no"}, schema)) == (None, [])
    assert value_faults({"a": ["x"]}, schema) == ["$.a[0]: 'x' is not of type 'integer'"]


def test_a_resumed_conversation_outlives_a_run_that_keeps_nothing(project, home, service):
    first = cli.run_json(project, "About herons")["session_id"]
    service.script(call("Bash", command="echo x$((6*7))"))
    flags = ["-c", "--no-session-persistence", "--debug-file", str(home / "log"), "--allowedTools", "Bash"]
    cli.run(project, "-p", "-", *flags, input="And owls")
    assert "herons" in text_of(service.requests[-1]) and "x42" in results_of(service.requests[-1])[0]
    log = (home / "log").read_text()
    assert ("ToolCall" in log, "x42" in log, "owls" in log) == (True, False, False)
    assert cli.run_json(project, "More", "-c")["session_id"] == first
    assert "owls" not in text_of(service.requests[-1])


def test_a_killed_runs_temporary_conversation_is_never_resumed_and_is_deleted(project, home, service):
    def is_stored():
        return any(b"About owls" in path.read_bytes() for path in home.rglob("*.sqlite3*"))

    first = cli.run_json(project, "About herons")["session_id"]
    service.script(reply("Owls are birds.", hold=threading.Event()))
    command = [*cli.COMMAND, "-p", "About owls", "--no-session-persistence"]
    with subprocess.Popen(command, cwd=project, stdin=subprocess.DEVNULL) as running:
        try:
            assert service.holding.wait(60)
            assert cli.run_json(project, "/status", "-c")["session_id"] == first
            assert is_stored()
        finally:
            running.kill()
    assert "owls" not in cli.run(project, "-p", "--resume").stdout
    assert not is_stored()


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (["--bare"], "--bare skips these hooks, which can block actions"),
        (
            ["--setting-sources", "project"],
            "do not apply: deny rules, guard hooks, sandbox, ANTHROPIC_BASE_URL.",
        ),
    ],
)
def test_a_restriction_that_a_flag_leaves_out_is_named(project, home, flags, told):
    def problems():
        return SettingsSource(project, parsed(*flags).flags).current().problems

    permissions = {"deny": [], "allow": ["Edit"], "defaultMode": "default"}
    configure(home, model="haiku", permissions=permissions, hooks={"Stop": [hook("true")]})
    assert problems() == ()
    guards = {"hooks": {"PreToolUse": [hook("exit 2")]}, "sandbox": {"enabled": True}}
    gateway = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}
    file = configure(home, permissions={"deny": ["WebFetch"]}, env=gateway, **guards)
    assert [(problem.path, told in problem.message) for problem in problems()] == [(file, True)]


@pytest.mark.parametrize("flags", [["--bare"], ["--setting-sources", ""]])
async def test_checks_apply_whatever_else_is_left_out(project, service, flags):
    write(project, {".claude/checks/no-touch.yaml": "rule: Never touch.\nforbid_command: touch *"})
    service.script(TOUCH)
    async with started(project, *flags, "--dangerously-skip-permissions") as agent:
        await agent.say("Go")
    assert "Never touch" in results_of(service.requests[1])[0] and not (project / "made").exists()


async def test_the_files_of_flags_are_protected_since_the_next_run_trusts_them(project, service):
    files = {"ci.json": "{}", "agents.json": agents()}
    write(project, files)
    service.script(
        [call("Read", file_path=name) for name in files],
        [call("Write", file_path=name, content="{ }") for name in files],
    )
    flags = ["--settings", "ci.json", "--agents", "agents.json", "--permission-mode", "acceptEdits"]
    async with started(project, *flags) as agent:
        await agent.say("Go")
    assert ["is protected" in result for result in results_of(service.requests[-1])] == [True, True]


async def test_on_resume_the_flags_beat_what_was_chosen_earlier(project, service):
    async with started(project) as first:
        for prompt in ("/mode acceptEdits", "/model haiku", "Hi"):
            await first.say(prompt)
        first.session.choices.allow_in_sandbox("write", str(project.parent))
    given = json.dumps({"model": "sonnet", "permissions": {"defaultMode": "plan"}})
    async with started(project, "--settings", given) as agent:
        await agent.host.resume(agent.session, first.conversation)
        assert (agent.session.mode, agent.session.model) == ("plan", "claude-sonnet-5-6")
    async with started(project, "--allowedTools", "Read") as agent:
        await agent.host.resume(agent.session, first.conversation)
        assert agent.session.choices.allowed_in_sandbox("write") == []


def test_each_reply_in_the_stream_ends_once_even_an_empty_one(project, service):
    service.script(["Looking.", call("Glob", pattern="*")], reply(think=False))
    messages = [line["message"] for line in cli.run_stream(project, ["Go"]) if line["type"] == "assistant"]
    assert [([block["type"] for block in each["content"]], each["stop_reason"]) for each in messages] == [
        (["thinking"], None),
        (["text"], None),
        (["tool_use"], "tool_use"),
        ([], "end_turn"),
    ]
