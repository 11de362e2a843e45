"""The editor at the other end: what it can do, its habits, and messages to it."""

import asyncio
import logging
from functools import reduce
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import JsonRPCProtocol

from lsp_agent.lsp.lines import Counting
from lsp_agent.lsp.messages import EXTENSION, Method
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json

logger = logging.getLogger(__name__)

PATIENCE = 30.0
LEVELS = {
    "info": types.MessageType.Info,
    "warning": types.MessageType.Warning,
    "error": types.MessageType.Error,
}


class Editor:
    def __init__(self, protocol: JsonRPCProtocol, params: types.InitializeParams, encoding: str) -> None:
        self._protocol = protocol
        self._capabilities: Any = params.capabilities
        experimental = params.capabilities.experimental
        flags = experimental.get(EXTENSION) if isinstance(experimental, dict) else None
        # Lua has one kind of table, and writes an empty one as a list.
        self.has_plugin = isinstance(flags, dict) or flags == []
        self._flags: Json = flags if isinstance(flags, dict) else {}
        self.asks_for_key = self._flags.get("apiKey") is True

        # No capability tells of these habits, so they go by name.
        name = params.client_info.name.lower() if params.client_info else ""
        neovim, helix, emacs = (word in name for word in ("neovim", "helix", "eglot"))
        self.counting = Counting(
            encoding, lone_cr_ends_line=not (neovim or helix or emacs), implied_last_newline=neovim
        )
        self.reports_promptly = neovim or helix or "code" in name
        self.applies_stale_edits = emacs
        self.fills_in_first_choice = emacs
        self.refuses_stale_edits = helix
        self.focuses_new_split = helix
        self.view_stays_behind = helix  # It does not follow a cursor that an edit has moved.
        self.cuts_long_lines = helix
        self._cursor_selects = helix
        self._reads_false_as_true = emacs
        self._prints_labels = neovim  # Over the message that was showing.
        self.takes_action_literals = bool(
            self.capability("text_document.code_action.code_action_literal_support")
        )

    def capability(self, dotted_name: str) -> Any:
        return reduce(
            lambda part, name: getattr(part, name, None), dotted_name.split("."), self._capabilities
        )

    def is_cursor(self, selected: str) -> bool:
        """In Helix the cursor itself selects one character."""
        return not selected or (self._cursor_selects and (len(selected) == 1 or selected == "\r\n"))

    def offers(self, method: Method) -> bool:
        return self._flags.get(method.removeprefix(f"{EXTENSION}/")) is True

    def notify(self, method: str, params: Any) -> None:
        self._protocol.notify(method, params)

    async def request(self, method: str, params: Any, timeout: float | None = PATIENCE) -> Any:
        """The editor's answer. An error or silence raises `UserError`."""
        try:
            async with asyncio.timeout(timeout):
                return await self._protocol.send_request_async(method, params)
        except JsonRpcException as error:
            raise UserError(f"The editor could not do {method}: {error.message}") from error
        except TimeoutError:
            raise UserError(f"The editor did not answer {method} within {timeout:g} seconds.") from None

    async def attempt(self, method: str, params: Any) -> Any:
        """A request that we can do without. None if it fails."""
        try:
            return await self.request(method, params)
        except UserError as error:
            logger.info("%s", error)
            return None

    def show(self, text: str, level: str = "info") -> None:
        self.notify(types.WINDOW_SHOW_MESSAGE, types.ShowMessageParams(type=LEVELS[level], message=text))

    async def open(self, uri: str, *, take_focus: bool, at: types.Range | None = None) -> bool:
        # Tried whatever the capabilities say: Helix shows documents without advertising it.
        # Neovim takes the focus unless it is told not to.
        focus = (take_focus or None) if self._reads_false_as_true else take_focus
        params = types.ShowDocumentParams(uri=uri, take_focus=focus, selection=at)
        result = await self.attempt(types.WINDOW_SHOW_DOCUMENT, params)
        return bool(result and result.success)

    async def browse(self, url: str) -> None:
        await self.attempt(types.WINDOW_SHOW_DOCUMENT, types.ShowDocumentParams(uri=url, external=True))

    async def apply(self, change: types.TextDocumentEdit | types.RenameFile | types.DeleteFile) -> str | None:
        """Ask for a change. Returns the editor's reason if it refuses."""
        # Neovim honours versions without advertising `documentChanges`.
        edit = types.WorkspaceEdit(document_changes=[change])
        versioned = any(
            self.capability(f"workspace.workspace_edit.{name}")
            for name in ("document_changes", "resource_operations")
        )
        if not versioned and isinstance(change, types.TextDocumentEdit):
            edits = [edit for edit in change.edits if isinstance(edit, types.TextEdit)]
            edit = types.WorkspaceEdit(changes={change.text_document.uri: edits})
        params = types.ApplyWorkspaceEditParams(edit=edit, label=None if self._prints_labels else "Agent")
        result = await self.request(types.WORKSPACE_APPLY_EDIT, params)
        return None if result.applied else result.failure_reason or "it gave no reason"
