"""What loads together, found and indexed once for all the files that are checked against it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from lsp_agent.instructions.globs import Glob
from lsp_agent.instructions.lint.rule_index import RuleGroup, RuleIndex
from lsp_agent.instructions.lint.statements import statements
from lsp_agent.instructions.walk import InstructionFile, Skipped, Walk
from lsp_agent.system.files import real, within


class Stage:
    """A walk that no longer changes. It indexes only the files that it adds to the stage before it."""

    def __init__(self, walk: Walk, before: "Stage | None" = None) -> None:
        self.walk, self._before = walk, before
        self._with_rules: dict[tuple[tuple[RuleGroup, str], ...], Stage] = {}
        self._added = {
            real(file.path): file for file in walk.files[len(before.walk.files) if before else 0 :]
        }

    def with_folders(self, path: Path) -> "Stage":
        """With the files of the folders down to the path. Itself, if they have none."""
        walk = self._next_walk()
        walk.toward(path)
        is_same = len(walk.files) == len(self.walk.files) and not walk.skipped_since(self.walk)
        return self if is_same and not walk.path_rules else Stage(walk, self)

    def with_rules(self, path: Path) -> "Stage":
        """With the path rules that it matches. Paths that match the same ones share a stage."""
        matched = dict(self._matching(path))
        if (key := tuple((group, glob.written) for group, glob in matched.items())) not in self._with_rules:
            walk = self._next_walk()
            for group, glob in matched.items():
                for rule in group.rules:
                    walk.add_rule(rule, glob, path)
            self._with_rules[key] = Stage(walk, self)
        return self._with_rules[key]

    def loaded(self, target: Path) -> InstructionFile | None:
        return self._added.get(target) or (self._before.loaded(target) if self._before else None)

    def skips(self, target: Path) -> list[Skipped]:
        """Of the file with this real path, and of the chains of imports that it begins or ends."""
        earlier = self._before.skips(target) if self._before else []
        return list(filter(self.walk.is_still_skipped, earlier + self._skips.get(target, [])))

    def loaded_for(self, reason: str) -> list[InstructionFile]:
        return (self._before.loaded_for(reason) if self._before else []) + self._by_reason.get(reason, [])

    def stating(self, words: str) -> Iterator[tuple[InstructionFile, int]]:
        """The files that hold this statement, in order, each with its line."""
        if self._before:
            yield from self._before.stating(words)
        yield from self._statements.get(words, {}).items()

    def _next_walk(self) -> Walk:
        """It leaves the path rules found so far to the stages that index them."""
        walk = self.walk.copy()
        walk.path_rules = []
        return walk

    def _matching(self, path: Path) -> Iterator[tuple[RuleGroup, Glob]]:
        if self._before:
            yield from self._before._matching(path)
        yield from self._rules.matching(path)

    @cached_property
    def _rules(self) -> RuleIndex:
        return RuleIndex(self.walk.path_rules)

    @cached_property
    def _skips(self) -> dict[Path, list[Skipped]]:
        found = defaultdict(list)
        for skip in self.walk.skipped_since(self._before.walk if self._before else None):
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
        self._folders: dict[Path, Stage] = {}
        self._toward: dict[Path, Stage] = {}

    def toward(self, path: Path) -> Stage:
        """The base files, and what this file or folder adds."""
        if path not in self._toward:
            self._toward[path] = self._folder_files(path.parent).with_rules(path).with_folders(path)
        return self._toward[path]

    def _folder_files(self, folder: Path) -> Stage:
        """Without path rules, since one that matches a folder may leave out a folder in it."""
        if folder == self._base.walk.top or not within(folder, self._base.walk.top):
            return self._base
        if folder not in self._folders:
            self._folders[folder] = self._folder_files(folder.parent).with_folders(folder)
        return self._folders[folder]
