"""Finds the files that one side of a merge has renamed."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from lsp_agent.project.worktrees.files import Tree
from lsp_agent.project.worktrees.git import files_of, survey
from lsp_agent.project.worktrees.three_way import ALIKE, Version, similarity
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.repository import Repository

MAX_RENAME_PAIRS = 10_000


async def added_files(ours: Tree, start: str) -> set[str]:
    """The files of the user's checkout that one of the worktree's may have been renamed to."""
    found = await survey(ours.top)
    names = {*found.changed, *ours.unsaved}
    with suppress(UserError):  # A hook's clone may have commits that this repository lacks.
        differing = await Repository(ours.top, ours.top).differing(start, found.head)
        names |= differing.keys()
        names -= (await files_of(ours.top, start)).keys()
    return names


def find_renames(gone: Mapping[str, Version], new: Mapping[str, Version]) -> dict[str, str]:
    """The new name of each file that is gone, where one is enough like it."""
    olds, news = ([(name, each) for name, each in side.items() if each] for side in (gone, new))
    if len(olds) * len(news) > MAX_RENAME_PAIRS:
        by_data = {version.data: (name, version) for name, version in news}
        pairs = [(old, by_data[old[1].data]) for old in olds if old[1].data in by_data]
    else:
        pairs = [(old, candidate) for old in olds for candidate in news]
    scored = sorted(
        (-similarity(one, other), Path(old).name != Path(name).name, old, name)
        for (old, one), (name, other) in pairs
    )
    renames: dict[str, str] = {}
    for score, _, old, name in scored:
        if -score >= ALIKE and old not in renames and name not in renames.values():
            renames[old] = name
    return renames
