"""How far the work in one working tree has been checked. An agent shares this with its subagents."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from lsp_agent.checks.check import Check
from lsp_agent.checks.ledger import Ledger
from lsp_agent.log.entries import Change
from lsp_agent.log.log import Log
from lsp_agent.project.checkout import Checkout
from lsp_agent.system.files import real
from lsp_agent.workspace.contents import FileChange
from lsp_agent.workspace.jobs import LIKELY_USERS
from lsp_agent.workspace.snapshot import Identity, identity


class Success(NamedTuple):
    """Of a required command."""

    entry: int  # The log's last one at the time.
    files: dict[str, Identity | None]  # Those that the turn had changed, as the command found them.


class CheckProgress:
    """`log` is where the changes to that tree are recorded."""

    def __init__(self, checkout: Checkout, log: Log) -> None:
        self._checkout = checkout
        self.log = log
        self.lock = asyncio.Lock()
        self.checked = log.last_id  # The changes up to this entry are in the ledger.
        self.amended: set[Path] = set()  # The user is writing their own version of a proposal to these.
        self.left_by_git: set[Path] = set()  # The sandbox has just kept git from replacing these.
        self.start_afresh()

    def start_afresh(self) -> None:
        """The user has been told what is broken, so from here on it is old code."""
        self.ledger = Ledger(self._checkout.checkpoints, self._checkout.checks.matcher)
        self.began = self.log.last_id
        self.passed: dict[str, Success] = {}  # By command.
        self.from_files: list[Check] = []  # As they were last loaded in this turn.

    def succeeded(self, commands: Iterable[str]) -> None:
        changes = (each for each in self.changes_after(self.began) if not (each.lost or each.ignored))
        files = {each.path: identity(each.path) for each in changes}
        self.passed |= dict.fromkeys(commands, Success(self.log.last_id, files))

    @contextmanager
    def amending(self, paths: Iterable[Path]) -> Iterator[None]:
        own = set(map(real, paths))
        self.amended |= own
        try:
            yield
        finally:
            self.amended -= own

    def changes_after(self, number: int) -> Iterator[FileChange]:
        """The agent's own: not a merge, and not what git or the user brought."""
        records = self.log.all(Change) if number < self.log.last_id else []
        first = len(records)
        while first and records[first - 1].id > number:
            first -= 1
        for record in records[first:]:
            if record.entry.by == "agent" and not record.entry.part_of and self.log.is_live(record.id):
                changes = (FileChange(**file) for file in record.entry.files)
                yield from (each for each in changes if not each.by_git and each.lost != LIKELY_USERS)
