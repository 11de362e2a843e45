"""Puts a plan before the user."""

from lsp_agent.agent.approval import Denied
from lsp_agent.agent.events import Output, Question
from lsp_agent.agent.thread import Thread
from lsp_agent.conversation.entries import Plan
from lsp_agent.system.errors import UserError


async def propose(thread: Thread, plan: str) -> str:
    """Returns what to tell the model of an approval. Only an approved plan is kept as the plan."""
    conversation = thread.conversation
    if conversation.mode != "plan":
        raise UserError("You are not in plan mode. Go ahead with the work.")
    question = Question(
        "", "plan", "Approve the plan", detail=plan, rule="edits in the project (acceptEdits)"
    )
    answer = await thread.project.questions.ask(question)
    if answer is None:
        raise Denied("Nobody is here to approve the plan. Give it as your final answer, and change nothing.")
    if answer.choice == "deny":
        raise Denied("The user rejected the plan. Stay in plan mode.", answer.feedback)
    edited = answer.text if answer.text and answer.text.strip() not in ("", plan.strip()) else None
    conversation.log.append(Plan(edited or plan))
    earlier = conversation.log.choice("mode before plan", "default")
    conversation.choose(mode="acceptEdits" if answer.choice == "always" else earlier)
    thread.emit(Output("plan", edited or plan))
    if edited:
        return f"The user approved the plan with their own changes. Carry out this version:\n\n{edited}"
    return "The user approved the plan. Carry it out now."
