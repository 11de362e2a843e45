"""The findings for every instruction file below a folder, as CI wants them."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from lsp_agent.instructions.lint.findings import Finding
from lsp_agent.instructions.lint.linter import lint
from lsp_agent.instructions.lint.stages import Stages
from lsp_agent.instructions.lint.subject import INSTRUCTION_NAMES, place_of, study
from lsp_agent.instructions.lint.tree import Tree
from lsp_agent.instructions.loader import Instructions
from lsp_agent.instructions.looks import Looks
from lsp_agent.instructions.page import Span
from lsp_agent.instructions.shelf import is_folder, markdown_files, present
from lsp_agent.instructions.skills import Catalog
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, within


def files_below(folder: Path, tree: Tree) -> Iterator[Path]:
    """Looked for by name, since the list of files lacks links and ignored ones such as CLAUDE.local.md."""
    below = [path for name in tree.folders() if within(path := tree.top / name, folder)]
    for place in dict.fromkeys([folder, *below]):
        yield from filter(present, (place / name for name in INSTRUCTION_NAMES))
        for holder in filter(present, (place / ".claude", place / ".agents")):
            yield from _held_by(holder, tree)
    if folder.name in (".claude", ".agents"):
        yield from _held_by(folder, tree)
    elif any(place_of(folder / name, tree.top) for name in ("any.md", "SKILL.md", "any/SKILL.md")):
        yield from _markdown(folder, tree)


def survey(instructions: Instructions, paths: Iterable[Path], tree: Tree) -> dict[Path, list[Finding]]:
    """By file, with the project's Markdown files that they import. Files that are not ours are left out."""
    found: dict[Path, list[Finding]] = {}
    waiting, seen = list(paths), set()
    stages = Stages(instructions.walk())
    for path in waiting:
        if path not in seen and (subject := study(instructions, path, {}, stages)):
            found[path] = lint(subject, tree)
            waiting += [
                file.path
                for file in subject.stage.loaded_for(f"imported by {subject.shown(path)}")
                if file.path.suffix == ".md" and real(file.path).is_relative_to(tree.top)
            ]
        seen.add(path)
    return found


def closed_folders(instructions: Instructions) -> dict[Path, list[Finding]]:
    """The folders of rules and skills that are not looked into, so that no file can tell of it."""
    skipped = [(skip.path, skip.reason) for skip in instructions.load().skipped if not skip.via]
    skipped += Catalog(instructions.source, instructions.readable).skipped()
    return {
        path: [Finding(path, Span(0, 0, 0), "not-loaded", f"This folder does not load: {reason}.")]
        for path, reason in skipped
        if is_folder(path) and path.is_relative_to(instructions.source.root)
    }


def _held_by(holder: Path, tree: Tree) -> Iterator[Path]:
    yield from filter(present, (holder / name for name in ("CLAUDE.md", "AGENTS.md")))
    for name in ("rules", "skills", "commands", "agents"):
        yield from _markdown(holder / name, tree)


def _markdown(folder: Path, tree: Tree) -> Iterator[Path]:
    with contextlib.suppress(UserError):  # `closed_folders` tells of it.
        for path in markdown_files(folder, lambda link: real(link).is_relative_to(tree.top), Looks()):
            if place_of(path, tree.top):
                yield path
