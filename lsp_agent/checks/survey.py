"""What a check matches in today's code, as far as can be seen in a bounded time."""

import asyncio
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.checks.breaches import compare, reading
from lsp_agent.checks.check import Check
from lsp_agent.checks.matcher import Matcher
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.workspace.protocol import Workspace
from lsp_agent.workspace.search import list_files

_LISTED = 8
_LISTED_PER_FILE = 3
_LARGEST_FILE = 1 << 20


@dataclass
class Survey:
    files: int = 0  # How many the check covers.
    unread: int = 0  # Of those.
    count: int = 0  # Its matches, or the files that it protects.
    first: list[str] = field(default_factory=list)

    def text(self, check: Check) -> str:
        if not self.files:
            return "It covers no file today, apart from any that are ignored or private."
        if check.reads_text:
            lead = f"Today's code has {_counted(self.count, 'match', 'matches')} in the "
            lead += f"{_counted(self.files - self.unread, 'file', 'files')} searched"
            lead += f" ({self.unread:,} more were not)." if self.unread else "."
            lead += " Only new ones will count." * bool(self.count)
        else:
            lead = f"It covers {_counted(self.files, 'file', 'files')} today."
        more = self.count - len(self.first)
        return "\n".join([lead, *self.first, *[f"and {more:,} more"] * (more > 0)])


async def survey(
    check: Check, workspace: Workspace, matcher: Matcher, readable: Callable[[Path], bool], seconds: float
) -> Survey | None:
    """None if files do not matter to it, or are too many to list. Those not `readable` affect no figure."""
    if check.kind == "forbid_command" or (check.kind == "require_success" and not check.paths):
        return None
    deadline = time.monotonic() + seconds
    if (paths := await covered_files(check, readable, seconds)) is None:
        return None
    if check.kind == "require_success":
        return Survey(len(paths))
    if check.kind == "forbid_edit":
        first = [shown(path, workspace.root) for path in paths[:_LISTED]]
        return Survey(len(paths), count=len(paths), first=first)
    result = Survey(len(paths), unread=len(paths))
    for path in paths:
        if time.monotonic() > deadline:
            break
        try:
            text = await workspace.read(path) if path.stat().st_size <= _LARGEST_FILE else None
        except (UserError, OSError):
            continue
        if text is None or (found := await compare(matcher, [check], path, None, text)).unchecked:
            continue
        matches = [breach.match for breach in found.added if breach.match]
        result.unread -= 1
        result.count += len(matches)
        for match in matches[: min(_LISTED_PER_FILE, _LISTED - len(result.first))]:
            result.first.append(f"{shown(path, workspace.root)}:{match.line + 1}: {match.shown}")
    return result


async def covered_files(check: Check, readable: Callable[[Path], bool], seconds: float) -> list[Path] | None:
    """None if there are too many to list in that time."""
    deadline = time.monotonic() + seconds
    try:
        async with asyncio.timeout(seconds):
            names = await list_files(check.base)
    except (TimeoutError, UserError):
        return None
    return await asyncio.to_thread(_covered, check, names, readable, deadline)


def _covered(
    check: Check, names: list[str], readable: Callable[[Path], bool], deadline: float
) -> list[Path] | None:
    # A generated file that is named outright is often one that git ignores.
    named = [name.removeprefix("./").lstrip("/") for name in check.paths]
    paths = []
    for name in dict.fromkeys([*(name for name in named if _is_plain_file(check.base / name)), *names]):
        if time.monotonic() > deadline:
            return None
        if check.covers(os.path.join(check.base, name)):  # noqa: PTH118 (making a Path costs more)
            path = check.base / name
            if (not check.reads_text or reading([check], path)) and readable(path):
                paths.append(path)
    return paths


def _is_plain_file(path: Path) -> bool:
    return os.path.isfile(path) and os.path.realpath(path) == str(path)  # noqa: PTH113 (the method may raise)


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
