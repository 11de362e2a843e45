"""A file under study: what sort it is, and how it stands among the files that load with it."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lsp_agent.instructions.imports import import_target, locate
from lsp_agent.instructions.lint.stages import Stage, Stages
from lsp_agent.instructions.loader import Instructions
from lsp_agent.instructions.memory import INDEX
from lsp_agent.instructions.shelf import Sheet, present
from lsp_agent.instructions.walk import InstructionFile, Origin, Skipped, Walk
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown
from lsp_agent.system.folders import claude_folder, managed_folder

Sort = Literal["instructions", "rule", "skill", "command", "agent", "index", "topic", "imported"]

INSTRUCTION_NAMES = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
_SORTS: Mapping[str, Sort] = {"rules": "rule", "skills": "skill", "commands": "command", "agents": "agent"}


@dataclass(frozen=True)
class Subject:
    path: Path
    sort: Sort
    base: Path  # The folder that it governs, where its globs start.
    root: Path
    personal: bool  # Serves every project, so it cannot be held against this one's files.
    stage: Stage
    loaded: InstructionFile | None  # As it loads for its own folder, if it does.
    skipped: Skipped | None
    page: Sheet  # Empty if the file may not be read.

    @property
    def walk(self) -> Walk:
        return self.stage.walk

    @property
    def imports_load(self) -> bool:
        return self.sort in ("instructions", "rule", "imported")

    def is_self(self, path: Path) -> bool:
        return real(path) == real(self.path)

    def shown(self, path: Path) -> str:
        return shown(path, self.root)

    def target(self, name: str) -> Path:
        """Where an `@name` leads. In a skill it is a mention, which starts at the project's root."""
        beside = import_target(name, real(self.path).parent, self.path.parent)
        return beside if self.imports_load or present(beside) else locate(name, self.root)


def place_of(path: Path, root: Path) -> tuple[Sort, Path] | None:
    """The sort and the base folder of a file that is known by its name alone."""
    if path.suffix.lower() != ".md":
        return None
    user = (claude_folder(), real(claude_folder()), Path.home() / ".agents")
    for holder in path.parents:
        if holder.name in (".claude", ".agents") or holder in user:
            first, *below = path.relative_to(holder).parts
            base = root if holder in user else holder.parent
            sort = _SORTS.get(first) if below else None
            if sort == "skill":
                return (sort, base) if below[1:] == ["SKILL.md"] else None
            if sort and holder.name != ".agents":
                return sort, base
            if first in INSTRUCTION_NAMES:
                return "instructions", base
            break
    return ("instructions", path.parent) if path.name in INSTRUCTION_NAMES else None


def study(
    instructions: Instructions, path: Path, buffers: Mapping[Path, str], stages: Stages | None = None
) -> Subject | None:
    """None for a file that is not ours. Files that are studied together share `stages`."""
    root = instructions.source.root
    place = place_of(path, root)
    if real(path).parent == real(instructions.memory.folder) and path.suffix == ".md":
        place = ("index" if path.name == INDEX else "topic"), root
    sort, base = place or ("imported", path.parent)
    stage = (stages or Stages(instructions.walk(buffers=buffers))).toward(base if place else path)
    walk, loaded = stage.walk, stage.loaded(real(path))
    if not place and not loaded:
        return None
    owners = (claude_folder(), real(claude_folder()), Path.home() / ".agents", managed_folder())
    personal = not path.is_relative_to(walk.top) or any(path.is_relative_to(owner) for owner in owners)
    page, skipped = Sheet(""), _own_skip(stage, path)
    if not loaded:
        # Its imports are checked even though it does not load just now.
        walk = walk.copy()
        walk.file(path, Origin("", None if personal else walk.top))
        stage = Stage(walk, stage)
        skipped = _own_skip(stage, path) or skipped
    if walk.has_read(path) or real(path) in buffers:
        with contextlib.suppress(UserError):  # The walk has said why.
            page = instructions.shelf.read(real(path), buffers)
    return Subject(path, sort, base, root, personal, stage, loaded, skipped, page)


def _own_skip(stage: Stage, path: Path) -> Skipped | None:
    return next((skip for skip in stage.skips(real(path)) if skip.path == path and not skip.via), None)
