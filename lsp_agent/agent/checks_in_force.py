"""The checks that bind a conversation in one working tree: those of files, and its own."""

import os
from collections.abc import Iterable
from pathlib import Path

from lsp_agent.checks.check import Check
from lsp_agent.checks.files import CheckFiles
from lsp_agent.checks.parsing import fields_of, parse_check
from lsp_agent.log.entries import Drop, Enforced, Fired, Record, SwitchedOff
from lsp_agent.log.log import Log
from lsp_agent.system.errors import UserError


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
        log = self._log
        records = [each for each in log.standing(Enforced) if not each.entry.stated or log.is_live(each.id)]
        return {record.id: self.parsed(record) for record in records}

    def parsed(self, record: Record[Enforced]) -> Check:
        if record.id not in self._parsed:
            entry = record.entry
            base = Path(os.path.normpath(self._root / entry.folder))
            self._parsed[record.id] = parse_check(entry.fields, entry.name, base)
        return self._parsed[record.id]

    @property
    def latest(self) -> list[Check]:
        """All of them, as of the last `load`."""
        files = self.files.latest.checks
        if off := self.switched_off():
            files = [check for check in files if self.file_of(check) not in off]
        return [*files, *self.own().values()]

    def switched_off(self) -> dict[str, int]:
        """The files whose checks are off here, each with the number of the entry that says so."""
        return {record.entry.file: record.id for record in self._log.standing(SwitchedOff)}

    def file_of(self, check: Check) -> str:
        return self.files.name_of(check.file) if check.file else ""

    def named(self, name: str) -> Check:
        """By its name or its file. A new file may share the name of one of ours: then the one that fired."""
        checks = self.latest
        if found := [check for check in checks if name and name in (check.name, self.file_of(check))]:
            return max(reversed(found), key=lambda check: check in self.last_fired)
        names = ", ".join(check.name for check in checks[-40:])
        raise UserError(
            f"No check in force has the name {name[:80]}." + f" Use one of: {names}." * bool(names)
        )

    async def load(self, paths: Iterable[Path] = ()) -> list[Check]:
        await self.files.load(paths)
        return self.latest

    def add(self, check: Check, stated: bool = False) -> int:
        """Returns the number of its entry."""
        folder = "" if check.base == self._root else Path(os.path.relpath(check.base, self._root)).as_posix()
        return self._log.append(Enforced(check.name, fields_of(check), folder, stated))[0].id

    def remove(self, number: int) -> None:
        self._log.append(Drop(number))

    def discard(self, check: Check) -> None:
        self._log.append(*(Drop(number) for number, own in self.own().items() if own == check))

    def give_way(self, copies: Iterable[Check], saved: Check) -> None:
        """The conversation's copies of a check hand over to its file."""
        for copy in copies:
            self.discard(copy)
            if copy in self.waived:
                self.waived.add(saved)
            if copy in self.last_fired:
                self.last_fired[saved] = self.last_fired[copy]

    def switch_off(self, check: Check) -> None:
        self._log.append(SwitchedOff(check.name, self.file_of(check)))

    def fired(self, check: Check, what: str) -> None:
        self.last_fired[check] = what
        self._log.append(Fired(check.name, self.file_of(check)))
