"""Claude Code's settings keys: those that are harmless to ignore, and those that restrict something."""

import re
from dataclasses import dataclass
from typing import Any

from lsp_agent.settings.values import Blocked


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LOOK_AND_FEEL = """
    askUserQuestionTimeout autoScrollEnabled awaySummaryEnabled axScreenReader companyAnnouncements
    defaultView dialogExpiry diffTool editorMode emojiCompletionEnabled externalEditorContext feedbackDrafts
    feedbackSurveyRate feedbackSurveyState fileSuggestion footerLinksRegexes keybindingFlavor maxProseWidth
    modelPicker permissionExplainerEnabled preferredNotifChannel prefersReducedMotion promptSuggestionEnabled
    prUrlTemplate respectGitignore showClearContextOnPlanAccept showMessageTimestamps showThinkingSummaries
    showTurnDuration skipAutoPermissionPrompt skipDangerousModePermissionPrompt spellcheck spinnerTipsEnabled
    spinnerTipsOverride spinnerVerbs subagentStatusLine syntaxHighlightingDisabled terminalProgressBarEnabled
    terminalTitleFromRename theme timeFormat timeZone tui verbose viewMode vimInsertModeRemaps voice
    voiceEnabled wheelScrollAccelerationEnabled
"""
_PREFERENCES = """
    advisorModel alwaysThinkingEnabled autoCompactEnabled autoContinueAtUsageLimit autoDreamEnabled
    bashEditDiffEnabled bashOutputMaxChars defaultShell fastMode fastModePerSessionOptIn
    fileCheckpointingEnabled idleCompaction plansDirectory precomputeCompactionEnabled
    skillListingBudgetFraction skillListingMaxDescChars subagentPromptCacheTtl
    taskOutputMaxChars todoFeatureEnabled ultracode
"""
# These only allow more, or Claude Code does not read them from files either.
_NO_LIMITS = """
    enableAllProjectMcpServers enabledMcpjsonServers enabledMcpServers skipWebFetchPreflight
    permissions.blockReadsExemptPaths permissions.webFetchAllowRulesSkipAsk
    permissions.workingDirectoriesAsGiven permissions.workingDirectoriesExclude
"""
# What these switch on or off does not exist here: marketplaces, the classifier, other apps, updates, teams.
_OTHER_FEATURES = """
    additionalMarketplaces agentPushNotifEnabled allowAllClaudeAiMcps allowClaudeInChromeWithManagedMcp
    allowedChannelPlugins allowNestedModelAccessUnderForceLogin
    appendPlugins attributionProject attributionProjectPolicy autoConnectIde autoInstallIdeExtension autoMode
    autoUpdaterStatus autoUpdates autoUpdatesChannel autoUploadSessions
    browserExternalPageTools channelsEnabled crossSessionInbound daemonColdStart desktopMcpServersListScope
    desktopSessionCleanupPeriodDays disableAgentView disableArtifact
    disableBrowserExternalNavigation disableBundledSkills disableClaudeAiConnectors
    disableDeepLinkRegistration disableMobileSimulatorTools disableRemoteControl
    disableReplyCheck disableWindowsBashCommandSplit disableWorkflows downloadsMirrorUrl enableArtifact
    enableWorkflows extraKnownMarketplaces gatewayInternalNetworks
    inputNeededNotifEnabled isolatePeerMachines managedSourcesBehavior minimumVersion otelHeadersHelper
    parentSettingsBehavior pluginRedirects
    pluginSuggestionMarketplaces pluginTrustMessage prependPlugins processWrapper remote
    remoteControlAtStartup requiredMaximumVersion requiredMinimumVersion skippedMarketplaces skippedPlugins
    sshConfigs sshHostAllowlist sshHostCommands syncClaudeAiPlugins
    syncClaudeAiSkills teammateDefaultModel teammateMode useAutoModeDuringPlan workflowKeywordTriggerEnabled
    workflowSizeGuideline
"""
# Stricter here whatever they say: the default model obeys `availableModels` too.
_ALREADY_SO = "enforceAvailableModels"
_REMARKS = "comment comments description name notes version"
WITHOUT_EFFECT = _names(f"{_LOOK_AND_FEEL} {_PREFERENCES} {_NO_LIMITS} {_OTHER_FEATURES}")
HARMLESS = WITHOUT_EFFECT | _names(f"{_ALREADY_SO} {_REMARKS}")
# The common ones of its variables that only reach commands here.
VARIABLES_WITHOUT_EFFECT = re.compile(
    r"MAX_THINKING_TOKENS|DISABLE_(AUTO_)?COMPACT|CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"
    r"|BASH_MAX_OUTPUT_LENGTH|CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR"
    r"|CLAUDE_CODE_(ENABLE_TELEMETRY|EXPERIMENTAL_AGENT_TEAMS|FORK_SUBAGENT|AUTO_COMPACT_WINDOW|SHELL)"
)

# Commands that Claude Code runs to sign in and we do not, with what to do instead.
SIGN_IN_COMMANDS = {
    "customHeadersHelper": "Set ANTHROPIC_CUSTOM_HEADERS yourself.",
    "proxyAuthHelper": "Put the credentials in the proxy's address.",
}


@dataclass(frozen=True)
class Restriction:
    """What happens when a key's value cannot be read: `strict` stands in for it, or something is blocked."""

    off: tuple[Any, ...] = ()  # The values that restrict nothing.
    strict: Any = None
    blocks: Blocked | None = None
    managed_only: bool = False


_SWITCH = Restriction((False,), True)
_MANAGED_SWITCH = Restriction((False,), True, managed_only=True)
_DISABLE = Restriction((False,), "disable")
_ON_MODELS = Restriction(blocks="model")
_ON_SERVERS = Restriction(([],), blocks="servers")
_ON_SIGN_IN = Restriction((False,), blocks="remote", managed_only=True)

RESTRICTIONS = {
    "maxBudgetUsd": _ON_MODELS,
    "availableModels": _ON_MODELS,
    "availableModelsMatch": Restriction(("prefix",), "exact"),
    "deniedModels": Restriction(([],), blocks="model"),
    "modelOverrides": Restriction(({},), blocks="remote"),
    "allowedProviders": Restriction(blocks="model", managed_only=True),
    "switchModelsOnFlag": Restriction((True,), False),
    "maxEffortLevel": Restriction(("max",), "low"),
    "lockedEffortLevel": Restriction(blocks="model", managed_only=True),
    "autoMemoryEnabled": Restriction((True,), False),
    "autoMemoryAsk": _SWITCH,
    "downloadTokenizer": Restriction((True,), False),
    # Hooks may be guards, so neither value is safe to assume.
    "disableAllHooks": Restriction((False,), True, "model"),
    "allowedHttpHookUrls": Restriction(strict=()),
    "httpHookAllowedEnvVars": Restriction(strict=()),
    "disableSkillShellExecution": _SWITCH,
    "skillOverrides": Restriction(({},), ("*", "off")),
    "allowManagedHooksOnly": _MANAGED_SWITCH,
    "allowManagedPermissionRulesOnly": _MANAGED_SWITCH,
    "allowManagedMcpServersOnly": _MANAGED_SWITCH,
    "disableSideloadFlags": _MANAGED_SWITCH,
    "strictPluginOnlyCustomization": Restriction((False, []), "all", managed_only=True),
    "allowedMcpServers": Restriction(blocks="servers"),
    "deniedMcpServers": _ON_SERVERS,
    "disabledMcpServers": _ON_SERVERS,
    "disabledMcpjsonServers": _ON_SERVERS,
    "sandbox": Restriction((False, {}), True),
    "agent": Restriction(strict="unknown"),
    "forceLoginMethod": _ON_SIGN_IN,
    "forceLoginOrgUUID": _ON_SIGN_IN,
    "forceLoginGatewayUrl": _ON_SIGN_IN,
    "inferenceIdpOidc": _ON_SIGN_IN,
    "policyHelper": Restriction(blocks="model", managed_only=True),
    "forceRemoteSettingsRefresh": Restriction((False,), blocks="model", managed_only=True),
    "permissions.defaultMode": Restriction(("acceptEdits", "auto", "bypassPermissions"), "plan"),
    "disableAutoMode": _DISABLE,
    "permissions.disableAutoMode": _DISABLE,
    "permissions.disableBypassPermissionsMode": _DISABLE,
    "permissions.blockReadsOutsideWorkingDirectories": _SWITCH,
    "permissions.blockWritesOutsideWorkingDirectories": _SWITCH,
    "permissions.denyInsteadOfPrompting": _SWITCH,
}


def value_at(data: Any, key: str) -> Any:
    """A dot leads into an object."""
    for part in key.split("."):
        data = data.get(part) if isinstance(data, dict) else None
    return data


def put(data: dict[str, Any], key: str, value: Any) -> None:
    *outer, last = key.split(".")
    for part in outer:
        data = data.setdefault(part, {})
    data[last] = value


def restricts(key: str, value: Any) -> bool:
    return value not in (None, "", *RESTRICTIONS[key].off)


def restrictions_in(data: dict[str, Any]) -> dict[str, Any]:
    """Only the deny and ask rules of a file's data, and the keys that restrict something."""
    kept: dict[str, Any] = {}
    for key in RESTRICTIONS:
        if restricts(key, value := value_at(data, key)):
            put(kept, key, value)
    for key in ("deny", "ask", "permissions.deny", "permissions.ask", "disallowedTools", "ignorePatterns"):
        if (value := value_at(data, key)) is not None:
            put(kept, key, value)
    if not isinstance(data.get("permissions") or {}, dict):
        kept["permissions"] = data["permissions"]
    return kept
