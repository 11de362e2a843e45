"""Whatever brings a file's text with a prompt passes the hooks for `Read`."""

import json

import pytest

from lsp_agent.api.requests import Attached, Selection
from tests.support.agent import running_agent, user_settings
from tests.support.files import write
from tests.support.service import text_of

REDACTING = {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": "[redacted]"}}
HOOKS = {"PreToolUse": "echo 'Not that file' >&2; exit 2", "PostToolUse": f"echo '{json.dumps(REDACTING)}'"}


@pytest.mark.parametrize("event", HOOKS)
async def test_a_read_hook_guards_mentions_selections_and_attachments(project, home, service, event):
    write(project, {"a.py": "walrus\n"})
    user_settings(
        home, hooks={event: [{"matcher": "Read", "hooks": [{"type": "command", "command": HOOKS[event]}]}]}
    )
    async with running_agent(project) as agent:
        await agent.say("See @a.py")
        await agent.say("/btw And @a.py#L1?")
        await agent.say("", "a.py", action="explain", selection=Selection(1, 1, "walrus"))
        await agent.say("This", attached=[Attached("a.py", "walrus", project / "a.py")])
    assert len(service.requests) == 4 and not any("walrus" in text_of(each) for each in service.requests)
    assert (
        text_of(service.requests[-1]).count("Not that file" if event == "PreToolUse" else "[redacted]") >= 3
    )
