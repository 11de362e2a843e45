"""Holds a call against rules from outside the settings: a hook's `if`, a skill's or a subagent's tools."""

import os
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path

from lsp_agent.permissions.call import Call
from lsp_agent.permissions.path_patterns import PathPattern
from lsp_agent.permissions.policy import Policy
from lsp_agent.permissions.rules import (
    CLAUDE_CODE_TOOLS,
    READERS,
    TOOLS,
    WRITERS,
    Rule,
    parse_rule,
)
from lsp_agent.permissions.shell import parse
from lsp_agent.permissions.wrappers import program, unwrapped
from lsp_agent.settings.source import SettingsSource
from lsp_agent.settings.values import Origin, RuleEntry, RuleKind, Settings
from lsp_agent.system.errors import UserError


class _OnlyRules(SettingsSource):
    """Settings that hold these rules and nothing else."""

    def __init__(self, root: Path, kind: RuleKind, rules: list[str], label: str) -> None:
        super().__init__(root)
        self._only = Settings(rules=tuple(RuleEntry(kind, text, Origin(label)) for text in rules))

    def current(self) -> Settings:
        return self._only


def policy_of(root: Path, kind: RuleKind, rules: list[str], label: str = "") -> Policy:
    return Policy(_OnlyRules(root, kind, rules, label))


def tool_of(text: str) -> Rule:
    """The rule without its specifier. Text that is no rule names no tool."""
    try:
        return parse_rule(text.partition("(")[0])
    except UserError:
        return Rule("", None)


@lru_cache(256)
def respelled(text: str) -> str:
    """The rule with the tool that it meant, if its own is a slip of the keys."""
    tool = tool_of(text).tool
    if tool in (*TOOLS, *CLAUDE_CODE_TOOLS) or "*" in tool:
        return text
    _, bracket, specifier = text.partition("(")
    return next((close + bracket + specifier for close in get_close_matches(tool, TOOLS, 1, 0.74)), text)


def touches(text: str, call: Call, root: Path) -> bool:
    """Whether any part of the call may fall under the rule. Raises `UserError` if it is malformed."""
    named = tool_of(text)
    if named.tool and not (named.names(call.tool) or (named.tool == "Edit" and _changes(call))):
        if named.tool in TOOLS or not get_close_matches(named.tool, [call.tool], 1, 0.74):
            return False
        raise UserError(f"{text} names no tool. Did you mean {call.tool}?")
    rule = parse_rule(text)
    if rule.matches_input(call.arguments):
        return True
    rule = rule.without_parameter_name() or rule
    if rule.specifier is None:
        return rule.names(call.tool)
    if rule.tool in READERS + WRITERS:
        pattern = PathPattern(rule.specifier, root, wide="/" not in rule.specifier)
        paths = (*call.reads, *call.writes, *call.removes)
        ends = (Path(end(path)) for path in paths for end in (os.path.normpath, os.path.realpath))
        return any(pattern.matches(end.as_posix()) for end in ends)
    if policy_of(root, "deny", [text]).judge(call, "bypassPermissions").decision == "deny":
        return True
    return call.command is not None and _may_become(call.command, rule.specifier)


def stays_within(rules: list[str], call: Call, root: Path) -> bool:
    """Whether these rules for the call's tool cover it. A command may also have parts that only read."""
    if call.command is None and not any(touches(text, call, root) for text in rules):
        return False
    return policy_of(root, "allow", rules).judge(call, "default").decision == "allow"


def _changes(call: Call) -> bool:
    return bool(call.writes or call.removes)


def _may_become(command: str, specifier: str) -> bool:
    """Whether a variable or a substitution could make the command match, as in `git $action`."""
    first = specifier.replace(":", " ").split()[0:1]
    for part in parse(command).parts:
        words = unwrapped(part.words)
        if words and not words[0].known:
            return True
        if [program(words)] == first and not all(word.known for word in words):
            return True
    return False
