"""The errors that an edit caused, as the user's own language servers report them."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from lsp_agent.api.files import TextChange
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.text import split_lines
from lsp_agent.tools.base import Scope
from lsp_agent.workspace.protocol import Languages, Problem

FILES_CHECKED = 10
ERRORS_SHOWN = 10
MESSAGE_CHARS = 300


class ErrorWatch:
    """Call `begin` before the files change and `report` afterwards."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        languages = scope.workspace.languages
        self._languages = languages if languages and languages.can_check else None
        self._before: dict[Path, list[Problem] | None] = {}

    async def begin(self, paths: Sequence[Path]) -> None:
        if self._languages:
            workspace = self._scope.workspace
            existing = [path for path in paths[:FILES_CHECKED] if path.exists() or workspace.buffer(path)]
            self._before = dict(zip(existing, await asyncio.gather(*map(self._ask, existing)), strict=True))

    async def report(self, changes: Sequence[TextChange]) -> str:
        """Text to add to the result. Empty where the editor cannot check anything."""
        if not self._languages or not changes:
            return ""
        checked, root = changes[:FILES_CHECKED], self._scope.workspace.root
        answers = await asyncio.gather(*(self._ask(change.path) for change in checked))
        new, unsure = [], []
        unchecked = [change.path for change in changes[FILES_CHECKED:]]
        for change, now in zip(checked, answers, strict=True):
            earlier = self._before.get(change.path, [])
            if now is None:
                unchecked.append(change.path)
            elif earlier is None:
                unsure += [error_line(change.path, problem, root) for problem in now]
            else:
                new += [error_line(change.path, problem, root) for problem in _added(change, earlier, now)]
        parts = [
            error_list("New errors", new),
            error_list("Errors, which may be older than this edit", unsure),
        ]
        if unchecked:
            parts.append(f"\nNot checked by a language server: {file_list(unchecked, root)}.")
        return "".join(parts) or f"\nNo new errors in {'this file' if len(changes) == 1 else 'these files'}."

    async def _ask(self, path: Path) -> list[Problem] | None:
        assert self._languages
        return await problems_in(path, self._languages)


async def problems_in(path: Path, languages: Languages, dependent: bool = False) -> list[Problem] | None:
    try:
        return await languages.problems(path, dependent)
    except UserError:
        return None


def error_line(path: Path, problem: Problem, root: Path) -> str:
    message = " ".join(problem.message.split())[:MESSAGE_CHARS]
    source = f" ({problem.source})" if problem.source else ""
    return f"{shown(path, root)}:{problem.line}: {message}{source}"


def file_list(paths: Sequence[Path], root: Path) -> str:
    more = f" and {len(paths) - FILES_CHECKED} more" if len(paths) > FILES_CHECKED else ""
    return ", ".join(shown(path, root) for path in paths[:FILES_CHECKED]) + more


def _added(change: TextChange, earlier: Sequence[Problem], now: Sequence[Problem]) -> list[Problem]:
    """Lines move, so an old error is known by its message: on a line with the same text if possible."""
    old_lines, new_lines = split_lines(change.before or ""), split_lines(change.after or "")

    def key(problem: Problem, lines: Sequence[str]) -> tuple[str, str, str]:
        return problem.source, problem.message, "".join(lines[problem.line - 1 : problem.line]).strip()

    unmatched = Counter(key(problem, old_lines) for problem in earlier)
    elsewhere = []
    for problem in now:
        if unmatched[found := key(problem, new_lines)] > 0:
            unmatched[found] -= 1
        else:
            elsewhere.append(problem)
    messages = Counter((source, message) for source, message, _ in unmatched.elements())
    added = []
    for problem in elsewhere:
        messages[problem.source, problem.message] -= 1
        if messages[problem.source, problem.message] < 0:
            added.append(problem)
    return added


def error_list(title: str, lines: Sequence[str]) -> str:
    more = [f"… and {len(lines) - ERRORS_SHOWN} more"] if len(lines) > ERRORS_SHOWN else []
    return "\n".join(["", f"{title}:", *lines[:ERRORS_SHOWN], *more]) if lines else ""
