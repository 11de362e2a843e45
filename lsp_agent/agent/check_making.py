"""Makes a check of the conversation from the model's call."""

import asyncio
from dataclasses import replace

from lsp_agent.agent.approval import Denied
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice, Offer
from lsp_agent.checks.check import Check
from lsp_agent.checks.parsing import parse_check
from lsp_agent.checks.summary import effect, free_name
from lsp_agent.checks.validation import validate
from lsp_agent.permissions.call import Call
from lsp_agent.system.json import Json
from lsp_agent.system.text import one_line
from lsp_agent.tools.bash import Bash


class CheckMaker:
    def __init__(self, state: AgentState) -> None:
        self._state = state
        self._checks = state.environment.checks

    async def make(self, fields: Json, name: str) -> str:
        """Returns what to tell the model."""
        state, checks = self._state, self._checks
        check = parse_check(fields, name, state.root)
        await validate(check, checks.files.matcher)
        await self._refuse_denied_command(check)
        existing = await checks.load()
        if same := next((other for other in existing if other.does_same(check)), None):
            return f"The check {same.name} already enforces this."
        check = replace(check, name=free_name(name, check.rule, {other.name for other in existing}))
        number = checks.add(check, stated=True)
        text = f"Enforced in this conversation: “{one_line(check.rule, 300)}” {effect(check, state.root)}"
        offers = [
            Offer("Save to project", f"/checks save {check.name}"),
            Offer("Undo", f"/undo check {number}"),
        ]
        state.session.emit(Notice(text, topic="check", offers=offers))
        return f"The check {check.name} is in force."

    async def _refuse_denied_command(self, check: Check) -> None:
        if check.kind == "require_success":
            call = Call(Bash.name, command=check.value)
            verdict = await asyncio.to_thread(self._state.checkout.policy.judge, call, "default")
            if verdict.decision == "deny":
                raise Denied(f"No check was made, since its command may not run. {verdict.reason}")
