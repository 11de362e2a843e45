"""One project's agent, wired to the editor."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from lsp_agent.agent import events
from lsp_agent.agent.session import Options, Session
from lsp_agent.agent.status import Status
from lsp_agent.lsp.buffer_edits import BufferEdits
from lsp_agent.lsp.coalesce import Coalesced
from lsp_agent.lsp.documents import Document, Documents
from lsp_agent.lsp.editor import Editor
from lsp_agent.lsp.plain.view import PlainView
from lsp_agent.lsp.plugin_view import PluginView
from lsp_agent.lsp.progress import Progress
from lsp_agent.lsp.workspace import BufferWorkspace, as_file
from lsp_agent.settings.source import Flags
from lsp_agent.system.json import Json
from lsp_agent.system.tasks import Tasks
from lsp_agent.workspace.review import ReviewFile

_ROUTINE_SECONDS = 0.15  # A status costs about as much as a step, so the steps of a turn share one.


class View(Protocol):
    """How one kind of editor is told what happens."""

    def event(self, event: events.Event) -> None: ...

    def status(self, status: Status, *, again: bool) -> None: ...

    def review(self, files: Sequence[ReviewFile]) -> None: ...

    def flush(self) -> None: ...

    async def close(self) -> None: ...


class OpenProject:
    def __init__(
        self,
        root: Path,
        editor: Editor,
        documents: Documents,
        edits: BufferEdits,
        settings: Json,
        on_files_changed: Callable[["OpenProject"], None],
    ) -> None:
        self.root = root
        self.in_focus = False
        self.asked_at: dict[str, float] = {}
        self.progress = Progress(editor)
        self._editor = editor
        self._documents = documents
        self._tasks = Tasks()
        self._newly_focused = False
        self._status = Coalesced(self._send_status, 0.025)
        self._review = Coalesced(self._send_review, 0.1)
        self._authoring = Coalesced(lambda: self._recheck(on_files_changed), 0.1)
        workspace = BufferWorkspace(root, editor, documents, edits)
        self.session = Session(workspace, Flags(editor=settings), self._on_event, Options())
        self.plain = None if editor.has_plugin else PlainView(editor, documents, edits, self.session)
        self.view: View = self.plain or PluginView(editor, documents, root)

    def start(self, resume: Sequence[str]) -> None:
        self.session.start(resume)
        self._authoring.request()

    async def close(self) -> None:
        await self.session.close()
        for work in (self._status, self._review, self._authoring):
            await work.close()
        await self._tasks.cancel()
        await self.progress.close()
        await self.view.close()

    def bring_forward(self) -> None:
        self.in_focus = self._newly_focused = True
        self._status.request(urgent=True)

    def configure(self, settings: Json) -> None:
        source = self.session.project.settings
        source.flags = replace(source.flags, editor=settings)
        self.files_changed()

    def set_environment(self, variables: dict[str, str]) -> None:
        self.session.project.editor_variables = variables

    def text_changed(self, document: Document) -> None:
        if not self.session.review.paths().isdisjoint((document.path, document.name)):
            self._review.request()

    def saved(self, document: Document, before: str | None) -> None:
        if document.path.is_relative_to(self.root):
            self.session.project.checkpoints.user_saved(
                document.path, before, as_file(document, document.text)
            )
        self.files_changed()

    def closed(self, document: Document) -> None:
        if self.plain:
            self.plain.chat.closed(document)
        self.text_changed(document)

    def files_changed(self) -> None:
        self.session.files_changed()
        self._authoring.request()

    def _on_event(self, event: events.Event) -> None:
        match event:
            case events.StatusChanged(routine=True):
                self._status.request_within(_ROUTINE_SECONDS)
            case events.StatusChanged():
                self._status.request()
            case events.ReviewChanged():
                self._review.request()
            case events.Open(path):
                self._tasks.start(self._open(path))
            case events.Message() | events.Compacted():
                pass
            case _:
                self._note(event)
                self.view.event(event)

    def _note(self, event: events.Event) -> None:
        match event:
            case events.Question():
                self.asked_at[event.id] = time.monotonic()
            case events.Answered():
                self.asked_at.pop(event.id, None)
                self._authoring.request()
            case events.TurnEnd() | events.Output():
                self._authoring.request()
        if self.progress.note(event):
            self._status.request_within(_ROUTINE_SECONDS)

    async def _open(self, path: Path) -> None:
        if not await self._editor.open(self._documents.uri(path), take_focus=True):
            self._editor.show(f"Open {path}")

    async def _send_status(self) -> None:
        status = self.session.status()
        self.progress.update(status)
        # A plugin has one status line, for the project in focus. Each chat file has actions of its own.
        if self.in_focus or self.plain:
            self.view.status(status, again=self._newly_focused)
            self._newly_focused = False

    async def _send_review(self) -> None:
        self.view.review(await self.session.review.files())

    async def _recheck(self, on_files_changed: Callable[["OpenProject"], None]) -> None:
        on_files_changed(self)
