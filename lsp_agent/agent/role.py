"""What sets the main agent and each kind of subagent apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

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
