"""Waives or removes a check. Only the user can, by a command or by answering the model's question."""

from lsp_agent.agent.approval import NOBODY, Denied
from lsp_agent.agent.checks_in_force import ChecksInForce
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice, Question
from lsp_agent.checks.check import Check
from lsp_agent.checks.summary import effect
from lsp_agent.system.text import head_and_tail, one_line
from lsp_agent.tools.enforce import Lift

_LONGEST_BREACH = 4000


async def ask_to_lift(state: AgentState, how: Lift, name: str, reason: str) -> str:
    """The question goes past the rules, the hooks and the mode. Returns what to tell the model."""
    checks = state.environment.checks
    await checks.load()
    check = checks.named(name)
    objection = head_and_tail(checks.last_fired.get(check, ""), _LONGEST_BREACH)
    detail = [
        f"Rule: {check.rule}",
        effect(check, state.root),
        f"It last flagged:\n{objection}" if objection else "It has not flagged anything yet.",
    ]
    title = f"Waive the check {check.name} once?" if how == "waive" else f"Remove the check {check.name}?"
    why = f"The model says: {one_line(reason, 600)}" if reason.strip() else "The model gave no reason."
    answer = await state.session.ask(Question("", "tool", title, why, "\n\n".join(detail)), "denial")
    if answer is None:
        message = f"Only the user can {how} a check, and nobody is here to ask. Keep the rule, or stop."
        raise Denied(message, by="", why=NOBODY)
    if answer.choice == "deny":
        raise Denied(f"The user keeps the check {check.name}. Keep its rule.", answer.feedback)
    state.session.emit(Notice(lift(checks, how, check), topic="check"))
    if how == "waive":
        return f"The user waived {check.name} once: for what is open now, or else for its next breach."
    return f"The user removed the check {check.name}."


def lift(checks: ChecksInForce, how: Lift, check: Check) -> str:
    """Returns what to tell the user."""
    if how == "waive":
        checks.waived.add(check)
        return (
            f"The check {check.name} is waived once. Its current breaches are allowed or, if there are "
            "none, the next one."
        )
    if check.file:
        checks.switch_off(check)
        file = checks.file_of(check)
        return f"The check {check.name} is off in this conversation. To remove it permanently, delete {file}."
    checks.discard(check)
    return f"Removed the check {check.name}."
