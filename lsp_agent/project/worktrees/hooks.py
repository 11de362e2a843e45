"""The WorktreeCreate and WorktreeRemove hooks."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from lsp_agent.extensions.hooks.runner import Hooks
from lsp_agent.project.worktrees.record import Record, Worktree
from lsp_agent.settings.hooks import Hook
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, within
from lsp_agent.system.folders import data_folder
from lsp_agent.workspace.git import repository_root


class WorktreeHooks:
    def __init__(self, settings: SettingsSource, plugin_hooks: Callable[[], Iterable[Hook]]) -> None:
        self._settings, self._plugin_hooks = settings, plugin_hooks

    async def create(self, name: str, others: Iterable[Path]) -> Record | None:
        """None if there is no such hook. `others` are the tops of the project's worktrees."""
        if (output := await self._run("WorktreeCreate", name=name)) is None:
            return None
        root = self._settings.root
        users_top = repository_root(root) or root
        printed = (output.strip().splitlines() or [""])[-1].strip()
        top = real(root / printed.replace("\0", ""))
        if not printed or not os.path.isdir(top):  # noqa: PTH112 (the method may raise)
            raise UserError(f"The WorktreeCreate hook must print a folder's path, and printed {printed!r}.")
        taken = [root, real(data_folder()), *others]
        if any(within(folder, top) for folder in taken) or repository_root(top) == users_top:
            raise UserError(f"The WorktreeCreate hook printed {top}, which is not a checkout of its own.")
        subfolder = root.relative_to(users_top).as_posix()
        return Record(
            name, str(top), subfolder if (top / subfolder).is_dir() else ".", str(root), by_hook=True
        )

    async def remove(self, worktree: Worktree) -> None:
        try:
            await self._run("WorktreeRemove", worktree_path=str(worktree.top))
        except UserError as error:
            if worktree.top.exists():
                raise UserError(f"The worktree {worktree.name} was not removed. {error}") from error

    async def _run(self, event: str, **fields: str) -> str | None:
        """What they printed."""
        runner = Hooks(self._settings)
        if not (hooks := runner.select(event, more=self._plugin_hooks())):
            return None
        result = await runner.run(hooks, fields)
        if failure := result.blocked:
            raise UserError(failure if failure.startswith("The ") else f"{hooks[0].label} refused: {failure}")
        return result.context
