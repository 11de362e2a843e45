"""Checks a layer's keys and splits them into entries, the units that merge and that trust is given to."""

import re
from collections.abc import Callable, Iterator
from typing import Any, get_args

from lsp_agent.settings.guards import EVERY_TOOL_ASKS, malformed, report_unsupported, unknown_keys
from lsp_agent.settings.hooks import hook_entries
from lsp_agent.settings.http_hooks import HTTP_HOOK_KEYS, http_hook_entries
from lsp_agent.settings.keys import RESTRICTIONS, value_at
from lsp_agent.settings.layers import Layer
from lsp_agent.settings.limiting_variables import limit_entries
from lsp_agent.settings.models import MODEL_KEYS, model_entries
from lsp_agent.settings.plugins import PLUGIN_KEYS, plugin_entries
from lsp_agent.settings.preferences import PREFERENCE_KEYS, preference_entries
from lsp_agent.settings.sandbox import sandbox_entries
from lsp_agent.settings.servers import SERVER_KEYS, server_entries
from lsp_agent.settings.shapes import Entry, dump, is_positive, is_text, items, list_wish, section
from lsp_agent.settings.values import EFFORTS, ModeName, RuleEntry, RuleKind
from lsp_agent.settings.variables import env_entries
from lsp_agent.settings.worktrees import worktree_entries


def _one_of(*choices: str) -> tuple[Callable[[Any], bool], str]:
    return (lambda value: value in choices), "one of " + ", ".join(choices)


_TEXT = (is_text, "text")
_SWITCH = (lambda value: isinstance(value, bool), "true or false, without quotes")
_COUNT = (lambda value: isinstance(value, int) and is_positive(value), "a whole number above 0")
SCALARS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "model": _TEXT,
    "availableModelsMatch": _one_of("prefix", "exact"),
    "effortLevel": _one_of(*EFFORTS),
    "maxEffortLevel": _one_of(*EFFORTS),
    "lockedEffortLevel": _one_of(*EFFORTS),
    "switchModelsOnFlag": _SWITCH,
    "contextWindow": _COUNT,
    "maxBudgetUsd": (is_positive, "a number above 0"),
    "autoMemoryEnabled": _SWITCH,
    "autoMemoryAsk": _SWITCH,
    "autoMemoryDirectory": _TEXT,
    "continueLastConversation": _SWITCH,
    "downloadTokenizer": _SWITCH,
    "cacheTtl": _one_of("5m", "1h"),
    "promptCacheTtl": _one_of("5m", "1h"),
    "autoCompactWindow": _COUNT,
    "instructionLineLimit": _COUNT,
    "disableAllHooks": _SWITCH,
    "allowManagedHooksOnly": _SWITCH,
    "allowManagedPermissionRulesOnly": _SWITCH,
    "allowManagedMcpServersOnly": _SWITCH,
    "disableSideloadFlags": _SWITCH,
    "disableSkillShellExecution": _SWITCH,
    "agent": _TEXT,
    "claudeMd": _TEXT,
    "permissions.blockReadsOutsideWorkingDirectories": _SWITCH,
    "permissions.blockWritesOutsideWorkingDirectories": _SWITCH,
    "permissions.denyInsteadOfPrompting": _SWITCH,
    "permissions.defaultMode": _one_of(*get_args(ModeName)),
    "disableAutoMode": _one_of("disable"),
    "permissions.disableAutoMode": _one_of("disable"),
    "permissions.disableBypassPermissionsMode": _one_of("disable"),
}
_OUR_NAMES = {"promptCacheTtl": "cacheTtl", "autoCompactWindow": "contextWindow"}
_LISTS = (
    "claudeMdExcludes",
    "disabledMcpjsonServers",
    "disabledMcpServers",
    "permissions.additionalDirectories",
)
_RULE_KEYS = (
    "permissions",
    "permissions.allow",
    "permissions.ask",
    "permissions.deny",
    "allow",
    "ask",
    "deny",
)
_OLD_RULE_KEYS = {"disallowedTools": "{}", "ignorePatterns": "Read({})"}
HONOURED = (
    *SCALARS,
    *_LISTS,
    *_RULE_KEYS,
    *_OLD_RULE_KEYS,
    *MODEL_KEYS,
    *SERVER_KEYS,
    *PLUGIN_KEYS,
    *PREFERENCE_KEYS,
    *HTTP_HOOK_KEYS,
    *("env", "statusLine", "hooks", "worktree"),
)
_LOOSE_MODE = re.compile("accept|allow|auto|bypass", re.IGNORECASE)  # Misspelt, and plainly no restriction.
_SURFACES = ("skills", "agents", "hooks", "mcp")
_SKILL_STATES = ("on", "name-only", "user-invocable-only", "off")


def entries_of(layer: Layer) -> list[Entry]:
    """What the layer sets. What is malformed is reported on the layer, and never lifts a restriction."""
    if not isinstance(layer.data.get("permissions") or {}, dict):
        layer.rules_lost = True
        message = '"permissions" must be an object, with lists named allow, ask and deny.'
        layer.report(["permissions"], f"{message} {EVERY_TOOL_ASKS}")
    entries = [
        *unknown_keys(layer, HONOURED),
        *limit_entries(layer),  # A variable is stronger than a key of its file.
        *_scalars(layer),
        *_lists(layer),
        *_rules(layer),
        *env_entries(layer),
        *_status_line(layer),
        *hook_entries(layer),
        *http_hook_entries(layer),
        *plugin_entries(layer),
        *server_entries(layer),
        *model_entries(layer),
        *sandbox_entries(layer),
        *_skill_limits(layer),
        *worktree_entries(layer),
        *preference_entries(layer),
    ]
    report_unsupported(layer)
    return entries


def _scalars(layer: Layer) -> Iterator[Entry]:
    for key, (is_valid, expected) in SCALARS.items():
        value = value_at(layer.data, key)
        if isinstance(value, str):
            value = value.strip()
        elif isinstance(value, float) and value.is_integer():
            value = int(value)
        if key == "permissions.defaultMode" and value == "manual":
            value = "default"
        elif value in ("true", "false") and is_valid(value == "true"):
            layer.report(key.split("."), f'"{key}" must be {expected}. It is read as {value}.')
            value = value == "true"
        if value is None or value == "":
            continue
        if is_valid(value):
            yield Entry(_OUR_NAMES.get(key, key), value, f"Set {key} to {dump(value)}")
        elif key == "permissions.defaultMode" and _LOOSE_MODE.match(str(value)):
            layer.report(
                key.split("."), f'"{key}" must be {expected}, not {dump(value)[:60]}. It is ignored.'
            )
        elif key not in RESTRICTIONS or value not in RESTRICTIONS[key].off:
            yield from malformed(layer, key, f"{expected}, not {dump(value)[:60]}")


def _lists(layer: Layer) -> Iterator[Entry]:
    for key in _LISTS:
        for place, value in items(value_at(layer.data, key), key.split(".")):
            if is_text(value):
                yield Entry(key, value, list_wish(key, value))
            elif value not in (None, ""):
                yield from malformed(layer, key, "a list of strings", place)


def _rules(layer: Layer) -> Iterator[Entry]:
    for kind in get_args(RuleKind):
        found = list(items(value_at(layer.data, f"permissions.{kind}"), ["permissions", kind]))
        if kind in layer.data:
            layer.report([kind], f'"{kind}" belongs inside "permissions".')
            if kind != "allow":
                found += items(layer.data[kind], [kind])
        for key, form in _OLD_RULE_KEYS.items() if kind == "deny" else ():
            old = items(layer.data.get(key), [key])
            found += [(place, form.format(text) if is_text(text) else text) for place, text in old]
        for keys, text in found:
            if isinstance(text, str):
                if text.strip():
                    yield Entry(kind, RuleEntry(kind, text.strip(), layer.origin), f"Allow {text.strip()}")
            else:
                lost = kind != "allow" and text is not None
                message = f'A rule must be a string, such as "Bash(npm test)", not {dump(text)[:60]}.'
                layer.report(keys, f"{message} {EVERY_TOOL_ASKS}" if lost else message)
                layer.rules_lost |= lost


def _status_line(layer: Layer) -> Iterator[Entry]:
    if config := section(layer, "statusLine"):
        if is_text(command := config.get("command")):
            yield Entry("statusLine", command, f"Run for the status line: {command}")
        else:
            layer.report(["statusLine"], '"statusLine" needs a "command". It is ignored.')


def _skill_limits(layer: Layer) -> Iterator[Entry]:
    key = "strictPluginOnlyCustomization"
    locked = layer.data.get(key)
    for place, surface in items("all" if locked is True else locked or None, [key]):
        if surface in (*_SURFACES, "all"):
            yield Entry(key, surface, "")
        else:
            yield from malformed(layer, key, f"true, or a list of {', '.join(_SURFACES)}", place)
    states = layer.data.get("skillOverrides") or {}
    if not isinstance(states, dict):
        yield from malformed(layer, "skillOverrides", "an object")
        return
    for name, state in states.items():
        if state not in _SKILL_STATES:
            message = f"A skill's state must be one of {', '.join(_SKILL_STATES)}. This one is off."
            layer.report(["skillOverrides", name], message)
            state = "off"
        yield Entry("skillOverrides", (name, state), f"Set the skill {dump(name)} to {state}")
