"""The skills, subagents and plugins that the settings allow."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from lsp_agent.extensions.plugins import Plugins
from lsp_agent.instructions.expansion import Run
from lsp_agent.instructions.skills import AgentDefinition, Catalog, Skill
from lsp_agent.permissions.rule_checks import respelled
from lsp_agent.settings.hooks import hook_trust_line
from lsp_agent.settings.source import SettingsSource

Owner = TypeVar("Owner", Skill, AgentDefinition)


class AllowedCatalog(Catalog):
    def __init__(
        self, source: SettingsSource, readable: Callable[[Path], bool], warn: Callable[[str], None]
    ) -> None:
        super().__init__(source, readable)
        self._warn = warn
        self.plugins = Plugins(source)

    def wants(self) -> list[str]:
        hooks = (hook for plugin in self.plugins.enabled() if plugin.from_project for hook in plugin.hooks)
        return [*super().wants(), *(hook_trust_line(hook) for hook in hooks if not hook.fault)]

    def definitions(self) -> tuple[list[Skill], list[AgentDefinition]]:
        skills, agents = super().definitions()
        settings = self._source.current()
        for surface, found in (("skills", skills), ("agents", agents)):
            if found and surface in settings.only_built_in:
                self._warn(
                    f"Your own and the project's {surface} are off: strictPluginOnlyCustomization is set."
                )
                found.clear()
        states = settings.skill_overrides
        limited = (_in_state(skill, states.get("*") or states.get(skill.name, "on")) for skill in skills)
        return [self._checked(each) for each in limited if each], list(map(self._checked, agents))

    def last_seen(self, name: str) -> Skill | None:
        skill = super().last_seen(name)
        return skill and self._checked(skill)

    def _checked(self, owner: Owner) -> Owner:
        """Without hooks that the settings forbid."""
        owner = _respelled(owner)
        if not (owner.hooks and self._source.current().only_managed_hooks):
            return owner
        self._warn(
            f"The hooks of {owner.hooks[0].origin.label} are off: the settings allow only managed ones."
        )
        faults = [hook.fault for hook in owner.hooks if hook.fault]
        remarks = tuple(each for each in owner.remarks if not any(fault in each for fault in faults))
        return replace(owner, hooks=(), remarks=remarks)

    async def expand(self, skill: Skill, arguments: str, run: Run) -> str:
        async def refuse(command: str) -> str:
            self._warn(f"The skill {skill.name} did not run `{command}`: disableSkillShellExecution is set.")
            return f"[`{command}` did not run: the settings forbid commands in skills.]"

        return await super().expand(
            skill, arguments, run if self._source.current().skill_commands else refuse
        )


def _respelled(owner: Owner) -> Owner:
    """A misspelt tool that it forbids is still forbidden."""
    slips: list[str] = [
        f"{rule} names no tool, and is read as {respelled(rule)}."
        for rule in owner.disallowed_tools
        if respelled(rule) != rule
    ]
    if not slips:
        return owner
    meant: tuple[str, ...] = tuple(map(respelled, owner.disallowed_tools))
    return replace(owner, disallowed_tools=meant, remarks=(*owner.remarks, *slips))


def _in_state(skill: Skill, state: str) -> Skill | None:
    match state:
        case "off":
            return None
        case "user-invocable-only":
            return replace(skill, model_invocable=False)
        case "name-only":
            return replace(skill, description="")
    return skill
