"""Checks a layer's keys and splits them into entries, the units that merge and that trust is given to."""

import re
from collections.abc import Callable, Iterator
from typing import Any, get_args

from lsp_agent.settings.hooks import hook_entries
from lsp_agent.settings.layers import Layer
from lsp_agent.settings.shapes import Entry, dump, is_positive, is_text, items, section
from lsp_agent.settings.values import McpServer, ModeName, RuleEntry, RuleKind

_MODEL_VARIABLE = re.compile(r"ANTHROPIC_|CLAUDE_CODE_(USE_|OAUTH)|AWS_BEARER_TOKEN_BEDROCK", re.IGNORECASE)


def _one_of(*choices: str) -> tuple[Callable[[Any], bool], str]:
    return (lambda value: value in choices), "one of " + ", ".join(choices)


_TEXT = (is_text, "text")
_SWITCH = (lambda value: isinstance(value, bool), "true or false, without quotes")
_COUNT = (lambda value: isinstance(value, int) and is_positive(value), "a whole number above 0")
SCALARS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "model": _TEXT,
    "effortLevel": _one_of("low", "medium", "high", "xhigh", "max"),
    "contextWindow": _COUNT,
    "maxBudgetUsd": (is_positive, "a number above 0"),
    "autoMemoryEnabled": _SWITCH,
    "autoMemoryAsk": _SWITCH,
    "autoMemoryDirectory": _TEXT,
    "continueLastConversation": _SWITCH,
    "downloadTokenizer": _SWITCH,
    "cacheTtl": _one_of("5m", "1h"),
    "instructionLineLimit": _COUNT,
    "disableAllHooks": _SWITCH,
    "allowManagedHooksOnly": _SWITCH,
    "allowManagedPermissionRulesOnly": _SWITCH,
    "permissions.defaultMode": _one_of(*get_args(ModeName), "auto"),
    "permissions.disableBypassPermissionsMode": _one_of("disable"),
}
_LISTS = ("claudeMdExcludes", "disabledMcpjsonServers", "permissions.additionalDirectories")


def entries_of(layer: Layer) -> list[Entry]:
    """What the layer sets. Whatever is malformed is reported on the layer and left out."""
    if not isinstance(layer.data.get("permissions") or {}, dict):
        layer.report(
            ["permissions"], '"permissions" must be an object, with lists named allow, ask and deny.'
        )
        layer.rules_lost = True
    return [
        *_plain(layer),
        *_rules(layer),
        *_env(layer),
        *_status_line(layer),
        *hook_entries(layer),
        *_plugins(layer),
        *_servers(layer),
    ]


def _at(layer: Layer, key: str) -> Any:
    value: Any = layer.data
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def _plain(layer: Layer) -> Iterator[Entry]:
    for key, (is_valid, expected) in SCALARS.items():
        value = _at(layer, key)
        if isinstance(value, str):
            value = value.strip()
        elif isinstance(value, float) and value.is_integer():
            value = int(value)
        if value is None or value == "":
            continue
        if is_valid(value):
            yield Entry(key, value, f"Set {key} to {dump(value)}")
        else:
            layer.report(
                key.split("."), f'"{key}" must be {expected}, not {dump(value)[:60]}. It is ignored.'
            )
    for key in _LISTS:
        for keys, value in items(_at(layer, key), key.split(".")):
            if is_text(value):
                yield Entry(key, value, f"Add {dump(value)} to {key}")
            else:
                layer.report(keys, f'"{key}" must be a list of texts. This item is ignored.')
    if "apiKeyHelper" in layer.data:
        layer.report(["apiKeyHelper"], '"apiKeyHelper" is never run. Set ANTHROPIC_API_KEY yourself.')


def _rules(layer: Layer) -> Iterator[Entry]:
    for kind in get_args(RuleKind):
        found = list(items(_at(layer, f"permissions.{kind}"), ["permissions", kind]))
        if kind in layer.data:
            layer.report([kind], f'"{kind}" belongs inside "permissions".')
            if kind != "allow":
                found += items(layer.data[kind], [kind])
        for keys, text in found:
            if isinstance(text, str):
                if text.strip():
                    yield Entry(kind, RuleEntry(kind, text.strip(), layer.origin), f"Allow {text.strip()}")
            else:
                layer.report(keys, f'A rule must be text, such as "Bash(npm test)", not {dump(text)[:60]}.')
                layer.rules_lost |= kind != "allow" and text is not None


def _env(layer: Layer) -> Iterator[Entry]:
    for name, value in section(layer, "env").items():
        text = value if isinstance(value, str) else dump(value)
        if not name or "=" in name or "\0" in name + text or isinstance(value, list | dict):
            layer.report(["env", name], f"The variable {name!r} needs a plain name and text. It is ignored.")
        elif not _MODEL_VARIABLE.match(name):
            yield Entry("env", (name, text), f"Set the variable {name}={text}")
        elif layer.scope in ("user", "managed"):
            yield Entry("modelEnv", (name, text), "")
        else:
            message = f"{name} is ignored here: set it in your environment or in ~/.claude/settings.json."
            layer.report(["env", name], message)


def _status_line(layer: Layer) -> Iterator[Entry]:
    if config := section(layer, "statusLine"):
        if is_text(command := config.get("command")):
            yield Entry("statusLine", command, f"Run for the status line: {command}")
        else:
            layer.report(["statusLine"], '"statusLine" needs a "command". It is ignored.')


def _plugins(layer: Layer) -> Iterator[Entry]:
    for name, on in section(layer, "enabledPlugins").items():
        yield Entry(
            "enabledPlugins", (name, bool(on)), f"Turn {'on' if on else 'off'} the plugin {dump(name)}"
        )


def _servers(layer: Layer) -> Iterator[Entry]:
    for name, config in section(layer, "mcpServers").items():
        if fault := _server_fault(config):
            layer.report(["mcpServers", name], f"The MCP server {name!r} is skipped: {fault}.")
        else:
            wish = f"Start the MCP server {dump(name)}: {dump(config)}"
            yield Entry("mcpServers", McpServer(name, config, layer.origin), wish)


def _server_fault(config: Any) -> str | None:
    if not isinstance(config, dict):
        return "it must be an object"
    kind = config.get("type") or ("stdio" if "command" in config or "url" not in config else "http")
    if kind not in ("stdio", "http", "streamable-http", "sse"):
        return f"its type must be stdio, http or sse, not {dump(kind)[:60]}"
    needed = "command" if kind == "stdio" else "url"
    if not is_text(config.get(needed)):
        return f'it needs a "{needed}"'
    for key, shape, name in (
        ("args", list, "a list"),
        ("env", dict, "an object"),
        ("headers", dict, "an object"),
    ):
        if not isinstance(config.get(key) or shape(), shape):
            return f'"{key}" must be {name}'
    return None
