"""The ListMcpResourcesTool tool. It has Claude Code's name, which rules and hooks use."""

from collections.abc import Callable

from lsp_agent.extensions.mcp.servers import McpServers
from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe

WAIT_SECONDS = 10


class ListMcpResources(Tool):
    name = "ListMcpResourcesTool"
    kind = "search"
    label = "List MCP resources"
    parallel = True

    def __init__(self, servers: McpServers, is_denied: Callable[[str], bool]) -> None:
        self._servers, self._is_denied = servers, is_denied
        self.description = describe(__file__)
        self.schema = {"type": "object", "properties": {"server": {"type": "string"}}}

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        wanted = arguments.get("server")

        async def run(_: str | None) -> Outcome:
            self._servers.sync()
            await self._servers.settle(WAIT_SECONDS, listed=True)
            servers = [each for each in self._servers.states() if not self._is_denied(each.name)]
            if wanted and not any(each.name == wanted for each in servers):
                names = ", ".join(each.name for each in servers) or "none"
                raise UserError(f"There is no MCP server {wanted}. These are: {names}.")
            lines = []
            for server in (each for each in servers if not wanted or each.name == wanted):
                if server.state != "connected":
                    lines.append(f"The server {server.name} is {server.state}. {server.error or ''}".strip())
                elif server.resources:
                    lines.append(f"Server {server.name}:")
                    lines += [f"- {each.uri} {each.description}".strip() for each in server.resources]
            return Outcome("\n".join(lines) or "No resources are listed.")

        title = f"List the resources of {wanted}" if wanted else "List MCP resources"
        return Action(title, Call(self.name, name=wanted), run)
