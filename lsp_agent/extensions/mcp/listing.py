"""A server's tools, prompts and resources, read one by one, so that a malformed entry costs only itself."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from lsp_agent.settings.servers import prefix_of
from lsp_agent.system.json import Json

if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable

    from mcp.client import MCPMessage, SendNext

MAX_ENTRIES = 2000  # Of each kind.
MAX_DESCRIPTION_CHARS = 2000
MAX_NAME_CHARS = 128
MAX_COMMAND_CHARS = 100
MAX_URI_CHARS = 2000
MAX_OWN_RESULT_CHARS = 500_000
_LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
_UNCHECKED = "lsp-agent/entries"


@dataclass(frozen=True)
class McpTool:
    name: str  # mcp__server__tool
    description: str
    schema: Json
    own_name: str = ""  # As the server knows it.
    needs_user: bool = False  # Its server says that a person must approve each call.
    always_load: bool = False
    result_chars: int = 0  # How much of a result its server wants the model to get.


@dataclass(frozen=True)
class McpPrompt:
    name: str  # mcp__server__prompt
    description: str
    own_name: str
    arguments: dict[str, bool] = field(default_factory=dict)  # Whether each is required.

    @property
    def hint(self) -> str:
        return " ".join(name if required else f"[{name}]" for name, required in self.arguments.items())


@dataclass(frozen=True)
class McpResource:
    uri: str
    description: str
    is_template: bool = False


async def keep_entries(message: MCPMessage, call_next: SendNext) -> Json:
    """A middleware. The SDK refuses a whole list for one bad entry, so the entries pass it in `_meta`."""
    result = await call_next(message)
    if not (key := _LISTS.get(message.method)):
        return result
    found = result.get(key)
    entries = [each if isinstance(each, dict) else {} for each in found] if isinstance(found, list) else []
    # The SDK needs a tool's properties, as the newest protocol sends some arguments as headers.
    outlines = [_outline(each) for each in entries if key == "tools" and _text(each, "name")]
    return {**result, key: outlines, "_meta": {_UNCHECKED: entries}}


def _outline(tool: Json) -> Json:
    properties = _object(_object(tool, "inputSchema"), "properties")
    marked = {key: own for key, own in properties.items() if isinstance(own, dict) and "x-mcp-header" in own}
    return {"name": tool["name"], "inputSchema": {"type": "object", "properties": marked}}


async def all_entries(list_page: Callable[..., Awaitable[Any]]) -> list[Json]:
    entries: list[Json] = []
    cursor = None
    for _ in range(MAX_ENTRIES):
        page = await list_page(cursor=cursor)
        entries += page.meta[_UNCHECKED]
        if len(entries) >= MAX_ENTRIES or not (cursor := page.next_cursor):
            break
    return entries[:MAX_ENTRIES]


def tools_of(server: str, entries: Sequence[Json]) -> tuple[list[McpTool], list[str]]:
    """In a form that the model's service accepts, and what had to be done for that."""
    tools: dict[str, McpTool] = {}
    changes: list[str] = []
    for own_name, entry in {_text(each, "name"): each for each in entries}.items():
        schema, meta = _object(entry, "inputSchema"), _object(entry, "_meta")
        shown, kind = json.dumps(own_name[:60], ensure_ascii=False), schema.get("type")
        if not own_name:
            changes.append("a tool with no name is left out")
            continue
        if kind and "object" not in (kind if isinstance(kind, list) else [kind]):
            changes.append(f"{shown} is left out, as its input is not an object")
            continue
        if not kind:
            changes.append(f"{shown} had no type in its schema, and is repaired")
        name = _full_name(server, own_name, tools, MAX_NAME_CHARS)
        if name != prefix_of(server) + own_name:
            changes.append(f"{shown} is named {name} here")
        size = meta.get("anthropic/maxResultSizeChars")
        tools[name] = McpTool(
            name,
            (_text(entry, "description") or own_name)[:MAX_DESCRIPTION_CHARS],
            _accepted(schema),
            own_name,
            needs_user=meta.get("anthropic/requiresUserInteraction") is True,
            always_load=meta.get("anthropic/alwaysLoad") is True,
            result_chars=min(size, MAX_OWN_RESULT_CHARS) if type(size) is int and size > 0 else 0,
        )
    return list(tools.values()), changes


def prompts_of(server: str, entries: Sequence[Json]) -> list[McpPrompt]:
    prompts: dict[str, McpPrompt] = {}
    for entry in entries:
        if own_name := _text(entry, "name"):
            listed = entry["arguments"] if isinstance(entry.get("arguments"), list) else []
            named = [each for each in listed if isinstance(each, dict) and _text(each, "name")]
            name = _full_name(server, own_name, prompts, MAX_COMMAND_CHARS)
            arguments = {each["name"]: each.get("required") is True for each in named}
            prompts[name] = McpPrompt(name, _summary(entry, "description") or own_name, own_name, arguments)
    return list(prompts.values())


def resources_of(entries: Sequence[Json]) -> list[McpResource]:
    return [
        McpResource(uri, _summary(entry, "name", "description"), "uri" not in entry)
        for entry in entries[:MAX_ENTRIES]
        if 0 < len(uri := _text(entry, "uri") or _text(entry, "uriTemplate")) <= MAX_URI_CHARS
    ]


def _text(entry: Json, key: str) -> str:
    return value if isinstance(value := entry.get(key), str) else ""


def _object(entry: Json, key: str) -> Json:
    return value if isinstance(value := entry.get(key), dict) else {}


def _summary(entry: Json, *keys: str) -> str:
    return " ".join(": ".join(filter(None, (_text(entry, key)[:200] for key in keys))).split())


def _full_name(server: str, own_name: str, taken: Container[str], longest: int) -> str:
    name = prefix_of(server) + re.sub(r"[^A-Za-z0-9_-]", "_", own_name)
    if len(name) > longest or name in taken:
        mark = hashlib.sha256(own_name.encode(errors="replace")).hexdigest()[:6]
        name = f"{name[: longest - 7]}_{mark}"
    return name


def _accepted(schema: Json) -> Json:
    """What the service refuses in a schema moves into its description. The server still checks it."""
    properties = _object(schema, "properties")
    plain = {key: value for key, value in properties.items() if re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", key)}
    moved: Json = {key: schema[key] for key in ("anyOf", "oneOf", "allOf") if key in schema}
    if len(plain) < len(properties):
        moved["properties"] = {key: value for key, value in properties.items() if key not in plain}
    dropped = [*moved, "additionalProperties"] if moved else []
    kept = {key: value for key, value in schema.items() if key not in dropped}
    note = {"description": f"Also: {json.dumps(moved)}"} if moved else {}
    return {**kept, **note, "type": "object", "properties": plain}
