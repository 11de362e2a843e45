"""A turn: the work from a prompt to the last reply. The main agent shares its state with its subagents."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.agent.follow_ups import FollowUps
from lsp_agent.api.events import BrokenCheck, TurnEnd, TurnOutcome
from lsp_agent.instructions.skills import Skill
from lsp_agent.system.json import Json


@dataclass
class Turn:
    began_after: int = 0  # The skills that were loaded after this entry are its own.
    forks: dict[str, Skill] = field(default_factory=dict)  # The skill that an Agent call runs, by call id.
    rules: list[str] = field(default_factory=list)  # The allowed-tools of its skills.
    model: str | None = None  # A skill's.
    effort: str | None = None  # A skill's.
    may_save: bool | None = None  # The user's answer on saving before commands, once asked.
    told_unsaved: set[Path] = field(default_factory=set)  # The user knows that commands miss these.
    proposes: bool = False  # See `Message.proposes`.
    stopped: str = ""  # Why a hook wants it to end.
    changed: set[str] = field(default_factory=set)  # The paths of the files.
    answer: Json | None = None  # What the model gave StructuredOutput.
    follow_ups: FollowUps = field(default_factory=FollowUps)


@dataclass(frozen=True)
class Ending:
    outcome: TurnOutcome
    text: str = ""
    conversation: str = ""  # The one that a command has taken the user to.
    broken: Sequence[BrokenCheck] = ()
    changes: str = ""  # With `checks`, as in `TurnEnd`.
    checks: str = ""

    def event(self, prompts: Sequence[str], aside: bool = False) -> TurnEnd:
        return TurnEnd(prompts, self.outcome, self.text, aside, self.broken, self.changes, self.checks)
