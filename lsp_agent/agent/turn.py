"""The state of one turn."""

from dataclasses import dataclass, field

from lsp_agent.conversation.entries import Spend
from lsp_agent.system.json import Json


@dataclass
class Turn:
    """What lasts from a prompt to the end of the work on it."""

    began_after: int = 0  # The skills that were loaded after this entry are its own.
    forks: dict[str, str] = field(default_factory=dict)  # The skill that an Agent call runs, by call id.
    rules: list[str] = field(default_factory=list)  # The allowed-tools of its skills.
    model: str | None = None  # A skill's.
    may_save: bool | None = None  # The user's answer on saving before commands, once asked.
    proposes: bool = False  # See `Submission.proposes`.
    stopped: str = ""  # Why a hook wants it to end.
    has_changes: bool = False
    steps: int = 0
    spends: list[Spend] = field(default_factory=list)
    denials: list[Json] = field(default_factory=list)
