"""Saves a check that the user has chosen to keep, and puts its file's check in force."""

import asyncio
from dataclasses import replace

from lsp_agent.agent.state import AgentState
from lsp_agent.checks.check import Check
from lsp_agent.checks.saving import Destination, write_new
from lsp_agent.settings.git import keep_out_of_commits
from lsp_agent.settings.trust import listed
from lsp_agent.system.files import shown
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.links import check_links


async def save(state: AgentState, check: Check, destination: Destination) -> str:
    """Returns what to tell the user."""
    checkout, checks = state.checkout, state.environment.checks
    placed = destination.placed(check)
    file = placed.file
    assert file
    if destination.folder != claude_folder() / "checks":
        check_links(file, state.root, "Remove the link first.")
    async with checkout.checkpoints.writing(file):  # It is the user's own change, so no rewind takes it back.
        write_new(placed, file)
    told = [f"Saved the check {placed.name} in {shown(file, state.root)}."]
    if destination.is_local:
        fault = await asyncio.to_thread(keep_out_of_commits, file)
        told.append(f"It is personal, and could be committed: {fault}." if fault else "Git ignores it.")
    copies = [own for own in checks.own().values() if own.does_same(check)]
    loaded = await checks.files.load([check.base / file.name])
    if not (saved := next((c for c in loaded.checks if c.file == file and c.does_same(check)), None)):
        if not copies:
            checks.add(replace(check, file=None))
        reasons = [fault.message for fault in loaded.faults if fault.path == file]
        return " ".join([*told, "That file does not load, so this conversation keeps its own copy.", *reasons])
    if line := checks.files.trust_line(saved):
        checkout.settings.want([line])
        checkout.settings.grant_trust(listed(line))
        told.append("Its command is now trusted: it runs without asking.")
    checks.give_way(copies, saved)
    return " ".join(told)
