"""`Delete` and `Move` as the commands that Claude Code uses, which is what its users' guards watch for."""

import os
import shlex
from pathlib import Path

from lsp_agent.permissions.call import Call
from lsp_agent.permissions.rule_set import Finding, RuleSet
from lsp_agent.permissions.rules import Rule
from lsp_agent.system.files import shown


def as_command(paths: list[Path], root: Path, recursive: str = "-rf") -> str:
    """`mv` for two paths, and `rm` for one."""
    words = ["mv"] if paths[1:] else ["rm", recursive] if os.path.isdir(paths[0]) else ["rm"]  # noqa: PTH112
    return shlex.join([*words, *(shown(path, root) for path in paths)])


def judge_as_command(call: Call, rules: RuleSet, root: Path) -> list[Finding]:
    """By the deny and ask rules for `rm` and `mv`. A rule for all of `Bash` is about the shell alone."""
    if call.tool not in ("Delete", "Move") or not call.removes:
        return []
    forms = [as_command([call.removes[0], *call.writes[:1]], root, option) for option in ("-rf", "-r")]

    def covers(rule: Rule) -> bool:
        return rule.tool == "Bash" and rule.specifier not in (None, "*") and any(map(rule.matches, forms))

    return [item.finding(f"{call.tool}, like `{forms[0]}`,") for item in rules.restricting(covers)]
