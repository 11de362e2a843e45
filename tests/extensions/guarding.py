"""Helpers for tests of guards."""

import asyncio
import json
import shlex

from lsp_agent.api.options import Options
from tests.support.agent import running_agent
from tests.support.service import call, reply, results_of
from tests.support.settings import hook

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


def typed(kind, matcher="", **fields):
    return {"matcher": matcher, "hooks": [{"type": kind, **fields}]}


def waiting_for(condition):
    """A shell command that ends once this one succeeds."""
    return f"until {condition}; do sleep 0.02; done 2>/dev/null"


class Recorder:
    """Hooks that keep their input, each event in a file of its own."""

    def __init__(self, folder):
        self.folder = folder / "events"
        self.folder.mkdir()

    def hook(self, matcher="", **fields):
        place = shlex.quote(str(self.folder))
        return hook(
            f'f=$(mktemp {place}/XXXXXX); cat > "$f"; mv "$f" "$f.json"', matcher, timeout=60, **fields
        )

    def hooks(self, *events):
        return {event: [self.hook()] for event in events}

    def having(self, count):
        """A shell command that waits for so many events."""
        return waiting_for(f"[ $(ls {shlex.quote(str(self.folder))} | grep -c json) -ge {count} ]")

    def of(self, event, /, **wanted):
        events = (json.loads(path.read_text()) for path in self.folder.glob("*.json"))
        wanted["hook_event_name"] = event
        return [each for each in events if wanted.items() <= each.items()]

    async def first(self, event, /, **wanted):
        while not (found := self.of(event, **wanted)):
            await asyncio.sleep(0.01)
        return found[0]
