"""Hooks: their events, their input and their types."""

import json
from pathlib import Path

import pytest

from tests.extensions.guarding import Recorder, printing, specific, typed, waiting_for
from tests.support.files import write
from tests.support.hook_server import hook_server
from tests.support.service import call, http_error, reply, results_of, text_of
from tests.support.settings import configure, hook

ASKING = ("--permission-mode", "default")
BASH = (*ASKING, "--allowedTools", "Bash")


@pytest.fixture
def seen(tmp_path):
    return Recorder(tmp_path)


def has(event, **fields):
    assert {key: event.get(key) for key in fields} == fields


def context(event, text):
    return specific(hookEventName=event, additionalContext=text)


def test_tool_events_carry_the_fields_that_scripts_read(program, project, service, seen):
    write(project, {"a.txt": "apples\npears\n"})
    configure(project, hooks=seen.hooks("PostToolUse", "PostToolUseFailure"))
    old, new = str(project / "a.txt"), str(project / "b.md")
    service.script(
        call("Read", file_path=old),
        call("Edit", file_path=old, old_string="apples", new_string="figs"),
        call("Write", file_path=new, content="new\n"),
        reply(call("Glob", pattern="*.txt"), call("Grep", pattern="figs")),
        reply(call("Bash", command="echo out"), call("Bash", command="echo bad; exit 3")),
    )
    result = program.result("Go", *ASKING, "--allowedTools", "Bash,Edit,Write,Glob,Grep")
    events = {event["tool_name"]: event for event in seen.of("PostToolUse")}
    responses = {name: event["tool_response"] for name, event in events.items()}
    has(events["Read"], session_id=result["session_id"], cwd=str(project), permission_mode="default")
    assert events["Read"]["prompt_id"] == events["Bash"]["prompt_id"] and events["Bash"]["duration_ms"] >= 0
    assert events["Read"]["effort"]["level"] and events["Read"]["context_window"]["context_window_size"]
    assert responses["Read"]["file"]["content"].splitlines() == ["apples", "pears"]
    has(responses["Read"]["file"], filePath=old, startLine=1)
    patch = {
        "oldStart": 1,
        "oldLines": 2,
        "newStart": 1,
        "newLines": 2,
        "lines": ["-apples", "+figs", " pears"],
    }
    has(responses["Edit"], filePath=old, oldString="apples", newString="figs", replaceAll=False)
    has(responses["Edit"], originalFile="apples\npears\n", structuredPatch=[patch])
    has(
        responses["Write"],
        type="create",
        filePath=new,
        content="new\n",
        originalFile=None,
        structuredPatch=[],
    )
    has(responses["Glob"], filenames=["a.txt"], numFiles=1, truncated=False)
    has(responses["Grep"], mode="files_with_matches", filenames=["a.txt"], numFiles=1)
    has(responses["Bash"], stdout="out", stderr="", interrupted=False)
    has(*seen.of("PostToolUseFailure"), error="Exit code 3\nbad", is_interrupt=False)


def test_a_guard_can_search_its_input_as_text(program, project, service):
    configure(project, hooks={"PreToolUse": [hook("""grep -q '"tool_name":"Bash"' && exit 2""")]})
    service.script(call("Bash", command="touch a"))
    program.result("Go", *BASH)
    assert not (project / "a").exists()


def test_a_run_with_a_subagent_starts_and_ends(program, project, service, seen):
    hooks = seen.hooks("SessionStart", "SubagentStart", "SubagentStop", "PostToolUse", "Stop", "SessionEnd")
    hooks["SubagentStart"] += [hook(context("SubagentStart", "Mind the gap"), "general-purpose")]
    hooks["SubagentStart"] += [hook(context("SubagentStart", "Not for it"), "Explore")]
    configure(project, hooks=hooks)
    task = {"description": "Look", "prompt": "Look around", "subagent_type": "general-purpose"}
    service.script(call("Agent", **task, run_in_background=False), "Nothing here.", "Done.")
    program.result("Go", *ASKING)
    assert "Mind the gap" in text_of(service.requests[1]) and "Not for it" not in text_of(service.requests)
    [start], [stop], [end] = seen.of("SubagentStart"), seen.of("SubagentStop"), seen.of("SessionEnd")
    has(*seen.of("SessionStart"), source="startup")
    has(
        stop, agent_id=start["agent_id"], agent_type="general-purpose", last_assistant_message="Nothing here."
    )
    assert "Nothing here." in Path(stop["agent_transcript_path"]).read_text()
    assert "Nothing here." in seen.of("PostToolUse")[0]["tool_response"]["content"][0]["text"]
    has(*seen.of("Stop"), stop_hook_active=False, last_assistant_message="Done.", background_tasks=[])
    has(end, reason="other")

    lines = Path(end["transcript_path"]).read_text().splitlines()
    last = json.loads([line for line in lines if '"role":"assistant"' in line and '"uuid"' in line][-1])
    has(last, type="assistant", sessionId=end["session_id"], isSidechain=False, cwd=str(project))
    assert last["message"]["content"][0]["text"] == "Done." and last["message"]["usage"]["output_tokens"]
    prompt, answer = (row["message"]["content"] for row in map(json.loads, lines) if row["type"] == "user")
    assert prompt == "Go" and answer[0]["type"] == "tool_result"


def test_each_instruction_file_is_announced_with_why_it_was_loaded(program, project, service, seen):
    rule = "---\npaths: ['**/*.txt']\n---\nRule"
    write(project, {"CLAUDE.md": "See @x.md", "x.md": "X", "sub/CLAUDE.md": "Sub", "sub/a.txt": "a"})
    write(project, {".claude/rules/r.md": rule})
    configure(project, hooks=seen.hooks("InstructionsLoaded") | {"Stop": [hook(seen.having(4))]})
    service.script(call("Read", file_path=(read := str(project / "sub/a.txt"))))
    program.result("Go")
    events = {event["load_reason"]: event for event in seen.of("InstructionsLoaded")}
    has(events["session_start"], file_path=str(project / "CLAUDE.md"), memory_type="Project")
    has(events["include"], file_path=str(project / "x.md"), parent_file_path=str(project / "CLAUDE.md"))
    has(events["nested_traversal"], file_path=str(project / "sub/CLAUDE.md"), trigger_file_path=read)
    has(events["path_glob_match"], globs=["**/*.txt"], trigger_file_path=read)


def test_a_failed_request_runs_stop_failure_and_not_stop(program, project, service, seen):
    configure(project, hooks=seen.hooks("Stop") | {"StopFailure": [seen.hook()]})
    service.script(*[http_error(400, "Your credit balance is too low to access the Anthropic API.")] * 5)
    assert program.result("Go")["is_error"]
    [failure] = seen.of("StopFailure", error="billing_error")
    assert failure["last_assistant_message"] and not seen.of("Stop")


def test_post_compact_gets_the_summary(program, project, service, seen):
    configure(project, hooks={"PostCompact": [seen.hook("manual")]})
    service.script(call("Bash", command="echo a"), "Done.")
    program.result("Go", *BASH)
    program.run("/compact", "--continue")
    assert seen.of("PostCompact", trigger="manual")[0]["compact_summary"]


def test_a_permission_hook_approves_rewrites_and_adds_rules_but_beats_no_deny_rule(program, project, service):
    def allow(rule, **fields):
        answer = specific(hookEventName="PermissionRequest", decision={"behavior": "allow", **fields})
        return hook(answer, "Bash", **{"if": f"Bash({rule})"})

    rules = [{"toolName": "Bash", "ruleContent": "mkdir *"}]
    update = {"type": "addRules", "rules": rules, "behavior": "allow", "destination": "session"}
    hooks = [
        allow("touch a", updatedPermissions=[update]),
        allow("touch b", updatedInput={"command": "touch c"}),
    ]
    hooks += [allow("touch denied"), allow("touch d", updatedInput={"command": "touch denied"})]
    configure(project, hooks={"PermissionRequest": hooks}, permissions={"deny": ["Bash(touch denied)"]})
    commands = ["touch a", "touch b", "touch denied", "touch d", "touch unasked", "mkdir m"]
    service.script(*(call("Bash", command=command) for command in commands))
    program.result("Go", *ASKING)
    assert sorted(path.name for path in project.glob("[a-z]*")) == ["a", "c", "m"]


def test_variables_from_the_env_file_reach_later_commands(program, project, service):
    write(project, {"tools/greet": '#!/bin/sh\necho "hello $STAGE"'})
    (project / "tools/greet").chmod(0o755)
    lines = ["export STAGE=test", 'export PATH="$PATH:$PWD/tools"']
    configure(
        project, hooks={"SessionStart": [hook(f"echo '{each}' >> \"$CLAUDE_ENV_FILE\"") for each in lines]}
    )
    service.script(call("Bash", command="greet"))
    program.result("Go", *BASH)
    assert results_of(service.requests[-1]) == ["hello test"]


def test_an_async_hook_holds_nothing_up_and_its_context_arrives_later(program, project, service):
    late = f"{waiting_for('[ -e go ]')}; {context('UserPromptSubmit', 'Tests are green')}"
    configure(project, hooks={"UserPromptSubmit": [hook(late, **{"async": True})]})

    def until_told(request):
        if "Tests are green" in text_of(request):
            return "Told."
        service.script(until_told)
        return call("Bash", command="touch go; sleep 0.1")

    service.script(until_told)
    assert program.result("Go", *BASH)["result"] == "Told."
    assert "Tests are green" not in text_of(service.requests[0])


def test_an_http_hook_gets_the_event_and_only_the_allowed_variables(program, project, service, monkeypatch):
    for name in ("ONE", "TWO", "THREE"):
        monkeypatch.setenv(name, name.lower())
    denial = {
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": "Frozen",
    }
    with hook_server({"hookSpecificOutput": denial}) as server:
        fields = {"headers": {"X-Token": "[$ONE,${TWO},$THREE]"}, "allowedEnvVars": ["ONE", "TWO"]}
        hooks = {"PreToolUse": [typed("http", url=f"{server.url}/hooks/a", **fields)]}
        hooks["Stop"] = [typed("http", url=f"{server.url}/other")]
        limits = {
            "httpHookAllowedEnvVars": ["ONE", "THREE"],
            "allowedHttpHookUrls": [f"{server.url}/hooks/*"],
        }
        configure(project, hooks=hooks, **limits)
        service.script(call("Bash", command="touch a"))
        program.result("Go", *BASH)
    [(path, headers, event)] = server.posts
    assert (path, headers["X-Token"], event["tool_input"]["command"]) == ("/hooks/a", "[one,,]", "touch a")
    assert "Frozen" in results_of(service.requests[-1])[0] and not (project / "a").exists()


@pytest.mark.parametrize("continues", [False, True])
def test_a_prompt_hook_refuses_a_call(program, project, service, continues):
    judge = typed("prompt", "Bash", prompt="Is it safe? $ARGUMENTS", continueOnBlock=continues)
    configure(project, hooks={"PreToolUse": [judge]})
    service.script(call("Bash", command="touch a"), '{"ok": false, "reason": "Too bold"}', "Sorry.")
    program.result("Go", *BASH)
    assert "Is it safe? {" in text_of(service.requests[1]) and "touch a" in text_of(service.requests[1])
    assert not (project / "a").exists() and len(service.requests) == 2 + continues
    assert not continues or "Too bold" in results_of(service.requests[-1])[0]


def test_init_only_runs_the_setup_hooks_and_sends_nothing(program, project, service, seen):
    configure(
        project, hooks=seen.hooks("SessionStart") | {"Setup": [seen.hook("init"), seen.hook("maintenance")]}
    )
    done = program.run("--init-only")
    assert (done.returncode, done.stdout, service.requests) == (0, "", [])
    assert [event["trigger"] for event in seen.of("Setup")] == ["init"] and seen.of("SessionStart")


def test_a_skills_once_hook_runs_once(program, project, service, seen):
    front = json.dumps({"PreToolUse": [seen.hook("Bash", once=True)]})
    write(project, {".claude/skills/s/SKILL.md": f"---\ndescription: S\nhooks: {front}\n---\nWork."})
    service.script(call("Bash", command="echo a"), call("Bash", command="echo b"))
    program.result("/s", *BASH)
    assert [event["tool_input"]["command"] for event in seen.of("PreToolUse")] == ["echo a"]


def test_the_cap_on_stop_hooks_can_be_changed(program, project, service):
    again = hook(printing({"decision": "block", "reason": "Again"}))
    configure(project, hooks={"Stop": [again]}, env={"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "2"})
    program.result("Go")
    assert len(service.requests) == 3
