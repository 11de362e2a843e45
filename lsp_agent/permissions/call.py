"""What the rules judge, and what they answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lsp_agent.sandbox.confinement import Confinement


@dataclass(frozen=True)
class Call:
    """What a tool call would do. Paths are absolute, with links not yet followed."""

    tool: str  # As rules and hooks name it: `Edit`, `mcp__a__tool`.
    reads: tuple[Path, ...] = ()
    writes: tuple[Path, ...] = ()
    removes: tuple[Path, ...] = ()
    command: str | None = None
    unsandboxed: bool = False  # The command asks to run outside the sandbox.
    url: str | None = None
    name: str | None = None  # The subagent or skill.
    other_names: tuple[str, ...] = ()  # A skill's, which the rules cover too.
    is_own_note: bool = False  # It touches only a subagent's own memory, so only a rule stands against it.
    # The tool's input, for rules such as `Bash(run_in_background:true)`.
    arguments: Mapping[str, object] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Verdict:
    decision: Literal["allow", "ask", "deny"]
    reason: str  # Names the part of the call and the rule that decided.
    suggestion: tuple[str, ...] = ()  # The rules that "always" would add; none where no rule could help.
    read_only: bool = False  # Plainly changes nothing.
    writes: tuple[Path, ...] = ()  # Files that a shell command plainly changes, as by a redirect or `sed -i`.
    firm: bool = False  # An ask rule or a protected file asks, which a hook's allow does not lift.
    sandbox: Confinement | None = None  # Where the command runs once it is allowed. None: outside.
    unvouched: bool = False  # Nothing stands against it, but no rule allows it.
    for_user: str | None = None  # What a question says in place of a `reason` that reads as a refusal.
