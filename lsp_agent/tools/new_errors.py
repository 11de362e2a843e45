"""The errors that an edit caused, as the user's own language servers report them."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from lsp_agent.api.files import TextChange
from lsp_agent.system.errors import UserError
from lsp_agent.system.text import split_lines
from lsp_agent.tools.base import Scope
from lsp_agent.tools.paths import name_of
from lsp_agent.workspace.protocol import Problem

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
        checked = changes[:FILES_CHECKED]
        answers = await asyncio.gather(*(self._ask(change.path) for change in checked))
        new, unsure = [], []
        unchecked = [change.path for change in changes[FILES_CHECKED:]]
        for change, now in zip(checked, answers, strict=True):
            earlier = self._before.get(change.path, [])
            if now is None:
                unchecked.append(change.path)
            elif earlier is None:
                unsure += [self._line(change.path, problem) for problem in now]
            else:
                new += [self._line(change.path, problem) for problem in _added(change, earlier, now)]
        parts = [_listing("New errors", new), _listing("Errors, which may be older than this edit", unsure)]
        if unchecked:
            names = ", ".join(name_of(path, self._scope) for path in unchecked[:FILES_CHECKED])
            more = f" and {len(unchecked) - FILES_CHECKED} more" if len(unchecked) > FILES_CHECKED else ""
            parts.append(f"\nNot checked by a language server: {names}{more}.")
        return "".join(parts) or "\nNo new errors."

    async def _ask(self, path: Path) -> list[Problem] | None:
        assert self._languages
        try:
            return await self._languages.problems(path)
        except UserError:
            return None

    def _line(self, path: Path, problem: Problem) -> str:
        message = " ".join(problem.message.split())[:MESSAGE_CHARS]
        source = f" ({problem.source})" if problem.source else ""
        return f"{name_of(path, self._scope)}:{problem.line}: {message}{source}"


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


def _listing(title: str, lines: Sequence[str]) -> str:
    more = [f"… and {len(lines) - ERRORS_SHOWN} more"] if len(lines) > ERRORS_SHOWN else []
    return "\n".join(["", f"{title}:", *lines[:ERRORS_SHOWN], *more]) if lines else ""
