"""What a PermissionRequest hook can approve, and what only the user can."""

import pytest

from lsp_agent.api.events import Answered
from tests.extensions.guarding import bash, made, specific, unattended, waiting_for
from tests.support.agent import running_agent
from tests.support.files import write
from tests.support.service import call
from tests.support.settings import configure, hook


def approving(**fields):
    return specific(decision={"behavior": "allow", **fields})


APPROVE = hook(approving())
STILL_ASKS = {
    "ask rule": {"permissions": {"ask": ["Bash(touch *)"]}},
    "guard asks": {"hooks": {"PreToolUse": [hook(specific(permissionDecision="ask"))]}},
    "guard fails": {"hooks": {"PreToolUse": [hook("./missing.sh")]}},
    "another refuses": {
        "hooks": {"PermissionRequest": [APPROVE, hook(specific(decision={"behavior": "deny"}))]}
    },
    "another fails": {"hooks": {"PermissionRequest": [APPROVE, hook("./missing.sh")]}},
    "another is malformed": {"hooks": {"PermissionRequest": [APPROVE, hook("true", timeout="1")]}},
    "exit code": {"hooks": {"PermissionRequest": [hook(f"{approving()}; exit 1")]}},
    "part of the call": {"hooks": {"PermissionRequest": [hook(approving(), **{"if": "Bash(touch a)"})]}},
    "guard refuses the new input": {
        "hooks": {
            "PermissionRequest": [hook(approving(updatedInput={"command": "touch c"}))],
            "PreToolUse": [hook("exit 2", **{"if": "Bash(touch c)"})],
        }
    },
}


@pytest.mark.parametrize("case", [None, *STILL_ASKS])
async def test_an_approval_lifts_only_an_ordinary_question(project, home, service, case):
    settings = STILL_ASKS.get(case, {})
    configure(home, **settings | {"hooks": {"PermissionRequest": [APPROVE]} | settings.get("hooks", {})})
    await unattended(project, service, bash("touch a && touch b"), mode="default")
    assert made(project) == ([] if case else ["a", "b"])


async def test_an_approval_beats_neither_a_check_nor_a_protected_file(project, home, service):
    write(project, {".claude/checks/no-touch.yaml": "rule: No touching.\nforbid_command: touch *\n"})
    configure(home, hooks={"PermissionRequest": [APPROVE]})
    script = call("Write", file_path=".mcp.json", content="{}"), bash("touch a", "mkdir b")
    results, _ = await unattended(project, service, *script, mode="default")
    assert made(project) == ["b"] and "No touching" in results[0]


async def test_a_late_approval_withdraws_the_question(project, home, service):
    configure(home, hooks={"PermissionRequest": [hook(f"{waiting_for('[ -e ~/go ]')}; {approving()}")]})
    service.script(bash("touch a"))
    async with running_agent(project) as agent:
        ended = agent.send("Go")
        await agent.question()
        write(home, {"go": ""})
        await ended
    assert agent.of(Answered)[0].choice == "cancelled" and made(project) == ["a"]


@pytest.mark.parametrize(
    ("asked", "mode"), [("acceptEdits", "acceptEdits"), ("bypassPermissions", "default")]
)
async def test_a_hook_approves_a_plan_and_sets_a_mode_that_still_asks(project, home, service, asked, mode):
    update = {"type": "setMode", "mode": asked, "destination": "session"}
    configure(
        home, hooks={"PermissionRequest": [hook(approving(updatedPermissions=[update]), "ExitPlanMode")]}
    )
    service.script(call("ExitPlanMode", plan="Do it."))
    async with running_agent(project, permission_mode="plan") as agent:
        await agent.send("Go")
        assert agent.session.mode == mode
