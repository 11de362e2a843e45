"""Brings the user's side of each conflict into the worktree, so that it can be resolved there."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lsp_agent.project.worktrees.files import REGULAR, write
from lsp_agent.project.worktrees.git import TIMEOUT
from lsp_agent.project.worktrees.merge import OURS_LABEL, OURS_SUFFIX, THEIRS_LABEL, Conflict, Sides
from lsp_agent.project.worktrees.record import Worktree
from lsp_agent.project.worktrees.three_way import Text
from lsp_agent.system.errors import UserError
from lsp_agent.system.processes import run
from lsp_agent.workspace.contents import Stored, text_of
from lsp_agent.workspace.disk import TEXT_LIMIT
from lsp_agent.workspace.git import GIT
from lsp_agent.workspace.protocol import Workspace

_EMPTY = Text("", "", b"")


async def mark_conflicts(
    worktree: Worktree, workspace: Workspace, conflicts: Sequence[Conflict]
) -> list[str]:
    """Says for each what is left to do. The user's side becomes the base, so the next merge is clean."""
    tasks = []
    for conflict in conflicts:
        task = f"{conflict.name}: {conflict.reason}."
        if sides := conflict.sides:
            task += await _mark(worktree, workspace, sides)
            worktree.record.resolved[sides.base_name] = worktree.put(sides.ours)
            worktree.record.merged.pop(sides.base_name, None)
            worktree.save()
        tasks.append(task)
    return tasks


async def _mark(worktree: Worktree, workspace: Workspace, sides: Sides) -> str:
    path, model = worktree.top / sides.their_name, sides.theirs or sides.ours
    base, ours, theirs = (
        Text.of(each) if each else _EMPTY for each in (sides.base, sides.ours, sides.theirs)
    )
    if not (base and ours and theirs and model):
        beside = f"{sides.their_name}{OURS_SUFFIX}"
        write(worktree.top / beside, sides.ours or Stored(b"", REGULAR))
        holds = "holds the user's version" if sides.ours else "stands for the user's deletion"
        return f" {beside} {holds}. Delete that file once you have decided."
    body = await _with_markers(worktree.folder, base.body, ours.body, theirs.body)
    content = replace(model, data=replace(theirs if sides.theirs else ours, body=body).data())
    if workspace.buffer(path) is not None and (text := text_of(content)) is not None:
        await workspace.change(path, lambda _: text)
    else:
        write(path, content)
    return ""


async def _with_markers(folder: Path, base: str, ours: str, theirs: str) -> str:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for name, text in (("ours", ours), ("base", base), ("theirs", theirs)):
            Path(scratch, name).write_bytes(text.encode("latin-1"))
        labels = ["-L", OURS_LABEL, "-L", "before both", "-L", THEIRS_LABEL]
        command = [*GIT, "merge-file", "--stdout", "--diff3", *labels, "ours", "base", "theirs"]
        done = await run(command, cwd=Path(scratch), timeout=TIMEOUT, limit=4 * TEXT_LIMIT)
    if not 0 <= done.code < 128:  # Up to there, it is the number of conflicts.
        raise UserError(f"git merge-file failed: {done.stderr.strip()[:300]}")
    return done.data.decode("latin-1")
