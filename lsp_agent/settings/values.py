"""The settings in force, as typed values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from lsp_agent.system.json import Json

if TYPE_CHECKING:
    from lsp_agent.settings.hooks import Hook

RuleKind = Literal["allow", "ask", "deny"]
ModeName = Literal["default", "acceptEdits", "auto", "plan", "dontAsk", "bypassPermissions"]
# Any model; any but a `local:` one; any but those and the clouds'; every MCP server.
Blocked = Literal["model", "remote", "anthropic", "servers", "prompts"]

EFFORTS = ("low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class Problem:
    """Something wrong in a settings file. The path is None for flags and editor settings."""

    path: Path | None
    line: int
    message: str
    # The file has no mistake: this only tells what lsp-agent does with it.
    valid: bool = field(default=False, kw_only=True)

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}" if self.path else self.message


@dataclass(frozen=True)
class Origin:
    """Where a value was written."""

    label: str
    path: Path | None = None
    text: str = field(default="", repr=False, compare=False)
    root: Path | None = None  # Where its path patterns start, if not at the workspace.
    folder: Path | None = None  # Of a `--settings` file. A pattern such as `/name` may also start there.

    def problem_at(self, quoted: str, message: str, *, valid: bool = False) -> Problem:
        """A problem on the line where `quoted` first stands."""
        line = self.text.count("\n", 0, max(self.text.find(quoted), 0)) + 1
        return Problem(self.path, line, message, valid=valid)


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
    plugin: str = ""  # The one that brings it.
    scope: str = field(default="project", compare=False)  # Of the settings that it is written in.
    secrets: tuple[str, ...] = field(default=(), repr=False)  # Its plugin's sensitive options.


@dataclass(frozen=True)
class Block:
    """Something must not run, because a restriction on it cannot be honoured."""

    what: Blocked
    reason: str


@dataclass(frozen=True)
class Price:
    """USD a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write_5m: float | None = None  # None: the usual multiple of `input`.
    cache_write_1h: float | None = None
    long: "Price | None" = None  # For a request of more than `long_above` tokens.
    long_above: float = 0


@dataclass(frozen=True)
class ModelRules:
    """Which models may be used, where, and at what price."""

    available: tuple[str, ...] | None = None  # None: any.
    exact: bool = False  # Whether an id in `available` leaves out its later minor versions.
    denied: tuple[str, ...] = ()
    providers: tuple[str, ...] | None = None
    overrides: Mapping[str, str] = field(default_factory=dict)  # The provider's name for a model.
    locked_effort: str | None = None
    effort_limits: tuple[tuple[str, str], ...] = ()  # A model, or "" for all, and its highest effort.
    prices: Mapping[str, Price] = field(default_factory=dict)  # By a model's name in lower case.
    price_factor: float = 1
    fallbacks: tuple[str, ...] = ()
    falls_back_on_refusal: bool = True
    long_context: bool = True  # Whether `[1m]` counts.


@dataclass(frozen=True, repr=False)
class SignIn:
    """The user's and the organisation's commands that sign in to a provider."""

    commands: Mapping[str, str] = field(default_factory=dict)  # By the setting's name.
    env: Mapping[str, str] = field(default_factory=dict)  # No project has a say in it.
    helper_address: str = ""  # The ANTHROPIC_BASE_URL in the file that has `apiKeyHelper`.
    keys_beside_helper: tuple[str, ...] = ()


@dataclass(frozen=True)
class PluginRules:
    """Which plugins are on. Each is named as `name@marketplace`."""

    chosen: Mapping[str, bool] = field(default_factory=dict)
    own: frozenset[str] = frozenset()  # Those that more than an untrusted project turns on.
    managed: frozenset[str] = frozenset()  # Those that managed settings turn on or off.
    only: frozenset[str] | None = None  # If given, no other plugin's hooks run.
    allowed_markets: tuple[Any, ...] | None = None  # As written. None: any.
    blocked_markets: tuple[Any, ...] = ()
    command_sources: bool = True
    sideloading: bool = True
    options: Mapping[str, Json] = field(default_factory=dict)

    def runs_hooks_of(self, name: str) -> bool:
        return self.only is None or name in self.only


@dataclass(frozen=True)
class Preferences:
    language: str = ""
    output_style: str = ""
    commit_attribution: str | None = None  # Empty: the user wants none.
    pr_attribution: str | None = None
    git_status: bool = True  # Whether a conversation starts with a note on it.
    answers_commands: bool = True  # Whether the model replies to a `!command`.


@dataclass(frozen=True)
class WorktreeRules:
    base_ref: Literal["fresh", "head"] | None = None  # None: what the user has now.
    linked_folders: tuple[str, ...] = ()


@dataclass(frozen=True)
class SandboxRules:
    """Claude Code's `sandbox` settings. Auto mode uses the sandbox whether or not it is `enabled`."""

    enabled: bool = False
    required: bool = False  # Where it does not work, no command runs.
    auto_allow: bool = False
    may_leave: bool = True  # Whether the user may be asked to run a command outside it.
    excluded_commands: tuple[str, ...] = ()
    allow_read: tuple[Path, ...] = ()
    only_managed_reads: bool = False  # The user cannot add to `allow_read`.
    allow_write: tuple[Path, ...] = ()
    deny_read: tuple[str, ...] = ()  # Patterns as in a `Read` rule.
    deny_write: tuple[str, ...] = ()
    allowed_hosts: tuple[str, ...] = ()  # Patterns as in a `WebFetch` rule, each with an optional port.
    denied_hosts: tuple[str, ...] = ()
    only_listed_hosts: bool = False  # Other hosts are refused without a question.
    only_managed_hosts: bool = False  # Neither a rule nor the user can add to `allowed_hosts`.
    denied_variables: tuple[str, ...] = ()
    all_unix_sockets: bool = False
    unix_sockets: tuple[Path, ...] = ()
    local_binding: bool = False
    http_proxy_port: int | None = None  # The user's own proxy, on this machine.
    socks_proxy_port: int | None = None
    weaker_nested: bool = False  # Keep the container's /proc, where a new one cannot be mounted.
    unreadable_in: tuple[str, ...] = ()  # Settings with a restriction of the sandbox that cannot be read.


@dataclass(frozen=True)
class Settings:
    model: str | None = None
    models: ModelRules = field(default_factory=ModelRules)
    sign_in: SignIn = field(default_factory=SignIn)
    effort: str | None = None
    context_window: int | None = None
    max_budget_usd: float | None = None
    max_turns: int | None = None
    max_parallel_calls: int | None = None
    mentions: bool = True
    server_refusal: Callable[[McpServer], str | None] = field(default=lambda _: None, compare=False)
    background_subagents: bool = True
    agent: str | None = None  # The subagent that the main agent runs as.
    agent_flag: str | None = None  # One that the command line names.
    default_mode: ModeName = "default"
    bypass_disabled: bool = False
    auto_disabled: bool = False
    auto_memory: Literal["on", "ask", "off"] = "on"
    auto_memory_directory: Path | None = None
    claude_md_excludes: tuple[str, ...] = ()
    project_md_excludes: tuple[str, ...] = ()  # Not trusted, so they cover only the project's own files.
    managed_instructions: tuple[tuple[Origin, str], ...] = ()
    continue_last_conversation: bool = False
    download_tokenizer: bool = True
    cache_ttl: Literal["5m", "1h"] | None = None
    instruction_line_limit: int = 60
    preferences: Preferences = field(default_factory=Preferences)
    additional_directories: tuple[Path, ...] = ()
    added_instructions: bool = False  # Whether the instruction files of those folders load.
    rules: tuple[RuleEntry, ...] = ()
    rules_lost: tuple[str, ...] = ()  # Files whose deny rules could not all be read.
    only_managed_rules: bool = False
    reads_stay_inside: bool = False  # The workspace and the additional folders.
    writes_stay_inside: bool = False
    never_asks: bool = False
    blocks: tuple[Block, ...] = ()
    hooks: tuple["Hook", ...] = ()  # With the guards that cannot run.
    untrusted_guards: tuple["Hook", ...] = ()  # They wait for trust, and what they would check goes ahead.
    hook_urls: tuple[str, ...] | None = None  # If given, HTTP hooks post only to these patterns.
    hook_variables: tuple[str, ...] | None = None  # If given, their headers hold only these.
    only_managed_hooks: bool = False  # No others run, not even a skill's or a subagent's.
    only_built_in: frozenset[str] = frozenset()  # May hold "skills" and "agents".
    skill_overrides: Mapping[str, str] = field(default_factory=dict)  # By name, or "*" for all.
    skill_commands: bool = True
    plugins: PluginRules = field(default_factory=PluginRules)
    worktree: WorktreeRules = field(default_factory=WorktreeRules)
    sandbox: SandboxRules = field(default_factory=SandboxRules)
    mcp_servers: tuple[McpServer, ...] = ()
    untrusted_mcp_servers: tuple[str, ...] = ()
    bare_server_env: bool = False  # Servers inherit only the basic variables.
    mcp_flag_refused: str | None = None  # What forbids `--mcp-config`.
    status_line: str | None = None  # The command.
    env: Mapping[str, str] = field(default_factory=dict)  # For commands, hooks and servers.
    # The provider, address, region, proxy and credentials in the user's and the managed `env`.
    model_env: Mapping[str, str] = field(default_factory=dict, repr=False)
    managed_model_env: Mapping[str, str] = field(default_factory=dict, repr=False)
    ignored_model_env: Mapping[str, str] = field(default_factory=dict, repr=False)  # From anywhere else.
    problems: tuple[Problem, ...] = ()
