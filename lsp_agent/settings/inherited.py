"""What a subfolder or a worktree takes from its repository: the user's local file, and what restricts."""

import os
import re
from contextlib import suppress
from pathlib import Path

from lsp_agent.settings.hooks import read_hooks
from lsp_agent.settings.keys import restrictions_in
from lsp_agent.settings.layers import Layer
from lsp_agent.settings.sandbox import loosens_sandbox
from lsp_agent.settings.shapes import Entry
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import has_git, real
from lsp_agent.system.json import Json
from lsp_agent.system.text import read_text

_LOCAL = "settings.local.json"


def folders_above(root: Path) -> list[Path]:
    """From a subfolder's parent up to the top of its repository."""
    folders = [root, *root.parents]
    top = next((at for at, folder in enumerate(folders) if has_git(folder)), 0)
    return folders[1 : top + 1]


def main_checkout(top: Path) -> Path:
    with suppress(OSError, UserError):
        if link := re.match(r"gitdir: (.+)/\.git/worktrees/", read_text(top / ".git", 1 << 16)):
            return Path(os.path.normpath(top / link[1]))
    return top


def inherited_files(root: Path) -> dict[Path, Path]:
    """Each file, with the folder that its paths start from. A worktree has no copy of the personal one."""
    above = folders_above(root)
    files = {folder / ".claude" / name: folder for folder in above for name in (_LOCAL, "settings.json")}
    top = [root, *above][-1]
    if (main := main_checkout(top)) != top:
        files[main / ".claude" / _LOCAL] = top
    return files


def is_personal(path: Path) -> bool:
    """Whether it is the local file at the top of a repository, and that is not the whole home folder."""
    top = path.parents[1]
    return path.name == _LOCAL and top != real(Path.home()) and has_git(top) and os.path.lexists(path)


def inherited_data(layer: Layer, path: Path) -> Json:
    """As in Claude Code, the hooks of the personal file reach a subfolder, and those of the team's do not."""
    is_local = path.name == _LOCAL
    hooks = (entry.hook for entry in read_hooks(layer.data.get("hooks"), layer.origin))
    if not is_local and any(hook and hook.can_refuse for hook in hooks):
        message = (
            "These hooks can block actions, but they do not run because you opened a subfolder. To run "
            "them, open the folder that contains this .claude folder."
        )
        layer.hook_problems.append(layer.problem(["hooks"], message, valid=True))
    keys = ("env", "hooks", "enabledPlugins") if is_local else ("env",)
    return restrictions_in(layer.data) | {key: layer.data[key] for key in keys if key in layer.data}


def is_inherited(entry: Entry) -> bool:
    match entry.key:
        case "hooks":
            return bool(entry.value.can_refuse or entry.value.event == "PermissionRequest")
        case "enabledPlugins":
            return bool(entry.value[1])
        case "env":  # Its limits and routes are entries of their own.
            return False
    return not loosens_sandbox(entry)
