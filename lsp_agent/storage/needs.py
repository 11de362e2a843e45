"""Which of a conversation's checkpoints are still needed."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lsp_agent.log.entries import Change, OtherChange, Reviewed, Rewind
from lsp_agent.log.log import Log
from lsp_agent.log.store import CONTENT_FIELDS
from lsp_agent.session.changes.freed import Freed
from lsp_agent.session.changes.other_changes import OtherChanges, after
from lsp_agent.session.changes.review_views import ReviewViews
from lsp_agent.system.json import Json
from lsp_agent.workspace.checkpoints import Checkpoints
from lsp_agent.workspace.contents import ContentId, ContentStore
from lsp_agent.workspace.disk import DiskWorkspace


def last_freeable(log: Log) -> int:
    """The last entry whose contents may be freed. `/undo` needs all from a revert, rewind or merge on."""
    undoable = [record.id for record in log.all(Change) if record.entry.part_of]
    undoable += [record.id for record in log.all(Rewind) if record.entry.code]
    return min(undoable, default=log.last_id + 1) - 1


def has_open_review(log: Log, root: Path | None, contents: ContentStore) -> bool:
    """Without the project's folder, which may be on a drive that is not mounted, the log alone decides."""
    root = root if root and _is_mounted(root) else None

    async def look() -> bool:
        views = ReviewViews(Checkpoints(DiskWorkspace(root or log.store.folder), contents), log)
        found = await views.peek()
        # The files of a removed worktree come back with it.
        logged = [each for each in views.state.histories.files if not root or _is_away(each.path, root)]
        return any(each.ids and not each.allowed for each in (*found, *logged))

    return asyncio.run(look())


def _is_mounted(root: Path) -> bool:
    """A mount point stays behind as an empty folder."""
    with suppress(OSError):
        return any(root.iterdir())
    return False


def _is_away(path: Path, root: Path) -> bool:
    return not (path.is_relative_to(root) or os.path.isdir(path.parent))  # noqa: PTH112


def needed_keys(log: Log, freed: int) -> set[str]:
    """The contents that the entries after `freed` refer to.

    Also those of other conversations' changes that it has yet to copy in. Without them it would take those
    changes for the user's.
    """
    entries: list[Change | OtherChange | Reviewed] = [each.entry for each in after(log.all(Change), freed)]
    if entries:
        entries += OtherChanges(log).unread()[0]
    entries += [each.entry for each in after(log.all(OtherChange), freed)]
    entries += [each.entry for each in after(log.all(Reviewed), max(freed, Freed.of(log).review))]
    return keys_in(file for entry in entries for file in entry.files)


def keys_in(files: Iterable[Json]) -> set[str]:
    return {ContentId.parse(id).key for file in files for name in CONTENT_FIELDS if (id := file.get(name))}
