"""The user's and the project's skills, custom commands and subagents."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.instructions.definitions import (
    AgentDefinition,
    Skill,
    Sort,
    agent_name,
    definition_fault,
    is_note,
    read_agent,
    read_skill,
)
from lsp_agent.instructions.expansion import Run, expand_body
from lsp_agent.instructions.looks import Kept, Looks
from lsp_agent.instructions.page import Page
from lsp_agent.instructions.shelf import Shelf, is_folder, markdown_files, present, project_top
from lsp_agent.instructions.walk import granted, harmless, outside_want
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown, within
from lsp_agent.system.folders import claude_folder

__all__ = ["AgentDefinition", "Catalog", "Skill"]


@dataclass
class _Scan:
    looks: Looks
    skills: dict[str, Skill] = field(default_factory=dict)
    agents: dict[str, AgentDefinition] = field(default_factory=dict)
    problems: list[tuple[Path, str]] = field(default_factory=list)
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

    def skills(self) -> list[Skill]:
        return self.definitions()[0]

    def agents(self) -> list[AgentDefinition]:
        return self.definitions()[1]

    def definitions(self) -> tuple[list[Skill], list[AgentDefinition]]:
        """The skills and the subagents, each by name, for one look at the disk."""
        scan = self._scan()
        return [scan.skills[n] for n in sorted(scan.skills)], [scan.agents[n] for n in sorted(scan.agents)]

    def agent_fault(self, name: str) -> str | None:
        """Why the file that defines this subagent is skipped, if it is."""
        return self._scan().broken_agents.get(name.lower())

    def last_seen(self, name: str) -> Skill | None:
        """The skill as it is now, or as it was before its file broke or went."""
        self._scan()
        return self._seen.get(name)

    def skipped(self) -> list[tuple[Path, str]]:
        """The files that are left out, each with the reason."""
        return list(self._scan().problems)

    def problems(self) -> list[str]:
        return [f"{shown(path, self._source.root)} is skipped: {reason}." for path, reason in self.skipped()]

    def wants(self) -> list[str]:
        """The lines that links leading out of the repository add to the trust question."""
        return list(self._scan().wants)

    def folders(self) -> list[Path]:
        """Where the files that skills refer to are, which may be read without asking."""
        return list(self._scan().folders)

    async def expand(self, skill: Skill, arguments: str, run: Run) -> str:
        """The body with its arguments filled in, and each !`command` replaced by what `run` gives."""
        return await expand_body(skill.body, arguments, skill.path.parent, run)

    def _scan(self) -> _Scan:
        return self._kept.get(self._source.revision(), self._scan_afresh)

    def _scan_afresh(self, looks: Looks) -> _Scan:
        scan = _Scan(looks)
        root = self._source.root
        user = [(looks.at(place), False) for place in (claude_folder(), Path.home() / ".agents")]
        project = [
            (place, True)
            for folder in (root, *root.parents)
            if within(folder, self._top)
            for place in (folder / ".claude", folder / ".agents")
            if present(looks.at(place)) and real(place) not in (real(own) for own, _ in user)
        ]
        # The first of a name wins: the user's skill, but the project's subagent.
        for place, from_project in user + project:
            for sort in ("skill", "command") if place.name != ".agents" else ("skill",):
                folder = place / f"{sort}s"
                for path, page in self._pages(folder, sort, from_project, scan):
                    skill = read_skill(path, page, folder, from_project)
                    scan.skills.setdefault(skill.name, skill)
        for place, from_project in project + user:
            if place.name != ".agents":
                for path, page in self._pages(place / "agents", "agent", from_project, scan):
                    agent = read_agent(path, page, from_project)
                    if agent.name.lower() not in scan.broken_agents:
                        scan.agents.setdefault(agent.name, agent)
        self._seen |= scan.skills
        own = (skill.path for skill in scan.skills.values() if skill.path.name == "SKILL.md")
        scan.folders = dict.fromkeys(real(path.parent) for path in own)
        return scan

    def _pages(
        self, folder: Path, sort: Sort, from_project: bool, scan: _Scan
    ) -> Iterator[tuple[Path, Page]]:
        def may_follow(path: Path) -> bool:
            return not from_project or self._trusted(path, scan)

        if not is_folder(scan.looks.at(folder)):
            return
        try:
            paths = list(
                (_skill_files if sort == "skill" else markdown_files)(folder, may_follow, scan.looks)
            )
        except (UserError, OSError) as error:
            scan.problems.append((folder, str(error)))
            return
        for path in filter(may_follow, paths):
            try:
                target = real(path)
                if target != path and not scan.looks.ask(harmless, path, target, self._readable):
                    raise UserError(
                        "it links to a file that may hold secrets, or that a permission rule covers"
                    )
                with scan.looks.reading():
                    page = self._shelf.read(target)
                if is_note(path, page, sort):
                    continue
                if fault := definition_fault(page, sort):
                    # Another of its name must not run in its place, without its limits.
                    if sort == "agent" and page.front.fields and agent_name(path, page) not in scan.agents:
                        why = f"{shown(path, self._source.root)}:{fault.line + 1}: {fault.message}"
                        scan.broken_agents.setdefault(agent_name(path, page).lower(), why)
                    raise UserError(f"line {fault.line + 1}: {fault.message}")
            except UserError as error:
                scan.problems.append((path, str(error)))
            else:
                yield path, page

    def _trusted(self, path: Path, scan: _Scan) -> bool:
        target = real(path)
        if target.is_relative_to(self._top) or granted(self._source, target):
            return True
        scan.wants.append(outside_want(target, self._source.root))
        where = shown(target, self._source.root)
        scan.problems.append(
            (path, f"it links to {where}, outside the repository, and waits for your trust (/trust)")
        )
        return False


def _skill_files(folder: Path, may_follow: Callable[[Path], bool], looks: Looks) -> Iterator[Path]:
    if may_follow(folder):
        for child in (folder / name for name in looks.names(folder)):
            if present(looks.at(child / "SKILL.md")) and may_follow(child):
                yield child / "SKILL.md"
