"""Keeps what a hook writes beside a command from being taken for that command's work."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from lsp_agent.workspace.attribution import Evidence, Writer, only_formats
from lsp_agent.workspace.contents import ContentStore, FileChange


@dataclass(eq=False)
class Bystander:
    """A hook whose changes are not recorded. It costs no snapshot, so times tell what it cannot have done."""

    evidence: Callable[[Path], Evidence]
    ended: float = math.inf


def without_bystanders(
    changes: Sequence[FileChange],
    writers: Sequence[Writer],
    bystanders: Sequence[Bystander],
    store: ContentStore,
) -> list[FileChange]:
    """Drops what is plainly a hook's, and marks what may be. Blocks."""
    judged = (_judged(change, writers, bystanders, store) for change in changes)
    return [change for change in judged if change]


def _judged(
    change: FileChange, writers: Sequence[Writer], bystanders: Sequence[Bystander], store: ContentStore
) -> FileChange | None:
    if change.lost or change.by_git or change.stash:
        return change
    paths = [Path(name) for name in (change.path, change.moved_from) if name]
    last = _last_change(paths[0])
    if not (suspects := [each for each in bystanders if last <= each.ended]):
        return change
    formats = cache(lambda: not change.moved_from and only_formats(change, store))

    def evidence(candidate: Writer | Bystander) -> Evidence:
        found = max(map(candidate.evidence, paths))
        # A hook that formats a whole folder has not therefore written what is new in it.
        is_named = found > Evidence.FORMATS and candidate in suspects
        elsewhere = candidate.evidence(Path(paths[0].anchor)) if is_named else found
        return Evidence.POSSIBLE if elsewhere == Evidence.FORMATS and not formats() else found

    hooks, own = max(map(evidence, suspects)), max(map(evidence, writers))
    if hooks == Evidence.NONE or hooks < own:
        return change
    if own == Evidence.NONE or own < Evidence.FORMATS <= hooks:
        return None
    # A doubt would keep a rewind from the whole file, and no text is at stake in its layout.
    return change if formats() else replace(change, maybe_hooks=True)


def _last_change(path: Path) -> float:
    """For a file that is gone, that of its folder."""
    for each in (path, *path.parents):
        with suppress(OSError):
            found = os.lstat(each)
            return max(found.st_mtime, found.st_ctime)
    return 0
