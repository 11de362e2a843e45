"""The McpSearch tool: find MCP tools that are not in the tool list."""

import json
import re
from collections.abc import Sequence

from lsp_agent.extensions.mcp.listing import McpTool
from lsp_agent.extensions.mcp.servers import McpServers
from lsp_agent.permissions.call import Call
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe

SHOWN_IN_FULL = 5
WAIT_SECONDS = 3


class McpSearch(Tool):
    name = "McpSearch"
    kind = "search"
    label = "Find MCP tools"
    subject = "query"
    parallel = True

    def __init__(self, servers: McpServers) -> None:
        self._servers = servers
        self.description = describe(__file__)
        self.schema = {"type": "object", "properties": {"query": {"type": "string"}}}

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        query = arguments.get("query", "").strip()

        async def run(_: str | None) -> Outcome:
            self._servers.sync()
            if not _ranked(self._servers.tools(), query):
                await self._servers.settle(WAIT_SECONDS)
            tools = self._servers.tools()
            found = _ranked(tools, query)
            lines = [
                f"{tool.name}: {tool.description}\nInput: {json.dumps(tool.schema, ensure_ascii=False)}"
                for tool in found[:SHOWN_IN_FULL]
            ]
            if rest := found[SHOWN_IN_FULL:] if found else tools:
                heading = "Also matching" if found else "Nothing matches. All tools" if query else "All tools"
                lines.append(f"{heading}: {', '.join(tool.name for tool in rest)}")
            lines += [
                f"The server {server.name} is {server.state}" + (f": {server.error}" if server.error else ".")
                for server in self._servers.states()
                if server.state != "connected"
            ]
            return Outcome("\n\n".join(lines) or "There are no MCP tools.")

        return Action(f"Find MCP tools: {query}" if query else "List MCP tools", Call(self.name), run)


def _ranked(tools: Sequence[McpTool], query: str) -> list[McpTool]:
    if exact := [tool for tool in tools if tool.name in re.split(r"[\s,]+", query)]:
        return exact
    words = set(re.findall(r"[^\W_]+", query.lower())[:50]) - {"mcp"}

    def score(tool: McpTool) -> int:
        name, description = tool.name.lower(), tool.description.lower()
        return sum(3 * (word in name) + (word in description) for word in words)

    return sorted(filter(score, tools), key=score, reverse=True)
