"""Where the user's own files live."""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

APP = "lsp-agent"
LOGINS = "mcp-logins"


def claude_folder() -> Path:
    """`~/.claude`, or where `CLAUDE_CONFIG_DIR` moves it."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().absolute()


def managed_folder() -> Path:
    """Where an organisation puts its instructions and settings."""
    places = {"darwin": "/Library/Application Support/ClaudeCode", "win32": r"C:\Program Files\ClaudeCode"}
    return Path(places.get(sys.platform, "/etc/claude-code"))


def cache_folder() -> Path:
    return platformdirs.user_cache_path(APP, appauthor=False)


def data_folder() -> Path:
    """Our data, readable by the user alone. Made on first use."""
    return _private(platformdirs.user_data_path(APP, appauthor=False))


def logins_folder() -> Path:
    """Holds the tokens for MCP servers, and a stored API key. It is made at the first sign-in."""
    return data_folder() / LOGINS


def project_folder(root: Path) -> Path:
    """Our data about one project. Made on first use."""
    return _private(projects_folder() / project_name(root))


def projects_folder() -> Path:
    return _private(data_folder() / "projects")


def project_name(root: Path) -> str:
    return f"{root.name[:40]}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}"


def record_root(folder: Path, root: Path) -> None:
    """Notes in a project's data folder where the project is, which its name does not tell."""
    if project_name(root) == folder.name and not recorded_root(folder):
        with suppress(OSError):
            (folder / "root").write_bytes(os.fsencode(root))


def recorded_root(folder: Path) -> Path | None:
    with suppress(OSError):
        if project_name(root := Path(os.fsdecode((folder / "root").read_bytes()))) == folder.name:
            return root
    return None


def worktree_data_folder(root: Path) -> Path:
    """What we keep about the project's worktrees: their records, earlier versions of files, and archives."""
    return Path(os.path.realpath(project_folder(root)), "worktrees")


def worktrees_folder(root: Path) -> Path:
    """Where the project's worktrees are, a folder each."""
    return Path(os.path.realpath(data_folder()), "worktrees", project_folder(root).name)


def _private(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
