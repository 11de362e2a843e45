"""The Grep tool. ripgrep first names the files that match, and prints lines only from those allowed."""

import asyncio
import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.listing import listing, shown_files
from lsp_agent.tools.paths import may_show, missing, name_of, path_argument
from lsp_agent.workspace.git import is_ignored
from lsp_agent.workspace.search import glob_matcher, relative_name, run_ripgrep, walk_flags

DEFAULT_LIMIT = 200
MAX_LIMIT = 2000
MAX_CONTEXT = 50
COLUMNS = 500
FILES_AT_ONCE = 100  # Windows allows a command line of 32,000 characters.
COUNTED = re.compile(r"([^\0]+)\0(\d+)\r?\n")
SUFFIX_GLOB = re.compile(r"(?:.*/)?(\*\.(?:\w+|\{\w+(?:,\w+)*\}))")


class Grep(Tool):
    name = "Grep"
    description = describe(__file__)
    parallel = True
    schema = {
        "type": "object",
        "properties": {
            "pattern": {"type": "string"},
            "path": {"type": "string"},
            "glob": {"type": "string"},
            "output_mode": {"type": "string", "enum": ["files_with_matches", "content", "count"]},
            "-i": {"type": "boolean"},
            "-C": {"type": "integer"},
            "head_limit": {"type": "integer"},
        },
        "required": ["pattern"],
    }

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        path = path_argument(arguments.get("path") or ".", scope)

        async def run(_: str | None) -> Outcome:
            return Outcome(await _Search.of(arguments, path, scope).result() or "No matches.")

        return Action(f"Grep {arguments['pattern']}", Call(self.name, reads=(path,)), run)


@dataclass(frozen=True)
class _Search:
    scope: Scope
    folder: Path
    file: str | None  # The one file to search, if not the whole folder.
    pattern: Sequence[str]
    glob: str
    mode: str
    context: int
    limit: int

    @classmethod
    def of(cls, arguments: Json, path: Path, scope: Scope) -> "_Search":
        is_folder = path.is_dir()
        if not is_folder and not may_show(path, scope):
            raise UserError(f"{name_of(path, scope)} is kept out of searches. Read asks the user for it.")
        if not is_folder and not path.is_file():
            raise UserError(f"{path} is not a regular file.") if path.exists() else missing(path, scope)
        limit = int(arguments.get("head_limit", DEFAULT_LIMIT))
        return cls(
            scope,
            folder=path if is_folder else path.parent,
            file=None if is_folder else path.name,
            pattern=[
                "--crlf",
                f"--regexp={arguments['pattern']}",
                *["--ignore-case"] * bool(arguments.get("-i")),
            ],
            glob=(is_folder and arguments.get("glob")) or "",
            mode=arguments.get("output_mode") or "files_with_matches",
            context=max(0, min(int(arguments.get("-C") or 0), MAX_CONTEXT)),
            limit=limit if 0 < limit < MAX_LIMIT else MAX_LIMIT,
        )

    async def result(self) -> str:
        buffers = self._buffers()
        counts = {name: count for name, count in (await self._on_disk()).items() if name not in buffers}
        for name, text in buffers.items():
            count = (await run_ripgrep(self.folder, [*self.pattern, "--count", "-"], text)).stdout.strip()
            if count and (self.file or not await asyncio.to_thread(self._ignored, name)):
                counts[name] = count

        def allowed() -> tuple[list[str], bool]:
            names = filter(glob_matcher(self.glob), sorted(counts)) if self.glob else sorted(counts)
            return shown_files(self.folder, names, self.limit, self.scope)

        names, more = await asyncio.to_thread(allowed)
        if self.mode == "content":
            totals = list(accumulate(int(counts[name]) for name in names))
            lines = await self._lines(names[: bisect_right(totals, self.limit) + 1], buffers)
            more = more or len(lines) > self.limit
        else:
            lines = [
                self._name(name) + (f":{counts[name]}" if self.mode == "count" else "") for name in names
            ]
        return listing(
            lines, self.limit, self.scope.result_bytes, "Narrow the search, or raise head_limit.", more
        )

    def _buffers(self) -> dict[str, bytes]:
        unsaved, folder = self.scope.workspace.unsaved(), real(self.folder)
        if self.file:
            paths = {self.file: real(folder / self.file)}
        else:
            paths = {path.relative_to(folder).as_posix(): path for path in unsaved if folder in path.parents}
        return {
            name: unsaved[path].encode(errors="replace") for name, path in paths.items() if path in unsaved
        }

    def _ignored(self, name: str) -> bool:
        folder = real(self.folder)
        return ".git" in name.split("/") or (is_ignored(folder / name) and not is_ignored(folder))

    async def _on_disk(self) -> dict[str, str]:
        arguments = [*self.pattern, *walk_flags(self.folder), "--count", "--with-filename"]
        if self.mode == "files_with_matches":
            arguments.append("--max-count=1")
        if suffix := SUFFIX_GLOB.fullmatch(self.glob) if not self.glob.startswith("!") else None:
            # Unlike a glob, a type spares ripgrep the other files and still honours .gitignore.
            arguments += [f"--type-add=wanted:{suffix[1]}", "--type=wanted"]
        done = await run_ripgrep(self.folder, [*arguments, f"./{self.file or ''}"])
        return {relative_name(name): count for name, count in COUNTED.findall(os.fsdecode(done.data))}

    async def _lines(self, names: Sequence[str], buffers: dict[str, bytes]) -> list[str]:
        arguments = [
            *self.pattern,
            *("--null", "--with-filename", "--line-number", "--no-heading", "--no-context-separator"),
            *(f"--context={self.context}", f"--max-count={self.limit + 1}"),
            *(f"--max-columns={COLUMNS}", "--max-columns-preview"),
        ]
        lines: list[str] = []
        for start in range(0, len(names), FILES_AT_ONCE):
            batch = names[start : start + FILES_AT_ONCE]
            rows: dict[str, list[str]] = defaultdict(list)
            if files := [f"./{name}" for name in batch if name not in buffers]:
                for name, row in _rows((await run_ripgrep(self.folder, [*arguments, *files])).data):
                    rows[name].append(row)
            for name in batch:
                if name in buffers:
                    done = await run_ripgrep(self.folder, [*arguments, "-"], buffers[name])
                    rows[name] = [row for _, row in _rows(done.data)]
                shown = self._name(name)
                # As in grep, a colon marks a match and a dash the lines around it.
                lines += [shown + row.lstrip("0123456789")[0] + row for row in rows[name]]
                lines += [] if rows[name] else [f"{shown}: matches, but is not text"]
                if len(lines) > self.limit:
                    return lines
        return lines

    def _name(self, name: str) -> str:
        return name_of(self.folder / name, self.scope)


def _rows(output: bytes) -> list[tuple[str, str]]:
    parts = (line.partition(b"\0") for line in output.split(b"\n"))
    return [
        (relative_name(os.fsdecode(name)), row.decode(errors="replace").rstrip("\r"))
        for name, _, row in parts
        if row
    ]
