"""Runs a subagent in a worktree of its own, which is kept only if it holds work."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import replace

from lsp_agent.agent.check_progress import CheckProgress
from lsp_agent.agent.checks_in_force import ChecksInForce
from lsp_agent.agent.state import AgentState, Environment
from lsp_agent.api.events import Notice, Offer
from lsp_agent.log.log import Log
from lsp_agent.system.errors import UserError
from lsp_agent.system.prompts import prompt
from lsp_agent.workspace.checkpoints import uninterrupted
from lsp_agent.workspace.shell import Shell


async def run_isolated(parent: AgentState, log: Log, run: Callable[[Environment], Awaitable[str]]) -> str:
    """Returns the subagent's answer, and what became of its worktree."""
    worktrees, session = parent.environment.worktrees, parent.session
    held = AsyncExitStack()
    try:
        checkout, lease = await held.enter_async_context(worktrees.entered(origin=parent.root))
    except UserError as error:
        session.warn_once(f"A subagent with `isolation: worktree` did not run. {error}", "worktree")
        raise UserError(prompt(__file__, "isolation-failed", reason=error)) from error
    name, shell = lease.worktree.name, Shell(checkout.root)
    held.push_async_callback(shell.close)
    shell.network.checks.use(parent.environment.shell.network.checks.gate)
    for note in lease.notes:
        session.warn_once(note, "worktree")

    async def finish() -> str:
        await held.aclose()
        if await worktrees.registry.remove_if_unchanged(name):
            return "It changed nothing, so its worktree was removed."
        into = f"the worktree {parent.checkout.worktree}" if parent.checkout.worktree else "your files"
        text = f"A subagent's work is in the worktree {name}. `/merge {name}` brings it into {into}."
        session.emit(Notice(text, topic="worktree", offers=[Offer("Merge", f"/merge {name}")]))
        return prompt(__file__, "isolation-kept", worktree=name, root=checkout.root)

    try:
        checkout.mcp.sync()
        await checkout.mcp.settle()
        checks = ChecksInForce(checkout.checks, parent.choices.log, checkout.root)
        own = replace(parent.environment, checkout=checkout, shell=shell, isolated=True)
        answer = await run(replace(own, checks=checks, check_progress=CheckProgress(checkout, log)))
    except UserError as error:
        raise UserError(f"{error}\n\n{await uninterrupted(finish(), patience=None)}") from error
    except BaseException:
        await uninterrupted(finish(), patience=None)
        raise
    return f"{answer}\n\n{await uninterrupted(finish(), patience=None)}"
