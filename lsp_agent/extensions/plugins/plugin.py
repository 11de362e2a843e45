"""One plugin, as its files describe it."""

import os
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.settings.hooks import Hook
from lsp_agent.settings.in_force import Checked


@dataclass(frozen=True)
class Plugin:
    name: str  # `name@marketplace`
    from_project: bool = False  # It came with the project, or only the project enables it: it needs trust.
    off: str = ""  # Why nothing of it is used, although it is enabled.
    folder: Path = Path(os.devnull)
    prefix: str = ""  # Before the name of each thing that it brings.
    version: str = ""
    trust_line: str = ""
    boundary: Path = Path(os.devnull)  # Its links may not lead out of this folder.
    skills: tuple[Path, ...] = ()  # Each is one skill's folder, or a folder of them.
    commands: tuple[tuple[Path, str], ...] = ()  # Files or folders. The manifest may give a file its name.
    agents: tuple[Path, ...] = ()
    output_styles: tuple[Path, ...] = ()
    hooks: tuple[Hook, ...] = ()
    layers: tuple[Checked, ...] = ()  # Its MCP servers, as settings.
    main_agent: str = ""  # The subagent that it wants in place of the main agent.
    variables: tuple[tuple[str, str], ...] = ()  # For its skills and subagents, so without secret options.
    files: tuple[Path, ...] = ()  # Those that say what it runs, whether or not they exist.
    problems: tuple[str, ...] = ()  # The user is warned of these.
    limits: tuple[str, ...] = ()  # What else of it does not work here.

    @property
    def data_folder(self) -> Path:
        return Path(dict(self.variables)["CLAUDE_PLUGIN_DATA"])

    @property
    def servers(self) -> list[str]:
        return [each.value.name for _, entries in self.layers for each in entries if each.key == "mcpServers"]

    def programs(self) -> list[str]:
        """The names in its `bin/`, as they are now."""
        try:
            return sorted(name for name in os.listdir(self.folder / "bin") if not name.startswith("."))  # noqa: PTH208
        except OSError:
            return []
