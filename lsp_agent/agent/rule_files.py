"""The instruction files that `/enforce` goes through: what each governs, and where its checks belong."""

import asyncio
import os
from dataclasses import dataclass, replace
from pathlib import Path

from lsp_agent.agent.file_gate import FileGate
from lsp_agent.agent.state import AgentState
from lsp_agent.checks.check import FOLDER
from lsp_agent.checks.saving import Destination
from lsp_agent.instructions.lint.subject import place_of, study
from lsp_agent.instructions.lint.survey import files_below
from lsp_agent.instructions.lint.tree import Tree
from lsp_agent.instructions.page import Page
from lsp_agent.instructions.rules import rule_scope
from lsp_agent.instructions.shelf import project_top
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown, within
from lsp_agent.system.folders import claude_folder, managed_folder


@dataclass(frozen=True)
class RuleFile:
    path: Path
    text: str  # With the editor's unsaved changes.
    base: Path  # The folder that it governs.
    destination: Destination
    globs: tuple[str, ...] = ()  # The `paths` of a file in `.claude/rules`.

    @property
    def source(self) -> str:
        """As a check names it."""
        if not self.destination.is_for_all_projects and within(self.path, project_top(self.base)):
            return Path(os.path.relpath(self.path, self.base)).as_posix()
        return shown(self.path, self.base)


async def rule_files(state: AgentState, gate: FileGate) -> list[RuleFile]:
    """All that could load in this project. The outer ones come first."""
    instructions, root = state.checkout.instructions, state.root
    tree = await Tree.of(root)
    found = await asyncio.to_thread(
        lambda: [*sorted((claude_folder() / "rules").rglob("*.md")), *sorted(files_below(root, tree))]
    )
    places = {path: place for path in found if (place := place_of(path, root))}
    folders = [base for sort, base in places.values() if sort in ("instructions", "rule")]
    files: dict[str, RuleFile] = {}
    for loaded in instructions.load(folders, state.choices.approved_imports).files:
        if loaded.kind != "memory" and loaded.path.is_absolute():
            importer = files.get(loaded.reason.removeprefix("imported by "))
            file = await _described(state, loaded.path, loaded.text)
            if importer:
                personal = file.destination != _in(file.base) and importer.destination == _in(importer.base)
                destination = _in(importer.base, is_local=True) if personal else importer.destination
                file = replace(file, base=importer.base, destination=destination, globs=importer.globs)
            files[shown(loaded.path, root)] = file
    for path, (sort, _) in places.items():  # Those that load only for some files.
        if sort == "rule" and shown(path, root) not in files and gate.may_quote(path):
            subject = study(instructions, path, {})
            if subject and subject.page.scope.globs and not subject.skipped:
                files[shown(path, root)] = await _described(state, path, "")
    return list(files.values())


async def named_file(state: AgentState, gate: FileGate, known: list[RuleFile], path: Path) -> RuleFile:
    """Rules may also stand in a file that never loads, such as CONTRIBUTING.md."""
    if file := next((each for each in known if real(each.path) == real(path)), None):
        return file
    if not gate.may_volunteer(path):
        raise UserError(f"{shown(path, state.root)} is no instruction file, and may not be read unasked.")
    if not (file := await _described(state, path, "")).text.strip():
        raise UserError(f"{shown(path, state.root)} does not exist, or is empty.")
    return file


async def _described(state: AgentState, path: Path, loaded_text: str) -> RuleFile:
    root, mirror = state.root, state.checkout.settings.mirror
    is_managed = within(path, managed_folder())  # Its text may come from a settings file.
    text = loaded_text if is_managed else await state.checkout.workspace.read(path) or loaded_text
    here = Path(mirror.twin(path.as_posix())) if mirror and mirror.in_checkout(path) else path
    sort, base = place_of(here, root) or ("imported", root)
    base = base if within(base, root) else root
    if within(path, claude_folder()) or within(path, real(claude_folder())) or is_managed:
        destination = Destination(claude_folder() / "checks")
    else:
        destination = _in(base, path.name.endswith(".local.md") or not within(here, project_top(root)))
    globs = rule_scope(Page(text).front).globs if sort == "rule" else ()
    return RuleFile(path, text, base, destination, tuple(glob.written for glob in globs))


def _in(base: Path, is_local: bool = False) -> Destination:
    return Destination(base / FOLDER, is_local)
