"""What the model is told when the permissions stop a call: who stopped it, and what it may do instead."""

import re
from collections.abc import Callable

from lsp_agent.permissions.call import Call, Verdict
from lsp_agent.permissions.rule_set import RuleSet
from lsp_agent.permissions.rules import WRITERS, Rule
from lsp_agent.system.prompts import prompt
from lsp_agent.system.text import one_line

_LISTED = 8
_WORD = re.compile(r"[^\W_]+")


def denial(call: Call, verdict: Verdict, rules: RuleSet, may_edit: Callable[[], bool]) -> str:
    """For a call that is denied, or that would ask when nobody can be asked."""
    lead = (
        "Permission denied."
        if verdict.decision == "deny"
        else "Permission denied, as there is nobody to ask."
    )
    if not verdict.unvouched:
        return f"{lead} {verdict.reason} {prompt(__file__, 'denied-final')}"
    allowed = nearest_rules(call, rules)
    if call.command is not None:
        allowed.append("commands that only read, such as ls, grep and git diff")
    if (call.command is not None or call.removes) and may_edit():
        allowed.append("Edit and Write in the project")
    advice = prompt(__file__, "denied-no-rule", allowed="; ".join(allowed or ["Read, Grep and Glob"]))
    return f"{lead} {verdict.reason} {advice}"


def nearest_rules(call: Call, rules: RuleSet) -> list[str]:
    """The allow rules for the same kind of call, those first that share most words with it."""

    def is_same_kind(rule: Rule) -> bool:
        if call.writes or call.removes:
            return rule.tool in WRITERS
        return rule.tool.split("__")[:2] == call.tool.split("__")[:2]

    subject = call.command or call.url or " ".join([call.tool, *map(str, (*call.writes, *call.removes))])
    words = set(_WORD.findall(subject))

    def distance(rule: Rule) -> int:
        return -len(words.intersection(_WORD.findall(str(rule))))

    restricted = {each.rule for each in rules.restricting(is_same_kind)}
    found = dict.fromkeys(each.rule for each in rules.allowing(is_same_kind) if each.rule not in restricted)
    # A rule for the whole tool did not cover this call, so naming it would mislead.
    nearest = sorted((rule for rule in found if rule.specifier or rule.tool != call.tool), key=distance)
    more = [f"{len(nearest) - _LISTED} more rules"] if len(nearest) > _LISTED else []
    return [*(one_line(str(rule), 120) for rule in nearest[:_LISTED]), *more]
