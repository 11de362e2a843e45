"""Who makes a tool call: the model, a skill, a check, an attachment or the user."""

from dataclasses import dataclass

from lsp_agent.agent.edit_series import EditSeries
from lsp_agent.checks.check import Check
from lsp_agent.system.json import Json


@dataclass(frozen=True)
class Caller:
    """By default, the model."""

    skill: Json | None = None  # The skill, as hooks see it.
    attaches: str = ""  # The title of what the call attaches to a message. Such a call is not shown.
    agreed: bool = False  # The user has chosen this file, or has already said yes to it.
    unattended: bool = False  # Nobody asked for it, so it is refused rather than put to the user.
    check: Check | None = None  # The one that requires the command.
    user: bool = False  # A `!command`.
    vouched: bool = False  # The user has just typed it, so only a guard makes it ask.
    series: EditSeries | None = None  # The edits of its reply, if it is one of them.

    @property
    def is_model(self) -> bool:
        return not (self.skill or self.attaches or self.check or self.user)
