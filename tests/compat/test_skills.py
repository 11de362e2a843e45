"""Skills' placeholders and keys, and subagents' keys."""

import json
import threading

import pytest

from tests.extensions.conftest import server_entry
from tests.support.files import write
from tests.support.service import call, results_of, say, text_of
from tests.support.subagents import WORKER, delegate, requests_of_worker, script_both, skill, worker


def tools_of(request):
    return {tool["name"] for tool in request["tools"]}


def test_only_real_placeholders_are_filled_in(program, project, service):
    lines = {
        "Use $0, $1 and $ARGUMENTS[1].": "Use alpha, beta and beta.",
        "awk '{print $1}'": "awk '{print $1}'",
        "It costs $100, $1.50 or $1,500.": "It costs $100, $1.50 or $1,500.",
        r"Escaped: \$1 \$ARGUMENTS \$first \$HOME \\$1": r"Escaped: $1 $ARGUMENTS $first \$HOME \\beta",
        "Missing: $5 $ARGUMENTS[5] [$third]": "Missing: $5 $ARGUMENTS[5] []",
        "Named: $first $second-x $firstly ${first}": "Named: alpha beta-x $firstly ${first}",
        "Code: `gh pr view $1`": "Code: `gh pr view beta`",
        "Ran: !`echo one two | awk '{print $1}'` !`echo $second`": "Ran: one beta",
    }
    skill(project, "\n".join(lines), "arguments: [first, second, third]\nallowed-tools: Bash")
    program.result("/s alpha beta")
    assert "\n".join(lines.values()) in text_of(service.requests[0])


def test_an_argument_is_not_searched_for_placeholders(program, project, service):
    skill(project, "<$0|$1|$name>", "arguments: name")
    program.result("/s '$1' '$0'")
    assert "<$1|$0|$1>" in text_of(service.requests[0])


def test_variables_and_effort(program, project, service):
    skill(project, "<${CLAUDE_PROJECT_DIR} ${CLAUDE_SESSION_ID} ${CLAUDE_EFFORT} ${OTHER}>", "effort: low")
    session = program.result("/s")["session_id"]
    assert f"<{project} {session} low ${{OTHER}}>" in text_of(service.requests[0])
    assert service.requests[0]["output_config"]["effort"] == "low"


def test_allowed_tools_may_name_the_skills_own_script(program, project, service):
    skill(project, "Got !`${CLAUDE_SKILL_DIR}/go.sh now`", "allowed-tools: Bash(${CLAUDE_SKILL_DIR}/go.sh *)")
    write(project, {".claude/skills/s/go.sh": "#!/bin/sh\necho it $1\n"})
    (project / ".claude/skills/s/go.sh").chmod(0o755)
    program.result("/s")
    assert "Got it now" in text_of(service.requests[0])


@pytest.mark.parametrize("agent", ["", "agent: Explore", "agent: Plan"])
def test_a_forked_skills_answer_is_the_result(program, project, service, agent):
    skill(project, "Look into $0", f"context: fork\nmodel: haiku\n{agent}")
    service.script("Found it.")
    assert program.result("/s caching")["result"] == "Found it."
    (request,) = service.requests
    assert "haiku" in request["model"] and "Look into caching" in text_of(request)
    assert ("Edit" in tools_of(request)) == (not agent)


def test_a_skill_with_paths_is_listed_once_such_a_file_is_read(program, project, service):
    skill(project, "Body", "paths: src/**")
    write(project, {"src/a.py": "a\n", "b.py": "b\n"})
    service.script(*(call("Read", file_path=str(project / name)) for name in ("b.py", "src/a.py")))
    program.result("Go")
    assert ["About s" in text_of(request) for request in service.requests] == [False, False, True]


def test_a_subagent_has_its_skills_and_effort(program, project, service):
    worker(project, "skills:\n  - s\n  - manual\n  - missing\neffort: low")
    skill(project, "Say !`echo hello`.")
    skill(project, "Only by hand", "disable-model-invocation: true", "manual")
    script_both(service, [delegate(run_in_background=False)], [])
    program.result("Go")
    (inner,) = requests_of_worker(service)
    assert "Say hello." in text_of(inner) and "Only by hand" not in text_of(inner)
    assert inner["output_config"]["effort"] == "low"
    assert service.requests[-1]["output_config"]["effort"] != "low"


@pytest.mark.parametrize("scope", ["user", "project", "local"])
def test_a_subagent_reads_and_writes_its_memory_unasked(program, project, home, service, scope):
    base = home if scope == "user" else project
    folder = base / ".claude" / ("agent-memory-local" if scope == "local" else "agent-memory") / "w"
    worker(project, f"memory: {scope}\ntools: Bash")
    write(folder, {"MEMORY.md": "The tests are slow."})
    writes = [call("Write", file_path=str(at / "new.md"), content="Fact") for at in (folder, project)]
    script_both(service, [delegate(run_in_background=False)], writes)
    program.result("Go")
    assert "The tests are slow." in text_of(requests_of_worker(service)[0])
    assert (folder / "new.md").read_text() == "Fact"
    assert not (project / "new.md").exists()


@pytest.mark.parametrize(("front", "asked"), [("background: true", False), ("", True)])
def test_a_run_waits_for_a_background_subagent(program, project, service, front, asked):
    main_went_on = threading.Event()

    def meanwhile(request):
        main_went_on.set()
        return "Waiting."

    worker(project, front)
    main = [delegate(run_in_background=asked), meanwhile, "It is 42."]
    script_both(service, main, [say("The answer is 42.", hold=main_went_on)])
    results = [line for line in program.lines("Go") if line["type"] == "result"]
    assert results[-1]["result"] == "It is 42."
    assert "The answer is 42." in text_of(service.requests[-1])


def test_background_tasks_can_be_switched_off(program, project, service, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")
    worker(project, "background: true")
    script_both(service, [delegate()], ["The answer is 42."])
    program.result("Go")
    assert "The answer is 42." in results_of(service.requests[-1])[0]


@pytest.mark.parametrize(("front", "model"), [("", "haiku"), ("model: sonnet", "sonnet")])
def test_a_variable_sets_the_default_model_of_subagents(program, project, service, monkeypatch, front, model):
    monkeypatch.setenv("CLAUDE_CODE_SUBAGENT_MODEL", "haiku")
    worker(project, front)
    script_both(service, [delegate(run_in_background=False)], [])
    program.result("Go")
    assert model in requests_of_worker(service)[0]["model"]


def test_the_agent_setting_gives_the_main_agent_a_subagents_role(program, project, service):
    worker(project, "tools: Read, Agent(Explore)\nmodel: haiku\ninitialPrompt: Greet first.")
    write(project, {".claude/settings.json": json.dumps({"agent": "w"}), "CLAUDE.md": "Indent with tabs."})
    service.script(call("Agent", description="d", prompt="Inner task", subagent_type="general-purpose"))
    program.result("Go")
    first, second = service.requests
    assert WORKER in text_of(first["system"]) and "haiku" in first["model"]
    assert "Indent with tabs." in text_of(first) and "Greet first." in text_of(first)
    assert {"Read", "Agent"} <= tools_of(first) and not {"Bash", "Edit"} & tools_of(first)
    assert second["messages"][-1]["content"][0]["is_error"]


@pytest.mark.parametrize("inline", [True, False])
def test_a_subagent_gets_the_tools_of_its_mcp_servers(program, project, home, service, inline):
    if not inline:
        write(project, {".mcp.json": json.dumps({"mcpServers": {"own": server_entry()}})})
    worker(home, "tools: Read\nmcpServers:\n  - own" + f": {json.dumps(server_entry())}" * inline)
    script_both(service, [delegate(run_in_background=False)], [call("mcp__own__echo", word="ping")])
    program.result("Go", "--allowedTools", "mcp__own")
    assert '{"echo": {"word": "ping"}}' in results_of(requests_of_worker(service)[-1])[0]
    assert not inline or "mcp__own__echo" not in json.dumps(service.requests[0])
