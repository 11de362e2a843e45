"""A file's other copies, in the user's checkout and in a worktree. What guards one guards them all."""

from collections.abc import Sequence
from pathlib import Path

from lsp_agent.settings.inherited import folders_above
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.files import real
from lsp_agent.system.folders import worktree_data_folder, worktrees_folder


class Twins:
    """Paths are absolute, with forward slashes."""

    def __init__(self, source: SettingsSource) -> None:
        self._mirror = source.mirror
        self._worktrees = f"{worktrees_folder(source.project).as_posix()}/"
        self.in_worktree = source.mirror is not None
        self._saved = f"{worktree_data_folder(source.project).as_posix()}/"
        self._top = [source.project, *folders_above(source.project)][-1].as_posix()
        root = source.root.as_posix()
        self.roots = (root, self._mirror.twin(root)) if self._mirror else (root,)

    def of(self, paths: Sequence[str]) -> list[str]:
        """The paths themselves, and where the rules would name them."""
        found = list(paths)
        for path in paths:
            if path.startswith(self._worktrees):
                found.append(
                    f"{self._top}/{path.removeprefix(self._worktrees).partition('/')[2]}".rstrip("/")
                )
        return [*found, *map(self._mirror.twin, found)] if self._mirror else found

    def is_saved_copy(self, path: str) -> bool:
        """These have lost their names, so no rule can tell whether it guards them."""
        return path.startswith(self._saved)

    def in_users_checkout(self, path: Path) -> bool:
        """False unless the conversation works in a worktree."""
        return bool(self._mirror and self._mirror.in_checkout(real(path)))
