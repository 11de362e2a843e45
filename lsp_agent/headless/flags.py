"""Checks the flags that limit a run. A mistake in one must not give a run without that limit."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path

from lsp_agent.instructions.given_agents import given_agents
from lsp_agent.model.allowed import allowed_version, refusal
from lsp_agent.permissions.rule_set import RuleSet
from lsp_agent.permissions.rules import CLAUDE_CODE_TOOLS, TOOLS, parse_rule
from lsp_agent.settings.entries import entries_of
from lsp_agent.settings.server_files import given_servers
from lsp_agent.settings.servers import prefix_of, server_entries
from lsp_agent.settings.source import SettingsSource
from lsp_agent.settings.values import Origin, RuleEntry, RuleKind
from lsp_agent.system.errors import UserError

_OURS = (*TOOLS, "McpCall")


def flag_mistakes(
    source: SettingsSource, tools: Sequence[str] | None, approver: str | None = None
) -> Iterator[str]:
    flags, settings = source.flags, source.current()
    lists: dict[str, tuple[RuleKind, Sequence[str]]] = {
        "--disallowedTools": ("deny", flags.disallowed_tools),
        "--allowedTools": ("allow", flags.allowed_tools or ()),
    }
    for flag, (kind, rules) in lists.items():
        yield from (f"{flag}: {fault}" for rule in rules if (fault := _rule_fault(kind, rule, source.root)))
    for name in tools or ():
        if name not in _OURS and name not in CLAUDE_CODE_TOOLS:
            yield f"--tools: {_no_such_tool(name)}"
    if flags.mcp_configs and settings.mcp_flag_refused:
        yield f"--mcp-config: your organisation does not allow it ({settings.mcp_flag_refused})."
    if flags.plugin_dirs and not settings.plugins.sideloading:
        yield "--plugin-dir: your organisation does not allow it (disableSideloadFlags)."
    for folder in (each for each in flags.plugin_dirs if not (source.project / each).is_dir()):
        yield f"--plugin-dir: there is no folder {folder}. If it is an archive, unpack it first."
    for config in flags.mcp_configs:
        layer = given_servers(source.root, config)
        list(server_entries(layer))
        yield from (
            f"--mcp-config: {problem}" if problem.path else str(problem)
            for problem in layer.problems
            if not problem.valid
        )
    for layer in flags.settings_layers():
        listed = (entry.value for entry in entries_of(layer) if isinstance(entry.value, RuleEntry))
        faults = [fault for each in listed if (fault := _syntax_fault(each.text))]
        yield from (f"--settings: {fault}" for fault in faults)
        problems = (problem for problem in (*layer.problems, *layer.hook_problems) if not problem.valid)
        yield from (f"--settings: {problem}" if problem.path else str(problem) for problem in problems)
    try:
        given_agents(flags.agents)
    except UserError as error:
        yield str(error)
    if flags.agents and (not settings.plugins.sideloading or "agents" in settings.only_built_in):
        yield "--agents: your organisation does not allow it."
    if approver and not any(approver.startswith(prefix_of(server.name)) for server in settings.mcp_servers):
        yield (
            f"--permission-prompt-tool: no MCP server has {approver}. Add its server with --mcp-config, or "
            "pass --trust if the project defines it."
        )
    if flags.model and not allowed_version(flags.model, settings):
        yield f"--model: {refusal(flags.model, settings)}"


def _syntax_fault(text: str) -> str | None:
    try:
        parse_rule(text)
    except UserError as error:
        return str(error)
    return None


def _rule_fault(kind: RuleKind, text: str, root: Path) -> str | None:
    if malformed := _syntax_fault(text):
        return malformed
    rule = parse_rule(text)
    names = (*_OURS, *CLAUDE_CODE_TOOLS)
    if not (rule.tool.startswith(("mcp__", "*")) or any(map(rule.names, names)) or rule.names("mcp__a__b")):
        return _no_such_tool(rule.tool)
    for problem in RuleSet([RuleEntry(kind, text, Origin("command line"))], root).problems:
        # The rest of the message tells how a settings file goes on with the mistake.
        fault, goes_on, _ = problem.message.replace(" It is ignored", " Until ").partition(" Until ")
        if goes_on:
            return fault.removeprefix("In the command line: ")
    return None


def _no_such_tool(name: str) -> str:
    close = get_close_matches(name.title(), _OURS, 1, 0.7)
    advice = f"Did you mean {close[0]}?" if close else "If it belongs to the prompt, give the prompt first."
    return f"there is no tool {name}. {advice}"
