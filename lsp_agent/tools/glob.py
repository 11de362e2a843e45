"""The Glob tool."""

import asyncio
import os
import re
from contextlib import suppress
from pathlib import Path

from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.listing import listing, shown_files
from lsp_agent.tools.paths import missing, name_of, path_argument
from lsp_agent.workspace.search import glob_matcher, list_files

RESULT_LIMIT = 200
# The folders at the start of a pattern that hold no wildcard.
PLAIN_FOLDERS = re.compile(r"[^*?\[{!]*/")


class Glob(Tool):
    name = "Glob"
    description = describe(__file__)
    parallel = True
    schema = {
        "type": "object",
        "properties": {"pattern": {"type": "string"}, "path": {"type": "string"}},
        "required": ["pattern"],
    }

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        given = folder = path_argument(arguments.get("path") or ".", scope)
        pattern: str = arguments["pattern"].replace(os.sep, "/")
        # The search starts where the pattern does, so that the rules judge that folder.
        if start := PLAIN_FOLDERS.match(pattern):
            prefix = start.group()
            folder = path_argument(prefix if prefix.startswith("~/") else str(folder / prefix), scope)
            pattern = f"./{pattern[start.end() :] or '*'}"

        async def run(_: str | None) -> Outcome:
            if not given.is_dir():
                raise UserError(f"{given} is not a folder.") if given.exists() else missing(given, scope)
            names = await list_files(folder, limit=None) if folder.is_dir() else []
            return Outcome(
                await asyncio.to_thread(_matching, folder, names, pattern, scope) or "No files match."
            )

        return Action(f"Glob {arguments['pattern']}", Call(self.name, reads=(folder,)), run)


def _matching(folder: Path, names: list[str], pattern: str, scope: Scope) -> str:
    names = sorted(filter(glob_matcher(pattern), names), key=lambda name: -_modified(f"{folder}/{name}"))
    found, more = shown_files(folder, names, RESULT_LIMIT, scope)
    lines = [name_of(folder / name, scope) for name in found]
    return listing(lines, RESULT_LIMIT, scope.result_bytes, "Narrow the pattern or the path.", more)


def _modified(path: str) -> float:
    with suppress(OSError):
        return os.lstat(path).st_mtime
    return 0
