"""Text that the editor took from a file, passed as a `Read` of it so that rules and hooks apply."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope
from lsp_agent.tools.read import Read


class Quote(Read):
    """Never offered to the model."""

    def __init__(self, path: Path, content: Callable[[], Awaitable[Outcome]]) -> None:
        self._path = path
        self._content = content

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        if arguments != {"file_path": str(self._path)}:
            raise UserError("A PreToolUse hook allows only another file, or a part of this one.")
        return Action("", Call(self.name, reads=(self._path,)), lambda _: self._content())
