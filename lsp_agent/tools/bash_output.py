"""The BashOutput tool."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from lsp_agent.permissions.call import Call
from lsp_agent.permissions.command_output import prints_data
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.bash import command_facts
from lsp_agent.tools.facts import Facts
from lsp_agent.workspace.previews import output_tail
from lsp_agent.workspace.shell import Shell

MAX_WAIT_SECONDS = 600
_NOTHING_NEW = "[No new output.]"


class Subagent(Protocol):
    state: str
    task: asyncio.Task[str]

    async def stop(self, by: str) -> None: ...


class BashOutput(Tool):
    """`subagent` finds a background subagent by its id."""

    name = "BashOutput"
    kind = "command"
    label = "Read background job"
    subject = "id"
    aliases = {"id": ("bash_id", "shell_id", "task_id")}
    description = describe(__file__)
    schema = {
        "type": "object",
        "properties": {"id": {"type": "string"}, "wait": {"type": "number"}, "stop": {"type": "boolean"}},
        "required": ["id"],
    }

    def __init__(self, shell: Shell, subagent: Callable[[str], Subagent | None] = lambda _: None) -> None:
        self._shell = shell
        self._subagent = subagent

    def shows_output_of(self, arguments: Json) -> str | None:
        return None if self._subagent(arguments["id"]) else self._shell.job(arguments["id"]).command

    @classmethod
    def success(cls, arguments: Json, text: str) -> Facts:
        output, mark, rest = text.rpartition("[State: ")
        return _facts(output.removeprefix(_NOTHING_NEW), rest.partition(".")[0]) if mark else _facts(text, "")

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        verb = "stop" if arguments.get("stop") else "read"
        call, wait = Call(self.name, name=verb), min(arguments.get("wait") or 0, MAX_WAIT_SECONDS)
        if subagent := self._subagent(arguments["id"]):

            async def run_for_subagent(_: str | None) -> Outcome:
                await asyncio.wait([subagent.task], timeout=wait)
                if arguments.get("stop"):
                    await subagent.stop(by="You")
                return Outcome(f"[State: {subagent.state}. Its answer comes as an attachment.]")

            return Action(f"{verb.title()} background subagent {arguments['id']}", call, run_for_subagent)
        job = self._shell.job(arguments["id"])

        async def run(_: str | None) -> Outcome:
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await job.child.wait()
            if arguments.get("stop"):
                await job.stop()
            if not job.running:
                await scope.checkpoints.catch_up()
            await scope.workspace.refresh(scope.checkpoints.catch_up)
            printed, notes = job.take_output(prints_data(job.command) != "no")
            output = f"{printed}\n{notes}".rstrip()
            return Outcome(
                f"{output or _NOTHING_NEW}\n[State: {job.state}.]", facts=_facts(printed, job.state)
            )

        return Action(f"{verb.title()} background command {job.id}", call, run)


def _facts(output: str, state: str) -> Facts:
    if code := re.fullmatch(r"exited with code (-?\d{1,9})", state):
        return command_facts(output, int(code[1]))
    return Facts(summary=state, preview=output_tail(output))
