"""The `agent` setting: the main agent takes on a subagent's prompt, tools and hooks."""

from dataclasses import replace

from lsp_agent.agent.state import AgentState
from lsp_agent.agent.subagents import definition_of, only_reads, tell_remarks
from lsp_agent.instructions.skills import AgentDefinition
from lsp_agent.settings.harmless import STRICTNESS
from lsp_agent.system.errors import UserError


def settle_role(state: AgentState) -> None:
    """Before each turn. A conversation keeps the subagent that it began with, unless a flag names another."""
    settings, began_with = state.checkout.settings.current(), state.log.choice("agent")
    if not (name := settings.agent_flag or began_with or settings.agent):
        return
    try:
        definition = definition_of(state.checkout.catalog, name)
    except UserError as error:
        raise UserError(
            f"This conversation runs as the subagent {name}. {error} Fix its file or the `agent` setting"
            + (", or begin another conversation with /clear." if began_with else ".")
        ) from error
    if definition.isolated and not state.checkout.worktree:
        raise UserError(f"The subagent {name} works only in a worktree. Use /new worktree, or --worktree.")
    tell_remarks(state, definition)
    state.role = replace(
        state.role,
        definition=definition,
        read_only=only_reads(definition),
        max_turns=min(filter(None, [state.options.max_turns, definition.max_turns]), default=None),
    )
    if definition.name != began_with:
        state.choices.choose(agent=definition.name, **_defaults(state, definition))


def _defaults(state: AgentState, definition: AgentDefinition) -> dict[str, str]:
    """These are set once, so that the user can still change them."""
    flags, mode = state.checkout.settings.flags, definition.mode
    is_stricter = mode and STRICTNESS.index(mode) > STRICTNESS.index(state.choices.mode)
    wanted = {
        "model": None if flags.model else state.choices.model_for(definition.model, state.model),
        "effort": definition.effort,
        "mode": mode if is_stricter and not flags.permission_mode else None,
    }
    return {key: value for key, value in wanted.items() if value and not state.log.choice(key)}
