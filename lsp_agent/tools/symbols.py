"""A file's definitions: from a parser, or from the editor's language servers."""

import asyncio
import json
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.languages import language_of
from lsp_agent.system.processes import run
from lsp_agent.workspace.edits import flatten
from lsp_agent.workspace.protocol import Languages

PARSED_CHARS = 4 << 20
PARSE_SECONDS = 10.0
EDITOR_SECONDS = 3.0
NAME_CHARS = 100
_WORKER = Path(__file__).with_name("symbols_worker.py")
_LEADING = re.compile(r"\s*(#|//|/\*|\*|--|;|%|@)")


@dataclass(frozen=True)
class Symbol:
    names: tuple[str, ...]  # Those of what it is in, and then its own.
    first: int
    last: int
    signature: str = ""
    is_value: bool = False  # A variable or a field.


async def parsed(path: Path, text: str) -> list[Symbol] | None:
    """None if the parser cannot tell. It runs in a process of its own, as it cannot be interrupted."""
    language = "cpp" if path.suffix == ".h" else language_of(path)
    if not language or len(text) > PARSED_CHARS:
        return None
    done = await run(
        [sys.executable, "-P", str(_WORKER), language],
        cwd=_WORKER.parent,
        timeout=PARSE_SECONDS,
        stdin=flatten(text).encode(errors="replace"),
        limit=16 * PARSED_CHARS,
    )
    try:
        rows = json.loads(done.stdout)
    except ValueError:
        return None
    return None if rows is None else [Symbol(tuple(names), *rest) for names, *rest in rows]


async def served(path: Path, lines: Sequence[str], languages: Languages | None) -> list[Symbol]:
    if not languages or not languages.can_navigate:
        return []
    try:
        async with asyncio.timeout(EDITOR_SECONDS):
            places = await languages.find("symbols", path, 0, "")
    except (UserError, TimeoutError):
        return []
    symbols = []
    for place in places:
        if place.extent and (first := place.extent[0]) <= len(lines):
            while first > 1 and _LEADING.match(lines[first - 2]):
                first -= 1
            symbols.append(Symbol(_parts(place.label), first, min(place.extent[1], len(lines))))
    return sorted((each for each in symbols if each.names), key=lambda each: (each.first, -each.last))


def _parts(name: str) -> tuple[str, ...]:
    """`A.b` in the spelling of any language: `A::b`, `A#b`, `(*A).b`, `def b(x)`."""
    name = re.sub(r"^(?:(?:async|def|class|function|func|fn|struct|impl)\s+)+|(?<=\w)\([^()]*\)", "", name)
    return tuple(filter(None, (part.strip("(*&) ") for part in re.split(r"\.|::?|#|->| > ", name))))


def named(symbols: Sequence[Symbol], name: str) -> list[Symbol]:
    """Every definition of that name, such as overloads. A full name wins over the end of a longer one."""
    wanted = _parts(name)
    spelt = [(symbol, _parts(".".join(symbol.names))) for symbol in symbols]
    whole = [symbol for symbol, parts in spelt if parts == wanted]
    return whole or [symbol for symbol, parts in spelt if wanted and parts[-len(wanted) :] == wanted]


def similar(symbols: Sequence[Symbol], name: str) -> list[str]:
    full = {symbol.names[-1]: ".".join(symbol.names) for symbol in symbols}
    return [full[each] for each in get_close_matches("".join(_parts(name)[-1:]), list(full), 3, 0.75)]


def outline(symbols: Sequence[Symbol], room: int, shown_to: int = 0) -> str:
    """In `room` bytes. What ends by line `shown_to` is left out first, then the innermost, then the last."""
    rows: list[tuple[bool, int, int, str]] = []
    around: list[Symbol] = []
    for symbol in [each for each in symbols if not each.is_value] or symbols:
        while around and not (around[-1].last >= symbol.last and len(around[-1].names) < len(symbol.names)):
            around.pop()
        name = ".".join(symbol.names[len(around[-1].names) if around else 0 :])[:NAME_CHARS]
        row = f"{' ' * len(around)}{name} {symbol.first}-{symbol.last}"
        rows.append((symbol.last <= shown_to, len(around), len(rows), row))
        around.append(symbol)
    kept = [at for _, _, at, row in sorted(rows) if (room := room - len(row.encode()) - 1) >= 50]
    more = [f"… and {len(rows) - len(kept):,} more, which Grep can find"] if len(kept) < len(rows) else []
    return "\n".join([*(rows[at][3] for at in sorted(kept)), *more])
