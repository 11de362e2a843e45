"""The Bash tool."""

import asyncio
import os
import re
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.permissions.call import Call
from lsp_agent.permissions.command_output import answer_of, prints_data
from lsp_agent.permissions.effects import Flow, only_reads
from lsp_agent.permissions.secret_copies import SecretCopies
from lsp_agent.permissions.write_targets import WriteTargets
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.tasks import entering
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.facts import Facts, Heading
from lsp_agent.tools.placeholders import explained, placeholder_in
from lsp_agent.workspace.jobs import BackgroundJob
from lsp_agent.workspace.previews import output_tail
from lsp_agent.workspace.shell import Shell

TITLE_CHARS = 120
_NO_OUTPUT = "[No output.]"
_STARTED = "Started in the background, with id "
# Claude Code's transcripts have the exit code in the first line.
_END = re.compile(r"\n\[Exit code (-?\d{1,9})\.|\AExit code (\d{1,9})|\n\[Stopped: (.*)\.\]")
_NOTES = re.compile(r"\n\nNote: (the command|the user|this ran) .*", re.DOTALL)
_MILLISECONDS = re.compile(r"[1-9][0-9]{0,11}")


@dataclass(frozen=True)
class Timeouts:
    """In milliseconds."""

    default: int = 120_000
    longest: int = 600_000

    @classmethod
    def of(cls, variables: Mapping[str, str]) -> "Timeouts":
        given = {name: int(text) for name, text in _timeouts(variables) if _MILLISECONDS.fullmatch(text)}
        default = given.get("BASH_DEFAULT_TIMEOUT_MS", cls.default)
        return cls(default, max(default, given.get("BASH_MAX_TIMEOUT_MS", cls.longest)))

    @staticmethod
    def invalid(variables: Mapping[str, str]) -> list[str]:
        return [name for name, text in _timeouts(variables) if text and not _MILLISECONDS.fullmatch(text)]


def _timeouts(variables: Mapping[str, str]) -> list[tuple[str, str]]:
    names = ("BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS")
    return [(name, (variables.get(name) or os.environ.get(name, "")).strip()) for name in names]


def command_response(outcome: Outcome) -> Json:
    """A command's output, as hooks expect it."""
    return {
        "stdout": outcome.text.removeprefix(_NO_OUTPUT),
        "stderr": "",
        "interrupted": False,
        "isImage": False,
    }


def command_facts(output: str, code: int, stopped: str = "", is_answer: bool = False) -> Facts:
    """`stopped` says why we ended it. With `is_answer`, the exit code is no failure."""
    if stopped:
        return Facts("failed", stopped.removeprefix("it "), output_tail(output))
    failed = bool(code) and not is_answer
    return Facts("failed" if failed else "done", f"exit {code}", output_tail(output, failed), code)


class Bash(Tool):
    name = "Bash"
    kind = "command"
    subject = "command"
    is_timed = True
    aliases = {"command": ("cmd",), "timeout": ("timeout_ms",), "run_in_background": ("background",)}
    description = describe(__file__)

    def __init__(self, shell: Shell, variables: Mapping[str, str]) -> None:
        self._shell = shell
        self.timeouts = limits = Timeouts.of(variables)
        self.schema = {
            "type": "object",
            "properties": {
                "command": {"type": "string"},
                "timeout": {
                    "type": "number",
                    "description": f"In ms: {limits.default} by default, {limits.longest} at most",
                },
                "description": {"type": "string"},
                "run_in_background": {"type": "boolean"},
                "dangerouslyDisableSandbox": {"type": "boolean"},
            },
            "required": ["command"],
        }

    def hook_response(self, arguments: Json, outcome: Outcome) -> Json:
        return command_response(outcome)

    def hook_error(self, outcome: Outcome) -> str:
        """Hooks look for the exit code in the first line."""
        if not (ends := list(re.finditer(r"\n\[(Exit code -?\d+)\..*", outcome.text))):
            return outcome.text
        output = outcome.text[: ends[-1].start()].removeprefix(_NO_OUTPUT) + outcome.text[ends[-1].end() :]
        return f"{ends[-1][1]}\n{output}".strip()

    @classmethod
    def heading(cls, arguments: Json, root: Path) -> Heading:
        # The title is the command, not the model's description of it: some editors show nothing else.
        line = " ⏎ ".join(str(arguments.get("command") or "").strip().splitlines())
        title = line if len(line) <= TITLE_CHARS else f"{line[:TITLE_CHARS]}…"
        return Heading(f"Bash {title}".strip(), cls.kind)

    @classmethod
    def facts(cls, arguments: Json, text: str, is_error: bool) -> Facts:
        if text.startswith(_STARTED):
            return Facts(summary="started in the background")
        if not (ends := list(_END.finditer(text))):
            return super().facts(arguments, text, is_error)
        end = ends[-1]
        output = (text[: end.start()] or text[end.end() :]).removeprefix(_NO_OUTPUT)
        return command_facts(output, int(end[1] or end[2] or 0), end[3] or "", not is_error)

    @classmethod
    def success(cls, arguments: Json, text: str) -> Facts:
        return command_facts(_NOTES.sub("", text).removeprefix(_NO_OUTPUT), 0)

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        command: str = arguments["command"]
        if not command.strip():
            raise UserError("The command is empty.")
        root = scope.workspace.root
        mark = placeholder_in(re.sub(r"\\+(?=[\[\]])", "", command))
        if mark and not await asyncio.to_thread(only_reads, command, root):
            raise UserError(f"The command did not run, as it might write a placeholder. {explained(mark)}")
        job_timeout = max(0, arguments.get("timeout") or 0) / 1000
        timeout = min(job_timeout or self.timeouts.default / 1000, self.timeouts.longest / 1000)
        shell, evidence = self._shell, WriteTargets(command, root).evidence

        def as_job() -> BackgroundJob:
            return BackgroundJob(shell, lambda changes: shell.record_changes(changes), command, evidence)

        async def background() -> Outcome:
            writer = as_job()
            async with nullcontext() if scope.read_only() else scope.checkpoints.starting(writer):
                job = await shell.start_job(command, scope.sandbox(), job_timeout)
                writer.child = job.child
            facts = Facts(summary=f"started in the background as job {job.id}", goes_on=True)
            return Outcome(f"{_STARTED}{job.id}. Read or stop it with BashOutput.", facts=facts)

        async def foreground() -> Outcome:
            checkpoints, is_data = scope.checkpoints, prints_data(command) != "no"
            watching = checkpoints.watching(scope.changed, command, shell, evidence, scope.later)
            try:
                # The sandbox is made ready while the checkpoint is taken.
                async with entering(nullcontext() if scope.read_only() else watching) as ready:
                    ran = await shell.run(
                        command, timeout, scope.progress, scope.sandbox(), scope.later, ready, is_data
                    )
                    if not scope.read_only():
                        checkpoints.watch_leftovers(as_job(), ran.child)
            finally:
                await scope.workspace.refresh(checkpoints.catch_up)
            output = ran.output.rstrip() or _NO_OUTPUT
            may_answer = ran.code == 1 and not (ran.stopped or ran.notes)
            answer = answer_of(command, ran.output) if may_answer else ""
            end = f"[Exit code {ran.code}{answer and '. '}{answer}.]" if ran.code else ""
            if ran.stopped:
                end = f"[Stopped: {ran.stopped}.]"
            text = "\n".join(filter(None, [output, end, ran.notes]))
            facts = command_facts(ran.output, ran.code, ran.stopped, bool(answer))
            return Outcome(text, is_error=bool(end), is_answer=bool(answer), facts=facts)

        async def run(_: str | None) -> Outcome:
            if not scope.read_only():
                flow = await asyncio.to_thread(Flow.of, command, root)
                await asyncio.to_thread(SecretCopies().note, flow.copies(), scope.readable)
            return await (background if arguments.get("run_in_background") else foreground)()

        call = Call(self.name, command=command, unsandboxed=bool(arguments.get("dangerouslyDisableSandbox")))
        return Action(self.heading(arguments, root).title, call, run)
