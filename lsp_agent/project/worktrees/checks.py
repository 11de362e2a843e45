"""What must hold before git checks a worktree out."""

import os
from pathlib import Path

from lsp_agent.project.worktrees.git import own_filters
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, within
from lsp_agent.system.folders import data_folder
from lsp_agent.workspace.git import repository_root

_GIT_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def usable_repository(root: Path) -> Path:
    """The top of the checkout that holds `root`."""
    if not (top := repository_root(root)):
        raise UserError(f"A worktree needs a git repository, and {root} is not in one. Run `git init`.")
    if within(real(data_folder()), top):
        raise UserError(
            f"The repository {top} holds lsp-agent's data folder, so no worktree can be made outside it. "
            "Give the project a repository of its own."
        )
    if variable := next(filter(os.environ.get, _GIT_PLACES), None):
        raise UserError(f"{variable} is set, so git would act on your checkout from a worktree. Unset it.")
    return top


async def check_filters(settings: SettingsSource, top: Path) -> None:
    """Without its filters a checkout has the wrong content, so they are not simply switched off."""
    lines = [f"Run for worktrees, as git's {line}" for line in await own_filters(top)]
    if waiting := [line for line in lines if not settings.granted(line)]:
        settings.want(waiting)
        raise UserError(
            "This repository's git configuration names filter programs, which a worktree has to run. "
            "Allow them with /trust or --trust, and try again."
        )
