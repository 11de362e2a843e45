"""What the main thread of a conversation shares with its subagents: mode, rules, cost and changes."""

from pathlib import Path

from lsp_agent.agent.changes import Changes
from lsp_agent.agent.project import Project
from lsp_agent.agent.spending import check_cap
from lsp_agent.agent.turn import Turn
from lsp_agent.conversation.entries import Choice, Spend
from lsp_agent.conversation.log import Log
from lsp_agent.model import allowed, catalog
from lsp_agent.model.types import Usage
from lsp_agent.permissions.call import Call, Mode, Verdict
from lsp_agent.permissions.confinement import confined
from lsp_agent.settings.values import Settings


class Conversation:
    def __init__(self, project: Project, log: Log, began: str) -> None:
        self.project = project
        self.log = log
        self.began: str | None = began  # startup, resume or clear, until the first prompt has seen to it.
        self.turn = Turn()
        self.changes = Changes(project, log)
        self.approved: set[Path] = set()  # Secret files that instructions may import.
        self.trust_shown = ""  # What `/trust` last listed, so that a yes covers nothing added since.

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
        settings = self.project.settings.current()
        return allowed.choose(self._models_wanted(settings), settings)

    def _models_wanted(self, settings: Settings) -> list[str]:
        return list(filter(None, [self.turn.model, self.log.choice("model"), settings.model]))

    def tell_if_model_replaced(self) -> None:
        settings = self.project.settings.current()
        if (wanted := self._models_wanted(settings)) and catalog.resolve(wanted[0]) != self.model:
            self._tell_replaced(wanted[0], self.model)

    def _tell_replaced(self, wanted: str, used: str) -> None:
        refusal = allowed.refusal(wanted, self.project.settings.current())
        self.project.warn_once(f"{refusal} {used} is used instead.", "settings")

    def model_for(self, named: str | None) -> str | None:
        """The model that a skill or a subagent names. It may neither start a local one nor leave one."""
        if not named or any(name.startswith(catalog.LOCAL) for name in (self.model, named)):
            return None
        model = allowed.allowed_version(named, self.project.settings.current())
        if model != catalog.resolve(named):
            self._tell_replaced(named, model or self.model)
        return model

    def effort_for(self, model: str) -> str | None:
        settings = self.project.settings.current()
        return allowed.limited_effort(model, self.log.choice("effort") or settings.effort, settings)

    @property
    def effort(self) -> str | None:
        return self.effort_for(self.model)

    @property
    def rules(self) -> list[str]:
        """What the user allowed for this conversation."""
        return list(self.log.choice("rules") or [])

    def judge(self, call: Call, mode: Mode | None = None) -> Verdict:
        project = self.project
        from_skills = [] if project.settings.current().only_managed_rules else self.turn.rules
        verdict = project.policy.judge(call, mode or self.mode, [*self.rules, *from_skills])
        return confined(verdict, call, project.settings, project.free_folders)

    def spend(self, usage: Usage, cost: float, step: bool = False) -> None:
        spend = Spend(cost, usage.input, usage.output, usage.cache_read, usage.cache_write, step)
        self.project.spent += cost
        self.turn.spends.append(spend)
        self.log.append(spend)

    def check_cap(self, model: str) -> None:
        """The cap is on a conversation in an editor, and on one run elsewhere."""
        project = self.project
        check_cap(project, self.log.cost if project.options.editor else project.spent, model)
