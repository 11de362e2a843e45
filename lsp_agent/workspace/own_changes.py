"""A command's own share of what changed: without that which git brought."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lsp_agent.workspace.arrivals import Arrivals, Move
from lsp_agent.workspace.contents import Content, ContentStore, FileChange, Stored
from lsp_agent.workspace.repository import Blob
from lsp_agent.workspace.snapshot import Snapshot
from lsp_agent.workspace.starting_point import Start, Versions, after_moves, after_offers, mode_of

CONFLICT = "what git brought into it conflicted with other work there, and stays"


async def own_changes(
    store: ContentStore, before: Snapshot, changes: Mapping[str, FileChange], arrivals: Arrivals
) -> tuple[list[FileChange], list[FileChange]]:
    """The command's changes, and ahead of them in the log, what else going back must know."""
    own, notes, sources = dict(changes), [], {}
    for new, old in arrivals.renames.items():
        target, source = own.get(new), own.get(old)
        if target and source and target.after and source.before and not (target.before or source.after):
            own[new], sources[new] = replace(target, before=own.pop(old).before), old
            notes.append(FileChange(target.path, None, None, moved_from=source.path, by_git=True))
    brought = {
        name: (arrivals.moves.get(name, []), arrivals.offers.get(name, []))
        for name, change in own.items()
        if not change.lost and (name in arrivals.moves or name in arrivals.offers)
    }
    wanted = ((name, blob) for name, both in brought.items() for blob in _blobs(*both))
    contents = await before.repository.contents(wanted)

    def versions(name: str, moves: Sequence[Move], like: Content) -> list[Versions]:
        def version(blob: Blob | None) -> Content:
            return blob and Stored(contents[name, blob], mode_of(blob, like))

        known = (move for move in moves if all((name, blob) in contents for blob in _blobs([move])))
        return [(version(old), version(new)) for old, new in known]

    def settle() -> None:
        for name in brought:
            settle_one(name, own[name])

    def settle_one(name: str, change: FileChange) -> None:
        old, new = store.get(change.before), store.get(change.after)
        moves, offers = (versions(name, each, new or old) for each in brought[name])
        uncommitted, start = sources.get(name, name) in before.status.loose, Start(old)
        if moves:
            start = after_moves(old, new, moves, uncommitted=uncommitted, unsure=arrivals.may_leave_files)
        if start.conflict and arrivals.aborts_merge:  # Nothing arrived, and the resolution was discarded.
            start = Start(old)
        final = after_offers(start.content, new, offers)
        [id] = store.put([final.content])
        own[name] = replace(change, before=id, by_git=final.content != start.content)
        if start.conflict or final.conflict:
            missed = FileChange.missed(Path(change.path), CONFLICT)
            notes.append(replace(missed, before=change.before if uncommitted else None))

    await asyncio.to_thread(settle)
    notes += [replace(change, after=change.before) for change in own.values() if change.by_git]
    left = [replace(c, by_git=False) for c in own.values() if c.lost or c.before != c.after]
    return left, notes


def _blobs(*lists: Sequence[Move]) -> Iterable[Blob]:
    return (blob for moves in lists for move in moves for blob in move if blob)
