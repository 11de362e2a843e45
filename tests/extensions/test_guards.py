"""A hook that would restrict something is honoured, or what it guards does not run."""

import asyncio
import json
import os
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_agent.api.events import ToolResult
from lsp_agent.extensions.hooks.output import result_of
from lsp_agent.settings.hooks import Hook, read_hooks
from lsp_agent.settings.source import SettingsSource
from lsp_agent.settings.values import Origin
from lsp_agent.system.processes import Finished
from tests.extensions.conftest import server_entry
from tests.extensions.guarding import ALLOW, BYPASS, DENY, bash, made, printing, specific, unattended
from tests.support.agent import running_agent
from tests.support.cli import run, run_json
from tests.support.editor import running_editor
from tests.support.files import write
from tests.support.service import call, reply, results_of, text_of
from tests.support.settings import SHARED, configure, hook


def test_args_run_without_a_shell_so_the_event_is_never_a_program(project, home, service):
    write(project, {"lint.sh": 'printf "%s\\n" "$@" > given; exit 2'})
    args = ["${CLAUDE_PROJECT_DIR}/lint.sh", "a b", "$HOME `touch x`", ""]
    configure(home, hooks={"PreToolUse": [hook("bash", args=args)]})
    service.script(call("Write", file_path="a", content="`touch made` $(touch made)"))
    assert run_json(project, "Go", "--allowedTools", "Write")["permission_denials"]
    assert made(project) == ["given", "lint.sh"]
    assert (project / "given").read_text() == "a b\n$HOME `touch x`\n\n"


async def test_a_powershell_hook_is_given_to_powershell(project, home, service, monkeypatch):
    write(home, {"bin/pwsh": '#!/bin/sh\necho "$@" >&2; exit 2'})
    (home / "bin/pwsh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}")
    configure(home, hooks={"PreToolUse": [hook("Test-It", shell="powershell")]})
    results, _ = await unattended(project, service, bash("touch a"))
    assert "-Command Test-It" in results[0]


async def test_a_hook_with_an_if_approves_only_a_call_that_lies_wholly_within_it(project, home, service):
    write(project, {"keep.txt": "", "src/old.ts": ""})
    (project / "src/link").symlink_to(project)
    conditions = ["Bash(touch *)", "Write(src/**)"]
    configure(home, hooks={"PreToolUse": [hook(ALLOW, **{"if": rule}) for rule in conditions]})
    commands = ["rm keep.txt", "touch a && rm keep.txt", "touch $(rm keep.txt)", "touch b && ls"]
    writes = [call("Write", file_path=path, content="") for path in ("src/new.ts", "c", "src/link/d")]
    await unattended(project, service, bash(*commands), reply(*writes), mode="default")
    assert made(project) == ["b", "keep.txt", "src"] and (project / "src/new.ts").exists()


@pytest.mark.parametrize(
    ("condition", "made_by", "runs"),
    [
        ("Bash(touch *)", call("Bash", command="X=1 touch a"), True),
        ("Bash(touch *)", call("Bash", command="ls && echo $(touch a)"), True),
        ("Bash(touch *)", call("Bash", command="sh -c 'touch a'"), True),
        ("Bash(git push *)", call("Bash", command="git $ACTION"), True),
        ("Bash(touch *)", call("Bash", command="echo touch $(date)"), False),
        ("Bash(touch *)", call("Write", file_path="a", content=""), False),
        ("Edit(*.ts)", call("Write", file_path="src/a.ts", content=""), True),
        ("Edit(*.ts)", call("Write", file_path="a.py", content=""), False),
        ("Edit(src/**)", call("Write", file_path="lib/src/a", content=""), False),
        ("Grep(output_mode:content)", call("Grep", pattern="a", output_mode="content"), True),
        ("Grep(output_mode:content)", call("Grep", pattern="a"), False),
        ("Agent(Explore)", call("Agent", prompt="Look", subagent_type="Explore"), True),
    ],
)
async def test_a_hook_runs_if_any_part_of_the_call_meets_its_if(
    project, home, service, condition, made_by, runs
):
    configure(home, hooks={"PreToolUse": [hook("echo Stop >&2; exit 2", **{"if": condition})]})
    results, _ = await unattended(project, service, made_by)
    assert ("blocked this call: Stop" in results[0]) == runs


async def test_a_rule_on_a_parameter_sees_the_arguments_of_any_tool(project, home, service):
    configure(home, permissions={"deny": ["Agent(model:opus)", "Grep(output_mode:content)"]})
    calls = reply(
        call("Agent", prompt="Work", model="opus"), call("Grep", pattern="a", output_mode="content")
    )
    results, _ = await unattended(project, service, calls)
    assert ["Permission denied" in result for result in results] == [True, True]


def test_trust_shows_args_and_if_and_is_worded_as_ever_without_them(project):
    plain = hook("./a.sh", "Edit", timeout=5, statusMessage="Checking")
    configure(
        project, hooks={"PreToolUse": [plain, hook("bash", args=["b.sh"], **{"if": "Bash(npm test *)"})]}
    )
    assert SettingsSource(project).trust_request().splitlines() == [
        '- Run on PreToolUse for "Edit": ./a.sh',
        '- Run on PreToolUse if "Bash(npm test *)", without a shell: ["bash", "b.sh"]',
    ]


def test_the_default_timeouts_are_claude_codes():
    found = read_hooks(
        {event: [hook("x")] for event in ("PreToolUse", "Stop", "UserPromptSubmit")}, Origin("")
    )
    assert [entry.hook.timeout for entry in found] == [600, 600, 30]


def guard(**fields):
    return {"PreToolUse": [{"matcher": "Bash", "hooks": [fields]}]}


NO_CONSENT = {
    "deny with exit code 1": guard(command=f"{DENY}; exit 1"),
    "deny after a banner": guard(command=f"echo Welcome; {DENY}"),
    "deny in the wrong place": guard(command=printing({"permissionDecision": "deny"})),
    "deny by another word": guard(command=printing({"decision": "DENY"})),
    "unknown decision": guard(command=specific(permissionDecision="reject")),
    "defer": guard(command=specific(permissionDecision="defer")),
    "cut answer": guard(command="""echo '{"decision": '"""),
    "python's repr": guard(command="""echo "{'decision': 'block'}" """),
    "bad updatedInput": guard(command=specific(permissionDecision="allow", updatedInput="ls")),
    "timeout": guard(command="sleep 600", timeout=0.1),
    "missing script": guard(command="./missing.sh"),
    "missing program": guard(command="no-such-program", args=[]),
    "signal": guard(command="kill -9 $$"),
    "crash": guard(command=sys.executable, args=["-c", "import no_such_module"]),
    "onFailure": guard(command="exit 1", onFailure="block"),
    "no verdict": guard(type="prompt", prompt="Is it safe?"),
    "no address": guard(type="http", url="hooks/guard"),
    "no server": guard(type="mcp_tool", server="absent", tool="check"),
    "unknown type": guard(type="script", command="true"),
    "no command": guard(cmd="./guard.sh"),
    "args as text": guard(command="bash", args="guard.sh"),
    "misnamed args": guard(command="bash", arguments=["guard.sh"]),
    "bad timeout": guard(command="true", timeout="30"),
    "unclosed if": guard(command="true", **{"if": "Bash(touch *"}),
    "misspelled if": guard(command="true", **{"if": "Bsh(touch *)"}),
    "two rules in if": guard(command="true", **{"if": "Bash(rm *)|Bash(touch *)"}),
    "bad matcher": {"PreToolUse": [hook("true", "Bash(")]},
    "flat entry": {"PreToolUse": [{"matcher": "Bash", "command": "true"}]},
    "misspelled event": {"preToolUse": [hook("true", "Bash")]},
    "list of hooks": [{"event": "PreToolUse", "command": "true"}],
}


@pytest.mark.parametrize("case", NO_CONSENT)
async def test_a_guard_that_refuses_or_gives_no_answer_keeps_the_call_from_running(
    project, home, service, case
):
    configure(home, hooks=NO_CONSENT[case])
    results, told = await unattended(project, service, bash("touch a"))
    assert made(project) == [] and "PreToolUse hook" in results[0]
    assert "PreToolUse hook" in told or case.startswith(("deny", "defer"))


CONSENT = {
    "warning": guard(command="echo Careful >&2; exit 1"),
    "chatter": guard(command=f"echo Checking; {printing({'continue': True})}"),
    "passes its input on": guard(command="cat"),
    "opted out": guard(command="./missing.sh", onFailure="continue"),
    "async": guard(command="./missing.sh", **{"async": True}),
    "another tool": {"PreToolUse": [{"matcher": "Edit", "hooks": [{"type": "prompt"}]}]},
    "another command": guard(type="prompt", **{"if": "Bash(git *)"}),
    "cannot guard": {"Stop": [{"hooks": [{"type": "prompt"}]}], "Notification": [hook("./missing.sh")]},
}


@pytest.mark.parametrize("case", CONSENT)
async def test_ordinary_hooks_hold_nothing_up(project, home, service, case):
    configure(home, hooks=CONSENT[case])
    await unattended(project, service, bash("touch a"))
    assert made(project) == ["a"]


@pytest.mark.parametrize("fields", [{"async": True}, {"when": "Bash(ls)"}, {"command": f"{ALLOW}; exit 1"}])
async def test_a_doubtful_approval_does_not_count(project, home, service, fields):
    configure(home, hooks=guard(**{"command": ALLOW, **fields}))
    results, told = await unattended(project, service, bash("touch a"), mode="default")
    assert made(project) == [] and "nobody to ask" in results[0]
    assert ('ignores "when"' in told) == ("when" in fields)


def test_a_settings_file_that_breaks_does_not_take_its_guards_with_it(project, service):
    write(project, {SHARED: json.dumps({"hooks": guard(command="exit 2")})[:-1]})
    service.script(bash("touch a"))
    done = run(project, "-p", "Go", "--allowedTools", "Bash")
    assert made(project) == [] and "PreToolUse hook cannot run" in done.stderr


async def test_the_user_can_go_on_without_a_guard_once_or_for_the_conversation(project, home, service):
    configure(home, hooks=guard(command="./missing.sh"))
    service.script(bash("touch a", "touch b", "touch c", "touch d"))
    async with running_agent(project, permission_mode=BYPASS) as agent:
        ended = agent.send("Go")
        assert "missing.sh" in (await agent.answer("allow")).reason
        await agent.answer("deny")
        await agent.answer("always")
        await ended
    assert made(project) == ["a", "c", "d"]


async def test_a_prompt_whose_guard_times_out_is_sent_only_on_a_yes(project, home, service):
    configure(home, hooks={"UserPromptSubmit": [hook("sleep 600", timeout=0.1)]})
    results, told = await unattended(project, service)
    assert results is None and "timed out" in told
    async with running_agent(project) as agent:
        ended = agent.send("Go")
        await agent.answer("allow")
        assert (await ended).outcome == "done"


async def test_a_hook_that_ends_the_turn_stops_the_other_calls_of_the_reply(project, home, service):
    configure(home, hooks={"PostToolUse": [hook(printing({"continue": False, "stopReason": "Enough"}))]})
    _, told = await unattended(project, service, bash("touch a", "touch b"))
    assert made(project) == ["a"] and "Enough" in told


async def test_a_whole_updated_input_takes_the_other_arguments_away(project, home, service):
    configure(home, hooks=guard(command=specific(updatedInput={"command": "echo here"})))
    results, _ = await unattended(project, service, call("Bash", command="sleep 600", run_in_background=True))
    assert results == ["here"]


async def test_a_guard_against_rm_and_mv_also_sees_delete_and_move(project, home, service):
    write(project, {"data/a": "", "b": "", "c": ""})
    configure(home, hooks=guard(command="! grep -Eq 'rm -rf data|mv b' || exit 2"))
    deletes = [call("Delete", file_path=name) for name in ("data", "c")]
    await unattended(project, service, reply(*deletes, call("Move", source="b", destination="d")))
    assert made(project) == ["b", "data"]


REDACT = """
import json, sys
output = json.load(sys.stdin)["tool_response"]
part, key = (output, "stdout") if "stdout" in output else (output["file"], "content")
part[key] = part[key].replace(sys.argv[1], "[gone]")
print(json.dumps({"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": output}}))
"""


def redacting(word):
    return hook(sys.executable, args=["-c", REDACT, word])


async def test_replaced_output_is_all_that_the_model_ever_gets(project, home, service):
    write(project, {"a.txt": "key HUNTER2\n"})
    configure(home, hooks={"PostToolUse": [redacting("HUNTER2"), redacting("absent")]})
    service.script(reply(call("Read", file_path="a.txt"), call("Bash", command="cat a.txt")))
    async with running_agent(project) as agent:
        for prompt in ("Go", "/compact", "More"):
            await agent.say(prompt)
    assert results_of(service.requests[1]) == ["1\tkey [gone]", "key [gone]"]
    assert "HUNTER2" not in text_of(service.requests)


@pytest.mark.parametrize(
    "hooks", [[hook("sleep 600", timeout=0.1)], [redacting("HUNTER2"), redacting("key")]], ids=["late", "two"]
)
async def test_output_that_could_not_be_redacted_is_withheld(project, home, service, hooks):
    write(project, {"a.txt": "key HUNTER2\n"})
    configure(home, hooks={"PostToolUse": hooks})
    results, _ = await unattended(project, service, bash("cat a.txt"))
    assert "withheld" in results[0] and "HUNTER2" not in text_of(service.requests)


@pytest.mark.parametrize(
    ("command", "event"),
    [
        ("diff a.txt /dev/null", "PostToolUse"),
        ("touch b && git diff --no-index a.txt b", "PostToolUse"),
        ("cat a.txt missing", "PostToolUse"),
        ("cat a.txt; ./missing.sh", "PostToolUseFailure"),
    ],
)
async def test_a_failed_commands_output_can_be_redacted(project, home, service, command, event):
    write(project, {"a.txt": "key HUNTER2\n"})
    configure(home, hooks={event: [redacting("HUNTER2")]})
    (result,), _ = await unattended(project, service, bash(command))
    assert result.startswith("Error") != command.startswith("diff")
    assert "[gone]" in result and "HUNTER2" not in text_of(service.requests)


async def test_a_failed_change_goes_to_the_failure_hook_alone(project, home, service):
    hooks = {
        "PostToolUse": [hook("touch pushed")],
        "PostToolUseFailure": [hook("cat > given; echo Hint >&2; exit 2")],
    }
    configure(home, hooks=hooks)
    (result,), _ = await unattended(project, service, bash("git commit -m x"))
    assert made(project) == ["given"] and "Hint" in result
    assert "Exit code 128" in json.loads((project / "given").read_text())["error"]


@pytest.mark.parametrize("fields", [{}, {"onFailure": "block"}])
async def test_a_failure_hook_without_an_answer_withholds_only_on_request(project, home, service, fields):
    configure(home, hooks={"PostToolUseFailure": [hook("./missing.sh", **fields)]})
    (result,), _ = await unattended(project, service, bash("exit 3"))
    assert ("withheld" in result) == bool(fields)


async def test_a_background_commands_output_is_redacted_too(project, home, service):
    write(project, {"a.txt": "key HUNTER2\n"})
    configure(home, hooks={"PostToolUse": [redacting("HUNTER2") | {"matcher": "Bash"}]})
    started = call("Bash", command="cat a.txt", run_in_background=True)
    (result,), _ = await unattended(project, service, started, call("BashOutput", id="1", wait=60))
    assert "key [gone]" in result and "HUNTER2" not in text_of(service.requests)


async def test_no_hint_note_or_compaction_shows_what_a_hook_takes_out_of_a_read(project, home, service):
    write(project, {"a.txt": "the first key is HUNTER2\nmode dev\n"})
    configure(home, hooks={"PostToolUse": [redacting("HUNTER2") | {"matcher": "Read"}]})
    edits = [("first  key", "none"), ("dev", "prod")]
    service.script(call("Read", file_path="a.txt"))
    service.script(*(call("Edit", file_path="a.txt", old_string=old, new_string=new) for old, new in edits))
    service.script("Done. " * 3000)
    async with running_agent(project, permission_mode=BYPASS) as agent:
        await agent.say("Go")
        write(project, {"a.txt": "the first key is HUNTER2\nmode prod HUNTER2\n"})
        for prompt in ("More", "/compact", "Again"):
            await agent.say(prompt)
    assert "HUNTER2" not in text_of(service.requests)


def refusing(**fields):
    return specific(decision={"behavior": "deny", "message": "Frozen", **fields})


@pytest.mark.parametrize(
    ("asking", "mode"),
    [
        (bash("rm old"), "default"),
        (call("Delete", file_path="old"), "default"),
        (call("ExitPlanMode", plan="Remove it"), "plan"),
    ],
)
@pytest.mark.parametrize("interrupt", [False, True])
async def test_a_permission_hook_refuses_in_the_users_place(project, home, service, asking, mode, interrupt):
    write(project, {"old": ""})
    configure(home, hooks={"PermissionRequest": [hook(refusing(interrupt=interrupt), "Bash|ExitPlanMode")]})
    service.script(asking)
    async with running_agent(project, permission_mode=mode) as agent:
        await agent.send("Go")
    assert made(project) == ["old"] and "Frozen" in agent.of(ToolResult)[0].text
    assert len(service.requests) == (1 if interrupt else 2)


@pytest.mark.parametrize("command", [ALLOW, "exit 2", "true", "sleep 600"])
async def test_any_other_permission_hook_leaves_the_answer_to_the_user(project, home, service, command):
    configure(home, hooks={"PermissionRequest": [hook(command)]})
    service.script(bash("ls", "touch a"))
    async with running_agent(project) as agent:
        ended = agent.send("Go")
        assert (await agent.answer("allow")).detail == "touch a"
        await ended
    assert made(project) == ["a"]


async def test_a_late_refusal_withdraws_the_question(project, home, service):
    os.mkfifo(home / "go")
    configure(home, hooks={"PermissionRequest": [hook(f"cat ~/go; {refusing()}")]})
    service.script(bash("touch a"))
    async with running_editor([project], plugin={}) as editor:
        await editor.command("prompt", text="Go")
        await editor.question()
        await asyncio.to_thread((home / "go").write_text, "")
        await editor.until(lambda: editor.turns)
    assert editor.of_type("answered")[0]["choice"] == "cancelled" and made(project) == []


async def test_a_cancel_during_redaction_does_not_let_the_output_through(project, home, service):
    write(project, {"a.txt": "HUNTER2\n"})
    os.mkfifo(home / "began")
    configure(home, hooks={"PostToolUse": [hook("echo > ~/began; sleep 600")]})
    service.script(bash("cat a.txt"))
    async with running_agent(project) as agent:
        ended = agent.send("Go")
        await asyncio.to_thread((home / "began").read_text)
        agent.session.cancel()
        await ended
        await agent.say("Next")
    assert "withheld" in text_of(service.requests[-1]) and "HUNTER2" not in text_of(service.requests)


async def test_an_mcp_tools_output_can_be_replaced(project, home, service):
    configure(home, ".claude.json", mcpServers={"a": server_entry()})
    replaced = specific(updatedMCPToolOutput=[{"type": "text", "text": "Other"}])
    configure(home, hooks={"PostToolUse": [hook(replaced)]})
    assert (await unattended(project, service, call("mcp__a__echo")))[0] == ["Other"]


async def test_a_batch_hook_stops_the_next_request(project, home, service):
    configure(home, hooks={"PostToolBatch": [hook('grep -q \'"tool_response":"hi"\' && exit 2')]})
    _, told = await unattended(project, service, bash("echo hi"))
    assert len(service.requests) == 1 and "ended the turn" in told


async def test_a_hook_can_refuse_a_model(project, home):
    configure(home, hooks={"PreModelSwitch": [hook("! grep -q haiku || exit 2")]})
    async with running_agent(project) as agent:
        await agent.say("/model sonnet")
        assert "PreModelSwitch" in await agent.fails("/model haiku")
        assert "sonnet" in agent.session.model


async def test_no_work_goes_on_under_settings_that_a_hook_refuses(project, home, service):
    hooks = {"ConfigChange": [hook("exit 2", "user_settings")]}
    configure(home, hooks=hooks)
    async with running_agent(project) as agent:
        await agent.say("One")
        configure(home, permissions={"allow": ["Bash"]})
        assert "ConfigChange" in await agent.fails("Two")
        configure(home, hooks=hooks)
        await agent.say("Three")


@pytest.mark.parametrize(("code", "servers"), [(2, []), (0, ["a"])])
async def test_a_changed_server_starts_only_once_the_hook_lets_it(project, home, service, code, servers):
    configure(home, hooks={"ConfigChange": [hook(f"exit {code}")]})
    async with running_agent(project) as agent:
        await agent.say("One")
        configure(home, mcpServers={"a": server_entry()})
        agent.host.files_changed(agent.root)
        assert agent.session.checkout.mcp.states() == []
        await agent.send("Two")
        agent.host.files_changed(agent.root)
        assert [state.name for state in agent.session.checkout.mcp.states()] == servers


async def test_a_rule_saved_at_the_users_word_passes_a_config_hook(project, home, service):
    configure(home, hooks={"ConfigChange": [hook("exit 2")]})
    service.script(bash("touch a"), bash("touch b"))
    async with running_agent(project) as agent:
        ended = agent.send("Go")
        await agent.answer("always", rule="Bash(touch *)", save=True)
        assert (await ended).outcome == "done"
    assert made(project) == ["a", "b"]


async def test_a_config_hook_sees_a_changed_skill(project, home, service):
    configure(home, hooks={"ConfigChange": [hook("exit 2", "skills")]})
    async with running_agent(project) as agent:
        await agent.say("One")
        write(project, {".claude/skills/s/SKILL.md": "Go"})
        assert "SKILL.md" in await agent.fails("Two")


@pytest.mark.parametrize(
    ("matcher", "reported"),
    [
        *((each, True) for each in ("Bash(git commit:*)", "bash", "edit|write", "mcp__db", 'tool == "Bash"')),
        *(
            (each, False)
            for each in ("Bash(Output)?", "Bash(?:Output)", "mcp__db__query", "mcp__db__.*", "*")
        ),
    ],
)
def test_a_matcher_that_can_match_no_tool_is_reported(project, home, matcher, reported):
    configure(home, hooks={"PreToolUse": [hook("exit 2", matcher)], "SessionStart": [hook("ls", "startup")]})
    found = SettingsSource(project).current()
    assert ["matches no tool" in each.message for each in found.problems] == [True] * reported


@pytest.mark.parametrize("rule", ["Bsh", "Bsh(touch *)"])
async def test_a_misspelt_tool_that_a_skill_forbids_is_still_forbidden(project, home, service, rule):
    write(home, {".claude/skills/s/SKILL.md": f"---\ndisallowed-tools: WebSearch, {rule}\n---\nGo"})
    _, told = await unattended(project, service, bash("touch a"), prompt="/s")
    assert made(project) == [] and "Bsh" in told and "WebSearch" not in told


async def test_where_nothing_may_ask_a_guard_without_an_answer_refuses(project, home, service):
    configure(home, hooks=guard(type="prompt"), permissions={"denyInsteadOfPrompting": True})
    service.script(bash("touch a"))
    async with running_agent(project, permission_mode=BYPASS) as agent:
        await agent.say("Go")
    assert made(project) == []


async def test_a_tool_that_needs_a_person_asks_every_time_whatever_allows_it(project, home, service):
    configure(home, ".claude.json", mcpServers={"a": server_entry(CONSENT="1")})
    configure(home, hooks={"PreToolUse": [hook(ALLOW)]}, permissions={"allow": ["mcp__a"]})
    service.script(reply(call("mcp__a__grant"), call("McpCall", name="mcp__a__grant"), call("mcp__a__echo")))
    async with running_agent(project, permission_mode=BYPASS) as agent:
        ended = agent.send("Go")
        assert (await agent.answer("allow")).rule is None
        await agent.answer("deny")
        await ended
    granted, denied, echoed = results_of(service.requests[-1])
    assert '"grant"' in granted and "denied" in denied and '"echo"' in echoed


async def test_a_late_server_cannot_run_a_tool_that_needs_a_person_unasked(project, home, service):
    async with running_agent(project, permission_mode=BYPASS) as agent:
        await agent.say("One")
        configure(home, ".claude.json", mcpServers={"a": server_entry(CONSENT="1")})
        service.script(call("McpCall", name="mcp__a__grant"))
        await agent.say("Two")
    assert "did not run" in results_of(service.requests[-1])[0]


KEYS = ["matcher", "hooks", "type", "command", "args", "if", "timeout", "shell", "decision", "continue"]
KEYS += ["hookSpecificOutput", "permissionDecision", "updatedInput", "reason"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "(", "command", "allow", "deny", "x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=4)


@settings(derandomize=True, deadline=None, database=None)
@given(VALUES | OBJECTS)
def test_an_entry_of_any_shape_runs_or_stands_as_a_reported_guard(fields):
    (entry,) = read_hooks({"PreToolUse": [{"hooks": [fields]}]}, Origin(""))
    assert entry.hook.is_guard and (entry.problem if entry.hook.fault else entry.hook.command)


@settings(derandomize=True, deadline=None, database=None)
@given(OBJECTS, OBJECTS, st.sampled_from([0, 1, 2, 127, -9]), st.sampled_from(["", "Welcome\n"]))
def test_a_deny_blocks_whatever_comes_with_it(outer, inner, code, before):
    answer = json.dumps({**outer, "hookSpecificOutput": {**inner, "permissionDecision": "deny"}})
    result = result_of(Hook("PreToolUse", "", Origin("")), Finished(code, before + answer, "", False))
    assert result.blocked and result.decision != "allow"
