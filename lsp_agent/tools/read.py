"""The Read tool."""

import asyncio
import io
import os
from collections.abc import Sequence
from pathlib import Path

from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import open_regular, real, size_text
from lsp_agent.system.json import Json
from lsp_agent.system.text import decode, digest
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.images import IMAGE_SUFFIXES, read_image
from lsp_agent.tools.paths import missing, name_of, path_argument
from lsp_agent.workspace.disk import TEXT_LIMIT, binary_error, is_binary, read_decoded
from lsp_agent.workspace.edits import flatten

DEFAULT_LINES = 2000
LONG_LINE = 2000
NOTE_BYTES = 300
CHUNK = 1 << 20
SKIP_LIMIT = 256 << 20


class Read(Tool):
    name = "Read"
    aliases = {"offset": ("start_line",)}
    unlisted = {
        "offset": {"minimum": 0},
        "limit": {"minimum": 0},
        "allow_large": {"type": "boolean", "const": False},
    }
    description = describe(__file__)
    parallel = True
    schema = {
        "type": "object",
        "properties": {
            "file_path": {"type": "string"},
            "offset": {"type": "integer", "description": "First line, from 1"},
            "limit": {"type": "integer"},
        },
        "required": ["file_path"],
    }

    def hook_response(self, arguments: Json, outcome: Outcome) -> Json:
        file = {"filePath": arguments["file_path"], "content": outcome.text}
        return super().hook_response(arguments, outcome) | {"type": "text", "file": file}

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        path = path_argument(arguments["file_path"], scope)
        first = max(1, int(arguments.get("offset") or 1))
        count = max(0, int(arguments.get("limit") or 0)) or DEFAULT_LINES

        async def run(_: str | None) -> Outcome:
            buffer = scope.workspace.buffer(real(path))
            try:
                return await asyncio.to_thread(_read, real(path), buffer, first, count, scope.result_bytes)
            except FileNotFoundError:
                raise missing(path, scope) from None

        return Action(f"Read {name_of(path, scope)}", Call(self.name, reads=(path,)), run)


def _read(path: Path, buffer: str | None, first: int, count: int, budget: int) -> Outcome:
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return read_image(path)
    text, note = buffer, ""
    if text is None:
        if os.path.isdir(path):  # noqa: PTH112
            raise UserError(f"{path} is a folder. List it with Glob.")
        with open_regular(path) as file:
            size = os.fstat(file.fileno()).st_size
        if size > TEXT_LIMIT:
            return Outcome(_read_huge(path, size, first, count, budget))
        if (decoded := read_decoded(path)) is None:
            raise FileNotFoundError(path)
        text = decoded.text
        if not decoded.encoding.startswith("utf"):
            note = f"\n[Not UTF-8. Read as {decoded.encoding}, which is a guess.]"
    lines = flatten(text).removesuffix("\n").split("\n") if text else []
    seen = {path: digest(text)}
    if not lines:
        return Outcome("[The file is empty.]", seen=seen)
    if first > len(lines):
        raise UserError(f"There is no line {first:,}: the file has {len(lines):,}.")
    page, last = _numbered(lines[first - 1 : first - 1 + count], first, budget)
    if last < len(lines):
        note += f"\n[Lines {first:,} to {last:,} of {len(lines):,}. For more, use offset={last + 1}.]"
    return Outcome(page + note, seen=seen)


def _numbered(lines: Sequence[str], first: int, budget: int) -> tuple[str, int]:
    """As many of the lines as fit, and the number of the last."""
    whole = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first))
    room = max(budget - NOTE_BYTES, NOTE_BYTES)
    if len(whole.encode(errors="replace")) <= room:
        return whole, first + len(lines) - 1
    width = room - 100 if len(lines) == 1 else min(LONG_LINE, room - 100)
    rows: list[str] = []
    for number, line in enumerate(lines, first):
        start = line[:width].encode(errors="replace")[: room if rows else room - 100].decode(errors="ignore")
        cut = f" [… {len(line) - len(start):,} characters of this line cut]" if len(start) < len(line) else ""
        row = f"{number}\t{start}{cut}"
        room -= len(row.encode()) + 1
        if room < 0 and rows:
            break
        rows.append(row)
    return "\n".join(rows), first + len(rows) - 1


def _read_huge(path: Path, size: int, first: int, count: int, budget: int) -> str:
    """Part of a file too large to hold."""
    with open_regular(path) as file:
        opening = decode(file.read(4))
        file.seek(len(opening.bom))
        reader = io.TextIOWrapper(file, opening.encoding if opening.bom else "utf-8", errors="replace")
        text, line = reader.read(CHUNK), 1
        if is_binary(text):
            raise binary_error(path)
        while line + (ends := text.count("\n")) < first:
            if file.tell() > SKIP_LIMIT or not (text := reader.read(CHUNK)):
                raise UserError(
                    f"Line {first:,} is not in the first {size_text(min(size, SKIP_LIMIT))} of this "
                    f"{size_text(size)} file. Use Grep, or `tail` in the shell."
                )
            line += ends
        lines = (text.split("\n", first - line)[-1] + reader.read(CHUNK)).removesuffix("\n").split("\n")
    page, last = _numbered(lines[:count], first, budget)
    return (
        f"{page}\n[Lines {first:,} to {last:,} of a {size_text(size)} file; the rest is cut. "
        f"For more, use offset={last + 1}, Grep, or `tail` in the shell.]"
    )
