"""The skills, subagents and plugins that the settings allow."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from lsp_agent.extensions.plugins import Plugin, Plugins
from lsp_agent.instructions.definitions import Sort
from lsp_agent.instructions.expansion import Run
from lsp_agent.instructions.places import Place
from lsp_agent.instructions.skills import AgentDefinition, Catalog, Skill
from lsp_agent.permissions.rule_checks import respelled
from lsp_agent.project.plugin_programs import programs_fault, programs_trust_line
from lsp_agent.settings.hooks import hook_trust_line
from lsp_agent.settings.marketplaces import SKILLS_FOLDER
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.files import within
from lsp_agent.system.folders import claude_folder

Owner = TypeVar("Owner", Skill, AgentDefinition)

_STATES = ("on", "name-only", "user-invocable-only", "off")


class AllowedCatalog(Catalog):
    def __init__(
        self, source: SettingsSource, readable: Callable[[Path], bool], warn: Callable[[str], None]
    ) -> None:
        super().__init__(source, readable)
        self._warn = warn
        self.plugins = Plugins(source)

    def refresh(self) -> None:
        self.plugins.refresh()
        super().refresh()

    def wants(self) -> list[str]:
        return [*super().wants(), *(line for each in self.plugins.enabled() for line in self.wants_of(each))]

    def wants_of(self, plugin: Plugin) -> list[str]:
        """Its lines in the trust question. Its servers are asked for with the settings."""
        if plugin.off or not plugin.from_project:
            return []
        return [
            *([plugin.trust_line] if _has_files_to_read(plugin) or plugin.output_styles else []),
            *(hook_trust_line(hook) for hook in plugin.hooks if not hook.fault),
            *([programs_trust_line(plugin)] if plugin.programs() and not programs_fault(plugin) else []),
        ]

    def definitions(self) -> tuple[list[Skill], list[AgentDefinition]]:
        skills, agents = self.with_untrusted()
        trusted = {"", *(plugin.name for plugin in self.plugins.trusted())}
        return [s for s in skills if s.plugin in trusted], [a for a in agents if a.plugin in trusted]

    def with_untrusted(self) -> tuple[list[Skill], list[AgentDefinition]]:
        """`definitions`, with those of the plugins that wait for trust."""
        skills, agents = super().definitions()
        states = self._source.current().skill_overrides

        def state_of(skill: Skill) -> str:
            return states.get("*") or max((states.get(n, "on") for n in skill.spellings), key=_STATES.index)

        limited = (_in_state(skill, state_of(skill)) for skill in self._unlocked("skills", skills))
        return (
            [self._checked(each) for each in limited if each],
            [self._checked(each) for each in self._unlocked("agents", agents)],
        )

    def plugin_problems(self) -> list[str]:
        """Those that the user is warned of. `/plugins` has the rest."""
        found = (text for plugin in self.plugins.all() for text in (*plugin.problems, programs_fault(plugin)))
        return list(filter(None, found))

    def folders(self) -> list[Path]:
        plugins = [plugin.folder for plugin in self.plugins.trusted() if _has_files_to_read(plugin)]
        return [*super().folders(), *plugins, *(plugin.data_folder for plugin in self._naming_their_data())]

    def protected(self) -> list[Path]:
        """What says what a plugin runs, outside `~/.claude`. The workspace itself may be the plugin."""
        ours = claude_folder()
        return [
            path
            for plugin in self.plugins.enabled()
            if plugin.files and not within(plugin.folder, ours)
            for path in (plugin.folder, *plugin.files, plugin.folder / "bin", plugin.folder / "hooks")
        ]

    def make_data_folders(self) -> None:
        """A hook's is made when it runs."""
        starting = {server.plugin for server in self._source.current().mcp_servers}
        with_servers = [plugin for plugin in self.plugins.enabled() if plugin.name in starting]
        for plugin in (*with_servers, *self._naming_their_data()):
            with suppress(OSError):
                plugin.data_folder.mkdir(parents=True, exist_ok=True)

    def _naming_their_data(self) -> list[Plugin]:
        """Any other's data folder is for its hooks and servers alone, which may keep secrets there."""
        if not (plugins := self.plugins.trusted()):
            return []
        skills, agents = super().definitions()
        texts = [*((s.plugin, s.body) for s in skills), *((a.plugin, a.prompt) for a in agents)]
        names = {plugin for plugin, text in texts if plugin and "${CLAUDE_PLUGIN_DATA}" in text}
        return [plugin for plugin in plugins if plugin.name in names]

    def _plugin_places(self) -> Iterator[Place]:
        for plugin in self.plugins.enabled():
            found: list[tuple[Path, Sort, str]] = [
                # A skills folder's own SKILL.md is already a plain skill.
                *((path, "skill", "") for path in plugin.skills if not _is_plain_skill(plugin, path)),
                *((path, "command", name) for path, name in plugin.commands),
                *((path, "agent", "") for path in plugin.agents),
            ]
            for path, sort, name in found:
                yield Place(
                    path,
                    sort,
                    plugin.from_project,
                    plugin.boundary,
                    plugin=plugin.name,
                    prefix=plugin.prefix,
                    variables=plugin.variables,
                    name=name,
                )

    def _unlocked(self, surface: str, found: list[Owner]) -> list[Owner]:
        if surface not in self._source.current().only_built_in:
            return found
        kept = [each for each in found if each.plugin or each.managed]
        if len(kept) < len(found):
            self._warn(f"Your own and the project's {surface} are off: strictPluginOnlyCustomization is set.")
        return kept

    def last_seen(self, name: str) -> Skill | None:
        skill = super().last_seen(name)
        return skill and self._checked(skill)

    def _checked(self, owner: Owner) -> Owner:
        """Without hooks that the settings forbid."""
        owner = _respelled(owner)
        if not (owner.hooks and (settings := self._source.current()).only_managed_hooks):
            return owner
        if owner.plugin and settings.plugins.runs_hooks_of(owner.plugin):
            return owner
        self._warn(
            f"The hooks of {owner.hooks[0].origin.label} are off: the settings allow only managed ones."
        )
        faults = [hook.fault for hook in owner.hooks if hook.fault]
        remarks = tuple(each for each in owner.remarks if not any(fault in each for fault in faults))
        return replace(owner, hooks=(), remarks=remarks)

    async def expand(self, skill: Skill, arguments: str, variables: Mapping[str, str], run: Run) -> str:
        async def refuse(command: str) -> str:
            self._warn(f"The skill {skill.name} did not run `{command}`: disableSkillShellExecution is set.")
            return f"[`{command}` did not run: the settings forbid commands in skills.]"

        return await super().expand(
            skill, arguments, variables, run if self._source.current().skill_commands else refuse
        )


def _has_files_to_read(plugin: Plugin) -> bool:
    return bool(plugin.skills or plugin.commands or plugin.agents or plugin.programs())


def _is_plain_skill(plugin: Plugin, path: Path) -> bool:
    return path == plugin.folder and plugin.name.endswith(f"@{SKILLS_FOLDER}")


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
