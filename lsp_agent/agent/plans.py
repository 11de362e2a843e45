"""Puts a plan before the user."""

from lsp_agent.agent.amendments import amendment
from lsp_agent.agent.approval import NOBODY, Denied
from lsp_agent.agent.choices import Choices
from lsp_agent.agent.supervisor import Supervisor
from lsp_agent.api.events import Button, Output, Question
from lsp_agent.log.entries import Feedback, Plan
from lsp_agent.system.errors import UserError

_ACCEPT_EDITS = ("acceptEdits", "auto", "bypassPermissions")  # The modes in which edits do not ask.


async def propose(session: Supervisor, choices: Choices, plan: str, call_id: str) -> str:
    """Returns what to tell the model of an approval. Only an approved plan is kept as the plan."""
    if choices.mode != "plan":
        raise UserError("You are not in plan mode. Go ahead with the work.")
    earlier = choices.log.choice("mode before plan", "default")
    buttons = [Button("allow", "Approve"), Button("deny", "Keep planning")]
    if earlier not in _ACCEPT_EDITS:
        buttons.insert(1, Button("always", "Approve and auto-accept"))
    question = Question("", "plan", "Approve the plan", detail=plan, call=call_id, buttons=buttons)
    answer = await session.ask(question, "any")
    if answer is None:
        message = "Nobody is here to approve the plan. Give it as your final answer, and change nothing."
        raise Denied(message, by="", why=NOBODY)
    edited = amendment(question, answer)
    if answer.choice == "deny":
        version = f" They edited it. Go on from their version:\n\n{edited}\n\n" if edited else ""
        raise Denied(
            f"The user rejected the plan. Stay in plan mode.{version}", answer.feedback, bool(edited)
        )
    approve(session, choices, edited or plan, accepts_edits=answer.choice == "always")
    told = "The user approved the plan. Carry it out now."
    if edited:
        told = f"The user approved the plan with their own changes. Carry out this version:\n\n{edited}"
    if not answer.feedback:
        return told
    choices.log.append(Feedback(answer.feedback, "approving the plan", call_id))
    return f"{told}\n\nThey said: {answer.feedback}"


def approve(session: Supervisor, choices: Choices, plan: str, accepts_edits: bool) -> None:
    choices.log.append(Plan(plan))
    earlier = choices.log.choice("mode before plan", "default")
    choices.choose(mode="acceptEdits" if accepts_edits and earlier not in _ACCEPT_EDITS else earlier)
    session.emit(Output("plan", plan))
