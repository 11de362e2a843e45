"""An MCP server's tool, offered to the model under its own name."""

import asyncio
from dataclasses import replace
from pathlib import Path

from lsp_agent.extensions.mcp.listing import McpTool
from lsp_agent.extensions.mcp.servers import McpServers
from lsp_agent.permissions.call import Call, Verdict
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool
from lsp_agent.tools.hook_responses import text_blocks
from lsp_agent.tools.mcp_content import of_call


class McpDirect(Tool):
    def __init__(self, servers: McpServers, tool: McpTool) -> None:
        self._servers = servers
        self.name = tool.name
        self.description = tool.description
        self.schema = tool.schema

    def hook_input(self, arguments: Json, root: Path) -> tuple[str, Json]:
        return self.name, arguments

    def hook_response(self, arguments: Json, outcome: Outcome) -> list[Json]:
        return text_blocks(outcome)

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        return mcp_action(self._servers, self.name, arguments, scope)


def mcp_title(name: str) -> str:
    server, _, tool = name.removeprefix("mcp__").partition("__")
    return f"{server}: {tool} (MCP)" if tool else "Call an MCP tool"


def mcp_action(servers: McpServers, name: str, arguments: Json, scope: Scope) -> Action:
    asks = servers.needs_user(name)  # If so, it runs only after the user's yes.

    async def run(_: str | None) -> Outcome:
        result = await servers.call(name, arguments, asks, scope.elicit)
        return replace(await asyncio.to_thread(of_call, result), max_bytes=servers.result_bytes(name))

    def restriction() -> Verdict | None:
        reason = f"The server of {name} wants a person to approve each call."
        return Verdict("ask", reason, firm=True) if servers.needs_user(name) else None

    return Action(mcp_title(name), Call(name), run, restriction=restriction, opaque=True)
