"""The settings in force, as typed values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from lsp_agent.system.json import Json

if TYPE_CHECKING:
    from lsp_agent.settings.hooks import Hook

RuleKind = Literal["allow", "ask", "deny"]
ModeName = Literal["default", "acceptEdits", "plan", "dontAsk", "bypassPermissions"]


@dataclass(frozen=True)
class Problem:
    """Something wrong in a settings file. The path is None for flags and editor settings."""

    path: Path | None
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}" if self.path else self.message


@dataclass(frozen=True)
class Origin:
    """Where a value was written."""

    label: str
    path: Path | None = None
    text: str = field(default="", repr=False, compare=False)
    root: Path | None = None  # Where its path patterns start, if not at the workspace.

    def problem_at(self, quoted: str, message: str) -> Problem:
        """A problem on the line where `quoted` first stands."""
        return Problem(self.path, self.text.count("\n", 0, max(self.text.find(quoted), 0)) + 1, message)


@dataclass(frozen=True)
class RuleEntry:
    kind: RuleKind
    text: str
    origin: Origin


@dataclass(frozen=True)
class McpServer:
    name: str
    config: Json  # As written: `${VAR}` is not yet expanded.
    origin: Origin = field(compare=False)


@dataclass(frozen=True)
class Settings:
    model: str | None = None
    effort: str | None = None
    context_window: int | None = None
    max_budget_usd: float | None = None
    default_mode: ModeName = "default"
    bypass_disabled: bool = False
    auto_memory: Literal["on", "ask", "off"] = "on"
    auto_memory_directory: Path | None = None
    claude_md_excludes: tuple[str, ...] = ()
    continue_last_conversation: bool = False
    download_tokenizer: bool = True
    cache_ttl: Literal["5m", "1h"] | None = None
    instruction_line_limit: int = 60
    additional_directories: tuple[Path, ...] = ()
    rules: tuple[RuleEntry, ...] = ()
    rules_lost: tuple[str, ...] = ()  # Files whose deny rules could not all be read.
    hooks: tuple["Hook", ...] = ()
    enabled_plugins: tuple[str, ...] = ()  # As `name@marketplace`.
    mcp_servers: tuple[McpServer, ...] = ()
    untrusted_mcp_servers: tuple[str, ...] = ()
    status_line: str | None = None  # The command.
    env: Mapping[str, str] = field(default_factory=dict)  # For commands, hooks and servers.
    # The API address and credentials in `env`, which only the user's and the managed file may hold.
    model_env: Mapping[str, str] = field(default_factory=dict, repr=False)
    problems: tuple[Problem, ...] = ()
