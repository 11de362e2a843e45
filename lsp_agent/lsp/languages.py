"""The user's other language servers, asked through the editor's plugin."""

import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal

from lsprotocol import types

from lsp_agent.api.files import TextChange
from lsp_agent.lsp.arguments import text_range
from lsp_agent.lsp.diagnostics import SOURCE
from lsp_agent.lsp.documents import Documents
from lsp_agent.lsp.editor import Editor
from lsp_agent.lsp.messages import Method
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.workspace.protocol import Place, Problem

CHECK_WAIT_MS = 2000
CHECK_PATIENCE = 6.0
_UNCOVERED = "The editor's language servers do not cover a worktree. Use Grep."


def _extent(location: Json) -> tuple[int, int] | None:
    if not (whole := location.get("fullRange")):
        return None
    first, end = whole["start"]["line"] + 1, whole["end"]
    return first, max(first, end["line"] + (end["character"] > 0))


class Uncovered:
    """For a worktree. The editor's servers would answer for its files with the user's own code in mind."""

    can_check = True  # So that each edit's result says that it was not checked.
    can_navigate = False

    async def problems(self, path: Path, dependent: bool = False) -> list[Problem] | None:
        return None

    async def find(self, what: str, path: Path | None, line: int, name: str) -> list[Place]:
        raise UserError(_UNCOVERED)

    async def rename(self, path: Path, line: int, name: str, new_name: str) -> list[TextChange]:
        raise UserError(_UNCOVERED)


class EditorLanguages:
    def __init__(
        self, editor: Editor, documents: Documents, read: Callable[[Path], Awaitable[str | None]]
    ) -> None:
        self._editor = editor
        self._documents = documents
        self._read = read
        self.can_check = editor.offers(Method.DIAGNOSTICS)
        self.can_navigate = editor.offers(Method.NAVIGATE)

    async def problems(self, path: Path, dependent: bool = False) -> list[Problem] | None:
        if not self.can_check:
            return None
        text = await self._read(path)
        params = {"uri": self._documents.uri(path), "timeoutMs": CHECK_WAIT_MS}
        params |= {"dependent": True} if dependent else {}
        try:
            answer = await self._editor.request(Method.DIAGNOSTICS, params, CHECK_PATIENCE)
        except UserError:
            return None
        # What the user typed during the wait is not what the question was about.
        if not answer or not answer.get("checked") or await self._read(path) != text:
            return None
        return [
            Problem(found["range"]["start"]["line"] + 1, found["message"], found.get("source") or "")
            for found in answer.get("diagnostics") or ()
            if (found.get("severity") or types.DiagnosticSeverity.Error) == types.DiagnosticSeverity.Error
            and found.get("source") != SOURCE
        ]

    async def find(
        self, what: Literal["definition", "references", "symbols"], path: Path | None, line: int, name: str
    ) -> list[Place]:
        if what == "symbols":
            params: Json = {"uri": self._documents.uri(path)} if path else {"query": name}
        elif path is None:
            raise UserError(f"Looking up the {what} needs the file and line where `{name}` is written.")
        else:
            params = await self._address(path, line, name)
        answer = await self._navigate(what, params)
        return [
            Place(
                found, location["range"]["start"]["line"] + 1, location.get("name") or "", _extent(location)
            )
            for location in answer.get("locations") or ()
            if (found := self._documents.path(location["uri"]))
        ]

    async def rename(self, path: Path, line: int, name: str, new_name: str) -> list[TextChange]:
        params = await self._address(path, line, name) | {"newName": new_name}
        answer = await self._navigate("rename", params)
        changes = []
        for uri, edits in (answer.get("changes") or {}).items():
            file = self._documents.path(uri)
            before = await self._read(file) if file else None
            if file is None or before is None:
                raise UserError(f"The rename would change {uri}, which is not a file that can be edited.")
            after = self._documents.lines(before).edited(
                types.TextEdit(range=text_range(edit["range"]), new_text=edit["newText"]) for edit in edits
            )
            if after != before:
                changes.append(TextChange(file, before, after))
        return changes

    async def _navigate(self, operation: str, params: Json) -> Json:
        if not self.can_navigate:
            raise UserError("This editor does not offer its language servers to the agent. Use Grep.")
        return await self._editor.request(Method.NAVIGATE, {"operation": operation, **params}) or {}

    async def _address(self, path: Path, line: int, name: str) -> Json:
        text = await self._read(path)
        if text is None:
            raise UserError(f"{path} does not exist.")
        content = self._documents.lines(text)
        row = content.line(line - 1)
        found = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", row) if name else None
        if found is None:
            raise UserError(f"`{name}` is not on line {line} of {path}. Read the file for the right line.")
        # In `order.total` it is `total` that is meant.
        last_word = re.search(r"\w+$", name)
        position = content.at(line - 1, found.start() + (last_word.start() if last_word else 0))
        return {
            "uri": self._documents.uri(path),
            "position": {"line": position.line, "character": position.character},
        }
