"""The breaches that closed files have lost since `HEAD`. Their code may have moved to an open one."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from lsp_agent.checks.breaches import Breach
from lsp_agent.checks.check import Check
from lsp_agent.checks.matcher import Matcher
from lsp_agent.checks.since import breaches_in, changed_files
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.contents import Position

MAX_FILES = 200


class ClosedFiles:
    """Results are cached until `forget`, so that typing never runs git."""

    def __init__(self) -> None:
        self._known: dict[Path, tuple[tuple[Position, set[Check]], list[Breach]]] = {}

    def forget(self) -> None:
        self._known = {}

    async def removed(
        self, top: Path, head: Position, checks: set[Check], matcher: Matcher, open_files: Collection[Path]
    ) -> list[Breach]:
        known = self._known  # A `forget` during the search also drops its result.
        if top not in known or known[top][0] != (head, checks):
            removed: list[Breach] = []
            with suppress(UserError):
                changed = [f for f in await changed_files(top, "HEAD") if f.old and f.path not in open_files]
                removed = (await breaches_in(top, changed[:MAX_FILES], [*checks], matcher)).removed
            known[top] = (head, checks), removed
        return known[top][1]
