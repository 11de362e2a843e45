"""What loads together, found and indexed once for all the files that are checked against it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from lsp_agent.instructions.lint.statements import statements
from lsp_agent.instructions.walk import InstructionFile, Skipped, Walk
from lsp_agent.system.files import real


class Stage:
    """A walk that no longer changes. It indexes only the files that it adds to the stage before it."""

    def __init__(self, walk: Walk, before: "Stage | None" = None) -> None:
        self.walk, self._before = walk, before
        self._added = {
            real(file.path): file for file in walk.files[len(before.walk.files) if before else 0 :]
        }

    def loaded(self, target: Path) -> InstructionFile | None:
        return self._added.get(target) or (self._before.loaded(target) if self._before else None)

    def skips(self, target: Path) -> list[Skipped]:
        """Of the file with this real path, and of the chains of imports that it begins or ends."""
        return self._skips.get(target, [])

    def loaded_for(self, reason: str) -> list[InstructionFile]:
        return (self._before.loaded_for(reason) if self._before else []) + self._by_reason.get(reason, [])

    def stating(self, words: str) -> Iterator[tuple[InstructionFile, int]]:
        """The files that hold this statement, in order, each with its line."""
        if self._before:
            yield from self._before.stating(words)
        yield from self._statements.get(words, {}).items()

    @cached_property
    def _skips(self) -> dict[Path, list[Skipped]]:
        found = defaultdict(list)
        for skip in self.walk.skipped:
            for path in {real(skip.via[0][0]), real(skip.via[-1][0])} if skip.via else [real(skip.path)]:
                found[path].append(skip)
        return found

    @cached_property
    def _by_reason(self) -> dict[str, list[InstructionFile]]:
        found = defaultdict(list)
        for file in self._added.values():
            found[file.reason].append(file)
        return found

    @cached_property
    def _statements(self) -> dict[str, dict[InstructionFile, int]]:
        found: dict[str, dict[InstructionFile, int]] = defaultdict(dict)
        for file in self._added.values():
            for words, first, _ in statements(self.walk.page_of(file)):
                found[words].setdefault(file, first)
        return found


class Stages:
    def __init__(self, base: Walk) -> None:
        self._base = Stage(base)
        self._toward: dict[Path, Stage] = {}

    def toward(self, path: Path) -> Stage:
        """The base files, and what this file or folder adds."""
        if path not in self._toward:
            walk = self._base.walk.copy()
            walk.toward(path)
            self._toward[path] = Stage(walk, self._base)
        return self._toward[path]
