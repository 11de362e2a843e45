"""The Grep tool. ripgrep first names the files that match, and prints lines only from those allowed."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.facts import Facts
from lsp_agent.tools.hook_responses import files_response, listed
from lsp_agent.tools.listing import found_in, listing, shown_files
from lsp_agent.tools.paths import may_show, missing, name_of, path_argument
from lsp_agent.workspace.git import is_ignored
from lsp_agent.workspace.globs import glob_matcher, split_globs
from lsp_agent.workspace.match_lines import MatchLines, Row
from lsp_agent.workspace.search import globs_of_type, relative_name, run_ripgrep, walk_flags

DEFAULT_LIMIT = 200
MAX_LIMIT = 2000
MAX_CONTEXT = 150  # Under the default limit, so that the lines before a match leave room for it.
FILES_AT_ONCE = 100  # Windows allows a command line of 32,000 characters.
COUNTED = re.compile(r"([^\0]+)\0(\d+)\r?\n")
SUFFIX_GLOB = re.compile(r"(?!!)(?:.*/)?(\*\.(?:\w+|\{\w+(?:,\w+)*\}))")
_PATTERN_PART = re.compile(r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\.|\n", re.DOTALL)
_MATCH_FLAGS = {
    "-i": ["--ignore-case"],
    "-w": ["--word-regexp"],
    "-F": ["--fixed-strings"],
    "multiline": ["--multiline", "--multiline-dotall"],
}
_ABOUT_LINES = ("-A", "-B", "-C", "-n", "-o")


class Grep(Tool):
    name = "Grep"
    kind = "search"
    subject = "pattern"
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
            "multiline": {"type": "boolean"},
        },
        "required": ["pattern"],
    }
    unlisted = {
        **{name: {"type": "integer", "minimum": 0} for name in ("-A", "-B", "-C", "offset", "head_limit")},
        **{name: {"type": "boolean"} for name in ("-n", "-o", "-w", "-F")},
        **{name: {"type": ["string", "array"], "items": {"type": "string"}} for name in ("glob", "type")},
        "recursive": {"type": "boolean", "const": True},
    }
    aliases = {
        "pattern": ("regex", "query"),
        "glob": ("include", "globs", "-g"),
        "type": ("file_type", "-t"),
        "head_limit": ("limit", "max_results"),
        "multiline": ("-U",),
        "recursive": ("-r",),
        "-A": ("after_context", "context_after", "after"),
        "-B": ("before_context", "context_before", "before"),
        "-C": ("context", "context_lines"),
        "-i": ("ignore_case", "case_insensitive"),
        "-n": ("line_number", "line_numbers", "show_line_numbers"),
        "-o": ("only_matching",),
        "-w": ("word_regexp",),
        "-F": ("fixed_strings", "literal"),
    }

    def normalized(self, arguments: Json) -> Json:
        implied = {
            name: " ".join(re.sub(r"\s", r"\\\g<0>", each) for each in value)
            for name, value in arguments.items()
            if name in ("glob", "type") and isinstance(value, list)
        }
        if "output_mode" not in arguments and any(map(arguments.get, _ABOUT_LINES)):
            implied["output_mode"] = "content"
        return arguments | implied

    def hook_input(self, arguments: Json, root: Path) -> tuple[str, Json]:
        """Claude Code has two names for `-C`, and a guard may know either."""
        return self.name, arguments | ({"context": arguments["-C"]} if "-C" in arguments else {})

    def hook_response(self, arguments: Json, outcome: Outcome) -> Json:
        mode = arguments.get("output_mode", "files_with_matches")
        lines = {"filenames": [], "numFiles": 0, "numLines": len(listed(outcome))}
        own = files_response(outcome) if mode == "files_with_matches" else lines
        return {**super().hook_response(arguments, outcome), "mode": mode, **own}

    @classmethod
    def success(cls, arguments: Json, text: str) -> Facts:
        return found_in(text, "line" if arguments.get("output_mode") == "content" else "file")

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        path = path_argument(arguments.get("path") or ".", scope)

        async def run(_: str | None) -> Outcome:
            return Outcome(await _Search.of(arguments, path, scope).result())

        return Action(f"Grep {arguments['pattern']}", Call(self.name, reads=(path,)), run)


@dataclass(frozen=True)
class _Search:
    scope: Scope
    arguments: Json
    folder: Path
    file: str | None  # The one file to search, if not the whole folder.
    pattern: Sequence[str]
    mode: str
    offset: int
    limit: int

    @classmethod
    def of(cls, arguments: Json, path: Path, scope: Scope) -> "_Search":
        is_folder = path.is_dir()
        if not is_folder and not may_show(path, scope):
            raise UserError(f"{name_of(path, scope)} is kept out of searches. Read asks the user for it.")
        if not is_folder and not path.is_file() and real(path) not in scope.workspace.unsaved():
            raise UserError(f"{path} is not a regular file.") if path.exists() else missing(path, scope)
        limit = arguments.get("head_limit", DEFAULT_LIMIT)
        return cls(
            scope,
            arguments,
            folder=path if is_folder else path.parent,
            file=None if is_folder else path.name,
            pattern=_pattern_flags(arguments),
            mode=arguments.get("output_mode") or "files_with_matches",
            offset=min(arguments.get("offset", 0), 1 << 31),
            limit=limit if 0 < limit < MAX_LIMIT else MAX_LIMIT,
        )

    async def result(self) -> str:
        buffers, filters = self._buffers(), await self._filters()
        counts = {
            name: count for name, count in (await self._on_disk(filters)).items() if name not in buffers
        }
        for name, data in buffers.items():
            count = (await run_ripgrep(self.folder, [*self.pattern, "--count", "-"], data)).stdout.strip()
            if count and (self.file or not await asyncio.to_thread(self._ignored, name)):
                counts[name] = count
        end = self.offset + self.limit

        def allowed() -> tuple[list[str], bool]:
            names = sorted(counts)
            for globs in filters:
                names = list(filter(glob_matcher(globs, self.folder, self.scope.workspace.root), names))
            return shown_files(self.folder, names, end, self.scope)

        names, more = await asyncio.to_thread(allowed)
        if self.mode == "content":
            lines = await self._lines(_batches(names, counts, end), buffers)
            more = more or len(lines) > self.limit
        else:
            lines = [
                self._name(name) + (f":{counts[name]}" if self.mode == "count" else "")
                for name in names[self.offset :]
            ]
        if not lines:
            return f"Nothing is left after offset {self.offset}." if names and self.offset else "No matches."
        text = listing(lines, self.limit, self.scope.result_bytes, "Narrow the search.", more, self.offset)
        if self.mode == "content" and max(self._asked_context) > MAX_CONTEXT:
            text += f"\n[Context is cut to {MAX_CONTEXT} lines.]"
        return text

    @property
    def _asked_context(self) -> list[int]:
        around: int = self.arguments.get("-C", 0)
        return [self.arguments.get(side, around) for side in ("-B", "-A")]

    async def _filters(self) -> list[list[str]]:
        """Sets of globs. A file must pass each, unless `path` names it."""
        kinds = self.arguments.get("type", "").replace(",", " ").split()
        typed = [glob for kind in kinds for glob in await globs_of_type(kind, self.scope.workspace.root)]
        return [
            globs for globs in (split_globs(self.arguments.get("glob", "")), typed) if globs and not self.file
        ]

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

    async def _on_disk(self, filters: Sequence[Sequence[str]]) -> dict[str, str]:
        if self.file and not (self.folder / self.file).exists():
            return {}
        arguments = [*self.pattern, *walk_flags(self.folder), "--count", "--with-filename"]
        if self.mode == "files_with_matches":
            arguments.append("--max-count=1")
        for globs in filters:
            if len(suffixes := list(filter(None, map(SUFFIX_GLOB.fullmatch, globs)))) == len(globs):
                # Unlike a glob, a type spares ripgrep the other files and still honours .gitignore.
                arguments += [*(f"--type-add=wanted:{suffix[1]}" for suffix in suffixes), "--type=wanted"]
        done = await run_ripgrep(self.folder, [*arguments, f"./{self.file or ''}"])
        return {relative_name(name): count for name, count in COUNTED.findall(os.fsdecode(done.data))}

    async def _lines(self, batches: Iterator[list[str]], buffers: Mapping[str, bytes]) -> list[str]:
        """The lines from `offset` on, and one more than the limit if there is one."""
        before, after = (min(asked, MAX_CONTEXT) for asked in self._asked_context)
        layout = [f"--before-context={before}", f"--after-context={after}"]
        if self.arguments.get("-o"):
            layout.append("--only-matching")
        else:
            layout.append(f"--max-count={self.offset + self.limit + 1}")
        found = MatchLines(self.folder, buffers, self.pattern, layout)
        lines: list[str] = []
        skipped, in_hunk = 0, False
        async for row in self._rows(found, batches, separated=bool(before or after)):
            continues, in_hunk = in_hunk, row is not None
            if skipped < self.offset:
                skipped += 1
                continue
            lines.append(await self._line(row, found, continues) if row else "--")
            if len(lines) > self.limit:
                break
        return lines

    async def _rows(
        self, found: MatchLines, batches: Iterator[list[str]], separated: bool
    ) -> AsyncIterator[Row | None]:
        """None stands between two hunks."""
        last = None
        for batch in batches:
            async for row in found.rows(batch):
                if row.number and not row.text and row.is_match and self.arguments.get("-o"):
                    continue
                if separated and last and (row.name != last.name or row.number > last.number + 1):
                    yield None
                yield (last := row)

    async def _line(self, row: Row, found: MatchLines, continues: bool) -> str:
        """Numbered context does not repeat the file's name within a hunk."""
        if not row.number:
            return f"{self._name(row.name)}: matches, but is not text"
        mark = ":" if row.is_match else "-"  # As in grep.
        number = f"{row.number}{mark}" if self.arguments.get("-n", True) else ""
        name = "" if continues and number and not row.is_match else f"{self._name(row.name)}{mark}"
        return f"{name}{number}{await found.text(row)}"

    def _name(self, name: str) -> str:
        return name_of(self.folder / name, self.scope)


def _pattern_flags(arguments: Json) -> list[str]:
    pattern = arguments["pattern"]
    if arguments.get("multiline") and not arguments.get("-F"):  # A line end is one in a CRLF file too.
        pattern = _PATTERN_PART.sub(
            lambda part: r"(?:\r?\n)" if part[0] in ("\n", r"\n") else part[0], pattern
        )
    flags = [flag for name, some in _MATCH_FLAGS.items() if arguments.get(name) for flag in some]
    return ["--crlf", f"--regexp={pattern}", *flags]


def _batches(names: Sequence[str], counts: Mapping[str, str], wanted: int) -> Iterator[list[str]]:
    """Groups of files, each with little more than the wanted number of matches."""
    batch, matches = [], 0
    for name in names:
        batch.append(name)
        matches += int(counts[name])
        if matches > wanted or len(batch) == FILES_AT_ONCE:
            yield batch
            batch, matches = [], 0
    yield batch
