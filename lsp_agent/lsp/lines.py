"""A text addressed by LSP positions. pygls's own splits lines where the protocol does not."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from lsprotocol import types

from lsp_agent.system.text import split_lines

CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
LINE_FEED_ROW = re.compile(r"[^\n]*\n|[^\n]+")


@dataclass(frozen=True)
class Counting:
    """How one editor counts lines and columns."""

    encoding: str = "utf-16"
    # The protocol ends a line at a lone CR. Most editors show it as a character, and count accordingly.
    lone_cr_ends_line: bool = True
    # Neovim reports changes as if the last line had an end, even where the text it sent has none.
    implied_last_newline: bool = False

    def split(self, text: str) -> list[str]:
        return split_lines(text) if self.lone_cr_ends_line else LINE_FEED_ROW.findall(text)

    def ends_line(self, row: str) -> bool:
        return row.endswith(("\n", "\r") if self.lone_cr_ends_line else "\n")

    def units(self, text: str) -> int:
        codec, width = CODECS[self.encoding]
        return len(text.encode(codec, "surrogatepass")) // width

    def characters(self, row: str, units: int) -> int:
        """How many whole characters of the row fit in that many units."""
        if row.isascii():
            return min(units, len(row))
        longest = min(units, len(row))
        return bisect_right(range(longest + 1), units, key=lambda count: self.units(row[:count])) - 1


class Lines:
    """An unchanging text. Offsets count its code points; positions past an end fall back to that end."""

    def __init__(self, rows: list[str], counting: Counting) -> None:
        # The last row is the one without an end, so there always is one.
        self._rows = rows if rows and not counting.ends_line(rows[-1]) else [*rows, ""]
        self.counting = counting

    @classmethod
    def of(cls, text: str, counting: Counting) -> "Lines":
        return cls(counting.split(text), counting)

    @cached_property
    def text(self) -> str:
        return "".join(self._rows)

    @cached_property
    def lines(self) -> list[str]:
        return [row.rstrip("\r\n") for row in self._rows]

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(map(len, self._rows[:-1]))]

    def line(self, number: int) -> str:
        return self._rows[number].rstrip("\r\n") if 0 <= number < len(self._rows) else ""

    def offset(self, position: types.Position) -> int:
        line, column = self._locate(position)
        return self._starts[line] + column

    def position(self, offset: int) -> types.Position:
        line = bisect_right(self._starts, offset) - 1
        return self.at(line, offset - self._starts[line])

    def range(self, start: int, end: int) -> types.Range:
        return types.Range(start=self.position(start), end=self.position(end))

    def at(self, line: int, column: int) -> types.Position:
        """The position of a column that is counted in code points."""
        line = min(line, len(self._rows) - 1)
        return types.Position(line=line, character=self.counting.units(self._rows[line][:column]))

    def replaced(self, where: types.Range, text: str) -> "Lines":
        rows = self._rows
        if self.counting.implied_last_newline and rows[-1] and where.end.line >= len(rows):
            return Lines([*rows[:-1], rows[-1] + "\n"], self.counting).replaced(where, text)
        (first, start), (last, end) = sorted((self._locate(where.start), self._locate(where.end)))
        # The row before is split again too, since a CR at its end may meet an LF.
        before = max(first - 1, 0)
        middle = "".join(rows[before:first]) + rows[first][:start] + text + rows[last][end:]
        return Lines(rows[:before] + self.counting.split(middle) + rows[last + 1 :], self.counting)

    def edited(self, edits: Iterable[types.TextEdit]) -> str:
        """The text after edits whose ranges all refer to this one."""
        pieces, done = [], 0
        for edit in sorted(edits, key=lambda edit: self.offset(edit.range.start)):
            pieces += [self.text[done : self.offset(edit.range.start)], edit.new_text]
            done = max(done, self.offset(edit.range.end))
        return "".join(pieces) + self.text[done:]

    def _locate(self, position: types.Position) -> tuple[int, int]:
        if position.line >= len(self._rows):
            return len(self._rows) - 1, len(self._rows[-1])
        row = self._rows[position.line]
        content = row.rstrip("\r\n") if self.counting.lone_cr_ends_line else row.removesuffix("\n")
        return position.line, self.counting.characters(content, position.character)
