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
from lsp_agent.tools.facts import Facts
from lsp_agent.tools.hook_responses import files_response
from lsp_agent.tools.listing import found_in, listing, shown_files
from lsp_agent.tools.paths import look_alike, missing, name_of, path_argument
from lsp_agent.workspace.globs import glob_matcher, literal_start
from lsp_agent.workspace.search import list_files

RESULT_LIMIT = 200


class Glob(Tool):
    name = "Glob"
    kind = "search"
    label = "Find files"
    subject = "pattern"
    description = describe(__file__)
    parallel = True
    schema = {
        "type": "object",
        "properties": {"pattern": {"type": "string"}, "path": {"type": "string"}},
        "required": ["pattern"],
    }
    unlisted = {name: {"type": "integer", "minimum": 0} for name in ("head_limit", "offset")}
    aliases = {"pattern": ("glob", "glob_pattern"), "head_limit": ("limit", "max_results")}

    def hook_response(self, arguments: Json, outcome: Outcome) -> Json:
        return {**super().hook_response(arguments, outcome), **files_response(outcome)}

    @classmethod
    def success(cls, arguments: Json, text: str) -> Facts:
        return found_in(text, "file")

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        given = folder = path_argument(arguments.get("path") or ".", scope)
        pattern: str = arguments["pattern"].replace(os.sep, "/")
        # The search starts where the pattern does, so that the rules judge that folder.
        prefix, rest = literal_start(pattern, folder)
        if prefix:
            folder = look_alike(
                path_argument(prefix if re.match(r"~?/", prefix) else str(folder / prefix), scope)
            )
            pattern = f"./{rest or '*'}"

        async def run(_: str | None) -> Outcome:
            if not given.is_dir():
                raise UserError(f"{given} is not a folder.") if given.exists() else missing(given, scope)
            names = await list_files(folder, limit=None) if folder.is_dir() else []
            return Outcome(await asyncio.to_thread(_matching, folder, names, pattern, arguments, scope))

        return Action(f"{self.label} {arguments['pattern']}", Call(self.name, reads=(folder,)), run)


def _matching(folder: Path, names: list[str], pattern: str, arguments: Json, scope: Scope) -> str:
    offset = min(arguments.get("offset", 0), len(names))
    limit = min(arguments.get("head_limit") or RESULT_LIMIT, RESULT_LIMIT)
    matches = glob_matcher([pattern], folder, folder)
    names = sorted(filter(matches, names), key=lambda name: -_modified(f"{folder}/{name}"))
    found, more = shown_files(folder, names, offset + limit, scope)
    lines = [name_of(folder / name, scope) for name in found[offset:]]
    if not lines:
        return f"Nothing is left after offset {arguments['offset']}." if found else "No files match."
    return listing(lines, limit, scope.result_bytes, "Narrow the pattern or the path.", more, offset)


def _modified(path: str) -> float:
    with suppress(OSError):
        return os.lstat(path).st_mtime
    return 0
