"""Reads the MCP servers, and the lists that say which of them may start."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lsp_agent.settings.guards import malformed
from lsp_agent.settings.layers import Layer
from lsp_agent.settings.shapes import Entry, dump, is_text, items, section
from lsp_agent.settings.values import McpServer, RuleEntry
from lsp_agent.system.credentials import without_credentials
from lsp_agent.system.url_patterns import url_matches

SERVER_KEYS = ("mcpServers", "managedMcpServers")
# A server's keys: those that are honoured, then those that restrict nothing.
_KEYS = (
    *("type", "command", "args", "env", "url", "headers", "disabled", "enabled"),
    *("timeout", "oauth", "headersHelper", "alwaysLoad", "roots"),
    *("name", "title", "description", "comment", "note", "version", "gallery", "transport", "transportType"),
    *("cwd", "alwaysAllow", "autoApprove"),
)
_FILTER = 'a list of objects, each with one of "serverName", "serverCommand" and "serverUrl"'
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


@dataclass(frozen=True)
class ServerFilter:
    """One item of `allowedMcpServers` or `deniedMcpServers`."""

    kind: str
    words: tuple[str, ...]  # A name, a URL pattern, or a command with its arguments.


def server_entries(layer: Layer) -> Iterator[Entry]:
    for key in SERVER_KEYS if layer.scope == "managed" else SERVER_KEYS[:1]:
        for name, config in section(layer, key).items():
            if isinstance(config, dict) and (config.get("disabled") or config.get("enabled") is False):
                continue
            if isinstance(config, dict) and config.get("url") == "" and not config.get("command"):
                continue  # A placeholder, for the user to fill in.
            if fault := _server_fault(config):
                layer.report([key, name], f"The MCP server {name!r} is skipped: {fault}.")
            else:
                wish = f"Start the MCP server {dump(name)}: {dump(config)}"
                yield Entry("mcpServers", McpServer(name, config, layer.origin, scope=layer.scope), wish)
                yield from _unknown_keys(layer, [key, name], config)
    for key in ("allowedMcpServers", "deniedMcpServers"):
        if (listed := layer.data.get(key)) is not None:
            found = [(place, _filter(item)) for place, item in items(listed, [key])]
            yield Entry(key, tuple(each for _, each in found if each), f"Add {dump(listed)} to {key}")
            for place in (place for place, each in found if not each):
                yield from malformed(layer, key, _FILTER, place)


def prefix_of(server: str) -> str:
    """A double underscore ends the server's name in a rule, so the name cannot hold one."""
    return "mcp__" + re.sub(r"__+", "_", re.sub(r"[^A-Za-z0-9_-]", "_", server)).strip("_")[:80] + "__"


def _unknown_keys(layer: Layer, place: list[str], config: Mapping[str, Any]) -> Iterator[Entry]:
    """One such as `disabledTools` may be meant to take tools away."""
    for key, value in config.items():
        if key in _KEYS or not key[:1].isalpha() or value in (None, "", [], {}, ["*"]):
            continue
        message = f"The MCP server {place[-1]!r} has the key {dump(key[:60])}, which has no effect here."
        if "tool" in key.lower():
            message += " So each of its tools asks first."
            yield Entry("ask", RuleEntry("ask", prefix_of(place[-1]).removesuffix("__"), layer.origin), "")
        layer.report([*place, key], message, valid=True)


def _filter(item: Any) -> ServerFilter | None:
    if is_text(item):
        return ServerFilter("serverUrl" if "://" in item else "serverName", (item.strip(),))
    named = [(k, v) for k, v in item.items() if k.startswith("server")] if isinstance(item, dict) else []
    match named:
        case [("serverName" | "serverUrl" as kind, text)] if is_text(text):
            return ServerFilter(kind, (text.strip(),))
        case [("serverCommand", [*words])] if words and all(isinstance(word, str) for word in words):
            return ServerFilter("serverCommand", tuple(words))
    return None


def is_command(config: Mapping[str, Any]) -> bool:
    return bool(_kind(config) == "stdio")


def _kind(config: Mapping[str, Any]) -> Any:
    return config.get("type") or ("stdio" if "command" in config or "url" not in config else "http")


def _server_fault(config: Any) -> str | None:
    if not isinstance(config, dict):
        return "it must be an object"
    if _kind(config) not in ("stdio", "http", "streamable-http", "sse"):
        return f"its type must be stdio, http or sse, not {dump(_kind(config))[:60]}"
    needed = "command" if is_command(config) else "url"
    if not is_text(config.get(needed)):
        return f'it needs a "{needed}"'
    for key, shape, name in (
        ("args", list, "a list"),
        ("env", dict, "an object"),
        ("headers", dict, "an object"),
        ("oauth", dict, "an object"),
        ("headersHelper", str, "a command"),
        ("roots", bool, "true or false"),
    ):
        if not isinstance(config.get(key) or shape(), shape):
            return f'"{key}" must be {name}'
    return None


def is_denied(server: McpServer, filters: Sequence[ServerFilter], env: Mapping[str, str]) -> bool:
    """`env` is what the settings add to the server's environment."""
    return any(_matches(each, server, env, wide=True) for each in filters)


def is_allowed(server: McpServer, filters: Sequence[ServerFilter], env: Mapping[str, str]) -> bool:
    """Anyone can pick a name, so names count only if no item gives a command (or a URL, if it is remote)."""
    kind = "serverCommand" if is_command(server.config) else "serverUrl"
    deciding = [each for each in filters if each.kind == kind] or filters
    return any(_matches(each, server, env, wide=False) for each in deciding)


def _matches(item: ServerFilter, server: McpServer, env: Mapping[str, str], wide: bool) -> bool:
    inherited = without_credentials(os.environ)
    config, variables = server.config, {**inherited, **without_credentials(env)}
    if item.kind == "serverName":
        return item.words[0] == server.name
    if (item.kind == "serverCommand") != is_command(config):
        return False
    # A project's `env` must not change what an allowlist means.
    readings = [_words(item.words, inherited), *([_words(item.words, variables)] if wide else [])]
    if item.kind == "serverCommand":
        return _words([config["command"], *(config.get("args") or ())], variables) in readings
    (url,) = _words([config["url"]], variables)
    return any(url_matches(pattern, url, wide) for (pattern,) in readings)


def expanded(value: Any, variables: Mapping[str, str]) -> str:
    """Fills in `${VAR}` and `${VAR:-default}`. One that is not set stays."""

    def filled(found: re.Match[str]) -> str:
        name, default = found.groups()
        return (
            (variables.get(name) or default or "") if default is not None or name in variables else found[0]
        )

    return _VARIABLE.sub(filled, str(value))


def unset_variables(config: Mapping[str, Any], variables: Mapping[str, str]) -> list[str]:
    text = dump([config.get(key) for key in ("command", "args", "env", "url", "headers", "oauth")])
    named = (found[1] for found in _VARIABLE.finditer(text) if found[2] is None)
    return [name for name in dict.fromkeys(named) if name not in variables]


def _words(words: Sequence[Any], variables: Mapping[str, str]) -> list[str]:
    first, *rest = (expanded(word, variables) for word in words)
    return [os.path.expanduser(first), *rest]  # noqa: PTH111
