"""Which checks apply to a file in the editor."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.checks.check import Check
from lsp_agent.checks.files import CheckFiles
from lsp_agent.lsp.projects import Projects
from lsp_agent.session.session import Session


@dataclass(frozen=True)
class Scope:
    """A working tree's check files, and the conversation whose own checks count there."""

    files: CheckFiles
    session: Session | None

    async def load(self, paths: Iterable[Path]) -> list[Check]:
        loaded = await self.files.load(paths)
        return self.session.checks.latest if self.session and not self.session.is_closed else [*loaded.checks]


def scope_of(projects: Projects, path: Path) -> Scope | None:
    """None until the file's project is open."""
    host = projects.host
    root = projects.open_root_of(path)
    current = [host.current(root)] if root else []
    for session in (*current, *host.sessions()):
        if session.checkout.worktree and path.is_relative_to(session.checkout.root):
            return Scope(session.checkout.checks, session)
    if root is None:
        return None
    return Scope(host.checkout(root).checks, None if current[0].checkout.worktree else current[0])
