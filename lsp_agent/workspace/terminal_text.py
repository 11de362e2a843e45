"""A command's output as plain text: no colours, and only the last frame of what was redrawn."""

import re

from lsp_agent.workspace.log_lines import is_failure

_ESCAPE = r"\x1b\[[0-?]*+[ -/]*+[@-~]|\x1b\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\x1b(?:[()][AB0]|[78=>c])"
_CODES = re.compile(rf"{_ESCAPE}|[\x00-\x08\x0e-\x1f]")
_MOVES = re.compile(r"(\r|\n|\x08|\x1b\[\d{0,6}[ABEFGJK])")
_REDRAWS = re.compile(r"\r(?!\n)|\x08|\x1b\[\d*+[AFG]")
_PERCENTAGE = re.compile(r"\d%[ |\]]")


def without_codes(output: str) -> str:
    return _CODES.sub("", output).replace("\r\n", "\n")


def last_frames(output: str, is_data: bool = False) -> str:
    """In data, such as a file with old Mac line ends, a carriage return redraws only a progress bar."""
    if not _REDRAWS.search(output) or (is_data and not _PERCENTAGE.search(output)):
        return without_codes(output)
    screen = _Screen(is_data)
    for at, piece in enumerate(_MOVES.split(output)):
        if at % 2:
            screen.move(piece)
        elif text := _CODES.sub("", piece):
            screen.write(text)
    return screen.text()


class _Screen:
    """Text written at a line's start replaces the whole line, where a terminal would leave its end."""

    def __init__(self, is_data: bool) -> None:
        self._is_data = is_data
        self._lines: list[list[str]] = [[]]
        self._row = 0
        self._at_start = True
        self._spared: dict[int, str] = {}  # By row, the last failure that was drawn over.

    def write(self, text: str) -> None:
        line = self._lines[self._row]
        if self._at_start and line:
            if self._is_data and not _PERCENTAGE.search("".join(line[-200:])):
                line.append("\r")
            else:
                self._erase(self._row)
        line.extend(text)
        self._at_start = False

    def move(self, code: str) -> None:
        number = int(code[2:-1] or 0)
        match code[-1]:
            case "\x08":
                del self._lines[self._row][-1:]
                return
            case "K" | "J":
                if self._at_start or (number and code[-1] == "K"):
                    self._erase(self._row)
                # Clearing the whole screen, as a watcher does, leaves earlier output in the scrollback.
                while code[-1] == "J" and not number and len(self._lines) > self._row + 1:
                    self._erase(len(self._lines) - 1)
                    self._lines.pop()
                return
            case "G" if number > 1:
                self.write(" ")
                return
            case "\n":
                self._row += 1
                if self._row == len(self._lines):
                    self._lines.append([])
            case "A" | "F":
                self._row = max(0, self._row - (number or 1))
            case "B" | "E":
                self._row = min(len(self._lines) - 1, self._row + (number or 1))
        self._at_start = True

    def _erase(self, row: int) -> None:
        if is_failure(text := "".join(self._lines[row])):
            self._spared[row] = text
        self._lines[row].clear()

    def text(self) -> str:
        lines = ["".join(line) for line in self._lines]
        shown = set(lines)
        lines += [""] * (max(self._spared, default=0) + 1 - len(lines))
        for row, failure in self._spared.items():
            if failure not in shown and not is_failure(lines[row]):
                lines[row] = f"{failure}\n{lines[row]}"
        return "\n".join(line if line.strip() else "" for line in lines)
