"""Hooks and the status line, with real scripts."""

import json
import shlex

import pytest

from lsp_agent.extensions.hooks.output import HookResult
from lsp_agent.extensions.hooks.runner import Hooks
from lsp_agent.extensions.status_line import StatusLine
from lsp_agent.settings.source import SettingsSource
from tests.extensions.conftest import Changes
from tests.support.processes import alive
from tests.support.settings import configure, hook


@pytest.fixture
def fire(project, home):
    async def run(event, *groups, match="", **payload):
        configure(home, hooks={event: list(groups)}, env={"FROM_SETTINGS": "yes"})
        hooks = Hooks(SettingsSource(project))
        return await hooks.run(hooks.select(event, match), payload)

    return run


def answering(**answer):
    return hook(f"echo {shlex.quote(json.dumps(answer))}")


async def test_a_hook_gets_its_input_as_data_and_no_api_key(fire, project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key")
    command = 'cat > input.json; echo "$CLAUDE_PROJECT_DIR $FROM_SETTINGS [$ANTHROPIC_API_KEY]"'
    result = await fire("UserPromptSubmit", hook(command, "ignored"), prompt="é $(touch x)")
    assert result == HookResult(context=f"{project} yes []")
    received = json.loads((project / "input.json").read_bytes())
    assert received == {"cwd": str(project), "hook_event_name": "UserPromptSubmit", "prompt": "é $(touch x)"}


@pytest.mark.parametrize(
    ("matcher", "tool", "runs"),
    [
        ("Edit|Write", "Write", True),
        ("Bash", "BashOutput", False),
        ("mcp__a__.*", "mcp__a__x", True),
        ("^Ed", "Read", False),
        ("*", "Read", True),
        ("Task", "Agent", True),
    ],
)
async def test_exit_code_2_blocks_the_tools_that_match(fire, matcher, tool, runs):
    result = await fire("PreToolUse", hook("echo No. >&2; exit 2", matcher), match=tool)
    assert result.blocked == ("No." if runs else None)


async def test_a_timeout_ends_the_hook_and_is_a_failure_while_exit_code_1_only_warns(fire, project):
    slow = hook("sleep 600 & echo $! > pid; wait", timeout=1)
    result = await fire("PreToolUse", hook("echo Oops >&2; exit 1"), slow)
    warned, timed_out = result.messages
    assert "Oops" in warned and "settings.json" in warned and "timed out" in timed_out
    assert (result.blocked, [failure.text for failure in result.failures]) == (None, [timed_out])
    assert not alive(int((project / "pid").read_text()))


async def test_a_session_start_hook_cannot_block(fire):
    result = await fire("SessionStart", hook("echo Look >&2; exit 2"))
    assert result.blocked is None and "Look" in result.messages[0]


async def test_json_answers_combine_and_the_strictest_decision_wins(fire):
    allowing = {"permissionDecision": "allow", "updatedInput": {"a": 1}, "additionalContext": "Note"}
    denying = {"permissionDecision": "deny", "permissionDecisionReason": "Not now"}
    result = await fire(
        "PreToolUse", answering(hookSpecificOutput=allowing), answering(hookSpecificOutput=denying)
    )
    assert (result.blocked, result.context, result.updated_input) == ("Not now", "Note", {"a": 1})
    asking = answering(hookSpecificOutput={"permissionDecision": "ask"})
    assert (await fire("PreToolUse", answering(hookSpecificOutput=allowing), asking)).decision == "ask"
    assert (await fire("Stop", answering(decision="block", reason="Test it"))).blocked == "Test it"
    ending = await fire("Stop", answering(decision="block", stopReason="Enough", **{"continue": False}))
    assert (ending.blocked, ending.stop) == (None, "Enough")


async def test_a_hook_may_ignore_a_large_input_and_its_output_is_capped(fire):
    result = await fire("UserPromptSubmit", hook("yes | head -c 3000000"), prompt="x" * 1_000_000)
    assert len(result.context) <= 10_000 and not result.messages


async def test_the_status_line_shows_the_latest_input_without_colours(project, home):
    configure(home, statusLine={"command": r"echo >> runs; printf '\033[1;32m'; cat; printf '\033[0mtwo\n'"})
    line = StatusLine(SettingsSource(project), changes := Changes())
    for step in range(50):
        line.update({"step": step})
    await changes.until(lambda: line.text)
    assert line.text.endswith('"step":49}  two') and "\x1b" not in line.text
    assert (project / "runs").read_text() == "\n"
    configure(home, statusLine={"command": "echo Broken >&2; exit 3"})
    line.update({"step": 49})
    await changes.until(lambda: line.problem)
    assert line.text is None and "Broken" in line.problem
    await line.close()
