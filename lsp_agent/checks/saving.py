"""Writes a check's file."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lsp_agent.checks.check import Check
from lsp_agent.checks.parsing import fields_of
from lsp_agent.checks.summary import numbered
from lsp_agent.system.folders import claude_folder
from lsp_agent.workspace.disk import failing_to


@dataclass(frozen=True)
class Destination:
    folder: Path
    is_local: bool = False  # In the project, but kept out of its commits.

    @property
    def is_for_all_projects(self) -> bool:
        return self.folder == claude_folder() / "checks"

    def new_file(self, name: str) -> Path:
        # Without the mark, git would overwrite an ignored file with a teammate's that has its name.
        names = (each + ".local" * self.is_local for each in numbered(name))
        return next(self.folder / f"{each}.yml" for each in names if not self._holds(each))

    def _holds(self, name: str) -> bool:
        return any(os.path.lexists(self.folder / (name + suffix)) for suffix in (".yml", ".yaml"))


def yaml_of(check: Check) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
            # Only double quotes keep the other characters that YAML takes for line breaks.
            odd = any(char in value for char in "\x85\u2028\u2029")
            return super().represent_scalar(tag, value, '"' if odd else "|" if "\n" in value else style)

    return yaml.dump(fields_of(check), Dumper=Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)


def write_new(check: Check, file: Path) -> None:
    """Raises `UserError` rather than replace a file or follow a link of that name."""
    data = yaml_of(check).encode(errors="replace")
    with failing_to(f"save {file}"):
        file.parent.mkdir(parents=True, exist_ok=True)
        stream = file.open("xb")
        try:
            with stream:
                stream.write(data)
        except OSError:
            file.unlink()
            raise
