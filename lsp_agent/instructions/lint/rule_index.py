"""Finds the path rules that a path matches, without trying them all."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.instructions.globs import Glob
from lsp_agent.instructions.lint.glob_index import required_trigrams, trigrams
from lsp_agent.instructions.shelf import is_folder
from lsp_agent.instructions.walk import PathRule, deciding_glob
from lsp_agent.system.files import real


@dataclass(eq=False)
class RuleGroup:
    """Rules with the same globs, which load together."""

    number: int
    rules: list[PathRule] = field(default_factory=list)


class _Node:
    def __init__(self) -> None:
        self.groups: list[RuleGroup] = []
        self.children: dict[str, _Node] = defaultdict(_Node)


class RuleIndex:
    """A trie of the trigrams that each pattern requires."""

    def __init__(self, rules: Sequence[PathRule]) -> None:
        self._root = _Node()
        groups: dict[tuple[Path, tuple[str, ...]], RuleGroup] = {}
        for rule in rules:
            key = rule.base, tuple(glob.written for glob in rule.sheet.scope.globs)
            groups.setdefault(key, RuleGroup(len(groups))).rules.append(rule)
        for group in groups.values():
            for pattern in (each for glob in group.rules[0].sheet.scope.globs for each in glob.patterns):
                node = self._root
                for trigram in sorted(required_trigrams(pattern)):
                    node = node.children[trigram]
                node.groups.append(group)

    def matching(self, path: Path) -> Iterator[tuple[RuleGroup, Glob]]:
        """In order, by the path's own name or by where its links lead."""
        if not (self._root.groups or self._root.children):
            return
        names, ending = (path, real(path)), "/" * is_folder(path)
        held = {each for name in names for each in trigrams(f"/{name.as_posix()}/")}
        reached = [self._root]
        for node in reached:
            reached += [node.children[trigram] for trigram in held if trigram in node.children]
        for group in sorted({each for node in reached for each in node.groups}, key=lambda each: each.number):
            globs = (deciding_glob(group.rules[0], str(name), ending) for name in names)
            if glob := next(filter(None, globs), None):
                yield group, glob
