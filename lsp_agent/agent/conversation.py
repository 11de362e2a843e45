"""What the main thread of a conversation shares with its subagents: mode, rules, cost and changes."""

from pathlib import Path

from lsp_agent.agent.changes import Changes
from lsp_agent.agent.project import Project
from lsp_agent.agent.turn import Turn
from lsp_agent.conversation.entries import Choice, Spend
from lsp_agent.conversation.log import Log
from lsp_agent.model import catalog
from lsp_agent.model.types import Response
from lsp_agent.permissions.call import Call, Mode, Verdict


class Conversation:
    def __init__(self, project: Project, log: Log, began: str) -> None:
        self.project = project
        self.log = log
        self.began: str | None = began  # startup, resume or clear, until the first prompt has seen to it.
        self.turn = Turn()
        self.changes = Changes(project, log)
        self.approved: set[Path] = set()  # Secret files that instructions may import.
        self.trust_shown = ""  # What `/trust` last listed, so that a yes covers nothing added since.
        # The cap is on a conversation in an editor, and on one run elsewhere.
        self._cost_before = 0.0 if project.options.editor else log.cost

    def choose(self, **choices: object) -> None:
        self.log.append(*(Choice(key, value) for key, value in choices.items()))
        self.project.status_changed()

    @property
    def name(self) -> str:
        return str(self.log.choice("name") or "")

    @property
    def mode(self) -> Mode:
        default = self.project.settings.current().default_mode
        mode: Mode = self.log.choice("mode") or default
        # Only a flag or a setting gives this mode, and only while it is in force.
        return default if mode == "bypassPermissions" else mode

    @property
    def model(self) -> str:
        chosen = self.turn.model or self.log.choice("model") or self.project.settings.current().model
        return catalog.resolve(chosen)

    def model_for(self, named: str | None) -> str | None:
        """The model that a skill or a subagent names. It may neither start a local one nor leave one."""
        is_local = any(name.startswith(catalog.LOCAL) for name in (self.model, named or ""))
        return catalog.resolve(named) if named and not is_local else None

    @property
    def effort(self) -> str | None:
        effort: str | None = self.log.choice("effort")
        return effort or self.project.settings.current().effort

    @property
    def rules(self) -> list[str]:
        """What the user allowed for this conversation."""
        return list(self.log.choice("rules") or [])

    def judge(self, call: Call) -> Verdict:
        return self.project.policy.judge(call, self.mode, [*self.rules, *self.turn.rules])

    def spend(self, response: Response, step: bool) -> None:
        usage = response.usage
        spend = Spend(response.cost_usd, usage.input, usage.output, usage.cache_read, usage.cache_write, step)
        self.log.append(spend)
        self.turn.spends.append(spend)

    def cap_reached(self) -> float | None:
        """The spending cap, if it has been reached."""
        cap = self.project.settings.current().max_budget_usd
        return cap if cap is not None and self.log.cost - self._cost_before >= cap else None
