"""What files hold now, on disk and in the editor."""

import os
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from lsp_agent.system.files import real, within
from lsp_agent.system.spelling import is_listed_otherwise
from lsp_agent.workspace.contents import Content, Stored, alike, encoded_like, on_disk
from lsp_agent.workspace.history import History
from lsp_agent.workspace.protocol import Workspace
from lsp_agent.workspace.snapshot import identity


@dataclass(frozen=True)
class Present:
    disk: Stored | None = None
    buffer: str | None = None
    unsaved: bool = False
    readable: bool = True

    @property
    def content(self) -> Content:
        """The one that counts. An unsaved buffer's text is given as saving it would write it."""
        if self.buffer is None or (not self.unsaved and alike(self.disk, self.buffer)):
            return self.disk
        return encoded_like(self.disk, self.buffer) if self.unsaved else self.buffer


class Files:
    """Make it on the event loop, where the buffers are. Reading blocks, so do that in a thread."""

    def __init__(self, workspace: Workspace) -> None:
        self.root = workspace.root
        self._buffers = workspace.buffers()
        self._unsaved = set(workspace.unsaved())
        self._is_real = cache(lambda folder: real(folder) == folder)

    def state_of(self, path: Path) -> Hashable:
        """Differs once the file or its buffer has changed."""
        return identity(str(path)), self._buffers.get(path), path in self._unsaved

    def read(self, history: History) -> Present:
        """Raises `UserError` if the file is too large or unreadable. One that was only moved is not read."""
        path = history.path
        if not (history.changes_content or history.covered):
            return Present()
        if history.deleted and is_listed_otherwise(path, self.root):
            return Present()  # Another file has taken its place, and it has not come back.
        # If a link took its folder's place, what is found through the link is another file.
        disk = on_disk(path) if self._is_real(path.parent) else None
        if (buffer := self._buffers.get(path)) is None:
            return Present(disk)
        unsaved = path in self._unsaved if within(path, self.root) else not alike(disk, buffer)
        return (
            Present(disk)
            if unsaved and (history.beneath or history.stashed)
            else Present(disk, buffer, unsaved)
        )

    def view(self, history: History) -> tuple[History, Present]:
        """The history, followed to what the file holds now."""
        present = self.read(history)
        view = history.followed(present.content)
        if view.move and not os.path.lexists(view.path) and view.path not in self._buffers:
            back = os.path.lexists(view.move.origin)
            conflict = view.conflict if back else "conflict: it was moved or deleted since"
            view = replace(view, move=None, conflict=conflict)
        return view, present


def has_unsaved_typing(history: History, view: History, present: Present, ids: Collection[str]) -> bool:
    """Whether these hunks hold text that is neither the agent's nor on disk."""
    if not (present.unsaved and view.text):
        return False
    agents, saved = history.marked(), history.followed(present.disk).marked()
    now = view.marked()
    return any(
        (mark.by_hand or now[mark.id] != agents.get(mark.id)) and now[mark.id] != saved.get(mark.id)
        for mark in view.text.marks
        if mark.id in ids
    )
