"""The user's and the project's skills, custom commands and subagents."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lsp_agent.instructions.expansion import Run, expand_body
from lsp_agent.instructions.front_matter import Fault, FrontMatter
from lsp_agent.instructions.looks import Kept, Looks
from lsp_agent.instructions.page import Page
from lsp_agent.instructions.shelf import Shelf, is_folder, markdown_files, present, project_top
from lsp_agent.instructions.walk import granted, harmless, outside_want
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown, within
from lsp_agent.system.folders import claude_folder

MAX_DESCRIPTION = 1024

Sort = Literal["skill", "command", "agent"]


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: Path
    argument_hint: str = ""
    allowed_tools: tuple[str, ...] = ()  # As written. A project's count only once the user trusts them.
    model: str | None = None
    model_invocable: bool = True
    user_invocable: bool = True
    code_action: str | None = None  # The title under which it is offered in the editor.
    from_project: bool = False
    body: str = field(default="", repr=False)


@dataclass(frozen=True)
class AgentDefinition:
    name: str
    description: str
    prompt: str
    tools: tuple[str, ...] | None = None  # None: all of them.
    disallowed_tools: tuple[str, ...] = ()
    model: str | None = None
    max_turns: int | None = None
    path: Path | None = None


@dataclass
class _Scan:
    looks: Looks
    skills: dict[str, Skill] = field(default_factory=dict)
    agents: dict[str, AgentDefinition] = field(default_factory=dict)
    problems: list[tuple[Path, str]] = field(default_factory=list)
    wants: list[str] = field(default_factory=list)
    folders: dict[Path, None] = field(default_factory=dict)


class Catalog:
    def __init__(self, source: SettingsSource, readable: Callable[[Path], bool]) -> None:
        self._source = source
        self._readable = readable
        self._shelf = Shelf()
        self._kept: Kept[_Scan] = Kept()
        self._top = project_top(source.root)

    def skills(self) -> list[Skill]:
        return self.definitions()[0]

    def agents(self) -> list[AgentDefinition]:
        return self.definitions()[1]

    def definitions(self) -> tuple[list[Skill], list[AgentDefinition]]:
        """The skills and the subagents, each by name, for one look at the disk."""
        scan = self._scan()
        return [scan.skills[n] for n in sorted(scan.skills)], [scan.agents[n] for n in sorted(scan.agents)]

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
                    skill = _skill(path, page, folder, from_project)
                    scan.skills.setdefault(skill.name, skill)
        for place, from_project in project + user:
            if place.name != ".agents":
                for path, page in self._pages(place / "agents", "agent", from_project, scan):
                    agent = _agent(path, page)
                    scan.agents.setdefault(agent.name, agent)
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


def is_note(path: Path, page: Page, sort: Sort) -> bool:
    """A README among subagents or commands is for people."""
    return sort != "skill" and path.stem.lower() == "readme" and not page.front.fields


def definition_fault(page: Page, sort: Sort) -> Fault | None:
    """Why the file cannot be used. Guessing could drop a limit such as `tools`."""
    front = page.front
    if front.fault:
        return Fault(front.fault.line, f"the front matter cannot be read: {front.fault.message}")
    if not page.body.strip():
        return Fault(0, "it has no text below the front matter")
    if sort == "agent":
        if not front.text("description"):
            return Fault(0, "a subagent needs a `description` in its front matter, to say when to use it")
        if (turns := front.word("maxturns")) and not re.fullmatch(r"[1-9][0-9]{0,8}", turns):
            return Fault(front.fields["maxturns"].line, "`maxTurns` must be a whole number above 0")
    return None


def _skill_files(folder: Path, may_follow: Callable[[Path], bool], looks: Looks) -> Iterator[Path]:
    if may_follow(folder):
        for child in (folder / name for name in looks.names(folder)):
            if present(looks.at(child / "SKILL.md")) and may_follow(child):
                yield child / "SKILL.md"


def _skill(path: Path, page: Page, folder: Path, from_project: bool) -> Skill:
    front = page.front
    if folder.name == "skills":
        given = front.word("name")
        name = given if re.fullmatch(r"[\w.:-]+", given) else path.parent.name
    else:
        name = ":".join(path.relative_to(folder).with_suffix("").parts)
    name = "-".join(name.split())
    description = front.text("description") or page.text.partition("\n")[0].lstrip("# ")[:100]
    title = front.text("code-action")
    if front.word("code-action").lower() in ("true", "yes", "false", "no"):
        title = name if front.flag("code-action", False) else ""
    return Skill(
        name=name,
        description=f"{description} {front.text('when_to_use')}".strip()[:MAX_DESCRIPTION],
        path=path,
        argument_hint=front.text("argument-hint"),
        allowed_tools=_tools(front, "allowed-tools"),
        model=_model(front),
        model_invocable=not front.flag("disable-model-invocation", False),
        user_invocable=front.flag("user-invocable", True),
        code_action=title or None,
        from_project=from_project,
        body=page.body.strip(),
    )


def _agent(path: Path, page: Page) -> AgentDefinition:
    front = page.front
    tools = _tools(front, "tools")
    unlimited = tools == ("*",) or not (tools or front.word("tools"))
    return AgentDefinition(
        name=front.word("name") or path.stem,
        description=front.text("description")[:MAX_DESCRIPTION],
        prompt=page.body.strip(),
        tools=None if unlimited else tools,
        disallowed_tools=_tools(front, "disallowedtools") + _tools(front, "disallowed-tools"),
        model=_model(front),
        max_turns=int(front.word("maxturns") or 0) or None,
        path=path,
    )


def _tools(front: FrontMatter, key: str) -> tuple[str, ...]:
    """Commas or spaces part them, but not inside `Bash(git log *)`."""
    rule = r"[^\s(]+\(.*?\)(?=\s+[A-Za-z]|\s*$)|\S+\(.*|\S+"
    return tuple(found for item in front.items(key) for found in re.findall(rule, item))


def _model(front: FrontMatter) -> str | None:
    return None if front.word("model") in ("", "inherit") else front.word("model")
