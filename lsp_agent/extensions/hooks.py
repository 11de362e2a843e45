"""Finds the hooks that match an event, and runs them side by side."""

import asyncio
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lsp_agent.extensions.hook_output import HookResult, combined, failed, result_of
from lsp_agent.extensions.scripts import run_script
from lsp_agent.settings.hooks import Hook
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.processes import Command
from lsp_agent.system.programs import find_program

_OTHER_NAMES = {"Agent": "Task", "NotebookEdit": "Edit"}


class Hooks:
    def __init__(self, source: SettingsSource) -> None:
        self._source = source
        # The ConfigChange hooks, and each skill's digest, as they were when last accepted.
        self.config_hooks: list[Hook] = []
        self.accepted_skills: dict[Path, str] = {}

    def select(self, event: str, match: str = "", more: Iterable[Hook] = ()) -> list[Hook]:
        """`match` is the tool, source or trigger. `more` are the hooks of plugins, skills and a subagent."""
        hooks = [*self._source.current().hooks, *more]
        return [hook for hook in hooks if hook.event == event and matches(hook, match)]

    async def run(self, hooks: Sequence[Hook], payload: Json) -> HookResult:
        once_each = {replace(hook, matcher="", condition="", timeout=0): hook for hook in hooks}.values()
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._run_one(hook, payload)) for hook in once_each]
        return combined([task.result() for task in tasks])

    async def _run_one(self, hook: Hook, payload: Json) -> HookResult:
        if hook.fault:
            return failed(hook, f"cannot run: {hook.fault}.")
        payload = {**payload, "hook_event_name": hook.event}
        variables = {
            "CLAUDE_PROJECT_DIR": str(hook.origin.root or self._source.project),
            **dict(hook.variables),
        }
        if data := variables.get("CLAUDE_PLUGIN_DATA"):
            with suppress(OSError):  # A hook that needs it will say so.
                Path(data).mkdir(parents=True, exist_ok=True)
        try:
            done = await run_script(self._source, _command(hook, variables), payload, hook.timeout, variables)
        except UserError as error:
            return failed(hook, f"did not start: {error}")
        return result_of(hook, done)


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
