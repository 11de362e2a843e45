"""Finds what commands changed in one repository since a snapshot."""

import asyncio
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.spelling import folded, ignores_case
from lsp_agent.workspace.arrivals import Arrivals
from lsp_agent.workspace.contents import FileChange, text_of, with_mode
from lsp_agent.workspace.disk import TEXT_LIMIT
from lsp_agent.workspace.git import repository_root
from lsp_agent.workspace.origins import NOT_MADE, with_origins
from lsp_agent.workspace.own_changes import own_changes
from lsp_agent.workspace.snapshot import (
    TOO_LARGE,
    Copy,
    Identity,
    Snapshot,
    Snapshots,
    is_cache,
    is_under,
    sample_size,
    survey,
)
from lsp_agent.workspace.tracked import touched

IGNORED = "it is ignored by git"
NEW_REPOSITORY = "it is a new git repository"
REPOSITORY_GONE = "its git repository is gone"
NOT_YET = "its checkpoint is not saved yet"
NOT_EXACT = "git does not keep its exact bytes"
NEVER_COVERED = (IGNORED, NEW_REPOSITORY, NOT_MADE)  # Unlike the other reasons, these are no failure.


async def compare(
    snapshots: Snapshots,
    before: Snapshot,
    others: Collection[str],
    sources: Mapping[str, Identity],
    command: str,
) -> tuple[list[FileChange], Snapshot]:
    """The changes, with their contents in the temporary store, and the snapshot to go on from.

    `others` are paths that somebody else has written meanwhile. `sources` are `possible_sources`.
    """
    repository, missed, modes = before.repository, [], {}
    try:
        if not repository.options and repository_root(repository.top) != repository.top:
            raise UserError(REPOSITORY_GONE)
        status = await repository.status()
        tracked = await snapshots.tracked(repository, status)
        arrivals = Arrivals(repository, before.status, status)
        await arrivals.follow_head()
        await arrivals.find_offers(command)
        # What was hidden from git before has no earlier version to compare with.
        hidden = {*before.status.ignored, *before.nested}
        clean = {
            name: blob
            for name, blob in (status.loose | arrivals.earlier).items()
            if name not in before.copies
            and not is_under(name, hidden)
            and (name in status.loose or name in arrivals.committed or name in arrivals.renames)
        }
        seen = {*before.copies, *status.loose, *arrivals.earlier}
        unseen = await asyncio.to_thread(before.tracked.unseen_changes, tracked, repository.top, before.time)
        if unseen := unseen - seen:
            commit = await repository.differing("", before.status.head)
            clean |= {name: commit[name][1] for name in unseen if name in commit}
        blobs = {name: blob for name, blob in clean.items() if blob}
        originals = await before.tracked.originals(repository, blobs)
        if before.tracked.fresh:
            modes = await asyncio.to_thread(before.tracked.changed_modes, repository.top, seen | unseen)
        after = await snapshots.with_status(repository, status, tracked, [*before.copies, *clean, *modes])
    except UserError as error:
        missed += await asyncio.to_thread(_without_git, before, str(error))
        after = await snapshots.without_git(before)
        arrivals, clean, originals, modes = Arrivals(repository, before.status, before.status), {}, {}, {}

    ids = dict(
        zip(originals, await asyncio.to_thread(snapshots.scratch.put, originals.values()), strict=True)
    )
    earlier = dict(before.copies)
    for name, blob in clean.items():
        is_large = before.tracked.shapes.get(name, (0, 0))[0] > TEXT_LIMIT
        reason = "" if name in ids or not blob else TOO_LARGE if is_large else NOT_EXACT
        earlier[name] = Copy(None, ids.get(name), reason)
    for name, mode in modes.items():
        id = after.copies[name].id
        earlier[name] = Copy(None, id and with_mode(id, mode))
    names = sorted(earlier)
    if ignores_case(repository.top):  # A name's old spelling is deleted before its new one is created.
        names.sort(key=lambda name: (folded(name), after.copies[name].id is not None))
    changes = {name: _change(before, name, earlier[name], after.copies[name]) for name in names}
    found = {name: change for name, change in changes.items() if change}
    for name in arrivals.moves.keys() & after.status.loose.keys() & changes.keys() - found.keys():
        if not arrivals.may_leave_files and not earlier[name].lost:  # The command undid what had arrived.
            found[name] = FileChange(str(repository.top / name), earlier[name].id, earlier[name].id)
    own, notes = await own_changes(snapshots.scratch, before, found, arrivals)

    def finish() -> list[FileChange]:
        everything = with_origins([*own, *_unwatched(before, after, clean)], before, others, sources)
        # Where a file arrived, the command's own change is to the new commit's version.
        arrived = {str(repository.top / name) for name in arrivals.moves.keys() - arrivals.committed}
        if before.status.merging:  # Whatever ends a merge also ends the review of the work on it.
            arrived = set()
        stashes = {str(repository.top / name): stash for name, stash in arrivals.stashed.items()}
        everything = [
            replace(change, before=None)
            if change.lost
            else replace(change, stash=stashes.get(change.path, ""))
            for change in everything
        ]
        everything += _local_changes(snapshots, before, after, everything, arrivals.moves)
        if stashes:  # Those of one stash are taken in together.
            everything.sort(key=lambda change: change.stash)
        return [
            change
            if change.lost
            else change.at((after if change.path in arrived else before).status.position)
            for change in (*notes, *everything)
        ]

    return missed + await asyncio.to_thread(finish), after


def _without_git(before: Snapshot, error: str) -> list[FileChange]:
    """What going back cannot cover, now that git no longer answers. Blocks."""
    repository, uncopied = before.repository, before.tracked.shapes.keys() - before.copies.keys()
    if error == REPOSITORY_GONE and not touched(repository.top, uncopied, before.time):
        reason = f"{error}, and only the files that were beside it have a checkpoint"
        return [FileChange.missed(repository.top / ".git", reason)]
    reason = f"{error.rstrip('.')}, so files that were as committed stay as they are now"
    return [FileChange.missed(repository.folder, reason)]


def _change(before: Snapshot, name: str, old: Copy, new: Copy) -> FileChange | None:
    if old.lost or new.lost:
        same = old.identity == new.identity and name in before.copies
        missed = FileChange.missed(before.repository.top / name, old.lost or new.lost)
        return None if same else replace(missed, before=old.id)
    return None if old.id == new.id else FileChange(str(before.repository.top / name), old.id, new.id)


def _local_changes(
    snapshots: Snapshots,
    before: Snapshot,
    after: Snapshot,
    others: Sequence[FileChange],
    arrived: Collection[str],
) -> list[FileChange]:
    """What became of the ignored files that have copies. Blocks."""
    top, store, changes = before.repository.top, snapshots.scratch, []
    now = after.local | snapshots.copy(top, before.local.keys() - after.local.keys(), before.local)
    moves = {Path(change.moved_from): Path(change.path) for change in others if change.moved_from}
    for name, old in sorted(before.local.items()):
        if old.id == (new := now[name]).id and not old.lost:
            continue
        places = {path := top / name, *path.parents}
        if not places.isdisjoint(moves) or (old.lost and old.identity == new.identity):
            continue
        # A program may have a database open. To swap it, or to bring back an old journal, would corrupt it.
        is_safe = not name.endswith(("-wal", "-journal")) and (
            new.id is None or text_of(store.get(old.id)) is not None
        )
        if is_safe and not (old.lost or new.lost or name in arrived) and places.isdisjoint(moves.values()):
            changes.append(FileChange(str(path), old.id, new.id, ignored=bool(new.id)))
        else:
            changes.append(replace(FileChange.missed(path, IGNORED), before=old.id))
    return changes


def _unwatched(before: Snapshot, after: Snapshot, compared: Collection[str]) -> list[FileChange]:
    """Changes that can only be named: to ignored files, and new repositories."""
    top = before.repository.top
    nested = set(before.nested)
    changed = {name for name in _changed_ignored(before, after) if not is_cache(name)}
    ignored = sorted(name for name in changed if name not in compared and not is_under(name, nested))
    return [
        *(FileChange.missed(top / name, IGNORED) for name in ignored),
        *(FileChange.missed(top / name, NEW_REPOSITORY) for name in after.nested if name not in nested),
    ]


def _changed_ignored(before: Snapshot, after: Snapshot) -> Iterator[str]:
    """The ignored names under which something changed that has no copy."""
    top, later = before.repository.top, after.ignored
    if later is before.ignored or later.keys() != before.ignored.keys():
        later = survey(top, before.ignored, before.repository.own_folders)
    copied = {f"{top}/{name}" for name in before.local}
    for name in before.ignored.keys() | after.ignored.keys() - before.copies.keys():
        old, new = before.ignored.get(name, {}), later[name] if name in later else after.ignored[name]
        if old == new:
            continue
        differing = {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}
        files = {path for path in differing if _is_file(old.get(path)) or _is_file(new.get(path))}
        # Folders alone are no change, as the sandbox makes empty ones. But a sample may miss files.
        is_sample = max(len(old), len(new)) >= sample_size(len(before.ignored if old else after.ignored))
        if files - copied or is_sample:
            yield name


def _is_file(found: Identity | None) -> bool:
    return found is not None and not stat.S_ISDIR(found.mode)
