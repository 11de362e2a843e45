"""Finds the hooks that match an event, and runs them side by side."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from lsp_agent.extensions.hook_output import HookResult, combined, failed, result_of
from lsp_agent.extensions.plugin_hooks import PluginHooks
from lsp_agent.extensions.scripts import run_script
from lsp_agent.settings.hooks import BrokenGuard, Hook
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.processes import Command
from lsp_agent.system.programs import find_program

_OLD_NAMES = {"Agent": "Task"}


class Hooks:
    def __init__(self, source: SettingsSource) -> None:
        self._source = source
        self._plugins = PluginHooks(source.root)
        # The ConfigChange hooks, and the files that they watch, as they were when last accepted.
        self.config_hooks: list[Hook] = []
        self.config_files: dict[Path, tuple[str, str]] = {}

    def select(self, event: str, match: str = "", more: Iterable[Hook] = ()) -> list[Hook]:
        """`match` is the tool, source or trigger. `more` are the hooks of skills and of a subagent."""
        settings = self._source.current()
        problems = (problem for problem in settings.problems if isinstance(problem, BrokenGuard))
        broken = [problem.hook for problem in problems if problem.managed or not settings.only_managed_hooks]
        hooks = [*settings.hooks, *broken, *self._plugins.guards(settings), *more]
        return [hook for hook in hooks if hook.event == event and matches(hook, match)]

    def problems(self) -> list[str]:
        """Those of plugins. The settings report their own."""
        return self._plugins.problems(self._source.current())

    async def run(self, hooks: Sequence[Hook], payload: Json) -> HookResult:
        once_each = {replace(hook, matcher="", condition="", timeout=0): hook for hook in hooks}.values()
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._run_one(hook, payload)) for hook in once_each]
        return combined([task.result() for task in tasks])

    async def _run_one(self, hook: Hook, payload: Json) -> HookResult:
        if hook.fault:
            return failed(hook, f"cannot run: {hook.fault}.")
        payload = {**payload, "hook_event_name": hook.event}
        try:
            done = await run_script(
                self._source, self._command(hook), payload, hook.timeout, dict(hook.variables)
            )
        except UserError as error:
            return failed(hook, f"did not start: {error}")
        return result_of(hook, done)

    def _command(self, hook: Hook) -> Command:
        if hook.args is not None:
            paths = {"CLAUDE_PROJECT_DIR": str(self._source.root), **dict(hook.variables)}
            return [
                re.sub(r"\$\{(\w+)\}", lambda found: paths.get(found[1], found[0]), word)
                for word in (hook.command, *hook.args)
            ]
        if hook.powershell:
            program = find_program("pwsh") or find_program("powershell") or "pwsh"
            return [program, "-NoProfile", "-NonInteractive", "-Command", hook.command]
        return hook.command


def matches(hook: Hook, match: str) -> bool:
    """Without a `match`, every hook does."""
    if not match or hook.matcher in ("", "*"):
        return True
    names = {match, _OLD_NAMES.get(match, match)}
    if re.fullmatch(r"[\w|, -]+", hook.matcher):
        return not names.isdisjoint(re.split(r"[|, ]+", hook.matcher))
    return any(re.search(hook.matcher, name) for name in names)
