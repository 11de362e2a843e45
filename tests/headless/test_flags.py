"""A mistake in a flag that limits the run exits 2, before anything is sent or started."""

import pytest

from lsp_agent.headless.flags import flag_mistakes
from lsp_agent.settings.source import Flags, SettingsSource
from tests.support import cli
from tests.support.files import write
from tests.support.service import call
from tests.support.settings import configure


@pytest.mark.parametrize(
    ("flag", "value", "told"),
    [
        ("--disallowedTools", "Bsh(rm *)", "Did you mean Bash?"),
        ("--disallowedTools", "Bash(rm *", "is not a rule"),
        ("--disallowedTools", "Shell", "no tool Shell"),
        ("--disallowedTools", f"Read({'*a' * 9})", "8 wildcards"),
        ("--allowedTools", "Read,Bash(git log", "is not a rule"),
        ("--allowedTools", "Read Fix the bug", "give the prompt first"),
        ("--allowedTools", "*", "too broad"),
        ("--tools", "Read,Raed", "Did you mean Read?"),
        ("--tools", "Bash(git *)", "no tool Bash(git *)"),
        ("--mcp-config", "absent.json", "no file absent.json"),
        ("--mcp-config", "broken.json", "not valid JSON"),
        ("--mcp-config", '{"servers": {"a": {"command": "a"}}}', '"mcpServers"'),
        ("--mcp-config", '{"mcpServers": {"a": {}}}', '"command"'),
        ("--max-budget-usd", "inf", "inf"),
    ],
)
def test_it_is_named(project, home, service, flag, value, told):
    write(project, {"broken.json": '{"mcpServers": {'})
    configure(home, mcpServers={"mine": {"command": "touch", "args": ["made"]}})
    done = cli.run(project, "-p", "Hi", flag, value)
    assert (done.returncode, done.stdout, flag in done.stderr, told in done.stderr) == (2, "", True, True)
    assert (service.requests, service.lookups, (project / "made").exists()) == ([], [], False)


def test_what_a_script_for_claude_code_passes_is_no_mistake(project):
    rules = ["Bash(git diff:*)", "bash", "Task", "MultiEdit", "WebSearch", "TodoWrite", "LS", "Read(/tmp/**)"]
    rules += ["mcp__github", "mcp__github__*", "WebFetch(domain:example.com)", "NotebookEdit"]
    flags = Flags(allowed_tools=rules, disallowed_tools=[*rules, "mcp__*", "*", "Web*"], mcp_configs=["{}"])
    assert list(flag_mistakes(SettingsSource(project, flags), ["Read", "Navigate", "WebSearch"])) == []


def test_tools_limits_a_resumed_conversation_too(project, service):
    cli.run(project, "-p", "Hi")
    service.script(call("Bash", command="touch made"))
    done = cli.run(project, "-p", "More", "-c", "--permission-mode", "bypassPermissions", "--tools", "Read")
    assert (done.returncode, len(service.requests), (project / "made").exists()) == (0, 3, False)
