"""The checks that bind a conversation in one working tree: those of files, and its own."""

from collections.abc import Iterable
from pathlib import Path

from lsp_agent.checks.check import Check
from lsp_agent.checks.files import CheckFiles
from lsp_agent.checks.parsing import fields_of, parse_check
from lsp_agent.log.entries import Drop, Enforced, Fired, Record, SwitchedOff
from lsp_agent.log.log import Log
from lsp_agent.system.errors import UserError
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
        log = self._log
        records = [each for each in log.standing(Enforced) if not each.entry.stated or log.is_live(each.id)]
        return {record.id: self.parsed(record) for record in records}

    def parsed(self, record: Record[Enforced]) -> Check:
        if record.id not in self._parsed:
            entry = record.entry
            self._parsed[record.id] = parse_check(entry.fields, entry.name, self._root / entry.folder)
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
        return shown(check.file, self._root) if check.file else ""

    def label(self, check: Check) -> str:
        """Its name, or its file if another check has that name too."""
        is_shared = any(other.name == check.name and other != check for other in self.latest)
        return (is_shared and self.file_of(check)) or check.name

    def named(self, name: str) -> Check:
        """By its name or its file. Of several with one name, the one that has fired."""
        checks = self.latest
        found = [check for check in checks if name and name in (check.name, self.file_of(check))]
        if len(found) > 1:
            fired = [check for check in found if check in self.last_fired]
            found = fired if len(fired) == 1 else [check for check in found if not check.file][-1:] or found
        if len(found) == 1:
            return found[0]
        names = ", ".join(map(self.label, (found or checks)[:40]))
        problem = "Several checks have the name" if found else "No check in force has the name"
        raise UserError(f"{problem} {name[:80]}." + f" Use one of: {names}." * bool(names))

    async def load(self, paths: Iterable[Path] = ()) -> list[Check]:
        await self.files.load(paths)
        return self.latest

    def add(self, check: Check, stated: bool = False) -> int:
        """Returns the number of its entry."""
        folder = check.base.relative_to(self._root).as_posix() if self._root in check.base.parents else ""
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
