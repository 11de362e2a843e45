"""Helpers for tests of guards."""

import json
import shlex

from lsp_agent.api.options import Options
from tests.support.agent import running_agent
from tests.support.service import call, reply, results_of

BYPASS = "bypassPermissions"


def printing(answer):
    return f"printf %s {shlex.quote(json.dumps(answer))}"


def specific(**fields):
    return printing({"hookSpecificOutput": fields})


ALLOW, DENY = specific(permissionDecision="allow"), specific(permissionDecision="deny")


def made(project):
    return sorted(path.name for path in project.iterdir() if path.name != ".claude")


def bash(*commands):
    return reply(*(call("Bash", command=command) for command in commands))


async def unattended(project, service, *script, mode=BYPASS, prompt="Go"):
    """The last results that the model got, and all that the user was told."""
    service.script(*script)
    async with running_agent(project, Options(interactive=False), permission_mode=mode) as agent:
        await agent.send(prompt)
    return results_of(service.requests[-1]) if service.requests else None, "\n".join(agent.notices())
