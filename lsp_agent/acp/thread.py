"""One ACP session, which editors call a thread. It shows a `Session`, and follows it through `/clear`."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from acp import RequestError, schema

from lsp_agent.acp import controls
from lsp_agent.acp.chat import Chat
from lsp_agent.acp.client import Client
from lsp_agent.acp.folders import Folder
from lsp_agent.acp.login import advice
from lsp_agent.acp.outbox import Outbox, Update
from lsp_agent.acp.questions import Questions
from lsp_agent.api import events
from lsp_agent.api.files import TextChange
from lsp_agent.api.requests import Request
from lsp_agent.host import Host
from lsp_agent.session.session import Session
from lsp_agent.system.coalesce import Coalesced
from lsp_agent.system.errors import UserError
from lsp_agent.system.tasks import Tasks

FAILED = RequestError.internal_error().code
_NEEDS_KEY = RequestError.auth_required().code
_STATE_SECONDS = 0.25
_ANSWER_SECONDS = 30
_REPEATS = (0.5, 2, 5)


class Thread:
    def __init__(self, id: str, client: Client, host: Host, session: Session, folder: Folder) -> None:
        self.id, self.host, self.session, self.folder = id, host, session, folder
        self.cancels = 0
        self.client = client
        self._tasks = Tasks()
        self._outbox = Outbox(client.connection, id, self._tasks)
        self._chat = Chat(client, folder, self._outbox.put)
        self._questions = Questions(client, id, folder, self._chat, self._outbox, self._tasks)
        self._state = Coalesced(self._send_state, _STATE_SECONDS)
        self._sent: dict[type, Update] = {}
        self._is_announced = False
        self._early: list[events.Notice] | None = []  # Those from before the first prompt wait for it.
        self._error: events.Notice | None = None  # Held back, as it may become the request's own error.
        self._last_turn: Sequence[str] = ()  # The ids of its prompts.
        self._requests = 0
        self._picking = 0
        self._is_redrawing = False

    @property
    def is_prompting(self) -> bool:
        return self._requests > 0

    # Requests from the client.

    def announce(self) -> None:
        """The client has been told of this session. It would drop an earlier update."""
        self._is_announced = True
        self._send_state_again()
        self._tasks.start(self._repeat_announcement())

    async def replay(self) -> None:
        self._chat.begin()
        for event in self.session.transcript():
            self._chat.replay(event)
        await self._outbox.flush()

    async def prompt(self, request: Request) -> schema.StopReason:
        if not self.is_prompting:  # Else it continues the message of the earlier prompt.
            self._chat.begin()
        if (early := self._early) is not None:
            self._early = None
            self._send_state_again()
            for notice in early:
                self._chat.show(notice)
        cancels = self.cancels
        end, error = await self._submit(request)
        is_cancelled = end.outcome == "cancelled" or self.cancels != cancels
        failure = self._failure(error, end) if error else None
        await self._finish()
        if failure and not is_cancelled:
            raise failure
        if is_cancelled:
            return "cancelled"
        return "max_turn_requests" if end.outcome in ("max_turns", "max_budget") else "end_turn"

    async def choose(self, option: str, value: object) -> None:
        if command := controls.command_for(self.host, self.session, option, value):
            self._picking += 1
            try:
                end, _ = await self._submit(Request(command))
            finally:
                self._picking -= 1
            if end.outcome == "error":
                raise UserError(end.text)
        await self._finish()

    async def rename(self, name: str) -> None:
        self.session.choices.choose(name=name)
        await self._finish()

    def cancel(self) -> None:
        self.cancels += 1
        self.session.cancel()

    async def stop(self) -> None:
        """Before its conversation is closed: an edit that the client is still saving must reach the log."""
        self.cancel()
        await self.session.checkout.checkpoints.changes_logged()

    async def close(self) -> None:
        await self._state.close()
        await self._outbox.flush()
        await self._tasks.cancel()

    # Events from the agent.

    def show(self, event: events.Event) -> None:
        match event:
            case events.StatusChanged():
                self._state.request()
            case events.Reset():  # The client cannot empty its chat, so a replay would show it all twice.
                self._is_redrawing = True
            case events.ReviewChanged():
                self._is_redrawing = False
            case _ if self._is_redrawing:
                pass
            case events.Question():
                self._questions.ask(self.session, event)
            case events.Answered():
                self._questions.close(event)
            case events.Output(command="mode" | "model") if self._picking:
                pass
            case events.Notice(level="error") if self.is_prompting:
                self._release_error()
                self._error = event
            case events.Notice() if self._early is not None:
                self._early.append(event)
            case events.TurnEnd():
                self._last_turn = event.prompts
                self._chat.show(event)
            case _:
                if isinstance(event, events.Text | events.ToolCall | events.Output):
                    self._release_error()
                self._chat.show(event)

    # For the workspace: its `Editor`.

    async def read_buffer(self, path: Path) -> str | None:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                reply = await self.client.connection.read_text_file(
                    session_id=self.id, path=self.folder.for_client(path)
                )
        except (RequestError, OSError, ValueError):
            return None
        return reply.content

    async def write_buffer(self, path: Path, text: str) -> None:
        await self._outbox.flush()
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):  # All other edits wait for this one.
                await self.client.connection.write_text_file(
                    session_id=self.id, path=self.folder.for_client(path), content=text
                )
        except TimeoutError:
            raise UserError(
                f"The editor has not confirmed the edit of {path}. Read the file again."
            ) from None
        except (RequestError, ConnectionError) as error:
            reason = getattr(error, "data", None) or error
            raise UserError(f"The editor could not write {path}: {reason}") from error

    def changed(self, change: TextChange) -> None:
        self._chat.changed(change)

    def tell(self, text: str) -> None:
        self.show(events.Notice(text))

    async def _submit(self, request: Request) -> tuple[events.TurnEnd, events.Notice | None]:
        """Also returns the error that it ended with."""
        self._requests += 1
        try:
            end = await asyncio.shield(self.host.submit(self.session, request))
        except asyncio.CancelledError:  # The client has withdrawn the request, or has left.
            self.cancel()
            raise
        finally:
            self._requests -= 1
        if self._error and self._error.text != end.text:
            self._release_error()
        error, self._error = self._error, None
        return end, error

    async def _repeat_announcement(self) -> None:
        """Zed also drops updates that closely follow the answer, and then refuses every slash command."""
        for seconds in _REPEATS:
            await asyncio.sleep(seconds)
            self._send_state_again()

    def _send_state_again(self) -> None:
        self._sent.clear()
        self._state.request(urgent=True)

    def _failure(self, error: events.Notice, end: events.TurnEnd) -> RequestError | None:
        """What to answer a prompt with. A misused command is no failure: its message is its answer."""
        if error.topic == "credentials":
            text = f"{error.text} {advice()}"
            self._chat.show(events.Notice(text))  # For this code, Zed shows words of its own.
            return RequestError(_NEEDS_KEY, text)
        if end.prompts[0] in self._last_turn:
            return RequestError(FAILED, error.text + " /retry tries again." * bool(error.offers))
        self._chat.show(error)
        return None

    def _release_error(self) -> None:
        if self._error:
            self._chat.show(self._error)
            self._error = None

    async def _finish(self) -> None:
        """A client may stop listening once it has the answer."""
        await self._send_state()
        await self._outbox.flush()

    async def _send_state(self) -> None:
        if self._is_announced and not self.session.is_closed:
            for update in controls.present_state(self.host, self.session):
                if self._sent.get(type(update)) != update:
                    self._sent[type(update)] = update
                    self._outbox.put(update)
