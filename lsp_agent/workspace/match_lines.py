"""The lines that ripgrep prints for a search, with a long one cut around its match."""

import codecs
import io
import os
import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import open_regular
from lsp_agent.system.text import LINE_CUT
from lsp_agent.workspace.search import OUTPUT_LIMIT, run_ripgrep

COLUMNS = 500
_LEAD = 200  # Bytes shown before the match in a long line.
_MATCHES_PLACED = 20_000
_ROW = re.compile(rb"(\d+)(?::(\d+):(\d+):|-(\d+)-)(.*?)\r?\n?", re.DOTALL)
_CUT = re.compile(r" \[\.\.\. (?:\d+ more match(?:es)?|omitted end of long line)\]$")
_BINARY = re.compile(rb"(.*): binary file matches \(.*\)\s*", re.DOTALL)


class Row(NamedTuple):
    name: str
    number: int  # 0 for a binary file.
    is_match: bool
    text: str
    offset: int = 0  # In bytes of UTF-8: where the text starts in the file.
    column: int = 0  # And where its first match starts in the text.


@dataclass(frozen=True)
class MatchLines:
    folder: Path
    buffers: Mapping[str, bytes]
    pattern: Sequence[str]  # The flags that say what matches.
    layout: Sequence[str]  # The flags that say what is printed.
    _starts: dict[str, dict[int, int]] = field(default_factory=dict)

    async def rows(self, names: Sequence[str]) -> AsyncIterator[Row]:
        for is_buffer, group in groupby(names, self.buffers.__contains__):
            for some in [[name] for name in group] if is_buffer else [list(group)]:
                for row in await self._run(some, self.layout):
                    yield row

    async def text(self, row: Row) -> str:
        text, is_cut = _CUT.subn("", row.text)
        if not is_cut or len(row.text) < COLUMNS // 4:
            return row.text
        column = 0
        if row.is_match and "--only-matching" not in self.layout:
            column = await self._column(row) if "--multiline" in self.pattern else row.column
        if column <= _LEAD:
            return f"{text}{LINE_CUT}" if len(text) >= COLUMNS else text
        data = self._bytes(row.name, row.offset + column - _LEAD, 4 * COLUMNS + 4)
        part = data.partition(b"\n")[0].lstrip(bytes(range(0x80, 0xC0))).decode(errors="replace").rstrip("\r")
        return f"{LINE_CUT}{part[:COLUMNS]}{LINE_CUT * (len(part) > COLUMNS)}"

    async def _column(self, row: Row) -> int:
        """With `--multiline`, ripgrep gives all the lines of adjacent matches the column of the first."""
        if row.name not in self._starts:
            matches = await self._run([row.name], ["--only-matching"])
            starts = self._starts[row.name] = {}
            for match in islice(matches, _MATCHES_PLACED):
                starts.setdefault(match.number, match.offset)
        return max(0, self._starts[row.name].get(row.number, 0) - row.offset)

    async def _run(self, names: Sequence[str], layout: Sequence[str]) -> Iterator[Row]:
        buffer = self.buffers.get(names[0])
        arguments = [
            *self.pattern,
            *layout,
            *("--null", "--with-filename", "--line-number", "--column", "--byte-offset", "--no-heading"),
            *("--no-context-separator", f"--max-columns={COLUMNS}", "--max-columns-preview"),
            "--threads=1",  # It keeps the files in order.
            *([f"./{name}" for name in names] if buffer is None else ["-"]),
        ]
        done = await run_ripgrep(self.folder, arguments, buffer, may_cut=True)
        printed = {os.fsencode(f"./{name}") if buffer is None else b"<stdin>": name for name in names}
        return _rows(done.data, printed)

    def _bytes(self, name: str, start: int, size: int) -> bytes:
        """Part of the text as ripgrep saw it: in UTF-8, with no byte order mark."""
        if name in self.buffers:
            return self.buffers[name][start : start + size]
        with open_regular(self.folder / name) as file:
            opening = file.read(3)
            if opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                data = opening + file.read(2 * (start + size))
                return data.decode("utf-16", errors="replace").encode()[start : start + size]
            file.seek(start + len(opening) * (opening == codecs.BOM_UTF8))
            return file.read(size)


def _rows(output: bytes, names: Mapping[bytes, str]) -> Iterator[Row]:
    """`names` maps each name as it is printed to the file."""
    stream, start = io.BytesIO(output), b""
    for line in stream:
        if len(output) > OUTPUT_LIMIT and stream.tell() > OUTPUT_LIMIT // 2:
            raise UserError("There are too many matches to go this far. Narrow the search.")
        printed, _, rest = (start + line).partition(b"\0")
        start = b""
        if printed in names and (row := _ROW.fullmatch(rest)):
            number, column, offset, context_offset, text = row.groups()
            place = int(offset or context_offset), int(column or 1) - 1
            yield Row(names[printed], int(number), bool(column), text.decode(errors="replace"), *place)
        elif (binary := _BINARY.fullmatch(printed)) and binary[1] in names:
            yield Row(names[binary[1]], 0, True, "")
        elif any(name.startswith(printed) for name in names):  # A name may hold a line end.
            start = printed
