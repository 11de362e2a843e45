"""One conversation's events and review, as notifications to an editor's plugin."""

import asyncio
from collections.abc import Sequence

from lsp_agent.api import events
from lsp_agent.api.files import Review, ReviewEntry, ReviewFile
from lsp_agent.lsp.documents import Documents
from lsp_agent.lsp.editor import Editor
from lsp_agent.lsp.messages import Method, event_json, wire
from lsp_agent.session.session import Session
from lsp_agent.system.json import Json

BATCH_SECONDS = 0.03


class PluginView:
    def __init__(self, editor: Editor, documents: Documents, session: Session) -> None:
        self._editor = editor
        self._documents = documents
        self._root, self._conversation = session.root, session.id
        self._batch: list[tuple[Json, list[str]]] = []  # Each stream's event, and the pieces of its text.
        self._timer: asyncio.TimerHandle | None = None
        self._review: list[ReviewEntry] = []

    def event(self, event: events.Event) -> None:
        if isinstance(event, events.Closed):
            self.review([])
        message = event_json(event, self._root, self._conversation)
        if not isinstance(event, events.Text | events.Thinking | events.ToolOutput):
            self.flush()
            self._editor.notify(Method.EVENT, message)
            return
        piece = message.pop("text")
        if self._batch and self._batch[-1][0] == message:
            self._batch[-1][1].append(piece)
        else:
            self._batch.append((message, [piece]))
        self._timer = self._timer or asyncio.get_running_loop().call_later(BATCH_SECONDS, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        batch, self._batch, self._timer = self._batch, [], None
        for message, pieces in batch:
            self._editor.notify(Method.EVENT, message | {"text": "".join(pieces)})

    def review(self, files: Sequence[ReviewFile]) -> None:
        uri = self._documents.uri
        review = [
            ReviewEntry(
                uri(file.path), file.status, uri(file.moved_from) if file.moved_from else None, file.hunks
            )
            for file in files
        ]
        if review != self._review:
            self._review = review
            self._editor.notify(Method.REVIEW, wire(Review(str(self._root), self._conversation, review)))

    async def close(self) -> None:
        self.flush()
