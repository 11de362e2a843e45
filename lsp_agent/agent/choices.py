"""What the user chose for a conversation: its name, mode, model and rules. The log keeps them."""

import os
from pathlib import Path
from typing import Literal

from lsp_agent.agent.supervisor import Supervisor
from lsp_agent.api.events import StatusChanged
from lsp_agent.api.status import Mode
from lsp_agent.log.entries import Choice, Prompt
from lsp_agent.log.log import Log
from lsp_agent.model import allowed, catalog
from lsp_agent.settings.source import SettingsSource

SandboxAccess = Literal["read", "write", "host"]
_FLAG_MODEL = "model flag"


class Choices:
    def __init__(self, log: Log, settings: SettingsSource, session: Supervisor) -> None:
        self.log = log
        self.approved_imports: set[Path] = set()  # Secret files that instructions may import. Not stored.
        self.told_blocked: set[tuple[Path, str]] = set()  # By the sandbox, with why. Not stored.
        self._settings = settings
        self._session = session

    def choose(self, **choices: object) -> None:
        self.log.append(*(Choice(key, value) for key, value in choices.items()))
        self._session.emit(StatusChanged())

    @property
    def name(self) -> str:
        return str(self.log.choice("name") or "")

    @property
    def mode(self) -> Mode:
        settings = self._settings.current()
        mode: Mode = self.log.choice("mode") or settings.default_mode
        if mode == "auto" and settings.auto_disabled:
            return "default"
        # Only a flag or a setting gives this mode, and only while it is in force.
        return settings.default_mode if mode == "bypassPermissions" else mode

    def mode_was_used(self) -> bool:
        """Whether a prompt has been sent since the mode was last chosen."""
        chosen = max((each.id for each in self.log.all(Choice) if each.entry.key == "mode"), default=0)
        return any(prompt.id > chosen for prompt in self.log.all(Prompt))

    @property
    def rules(self) -> list[str]:
        """What the user allowed for this conversation."""
        return list(self.log.choice("rules") or [])

    def allowed_in_sandbox(self, kind: SandboxAccess) -> list[str]:
        """The absolute paths, or the hosts, that the user allowed for this conversation."""
        return list(self.log.choice(f"sandbox {kind}") or [])

    def allow_in_sandbox(self, kind: SandboxAccess, name: str) -> None:
        self.choose(**{f"sandbox {kind}": list(dict.fromkeys([*self.allowed_in_sandbox(kind), name]))})

    def revoke_in_sandbox(self, kind: SandboxAccess, name: str) -> bool:
        """False if it was not allowed."""
        if name not in (names := self.allowed_in_sandbox(kind)):
            return False
        self.choose(**{f"sandbox {kind}": [each for each in names if each != name]})
        return True

    def model(self, preferred: str | None = None) -> str:
        """The first that the settings allow, of `preferred`, the user's choice and the settings' own."""
        return allowed.choose(self._models_wanted(preferred), self._settings.current())

    def wants_long_context(self, model: str, preferred: str | None) -> bool:
        """The first name for the model decides, so `/model opus` takes back a setting's `opus[1m]`."""
        rules = self._settings.current().models
        names = [
            name for name in (*self._models_wanted(preferred), *rules.fallbacks) if self._id(name) == model
        ]
        return rules.long_context and catalog.asks_for_long_context(model, names[:1])

    def tell_if_model_replaced(self, preferred: str | None) -> None:
        used = self.model(preferred)
        if (wanted := self._models_wanted(preferred)) and self._id(wanted[0]) != used:
            self._tell_replaced(wanted[0], used)

    def model_for(self, named: str | None, in_use: str) -> str | None:
        """The model that a skill or a subagent names. It may neither start a local one nor leave one."""
        if not named or any(name.startswith(catalog.LOCAL) for name in (in_use, named)):
            return None
        model = allowed.allowed_version(named, self._settings.current())
        if model != self._id(named):
            self._tell_replaced(named, model or in_use)
        return model

    def effort_for(self, model: str, preferred: str | None = None) -> str | None:
        settings = self._settings.current()
        wanted = preferred or self.log.choice("effort") or settings.effort
        return allowed.limited_effort(model, wanted, settings)

    def inherited(self) -> dict[str, object]:
        """What a conversation that goes on with this one's work starts with."""
        kept = {key: self.log.choice(key) for key in ("mode", "model", "effort")}
        return kept | ({_FLAG_MODEL: named} if (named := self.log.choice(_FLAG_MODEL)) else {})

    def keep_model_flag(self) -> None:
        """Resumed without `--model`, it must not move to a dearer model, or leave this machine."""
        named = self._settings.flags.model
        if named and named == self._settings.current().model and named != self.log.choice(_FLAG_MODEL):
            self.log.append(Choice(_FLAG_MODEL, named))

    def yield_to_flags(self) -> None:
        """In a resumed conversation, what the command line says now beats what was chosen then."""
        flags = self._settings.flags
        limited = flags.allowed_tools is not None
        overridden = {
            "model": (names_model := flags.model or flags.sets("model")),
            _FLAG_MODEL: names_model or os.environ.get("ANTHROPIC_MODEL"),
            "effort": flags.effort or flags.sets("effortLevel"),
            "mode": flags.permission_mode
            or flags.sets("permissions.defaultMode")
            or (limited and self.log.choice("mode") != "plan"),
            **dict.fromkeys(("rules", "sandbox write", "sandbox host"), limited),
        }
        self.choose(**{key: None for key, given in overridden.items() if given and self.log.choice(key)})

    def _models_wanted(self, preferred: str | None) -> list[str]:
        chosen = self.log.choice("model") or self.log.choice(_FLAG_MODEL)
        names = list(filter(None, [preferred, chosen, self._settings.current().model]))
        planning = [each for name in names for each in catalog.when_planning(name)]
        return planning if planning != names and self.mode == "plan" else names

    def _id(self, name: str) -> str:
        return allowed.resolve(name, self._settings.current())

    def _tell_replaced(self, wanted: str, used: str) -> None:
        refusal = allowed.refusal(wanted, self._settings.current())
        self._session.warn_once(f"{refusal} {used} is used instead.", "settings")
