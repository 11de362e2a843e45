"""Subagents: which there are, the role of each, and what one answers."""

from lsp_agent.agent.role import Role
from lsp_agent.agent.state import AgentState
from lsp_agent.agent.turn import Ending
from lsp_agent.context.window import Window
from lsp_agent.instructions.skills import AgentDefinition, Catalog
from lsp_agent.log.entries import Reply
from lsp_agent.system.errors import UserError
from lsp_agent.system.prompts import prompt

_EXPLORER_TOOLS = ("Read", "Glob", "Grep", "Bash", "Navigate", "Recall")
_ALIASES = {"explorer": "explore", "general": "general-purpose", "plan": "explore"}


def definition_of(catalog: Catalog, name: str) -> AgentDefinition:
    built_in = [
        AgentDefinition("Explore", "", prompt(__file__, "explorer"), _EXPLORER_TOOLS),
        AgentDefinition("general-purpose", "", prompt(__file__, "general")),
    ]
    known = {agent.name.lower(): agent for agent in [*built_in, *catalog.agents()]}
    for wanted in (name.lower(), _ALIASES.get(name.lower(), "")):
        if fault := catalog.agent_fault(wanted):
            raise UserError(f"The subagent {name} cannot run. {fault}.")
        if wanted in known:
            return known[wanted]
    names = ", ".join(agent.name for agent in known.values())
    raise UserError(f"There is no subagent {name}. There are: {names}.")


def role_for(parent: AgentState, name: str, call_id: str, asked_model: str | None) -> Role:
    definition = definition_of(parent.checkout.catalog, name)
    for remark in definition.remarks:
        parent.session.warn_once(f"The subagent {definition.name}: {remark}", "settings")
    named = None if asked_model == "inherit" else asked_model or definition.model
    model = parent.choices.model_for(named, parent.model)
    if asked_model and named and not model:
        raise UserError(f"A subagent cannot use the model {named} here. Leave out `model`.")
    return Role(
        system=f"{definition.prompt}\n\n{prompt(__file__, 'subagent')}",
        parent=call_id,
        model=model,
        max_turns=definition.max_turns,
        read_only=definition.tools is _EXPLORER_TOOLS,
        definition=definition,
        inherited_tools=frozenset(filter(parent.tool_called, parent.tools)),
    )


def answer_of(ending: Ending, window: Window) -> str:
    if ending.outcome == "done":
        answer = ending.text or "The subagent finished without an answer."
        return "\n\n".join([answer, *(check.sentence for check in ending.broken)])
    said = [item.entry.said for item in window.items if isinstance(item.entry, Reply) and item.entry.said]
    return "\n\n".join([f"The subagent did not finish. {ending.text}", *said[-1:]])
