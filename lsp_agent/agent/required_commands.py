"""When the command of a `require_success` check has to run."""

import os
import shlex
from pathlib import Path

from lsp_agent.agent.check_progress import Success
from lsp_agent.agent.state import AgentState
from lsp_agent.checks.check import Check
from lsp_agent.workspace.comparison import NEVER_COVERED
from lsp_agent.workspace.snapshot import identity


def command_of(check: Check, root: Path) -> str:
    if check.base == root:
        return check.value
    return f"cd {shlex.quote(os.path.join('.', os.path.relpath(check.base, root)))} && {check.value}"  # noqa: PTH118


def is_due(check: Check, state: AgentState) -> bool:
    """Whether the turn has changed a file that the check covers since its command last succeeded."""
    progress = state.environment.check_progress
    entry, files = progress.passed.get(command_of(check, state.root), Success(progress.began, {}))
    # It may have passed while the work was in a stash or on another branch. Git's changes are not logged.
    if any(check.covers(path) and identity(path) != then for path, then in files.items()):
        return True
    for change in progress.changes_after(entry):
        if change.ignored or change.lost in NEVER_COVERED:
            continue
        if any(check.covers(name) for name in (change.path, change.moved_from) if name):
            return True
        if change.lost and check.base.is_relative_to(change.path):  # No checkpoint says what changed.
            return True
    return False


async def note_success(command: str, state: AgentState) -> None:
    """A required command that the model has run itself is not run again."""
    required = (c for c in state.environment.checks.latest if c.kind == "require_success")
    progress, command = state.environment.check_progress, command.strip()
    for wanted in (command_of(check, state.root) for check in required):
        if command.removesuffix(" 2>&1") == wanted:
            await state.turn.follow_ups.finish()
            progress.succeeded([wanted])
