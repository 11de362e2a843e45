"""Claude Code's environment variables that restrict something, from the shell or from an `env` key."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from lsp_agent.settings.layers import EFFECTS, Layer
from lsp_agent.settings.preferences import NO_GIT_STATUS
from lsp_agent.settings.shapes import Entry, list_wish
from lsp_agent.settings.values import EFFORTS, Block, RuleEntry
from lsp_agent.system.switches import is_on

PREFIX = "CLAUDE_CODE_"
_WRITTEN = re.compile(rf"""({PREFIX}\w+)["'”]?\s*[:=]\s*["'“]?([^"'”,}}\n]*)""")

_DENIED = {
    "DISABLE_WEB_FETCH": "WebFetch",
    "DISABLE_BACKGROUND_TASKS": "Bash(run_in_background:true)",
    "DISABLE_EXPLORE_PLAN_AGENTS": "Agent(Explore)",
}
_NO_MEMORY = Entry("autoMemoryEnabled", False, "")
_SWITCHES = {
    "DISABLE_AUTO_MEMORY": [_NO_MEMORY],
    "DISABLE_CLAUDE_MDS": [_NO_MEMORY, Entry("claudeMdExcludes", "**", list_wish("claudeMdExcludes", "**"))],
    "DISABLE_GIT_INSTRUCTIONS": [NO_GIT_STATUS],
    "ADDITIONAL_DIRECTORIES_CLAUDE_MD": [
        Entry("addedInstructions", True, "Load CLAUDE.md from added folders")
    ],
    "DISABLE_ATTACHMENTS": [Entry("noMentions", True, "")],
    "DISABLE_BACKGROUND_TASKS": [Entry("noBackgroundSubagents", True, "")],
    "DISABLE_1M_CONTEXT": [Entry("noLongContext", True, "")],
    "DISABLE_NONESSENTIAL_TRAFFIC": [Entry("downloadTokenizer", False, "")],
    "DISABLE_REFUSAL_FALLBACK": [Entry("switchModelsOnFlag", False, "")],
    "MCP_ALLOWLIST_ENV": [Entry("bareServerEnv", True, "")],
}
_COUNTS = {
    "MAX_TURNS": "maxTurns",
    "MAX_TOOL_USE_CONCURRENCY": "maxParallelCalls",
    "MAX_CONCURRENT_SUBAGENTS": "maxParallelCalls",
}
_ON_COMMANDS = ("SHELL_PREFIX", "SCRIPT_CAPS", "TOOL_MEMORY_LIMIT")
_MODES = ("SAFE_MODE", "SIMPLE", "RESTRICTED")
# They are about Claude Code's look, its tuning, or features that do not exist here.
_HARMLESS = re.compile(
    r"""DISABLE_(ADAPTIVE_THINKING|ADMIN_ENV_UNION|ADVISOR_TOOL|AGENT_VIEW|ALTERNATE_SCREEN|ARTIFACT
    |BEDROCK_\w+|BG_\w+|BUNDLED_SKILLS|CRON|EXPERIMENTAL_BETAS|FAST_MODE|FEEDBACK_SURVEY|FILE_CHECKPOINTING
    |LEGACY_MODEL_REMAP|MOUSE\w*|MTLS_\w+|NONSTREAMING_FALLBACK|NOTIFICATION_\w+
    |OFFICIAL_MARKETPLACE_\w+|PERMISSION_PROMPT_NOTIFY_HOOKS|POLICY_SKILLS|TERMINAL_TITLE|THINKING
    |UNKNOWN_MODEL_\w+|VIRTUAL_SCROLL|WORKFLOWS)
    |MAX_(CONTEXT_TOKENS|OUTPUT_TOKENS|RETRIES|SUBAGENT_SPAWN_DEPTH|(SUBAGENTS|WEB_SEARCHES)_PER_SESSION)""",
    re.VERBOSE,
)


def limit_entries(layer: Layer) -> Iterator[Entry]:
    env = layer.data.get("env")
    variables: Mapping[str, object] = env if isinstance(env, dict) else {}
    if layer.broken:
        variables = {**variables, **dict(_WRITTEN.findall(layer.plain))}
    for name, value in variables.items():
        if name.startswith(PREFIX) and value is not None:
            yield from _entries(layer, name, str(value).strip())


def _entries(layer: Layer, name: str, value: str) -> Iterator[Entry]:
    short, place = name.removeprefix(PREFIX), ["env", name]
    if short in _COUNTS and value:
        if re.fullmatch(r"[1-9][0-9]{0,8}", value):
            yield Entry(_COUNTS[short], int(value), "")
        else:
            layer.block("model", place, f"{name} must be a whole number above 0.")
    elif short == "EFFORT_LEVEL" and value.lower() in EFFORTS:
        yield Entry("effortLevel", value.lower(), f'Set effortLevel to "{value.lower()}"')
    elif not is_on(value):
        return
    elif short in _SWITCHES or short in _DENIED:
        yield from _SWITCHES.get(short, ())
        origin = replace(layer.origin, label=f"{name} in {layer.origin.label}")
        if rule := _DENIED.get(short):
            yield Entry("deny", RuleEntry("deny", rule, origin), "")
    elif short in _ON_COMMANDS:
        yield Entry("commandLimit", name, "")
    elif short in _MODES:
        message = f"{name} asks for a mode that lsp-agent does not have, so {EFFECTS['model']}. Unset it."
        layer.blocks.append(Block("model", str(layer.problem(place, message))))
    elif short == "SKIP_PROMPT_HISTORY":
        message = f"{name} is set, but conversations are always stored, so {EFFECTS['prompts']}. Unset it."
        layer.blocks.append(Block("prompts", str(layer.problem(place, message))))
    elif short.startswith(("DISABLE_", "MAX_")) and not _HARMLESS.fullmatch(short):
        layer.report(place, f"{name} is not a variable that lsp-agent knows. It is ignored.", valid=True)
