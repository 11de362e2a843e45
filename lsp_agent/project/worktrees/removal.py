"""Removes, restores and forgets a worktree, in steps that a kill may come between.

The caller holds its lock. `top` is that of the user's checkout.
"""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from lsp_agent.project.worktrees import archive
from lsp_agent.project.worktrees.git import git
from lsp_agent.project.worktrees.hooks import WorktreeHooks
from lsp_agent.project.worktrees.record import Worktree
from lsp_agent.project.worktrees.waiting import run_to_end
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.checkpoints import uninterrupted
from lsp_agent.workspace.disk import failing_to


async def remove(top: Path, worktree: Worktree, hooks: WorktreeHooks) -> None:
    before = await asyncio.to_thread(archive.stamps, worktree.top)
    try:
        await archive.save(top, worktree)
        if await asyncio.to_thread(archive.stamps, worktree.top) != before:
            raise UserError(
                f"Something changed the worktree {worktree.name} while it was being saved, so it was not "
                "removed."
            )
        await uninterrupted(_delete_saved(top, worktree, hooks), patience=None)
    except BaseException:
        # An archive of a worktree that stays would one day be restored in place of its later commits.
        if worktree.exists and archive.stamps(worktree.top).keys() >= before.keys():
            worktree.archive.unlink(missing_ok=True)
        raise


async def _delete_saved(top: Path, worktree: Worktree, hooks: WorktreeHooks) -> None:
    await hooks.remove(worktree)
    if worktree.record.by_hook and worktree.top.exists() and not archive.git_folder_of(top, worktree):
        raise UserError(
            f"A hook made {worktree.top}, and no WorktreeRemove hook removed it, so it was left in place."
        )
    worktree.record.ready = False
    worktree.save()
    await run_to_end(archive.discard, top, worktree)


async def restore(top: Path, worktree: Worktree) -> list[str]:
    """Returns what to tell the user."""
    notes = []
    if worktree.record.by_hook and os.path.lexists(worktree.top):
        raise UserError(f"{worktree.top} is in the way of the worktree {worktree.name}. Move it first.")
    if worktree.record.ready and worktree.archive.exists():
        await archive.pin(top, worktree)
    elif worktree.record.ready:
        back = "its commits were" if archive.git_folder_of(top, worktree) else "its initial contents were"
        notes.append(f"Its folder had been deleted by something else, so only {back} restored.")
        await archive.save(top, worktree)
    worktree.record.ready = False
    worktree.save()
    if os.path.lexists(worktree.top):  # What a kill left half done, unless somebody put it there since.
        aside = worktree.top.with_name(f"{worktree.top.name}.{os.urandom(3).hex()}")
        with failing_to(f"move {worktree.top} aside"):
            worktree.top.rename(aside)
        notes.append(f"Another folder was at its path, and was moved to {aside}.")
    await run_to_end(archive.discard, top, worktree)
    try:
        await archive.restore(top, worktree)
    except BaseException:
        await run_to_end(archive.discard, top, worktree)
        raise
    worktree.record.ready = True
    worktree.save()
    worktree.archive.unlink()
    return notes


async def forget(top: Path, worktree: Worktree) -> None:
    """Deletes all that is left of one that was removed, or never finished."""
    if not worktree.archive.exists():  # Otherwise its folder went when it was removed.
        await run_to_end(archive.discard, top, worktree)
    with suppress(UserError):  # A hook may have made it without git.
        refs = "".join(f"delete {worktree.ref(purpose)}\n" for purpose in ("start", "saved"))
        await git(top, "update-ref", "--stdin", stdin=refs.encode())
    with failing_to(f"delete {worktree.folder}"):
        archive.delete_folder(worktree.folder)
