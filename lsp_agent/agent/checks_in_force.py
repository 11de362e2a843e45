"""The checks that bind a conversation in one working tree: those of files, and its own."""

from collections.abc import Iterable
from pathlib import Path

from lsp_agent.checks.check import Check
from lsp_agent.checks.files import CheckFiles
from lsp_agent.checks.parsing import fields_of, parse_check
from lsp_agent.log.entries import Drop, Enforced, Fired
from lsp_agent.log.log import Log
from lsp_agent.system.files import shown


class ChecksInForce:
    def __init__(self, files: CheckFiles, log: Log, root: Path) -> None:
        self.files = files
        self.waived: set[Check] = set()  # Each lets its next breach pass, or those that are open.
        self.last_fired: dict[Check, str] = {}  # What each last objected to, in words for the user.
        self._log = log
        self._root = root
        self._parsed: dict[int, Check] = {}

    def own(self) -> dict[int, Check]:
        """The conversation's, by the number of their entry."""
        records = self._log.standing(Enforced)
        for record in records:
            if record.id not in self._parsed:
                entry = record.entry
                self._parsed[record.id] = parse_check(entry.fields, entry.name, self._root / entry.folder)
        return {record.id: self._parsed[record.id] for record in records}

    @property
    def latest(self) -> list[Check]:
        """All of them, as of the last `load`."""
        return [*self.files.latest.checks, *self.own().values()]

    async def load(self, paths: Iterable[Path] = ()) -> list[Check]:
        await self.files.load(paths)
        return self.latest

    def add(self, check: Check) -> int:
        """Returns the number of its entry."""
        folder = check.base.relative_to(self._root).as_posix() if self._root in check.base.parents else ""
        return self._log.append(Enforced(check.name, fields_of(check), folder))[0].id

    def remove(self, number: int) -> None:
        self._log.append(Drop(number))

    def fired(self, check: Check, what: str) -> None:
        self.last_fired[check] = what
        self._log.append(Fired(check.name, shown(check.file, self._root) if check.file else ""))
