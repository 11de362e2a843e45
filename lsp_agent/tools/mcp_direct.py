"""An MCP server's tool, offered to the model under its own name."""

from __future__ import annotations

import asyncio
import json
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_agent.extensions.mcp import McpServers, McpTool
from lsp_agent.permissions.call import Call, Verdict
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.text import head_and_tail
from lsp_agent.tools.base import Action, Outcome, Scope, Tool
from lsp_agent.tools.images import pasted_image

if TYPE_CHECKING:
    from mcp.types import CallToolResult

MAX_RESULT_CHARS = 1_000_000
MAX_IMAGES = 5


class McpDirect(Tool):
    def __init__(self, servers: McpServers, tool: McpTool) -> None:
        self._servers = servers
        self.name = tool.name
        self.description = tool.description
        self.schema = tool.schema

    def hook_input(self, arguments: Json, root: Path) -> tuple[str, Json]:
        return self.name, arguments

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        return mcp_action(self._servers, self.name, arguments)


def mcp_action(servers: McpServers, name: str, arguments: Json) -> Action:
    asks = servers.needs_user(name)  # If so, it runs only after the user's yes.

    async def run(_: str | None) -> Outcome:
        return await asyncio.to_thread(_outcome, await servers.call(name, arguments, user_agreed=asks))

    def restriction() -> Verdict | None:
        reason = f"The server of {name} wants a person to approve each call."
        return Verdict("ask", reason, firm=True) if servers.needs_user(name) else None

    return Action(name, Call(name), run, restriction=restriction, opaque=True)


def _outcome(result: CallToolResult) -> Outcome:
    texts: list[str] = []
    images: list[Json] = []
    for block in result.content:
        if block.type == "text":
            texts.append(block.text)
        elif block.type == "image" and len(images) < MAX_IMAGES and not result.is_error:
            try:
                picture = pasted_image(block.data, "The result")
            except UserError as error:
                picture = Outcome(str(error))
            texts.append(picture.text)
            images += picture.images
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
    return Outcome(text if text.strip() else "The tool returned nothing.", result.is_error, images)
