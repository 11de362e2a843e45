"""What sets the main agent and each kind of subagent apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lsp_agent.instructions.skills import AgentDefinition
from lsp_agent.permissions.call import Mode
from lsp_agent.settings.harmless import STRICTNESS
from lsp_agent.tools.base import Tool

if TYPE_CHECKING:
    from lsp_agent.agent.thread import Thread


@dataclass(frozen=True)
class Role:
    """What a thread is for."""

    system: str
    tools: Callable[["Thread"], Sequence[Tool]]
    parent: str | None = None  # The Agent call that it answers.
    model: str | None = None
    max_turns: int | None = None
    read_only: bool = False
    agent: AgentDefinition | None = None

    def mode_within(self, mode: Mode) -> Mode:
        """A subagent's own mode counts only where it is stricter than the conversation's."""
        own = self.agent.mode if self.agent else None
        return max(mode, own or mode, key=STRICTNESS.index)
