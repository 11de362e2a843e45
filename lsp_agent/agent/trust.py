"""Asks the user to trust what a project wants, and says what is off until they do."""

from lsp_agent.agent.own_memory import memory_trust_line
from lsp_agent.agent.own_servers import server_trust_line
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice, Offer, Question
from lsp_agent.instructions.skills import AgentDefinition, Skill
from lsp_agent.settings.hooks import hook_trust_line
from lsp_agent.settings.trust import guards_off


def skill_trust_line(skill: Skill) -> str:
    return f"Let the skill {skill.name} use without asking: {', '.join(skill.allowed_tools)}"


class Trust:
    def __init__(self, state: AgentState) -> None:
        self._state = state
        self._settings = state.checkout.settings
        self._refused = state.checkout.project.refused

    def request(self) -> str | None:
        """All that the project wants and lacks, from its settings, skills, subagents and instructions."""
        catalog = self._state.checkout.catalog
        skills, agents = catalog.with_untrusted()
        granting = [skill_trust_line(skill) for skill in skills if skill.from_project and skill.allowed_tools]
        granting += [memory_trust_line(agent) for agent in agents if agent.from_project and agent.memory]
        granting += [server_trust_line(a, each) for a in agents if a.from_project for each in a.servers]
        owners: list[Skill | AgentDefinition] = [*skills, *agents]
        hooks = [
            hook_trust_line(h) for owner in owners if owner.from_project for h in owner.hooks if not h.fault
        ]
        outside = [each.want for each in self._state.instructions.load().skipped if each.waits_for == "trust"]
        self._settings.want(
            [*catalog.wants(), *granting, *hooks, *outside, *self._state.checkout.checks.wants()]
        )
        return self._settings.trust_request()

    async def ask(self) -> bool:
        """Asks once for each trust request. True if it was granted just now."""
        if not (request := self.request()) or request in self._refused:
            return False
        asking = self._state.checkout.project.asking_trust
        if waits := asking.locked():
            self._state.session.emit(
                Notice(
                    "Waiting for you to answer the trust question that is already open for this project.",
                    topic="trust",
                )
            )
        async with asking:
            if waits and not (request := self.request()):
                return True
            return request not in self._refused and await self._ask(request)

    async def _ask(self, request: str) -> bool:
        checkout, session = self._state.checkout, self._state.session
        settings = self._settings.current()
        warning = guards_off(settings)
        reason = (
            "Trusting the project lets the listed items run programs and read files as you. If you decline, "
            "the agent works without them."
        )
        title = f"Trust {checkout.project.root.name}?"
        answer = await session.ask(Question("", "trust", title, f"{reason} {warning}".strip(), request))
        if answer and answer.choice != "deny":
            self._settings.grant_trust(request)
            checkout.mcp.sync()
            return True
        self._refused.update([request, *(hook.trust_line for hook in settings.untrusted_guards)])
        listing = f"Not in effect, since the project is not trusted (--trust or /trust grants it):\n{request}"
        if text := warning if answer else f"{listing}\n{warning}".strip():
            session.warn_once(text, "trust", [Offer("Trust", "/trust")])
        return False

    async def ask_for_changed_guards(self) -> None:
        """Before a call. A pull in the middle of a turn can change a guard, which then needs trust again."""
        if any(hook.trust_line not in self._refused for hook in self._settings.current().untrusted_guards):
            await self.ask()
