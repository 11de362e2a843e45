"""Puts text from users, files or the model into Markdown, where it stays text."""

import re
from collections.abc import Iterable, Sequence

# `snake_case`, `~/path` and `a && b` cannot format. They stay as they are, for those who read the source.
_MARKUP = re.compile(r"[\\`*\[\]<]|\b_\w*|~~+|&(?=#?\w+;)")


def code(text: object) -> str:
    line = " ".join(str(text).split())
    ticks = _ticks(line, 1)
    return f"{ticks} {line} {ticks}" if len(ticks) > 1 else f"`{line}`" if line else ""


def fenced(text: str, language: str = "") -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text.rstrip()}\n{ticks}"


def plain(text: str) -> str:
    """One line, with nothing in it that would format."""
    return literal(" ".join(text.split()))


def literal(text: str) -> str:
    """With no emphasis, link, HTML or code span. Line breaks stay."""
    return _MARKUP.sub(lambda found: re.sub(r"[\W_]", r"\\\g<0>", found[0]), text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Padded, so that it reads well where it is not rendered."""
    cells = [[str(cell).replace("|", r"\|") for cell in row] for row in [header, *rows]]
    widths = [min(48, max(3, *(len(row[at]) for row in cells))) for at in range(len(header))]
    cells.insert(1, ["-" * width for width in widths])
    lines = (" | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in cells)
    return "\n".join(f"| {line} |" for line in lines)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall(r"`+", text))])
