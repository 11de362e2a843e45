"""The Read tool."""

import asyncio
import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from lsp_agent.log.seen import outside, version
from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import open_regular, read_bytes, real, size_text
from lsp_agent.system.json import Json
from lsp_agent.system.languages import is_notebook, language_of
from lsp_agent.system.text import decode, digest, one_line
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.facts import Facts, counted
from lsp_agent.tools.images import IMAGE_SUFFIXES, read_image
from lsp_agent.tools.notebook import NotANotebook, Notebook
from lsp_agent.tools.notebook_view import cells_of
from lsp_agent.tools.paths import missing, name_of, path_argument
from lsp_agent.tools.pdf import read_pdf
from lsp_agent.tools.symbols import named, outline, parsed, served, similar
from lsp_agent.workspace.disk import TEXT_LIMIT, binary_error, is_binary, read_decoded
from lsp_agent.workspace.edits import flatten

DEFAULT_LINES = 2000
LONG_LINE = 2000
NOTE_BYTES = 300
OUTLINE_BYTES = 6000
NOTEBOOK_LIMIT = 256 << 20
CHUNK = 1 << 20
SKIP_LIMIT = 256 << 20


class Read(Tool):
    name = "Read"
    kind = "read"
    subject = "file_path"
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
            "symbol": {"type": "string"},
            "pages": {"type": "string"},
        },
        "required": ["file_path"],
    }

    def hook_response(self, arguments: Json, outcome: Outcome) -> Json:
        file = {"filePath": arguments["file_path"], "content": outcome.text}
        if rows := re.findall(r"^(\d+)\t(.*)", outcome.text.partition("\n[Outline.")[0], re.MULTILINE):
            file["content"] = "\n".join(line for _, line in rows)
            file |= {"numLines": len(rows), "startLine": int(rows[0][0]), "totalLines": outcome.total_lines}
        return {**super().hook_response(arguments, outcome), "type": "text", "file": file}

    @classmethod
    def success(cls, arguments: Json, text: str) -> Facts:
        page = text.partition("\n[Outline.")[0]
        if not (numbers := re.findall(r"^(\d+)\t", page, re.MULTILINE)):
            return Facts(summary="empty" if text.startswith("[The file is empty.]") else "")
        is_whole = numbers[0] == "1" and numbers[-1] == str(len(numbers)) and "\n[Lines " not in page
        if is_whole or int(numbers[-1]) - int(numbers[0]) != len(numbers) - 1:
            return Facts(summary=counted(len(numbers), "line"))
        return Facts(summary=f"lines {numbers[0]}-{numbers[-1]}" if numbers[1:] else f"line {numbers[0]}")

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        path = path_argument(arguments["file_path"], scope)
        request = _Request(
            max(1, int(arguments.get("offset") or 1)),
            max(0, int(arguments.get("limit") or 0)),
            (arguments.get("symbol") or "").strip(),
            (arguments.get("pages") or "").strip(),
        )

        async def run(_: str | None) -> Outcome:
            try:
                return await _read(real(path), request, scope)
            except FileNotFoundError:
                raise missing(path, scope) from None

        part = f" ({request.symbol or request.pages})" if request.symbol or request.pages else ""
        return Action(f"Read {name_of(path, scope)}{part}", Call(self.name, reads=(path,)), run)


@dataclass(frozen=True)
class _Request:
    first: int
    limit: int  # 0 if none was given.
    symbol: str
    pages: str

    @property
    def count(self) -> int:
        return self.limit or DEFAULT_LINES

    @property
    def has_range(self) -> bool:
        return self.first > 1 or bool(self.limit)


async def _read(path: Path, request: _Request, scope: Scope) -> Outcome:
    suffix, budget = path.suffix.lower(), scope.result_bytes
    if os.path.isdir(path):  # noqa: PTH112
        raise UserError(f"{path} is a folder. List it with Glob.")
    if suffix == ".pdf":
        if request.symbol or (request.has_range and not request.pages):
            raise UserError('A PDF is read by pages, such as pages="1-5", not by offset, limit or symbol.')
        return await read_pdf(path, request.pages, budget)
    if request.pages:
        raise UserError("pages is only for a PDF. Use offset and limit.")
    if suffix in IMAGE_SUFFIXES:
        return await asyncio.to_thread(read_image, path)
    loaded = await asyncio.to_thread(_load, path, scope.workspace.buffer(path), request, budget)
    if isinstance(loaded, Outcome):
        return loaded
    text, lines, note = loaded
    room = budget - len(note.encode())
    if not lines:
        page = _Page("[The file is empty.]", "", [], 0)
    elif request.symbol:
        page = await _definitions(path, text, lines, request, room, scope)
    else:
        page = _page(lines, request.first, request.count, room)
        if page.last < len(lines) and not request.has_range:
            symbols = await parsed(path, text)
            if symbols is None and language_of(path) not in ("json", "yaml"):
                symbols = await served(path, lines, scope.workspace.languages)
            if symbols:
                listed = outline(symbols, min(OUTLINE_BYTES, room // 4), page.last)
                note += f"\n[Outline. Read one with symbol:]\n{listed}"
                page = _page(lines, 1, request.count, budget - len(note.encode()))
    seen = {path: version(digest(text), outside(page.whole_lines, len(lines)))}
    return Outcome(page.text + page.note + note, seen=seen, total_lines=len(lines))


def _load(
    path: Path, text: str | None, request: _Request, budget: int
) -> tuple[str, list[str], str] | Outcome:
    """The text, its lines and a note. For a notebook or a huge file, the whole result."""
    note, is_huge = "", False
    if text is None:
        with open_regular(path) as file:
            size = os.fstat(file.fileno()).st_size
        if size <= TEXT_LIMIT:
            if (decoded := read_decoded(path)) is None:
                raise FileNotFoundError(path)
            text = decoded.text
            if not decoded.encoding.startswith("utf"):
                note = f"\n[Not UTF-8. Read as {decoded.encoding}, which is a guess.]"
        elif is_huge := is_notebook(path):
            text = read_bytes(path, NOTEBOOK_LIMIT).decode("utf-8-sig", "replace")
        elif request.symbol:
            raise UserError(f"{path.name} is too large to parse: {size_text(size)}. Use Grep.")
        else:
            return Outcome(_read_huge(path, size, request.first, request.count, budget))
    if text and is_notebook(path):
        try:
            return _cells(path, Notebook(text), request, budget)
        except NotANotebook as error:
            if is_huge:
                return Outcome(_read_huge(path, size, request.first, request.count, budget))
            note += f"\n[Shown as plain text, since {error}.]"
    return text, flatten(text).removesuffix("\n").split("\n") if text else [], note


def _cells(path: Path, notebook: Notebook, request: _Request, budget: int) -> Outcome:
    first, count = (
        (notebook.index(request.symbol) + 1, 1) if request.symbol else (request.first, request.count)
    )
    outcome, last = cells_of(notebook, first, count, budget)
    unread = outside([(first, last)], len(notebook.cells))
    return replace(outcome, seen={path: version(digest(notebook.text), unread)})


class _Page(NamedTuple):
    text: str
    note: str
    whole_lines: list[tuple[int, int]]
    last: int


def _page(lines: Sequence[str], first: int, count: int, budget: int) -> _Page:
    if first > len(lines):
        raise UserError(f"There is no line {first:,}: the file has {len(lines):,}.")
    page = _numbered(lines[first - 1 : first - 1 + count], first, budget)
    return page._replace(note=_more(first, page.last, len(lines))) if page.last < len(lines) else page


def _more(first: int, last: int, total: int) -> str:
    return f"\n[Lines {first:,} to {last:,} of {total:,}. For more, use offset={last + 1}.]"


async def _definitions(
    path: Path, text: str, lines: Sequence[str], request: _Request, budget: int, scope: Scope
) -> _Page:
    name, outline_room = request.symbol, min(OUTLINE_BYTES, budget // 4)
    symbols = await parsed(path, text) or []
    if not (found := named(symbols, name)):
        known = await served(path, lines, scope.workspace.languages)
        symbols, found = symbols or known, named(known, name)
    if not symbols:
        raise UserError(f"No definitions can be found in {path.name}. Use Grep, and then offset and limit.")
    if not found:
        close = f" Did you mean {' or '.join(names)}?" if (names := similar(symbols, name)) else ""
        listed = outline(symbols, outline_room)
        # An error would not pass the hooks that redact what a Read shows.
        listed = "" if scope.reads_are_hooked() else f"{close} It has:\n{listed}"
        raise UserError(f"No definition of {name[:200]} was found in {path.name}.{listed}")
    spans: list[tuple[int, int]] = []
    for first, last in sorted((symbol.first, symbol.last) for symbol in found):
        if spans and first <= spans[-1][1] + 3:
            first, last = spans[-1][0], max(last, spans.pop()[1])
        spans.append((first, last))
    if not (spans := [(max(first, request.first), last) for first, last in spans if last >= request.first]):
        raise UserError(f"{name} ends before line {request.first:,}. Leave out offset.")
    texts: list[str] = []
    whole, note, count, room = [], "", request.count, budget - outline_room
    for first, last in spans:
        if texts and (count <= 0 or room < 2 * NOTE_BYTES):
            note = f"\n[More definitions follow. For them, add offset={first}.]"
            break
        page = _numbered(lines[first - 1 : min(last, first - 1 + count)], first, room)
        texts.append(page.text)
        whole += page.whole_lines
        count, room = count - (page.last - first + 1), room - len(page.text.encode(errors="replace")) - 5
        if page.last < last:
            note = _more(first, page.last, len(lines))
            rest = [each for each in symbols if page.last < each.last and first < each.first <= last]
            note += (
                f"\n[The rest of it:]\n{outline(rest, outline_room)}" if rest and not request.limit else ""
            )
            break
    if len(names := list(dict.fromkeys(".".join(symbol.names) for symbol in found))) > 1:
        note += f"\n[Defined: {one_line(', '.join(names), NOTE_BYTES // 2)}]"
    return _Page("\n…\n".join(texts), note, whole, page.last)


def _numbered(lines: Sequence[str], first: int, budget: int) -> _Page:
    """As many of the lines as fit."""
    whole = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first))
    room = max(budget - NOTE_BYTES, NOTE_BYTES)
    if len(whole.encode(errors="replace")) <= room:
        last = first + len(lines) - 1
        return _Page(whole, "", [(first, last)], last)
    width = room - 100 if len(lines) == 1 else min(LONG_LINE, room - 100)
    rows: list[str] = []
    uncut = []
    for number, line in enumerate(lines, first):
        start = line[:width].encode(errors="replace")[: room if rows else room - 100].decode(errors="ignore")
        cut = f" [… {len(line) - len(start):,} characters of this line cut]" if len(start) < len(line) else ""
        row = f"{number}\t{start}{cut}"
        room -= len(row.encode()) + 1
        if room < 0 and rows:
            break
        rows.append(row)
        uncut += [] if cut else [(number, number)]
    return _Page("\n".join(rows), "", uncut, first + len(rows) - 1)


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
    page, _, _, last = _numbered(lines[:count], first, budget)
    return (
        f"{page}\n[Lines {first:,} to {last:,} of a {size_text(size)} file; the rest is cut. "
        f"For more, use offset={last + 1}, Grep, or `tail` in the shell.]"
    )
