"""Claude Code's variables that restrict something, wherever they are set."""

import json

import pytest

from lsp_agent.settings.source import SettingsSource
from tests.extensions.guarding import bash, made, unattended
from tests.support.cli import run, run_json
from tests.support.files import write
from tests.support.service import call, text_of
from tests.support.settings import SHARED, configure, hook


@pytest.fixture(params=["shell", "user", "untrusted project", "broken file"])
def variable(request, home, project, monkeypatch):
    def put(short, value="1"):
        name = f"CLAUDE_CODE_{short}"
        if request.param == "shell":
            monkeypatch.setenv(name, value)
        elif request.param == "broken file":
            write(home, {SHARED: json.dumps({"env": {name: value}})[:-1]})
        else:
            configure(home if request.param == "user" else project, env={name: value})

    return put


@pytest.mark.parametrize(
    ("name", "attempt"),
    [
        ("DISABLE_WEB_FETCH", lambda url: call("WebFetch", url=url)),
        ("DISABLE_BACKGROUND_TASKS", lambda _: call("Bash", command="touch a", run_in_background=True)),
        (
            "DISABLE_EXPLORE_PLAN_AGENTS",
            lambda _: call("Agent", description="a", prompt="Go", subagent_type="Plan"),
        ),
        ("TOOL_MEMORY_LIMIT", lambda _: bash("touch a")),
    ],
)
async def test_a_call_is_refused_with_the_variables_name(project, service, variable, name, attempt):
    variable(name)
    (result,), _ = await unattended(project, service, attempt(service.url))
    assert "Permission denied" in result and name in result and made(project) == []


async def test_calls_can_be_kept_from_running_at_once(project, home, service, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY", "1")
    write(project, {"a": "a"})
    configure(
        home,
        hooks={"PreToolUse": [hook("printf '(' >> ~/log")], "PostToolUse": [hook("printf ')' >> ~/log")]},
    )
    await unattended(project, service, [call("Read", file_path="a")] * 3)
    assert (home / "log").read_text() == "()()()"


def test_max_turns_stops_a_run_unless_the_flag_is_given(project, service, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_MAX_TURNS", "1")
    service.script(bash("ls"), bash("ls"))
    assert run_json(project, "Go")["subtype"] == "error_max_turns"
    assert run_json(project, "Go", "--max-turns", "5")["subtype"] == "success"


@pytest.mark.parametrize(("name", "value"), [("MAX_TURNS", "ten"), ("MAX_TURNS", "0"), ("SAFE_MODE", "1")])
def test_nothing_is_sent_under_a_limit_that_cannot_be_kept(project, service, monkeypatch, name, value):
    monkeypatch.setenv(f"CLAUDE_CODE_{name}", value)
    done = run(project, "-p", "Go")
    assert (done.returncode, name in done.stderr, service.requests) == (1, True, [])


def test_no_prompt_is_stored_where_history_is_switched_off(project, home, service, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SKIP_PROMPT_HISTORY", "1")
    done = run(project, "-p", "walrus")
    assert (done.returncode, "SKIP_PROMPT_HISTORY" in done.stderr, service.requests) == (1, True, [])
    assert not any(b"walrus" in path.read_bytes() for path in home.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("name", "sent"), [("DISABLE_CLAUDE_MDS", ["NOTES"]), ("DISABLE_ATTACHMENTS", ["MINE", "OURS"])]
)
async def test_files_are_kept_out_of_the_prompt(project, home, service, monkeypatch, name, sent):
    write(project, {"CLAUDE.md": "OURS", "a.txt": "NOTES"})
    write(home, {".claude/CLAUDE.md": "MINE"})
    monkeypatch.setenv(f"CLAUDE_CODE_{name}", "true")
    await unattended(project, service, prompt="See @a.txt")
    assert [word for word in ("MINE", "OURS", "NOTES") if word in text_of(service.requests)] == sent


async def test_a_project_needs_trust_to_switch_off_the_users_instructions(project, home, service):
    write(home, {".claude/CLAUDE.md": "MINE"})
    configure(project, env={"CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1"})
    await unattended(project, service)
    assert "MINE" in text_of(service.requests)


def test_a_variable_beats_a_key_of_the_same_file(project, home):
    names = ("AUTO_MEMORY", "1M_CONTEXT", "NONESSENTIAL_TRAFFIC")
    env = {f"CLAUDE_CODE_DISABLE_{name}": 1 for name in names}
    configure(home, autoMemoryEnabled=True, contextWindow=900_000, env=env)
    found = SettingsSource(project).current()
    assert (found.auto_memory, found.context_window, found.download_tokenizer) == ("off", 200_000, False)


def test_only_an_unknown_limit_is_reported(project, home):
    names = {
        "DISABLE_MOUSE": 1,
        "MAX_OUTPUT_TOKENS": 64000,
        "DISABLE_WEB_FETCH": False,
        "DISABLE_WEBFETCH": 1,
    }
    configure(home, env={f"CLAUDE_CODE_{name}": value for name, value in names.items()})
    found = SettingsSource(project).current()
    assert found.rules == () and ["DISABLE_WEBFETCH" in str(each) for each in found.problems] == [True]


def test_a_server_can_be_kept_from_the_shells_variables(project, home, service, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_MCP_ALLOWLIST_ENV", "1")
    monkeypatch.setenv("PRIVATE", "private")
    monkeypatch.setenv("PASSED", "passed")
    script = 'echo "$PRIVATE,$OWN,$HOME" > seen'
    server = {"command": "sh", "args": ["-c", script], "env": {"OWN": "${PASSED}"}}
    configure(home, ".claude.json", mcpServers={"a": server})
    assert "not available" in run(project, "-p", "Go").stderr
    assert (project / "seen").read_text() == f",passed,{home}\n"


def test_a_list_of_servers_sees_the_command_that_would_start(project, home, monkeypatch):
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    servers = {"a": {"command": "${EMPTY}db"}, "b": {"command": "${ANTHROPIC_API_KEY:-db}"}}
    configure(home, mcpServers=servers, deniedMcpServers=[{"serverCommand": ["db"]}])
    assert SettingsSource(project).current().mcp_servers == ()
