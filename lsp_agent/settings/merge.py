"""Merges the layers into one `Settings`, holding back what a project may not set without trust."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lsp_agent.settings.layers import Layer
from lsp_agent.settings.shapes import Entry
from lsp_agent.settings.values import Problem, Settings

Checked = tuple[Layer, Sequence[Entry]]

_HARMLESS = {
    "ask",
    "deny",
    "effortLevel",
    "contextWindow",
    "claudeMdExcludes",
    "continueLastConversation",
    "cacheTtl",
    "instructionLineLimit",
    "disabledMcpjsonServers",
    "permissions.disableBypassPermissionsMode",
}
_MANAGED_ONLY = ("allowManagedHooksOnly", "allowManagedPermissionRulesOnly")
_STRICTNESS = ("bypassPermissions", "acceptEdits", "auto", "default", "dontAsk", "plan")


def _is_harmless(entry: Entry, own: dict[str, Any]) -> bool:
    """Whether the entry gives a project no more than the user's `own` settings already do."""
    value = entry.value
    match entry.key:
        case "model":
            return not value.strip().lower().startswith("local:")  # That would download and run something.
        case "maxBudgetUsd":
            return bool(value <= own.get(entry.key, value))
        case "permissions.defaultMode":
            return _STRICTNESS.index(value) >= _STRICTNESS.index(own.get(entry.key, "auto"))
        case "autoMemoryEnabled" | "downloadTokenizer":
            return not value or own.get(entry.key, True)
        case "autoMemoryAsk":
            return bool(value or not own.get(entry.key))
        case "enabledPlugins":
            return bool(value[1])  # Switching one off would switch off its guards.
        case "disableAllHooks":
            return bool(value == own.get(entry.key, False))
    return entry.key in _HARMLESS


def merge(
    root: Path, layers: Sequence[Checked], trusted: Callable[[Layer, Entry], bool], allow_from_flags: bool
) -> tuple[Settings, list[str]]:
    """`layers` come strongest first. Returns the settings, and the wishes that wait for trust."""
    own = {entry.key: entry.value for layer, entries in layers if layer.scope == "user" for entry in entries}
    managed = {e.key: e.value for layer, entries in layers if layer.scope == "managed" for e in entries}
    values: dict[str, list[Any]] = defaultdict(list)
    waiting: list[Entry] = []
    for layer, entries in layers:
        for entry in entries:
            if layer.scope != "managed" and _is_overruled(layer, entry, managed, allow_from_flags):
                continue
            if layer.scope in ("local", "project") and not (
                _is_harmless(entry, own) or trusted(layer, entry)
            ):
                waiting.append(entry)
            else:
                values[entry.key].append(entry.value)

    def first(key: str, default: Any = None) -> Any:
        return values[key][0] if values[key] else default

    def folder(text: str) -> Path:
        # Unlike Path.expanduser, this leaves an unknown `~name` alone instead of raising.
        return Path(os.path.realpath(root / os.path.expanduser(text)))  # noqa: PTH111

    hooks = list(dict.fromkeys(values["hooks"]))
    if first("disableAllHooks"):
        kept = [] if managed.get("disableAllHooks") else [x.origin for x, _ in layers if x.scope == "managed"]
        hooks = [hook for hook in hooks if hook.origin in kept]
    disabled = values["disabledMcpjsonServers"]
    servers = {
        server.name: server
        for server in reversed(values["mcpServers"])
        if not (server.name in disabled and server.origin.path == root / ".mcp.json")
    }
    waiting = [e for e in waiting if not (e.key == "mcpServers" and e.value.name in disabled)]
    problems = [problem for layer, _ in layers for problem in layer.problems]
    mode = first("permissions.defaultMode", "default")
    bypass_disabled = bool(first("permissions.disableBypassPermissionsMode"))
    if mode == "bypassPermissions" and bypass_disabled:
        problems.append(Problem(None, 1, "disableBypassPermissionsMode is set, so the default mode is used."))
        mode = "default"
    memory_folder = first("autoMemoryDirectory")
    settings = Settings(
        model=first("model"),
        effort=first("effortLevel"),
        context_window=first("contextWindow"),
        max_budget_usd=first("maxBudgetUsd"),
        default_mode="default" if mode == "auto" else mode,
        bypass_disabled=bypass_disabled,
        auto_memory="off"
        if not first("autoMemoryEnabled", True)
        else "ask"
        if first("autoMemoryAsk")
        else "on",
        auto_memory_directory=folder(memory_folder) if memory_folder else None,
        claude_md_excludes=tuple(values["claudeMdExcludes"]),
        continue_last_conversation=first("continueLastConversation", False),
        download_tokenizer=first("downloadTokenizer", True),
        cache_ttl=first("cacheTtl"),
        instruction_line_limit=first("instructionLineLimit", Settings.instruction_line_limit),
        additional_directories=tuple(dict.fromkeys(map(folder, values["permissions.additionalDirectories"]))),
        rules=(*values["deny"], *values["ask"], *values["allow"]),
        rules_lost=tuple(layer.origin.label for layer, _ in layers if layer.rules_lost),
        hooks=tuple(hooks),
        enabled_plugins=tuple(name for name, on in dict(reversed(values["enabledPlugins"])).items() if on),
        mcp_servers=tuple(servers[name] for name in sorted(servers)),
        untrusted_mcp_servers=tuple(
            entry.value.name
            for entry in waiting
            if entry.key == "mcpServers" and entry.value.name not in servers
        ),
        status_line=None if first("disableAllHooks") else first("statusLine"),
        env=dict(reversed(values["env"])),
        model_env=dict(reversed(values["modelEnv"])),
        problems=tuple(problems),
    )
    return settings, [entry.wish for entry in waiting]


def _is_overruled(layer: Layer, entry: Entry, managed: dict[str, Any], allow_from_flags: bool) -> bool:
    replaced = allow_from_flags and layer.scope != "flags"
    if entry.key == "permissions.defaultMode":
        return replaced and entry.value in ("acceptEdits", "bypassPermissions")
    if entry.key == "allow":
        return replaced or bool(managed.get("allowManagedPermissionRulesOnly"))
    return entry.key in _MANAGED_ONLY or (entry.key == "hooks" and bool(managed.get("allowManagedHooksOnly")))
