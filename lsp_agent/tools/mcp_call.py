"""The McpCall tool: call an MCP tool that is not in the tool list."""

import re
from pathlib import Path

from lsp_agent.extensions.mcp.servers import McpServers
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.facts import Facts, Heading
from lsp_agent.tools.hook_responses import text_blocks
from lsp_agent.tools.mcp_direct import mcp_action, mcp_title
from lsp_agent.workspace.previews import output_head


class McpCall(Tool):
    name = "McpCall"
    is_timed = True

    def __init__(self, servers: McpServers) -> None:
        self._servers = servers
        self.description = describe(__file__)
        self.schema = {
            "type": "object",
            "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}},
            "required": ["name"],
        }

    def hook_input(self, arguments: Json, root: Path) -> tuple[str, Json]:
        return arguments.get("name", self.name), arguments.get("arguments", {})

    def with_hook_input(self, arguments: Json, update: Json) -> Json:
        return arguments | {"arguments": update}

    def hook_response(self, arguments: Json, outcome: Outcome) -> list[Json]:
        return text_blocks(outcome)

    @classmethod
    def heading(cls, arguments: Json, root: Path) -> Heading:
        return Heading(mcp_title(str(arguments.get("name") or "")))

    @classmethod
    def success(cls, arguments: Json, text: str) -> Facts:
        return Facts(preview=output_head(text))

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        name = arguments["name"]
        # The rules judge the call by this name, so it must not pass for a built-in tool's.
        if not re.fullmatch(r"mcp__[\w-]+", name):
            raise UserError(
                f"{name!r} is not an MCP tool's full name, mcp__server__tool. McpSearch gives those."
            )
        return mcp_action(self._servers, name, arguments.get("arguments") or {}, scope)
