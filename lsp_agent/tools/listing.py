"""Search results: only those that the rules allow, and cut to size."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from lsp_agent.system.files import real
from lsp_agent.tools.base import Scope
from lsp_agent.tools.facts import Facts, counted

NOTE_BYTES = 200
CUT = "; the rest is cut."
_REMARK = re.compile(r"\[.*\.\]|No (files match|matches)\.|Nothing (found|is left after offset \d+)\.")


def shown_files(folder: Path, names: Iterable[str], limit: int, scope: Scope) -> tuple[list[str], bool]:
    """The first names that may be shown, and whether there are more. No count betrays the others."""
    folders = {folder, real(folder)}
    allowed = (name for name in names if all(scope.readable(start / name) for start in folders))
    found = list(islice(allowed, limit + 1))
    return found[:limit], len(found) > limit


def listing(
    lines: Sequence[str], limit: int, budget: int, advice: str, more: bool = False, offset: int | None = None
) -> str:
    """The first lines, within `limit` and `budget` bytes. `more` says that `lines` is not everything.

    `offset` is how many lines were skipped, for a tool that can go on from there.
    """
    kept: list[str] = []
    room = budget - NOTE_BYTES
    for line in lines[:limit]:
        data = line.encode(errors="replace")
        room -= len(data) + 1
        if room < 0 and kept:
            break
        kept.append(data.decode())
    if more or len(kept) < len(lines):
        total = "" if more else f" of {len(lines):,}"
        if offset is not None:
            advice = f"{advice} For more, use offset={offset + len(kept)}."
        kept.append(f"[Only the {'next' if offset else 'first'} {len(kept):,}{total}{CUT} {advice}]")
    return "\n".join(kept)


def results_in(text: str) -> list[str]:
    """The lines of a search's result, without our remarks."""
    return [line for line in text.split("\n") if not _REMARK.fullmatch(line)]


def found_in(text: str, noun: str) -> Facts:
    if not (count := sum(line not in ("", "--") for line in results_in(text))):
        return Facts(summary="no matches")
    return Facts(summary="first " * (CUT in text) + counted(count, noun))
