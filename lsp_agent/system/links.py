"""Keeps a project's symbolic links from steering a write. A clone can hold a link to anywhere."""

from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown, within


def link_problem(path: Path, root: Path) -> str | None:
    """Why the project's links make it unsafe to write here. A path outside it is the user's own choice."""
    if not within(path, root) or (target := real(path)) == path:
        return None
    if not within(target, root):
        what = "is outside the project"
    elif ".git" in (part.lower() for part in target.relative_to(root).parts):
        what = "is one of git's own files"
    elif any(place.is_symlink() and not place.exists() for place in (path, *path.parents)):
        what = "does not exist"
    else:
        return None
    return f"{shown(path, root)} leads through a link to {shown(target, root)}, which {what}."


def check_links(path: Path, root: Path, remedy: str) -> None:
    """Raises `UserError` if there is a `link_problem`."""
    if problem := link_problem(path, root):
        raise UserError(f"Nothing was written: {problem} {remedy}")
