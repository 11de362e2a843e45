"""Asks the user to trust what a project wants, and says what is off until they do."""

from lsp_agent.agent.events import Offer, Question
from lsp_agent.agent.thread import Thread
from lsp_agent.instructions.skills import AgentDefinition, Skill
from lsp_agent.settings.hooks import hook_trust_line
from lsp_agent.settings.trust import guards_off


def skill_want(skill: Skill) -> str:
    return f"Let the skill {skill.name} use without asking: {', '.join(skill.allowed_tools)}"


def trust_request(thread: Thread) -> str | None:
    """All that the project wants and does not have, from its settings, skills, subagents and instructions."""
    project = thread.project
    skills, agents = project.catalog.definitions()
    granting = [skill_want(skill) for skill in skills if skill.from_project and skill.allowed_tools]
    owners: list[Skill | AgentDefinition] = [*skills, *agents]
    hooks = [hook_trust_line(h) for owner in owners if owner.from_project for h in owner.hooks if not h.fault]
    outside = [skipped.want for skipped in thread.instructions.load().skipped if skipped.waits_for == "trust"]
    project.settings.want([*project.catalog.wants(), *granting, *hooks, *outside])
    return project.settings.trust_request()


async def ask_trust(thread: Thread) -> bool:
    """Asks once for each state of the project's wishes. True if they were granted just now."""
    project, refused = thread.project, thread.project.refused
    request = trust_request(thread)
    if not request or request in refused:
        return False
    settings = project.settings.current()
    warning = guards_off(settings)
    reason = "It can run programs and read files as you. Without your trust, the agent works without these."
    answer = await project.questions.ask(
        Question("", "trust", f"Trust {project.root.name}?", f"{reason} {warning}".strip(), request)
    )
    if answer and answer.choice != "deny":
        project.settings.grant_trust(request)
        project.mcp.sync()
        return True
    refused.update([request, *(hook.trust_line for hook in settings.untrusted_guards)])
    listing = f"Not in effect, since the project is not trusted (--trust or /trust grants it):\n{request}"
    if text := warning if answer else f"{listing}\n{warning}".strip():
        project.warn_once(text, "trust", [Offer("Trust", "/trust")])
    return False


async def ask_for_changed_guards(thread: Thread) -> None:
    """Before a call. A pull in the middle of a turn can change a guard, which then waits for trust again."""
    project = thread.project
    async with project.asking_trust:
        guards = project.settings.current().untrusted_guards
        if any(hook.trust_line not in project.refused for hook in guards):
            await ask_trust(thread)
