"""Where skills, commands and subagents are kept, and what each file there is called."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.instructions.definitions import Sort, agent_name
from lsp_agent.instructions.looks import Looks
from lsp_agent.instructions.page import Page
from lsp_agent.instructions.shelf import is_folder, markdown_files, present

SKILL_FILE = "SKILL.md"


@dataclass(frozen=True)
class Place:
    path: Path  # A folder of definitions. A plugin may also name one skill's folder, or one file.
    sort: Sort
    from_project: bool = False
    boundary: Path | None = None  # A link out of it waits for trust or, in a plugin, is not followed.
    managed: bool = False
    subfolder: str = ""  # The one that its `.claude` lies in, if that is below the workspace.
    plugin: str = ""
    prefix: str = ""
    variables: tuple[tuple[str, str], ...] = ()
    name: str = ""  # What a manifest calls the one file.

    def files(self, may_follow: Callable[[Path], bool], looks: Looks) -> list[Path]:
        """Raises `UserError` or `OSError`."""
        if not is_folder(looks.at(self.path)):
            return [self.path] if self.plugin and present(self.path) else []
        if self.sort == "skill":
            return list(self._skill_files(may_follow, looks))
        found = list(markdown_files(self.path, may_follow, looks))
        # Among a plugin's commands, a folder with a SKILL.md is one skill.
        skills = {path.parent for path in found if self.plugin and path.name == SKILL_FILE}
        return [path for path in found if path.name == SKILL_FILE or skills.isdisjoint(path.parents)]

    def _skill_files(self, may_follow: Callable[[Path], bool], looks: Looks) -> Iterator[Path]:
        if not may_follow(self.path):
            return
        if self.plugin and present(looks.at(self.path / SKILL_FILE)):
            yield self.path / SKILL_FILE
            return
        for child in (self.path / name for name in looks.names(self.path)):
            if present(looks.at(child / SKILL_FILE)) and may_follow(child):
                yield child / SKILL_FILE

    def names(self, path: Path, page: Page) -> list[str]:
        """The name in its front matter, if that counts, and then the one that its path gives."""
        parts = path.relative_to(self.path).with_suffix("").parts if path != self.path else (path.stem,)
        given = page.front.word("name")
        if self.sort == "agent":
            found = [":".join([*(parts[:-1] if self.plugin else ()), agent_name(path, page)])]
        elif self.sort == "skill":
            found = [*([given] if re.fullmatch(r"[\w.:-]+", given) else []), path.parent.name]
        elif self.plugin and path.name == SKILL_FILE:
            found = [":".join(parts[:-1]) or path.parent.name]
        else:
            found = [self.name or ":".join(parts)]
        if self.prefix:
            found = [f"{self.prefix}:{name.removeprefix(f'{self.prefix}:')}" for name in found]
        return list(dict.fromkeys(name if self.sort == "agent" else "-".join(name.split()) for name in found))


def places_in(
    folder: Path, from_project: bool, boundary: Path | None = None, managed: bool = False, subfolder: str = ""
) -> list[Place]:
    """Those of a `.claude` or `.agents` folder."""
    sorts: list[Sort] = ["skill"] if folder.name == ".agents" else ["skill", "command", "agent"]
    return [
        Place(folder / f"{sort}s", sort, from_project, boundary, managed, subfolder)
        for sort in sorts
        if not (subfolder and sort == "agent")
    ]
