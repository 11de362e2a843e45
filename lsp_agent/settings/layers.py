"""One source of settings, read from its file. A file that does not parse still restricts what it did."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from lsp_agent.settings import jsonc
from lsp_agent.settings.salvage import salvage
from lsp_agent.settings.values import Block, Blocked, Origin, Problem
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import is_empty_folder
from lsp_agent.system.json import Json
from lsp_agent.system.text import read_text

Scope = Literal["managed", "flags", "local", "project", "user"]

MAX_FILE_BYTES = 1024 * 1024
MAX_PROBLEMS = 50

EFFECTS: dict[Blocked, str] = {
    "model": "nothing is sent to a model",
    "remote": "nothing is sent to a model service",
    "anthropic": "nothing is sent to a model service other than Bedrock or Vertex",
    "servers": "no MCP server starts",
    "prompts": "no prompt is accepted",
}


@dataclass
class Layer:
    scope: Scope
    origin: Origin
    data: Json = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    hook_problems: list[Problem] = field(default_factory=list)  # They count only while hooks are on.
    broken: bool = False
    rules_lost: bool = False
    blocks: list[Block] = field(default_factory=list)
    given: bool = False  # By `--settings` or `--mcp-config`.

    @cached_property
    def plain(self) -> str:
        return jsonc.without_comments(self.origin.text)

    @property
    def content(self) -> tuple[str, bool]:
        """Tells an empty file from one that cannot be read."""
        return self.origin.text, self.broken

    @property
    def from_project(self) -> bool:
        return self.scope in ("local", "project")

    @property
    def is_own(self) -> bool:
        """The user or their organisation wrote it. An editor's settings may come from the project."""
        return self.given or self.scope in ("user", "managed")

    def report(self, keys: jsonc.Keys, message: str, *, valid: bool = False) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(self.problem(keys, message, valid=valid))

    def problem(self, keys: jsonc.Keys, message: str, *, valid: bool = False) -> Problem:
        where = "" if self.origin.path else f"In the {self.origin.label}: "
        return Problem(self.origin.path, jsonc.line_of(self.plain, keys), where + message, valid=valid)

    def block(self, what: Blocked, keys: jsonc.Keys, fault: str) -> None:
        """A restriction cannot be read, so what it guards must not run."""
        message = f"{fault} Until you fix it, {EFFECTS[what]}."
        if not any(block.what == what for block in self.blocks):
            self.blocks.append(Block(what, str(self.problem(keys, message))))
        self.report(keys, message)


def is_placeholder(path: Path) -> bool:
    """Whether it is the sandbox's stand-in for an absent file such as `.mcp.json`."""
    return path.name.startswith(".") and is_empty_folder(path)


def read_layer(
    scope: Scope, label: str, path: Path, limit: int = MAX_FILE_BYTES, earlier: Json | None = None
) -> Layer:
    """`earlier` is what the file held when it last parsed."""
    try:
        text = read_text(path, limit)
    except (FileNotFoundError, NotADirectoryError):
        return Layer(scope, Origin(label, path))
    except (UserError, OSError) as error:
        if is_placeholder(path):
            return Layer(scope, Origin(label, path))
        problem = Problem(path, 1, f"This file cannot be read: {error}")
        data, _ = salvage("", earlier or {})
        return Layer(scope, Origin(label, path), data, [problem], broken=True, rules_lost=True)
    return parse_layer(scope, Origin(label, path, text), earlier)


def parse_layer(scope: Scope, origin: Origin, earlier: Json | None = None) -> Layer:
    try:
        return Layer(scope, origin, jsonc.parse(origin.text))
    except json.JSONDecodeError as error:
        data, complete = salvage(jsonc.without_comments(origin.text), earlier or {})
        subject = "This file" if origin.path else origin.label
        message = f"{subject} is not valid JSON ({error.msg}, column {error.colno})."
        effect = " Until you fix it, only its restrictions apply." if origin.path else ""
        problem = Problem(origin.path, error.lineno, message + effect)
        return Layer(scope, origin, data, [problem], broken=True, rules_lost=not complete)
