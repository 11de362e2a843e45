"""Takes back the changes to one file, keeping what the user has done to it since."""

import asyncio
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, write_atomic
from lsp_agent.workspace.contents import (
    Content,
    ContentStore,
    FileChange,
    Stored,
    alike,
    on_disk,
    recoded,
    same_bytes,
    text_of,
    with_text,
)
from lsp_agent.workspace.diff import merge
from lsp_agent.workspace.disk import failing_to, remove_empty_parents
from lsp_agent.workspace.edits import keep_line_ends
from lsp_agent.workspace.protocol import Workspace

CONFLICT = "conflict: it was edited since, in the same lines, and is left as it is"


async def restore_file(
    workspace: Workspace, store: ContentStore, path: Path, changes: Sequence[FileChange]
) -> FileChange | None:
    """Undo all of `changes`, or raise `UserError` and undo none. Gives what that changed, if anything."""
    if real(path.parent) != path.parent:
        raise UserError("a link has taken the place of its folder")
    unsaved = workspace.unsaved().get(path)

    def plan() -> tuple[Content, Content, FileChange]:
        now = on_disk(path) if unsaved is None else unsaved
        steps = [(store.get(before), store.get(after)) for before, after in _joined(changes)]
        wanted = _undo_all(now, steps)
        if wanted == unsaved and isinstance(steps[-1][1], Stored):
            # The buffer never saw what the command did, which is on the disk alone.
            with suppress(UserError):
                now, wanted = (disk := on_disk(path)), _undo_all(disk, steps)
        before_id, after_id = store.put([now, wanted])
        return now, wanted, FileChange(str(path), before_id, after_id)

    now, wanted, change = await asyncio.to_thread(plan)
    if wanted == now:
        return None
    in_buffer = isinstance(now, str) or (unsaved is None and workspace.buffer(path) is not None)
    await _put_back(workspace, path, now, wanted, in_buffer)
    return change


def _joined(changes: Sequence[FileChange]) -> list[tuple[str | None, str | None]]:
    """Changes with nothing between them count as one, so that what they passed through cannot conflict."""
    steps: list[tuple[str | None, str | None]] = []
    for change in changes:
        before = steps.pop()[0] if steps and steps[-1][1] == change.before else change.before
        steps.append((before, change.after))
    return steps


def _undo_all(now: Content, steps: Sequence[tuple[Content, Content]]) -> Content:
    for before, after in reversed(steps):
        wanted = _undo(now, before, after)
        if isinstance(wanted, Stored) and isinstance(now, Stored) and wanted.is_link == now.is_link:
            # A mode goes back only if the change set it, and nobody has set it since.
            ours = isinstance(before, Stored) and isinstance(after, Stored) and after.mode == now.mode
            wanted = replace(wanted, mode=before.mode if ours and isinstance(before, Stored) else now.mode)
        now = wanted
    return now


def _undo(now: Content, before: Content, after: Content) -> Content:
    if same_bytes(now, after) and not isinstance(before, str):
        return before
    if before in (after, now):
        return now
    current, original, changed = text_of(now), text_of(before), text_of(after)
    if current is None or original is None or changed is None:
        if alike(now, after):
            return before
        if alike(now, before):
            return now
        since = "deleted" if now is None else "made again" if after is None else "edited"
        raise UserError(f"conflict: it was {since} since, and is left as it is")
    merged = merge(changed, current, original)
    if merged is None:  # Perhaps only because the line ends have been converted.
        merged = merge(keep_line_ends(current, changed), current, keep_line_ends(current, original))
    if merged is None:
        raise UserError(CONFLICT)
    return with_text(now, merged)


async def _put_back(workspace: Workspace, path: Path, now: Content, wanted: Content, in_buffer: bool) -> None:
    current, text = text_of(now), text_of(wanted)

    def transform(latest: str | None) -> str:
        assert text is not None
        merged = text if alike(latest, current) else merge(current or "", latest or "", text)
        if merged is None:
            raise UserError(CONFLICT)
        return merged

    if wanted is None:
        await remove(workspace, path)
        remove_empty_parents(path, workspace.root)
    elif isinstance(wanted, str) or (in_buffer and text is not None and _only_text_differs(now, wanted)):
        await workspace.change(path, transform)
    else:
        await asyncio.to_thread(_write, path, wanted)


def _only_text_differs(now: Content, wanted: Stored) -> bool:
    if not isinstance(now, Stored):
        return now is not None
    return now.decoded is not None and now.mode == wanted.mode and not recoded(now, wanted)


async def remove(workspace: Workspace, path: Path) -> None:
    """Delete a file. A link goes behind the editor's back, which would close the buffer of its target."""
    if path.is_symlink():
        with failing_to(f"delete {path}"):
            path.unlink()
    else:
        await workspace.delete(path)


def _write(path: Path, content: Stored) -> None:
    with failing_to(f"write {path}"):
        if path.is_symlink() or content.is_link:
            path.unlink(missing_ok=True)
        elif path.is_dir():
            path.rmdir()
        path.parent.mkdir(parents=True, exist_ok=True)
        if content.is_link:
            path.symlink_to(os.fsdecode(content.data))
        else:
            write_atomic(path, content.data, private=True)
            path.chmod(stat.S_IMODE(content.mode))
