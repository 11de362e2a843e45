"""One session, as the editor is told of it."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from lsp_agent.api import events
from lsp_agent.api.files import ReviewFile
from lsp_agent.lsp.editor import Editor
from lsp_agent.lsp.plain.view import PlainView
from lsp_agent.lsp.progress import Progress
from lsp_agent.session.session import Session
from lsp_agent.system.coalesce import Coalesced
from lsp_agent.system.files import real


class Display(Protocol):
    """How one kind of editor is told what happens."""

    def event(self, event: events.Event) -> None: ...

    def review(self, files: Sequence[ReviewFile]) -> None: ...

    def flush(self) -> None: ...

    async def close(self) -> None: ...


class SessionView:
    def __init__(self, session: Session, editor: Editor, display: Display) -> None:
        self.session = session
        self.display = display
        self.plain = display if isinstance(display, PlainView) else None
        self.progress = Progress(editor)
        self.under_review: Sequence[ReviewFile] = ()
        self.asked_at: dict[str, float] = {}
        self._review = Coalesced(self._send_review, 0.1)

    def event(self, event: events.Event) -> bool:
        """Whether the event changes what the progress says."""
        if isinstance(event, events.Question):
            self.asked_at.setdefault(event.id, time.monotonic())
        elif isinstance(event, events.Answered):
            self.asked_at.pop(event.id, None)
        self.display.event(event)
        return self.progress.note(event)

    def review_changed(self, within: float = 0) -> None:
        self._review.request_within(within) if within else self._review.request()

    def reviews(self, hunk: str | None, path: Path | None) -> bool:
        """Whether the editor was last told of that hunk, or of a hunk in that file."""
        files = (file for file in self.under_review if path is None or real(file.path) == real(path))
        return any(hunk in (None, each.id) for file in files for each in file.hunks)

    def hand_over(self) -> None:
        """Ends its text and its review before the conversation that takes its place shows any."""
        self.display.flush()
        self.display.review([])

    async def close(self) -> None:
        await self._review.close()
        await self.progress.close()
        if not self.plain or self.plain.session is self.session:  # Otherwise its successor has the chat file.
            await self.display.close()

    async def _send_review(self) -> None:
        files = [] if self.session.is_closed else await self.session.review()
        if not self.session.is_closed:
            self.under_review = files
            self.display.review(files)
