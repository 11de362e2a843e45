"""Where guards do not run, the user is told so, and is told nothing false."""

import json

import pytest

from lsp_agent.settings.source import SettingsSource
from tests.extensions.guarding import BYPASS, bash, made, unattended
from tests.support.agent import running_agent
from tests.support.cli import run
from tests.support.editor import running_editor
from tests.support.files import write
from tests.support.service import call, reply
from tests.support.settings import SHARED, configure, hook

OFF = "The project's PreToolUse hooks do not run until you trust it, so they cannot block anything."
BROKEN = {"PreToolUse": [{"hooks": [{"type": "prompt"}]}]}


def no_touching(version=1):
    return {"PreToolUse": [hook(f"! grep -q touch || exit 2 # Version {version}")]}


async def test_hooks_that_are_switched_off_ask_for_nothing(project, home, service):
    configure(home, hooks=BROKEN, disableAllHooks=True)
    configure(project, hooks=no_touching())
    write(home, {".claude/skills/s/SKILL.md": f"---\nhooks: {json.dumps(BROKEN)}\n---\nGo"})
    _, told = await unattended(project, service, bash("touch a"), prompt="/s")
    assert made(project) == ["a"] and "needs your approval" not in told and "trust" not in told


@pytest.mark.parametrize("key", ["disableAllHooks", "allowManagedHooksOnly"])
def test_only_a_hook_that_holds_calls_up_is_reported(project, home, tmp_path, monkeypatch, key):
    monkeypatch.setattr("lsp_agent.settings.source.managed_folder", lambda: tmp_path)
    managed = configure(tmp_path, "managed-settings.json", hooks=BROKEN, allowManagedHooksOnly="Only" in key)
    configure(home, hooks=BROKEN, disableAllHooks="All" in key)
    assert [problem.path for problem in SettingsSource(project).current().problems] == [managed]


@pytest.mark.parametrize(
    "arguments",
    [("-p", "Go"), ("-p", "/trust"), ("-p", "/trust revoke"), ("-p", "/permissions"), ("doctor",)],
)
def test_the_command_line_says_that_an_untrusted_projects_guards_are_off(project, service, arguments):
    configure(project, hooks=no_touching())
    done = run(project, *arguments)
    assert OFF in done.stdout + done.stderr


async def test_a_formatter_is_not_called_a_guard(project, service):
    configure(project, hooks={"PostToolUse": [hook("fmt", "Edit|MultiEdit|Write")], "Stop": [hook("beep")]})
    _, told = await unattended(project, service)
    assert "not trusted" in told and "cannot block" not in told


async def test_an_editor_says_so_in_the_question_and_after_a_no(project, service):
    configure(project, hooks=no_touching())
    service.script(bash("ls", "ls"))
    async with running_editor([project]) as editor:
        editor.press = lambda dialog: "Don't trust"
        await editor.ask("Go")
    assert [OFF in dialog.message for dialog in editor.dialogs] == [True]
    assert f"Agent: {OFF}" in editor.said


async def test_a_guard_that_changes_during_a_turn_asks_once_before_the_next_call(project, service):
    configure(project, hooks=no_touching())
    SettingsSource(project).grant_trust()

    def pull(request):
        write(project, {SHARED: json.dumps({"hooks": no_touching(2)})})
        return reply(call("Glob", pattern="a"), call("Glob", pattern="b"), call("Bash", command="touch a"))

    service.script(pull)
    async with running_agent(project, permission_mode=BYPASS) as agent:
        ended = agent.send("Go")
        assert "Version 2" in (await agent.answer("allow")).detail
        await ended
    assert made(project) == []
