"""What happens, told through the chat file, dialogs and `window/showMessage`."""

from collections.abc import Sequence

from lsprotocol import types

from lsp_agent.api import events
from lsp_agent.api.files import ReviewFile
from lsp_agent.api.status import Status
from lsp_agent.host import Host
from lsp_agent.lsp.buffer_edits import BufferEdits
from lsp_agent.lsp.documents import Document, Documents
from lsp_agent.lsp.editor import Editor
from lsp_agent.lsp.plain.chat import Chat, Place
from lsp_agent.lsp.plain.dialogs import Dialogs
from lsp_agent.lsp.plain.transcript import Transcript
from lsp_agent.lsp.plain.wrapping import wrapped
from lsp_agent.lsp.progress import outcome_of
from lsp_agent.session.session import Session
from lsp_agent.system.text import one_line

MOST_OFFERS = 10
HOW_TO_REVIEW = "To review, use the code actions Keep and Revert."


class PlainView:
    def __init__(
        self, editor: Editor, documents: Documents, edits: BufferEdits, host: Host, session: Session
    ) -> None:
        self.session = session  # After `/clear` or `/resume`, its successor takes over the chat file.
        self._transcript = Transcript(wrapped if editor.cuts_long_lines else str)
        self.chat = Chat(
            editor, documents, edits, session.root, lambda: self._transcript.take(self.session.cwd)
        )
        self._host = host
        self._is_typing = False
        self._draft = self.chat.draft()
        self.offers: Sequence[events.Offer] = ()
        self._new_checks: dict[str, events.Offer] = {}  # What saves each, by the check's name.
        self.under_review: Sequence[ReviewFile] = ()
        self.latest: Status | None = None
        self._editor = editor
        self._dialogs = Dialogs(editor, lambda id, answer: self.session.answer(id, answer))
        self._awaits_answer = False
        self._back_to: Place | None = None
        self._announced: tuple[str | None, ...] | None = None
        self._last_error = ""

    @property
    def address(self) -> dict[str, str]:
        return {"root": str(self.session.root), "conversation": self.session.id}

    def saving_offers(self) -> dict[str, events.Offer]:
        """For the checks made since the last prompt, while they are still only the conversation's."""
        own = {check.name for check in self.session.checks.own().values()} if self._new_checks else set()
        return {name: offer for name, offer in self._new_checks.items() if name in own}

    def asked(self, place: Place | None) -> None:
        """The user has sent something, from that place. The chat opens if the answer goes there."""
        self._awaits_answer, self._back_to = True, place

    def come_forward(self) -> None:
        if not self._is_typing:
            self.chat.show(take_focus=True)

    def chat_changed(self) -> None:
        """A bare `lspAgent.send` must find the message, so typing one switches to its conversation."""
        before, self._draft = self._draft, self.chat.draft()
        if self._draft not in ("", before) and not self._host.is_current(self.session):
            self._is_typing = True
            self._host.switch(self.session)
            self._is_typing = False

    def event(self, event: events.Event) -> None:
        if isinstance(event, events.Notice) and event.topic == "background":
            self._editor.show(f"Agent: {event.text}")
            return
        if isinstance(event, events.Notice) and event.topic == "progress":
            if event.level != "info" or not self._editor.capability("window.work_done_progress"):
                self._editor.show(f"Agent: {event.text}", event.level)
            return
        if isinstance(event, events.TurnEnd) and event.outcome == "error" and event.text != self._last_error:
            self.event(events.Notice(event.text, "error"))
        self._write(event)
        in_front = self._host.is_current(self.session)
        match event:
            case events.Question():
                self._dialogs.ask(event, "Agent" if in_front else f"Agent, in “{self.session.title}”")
            case events.Answered():
                self._dialogs.withdraw(event.id)
            case events.Draft():
                self.chat.put_back(event.text)
            case events.Prompt() | events.Reset():
                self.offers, self._new_checks, self._last_error = (), {}, ""
            case events.Output():
                self.offers = event.offers[:MOST_OFFERS]
                self._editor.show(f"Agent: {one_line(event.text.replace('**', ''), 160)} · {self._meter()}")
            case events.Notice(topic="check", level="info", offers=[save, *others]):
                self._new_checks[save.text.split()[-1]], self.offers = save, others
                self._editor.show(f"Agent: {event.text} Use a code action to save it to the project.")
            case events.Notice():
                self.offers = event.offers[:MOST_OFFERS] or self.offers
                self._last_error = event.text
                if in_front or event.level != "info":
                    self._editor.show(f"Agent: {event.text}", event.level)
            case events.TurnEnd() if in_front and event.outcome != "error":
                parts = filter(None, (outcome_of(event), self._meter(), event.changes))
                self._editor.show(f"Agent: {' · '.join(parts)}", "warning" if event.broken else "info")
                if event.changes and self.session.status().unreviewed:
                    self._write(events.Notice(HOW_TO_REVIEW))

    def status(self, status: Status) -> None:
        """There is no status line, so it is shown as a message: at the start, and when it matters."""
        self.latest = status
        state = (status.mode, status.model, status.effort, status.context.level)
        if state != self._announced:
            self._announced = state
            self._editor.show(f"Agent: {status.line}", "info" if status.context.level == "ok" else "warning")

    def review(self, files: Sequence[ReviewFile]) -> None:
        self.under_review = files

    def flush(self) -> None:
        """Nothing waits here that a request's answer would repeat."""

    async def close(self) -> None:
        await self._dialogs.close()
        await self.chat.close(say_so=self.session.root in self._host.roots())

    async def complete(self, document: Document, position: types.Position) -> list[types.CompletionItem]:
        start, cursor = self.chat.draft_start(document), document.offset(position)
        if cursor <= start:
            return []
        found = await self._host.complete(self.session, document.text[start:cursor].lstrip())
        word = document.range(cursor - len(found.word), cursor)
        return [
            types.CompletionItem(
                label=item.text, detail=item.detail, text_edit=types.TextEdit(range=word, new_text=item.text)
            )
            for item in found.items
        ]

    def _write(self, event: events.Event) -> None:
        if isinstance(event, events.Thinking | events.ToolOutput):
            return
        if self._awaits_answer and not (isinstance(event, events.Output) and event.transient):
            self.chat.show(take_focus=False, back_to=self._back_to)
        self._awaits_answer = False
        self._transcript.add(event)
        self.chat.update()

    def _meter(self) -> str:
        context = self.session.status().context
        return f"context {context.percent}% ({context.used:,} of {context.window:,} tokens)"
