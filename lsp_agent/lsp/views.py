"""Takes the host's events to the editor: each to its session's view, and the status for all."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from lsp_agent.api import events
from lsp_agent.api.options import Options
from lsp_agent.host import Host
from lsp_agent.lsp.buffer_edits import BufferEdits
from lsp_agent.lsp.documents import Documents
from lsp_agent.lsp.editor import Editor
from lsp_agent.lsp.messages import EVENT_TYPES, Method, wire
from lsp_agent.lsp.plain.view import PlainView
from lsp_agent.lsp.plugin_view import PluginView
from lsp_agent.lsp.progress import broken_note
from lsp_agent.lsp.session_view import Display, SessionView
from lsp_agent.session.session import Session
from lsp_agent.settings.source import Flags
from lsp_agent.system.coalesce import Coalesced
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.tasks import Tasks

_ROUTINE_SECONDS = 0.15  # A status costs about as much as a step, so the steps of a turn share one.
_BACKGROUND_SECONDS = 1.0  # How long a background conversation's review may wait for a routine check.
_ENDINGS = {
    "done": "has finished",
    "error": "has failed",
    "max_turns": "has stopped",
    "max_budget": "has stopped",
}


class Views:
    """`recheck` is called with a project's root when its instructions, settings or checks may differ."""

    def __init__(
        self, editor: Editor, documents: Documents, edits: BufferEdits, recheck: Callable[[Path], None]
    ) -> None:
        options = Options(asks_for_key=editor.asks_for_key, can_save=editor.offers(Method.SAVE))
        self.host = Host(self._on_event, options, Flags())
        self.focused: Path | None = None  # The project that the user is in.
        self._editor, self._documents, self._edits = editor, documents, edits
        self._recheck = recheck
        self._tasks = Tasks()
        self._closing = Tasks()
        self._views: dict[Session, SessionView] = {}
        self._changed: set[Session] = set()
        self._status = Coalesced(self._send_status, 0.025)
        self._sent: Json | None = None

    def __iter__(self) -> Iterator[SessionView]:
        return iter([view for session, view in self._views.items() if not session.is_closed])

    def of(self, session: Session) -> SessionView:
        return self._views.get(session) or self._add(session, None)

    def bring_forward(self, root: Path) -> None:
        self.focused, self._sent = root, None
        self._status.request(urgent=True)

    async def open(self, path: Path) -> None:
        if not await self._editor.open(self._documents.uri(path), take_focus=True):
            self._editor.show(f"Open {path}")

    async def close(self) -> None:
        await self._status.close()
        await self.host.close()
        await self._tasks.cancel()
        await self._closing.finish()

    def _add(self, session: Session, replaced: SessionView | None) -> SessionView:
        display: Display
        if replaced:
            replaced.hand_over()
        if replaced and replaced.plain:
            display = replaced.plain
            display.session = session
        elif self._editor.has_plugin:
            display = PluginView(self._editor, self._documents, session)
        else:
            display = PlainView(self._editor, self._documents, self._edits, self.host, session)
        self._views[session] = SessionView(session, self._editor, display)
        return self._views[session]

    def _on_event(self, session: Session, event: events.Event) -> None:
        if session.is_closed and session not in self._views:
            return
        if isinstance(event, events.Reset) and event.replaces:
            self._add(
                session,
                next((v for s, v in self._views.items() if s.id == event.replaces and s.is_closed), None),
            )
        view = self.of(session)
        match event:
            case events.StatusChanged():
                self._status_changed(session, event.routine)
            case events.ReviewChanged():
                patience = _ROUTINE_SECONDS if self.host.is_current(session) else _BACKGROUND_SECONDS
                view.review_changed(patience if event.routine else 0)
            case events.Open(path):
                self._tasks.start(self.open(path))
            case events.Browse(url):
                self._tasks.start(self._editor.browse(url))
            case events.Switched():
                self.bring_forward(session.root)
                self._recheck(session.root)
                if view.plain:
                    view.plain.come_forward()
                else:
                    with suppress(UserError):  # The status that was just requested meets it, and logs it.
                        self._send_status_now()  # Before the output of the command that switched.
            case _ if type(event) in EVENT_TYPES:
                if view.event(event):
                    self._status_changed(session, routine=True)
                self._after(view, event)

    def _after(self, view: SessionView, event: events.Event) -> None:
        session = view.session
        if isinstance(event, events.Closed):
            self._closing.start(self._views.pop(session).close())
            self._status.request()
        if session.is_closed:
            return
        is_about_check = isinstance(event, events.Notice) and event.topic == "check"
        if is_about_check or isinstance(
            event, events.Answered | events.TurnEnd | events.Output | events.Reset
        ):
            self._recheck(session.root)
        if session.root == self.focused and self.host.is_current(session):
            return
        if isinstance(event, events.Question):
            news = f"waits for you: {event.title}"
        elif isinstance(event, events.TurnEnd) and event.outcome in _ENDINGS and not event.aside:
            news = _ENDINGS[event.outcome] + broken_note(event)
        else:
            return
        offer = events.Offer("Go there", f"/switch {session.id}")
        view.display.event(events.Notice(f"“{session.title}” {news}", topic="background", offers=[offer]))

    def _status_changed(self, session: Session, routine: bool) -> None:
        self._changed.add(session)
        self._status.request_within(_ROUTINE_SECONDS) if routine else self._status.request()

    async def _send_status(self) -> None:
        self._send_status_now()

    def _send_status_now(self) -> None:
        """A plugin has one status line, for the conversation in focus. Each chat file has its own actions."""
        changed, self._changed = self._changed, set()
        shown = self.host.current(self.focused) if self.focused in self.host.roots() else None
        for session in self.host.sessions():
            if session is not shown and session not in changed:
                continue
            view = self.of(session)
            if session is not shown:
                view.progress.update(session.summary(), session.questions())
                if view.plain:
                    view.plain.latest = None
                continue
            status = self.host.status(session)
            own = next(each for each in status.conversations if each.id == session.id)
            view.progress.update(own, session.questions())
            if view.plain:
                view.plain.status(status)
            elif (snapshot := wire(status)) != self._sent:
                self._sent = snapshot
                self._editor.notify(Method.STATUS, snapshot)
