"""Subagents: which there are, the role of each, and what one answers."""

import os
from collections.abc import Iterable

from lsp_agent.agent.role import Role
from lsp_agent.agent.state import AgentState
from lsp_agent.agent.turn import Ending
from lsp_agent.context.window import Window
from lsp_agent.instructions.skills import AgentDefinition, Catalog
from lsp_agent.log.entries import Reply
from lsp_agent.system.errors import UserError
from lsp_agent.system.prompts import prompt
from lsp_agent.tools.agent import UNFINISHED, Delegation

_EXPLORER_TOOLS = ("Read", "Glob", "Grep", "Bash", "Navigate", "Recall")
_ALIASES = {"explorer": "explore", "plan": "explore"} | dict.fromkeys(
    ("general", "claude"), "general-purpose"
)


def all_definitions(catalog: Catalog) -> dict[str, AgentDefinition]:
    """By lower-case name."""
    built_in = [
        AgentDefinition("Explore", "", prompt(__file__, "explorer"), _EXPLORER_TOOLS),
        AgentDefinition("general-purpose", "", prompt(__file__, "general")),
    ]
    return {agent.name.lower(): agent for agent in [*built_in, *catalog.agents()]}


def definition_of(catalog: Catalog, name: str) -> AgentDefinition:
    known = all_definitions(catalog)
    for wanted in (name.lower(), _ALIASES.get(name.lower(), "")):
        if fault := catalog.agent_fault(wanted):
            raise UserError(f"The subagent {name} cannot run. {fault}.")
        if wanted in known:
            return known[wanted]
    names = ", ".join(agent.name for agent in known.values())
    raise UserError(f"There is no subagent {name}. There are: {names}.")


def only_reads(definition: AgentDefinition) -> bool:
    return definition.tools is _EXPLORER_TOOLS


def tell_remarks(state: AgentState, definition: AgentDefinition) -> None:
    for remark in definition.remarks:
        state.session.warn_once(f"The subagent {definition.name}: {remark}", "settings")


def role_for(parent: AgentState, task: Delegation, tools: Iterable[str]) -> Role:
    """`tools` are those that the parent can pass on."""
    definition = definition_of(parent.checkout.catalog, task.agent)
    tell_remarks(parent, definition)
    skill, asked_model = parent.turn.forks.get(task.call_id), task.model
    named = None if asked_model == "inherit" else asked_model or (skill and skill.model) or definition.model
    wants_background = skill.background if skill else task.in_background or definition.background
    variables = {**os.environ, **parent.checkout.settings.current().env}
    default = variables.get("CLAUDE_CODE_SUBAGENT_MODEL", "").strip()
    if not (named or asked_model or default == "inherit"):
        named = default
    model = parent.choices.model_for(named, parent.model)
    if asked_model and named and not model:
        raise UserError(f"A subagent cannot use the model {named} here. Leave out `model`.")
    system = [definition.system, prompt(__file__, "subagent"), parent.options.extra_subagent_system]
    return Role(
        system="\n\n".join(system).strip(),
        parent=task.call_id,
        effort=(skill and skill.effort) or definition.effort,
        in_background=wants_background and _may_use_background(parent),
        model=model,
        max_turns=definition.max_turns,
        read_only=only_reads(definition),
        definition=definition,
        inherited_tools=frozenset(tools),
    )


def _may_use_background(state: AgentState) -> bool:
    rules = state.checkout.policy.rules().restricting(
        lambda rule: rule.names("Agent") and rule.matches_input({"run_in_background": True})
    )
    return state.checkout.settings.current().background_subagents and not rules


def answer_of(ending: Ending, window: Window) -> str:
    if ending.outcome == "done":
        answer = ending.text or "The subagent finished without an answer."
        return "\n\n".join([answer, *(check.sentence for check in ending.broken)])
    said = [item.entry.said for item in window.items if isinstance(item.entry, Reply) and item.entry.said]
    return "\n\n".join([f"{UNFINISHED} {ending.text}", *said[-1:]])
