"""Finds the skills, custom commands and subagents, and settles which of them has each name."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from lsp_agent.instructions.definitions import (
    AgentDefinition,
    Skill,
    definition_fault,
    is_note,
    read_agent,
    read_skill,
)
from lsp_agent.instructions.expansion import Run, expand_body
from lsp_agent.instructions.given_agents import given_agents
from lsp_agent.instructions.looks import Kept, Looks
from lsp_agent.instructions.page import Page
from lsp_agent.instructions.places import SKILL_FILE, Place, places_in
from lsp_agent.instructions.shelf import Shelf, is_folder, present, project_top
from lsp_agent.instructions.walk import granted, harmless, outside_want
from lsp_agent.settings.hooks import Hook
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown, within
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.paths import trusted_path
from lsp_agent.workspace.git import is_ignored

__all__ = ["AgentDefinition", "Catalog", "Skill"]

Definition = TypeVar("Definition", Skill, AgentDefinition)


@dataclass
class _Scan:
    looks: Looks
    plugin_looks: Looks = field(default_factory=Looks)  # These may be thousands: only `refresh` checks them.
    skills: dict[str, Skill] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)  # The skills' names and aliases.
    agents: dict[str, AgentDefinition] = field(default_factory=dict)
    problems: list[tuple[str, Path, str]] = field(default_factory=list)  # Each after its plugin, if any.
    broken_agents: dict[str, str] = field(default_factory=dict)  # Why, by lower-case name.
    wants: list[str] = field(default_factory=list)
    folders: dict[Path, None] = field(default_factory=dict)


class Catalog:
    def __init__(self, source: SettingsSource, readable: Callable[[Path], bool]) -> None:
        self._source = source
        self._readable = readable
        self._shelf = Shelf()
        self._kept: Kept[_Scan] = Kept()
        self._top = project_top(source.root)
        self._seen: dict[str, Skill] = {}
        self._visited: dict[Path, bool] = {}  # Subfolders with definitions, and whether those count.

    def skills(self) -> list[Skill]:
        return self.definitions()[0]

    def agents(self) -> list[AgentDefinition]:
        return self.definitions()[1]

    def definitions(self) -> tuple[list[Skill], list[AgentDefinition]]:
        """The skills and the subagents, each by name, for one look at the disk."""
        scan = self._scan()
        return [scan.skills[n] for n in sorted(scan.skills)], [scan.agents[n] for n in sorted(scan.agents)]

    def skill_named(self, name: str) -> Skill | None:
        """By its name or its folder's. A plugin's needs no prefix where that leaves no doubt."""
        skills, taken = self.skills(), self._scan().taken
        found = [skill for skill in skills if name in (skill.name, *skill.aliases)]
        if name not in taken:
            found = [skill for skill in skills if skill.plugin and skill.name.partition(":")[2] == name]
        return found[0] if len(found) == 1 else None

    def visit(self, paths: Iterable[Path]) -> bool:
        """Takes in the skills and commands of the subfolders that hold these files. True if any are new."""
        root, before = self._source.root, self._subfolders()
        for folder in {parent for path in paths for parent in path.parents if root in parent.parents}:
            if folder not in self._visited and any(map(is_folder, (folder / ".claude", folder / ".agents"))):
                foreign = {"..", ".claude", "node_modules"}.intersection(folder.relative_to(root).parts)
                self._visited[folder] = not (foreign or real(folder) != folder or is_ignored(folder))
        return self._subfolders() != before

    def _subfolders(self) -> list[Path]:
        return sorted(folder for folder, counts in self._visited.items() if counts)

    def agent_fault(self, name: str) -> str | None:
        """Why the file that defines this subagent is skipped, if it is."""
        return self._scan().broken_agents.get(name.lower())

    def last_seen(self, name: str) -> Skill | None:
        """The skill as it is now, or as it was before its file broke or went."""
        self._scan()
        return self._seen.get(name)

    def skipped(self, plugin: str = "") -> list[tuple[Path, str]]:
        """The files that are left out, each with the reason: that plugin's, or those outside plugins."""
        return [(path, reason) for owner, path, reason in self._scan().problems if owner == plugin]

    def problems(self, plugin: str = "") -> list[str]:
        return [f"{shown(path, self._source.root)} is skipped: {why}." for path, why in self.skipped(plugin)]

    def wants(self) -> list[str]:
        """The lines that links leading out of the repository add to the trust question."""
        return list(self._scan().wants)

    def folders(self) -> list[Path]:
        """Where the files that skills refer to are, which may be read without asking."""
        return list(self._scan().folders)

    async def expand(self, skill: Skill, arguments: str, variables: Mapping[str, str], run: Run) -> str:
        """The body with its arguments filled in, and each !`command` replaced by what `run` gives."""
        return await expand_body(skill.body, arguments, variables, run, skill.argument_names)

    def refresh(self) -> None:
        """Takes in changes to plugins. Other files are checked at each use."""
        if not self._scan().plugin_looks.hold():
            self._kept = Kept()

    def _scan(self) -> _Scan:
        return self._kept.get((self._source.revision(), self._subfolders()), self._scan_afresh)

    def _plugin_places(self) -> Iterable[Place]:
        return ()

    def _places(self, looks: Looks) -> list[Place]:
        """The first of a name wins: the user's skill, but the project's subagent."""
        source, root = self._source, self._source.root
        own = [looks.at(folder) for folder in (claude_folder(), Path.home() / ".agents")]

        def of_project(folder: Path, boundary: Path, subfolder: str = "") -> Iterator[Place]:
            for each in (folder / ".claude", folder / ".agents"):
                if present(looks.at(each)) and real(each) not in map(real, own):
                    yield from places_in(each, True, boundary, subfolder=subfolder)

        above = [folder for folder in (root, *root.parents) if within(folder, self._top)]
        in_project = source.flags.discovers("project")
        project = [place for folder in above if in_project for place in of_project(folder, self._top)]
        added = [
            real(trusted_path(os.path.expanduser(each), source.project))  # noqa: PTH111
            for each in source.flags.add_dirs
        ]
        rest = [place for folder in added if folder not in above for place in of_project(folder, folder)]
        for folder in (each for each in self._subfolders() if in_project and each not in added):
            rest += of_project(folder, self._top, folder.relative_to(root).as_posix())
        user = [
            place for folder in own if source.flags.discovers("user") for place in places_in(folder, False)
        ]
        return [
            *places_in(source.managed_folder / ".claude", False, managed=True),
            *(place for place in user if place.sort != "agent"),
            *project,
            *(place for place in user if place.sort == "agent"),
            *rest,
            *self._plugin_places(),
        ]

    def _scan_afresh(self, looks: Looks) -> _Scan:
        scan = _Scan(looks, agents=given_agents(self._source.flags.agents))
        for place in self._places(looks):
            pages = list(self._pages(place, scan))
            if place.sort == "agent":
                _add_agents(place, pages, scan)
            else:
                _add_skills(place, pages, scan)
        for skill in [each for each in scan.skills.values() if each.plugin and each.agent]:
            if (own := f"{skill.name.partition(':')[0]}:{skill.agent}") in scan.agents:
                scan.skills[skill.name] = replace(skill, agent=own)
        self._seen |= scan.skills
        files = (skill.path for skill in scan.skills.values() if not skill.plugin)
        scan.folders = dict.fromkeys(real(path.parent) for path in files if path.name == SKILL_FILE)
        return scan

    def _pages(self, place: Place, scan: _Scan) -> Iterator[tuple[Path, Page]]:
        def may_follow(path: Path) -> bool:
            return self._may_follow(path, place, scan)

        looks = scan.plugin_looks if place.plugin else scan.looks
        try:
            paths = place.files(may_follow, looks)
        except (UserError, OSError) as error:
            scan.problems.append((place.plugin, place.path, str(error)))
            return
        for path in filter(may_follow, paths):
            try:
                target = real(path)
                if target != path and not looks.ask(harmless, path, target, self._readable):
                    raise UserError(
                        "it links to a file that may hold secrets, or that a permission rule covers"
                    )
                with looks.reading():
                    page = self._shelf.read(target)
                if is_note(path, page, place.sort):
                    continue
                if fault := definition_fault(page, place.sort, bool(place.plugin)):
                    name = place.names(path, page)[0]
                    # Another of its name must not run in its place, without its limits.
                    if place.sort == "agent" and page.front.fields and name not in scan.agents:
                        why = f"{shown(path, self._source.root)}:{fault.line + 1}: {fault.message}"
                        scan.broken_agents.setdefault(name.lower(), why)
                    raise UserError(f"line {fault.line + 1}: {fault.message}")
            except UserError as error:
                scan.problems.append((place.plugin, path, str(error)))
            else:
                yield path, page

    def _may_follow(self, path: Path, place: Place, scan: _Scan) -> bool:
        if not place.boundary or (target := real(path)).is_relative_to(place.boundary):
            return True
        where = shown(target, self._source.root)
        if place.plugin:
            reason = f"it links to {where}, outside the plugin"
        elif granted(self._source, target):
            return True
        else:
            scan.wants.append(outside_want(target, self._source.root))
            reason = f"it links to {where}, outside the repository, and is not trusted yet (see /trust)"
        scan.problems.append((place.plugin, path, reason))
        return False


def _add_skills(place: Place, pages: list[tuple[Path, Page]], scan: _Scan) -> None:
    """A folder's name belongs to its own skill, whatever the one beside it calls itself."""
    named = [(path, page, place.names(path, page)) for path, page in pages]
    folders = {names[-1] for _, _, names in named}
    for path, page, names in named:
        wanted = [name for name in names if name == names[-1] or name not in folders]
        if place.subfolder and scan.taken.intersection(wanted):
            wanted = [f"{'-'.join(place.subfolder.split())}:{name}" for name in wanted]
        if not (free := [name for name in wanted if name not in scan.taken]):
            continue
        scan.taken.update(free)
        skill = _placed(read_skill(path, page, free[0], place.from_project), place)
        scope = f"For files in {place.subfolder}/. " if place.subfolder else ""
        scan.skills[skill.name] = replace(
            skill,
            description=scope + skill.description,
            aliases=tuple(free[1:]),
            spellings=tuple(dict.fromkeys([*free, *names])),
            subfolder=place.subfolder,
        )


def _add_agents(place: Place, pages: list[tuple[Path, Page]], scan: _Scan) -> None:
    for path, page in pages:
        (name,) = place.names(path, page)
        if name.lower() not in scan.broken_agents and (
            name not in scan.agents or (place.managed and not scan.agents[name].path)
        ):
            agent = _placed(read_agent(path, page, name, place.from_project), place)
            if place.plugin and agent.hooks:
                remark = "The hooks of a plugin's subagent do not run."
                agent = replace(agent, hooks=(), remarks=(*agent.remarks, remark))
            scan.agents[name] = agent


def _placed(definition: Definition, place: Place) -> Definition:
    hooks = _with_variables(definition.hooks, place)
    return replace(
        definition, plugin=place.plugin, managed=place.managed, variables=place.variables, hooks=hooks
    )


def _with_variables(hooks: tuple[Hook, ...], place: Place) -> tuple[Hook, ...]:
    return tuple(replace(hook, variables=(*hook.variables, *place.variables)) for hook in hooks)
