"""Tries a check that the model wrote, before anybody hears of it."""

import asyncio
import json
import re

from lsp_agent.agent.approval import Denied
from lsp_agent.agent.state import AgentState
from lsp_agent.checks.check import Check
from lsp_agent.checks.hints import hint
from lsp_agent.checks.parsing import BadCheck
from lsp_agent.checks.validation import validate
from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.tools.bash import Bash

# As a pattern, this would be valid in some language, and match nothing.
_RULE_AS_TEXT = re.compile(r"""\s*\{?\s*["']?(?:id|language|rule|pattern|kind|all|any)["']?:\s""")


async def tried(state: AgentState, check: Check) -> None:
    """Raises `UserError`, with what the model needs to fix it."""
    try:
        rule = json.loads(check.value)["rule"] if check.kind == "forbid_code" else None
        if (
            isinstance(rule, dict)
            and isinstance(text := rule.get("pattern"), str)
            and _RULE_AS_TEXT.match(text)
        ):
            raise BadCheck("Give `forbid_code` as an object, not as YAML in a string.", check.kind)
        await validate(check, state.environment.checks.files.matcher)
    except BadCheck as fault:
        advice = await asyncio.to_thread(hint, check, fault)
        raise UserError(f"No check was made. {fault}\n{advice}".strip()) from None
    if check.kind == "require_success":
        call = Call(Bash.name, command=check.value)
        verdict = await asyncio.to_thread(state.checkout.policy.judge, call, "default")
        if verdict.decision == "deny":
            raise Denied(f"No check was made, since its command may not run. {verdict.reason}")
