"""CLAUDE_ENV_FILE: the variables that hooks export for a conversation's later commands."""

import asyncio
import json
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from lsp_agent.settings.hooks import Hook
from lsp_agent.system.errors import UserError
from lsp_agent.system.processes import OUTPUT_LIMIT, run
from lsp_agent.system.text import read_text

_SECONDS = 30
_OF_THE_SHELL = {"_", "PWD", "OLDPWD", "SHLVL"}
_PRINT = "import json, os; print(json.dumps(dict(os.environ)))"


class EnvFiles:
    """The files are run once after each change, and not before each command.

    So a command in the sandbox needs no access to them, and its variables are filtered as all others are.
    """

    def __init__(self) -> None:
        self.variables: dict[str, str] = {}
        self._folder: Path | None = None
        self._files: dict[Hook, Path] = {}
        self._users = self._applied = ""
        self._lock = asyncio.Lock()

    def adopt(self, path: str, root: Path) -> None:
        """The file that the user's own variable names. It is read only now, since commands may change it."""
        self._users = _text(root / os.path.expanduser(path))  # noqa: PTH111

    def file_for(self, hook: Hook, folder: Path) -> str:
        """No sandboxed command may be able to write in that folder."""
        if hook not in self._files:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder = self._folder or Path(tempfile.mkdtemp(prefix="env-", dir=folder))
            self._files[hook] = self._folder / f"{len(self._files)}.sh"
            self._files[hook].touch()
        return str(self._files[hook])

    async def apply(self, root: Path, base: Mapping[str, str]) -> None:
        async with self._lock:
            script = "\n".join([self._users, *map(_text, self._files.values())]).strip()
            if script != self._applied:
                self.variables = await _exported_by(script, root, base)
                self._applied = script

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)


def _text(path: Path) -> str:
    return read_text(path, OUTPUT_LIMIT).replace("\r\n", "\n") if path.exists() else ""


async def _exported_by(script: str, root: Path, base: Mapping[str, str]) -> dict[str, str]:
    """A variable that the script unsets comes back empty."""
    show = shlex.join([Path(sys.executable).as_posix(), "-I", "-S", "-c", _PRINT])
    command = f'{show}; eval "$(cat)" >/dev/null; {show}'
    done = await run(command, cwd=root, timeout=_SECONDS, stdin=script.encode(errors="replace"), env=base)
    try:
        before, after = map(json.loads, done.stdout.splitlines())
    except ValueError:
        raise UserError(f"It did not run to its end. {done.stderr.strip()[-300:]}") from None
    changed = {name for name, _ in before.items() ^ after.items()} - _OF_THE_SHELL
    return {name: after.get(name, "") for name in changed}
