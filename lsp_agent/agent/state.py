"""The data that the parts of one agent share: its window, its tools, and where it works."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lsp_agent.agent.background import Background
from lsp_agent.agent.check_progress import CheckProgress
from lsp_agent.agent.checks_in_force import ChecksInForce
from lsp_agent.agent.choices import Choices
from lsp_agent.agent.hook_state import HookState
from lsp_agent.agent.open_rows import OpenRows
from lsp_agent.agent.role import Role
from lsp_agent.agent.supervisor import Supervisor
from lsp_agent.agent.turn import Turn
from lsp_agent.api.options import Options
from lsp_agent.api.status import Mode
from lsp_agent.context.budget import Budget
from lsp_agent.context.instructions import InstructionTracker
from lsp_agent.context.window import Window
from lsp_agent.extensions.mcp.servers import McpServers
from lsp_agent.log.entries import Change, Frame
from lsp_agent.log.log import Log
from lsp_agent.project.checkout import Checkout
from lsp_agent.project.open_worktrees import OpenWorktrees
from lsp_agent.settings.harmless import STRICTNESS
from lsp_agent.system.json import Json
from lsp_agent.system.prompts import prompt
from lsp_agent.tools.base import Tool
from lsp_agent.workspace.checkpoints import FileChange
from lsp_agent.workspace.shell import Shell


@dataclass(frozen=True)
class Environment:
    """What a session gives its main agent, and that agent gives its subagents."""

    session: Supervisor
    choices: Choices
    options: Options
    checkout: Checkout
    shell: Shell
    worktrees: OpenWorktrees
    checks: ChecksInForce
    check_progress: CheckProgress
    background: Background
    rows: OpenRows
    isolated: bool = False  # A subagent's own worktree, whose changes are not the conversation's.
    hooks: HookState = field(default_factory=HookState)

    def shell_variables(self) -> dict[str, str]:
        return self.checkout.shell_variables() | self.hooks.variables


class AgentState:
    def __init__(
        self,
        environment: Environment,
        log: Log,
        role: Role,
        turn: Turn,
        tools: Callable[[], Sequence[Tool]],
        is_usable: Callable[[str], bool],
    ) -> None:
        self.environment = environment
        self.session, self.choices, self.options = (
            environment.session,
            environment.choices,
            environment.options,
        )
        self.checkout = checkout = environment.checkout
        self.root = checkout.root
        self.counter = checkout.project.counter
        self.log = log  # A subagent has its own. The conversation's is `choices.log`.
        self.role = role
        self.turn = turn
        self._make_tools, self._is_usable = tools, is_usable
        self.window = Window(log, self.counter, lambda: self._draft)
        self.instructions = InstructionTracker(
            self.window, checkout.instructions, self.choices.approved_imports
        )
        self.own_servers: McpServers | None = None  # Those that its definition brings.
        self.fallback: str | None = None  # The model for the rest of this turn, after the chosen one failed.
        self.active: Path | None = None  # The file in front of the user at their last prompt.
        self.in_progress: set[int] = set()  # The prompts being worked on, and what came with them.

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self._make_tools()}

    @cached_property
    def _draft(self) -> Frame:
        with self.checkout.settings.steady():
            left_out = [name for name in self.tools if not self._is_usable(name)]
        return Frame(self.system, self.specs(name for name in self.tools if name not in left_out), left_out)

    def specs(self, names: Iterable[str]) -> list[Json]:
        tools = (self.tools[name] for name in names)
        return [
            {"name": t.name, "description": t.description, "input_schema": t.schema}
            | ({"eager_input_streaming": True} if t.has_long_arguments else {})
            for t in tools
        ]

    def add_usable_tools(self) -> None:
        """As when the project gets its first skill. That costs the cache once."""
        frame = self.window.frame
        with self.checkout.settings.steady():
            usable = [name for name in frame.left_out if name in self.tools and self._is_usable(name)]
        if usable:
            left_out = [name for name in frame.left_out if name not in usable]
            self.window.append(Frame(frame.system, [*frame.tools, *self.specs(usable)], left_out))

    def replace_frame(self, frame: Frame) -> None:
        if self.log.all(Frame):
            self.window.append(frame)
        else:
            self._draft = frame

    def refresh_tools(self) -> None:
        """Takes in what is available now. Once the frame is frozen, the model's list stays as it is."""
        for name in ("tools", "_draft"):
            vars(self).pop(name, None)

    def offers(self, tool: str) -> bool:
        return any(offered["name"] == tool for offered in self.window.frame.tools)

    def tool_called(self, name: str) -> Tool | None:
        """One that is left out of the list can still say why it cannot be used."""
        return self.tools.get(name) if self.offers(name) or name in self.window.frame.left_out else None

    @property
    def system(self) -> str:
        if self.is_subagent or not (definition := self.role.definition):
            return self.role.system
        own = definition.system if self.options.system is None else self.options.system
        parts = [own, prompt(__file__, "main-role"), self.options.extra_system]
        return "\n\n".join(filter(None, parts))

    @property
    def is_subagent(self) -> bool:
        return self.role.parent is not None

    @property
    def mode(self) -> Mode:
        """A subagent's own mode counts only where it is stricter than the conversation's."""
        mode, definition = self.choices.mode, self.role.definition if self.is_subagent else None
        return max(mode, (definition and definition.mode) or mode, key=STRICTNESS.index)

    @property
    def never_asks(self) -> bool:
        return "dontAsk" in (self.choices.mode, self.mode) or self.checkout.settings.current().never_asks

    @property
    def model(self) -> str:
        return self.fallback or self.role.model or self.choices.model(self.turn.model)

    @property
    def effort(self) -> str | None:
        return self.choices.effort_for(self.model, self.role.effort or self.turn.effort)

    @property
    def budget(self) -> Budget:
        with self.checkout.settings.steady():
            return self.budget_for(self.model)

    def budget_for(self, model: str) -> Budget:
        is_long = self.choices.wants_long_context(model, self.turn.model)
        limits = self.checkout.client.limits(model, is_long)
        chosen = self.checkout.settings.current().context_window
        return Budget.of(limits, chosen or (limits.window if is_long else None))

    def tokens(self, text: str) -> int:
        """What the text would cost in this window."""
        return round(self.counter.count(text) * self.window.ratio)

    def result_cap(self, text: str, max_bytes: int = 0) -> int:
        """How many characters of a tool's result are sent, or 0 if all."""
        budget = self.budget
        return self.window.cap(text, budget.result_tokens, max_bytes or budget.result_bytes)

    def record_changes(self, changes: Sequence[FileChange]) -> None:
        if self.environment.isolated:
            self.log.append(*[Change([change.stored() for change in changes], "agent")] * bool(changes))
            return
        self.session.record_changes(changes, self.log if self.is_subagent else None)
        self.turn.changed.update(change.path for change in changes)
