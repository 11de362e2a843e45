"""Finds the hooks that match an event, and runs them side by side."""

import asyncio
import re
import shlex
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from string import Template

from lsp_agent.extensions.hooks.output import HookResult, combined, failed, late_result_of, result_of
from lsp_agent.extensions.scripts import event_json, run_script
from lsp_agent.settings.hooks import Hook
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.processes import Command, Finished
from lsp_agent.system.programs import find_program
from lsp_agent.system.tasks import Tasks

_OTHER_NAMES = {"Agent": "Task", "NotebookEdit": "Edit"}
_ON_MODELS_WORDS = ("PreToolUse", "PermissionRequest")

# Gives the output of a hook that needs a conversation: one that asks the model or calls a server.
Delegate = Callable[[Hook, Json], Awaitable[str]]


class Hooks:
    def __init__(self, source: SettingsSource) -> None:
        self._source = source
        # The ConfigChange hooks, and each skill's digest, as they were when last accepted.
        self.config_hooks: list[Hook] = []
        self.accepted_skills: dict[Path, str] = {}
        self.is_set_up = False  # The Setup hooks have run.
        self.endings = Tasks()  # Of conversations that others replace, whose SessionStart comes after.

    def select(self, event: str, match: str = "", more: Iterable[Hook] = ()) -> list[Hook]:
        """`match` is the tool, source or trigger. `more` are the hooks of plugins, skills and a subagent."""
        hooks = [*self._source.current().hooks, *more]
        return [hook for hook in hooks if hook.event == event and matches(hook, match)]

    async def run(self, hooks: Sequence[Hook], payload: Json, delegate: Delegate | None = None) -> HookResult:
        """The model is asked last, so that it does not get what another hook keeps from it."""
        hooks = distinct(hooks)
        result = await self._run_all([hook for hook in hooks if not hook.asks_model], payload, delegate)
        judged = [hook for hook in hooks if hook.asks_model]
        if not judged or result.blocked is not None:
            return result
        if (result.failures or result.updated_outputs) and judged[0].event not in _ON_MODELS_WORDS:
            judged = [
                replace(hook, fault="another hook may keep its input from the model") for hook in judged
            ]
        return combined([result, await self._run_all(judged, payload, delegate)])

    async def _run_all(self, hooks: Sequence[Hook], payload: Json, delegate: Delegate | None) -> HookResult:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._run_one(hook, payload, delegate)) for hook in hooks]
        return combined([task.result() for task in tasks])

    async def _run_one(self, hook: Hook, payload: Json, delegate: Delegate | None) -> HookResult:
        if hook.fault:
            return failed(hook, f"cannot run: {hook.fault}.")
        payload = {**payload, "hook_event_name": hook.event}
        variables = self._variables(hook, payload)
        try:
            if hook.kind == "command":
                done = await run_script(
                    self._source, _command(hook, variables), payload, hook.timeout, variables
                )
            else:
                async with asyncio.timeout(hook.timeout):
                    done = Finished(0, await self._answer(hook, payload, variables, delegate), "", False)
        except TimeoutError:
            done = Finished(0, "", "", True)
        except (UserError, OSError) as error:
            what = "did not start" if hook.kind == "command" else "gave no answer"
            return failed(hook, f"{what}: {str(error).rstrip('.')}.")
        return late_result_of(hook, done) if hook.background else result_of(hook, done)

    async def _answer(
        self, hook: Hook, payload: Json, variables: Mapping[str, str], delegate: Delegate | None
    ) -> str:
        if hook.kind == "http":
            from lsp_agent.extensions.hooks.http import post

            hook = replace(hook, command=_filled(hook.command, dict(hook.variables)))
            return await post(hook, event_json(self._source, payload), self._source.current(), variables)
        if not delegate:
            raise UserError("this event runs only command and http hooks")
        return await delegate(hook, payload)

    def command_line(self, hook: Hook) -> str:
        """With its folders filled in, for a guess at what it writes."""
        line = hook.command if hook.args is None else shlex.join([hook.command, *hook.args])
        return Template(line).safe_substitute(self._folders(hook), HOME=Path.home())

    def _folders(self, hook: Hook) -> dict[str, str]:
        return {"CLAUDE_PROJECT_DIR": str(hook.origin.root or self._source.project), **dict(hook.variables)}

    def _variables(self, hook: Hook, payload: Json) -> dict[str, str]:
        variables = {
            "CLAUDE_CODE_SESSION_ID": payload.get("session_id", ""),
            "CLAUDE_EFFORT": payload.get("effort", {}).get("level", ""),
            **self._folders(hook),
        }
        if data := variables.get("CLAUDE_PLUGIN_DATA"):
            with suppress(OSError):  # A hook that needs it will say so.
                Path(data).mkdir(parents=True, exist_ok=True)
        return variables


def distinct(hooks: Iterable[Hook]) -> list[Hook]:
    return list({replace(hook, matcher="", condition="", timeout=0): hook for hook in hooks}.values())


def _command(hook: Hook, paths: Mapping[str, str]) -> Command:
    if hook.args is not None:
        return [_filled(word, paths) for word in (hook.command, *hook.args)]
    if hook.powershell:
        program = find_program("pwsh") or find_program("powershell") or "pwsh"
        command = _filled(hook.command, {name: f"${{env:{name}}}" for name in paths})
        return [program, "-NoProfile", "-NonInteractive", "-Command", command]
    return hook.command


def _filled(text: str, paths: Mapping[str, str]) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda found: paths.get(found[1], found[0]), text)


def matches(hook: Hook, match: str) -> bool:
    """Without a `match`, every hook does."""
    if not match or hook.matcher in ("", "*"):
        return True
    names = {match, _OTHER_NAMES.get(match, match)}
    if re.fullmatch(r"[\w|, -]+", hook.matcher):
        return not names.isdisjoint(re.split(r"[|, ]+", hook.matcher))
    return any(re.search(hook.matcher, name) for name in names)
