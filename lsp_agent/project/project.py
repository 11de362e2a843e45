"""A project: what all the working trees and conversations of one repository share."""

import asyncio
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from lsp_agent.log.log import Log
from lsp_agent.log.store import Listing, Store
from lsp_agent.model.tokens import Counter
from lsp_agent.project.indexer import Indexer
from lsp_agent.workspace.contents import ContentStore
from lsp_agent.workspace.git_backup.backups import Backups

L = TypeVar("L", bound=Listing)
SHORTEST_ID = 4
FOR_ACTION = "for a code action"  # A choice in the log of a conversation that was opened for one.


class Project:
    def __init__(self, root: Path, counter: Counter) -> None:
        self.root = root
        self.counter = counter
        self.store = Store(root)
        self.contents = ContentStore(root)
        self.backups = Backups(root)
        self.indexer = Indexer(root)
        self.active_file: Path | None = None  # The file in front of the user.
        self.editor_variables: dict[str, str] = {}  # For shell commands. The settings override them.
        self.refused: set[str] = set()  # Questions on trust and imports that got a no.
        self.asking_trust = asyncio.Lock()  # Calls and conversations that run at once share one question.
        self.spent = 0.0  # USD, in all conversations since the start.

    def saved(self) -> list[Listing]:
        """The conversations that have something in them, the latest first."""
        return [listing for listing in self.store.conversations() if listing.name]

    def latest(self, listings: Iterable[Listing]) -> Listing | None:
        """The first of these that the user opened themselves."""
        return next((each for each in listings if not Log.read(self.store, each.id).choice(FOR_ACTION)), None)

    def find(self, wanted: str) -> Listing | None:
        return named(self.store.conversations(), wanted)

    def transcript_path(self, conversation: str) -> Path:
        """The copy of a conversation that hooks read."""
        return self.store.folder / "transcripts" / f"{conversation}.jsonl"

    def hook_folder(self, conversation: str) -> Path:
        """For a conversation's other files that hooks use."""
        return self.transcript_path(conversation).with_suffix("")

    async def close(self) -> None:
        await self.indexer.close()
        self.backups.close()
        self.store.close()


def named(listings: Sequence[L], wanted: str) -> L | None:
    """The first with this name, or the one with this id or start of an id."""
    by_id = [each for each in listings if len(wanted) >= SHORTEST_ID and each.id.startswith(wanted)]
    by_name = [each for each in listings if wanted and each.name.casefold() == wanted.casefold()]
    return by_name[0] if by_name else by_id[0] if len(by_id) == 1 else None
