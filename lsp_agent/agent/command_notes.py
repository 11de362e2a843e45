"""What the model should know beside a command's output: files that it changed or missed, and a lost `cd`."""

import asyncio
from collections.abc import Hashable, Mapping
from itertools import islice
from pathlib import Path

from lsp_agent.agent.state import AgentState
from lsp_agent.log.entries import Command
from lsp_agent.permissions.command_output import folder_entered, may_read
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown, stamp
from lsp_agent.system.text import digest
from lsp_agent.workspace.disk import read_decoded

WATCHED_FILES = 500  # The latest that the model has read or written.
_NAMED = 20
_EARLIER_COMMANDS = 5

Stamps = Mapping[Path, Hashable]


class CommandNotes:
    """For one agent."""

    def __init__(self, state: AgentState) -> None:
        self._state = state
        self._compared: dict[Path, Hashable] = {}  # Each file's stamp when its text was last compared.
        self._hinted = 0  # The last command whose `cd` the model was told about.

    def stamps(self) -> Stamps:
        return {path: stamp(path) for path in islice(reversed(self._state.log.seen), WATCHED_FILES)}

    async def changed_by_command(self, before: Stamps) -> str:
        names = await self._changed([path for path, was in before.items() if stamp(path) != was])
        return names and f"Note: the command changed files that you have read: {names}."

    async def changed_beside_job(self) -> str:
        moved = [path for path, now in self.stamps().items() if self._compared.get(path, ()) != now]
        names = await self._changed(moved)
        return names and f"Note: these files have changed since you read them: {names}."

    async def _changed(self, paths: list[Path]) -> str:
        if not paths:
            return ""
        state, unsaved = self._state, self._state.checkout.workspace.unsaved()
        known = {path: state.log.seen.get(path) for path in paths if path not in unsaved}
        self._compared |= {path: stamp(path) for path in paths}
        changed = await asyncio.to_thread(lambda: [path for path in known if _differs(path, known[path])])
        return self._names(changed, mark_deleted=True)

    def unsaved(self, command: str) -> str:
        """For a command that only reads, before which the user is not asked to save."""
        root = self._state.root
        paths = [path for path in self._state.checkout.workspace.unsaved() if path.is_relative_to(root)]
        return self.saw_disk(may_read(command, root, paths) if paths else [])

    def saw_disk(self, unsaved: list[Path]) -> str:
        names = self._names(unsaved)
        return names and f"Note: the user has not saved {names}, so the command saw the older text on disk."

    def lost_cd(self, command: str) -> str:
        """For a command that failed, and is the last in the log."""
        root = self._state.root
        if folder_entered(command, root):
            return ""
        for earlier in reversed(self._state.log.all(Command)[-_EARLIER_COMMANDS - 1 : -1]):
            if earlier.id <= self._hinted or not self._state.log.is_live(earlier.id):
                break
            if folder := folder_entered(earlier.entry.text, root):
                self._hinted, folder = earlier.id, real(folder)
                if folder == real(root) or not folder.is_dir():
                    break
                name = shown(folder, root)
                return f"Note: this ran in the project's root. The earlier `cd {name}` does not last."
        return ""

    def _names(self, paths: list[Path], mark_deleted: bool = False) -> str:
        names = [
            shown(path, self._state.root) + " (deleted)" * (mark_deleted and not stamp(path))
            for path in sorted(paths)[:_NAMED]
        ]
        return ", ".join(names + [f"and {len(paths) - _NAMED} more"] * (len(paths) > _NAMED))


def _differs(path: Path, known: str | None) -> bool:
    try:
        decoded = read_decoded(path)
    except (UserError, OSError):
        return True
    return decoded is None or digest(decoded.text) != known
