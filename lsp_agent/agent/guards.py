"""The parts of an agent that every tool call has to pass."""

from dataclasses import dataclass

from lsp_agent.agent.approval import Approval
from lsp_agent.agent.check_watch import CheckWatch
from lsp_agent.agent.command_notes import CommandNotes
from lsp_agent.agent.file_gate import FileGate
from lsp_agent.agent.hooks import HookRunner
from lsp_agent.agent.state import AgentState
from lsp_agent.agent.trust import Trust


@dataclass(frozen=True)
class Guards:
    hooks: HookRunner
    trust: Trust
    approval: Approval
    files: FileGate
    checks: CheckWatch
    commands: CommandNotes

    @classmethod
    def of(cls, state: AgentState) -> "Guards":
        hooks = HookRunner(state)
        files = FileGate(state, hooks)
        checks = CheckWatch(state, files)
        return cls(hooks, Trust(state), Approval(state, hooks, files), files, checks, CommandNotes(state))
