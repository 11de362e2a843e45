"""Says in plain words what the rules that "always" proposes would allow."""

import re
from collections.abc import Sequence

from lsp_agent.permissions.rules import ARGS, Rule, parse_rule

_VERBS = {"Read": "reading", "Edit": "editing", "Move": "moving", "Delete": "deleting"}
_WHOLE_TOOLS = {"Bash": "any command", "WebSearch": "web searches", "WebFetch": "requests to any host"}


def in_words(rules: Sequence[str], command: str = "") -> str:
    """`command` is the one that the user is asked about. Raises `UserError` for a text that is no rule."""
    return ", ".join(dict.fromkeys(_one(parse_rule(rule), command.strip()) for rule in rules))


def _one(rule: Rule, command: str) -> str:
    tool, specifier = rule.tool, rule.specifier
    if specifier is None:
        server, _, name = tool.removeprefix("mcp__").partition("__")
        if tool.startswith("mcp__") and name and "*" not in tool:
            return f"the tool {name} of {server}"
        return _WHOLE_TOOLS.get(tool, f"every use of {tool}")
    if tool == "WebFetch":
        return f"requests to {specifier.removeprefix('domain:').strip()}"
    if tool == "Bash":
        return _commands(specifier, command) or str(rule)
    return (tool in _VERBS and _files(tool, specifier)) or str(rule)


def _commands(specifier: str, command: str) -> str | None:
    if ARGS in specifier.split():
        return f"{specifier.replace(ARGS, '…')} with no other options"
    job = re.sub(r"[ :]\*$", "", specifier)
    if (text := _literal(job, "*")) is None:
        return None
    return f"{text} commands" if job != specifier else "this exact command" if text == command else text


def _files(tool: str, specifier: str) -> str | None:
    if specifier == "/**":
        return "any file in this project" if tool == "Edit" else f"{_VERBS[tool]} any file in this project"
    path = specifier.removesuffix("/**")
    if not path.startswith(("/", "~/")) or (text := _literal(path, "*?[{")) is None:
        return None
    name = text.removeprefix("/")  # One slash is the project's root, and two the machine's.
    return f"{_VERBS[tool]} {name}" if path == specifier else f"{_VERBS[tool]} any file in {name}"


def _literal(pattern: str, wildcards: str) -> str | None:
    """The one text that the pattern matches. None if it has a wildcard."""
    if any(each in re.sub(r"\\.", "", pattern) for each in wildcards):
        return None
    return re.sub(r"\\([\\*?[\]{}()])", r"\1", pattern)
