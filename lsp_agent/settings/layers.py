"""One source of settings, read from its file. A file that does not parse still gives its deny rules."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from lsp_agent.settings import jsonc
from lsp_agent.settings.values import Origin, Problem
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.text import read_text

Scope = Literal["managed", "flags", "local", "project", "user"]

MAX_FILE_BYTES = 1024 * 1024
MAX_PROBLEMS = 50

_LIST_START = re.compile(r"""(?<![\w-])(deny|ask)(?:["'”’]?\s*[:=]\s*\[?|["'”’]\s*\[)""")
_LIST_ITEM = re.compile(r"""[\s,]*+(?:"((?:[^"\\\n]|\\.)*+)"|'([^'\n]*)'|“([^”\n]*)”)(?!\s*:)""")
_LIST_END = re.compile(r"""[\s,]*+(?:\]\s*+(?!,\s*"[^"\n]*"\s*[,\]])|\}|"\w+"\s*:)""")
_WHOLE_RULE = re.compile(r"[\w*-]+(\(.*\))?")


@dataclass
class Layer:
    scope: Scope
    origin: Origin
    data: Json = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    broken: bool = False
    rules_lost: bool = False

    @cached_property
    def _plain(self) -> str:
        return jsonc.without_comments(self.origin.text)

    def report(self, keys: jsonc.Keys, message: str) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            where = "" if self.origin.path else f"In the {self.origin.label}: "
            line = jsonc.line_of(self._plain, keys)
            self.problems.append(Problem(self.origin.path, line, where + message))


def read_layer(scope: Scope, label: str, path: Path, limit: int = MAX_FILE_BYTES) -> Layer:
    try:
        text = read_text(path, limit)
    except (FileNotFoundError, NotADirectoryError):
        return Layer(scope, Origin(label, path))
    except (UserError, OSError) as error:
        problem = Problem(path, 1, f"This file cannot be read: {error}")
        return Layer(scope, Origin(label, path), problems=[problem], broken=True, rules_lost=True)
    return parse_layer(scope, Origin(label, path, text))


def parse_layer(scope: Scope, origin: Origin) -> Layer:
    try:
        return Layer(scope, origin, jsonc.parse(origin.text))
    except json.JSONDecodeError as error:
        rules, complete = _salvage(jsonc.without_comments(origin.text))
        subject = "This file" if origin.path else origin.label
        message = (
            f"{subject} is not valid JSON ({error.msg}, column {error.colno}). It is ignored until mended"
        )
        message += ", but for its deny and ask rules." if any(rules.values()) else "."
        problem = Problem(origin.path, error.lineno, message)
        return Layer(scope, origin, {"permissions": rules}, [problem], broken=True, rules_lost=not complete)


def _salvage(text: str) -> tuple[Json, bool]:
    """The deny and ask rules of a broken file, and whether that is surely all of them."""
    rules: dict[str, list[str]] = {"deny": [], "ask": []}
    complete, position, lists = "\0" not in text, 0, 0
    while start := _LIST_START.search(text, position):
        position = start.end()
        lists += start[1] == "deny"
        while item := _LIST_ITEM.match(text, position):
            rule = re.sub(r'\\(["\\/])', r"\1", item[1] or item[2] or item[3] or "")
            if not _WHOLE_RULE.fullmatch(rule):
                break
            rules[start[1]].append(rule)
            position = item.end()
        complete = complete and bool(_LIST_END.match(text, position))
    return rules, complete and lists >= len(re.findall(r"\bdeny\b", text))
