"""The BashOutput tool."""

import asyncio
from contextlib import suppress

from lsp_agent.permissions.call import Call
from lsp_agent.permissions.command_output import prints_data
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.workspace.shell import Shell

MAX_WAIT_SECONDS = 600


class BashOutput(Tool):
    name = "BashOutput"
    aliases = {"id": ("bash_id", "shell_id", "task_id")}
    description = describe(__file__)
    schema = {
        "type": "object",
        "properties": {"id": {"type": "string"}, "wait": {"type": "number"}, "stop": {"type": "boolean"}},
        "required": ["id"],
    }

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def shows_output_of(self, arguments: Json) -> str:
        return self._shell.job(arguments["id"]).command

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        job = self._shell.job(arguments["id"])

        async def run(_: str | None) -> Outcome:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(arguments.get("wait") or 0, MAX_WAIT_SECONDS)):
                    await job.child.wait()
            if arguments.get("stop"):
                await job.stop()
            if not job.running:
                await scope.checkpoints.catch_up()
            await scope.workspace.refresh(scope.checkpoints.catch_up)
            output = job.take_output(prints_data(job.command) != "no").rstrip()
            return Outcome(f"{output or '[No new output.]'}\n[State: {job.state}.]")

        verb = "stop" if arguments.get("stop") else "read"
        return Action(f"{verb.title()} background command {job.id}", Call(self.name, name=verb), run)
