"""What a merge takes from git's history."""

from collections.abc import Collection
from pathlib import Path

from lsp_agent.project.worktrees.git import files_of, merge_base
from lsp_agent.project.worktrees.three_way import Conflicting, Version, merged
from lsp_agent.workspace.contents import Stored
from lsp_agent.workspace.repository import Repository


async def caught_up(start: str, ours: Path, head: str) -> tuple[str, str]:
    """The last commit that both sides shared at the start, and now. Empty unless that has moved on.

    It does when the worktree is rebased on the user's branch, or one side merges the other with git.
    """
    newer = await merge_base(ours, "HEAD", head) if head != start else ""
    older = newer and await merge_base(ours, start, newer)
    return (older, newer) if older and older != newer else ("", "")


async def versions_at(top: Path, commit: str, names: Collection[str]) -> dict[str, Version]:
    """As a checkout would write them. Those that are too large are left out."""
    files = await files_of(top, commit) if commit and names else {}
    contents = await Repository(top, top).contents((name, files[name]) for name in names if name in files)
    missing: dict[str, Version] = {name: None for name in names if name not in files}
    return missing | {name: Stored(data, blob.mode) for (name, blob), data in contents.items()}


def advanced(started: Version, older: Version, newer: Version) -> Version:
    """What a file started as, with the change from `older` to `newer`."""
    try:
        return merged(older, started, newer)
    except Conflicting:  # The user committed what the worktree started with, after editing it further.
        return newer
