"""What a project's own settings may set before the user trusts it."""

import re
from collections.abc import Mapping
from typing import Any

from lsp_agent.settings.sandbox import is_harmless_to_sandbox
from lsp_agent.settings.shapes import Entry
from lsp_agent.settings.values import EFFORTS

_ALWAYS = {
    "ask",
    "deny",
    "availableModelsMatch",
    "deniedModels",
    "maxEffortLevel",
    "modelSettings",
    "continueLastConversation",
    "cacheTtl",
    "preference",
    "instructionLineLimit",
    "deniedMcpServers",
    "disabledMcpServers",
    "disabledMcpjsonServers",
    "ignoredModelEnv",
    "disableSkillShellExecution",
    "commandLimit",
    "noMentions",
    "noBackgroundSubagents",
    "noLongContext",
    "bareServerEnv",
    "maxTurns",
    "maxParallelCalls",
    "worktree.baseRef",
    "disableAutoMode",
    "permissions.disableAutoMode",
    "permissions.disableBypassPermissionsMode",
    "permissions.blockReadsOutsideWorkingDirectories",
    "permissions.blockWritesOutsideWorkingDirectories",
    "permissions.denyInsteadOfPrompting",
}
STRICTNESS = ("bypassPermissions", "auto", "acceptEdits", "default", "dontAsk", "plan")


def names_a_place(model: str) -> bool:
    """Whether the name also says where the model runs: on this machine, or in a cloud's account or region."""
    return bool(re.search(r"^\s*(local|arn):|anthropic\.", model, re.IGNORECASE))


def is_harmless(entry: Entry, own: Mapping[str, Any]) -> bool:
    """Whether the entry gives a project no more than the user's `own` settings already do."""
    key, value = entry.key, entry.value
    if key.partition(".")[0] == "sandbox":
        return is_harmless_to_sandbox(entry, own)
    match key:
        case "model":
            return value == own.get(key) or not any(map(names_a_place, (value, own.get(key, ""))))
        case "agent":
            return bool(value == own.get(key, value))
        case "maxBudgetUsd" | "contextWindow":
            return bool(value <= own.get(key, value))
        case "effortLevel":
            return EFFORTS.index(value) <= EFFORTS.index(own.get(key, value))
        case "availableModels" | "allowedMcpServers" | "allowedHttpHookUrls" | "httpHookAllowedEnvVars":
            return key not in own  # These lists merge, so a second one allows more.
        case "permissions.defaultMode":
            return STRICTNESS.index(value) >= STRICTNESS.index(own.get(key, "default"))
        case "autoMemoryEnabled" | "downloadTokenizer" | "switchModelsOnFlag":
            return not value or own.get(key, True)
        case "autoMemoryAsk":
            return bool(value or not own.get(key))
        case "hooks":
            return bool(value.fault)  # It runs nothing, and can only hold things up.
        case "enabledPlugins":
            return bool(value[1])  # Its hooks wait for trust. Switching one off would switch off its guards.
        case "skillOverrides":
            return value[1] == "off" or key not in own
        case "disableAllHooks":
            return bool(value == own.get(key, False))
    return key in _ALWAYS
