"""Calls the tool that an `mcp_tool` hook names."""

import json
import re
from typing import Any

from lsp_agent.extensions.mcp.servers import McpServers
from lsp_agent.settings.hooks import Hook
from lsp_agent.settings.keys import value_at
from lsp_agent.settings.servers import prefix_of
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json

_FIELD = re.compile(r"\$\{([\w.]+)\}")


async def call_tool(servers: McpServers, hook: Hook, payload: Json) -> str:
    """Its text, which is read as a command's output is."""
    name = prefix_of(hook.server) + re.sub(r"[^A-Za-z0-9_-]", "_", hook.command)
    result = await servers.call(name, _filled(json.loads(hook.tool_input), payload))
    text = "\n".join(block.text for block in result.content if block.type == "text")
    if result.is_error:
        raise UserError(f"the tool failed: {text[:300]}")
    return text


def _filled(value: Any, payload: Json) -> Any:
    def text_at(found: re.Match[str]) -> str:
        field = value_at(payload, found[1])
        return field if isinstance(field, str) else "" if field is None else json.dumps(field)

    if isinstance(value, dict):
        return {key: _filled(each, payload) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, payload) for each in value]
    return _FIELD.sub(text_at, value) if isinstance(value, str) else value
