"""Which hunks have been committed."""

import asyncio
import stat
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.text import split_lines
from lsp_agent.workspace.contents import Stored, alike, text_of
from lsp_agent.workspace.diff import differences
from lsp_agent.workspace.edits import bare
from lsp_agent.workspace.history import History
from lsp_agent.workspace.repository import Repository


async def committed(top: Path, old: str, new: str, histories: Sequence[History]) -> set[str]:
    """The hunks that the commit `new` has, and `old` has not.

    A hunk that agrees with both has undone uncommitted work, as `git checkout .` does, and is not committed.
    """
    repository = Repository(top, top)
    with suppress(UserError):  # Git may have dropped the old commit.
        differing = await repository.differing(old, new)
        named = [(history.path.relative_to(top).as_posix(), history) for history in histories]
        named = [(name, history) for name, history in named if name in differing]
        contents = await repository.contents(
            (name, blob)
            for name, history in named
            if history.changes_content
            for blob in differing[name]
            if blob
        )

        def found() -> set[str]:
            ids, earlier = set(), set()
            for name, history in named:
                before, after = (
                    blob and Stored(contents.get((name, blob), b"\0"), blob.mode) for blob in differing[name]
                )
                ids |= _held(history, after)
                earlier |= _held(history, before)
                if history.move and after:
                    ids.add(history.move.id)
            return ids - earlier

        return await asyncio.to_thread(found)
    return set()


def _held(history: History, version: Stored | None) -> set[str]:
    """The hunks in which the file agrees with this version of it."""
    ids = {history.whole} if history.whole and alike(history.latest, version) else set()
    if history.mode and version and not (version.mode ^ history.mode.new) & stat.S_IXUSR:
        ids.add(history.mode.id)
    if history.text and (text := text_of(version)) is not None:
        regions = differences(bare(history.text.lines), bare(split_lines(text)))
        ends = [region.end for region in regions]
        for mark in history.text.marks:
            near = regions[(at := bisect_left(ends, mark.start)) : at + 3]
            empty = mark.start == mark.end
            if not any(
                (region.start < mark.end and mark.start < region.end)
                or (region.start <= mark.start <= region.end if empty else False)
                or (region.start == region.end and mark.removed and mark.start <= region.start <= mark.end)
                for region in near
            ):
                ids.add(mark.id)
    return ids
