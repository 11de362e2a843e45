"""Narrows the path rules to those that a path can match, so that each folder need not try them all."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from lsp_agent.instructions.lint.glob_index import required_trigrams, trigrams
from lsp_agent.instructions.walk import PathRule
from lsp_agent.system.files import real


class _Node:
    def __init__(self) -> None:
        self.rules: list[int] = []
        self.children: dict[str, _Node] = defaultdict(_Node)


class RuleIndex:
    """A trie of the trigrams that each pattern requires."""

    def __init__(self, rules: Sequence[PathRule]) -> None:
        self._rules, self._root = rules, _Node()
        for number, rule in enumerate(rules):
            for pattern in (pattern for glob in rule.sheet.scope.globs for pattern in glob.patterns):
                node = self._root
                for trigram in sorted(required_trigrams(pattern)):
                    node = node.children[trigram]
                node.rules.append(number)

    def candidates(self, path: Path) -> list[PathRule]:
        """In order, the rules with a pattern whose trigrams are all in the path or in its real path."""
        if not self._rules:
            return []
        held = trigrams(f"{path.as_posix()}/{real(path).as_posix()}/")
        reached = [self._root]
        for node in reached:
            reached += [node.children[trigram] for trigram in held if trigram in node.children]
        return [self._rules[number] for number in sorted({each for node in reached for each in node.rules})]
