"""What taking changes back did, in words for the user."""

import os
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from lsp_agent.system.files import shown
from lsp_agent.workspace.comparison import IGNORED
from lsp_agent.workspace.contents import FileChange
from lsp_agent.workspace.origins import NOT_MADE, ONLY_COPY
from lsp_agent.workspace.skipped import PACKAGES

PATHS_NAMED = 10
_SKIPPED = "checkpoints skip folders of dependencies and caches"


class Report:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.restored: list[Path] = []
        self.deleted: list[Path] = []
        self.unsaved: list[Path] = []  # Restored in the editor, and not on disk.
        self.stripped: list[Path] = []  # Made by the agent, and left with only what the user added.
        self.moves: dict[Path, Path] = {}
        self.left: dict[str, list[Path]] = defaultdict(list)  # By the reason.
        self.cautions: list[str] = []  # What the user must hear even where they see the files change.
        self.failed = False  # Every file was in conflict, or could not be written.
        self.of_commands = False  # Some of it was a command's work.

    def moved(self, source: Path, target: Path, edited_at: Path | None) -> None:
        """A file whose content was restored just before is named by where it is now."""
        self.moves[source] = target
        for paths in (self.restored, self.unsaved):
            if paths and paths[-1] == edited_at:
                paths[-1] = target

    def leave(self, path: Path, reason: str) -> None:
        if reason == IGNORED and (path.name == PACKAGES or not _is_under_git(path)):
            reason = _SKIPPED
        # A reason can quote a name that is not UTF-8.
        self.left[reason.rstrip(".").encode(errors="replace").decode()].append(path)

    def miss(self, changes: Iterable[FileChange]) -> None:
        for change in changes:
            self.leave(Path(change.path), change.lost)

    @property
    def touched(self) -> list[Path]:
        return list(dict.fromkeys([*self.restored, *self.deleted, *self.moves, *self.moves.values()]))

    def done(self) -> list[str]:
        """Plain sentences."""
        apart = {*self.unsaved, *self.stripped, *(path for paths in self.left.values() for path in paths)}
        restored = [path for path in self.restored if path not in apart]
        unsaved = self.unsaved
        # What took a deleted file's place is named instead.
        replaced = {*self.restored, *self.moves.values()}
        deleted = [path for path in self.deleted if path not in replaced]
        moves = [
            f"{self._name(source)} back to {self._name(target)}" for source, target in self.moves.items()
        ]
        lines = [
            restored and f"Restored {self.names(restored)}.",
            deleted and f"Deleted {self.names(deleted)}.",
            self.stripped
            and f"Removed the agent's lines from {self.names(self.stripped)}. Only yours remain.",
            moves and f"Moved {_listing(moves, len(moves))}.",
            unsaved and f"Changed in the editor only: {self.names(unsaved)}. Save to change the disk too.",
        ]
        return [line for line in lines if isinstance(line, str)]

    def problems(self) -> list[str]:
        restored, lines = set(self.restored), []
        for reason, paths in self.left.items():
            verb = "not deleted" if reason.startswith((NOT_MADE, ONLY_COPY)) else "not restored"
            if untouched := sorted(set(paths) - restored):
                lines.append(f"{self.names(untouched)} {verb}: {reason}.")
            if partly := sorted(restored.intersection(paths)):
                lines.append(f"Restored {self.names(partly)} only in part: {reason}.")
        return lines

    def warnings(self) -> list[str]:
        """The same files, said ahead of any attempt to restore them."""
        return [
            f"{self.names(sorted(paths))} cannot be restored later: {why}."
            for why, paths in self.left.items()
        ]

    def names(self, paths: Iterable[Path]) -> str:
        unique = list(dict.fromkeys(paths))
        return _listing(map(self._name, unique), len(unique))

    def _name(self, path: Path) -> str:
        return "Changes in the project" if path == self._root else shown(path, self._root)


def _is_under_git(path: Path) -> bool:
    return any(os.path.lexists(folder / name) for folder in path.parents for name in (".git", ".gitignore"))


def _listing(items: Iterable[str], count: int) -> str:
    more = f" and {count - PATHS_NAMED:,} more" if count > PATHS_NAMED else ""
    return ", ".join(islice(items, PATHS_NAMED)) + more
