"""What git has to say about the local settings file, and keeping that file out of commits."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from lsp_agent.system.files import has_git
from lsp_agent.system.processes import child_environment
from lsp_agent.system.programs import resolve_program

_EVERYWHERE = "**/.claude/settings.local.json"


def _git(folder: Path, *arguments: str) -> str | None:
    """Its output, or None if it failed."""
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(
            [resolve_program("git"), "-c", "core.fsmonitor=false", *arguments],
            cwd=folder,
            env=child_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=5,
            check=True,
        )
        return os.fsdecode(done.stdout)
    return None


def made_by_user(path: Path) -> bool:
    """Whether git vouches that this local file did not come with the project. Outside git, nothing can."""
    root = path.parents[1]
    if not has_git(root) or path.is_symlink() or path.parent.is_symlink():
        return False
    if (listed := _git(root, "ls-files", "-z", "--", f":(icase){path.parent.name}")) is None:
        return False
    tracked = set(listed.lower().split("\0"))
    # The folder itself is listed when it is a submodule.
    return not tracked & {path.parent.name, path.relative_to(root).as_posix()}


def keep_out_of_commits(path: Path) -> str | None:
    """Has git ignore a file that exists, and changes no tracked file. If that fails, says what to do."""
    path = path.resolve()
    folder, name = path.parent, f"./{path.name}"

    def is_ignored() -> bool:
        return _git(folder, "check-ignore", "--quiet", "--", name) is not None

    places = _git(folder, "rev-parse", "--git-path", "info/exclude", "--show-prefix")
    if places is None or is_ignored():
        return None
    if _git(folder, "--literal-pathspecs", "ls-files", "--", name):
        return "git tracks it. Untrack it with `git rm --cached`"
    exclude, prefix, *_ = places.split("\n")
    relative = f"/{prefix}{path.name}"
    pattern = _EVERYWHERE if relative.endswith(_EVERYWHERE[2:]) else _literal(relative)
    with suppress(OSError):
        _add_line(folder / exclude, pattern)
    if not is_ignored():  # A `!` line in a .gitignore beats the exclude file, but not a nearer .gitignore.
        with suppress(OSError), (folder / ".gitignore").open("x", encoding="utf-8") as file:
            file.write(f"/{_literal(path.name)}\n/.gitignore\n")
    return None if is_ignored() else "git does not ignore it. Add it to .gitignore"


def _literal(text: str) -> str:
    return re.sub(r"[\\*?\[ ]", r"\\\g<0>", text)


def _add_line(path: Path, line: str) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("a+b") as file:
        file.seek(0)
        old, new = file.read(), os.fsencode(line)
        if new not in old.splitlines():
            file.write((b"\n" if old and not old.endswith(b"\n") else b"") + new + b"\n")
