"""Sums up a turn that has ended, and logs that for a replay."""

import asyncio
from contextlib import suppress
from dataclasses import asdict, replace

from lsp_agent.agent.state import AgentState
from lsp_agent.agent.turn import Ending
from lsp_agent.log.entries import Ended, Prompt
from lsp_agent.log.store import StoreError
from lsp_agent.workspace.tally import tally


async def summed_up(state: AgentState, ending: Ending, began_after: int, is_retry: bool) -> Ending:
    """`began_after` is the log's last entry before the turn."""
    with suppress(StoreError):  # A full disk must not keep the turn from ending.
        prompts = state.log.live(Prompt)
        if not prompts or not (is_retry or prompts[-1].id > began_after):
            return ending  # Its message never joined the conversation.
        if changes := list(state.environment.check_progress.changes_after(began_after)):
            words = await asyncio.to_thread(tally, changes, state.checkout.checkpoints.store)
            ending = replace(ending, changes=words)
        if ending.outcome != "done" or ending.changes or ending.checks:
            reason = "" if ending.outcome == "done" else ending.text
            broken = [asdict(each) for each in ending.broken]
            state.log.append(Ended(ending.outcome, reason, ending.changes, ending.checks, broken))
    return ending
