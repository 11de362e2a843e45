"""Listing and searching files with ripgrep: hidden files yes, ignored files and links no."""

import functools
import os
import sysconfig
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import size_text
from lsp_agent.system.processes import Finished, run
from lsp_agent.system.programs import find_program
from lsp_agent.workspace.git import repository_root

TIMEOUT = 30.0
OUTPUT_LIMIT = 64 << 20
FILE_LIMIT = 500_000
_TYPE_ALIASES = {
    "javascript": "js",
    "golang": "go",
    "shell": "sh",
    "c++": "cpp",
    "c#": "csharp",
    "text": "txt",
}


@functools.cache
def ripgrep() -> Path:
    """The program that was installed with us, or else the one on PATH."""
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    installed = os.pathsep.join(sysconfig.get_path("scripts", scheme) for scheme in schemes)
    if found := find_program("rg", installed) or find_program("rg"):
        return Path(found)
    raise UserError("ripgrep (rg) is missing. Reinstall lsp-agent, or put rg on PATH.")


async def run_ripgrep(
    folder: Path, arguments: Sequence[str], stdin: bytes | None = None, may_cut: bool = False
) -> Finished:
    """With `may_cut`, output that is over `OUTPUT_LIMIT` loses its middle."""
    command = [str(ripgrep()), "--no-config", "--no-messages", "--no-ignore-messages", *arguments]
    done = await run(command, cwd=folder, timeout=TIMEOUT, stdin=stdin, limit=OUTPUT_LIMIT, nice=True)
    if len(done.data) > OUTPUT_LIMIT and not may_cut:
        raise UserError(f"A search of {folder} finds over {size_text(OUTPUT_LIMIT)}. Give a narrower path.")
    if done.timed_out:
        raise UserError(f"There is too much in {folder} to search in {TIMEOUT:.0f} s. Give a narrower path.")
    if done.code not in (0, 1) and done.stderr:  # With no message, some file was merely unreadable.
        raise UserError(_explained(done.stderr.strip().removeprefix("rg: ")))
    return done


def _explained(error: str) -> str:
    """ripgrep's advice names flags, which the model cannot pass."""
    fault = error.partition("\n\nConsider ")[0]
    return f"{fault}. Set multiline: true." if "--multiline" in error.removeprefix(fault) else fault


async def globs_of_type(name: str, folder: Path) -> list[str]:
    """The file names of one of ripgrep's types, or of an extension that it knows."""
    rows = (row.partition(": ") for row in (await run_ripgrep(folder, ["--type-list"])).stdout.splitlines())
    types = {kind: globs.split(", ") for kind, _, globs in rows}
    kind = name.strip().lstrip("*.").lower()
    if found := types.get(_TYPE_ALIASES.get(kind, kind)):
        return found
    if any(fnmatchcase(f"x.{kind}", glob) for globs in types.values() for glob in globs):
        return [f"*.{kind}"]
    raise UserError(
        f"There is no file type {name[:50]!r}. Give one such as py, js, ts, go or rust, or use glob."
    )


def walk_flags(folder: Path) -> list[str]:
    flags = ["--null", "--hidden", "--glob=!.git", "--glob=!.hg", "--glob=!.svn"]
    # Within a repository this flag would also bring in the .gitignore files above it.
    return flags if repository_root(folder) else [*flags, "--no-require-git"]


def relative_name(printed: str) -> str:
    return printed.replace(os.sep, "/").removeprefix("./")


async def list_files(root: Path, limit: int | None = FILE_LIMIT) -> list[str]:
    """Sorted paths from `root`, with forward slashes."""
    done = await run_ripgrep(root, [*walk_flags(root), "--files"])
    names = os.fsdecode(done.data).replace(os.sep, "/").split("\0")[:-1]
    return sorted(names)[:limit]
