"""Puts a plan before the user."""

from lsp_agent.agent.approval import Denied
from lsp_agent.agent.choices import Choices
from lsp_agent.agent.supervisor import Supervisor
from lsp_agent.api.events import Output, Question
from lsp_agent.log.entries import Plan
from lsp_agent.system.errors import UserError


async def propose(session: Supervisor, choices: Choices, plan: str) -> str:
    """Returns what to tell the model of an approval. Only an approved plan is kept as the plan."""
    if choices.mode != "plan":
        raise UserError("You are not in plan mode. Go ahead with the work.")
    earlier = choices.log.choice("mode before plan", "default")
    rule = None if earlier == "auto" else "edits in the project (acceptEdits)"  # Auto mode allows more.
    answer = await session.ask(Question("", "plan", "Approve the plan", detail=plan, rule=rule))
    if answer is None:
        raise Denied("Nobody is here to approve the plan. Give it as your final answer, and change nothing.")
    if answer.choice == "deny":
        raise Denied("The user rejected the plan. Stay in plan mode.", answer.feedback)
    edited = answer.text if answer.text and answer.text.strip() not in ("", plan.strip()) else None
    approve(session, choices, edited or plan, accepts_edits=answer.choice == "always")
    if edited:
        return f"The user approved the plan with their own changes. Carry out this version:\n\n{edited}"
    return "The user approved the plan. Carry it out now."


def approve(session: Supervisor, choices: Choices, plan: str, accepts_edits: bool) -> None:
    choices.log.append(Plan(plan))
    earlier = choices.log.choice("mode before plan", "default")
    choices.choose(mode="acceptEdits" if accepts_edits and earlier != "auto" else earlier)
    session.emit(Output("plan", plan))
