"""CLAUDE_ENV_FILE: the variables that hooks export for a conversation's later commands."""

import asyncio
import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.settings.hooks import Hook
from lsp_agent.system.errors import UserError
from lsp_agent.system.exports import listed_variables, only_assigns
from lsp_agent.system.files import stamp
from lsp_agent.system.processes import OUTPUT_LIMIT, run, shell_program
from lsp_agent.system.programs import child_path
from lsp_agent.system.text import read_text

_SECONDS = 30
_OF_THE_SHELL = {"_", "PWD", "OLDPWD", "SHLVL"}
_NOT_RUN = (
    "It does more than set variables, and a command in the sandbox may have changed what it would run. "
    "Have the hook write only lines such as `export NAME=value`."
)


@dataclass
class _Script:
    owner: str
    path: Path | None = None
    text: str = ""
    repeats: bool = False  # Its hook runs again after each compaction, and then usually writes the same.
    written: object = None  # The file's stamp and text when it was last read.
    exported: dict[str, str] = field(default_factory=dict)

    def reread(self) -> bool:
        """Whether there is anything new to run."""
        if not self.path or (now := (stamp(self.path), _text(self.path))) == self.written:
            return False
        self.written, text = now, now[1]
        if self.repeats and self.text and text and not text.replace(self.text, ""):
            return False
        self.text = text
        return True


class EnvFiles:
    """The files are run after each change, and not before each command.

    So a command in the sandbox needs no access to them, and its variables are filtered as all others are.
    """

    def __init__(self) -> None:
        self.variables: dict[str, str] = {}
        self._folder: Path | None = None
        self._scripts: dict[Hook | None, _Script] = {}
        self._adopted: _Script | None = None  # Until it has run.
        self._lock = asyncio.Lock()

    def adopt(self, path: str, root: Path) -> None:
        """The file that the user's own variable names. It is read only once, since commands may change it."""
        text = _text(root / os.path.expanduser(path))  # noqa: PTH111
        self._scripts[None] = self._adopted = _Script(path, text=text)

    def file_for(self, hook: Hook, folder: Path) -> str:
        """No sandboxed command may be able to write in that folder."""
        if hook not in self._scripts:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder = self._folder or Path(tempfile.mkdtemp(prefix="env-", dir=folder))
            (path := self._folder / f"{len(self._scripts)}.sh").touch()
            self._scripts[hook] = _Script(hook.label, path, repeats=hook.event == "SessionStart")
        return str(self._scripts[hook].path)

    async def apply(self, root: Path, base: Mapping[str, str], may_run_code: bool) -> list[str]:
        """Returns the problems. A file that is not run keeps the variables that it last gave."""
        async with self._lock:
            problems: list[str] = []
            variables: dict[str, str] = {}
            follows_change = False  # A later file may build on it, as on PATH.
            for script in list(self._scripts.values()):
                try:
                    is_new = script.reread() or script is self._adopted
                    follows_change |= is_new
                    if follows_change and (may_run_code or only_assigns(script.text)):
                        script.exported = await _exported_by(script.text, root, base, variables)
                    elif is_new:
                        raise UserError(_NOT_RUN)
                except (UserError, OSError) as error:
                    problems.append(f"{script.owner}: CLAUDE_ENV_FILE is not used. {error}")
                variables |= script.exported
            self.variables, self._adopted = variables, None
            return problems

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)


def _text(path: Path) -> str:
    return read_text(path, OUTPUT_LIMIT).replace("\r\n", "\n") if path.exists() else ""


async def _exported_by(
    script: str, root: Path, base: Mapping[str, str], earlier: Mapping[str, str]
) -> dict[str, str]:
    """A variable that the script unsets comes back empty.

    We start no program with its variables, since PATH or LD_LIBRARY_PATH may lead into the workspace.
    """
    if not script.strip():
        return {}
    steps = [f"export {name}={shlex.quote(value)}" for name, value in earlier.items()]
    steps += [
        "export -p",
        r"printf '\0'",
        f"eval {shlex.quote(script)} >/dev/null",
        "export -p",
        r"printf '\0'",
    ]
    done = await run(
        [shell_program(), "-s"],
        cwd=root,
        timeout=_SECONDS,
        stdin=os.fsencode(f"{{ {'; '.join(steps)}; }} </dev/null\n"),
        env={"PATH": child_path(for_shell=True), **base},
    )
    try:
        before, after, _ = map(listed_variables, done.data.split(b"\0"))
    except ValueError:
        raise UserError(f"It did not run to its end. {done.stderr.strip()[-300:]}") from None
    changed = {name for name, _ in before.items() ^ after.items()} - _OF_THE_SHELL
    return {name: after.get(name, "") for name in changed}
