"""Writes out, as plain files, what going back might otherwise leave with no copy in sight.

It is all in the checkpoint store too, but only a user who knows to look would find it there.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from lsp_agent.log.entries import Change
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.attribution import LISTED_ELSEWHERE
from lsp_agent.workspace.comparison import IGNORED, NEW_REPOSITORY, NOT_YET
from lsp_agent.workspace.contents import Content, ContentId, ContentStore, FileChange, write_copies
from lsp_agent.workspace.jobs import LIKELY_USERS
from lsp_agent.workspace.origins import NOT_MADE
from lsp_agent.workspace.own_changes import CONFLICT
from lsp_agent.workspace.report import Report
from lsp_agent.workspace.restore_plan import Target
from lsp_agent.workspace.snapshot import identity

NO_LOSS = (NEW_REPOSITORY, NOT_MADE, NOT_YET, CONFLICT, LISTED_ELSEWHERE, LIKELY_USERS)


def keep_unrestored(
    targets: Sequence[Target], changes: Sequence[FileChange], store: ContentStore, folder: Path, root: Path
) -> list[str]:
    """What could not be put back may be the user's own text. Blocks."""
    earlier: dict[Path, Content] = {}
    for change in reversed(changes):
        if change.lost and change.before and not change.lost.startswith(CONFLICT):  # That names a copy.
            with suppress(UserError):
                earlier[Path(change.path)] = store.get(change.before)
    for history in (target.history for target in targets if target.problem):
        earlier[history.path] = history.overwritten[0].original if history.overwritten else history.earlier
    contents = {path: content for path, content in earlier.items() if content is not None}
    try:
        return (
            [
                "The earlier versions that could not be restored are saved in "
                f"{write_copies(contents, folder, root)}."
            ]
            if contents
            else []
        )
    except UserError as error:
        return [
            f"The earlier versions that could not be restored could not be saved elsewhere either: {error}"
        ]


def at_risk(
    entries: Sequence[Change], names: Collection[str], restored: Collection[str]
) -> tuple[set[str], list[Path]]:
    """Those of these files that a command wrote before something was lost for good, and what was. Blocks.

    There is no telling where a command took its content from, so any of them may be the last copy.
    """
    risky, losses, later = set[str](), set[str](), set[str]()
    for entry in reversed(entries):
        lost = (file for file in entry.files if file["lost"] and not file["lost"].startswith(NO_LOSS))
        # Builds and tests write to ignored files all the time. Only those that are gone count.
        later.update(file["path"] for file in lost if file["lost"] != IGNORED or not identity(file["path"]))
        written = {file["path"] for file in entry.files if file["after"] or file["lost"]}.intersection(names)
        if entry.sources is not None and written:
            found = later | {path for path, was in entry.sources.items() if _differs(path, was)}
            found.difference_update(restored)
            risky |= written if found else set()
            losses |= found
    paths = set(map(Path, losses))
    return risky, sorted(path for path in paths if paths.isdisjoint(path.parents))


def _differs(path: str, was: Sequence[int]) -> bool:
    """Only its going counts for a folder: other programs write to those outside the project all the time."""
    now = identity(path)
    return now is None or bool(was and [now.size, now.mtime] != list(was))


def keep_removed(
    undone: Sequence[FileChange], store: ContentStore, why: str, folder: Path, root: Path
) -> list[str]:
    """Copies what these changes of a revert or a rewind deleted or overwrote. Blocks."""
    ids = {Path(c.path): c.before for c in undone if c.before and _key(c.before) != _key(c.after)}
    if not ids:
        return []
    names = Report(root).names(sorted(ids))
    try:
        place = write_copies({path: store.get(id) for path, id in ids.items()}, folder, root)
    except UserError as error:
        return [f"{why}, you may need what was in {names}. Only /undo brings it back: {error}"]
    return [f"{why}, a copy of what was in {names} is kept in {place}."]


def _key(id: str | None) -> str | None:
    return id and ContentId.parse(id).key
