"""The flags and the output that scripts for `claude -p` rely on."""

import json
import uuid

from tests.support.cli import approver, results, user_line
from tests.support.files import write
from tests.support.service import call, http_error, reply, results_of, text_of
from tests.support.settings import configure, hook

ID = "550e8400-e29b-41d4-a716-446655440000"
SCHEMA = json.dumps({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})
FIELDS = {
    "init": "cwd tools mcp_servers model permissionMode slash_commands apiKeySource claude_code_version "
    "output_style agents skills plugins",
    "api_retry": "attempt max_retries retry_delay_ms error_status error",
    "stream_event": "event parent_tool_use_id",
    "assistant": "message parent_tool_use_id timestamp",
    "user": "message parent_tool_use_id timestamp tool_use_result",
    "success": "is_error result stop_reason terminal_reason api_error_status num_turns duration_ms "
    "duration_api_ms total_cost_usd usage modelUsage permission_denials",
}


def tools_of(request):
    return {tool["name"] for tool in request.get("tools", ())} - {"DeferredToolPlaceholder"}


def test_each_line_of_the_stream_has_its_fields(program, service):
    service.script(http_error(529), reply("Looking.", call("Bash", command="echo pear")), "It is a pear.")
    lines = program.lines("Go", "--include-partial-messages", "--permission-mode", "manual")
    of = {kind: [line for line in lines if line.get("subtype", line["type"]) == kind] for kind in FIELDS}
    for kind, fields in FIELDS.items():
        assert of[kind], kind
        assert all(line.keys() >= {*fields.split(), "session_id", "uuid"} for line in of[kind]), kind
    assert len({uuid.UUID(line["uuid"]) for line in lines}) == len(lines)
    assert (lines[0]["subtype"], lines[0]["permissionMode"]) == ("init", "default")
    assert [(each["attempt"], each["error_status"], each["error"]) for each in of["api_retry"]] == [
        (1, 529, "overloaded")
    ]
    blocks = [[block["type"] for block in line["message"]["content"]] for line in of["assistant"]]
    assert blocks == [["thinking"], ["text"], ["tool_use"], ["thinking"], ["text"]]
    deltas = (line["event"].get("delta", {}) for line in of["stream_event"])
    assert "".join(delta.get("text", "") for delta in deltas) == "Looking.It is a pear."
    assert of["user"][0]["tool_use_result"]["stdout"].strip() == "pear"
    result = lines[-1]
    assert (result["stop_reason"], result["terminal_reason"], result["num_turns"]) == (
        "end_turn",
        "completed",
        2,
    )
    used = result["modelUsage"][lines[0]["model"]]
    assert (used["costUSD"], used["contextWindow"]) == (result["total_cost_usd"], 1_000_000)
    assert used["outputTokens"] == result["usage"]["output_tokens"] > 0
    assert used["cacheCreationInputTokens"] == result["usage"]["cache_creation"]["ephemeral_5m_input_tokens"]


def test_a_limit_gives_errors_and_exit_code_1(program, service):
    service.script(call("Bash", command="touch made"))
    done = program.run("Go", "--output-format", "json", "--max-turns", "1")
    result = json.loads(done.stdout)
    assert (done.returncode, '"subtype":"error_max_turns"' in done.stdout) == (1, True)
    assert (result["stop_reason"], result["terminal_reason"], len(result["errors"])) == (
        "tool_use",
        "max_turns",
        1,
    )
    assert result["permission_denials"][0].keys() == {"tool_name", "tool_use_id", "tool_input"}


def test_a_refused_request_gives_its_status(program, service):
    service.default = http_error(402, "No credit")
    result = program.result("Go")
    assert (result["is_error"], result["api_error_status"], result["terminal_reason"]) == (
        True,
        402,
        "api_error",
    )


def test_messages_are_replayed_with_their_ids(program):
    sent = json.dumps(json.loads(user_line("Hi")) | {"uuid": ID}) + "\n"
    formats = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    lines = [
        *map(json.loads, program.run(*formats, "--replay-user-messages", input=sent).stdout.splitlines())
    ]
    (replayed,) = (line for line in lines if line.get("isReplay"))
    assert (replayed["message"]["content"], replayed["uuid"], len(results(lines))) == ("Hi", ID, 1)


def test_a_structured_answer_is_asked_for_until_it_fits(program, service):
    service.script("One.", call("StructuredOutput", n="one"), call("StructuredOutput", n=1, path=None))
    result = program.result("Count", "--json-schema", SCHEMA, "--tools", "")
    assert (result["structured_output"], result["result"]) == ({"n": 1, "path": None}, '{"n":1,"path":null}')
    assert (len(service.requests), tools_of(service.requests[0])) == (3, {"StructuredOutput"})
    assert "integer" in results_of(service.requests[2])[0]


def test_five_answers_that_do_not_fit_fail_the_run(program, service):
    service.default = call("StructuredOutput", n="one")
    result = program.result("Count", "--json-schema", SCHEMA)
    assert (result["subtype"], len(service.requests)) == ("error_max_structured_output_retries", 5)
    assert "structured_output" not in result


def test_settings_beat_the_files_and_their_rules_and_hooks_hold(program, project, home, service):
    configure(home, model="opus", permissions={"allow": ["Bash"]})
    hooks = {"UserPromptSubmit": [hook("echo The word is quince")]}
    configure(project, "ci.json", model="sonnet", permissions={"deny": ["Bash(touch a)"]}, hooks=hooks)
    service.script(call("Bash", command="touch a"), call("Bash", command="touch b"))
    program.run("Go", "--settings", "ci.json")
    assert ((project / "a").exists(), (project / "b").exists()) == (False, True)
    assert ("sonnet" in service.requests[0]["model"], "quince" in text_of(service.requests[0])) == (
        True,
        True,
    )


def test_the_system_prompt_is_replaced_and_added_to(program, project, service):
    write(project, {"CLAUDE.md": "Indent with tabs.", "base.txt": "Be a poet.", "more.txt": "Rhyme."})
    files = ["--system-prompt-file", "base.txt", "--append-system-prompt-file", "more.txt"]
    program.run(*files, "--effort", "low", "--no-chrome", "--", "--verbose is the title")
    (request,) = service.requests
    assert request["system"][-1]["text"] == "Be a poet.\n\nRhyme."
    assert request["output_config"]["effort"] == "low"
    assert all(words in text_of(request) for words in ("Indent with tabs.", "--verbose is the title"))


def test_a_conversation_gets_an_id_and_a_name_and_is_forked(program, service):
    assert program.result("About herons", "--session-id", ID, "--name", "birds")["session_id"] == ID
    assert "already in use" in program.run("Again", "--session-id", ID).stderr
    other = ID.replace("5", "6")
    assert (
        program.result("And owls", "-r", "birds", "--fork-session", "--session-id", other)["session_id"]
        == other
    )
    assert "About herons" in text_of(service.requests[-1])
    program.run("And wrens", "--resume", ID)
    assert ("herons" in text_of(service.requests[-1]), "owls" in text_of(service.requests[-1])) == (
        True,
        False,
    )


def test_a_conversation_keeps_its_model_until_another_is_named(program, service, monkeypatch):
    program.run("One", "--model", "claude-haiku-5-5")
    program.run("Two", "-c")
    assert service.requests[-1]["model"] == "claude-haiku-5-5"
    monkeypatch.setenv("ANTHROPIC_MODEL", "claude-opus-5-5")
    program.run("Three", "-c")
    assert service.requests[-1]["model"] == "claude-opus-5-5"


def test_a_run_without_persistence_leaves_no_words_on_disk(program, home):
    assert program.result("walrus", "--no-session-persistence")["subtype"] == "success"
    assert not [path for path in home.rglob("*") if path.is_file() and b"walrus" in path.read_bytes()]


def test_the_main_agent_runs_as_a_given_subagent(program, service):
    fields = {"description": "Reviews", "prompt": "You review.", "tools": ["Read"], "model": "sonnet"}
    lines = program.lines("Go", "--agents", json.dumps({"critic": fields}), "--agent", "critic")
    (request,) = service.requests
    assert (request["system"][-1]["text"].startswith("You review."), tools_of(request)) == (True, {"Read"})
    assert ("sonnet" in request["model"], "critic" in lines[0]["agents"]) == (True, True)


def customise(project, home):
    write(home, {".claude/CLAUDE.md": "USER-NOTE"})
    write(project, {"CLAUDE.md": "TEAM-NOTE", "CLAUDE.local.md": "LOCAL-NOTE"})
    write(project, {".claude/skills/ship/SKILL.md": "---\ndescription: TEAM-SKILL\n---\nShip it."})
    write(project, {".mcp.json": json.dumps({"mcpServers": {"team": {"command": "false"}}})})
    configure(home, hooks={"UserPromptSubmit": [hook("echo USER-HOOK")]})
    configure(project, hooks={"UserPromptSubmit": [hook("echo TEAM-HOOK")]})


def loaded(request):
    marks = ("USER-NOTE", "USER-HOOK", "TEAM-NOTE", "TEAM-SKILL", "TEAM-HOOK", "LOCAL-NOTE")
    return [mark for mark in marks if mark in text_of(request)]


def test_only_the_named_sources_load(program, project, home, service):
    customise(project, home)
    init = next(line for line in program.lines("Go", "--setting-sources", "user,local") if "tools" in line)
    assert (loaded(service.requests[0]), init["mcp_servers"]) == (
        ["USER-NOTE", "USER-HOOK", "LOCAL-NOTE"],
        [],
    )


def test_bare_loads_nothing(program, project, home, service):
    customise(project, home)
    init = next(line for line in program.lines("Go", "--bare") if "tools" in line)
    assert (loaded(service.requests[0]), init["mcp_servers"]) == ([], [])
    assert tools_of(service.requests[0]).isdisjoint({"WebFetch", "Agent", "Skill"})


def test_an_mcp_tool_approves_calls_with_other_servers_and_skills_off(program, project, home, service):
    customise(project, home)
    answers = [{"behavior": "deny", "message": "Not today"}, {"behavior": "allow", "updatedInput": {}}]
    service.script(call("Bash", command="touch a"), call("Bash", command="touch b"))
    flags = [
        "--permission-prompt-tool",
        "mcp__gate__approve",
        "--strict-mcp-config",
        "--disable-slash-commands",
    ]
    lines = program.lines("Go", *flags, "--mcp-config", approver(home / "asked", *answers))
    assert ((project / "a").exists(), (project / "b").exists()) == (False, True)
    assert "Not today" in results_of(service.requests[1])[0]
    asked = json.loads((home / "asked").read_text().splitlines()[0])
    assert asked.keys() >= {"tool_name", "input", "tool_use_id"}
    assert (asked["tool_name"], asked["input"]) == ("Bash", {"command": "touch a"})
    assert ([each["name"] for each in lines[0]["mcp_servers"]], lines[0]["skills"]) == (["gate"], [])
    assert "mcp__gate__approve" not in tools_of(service.requests[0])
