"""How a front end runs the agent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Options:
    interactive: bool = True  # Somebody can answer questions.
    editor: bool = True  # Somebody watches the status and reviews the changes.
    cache_ttl: Literal["5m", "1h"] = "1h"
    max_turns: int | None = None
    tools: Sequence[str] | None = None  # The only built-in tools to offer.
    extra_system: str = ""
