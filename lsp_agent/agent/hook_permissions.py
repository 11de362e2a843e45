"""Permission updates, as PermissionRequest hooks read and write them."""

import re
from collections.abc import Iterable
from typing import Any

from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice
from lsp_agent.permissions.rules import parse_rule
from lsp_agent.settings.shapes import dump
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json

_MODES = ("default", "manual", "acceptEdits", "plan", "dontAsk")


def suggestions(rules: Iterable[str]) -> list[Json]:
    parts = [found for rule in rules if (found := re.fullmatch(r"([^(]+)(?:\((.*)\))?", rule, re.DOTALL))]
    listed = [{"toolName": each[1], **({"ruleContent": each[2]} if each[2] else {})} for each in parts]
    return [{"type": "addRules", "rules": listed, "behavior": "allow", "destination": "session"}] * bool(
        listed
    )


def apply_updates(state: AgentState, updates: Iterable[Any]) -> None:
    """For this conversation only: a hook changes no settings file."""
    choices, emit = state.choices, state.session.emit
    for update in updates:
        match update:
            case {"type": "setMode", "mode": mode} if mode in _MODES:
                choices.choose(mode="default" if mode == "manual" else mode)
                emit(Notice(f"A PermissionRequest hook set the mode to {mode}.", topic="hook"))
            case {"type": "addRules", "behavior": "allow", "rules": [*listed]} if (
                rules := _rules(listed)
            ) and not state.checkout.settings.current().only_managed_rules:
                choices.choose(rules=list(dict.fromkeys([*choices.rules, *rules])))
                emit(
                    Notice(
                        f"A hook added these allow rules for this conversation: {', '.join(rules)}",
                        topic="hook",
                    )
                )
            case _:
                text = f"A PermissionRequest hook asked for {dump(update)[:120]}, which has no effect."
                state.session.warn_once(text, "hook")


def _rules(listed: list[Any]) -> list[str]:
    """None if any is malformed."""
    try:
        rules = [
            f"{each['toolName']}({each['ruleContent']})" if "ruleContent" in each else each["toolName"]
            for each in listed
        ]
        for rule in rules:
            parse_rule(rule)
    except (UserError, TypeError, KeyError, AttributeError):
        return []
    return rules
