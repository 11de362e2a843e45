"""An MCP server's tool, offered to the model under its own name."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from lsp_agent.extensions.mcp import McpServers, McpTool
from lsp_agent.permissions.call import Call
from lsp_agent.system.json import Json
from lsp_agent.system.text import head_and_tail
from lsp_agent.tools.base import Action, Outcome, Scope

if TYPE_CHECKING:
    from mcp.types import CallToolResult

MAX_RESULT_CHARS = 1_000_000


class McpDirect:
    parallel = False

    def __init__(self, servers: McpServers, tool: McpTool) -> None:
        self._servers = servers
        self.name = tool.name
        self.description = tool.description
        self.schema = tool.schema

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        return mcp_action(self._servers, self.name, arguments)


def mcp_action(servers: McpServers, name: str, arguments: Json) -> Action:
    async def run(_: str | None) -> Outcome:
        return _outcome(await servers.call(name, arguments))

    return Action(name, Call(name), run)


def _outcome(result: CallToolResult) -> Outcome:
    texts = []
    for block in result.content:
        if block.type == "text":
            texts.append(block.text)
        elif block.type == "resource":
            texts.append(
                f"{block.resource.uri}\n{getattr(block.resource, 'text', '[binary content, left out]')}"
            )
        elif block.type == "resource_link":
            texts.append(f"{block.name}: {block.uri}")
        else:
            texts.append(f"[{block.mime_type} content, left out]")
    if not texts and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = head_and_tail("\n".join(texts), MAX_RESULT_CHARS)
    return Outcome(text if text.strip() else "The tool returned nothing.", result.is_error)
