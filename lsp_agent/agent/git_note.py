"""What the model is told of the repository when a conversation starts."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.text import one_line
from lsp_agent.workspace.git import git, records, repository_root, without_own_filters

WAIT = 1.0  # Seconds. In a repository where git is slower, the model can ask for itself.
_FILES, _COMMITS = 8, 3


async def git_note(root: Path, may_name: Callable[[Path], bool]) -> str:
    """Empty outside a repository."""
    if not (top := repository_root(root)):
        return ""
    parts = await asyncio.gather(_status(root, top, may_name), _commits(root))
    return "\n".join(filter(None, parts))


async def _status(root: Path, top: Path, may_name: Callable[[Path], bool]) -> str:
    status = ["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty", "--", "."]
    try:
        entries = list(records(await git(root, [*await without_own_filters(top), *status])))
    except UserError:
        return ""
    named = [
        f"{entry[:2].strip()} {one_line(shown(path, root), 60)}"
        for entry in entries[:_FILES]
        if may_name(path := top / entry[3:])
    ]
    more = [f"{len(entries) - len(named):,} more"] if len(entries) > len(named) else []
    return f"Git status at the start: {', '.join([*named, *more]) or 'clean'}."


async def _commits(root: Path) -> str:
    try:
        subjects = records(
            await git(root, ["log", f"-{_COMMITS}", "-z", "--no-show-signature", "--format=%s"])
        )
    except UserError:  # There is no commit yet.
        return ""
    return "Last commits: " + ", ".join(f'"{one_line(subject, 60)}"' for subject in subjects)
