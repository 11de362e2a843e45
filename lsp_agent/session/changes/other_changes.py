"""Copies into a conversation's log what other conversations have done to the files that it changed.

So its review and its rewinds tell their work from the user's, also for the time when it was not open.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from pathlib import Path

from lsp_agent.log.entries import Change, E, OtherChange, Record
from lsp_agent.log.log import Log
from lsp_agent.system.json import Json

_COPIED = ("path", "before", "after", "moved_from", "head", "merging", "beneath", "by_git", "deleted_at")


class OtherChanges:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._serial: int | None = None  # The store's last entry that has been looked at.
        self._paths: set[str] = set()
        self._paths_up_to = 0

    def update(self) -> None:
        """Call it before reading or logging changes, so that the log has them all in order."""
        entries, serial = self.unread()
        self._log.append(*entries)
        self._serial = serial

    def unread(self) -> tuple[list[OtherChange], int | None]:
        """The entries that the log lacks, and the serial to go on from."""
        log = self._log
        for record in after(log.all(Change), self._paths_up_to):
            self._paths |= names_in(record.entry.files)
        if not self._paths:
            return [], self._serial
        if self._serial is None:
            self._paths |= names_in(file for record in log.all(OtherChange) for file in record.entry.files)
        self._paths_up_to = log.last_id
        changes, serial = log.store.changes_by_others(log.id, self._serial)
        entries = []
        for change in changes:
            files = []
            for file in change.files:
                if not file["lost"] and not self._paths.isdisjoint(names_in([file])):
                    self._paths.add(file["path"])
                    files.append({name: file[name] for name in _COPIED if name in file})
            entries += [OtherChange(files)] if files else []
        return entries, serial

    def has_changed(self, path: Path, since: int) -> bool:
        """Whether another conversation has changed the file after that entry."""
        self.update()
        newer = after(self._log.all(OtherChange), since)
        return any(str(path) in names_in(record.entry.files) for record in newer)


def names_in(files: Iterable[Json]) -> set[str]:
    return {
        name for file in files for name in (file["path"], file["moved_from"], file.get("deleted_at")) if name
    }


def after(records: Sequence[Record[E]], number: int) -> Sequence[Record[E]]:
    return records[bisect_right(records, number, key=lambda record: record.id) :]
