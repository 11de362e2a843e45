"""The connection to one MCP server, held open by a task of its own."""

from __future__ import annotations

import asyncio
import hashlib
import importlib
import json
import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from lsp_agent.settings.servers import prefix_of
from lsp_agent.settings.values import McpServer
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.processes import Capture

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult, Tool

# The SDK logs a traceback for each line of a server's banner. Real failures reach the user through `error`.
logging.getLogger("mcp").setLevel(logging.CRITICAL)

START_SECONDS = 60
CALL_SECONDS = 600
MAX_TOOLS = 2000
MAX_PAGES = MAX_TOOLS  # However small its pages, a server reaches the limit on tools first.
MAX_DESCRIPTION_CHARS = 2000
MAX_NAME_CHARS = 128


@dataclass(frozen=True)
class McpTool:
    name: str  # mcp__server__tool
    description: str
    schema: Json
    own_name: str = ""  # As the server knows it.
    needs_user: bool = False  # Its server says that a person must approve each call.


class Connection:
    def __init__(
        self,
        server: McpServer,
        root: Path,
        variables: Mapping[str, str],
        bare: bool,
        on_change: Callable[[], None],
    ) -> None:
        self.server = server
        self.variables = variables
        self.bare = bare
        self.state: Literal["starting", "connected", "failed"] = "starting"
        self.error: str | None = None
        self.tools: list[McpTool] = []  # Kept when the server dies: the model has been told of them.
        self.launched = asyncio.Event()
        self.settled = asyncio.Event()
        self._root = root
        self._on_change = on_change
        self._client: Client | None = None
        self._errors = Capture(2000)
        self._stopped = False
        self._interrupt: Callable[[], None] = lambda: None
        self._stale = asyncio.Event()

    async def run(self) -> None:
        """Until `stop`, or the server's end. Never raises."""
        try:
            await asyncio.to_thread(importlib.import_module, "lsp_agent.extensions.mcp_transport")
            from mcp import MCPError

            self.launched.set()
            try:
                # Most servers know only the older handshake, and many never answer a probe for the newer.
                await self._serve("legacy")
            except* MCPError:
                if self.state != "starting":
                    raise
                await self._serve("auto")
        except Exception as error:
            self._fail(_cause(error))
        self._fail("it was stopped")

    def stop(self) -> None:
        self._stopped = True
        self._interrupt()

    async def call(self, tool: McpTool, arguments: Json) -> CallToolResult:
        if self._client is None or self.state != "connected":
            raise UserError(
                f"The MCP server {self.server.name} is not available: {self.error or 'still starting'}."
            )
        try:
            async with asyncio.timeout(CALL_SECONDS):
                return await self._client.call_tool(tool.own_name, arguments)
        except TimeoutError:
            raise UserError(f"{tool.name} gave no answer in {CALL_SECONDS} s.") from None
        except Exception as error:
            raise UserError(f"{tool.name} failed: {self.error or _cause(error)}") from error

    async def _serve(self, mode: str) -> None:
        import anyio
        from mcp import Client
        from mcp.types import Implementation

        from lsp_agent.extensions.mcp_transport import transport

        if self._stopped:
            return
        # Unlike a task's cancel, a scope's lets the SDK end the server's process properly.
        with anyio.CancelScope(deadline=anyio.current_time() + START_SECONDS) as scope:
            self._interrupt = scope.cancel
            streams = transport(
                self.server.config, self._root, self.variables, self.bare, self._errors, self._hung_up
            )
            async with Client(
                streams,
                mode=mode,
                cache=None,
                message_handler=self._notified,
                validate_tool_results=False,
                client_info=Implementation(name="lsp-agent", version="1"),
            ) as client:
                self._client = client
                while self.state != "failed":
                    self._stale.clear()
                    self.tools = await self._list(client)
                    scope.deadline = float("inf")
                    self._become("connected")
                    await self._stale.wait()
        if not self._stopped:
            self._fail(f"it did not answer within {START_SECONDS} s")

    async def _list(self, client: Client) -> list[McpTool]:
        tools: dict[str, McpTool] = {}
        cursor = None
        for _ in range(MAX_PAGES):
            try:
                page = await client.list_tools(cursor=cursor)
            except Exception:
                if client.server_capabilities.tools is not None:
                    raise
                break
            for tool in page.tools[: MAX_TOOLS - len(tools)]:
                made = self._tool(tool, tools)
                tools[made.name] = made
            if not (cursor := page.next_cursor):
                break
        return list(tools.values())

    def _tool(self, tool: Tool, taken: Mapping[str, McpTool]) -> McpTool:
        """In a form that the model's service accepts, since one bad tool would fail every request."""
        name = prefix_of(self.server.name) + re.sub(r"[^A-Za-z0-9_-]", "_", tool.name)
        if len(name) > MAX_NAME_CHARS or (name in taken and taken[name].own_name != tool.name):
            mark = hashlib.sha256(tool.name.encode(errors="replace")).hexdigest()[:6]
            name = f"{name[: MAX_NAME_CHARS - 7]}_{mark}"
        description = (tool.description or tool.name)[:MAX_DESCRIPTION_CHARS]
        needs_user = (tool.meta or {}).get("anthropic/requiresUserInteraction") is True
        return McpTool(name, description, _accepted(tool.input_schema), tool.name, needs_user)

    async def _notified(self, message: Any) -> None:
        if getattr(message, "method", None) == "notifications/tools/list_changed":
            self._stale.set()

    def _hung_up(self) -> None:
        self._fail("it closed the connection")
        self._stale.set()

    def _fail(self, reason: str) -> None:
        if self.state != "failed":
            said = " ".join(self._errors.text().split())[-300:]
            self.error = f"{reason} ({self.server.origin.label})" + (f". It said: {said}" if said else "")
            self._become("failed")

    def _become(self, state: Literal["connected", "failed"]) -> None:
        if self.state != "failed":
            self.state = state
            self.launched.set()
            self.settled.set()
            if not self._stopped:
                self._on_change()


def _accepted(schema: Json) -> Json:
    """What the service refuses in a schema moves into its description. The server still checks it."""
    properties = schema.get("properties")
    properties = properties if isinstance(properties, dict) else {}
    plain = {key: value for key, value in properties.items() if re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", key)}
    moved: Json = {key: schema[key] for key in ("anyOf", "oneOf", "allOf") if key in schema}
    if len(plain) < len(properties):
        moved["properties"] = {key: value for key, value in properties.items() if key not in plain}
    dropped = [*moved, "additionalProperties"] if moved else []
    kept = {key: value for key, value in schema.items() if key not in dropped}
    note = {"description": f"Also: {json.dumps(moved)}"} if moved else {}
    return {**kept, **note, "type": "object", "properties": plain}


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    # An HTTP error quotes the URL, whose query may hold a token.
    return (
        re.sub(r"(https?://)(?:[^\s/@]*@)?([^\s/?']*)[^\s']*", r"\1\2", str(error))[:500]
        or type(error).__name__
    )
