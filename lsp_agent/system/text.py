"""Bytes to text and back, and text cut to size."""

import hashlib
import io
import logging
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import read_bytes

# It warns of replaced characters for every empty file. `Decoded.encode` catches the real cases.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)
# Rare encodings, which the detector often names for a few Western accents. Windows-1252 takes their place.
UNLIKELY = [
    *(f"cp{page}" for page in (437, 720, 737, 775, *range(850, 870), 1006, 1026, 1125, 1258)),
    *(f"{prefix}8859-{part}" for prefix in ("iso", "iso-") for part in (1, 3, 4, 10, 13, 14, 15, 16)),
    *(f"mac{script}" for script in ("cyrillic", "greek", "iceland", "latin2", "roman", "turkish")),
    *("hp-roman8", "ibm855", "johab", "koi8-t", "kz1048", "ptcp154", "windows-1257"),
]
LINE_CUT = "[… line cut]"  # Stands for the start or the end of a long line.


@dataclass(frozen=True)
class Decoded:
    """Text with its line ends and without its BOM, and what it takes to write it back the same way."""

    text: str
    encoding: str
    bom: bytes
    data: bytes = field(repr=False)

    def encode(self, new_text: str) -> bytes:
        try:
            faithful = self.bom + self.text.encode(self.encoding) == self.data
        except UnicodeError:
            faithful = False
        if not faithful:
            raise UserError(
                f"The file is not valid {self.encoding}, so saving it would change bytes outside the edit. "
                "Convert it to UTF-8 first."
            )
        try:
            return self.bom + new_text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise UserError(
                f"The file's encoding, {self.encoding}, has no {error.object[error.start]!r}. "
                "Use an escape for it, or convert the file to UTF-8 first."
            ) from None


def decode(data: bytes) -> Decoded:
    from bs4.dammit import UnicodeDammit

    found = UnicodeDammit(data, user_encodings=["utf-8"], exclude_encodings=UNLIKELY)
    bom = data[: len(data) - len(found.markup)]
    return Decoded(found.unicode_markup or "", found.original_encoding or "utf-8", bom, data)


def read_text(path: Path, limit: int) -> str:
    """A regular file's text. A missing file raises `FileNotFoundError`, any other failure `UserError`."""
    return decode(read_bytes(path, limit)).text


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, a form feed or U+2028 does not end one."""
    return io.StringIO(text, newline="").readlines()


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def head_and_tail(text: str, max_chars: int, note: str = "") -> str:
    """At most `max_chars` of the text, unless that leaves no room even to say what was cut."""
    if len(text) <= max_chars:
        return text

    def marker(cut: int) -> str:
        return f"\n[… {cut:,} characters cut{'. ' + note if note else ''} …]\n"

    kept = max(0, max_chars - len(marker(len(text))))
    head, tail = kept - kept // 2, kept // 2
    return text[:head] + marker(len(text) - kept) + text[len(text) - tail :]


def one_line(text: str, length: int) -> str:
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length else line[: length - 1] + "…"
