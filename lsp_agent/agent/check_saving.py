"""Saves a check that the user has chosen to keep, and puts its file's check in force."""

import asyncio
from dataclasses import replace
from pathlib import Path

from lsp_agent.agent.state import AgentState
from lsp_agent.checks.check import Check
from lsp_agent.checks.saving import Destination, write_new
from lsp_agent.settings.git import keep_out_of_commits
from lsp_agent.settings.trust import listed
from lsp_agent.system.files import shown, within
from lsp_agent.system.links import check_links


def placed(state: AgentState, check: Check, destination: Destination) -> tuple[Check, Path]:
    """With its new file. In a worktree that is the project's, which counts there too and outlasts it."""
    folder, mirror = destination.folder, state.checkout.settings.mirror
    folder = Path(mirror.twin(folder.as_posix())) if mirror and within(folder, mirror.worktree) else folder
    file = replace(destination, folder=folder).new_file(check.name)
    return replace(check, name=file.stem), file


async def save(state: AgentState, check: Check, destination: Destination) -> str:
    """Returns what to tell the user."""
    checkout, checks, project = state.checkout, state.environment.checks, state.environment.worktrees.own
    check, file = placed(state, check, destination)
    if not destination.is_for_all_projects:
        check_links(file, project.root, "Remove the link first.")
    async with project.checkpoints.writing(file):  # It is the user's own change, so no rewind takes it back.
        write_new(check, file)
    told = [f"Saved the check {check.name} in {shown(file, project.root)}."]
    if destination.is_local:
        fault = await asyncio.to_thread(keep_out_of_commits, file)
        told.append(f"It is personal, and could be committed: {fault}." if fault else "Git ignores it.")
    copies = [own for own in checks.own().values() if own.does_same(check)]
    loaded = await checks.files.load([check.base / file.name])
    if not (saved := next((c for c in loaded.checks if c.file == file and c.does_same(check)), None)):
        if not copies:
            checks.add(check)
        reasons = [fault.message for fault in loaded.faults if fault.path == file]
        return " ".join(
            [*told, "That file does not load, so this conversation keeps its own copy.", *reasons]
        )
    if line := checks.files.trust_line(saved):
        checkout.settings.want([line])
        checkout.settings.grant_trust(listed(line))
        told.append("Its command is now trusted: it runs without asking.")
    progress = state.environment.check_progress
    async with progress.lock:
        progress.ledger.hand_over(copies, saved)
        checks.give_way(copies, saved)
    return " ".join(told)
