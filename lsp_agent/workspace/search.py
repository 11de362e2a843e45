"""Listing and searching files with ripgrep: hidden files yes, ignored files and links no."""

import functools
import os
import re
import sysconfig
from collections.abc import Callable, Sequence
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import size_text
from lsp_agent.system.processes import Finished, run
from lsp_agent.system.programs import find_program
from lsp_agent.workspace.git import repository_root

TIMEOUT = 30.0
OUTPUT_LIMIT = 64 << 20
FILE_LIMIT = 500_000


@functools.cache
def ripgrep() -> Path:
    """The program that was installed with us, or else the one on PATH."""
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    installed = os.pathsep.join(sysconfig.get_path("scripts", scheme) for scheme in schemes)
    if found := find_program("rg", installed) or find_program("rg"):
        return Path(found)
    raise UserError("ripgrep (rg) is missing. Reinstall lsp-agent, or put rg on PATH.")


async def run_ripgrep(folder: Path, arguments: Sequence[str], stdin: bytes | None = None) -> Finished:
    command = [str(ripgrep()), "--no-config", "--no-messages", "--no-ignore-messages", *arguments]
    done = await run(command, cwd=folder, timeout=TIMEOUT, stdin=stdin, limit=OUTPUT_LIMIT, nice=True)
    if len(done.data) > OUTPUT_LIMIT:
        raise UserError(f"A search of {folder} finds over {size_text(OUTPUT_LIMIT)}. Give a narrower path.")
    if done.timed_out:
        raise UserError(f"There is too much in {folder} to search in {TIMEOUT:.0f} s. Give a narrower path.")
    if done.code not in (0, 1) and done.stderr:  # With no message, some file was merely unreadable.
        raise UserError(done.stderr.strip().removeprefix("rg: "))
    return done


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


def glob_matcher(pattern: str) -> Callable[[str], bool]:
    """Matches relative paths. With no slash, a pattern matches at any depth; `!` turns it round.

    ripgrep's own `--glob` would override .gitignore.
    """
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE | glob.NEGATE | glob.NEGATEALL
    if pattern.startswith("./"):
        pattern, flags = pattern[2:], flags & ~glob.MATCHBASE
    try:
        wanted, unwanted = (
            re.compile("|".join(parts) or "(?!)") for parts in glob.translate(pattern, flags=flags)
        )
    except Exception as error:  # wcmatch's limit on braces raises a private class.
        raise UserError(f"The glob {pattern[:200]!r} cannot be used: {error}") from error
    return lambda name: bool(wanted.match(name)) and not unwanted.match(name)
