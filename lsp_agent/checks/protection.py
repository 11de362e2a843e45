"""Which files a `forbid_edit` check holds read-only."""

from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.checks.check import Check
from lsp_agent.workspace.git import is_ignored


@dataclass(frozen=True)
class Protection:
    """It asks git, so use it off the event loop."""

    check: Check
    _ignored: dict[Path, bool] = field(default_factory=dict, compare=False)

    def protects(self, path: str) -> bool:
        return self.check.protects(path) and not self.is_copy(Path(path))

    def is_copy(self, path: Path) -> bool:
        """`migrations/` matches at any depth, but does not mean the copy in an ignored `build/`."""
        check = self.check
        if check.conditions or any(
            "/" in written.strip("!").rstrip("/") and not written.startswith("**/") for written in check.paths
        ):
            return False
        folder = next(each for each in path.parents if not check.covers_all_in(str(each)))
        if check.base not in folder.parents:
            return False
        if folder not in self._ignored:
            self._ignored[folder] = is_ignored(folder)
        return self._ignored[folder]
