"""How a front end runs the agent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from lsp_agent.system.json import Json


@dataclass(frozen=True)
class Options:
    interactive: bool = True  # Somebody can answer questions.
    editor: bool = True  # Somebody watches the status and reviews the changes.
    asks_for_key: bool = False  # The editor has a box for the API key.
    can_save: bool = True  # The editor saves a buffer when it is asked to.
    cache_ttl: Literal["5m", "1h"] = "1h"
    max_turns: int | None = None
    tools: Sequence[str] | None = None  # The only built-in tools to offer.
    system: str | None = None  # In place of the built-in system prompt.
    extra_system: str = ""
    extra_subagent_system: str = ""
    output_schema: Json | None = None  # Each turn ends with an answer that fits it.
    permission_tool: str | None = None  # The MCP tool that approves calls in the user's place.
    stream_events: bool = False  # Send `StreamEvent`s.
    setup: str = ""  # "init" or "maintenance": the Setup hooks to run first.
