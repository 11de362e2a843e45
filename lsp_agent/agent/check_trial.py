"""Tries a check that the model wrote, before anybody hears of it."""

import asyncio
import json
import re
from collections import Counter
from dataclasses import replace

from lsp_agent.agent.approval import Denied
from lsp_agent.agent.file_gate import FileGate
from lsp_agent.agent.state import AgentState
from lsp_agent.checks.check import Check
from lsp_agent.checks.hints import hint
from lsp_agent.checks.parsing import BadCheck
from lsp_agent.checks.survey import covered_files
from lsp_agent.checks.validation import validate
from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.languages import language_of, named_by
from lsp_agent.tools.bash import Bash

_LISTING_SECONDS = 2.0
# As a pattern, this would be valid in some language, and match nothing.
_RULE_AS_TEXT = re.compile(r"""\s*\{?\s*["']?(?:id|language|rule|pattern|kind|all|any)["']?:\s""")
# Most projects have some of these, and almost any text parses in them.
_INCIDENTAL = ("bash", "css", "html", "json", "markdown", "yaml")


async def tried(state: AgentState, gate: FileGate, check: Check) -> None:
    """Raises `UserError`, with what the model needs to fix it."""
    first: tuple[Check, BadCheck] | None = None
    for variant in await _in_each_language(gate, check):
        try:
            _refuse_rule_as_text(variant)
            await validate(variant, state.environment.checks.files.matcher)
            return await _refuse_denied_command(state, check)
        except BadCheck as fault:
            first = first or (variant, fault)
    assert first
    tried_in = "It was tried in this project's languages. Name any other in `paths`." * (first[0] != check)
    advice = await asyncio.to_thread(hint, *first)
    raise UserError("\n".join(filter(None, [f"No check was made. {first[1]}", tried_in, advice])))


async def _in_each_language(gate: FileGate, check: Check) -> list[Check]:
    """Where `paths` names none, the project's, commonest first. A wrong pattern often works in some other."""
    if check.kind != "forbid_code" or not check.breaks or named_by(check.paths) is not None:
        return [check]
    paths = await covered_files(check, gate.for_many(), _LISTING_SECONDS) or []
    suffixes = [suffix for suffix, _ in Counter(path.suffix for path in paths).most_common()]
    return [
        replace(check, paths=(f"*{each}",)) for each in suffixes if language_of(f"a{each}") not in _INCIDENTAL
    ] or [check]


def _refuse_rule_as_text(check: Check) -> None:
    rule = json.loads(check.value)["rule"] if check.kind == "forbid_code" else None
    if isinstance(rule, dict) and isinstance(text := rule.get("pattern"), str) and _RULE_AS_TEXT.match(text):
        raise BadCheck("Give `forbid_code` as an object, not as YAML in a string.", check.kind)


async def _refuse_denied_command(state: AgentState, check: Check) -> None:
    if check.kind == "require_success":
        call = Call(Bash.name, command=check.value)
        verdict = await asyncio.to_thread(state.checkout.policy.judge, call, "default")
        if verdict.decision == "deny":
            message = f"No check was made, since its command may not run. {verdict.reason}"
            raise Denied(message, by="", why=message)
