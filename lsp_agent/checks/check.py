"""A check: one of the user's rules, in a form that code can test."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from lsp_agent.checks.conditions import Condition
from lsp_agent.instructions.globs import Glob, deciding

Kind = Literal["forbid_code", "forbid_text", "forbid_edit", "forbid_command", "require_success"]
KINDS: tuple[Kind, ...] = get_args(Kind)
FOLDER = ".claude/checks"
PYTHON_SYNTAX = "(?#re)"  # Begins a `forbid_text` from hookify, which may look around as RE2 cannot.


@dataclass(frozen=True)
class Check:
    name: str
    rule: str  # The user's words.
    kind: Kind
    value: str  # The pattern or the command. For `forbid_code`, ast-grep's configuration as JSON.
    base: Path  # It covers only files in this folder, and `paths` start here.
    paths: tuple[str, ...] = ()
    source: str = ""  # Where the rule is written.
    breaks: tuple[str, ...] = field(default=(), compare=False)
    keeps: tuple[str, ...] = field(default=(), compare=False)
    file: Path | None = None  # None if it belongs to a conversation.
    warns: bool = False  # A breach is reported, and not refused.
    conditions: tuple[Condition, ...] = ()  # They take the place of `paths`, or of the command's pattern.
    globs: tuple[Glob, ...] = field(default=(), compare=False, repr=False)

    def __hash__(self) -> int:
        """Each breach is hashed with its check, so this must be quick."""
        return hash((self.name, self.value))

    @property
    def reads_text(self) -> bool:
        return self.kind in ("forbid_code", "forbid_text")

    def does_same(self, other: "Check") -> bool:
        """Whatever their names and words."""
        mine, theirs = ((c.kind, c.value, c.base, c.paths, c.warns, c.conditions) for c in (self, other))
        return mine == theirs

    def covers(self, path: Path | str) -> bool:
        """Takes an absolute path, and follows no link."""
        path, base = os.fspath(path), os.fspath(self.base).rstrip(os.sep) + os.sep
        slashed = path.replace(os.sep, "/")
        if self.reads_text and (f"/{FOLDER}/" in slashed or "/.claude/hookify." in slashed):
            return False  # A check holds what it forbids.
        if self.conditions:  # As in hookify, they can name a file outside the project.
            return all(each.holds(slashed) for each in self.conditions if each.on == "path")
        if not path.startswith(base):
            return False
        relative = slashed[len(base) :]
        return not self.globs or deciding(self.globs, relative) is not None

    def covers_all_in(self, folder: str) -> bool:
        has_exceptions = bool(self.conditions) or any(glob.negated for glob in self.globs)
        return not has_exceptions and self.covers(f"{folder}{os.sep}\0{os.sep}\0")

    def protects(self, path: str) -> bool:
        """Whether it covers the file, or all that the folder holds."""
        as_file, as_folder = self.covers(path), self.covers_all_in(path)
        return as_folder if as_file != as_folder and Path(path).is_dir() else as_file
