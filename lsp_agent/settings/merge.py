"""Merges the layers into one `Settings`, holding back what a project may not set without trust."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from lsp_agent.settings.harmless import STRICTNESS
from lsp_agent.settings.http_hooks import HOOK_URLS, HOOK_VARIABLES
from lsp_agent.settings.in_force import Checked, InForce
from lsp_agent.settings.layers import MAX_PROBLEMS, Layer
from lsp_agent.settings.preferences import preferences
from lsp_agent.settings.sandbox_rules import sandbox_rules
from lsp_agent.settings.server_policy import ServerPolicy
from lsp_agent.settings.shapes import Entry
from lsp_agent.settings.values import (
    ModelRules,
    Origin,
    PluginRules,
    Problem,
    RuleEntry,
    RuleKind,
    SandboxRules,
    Settings,
    SignIn,
    WorktreeRules,
)
from lsp_agent.settings.variables import ignored_variables, model_variables
from lsp_agent.settings.worktrees import BASE_REF, LINKED, Mirror
from lsp_agent.system.paths import trusted_path

_BLOCK_READS = "permissions.blockReadsOutsideWorkingDirectories"
_STANDARD_WINDOW = 200_000


def merge(
    root: Path,
    layers: Sequence[Checked],
    trusted: Callable[[Layer, Entry], bool],
    allow_from_flags: bool,
    only_managed_servers: bool = False,
    mirror: Mirror | None = None,
) -> tuple[Settings, list[str]]:
    """`layers` come strongest first. Returns the settings, and the wishes that wait for trust."""
    values = InForce(layers, trusted, allow_from_flags)
    first = values.first

    def folder(text: str) -> Path:
        # Unlike Path.expanduser, this leaves an unknown `~name` alone instead of raising.
        return Path(os.path.realpath(trusted_path(os.path.expanduser(text), root)))  # noqa: PTH111

    hooks = [hook for layer, hook in values.found("hooks") if values.runs_hooks_of(layer)]
    blocks = tuple(block for layer, _ in layers for block in layer.blocks)
    policy = ServerPolicy(root, values, only_managed_servers, any(b.what == "servers" for b in blocks))
    servers = policy.servers()
    waiting = [entry for entry in values.waiting if entry.key != "mcpServers" or policy.admits(entry.value)]
    sandbox = sandbox_rules(values, root, mirror)
    stand_ins = list(_stand_ins(values, sandbox))
    problems = [problem for layer, _ in layers for problem in layer.problems]
    problems += [each for layer, _ in layers if values.runs_hooks_of(layer) for each in layer.hook_problems]
    model_env = model_variables(values.found("modelEnv"))
    problems += islice(ignored_variables(values.found("ignoredModelEnv"), model_env), MAX_PROBLEMS)
    problems += [*policy.problems, *(problem for _, problem in stand_ins)]
    mode = max(_strongest_and_flag(values, "permissions.defaultMode") or ["default"], key=STRICTNESS.index)
    bypass_disabled = bool(first("permissions.disableBypassPermissionsMode"))
    if mode == "bypassPermissions" and bypass_disabled:
        problems.append(Problem(None, 1, "disableBypassPermissionsMode is set, so the default mode is used."))
        mode = "default"
    auto_disabled = bool(first("disableAutoMode") or first("permissions.disableAutoMode"))
    if mode == "auto" and auto_disabled:
        problems.append(Problem(None, 1, "disableAutoMode is set, so the default mode is used."))
        mode = "default"
    memory_folder, window = first("autoMemoryDirectory"), first("contextWindow")
    settings = Settings(
        model=min(
            _strongest_and_flag(values, "model"), key=lambda name: not name.startswith("local:"), default=None
        ),
        models=_model_rules(values),
        sign_in=_sign_in(values),
        effort=first("effortLevel"),
        context_window=min(window, _STANDARD_WINDOW) if window and first("noLongContext") else window,
        max_turns=min(values.all("maxTurns"), default=None),
        max_parallel_calls=min(values.all("maxParallelCalls"), default=None),
        mentions=not first("noMentions"),
        background_subagents=not first("noBackgroundSubagents"),
        agent=first("agent"),
        agent_flag=first("agent")
        if any(each.scope == "flags" for each, _ in values.found("agent"))
        else None,
        max_budget_usd=min(_strongest_and_flag(values, "maxBudgetUsd"), default=None),
        default_mode=mode,
        auto_disabled=auto_disabled,
        bypass_disabled=bypass_disabled,
        auto_memory="off"
        if not first("autoMemoryEnabled", True)
        else "ask"
        if first("autoMemoryAsk")
        else "on",
        auto_memory_directory=folder(memory_folder) if memory_folder else None,
        claude_md_excludes=tuple(values.all("claudeMdExcludes")),
        project_md_excludes=tuple(values.all("projectMdExcludes")),
        managed_instructions=tuple((layer.origin, text) for layer, text in values.found("claudeMd")),
        continue_last_conversation=first("continueLastConversation", False),
        download_tokenizer=first("downloadTokenizer", True),
        cache_ttl=first("cacheTtl"),
        instruction_line_limit=first("instructionLineLimit", Settings.instruction_line_limit),
        added_instructions=first("addedInstructions", False),
        preferences=preferences(values.by_name),
        additional_directories=tuple(
            dict.fromkeys(map(folder, values.all("permissions.additionalDirectories")))
        ),
        rules=(
            *values.all("deny"),
            *(rule for rules, _ in stand_ins for rule in rules),
            *values.all("ask"),
            *values.all("allow"),
        ),
        rules_lost=tuple(layer.origin.label for layer, _ in layers if layer.rules_lost),
        only_managed_rules=first("allowManagedPermissionRulesOnly", False),
        reads_stay_inside=any(values.all(_BLOCK_READS)),
        writes_stay_inside=any(values.all("permissions.blockWritesOutsideWorkingDirectories")),
        never_asks=any(values.all("permissions.denyInsteadOfPrompting")),
        blocks=blocks,
        hooks=tuple(dict.fromkeys(hooks)),
        untrusted_guards=tuple(
            entry.value for entry in waiting if entry.key == "hooks" and entry.value.can_refuse
        ),
        hook_urls=_joined(values, HOOK_URLS),
        hook_variables=_joined(values, HOOK_VARIABLES),
        only_managed_hooks=values.only_managed_hooks or first("disableAllHooks", False),
        only_built_in=frozenset(filter(values.is_locked, ("skills", "agents"))),
        skill_overrides=values.by_name("skillOverrides"),
        skill_commands=not any(values.all("disableSkillShellExecution")),
        plugins=_plugin_rules(values, layers, trusted),
        worktree=WorktreeRules(first(BASE_REF), tuple(dict.fromkeys(values.all(LINKED)))),
        sandbox=sandbox,
        mcp_servers=servers,
        server_refusal=policy.refusal,
        untrusted_mcp_servers=tuple(
            entry.value.name
            for entry in waiting
            if entry.key == "mcpServers" and all(entry.value.name != server.name for server in servers)
        ),
        bare_server_env=first("bareServerEnv", False),
        mcp_flag_refused=policy.refuses_flag,
        status_line=None if first("disableAllHooks") else first("statusLine"),
        env=values.by_name("env"),
        model_env=model_env,
        managed_model_env=dict(
            pair for layer, pair in reversed(values.found("modelEnv")) if layer.scope != "user"
        ),
        ignored_model_env=values.by_name("ignoredModelEnv"),
        problems=tuple(problems),
    )
    return settings, [entry.wish for entry in waiting]


def _strongest_and_flag(values: InForce, key: str) -> list[Any]:
    """The strongest value, and a flag's beneath a managed one: the stricter of the two must hold."""
    flagged = [value for layer, value in values.found(key) if layer.scope == "flags"]
    return values.all(key)[:1] + flagged[:1]


def _joined(values: InForce, key: str) -> tuple[str, ...] | None:
    return tuple(dict.fromkeys(chain(*values.all(key)))) if values.all(key) else None


def _model_rules(values: InForce) -> ModelRules:
    return ModelRules(
        available=_joined(values, "availableModels"),
        exact="exact" in values.all("availableModelsMatch"),
        denied=_joined(values, "deniedModels") or (),
        providers=_joined(values, "allowedProviders"),
        overrides=values.by_name("modelOverrides"),
        locked_effort=values.first("lockedEffortLevel"),
        effort_limits=(
            *(("", limit) for limit in values.all("maxEffortLevel")),
            *values.all("modelSettings"),
        ),
        prices=values.by_name("modelPricing"),
        price_factor=values.first("modelPricing.multiplier", 1),
        fallbacks=values.first("fallbackModel", ()),
        falls_back_on_refusal=values.first("switchModelsOnFlag", True),
        long_context=not values.first("noLongContext"),
    )


def _sign_in(values: InForce) -> SignIn:
    if not (commands := values.by_name("signIn")):
        return SignIn()
    own = [pair for layer, pair in values.found("env") if layer.is_own]
    home = next((layer for layer, (key, _) in values.found("signIn") if key == "apiKeyHelper"), None)
    beside = dict(pair for layer, pair in values.found("modelEnv") if layer is home)
    address = beside.get("ANTHROPIC_BASE_URL", "").strip()
    return SignIn(commands, dict(reversed(own)), address, tuple(map(str.strip, beside.values())))


def _plugin_rules(
    values: InForce, layers: Sequence[Checked], trusted: Callable[[Layer, Entry], bool]
) -> PluginRules:
    only = None
    if any(values.managed("disableAllHooks")):
        only = frozenset[str]()
    elif values.first("disableAllHooks") or values.first("allowManagedHooksOnly"):
        only = frozenset(name for name, on in values.managed("enabledPlugins") if on)
    own = frozenset(
        entry.value[0]
        for layer, entries in layers
        for entry in entries
        if entry.key == "enabledPlugins" and entry.value[1]
        if not layer.from_project or trusted(layer, entry)
    )
    allowlists = values.all("strictKnownMarketplaces")
    return PluginRules(
        chosen=values.by_name("enabledPlugins"),
        own=own,
        only=only,
        managed=frozenset(name for name, _ in values.managed("enabledPlugins")),
        allowed_markets=tuple(chain(*allowlists)) if allowlists else None,
        blocked_markets=tuple(chain(*values.all("blockedMarketplaces"))),
        command_sources=not values.first(
            "disableCommandPluginSources", values.first("allowManagedHooksOnly")
        ),
        sideloading=not values.first("disableSideloadFlags"),
        options=values.by_name("pluginConfigs"),
    )


def _stand_ins(values: InForce, sandbox: SandboxRules) -> Iterator[tuple[list[RuleEntry], Problem]]:
    """Rules in place of each guard that we do not have, with what to tell the user."""

    def instead(
        key: str, kind: RuleKind, tools: Sequence[str], text: str, written: str = ""
    ) -> tuple[list[RuleEntry], Problem]:
        layer, written = next(layer for layer, value in values.found(key) if value), written or key
        origin = Origin(f"for {written} in {layer.origin.label}", layer.origin.path)
        problem = layer.problem(written.split("."), text, valid=True)
        return [RuleEntry(kind, tool, origin) for tool in tools], problem

    if values.all(key := "sandbox.network.covers"):
        kind: RuleKind = "deny" if sandbox.only_listed_hosts else "ask"
        effect = "they are denied" if kind == "deny" else "they always ask"
        text = f"The sandbox does not cover WebFetch or WebSearch, so {effect}."
        yield instead(key, kind, ["WebFetch", "WebSearch"], text)
    if name := values.first("commandLimit"):
        text = f"{name} is not applied to commands, so every command asks first."
        yield instead("commandLimit", "ask", ["Bash"], text, f"env.{name}")
    if any(values.all(_BLOCK_READS)):
        text = "A command could read outside the workspace, so every command asks first."
        yield instead(_BLOCK_READS, "ask", ["Bash"], text)
