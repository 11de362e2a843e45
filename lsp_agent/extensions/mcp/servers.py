"""The project's MCP servers, kept in step with the settings. None of them can hold up the agent."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from lsp_agent.extensions.mcp.connection import Connection, SessionEnded
from lsp_agent.extensions.mcp.launch import Launch
from lsp_agent.extensions.mcp.listing import McpPrompt, McpResource, McpTool
from lsp_agent.extensions.mcp.logins import Logins
from lsp_agent.extensions.mcp.requests import Elicit, OpenRequest, decline
from lsp_agent.extensions.scripts import project_variables
from lsp_agent.settings.server_limits import ServerLimits
from lsp_agent.settings.servers import prefix_of
from lsp_agent.settings.source import SettingsSource
from lsp_agent.settings.values import McpServer
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult, GetPromptResult, ReadResourceResult

T = TypeVar("T")
WAIT_SECONDS = 10  # For a server that is asked for while it starts.
_SHOWN_WARNINGS = 10


@dataclass(frozen=True)
class ServerState:
    name: str
    state: Literal["starting", "connected", "failed", "untrusted"]
    error: str | None = None
    tools: Sequence[McpTool] = ()
    prompts: Sequence[McpPrompt] = ()
    resources: Sequence[McpResource] = ()
    has_resources: bool = False  # It may serve some that it does not list.
    instructions: str = ""
    always_load: bool = False
    needs_login: bool = False
    warning: str = ""  # A sentence on what is wrong with its entry or its tools, though it can run.
    origin: str = ""  # Where its entry is.
    own_folder: str = ""  # Its entry names this folder, so it gets no roots.


class McpServers:
    def __init__(
        self,
        source: SettingsSource,
        on_change: Callable[[], None] = lambda: None,
        only: Callable[[], Iterable[McpServer]] | None = None,
    ) -> None:
        """`only` gives the servers to run in place of those in the settings."""
        self._servers = only or (lambda: source.current().mcp_servers)
        self._source = source
        self._on_change = on_change
        self._connections: dict[str, Connection] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False
        self.logins = Logins(self._named, self.reconnect)

    @property
    def limits(self) -> ServerLimits:
        return ServerLimits(self._source.current().env)

    def sync(self, *, retry: bool = False) -> None:
        """Start and stop servers to match the settings, in the background. `retry` restarts failed ones."""
        wanted = {} if self._closed else {server.name: server for server in self._servers()}
        for name, connection in list(self._connections.items()):
            if name in wanted and self._launch(wanted[name]) == connection.launch:
                connection.set_roots(self._roots())
            else:
                self._connections.pop(name).stop()
        for name, server in wanted.items():
            if name not in self._connections or (retry and self._connections[name].state == "failed"):
                self._start(server)

    async def settle(self, timeout: float | None = None, *, listed: bool = False) -> None:
        """Wait until no server is still starting: at most so long, or as long as a first request does.

        With `listed`, also for their prompts and resources.
        """
        if timeout is None and self._source.flags.mcp_configs:  # A script counts on those that it names.
            given = [each for each in self._connections.values() if each.server.scope == "flags"]
            await _settled(given, self.limits.start())
        if timeout is None and self._connections:
            timeout = self.limits.first_wait(any(server.always_load for server in self.states()))
        kinds = ("prompts", "resources") if listed else ()
        await _settled(list(self._connections.values()), timeout or 0, *kinds)

    def states(self) -> list[ServerState]:
        running = [_state_of(connection) for _, connection in sorted(self._connections.items())]
        return running + [
            ServerState(name, "untrusted") for name in self._source.current().untrusted_mcp_servers
        ]

    def tools(self) -> list[McpTool]:
        named = {tool.name: tool for _, server in sorted(self._connections.items()) for tool in server.tools}
        return list(named.values())

    def needs_user(self, name: str) -> bool:
        return name.startswith("mcp__") and any(t.needs_user for t in self.tools() if t.name == name)

    def result_bytes(self, name: str) -> int:
        """How much of that tool's result the model gets. 0 means as much as from any tool."""
        own = next((tool.result_chars for tool in self.tools() if tool.name == name), 0)
        return own or self.limits.result_bytes()

    async def call(
        self, name: str, arguments: Json, user_agreed: bool = False, elicit: Elicit = decline
    ) -> CallToolResult:
        owners = await self._ready(lambda server: name.startswith(prefix_of(server)))
        for owner in reversed(owners):
            if tool := next((tool for tool in owner.tools if tool.name == name), None):
                break
        else:
            raise _missing(owners, f"There is no MCP tool {name}. McpSearch lists those that exist.")
        if tool.needs_user and not user_agreed:  # Its server has only now said so.
            raise UserError(f"{name} did not run: it needs the user's own yes. Call it again to ask.")

        def send(client: Client, request: OpenRequest) -> Awaitable[CallToolResult]:
            return client.call_tool(tool.own_name, arguments, progress_callback=request.progressed)

        return await self._request(owner, name, send, elicit)

    async def read(self, server: str, uri: str, elicit: Elicit) -> ReadResourceResult:
        await self._ready(lambda name: name == server)
        owner = self._named(server)
        return await self._request(
            owner, f"Reading {uri}", lambda client, _: client.read_resource(uri), elicit
        )

    async def find_prompt(self, name: str) -> tuple[str, McpPrompt]:
        """With the name of its server."""
        owners = await self._ready(lambda server: name.startswith(prefix_of(server)), "prompts")
        for owner in reversed(owners):
            if prompt := next((prompt for prompt in owner.prompts if prompt.name == name), None):
                return owner.server.name, prompt
        raise _missing(owners, f"There is no command /{name}. /help lists them, and /mcp the servers.")

    async def prompt(self, server: str, prompt: McpPrompt, values: Json, elicit: Elicit) -> GetPromptResult:
        def send(client: Client, request: OpenRequest) -> Awaitable[GetPromptResult]:
            return client.get_prompt(prompt.own_name, values)

        return await self._request(self._named(server), f"/{prompt.name}", send, elicit)

    async def reconnect(self, name: str) -> Connection:
        connection = self._start(self._named(name).server)
        await _settled([connection], WAIT_SECONDS)
        return connection

    async def close(self) -> None:
        self._closed = True
        await self.logins.close()
        self.sync()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def _ready(self, chosen: Callable[[str], bool], *kinds: str) -> list[Connection]:
        """A server that worked and then died is started again. The call that it died in is not repeated."""
        self.sync()
        owners = [connection for name, connection in sorted(self._connections.items()) if chosen(name)]
        owners = [self._start(c.server) if c.state == "failed" and c.has_worked else c for c in owners]
        await _settled(owners, max(WAIT_SECONDS, self.limits.first_wait(False)), *kinds)
        return owners

    async def _request(
        self,
        owner: Connection,
        title: str,
        send: Callable[[Client, OpenRequest], Awaitable[T]],
        elicit: Elicit,
    ) -> T:
        try:
            return await owner.request(title, send, elicit)
        except SessionEnded:
            await self._ready(lambda name: name == owner.server.name)
            return await self._named(owner.server.name).request(title, send, elicit)

    def _named(self, name: str) -> Connection:
        self.sync()
        if name in self._connections:
            return self._connections[name]
        if name in self._source.current().untrusted_mcp_servers:
            raise UserError(f"The MCP server {name} waits for your trust. /trust shows what it asks for.")
        raise UserError(
            f"There is no MCP server {name}. These run: {', '.join(self._connections) or 'none'}."
        )

    def _launch(self, server: McpServer) -> Launch:
        source = self._source
        return Launch(server, source.root, project_variables(source), source.current().bare_server_env)

    def _roots(self) -> list[Path]:
        return list(dict.fromkeys([self._source.root, *self._source.current().additional_directories]))

    def _start(self, server: McpServer) -> Connection:
        connection = Connection(self._launch(server), self._roots(), self._on_change)
        if earlier := self._connections.get(server.name):
            earlier.stop()
            connection.take_over(earlier)
        self._connections[server.name] = connection
        task = asyncio.create_task(connection.run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return connection


def _state_of(connection: Connection) -> ServerState:
    server, found = connection.server, [*connection.launch.warnings, *connection.tool_changes]
    more = f"; and {len(found) - _SHOWN_WARNINGS} more" if len(found) > _SHOWN_WARNINGS else ""
    warning = f"The MCP server {server.name} ({server.origin.label}): {'; '.join(found[:_SHOWN_WARNINGS])}"
    return ServerState(
        server.name,
        connection.state,
        connection.error,
        connection.tools,
        connection.prompts,
        connection.resources,
        connection.has_resources,
        connection.instructions,
        server.config.get("alwaysLoad") is True,
        connection.needs_login,
        f"{warning}{more}." if found else "",
        server.origin.label,
        connection.own_folder,
    )


def _missing(owners: Sequence[Connection], otherwise: str) -> UserError:
    return next((owner.unavailable() for owner in owners if owner.state != "connected"), UserError(otherwise))


async def _settled(connections: Sequence[Connection], timeout: float, *kinds: str) -> None:
    for connection in connections:
        await connection.launched.wait()  # Our own import of the SDK is not counted against the servers.
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            for connection in connections:
                for event in (connection.settled, *(connection.listed[kind] for kind in kinds)):
                    await event.wait()
