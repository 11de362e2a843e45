"""What sets the main agent and each kind of subagent apart."""

from dataclasses import dataclass

from lsp_agent.instructions.skills import AgentDefinition


@dataclass(frozen=True)
class Role:
    system: str
    parent: str | None = None  # The Agent call that a subagent answers.
    model: str | None = None
    effort: str | None = None
    in_background: bool = False
    max_turns: int | None = None
    read_only: bool = False
    definition: AgentDefinition | None = None
    for_hook: bool = False  # It judges an event.
    inherited_tools: frozenset[str] = frozenset()  # A subagent has no built-in tool that its parent lacks.
