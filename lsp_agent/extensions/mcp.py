"""The project's MCP servers, kept in step with the settings. None of them can hold up the agent."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from lsp_agent.extensions.mcp_connection import Connection, McpTool
from lsp_agent.extensions.scripts import project_variables
from lsp_agent.settings.servers import prefix_of
from lsp_agent.settings.source import SettingsSource
from lsp_agent.settings.values import McpServer
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json

if TYPE_CHECKING:
    from mcp.types import CallToolResult

__all__ = ["McpServers", "McpTool", "ServerState"]

WAIT_SECONDS = 10  # For a server that the model asks for while it starts.


@dataclass(frozen=True)
class ServerState:
    name: str
    state: Literal["starting", "connected", "failed", "untrusted"]
    error: str | None = None
    tools: Sequence[McpTool] = ()


class McpServers:
    def __init__(self, source: SettingsSource, on_change: Callable[[], None] = lambda: None) -> None:
        self._source = source
        self._on_change = on_change
        self._connections: dict[str, Connection] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False

    def sync(self, *, retry: bool = False) -> None:
        """Start and stop servers to match the settings, in the background. `retry` restarts failed ones."""
        settings, variables = self._source.current(), project_variables(self._source)
        wanted = {} if self._closed else {server.name: server for server in settings.mcp_servers}
        for name, connection in list(self._connections.items()):
            started_with = connection.server, connection.variables, connection.bare
            if (wanted.get(name), variables, settings.bare_server_env) != started_with:
                self._connections.pop(name).stop()
        for name, server in wanted.items():
            if name not in self._connections or (retry and self._connections[name].state == "failed"):
                self._start(server)

    async def settle(self, timeout: float) -> None:
        """Wait, at most so long, until no server is still starting."""
        await _settled(list(self._connections.values()), timeout)

    def states(self) -> list[ServerState]:
        running = [
            ServerState(name, c.state, c.error, c.tools) for name, c in sorted(self._connections.items())
        ]
        return running + [
            ServerState(name, "untrusted") for name in self._source.current().untrusted_mcp_servers
        ]

    def tools(self) -> list[McpTool]:
        named = {tool.name: tool for _, server in sorted(self._connections.items()) for tool in server.tools}
        return list(named.values())

    def needs_user(self, name: str) -> bool:
        return name.startswith("mcp__") and any(t.needs_user for t in self.tools() if t.name == name)

    async def call(self, name: str, arguments: Json, user_agreed: bool = False) -> CallToolResult:
        """A server that worked and then died is started again. The call that it died in is not repeated."""
        self.sync()
        owners = [
            server for key, server in sorted(self._connections.items()) if name.startswith(prefix_of(key))
        ]
        owners = [self._start(c.server) if c.state == "failed" and c.tools else c for c in owners]
        await _settled(owners, WAIT_SECONDS)
        for owner in reversed(owners):
            if tool := next((tool for tool in owner.tools if tool.name == name), None):
                if tool.needs_user and not user_agreed:  # Its server has only now said so.
                    raise UserError(f"{name} did not run: it needs the user's own yes. Call it again to ask.")
                return await owner.call(tool, arguments)
        if down := next((owner for owner in owners if owner.state != "connected"), None):
            raise UserError(
                f"The MCP server {down.server.name} is not available: {down.error or 'still starting'}."
            )
        raise UserError(f"There is no MCP tool {name}. McpSearch lists those that exist.")

    async def close(self) -> None:
        self._closed = True
        self.sync()
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _start(self, server: McpServer) -> Connection:
        variables, bare = project_variables(self._source), self._source.current().bare_server_env
        connection = Connection(server, self._source.root, variables, bare, self._on_change)
        if earlier := self._connections.get(server.name):
            earlier.stop()
            connection.tools = earlier.tools
        self._connections[server.name] = connection
        task = asyncio.create_task(connection.run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return connection


async def _settled(connections: Sequence[Connection], timeout: float) -> None:
    for connection in connections:
        await connection.launched.wait()  # Our own import of the SDK is not counted against the servers.
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            for connection in connections:
                await connection.settled.wait()
