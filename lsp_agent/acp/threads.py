"""The open threads, and the hosts and projects behind them."""

import asyncio
from contextvars import ContextVar
from functools import partial
from pathlib import Path

from lsp_agent.acp.client import Client
from lsp_agent.acp.folders import Extras, Folder
from lsp_agent.acp.thread import Thread
from lsp_agent.acp.workspace import ClientWorkspace
from lsp_agent.api import events
from lsp_agent.api.options import Options
from lsp_agent.host import Host
from lsp_agent.session.session import Session
from lsp_agent.system.errors import UserError

_MOVED = "This thread now shows another conversation. The editor's history lists the two separately."
_ELSEWHERE = "That conversation is shown in another thread. This thread keeps its own conversation."


class NotFound(UserError):
    """No session has that id."""


class Threads:
    """Threads with the same `Extras` share a host. So one never gets another's folders or MCP servers."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._hosts: dict[Extras, Host] = {}
        self._threads: dict[str, Thread] = {}
        self._early: dict[Session, list[events.Notice]] = {}  # For sessions that have no thread yet.
        self.opening = asyncio.Lock()
        # Sessions share a workspace, and each request for a buffer must name the one that is at work.
        self._at_work: ContextVar[Thread | None] = ContextVar("thread", default=None)

    def find(self, id: str) -> Thread | None:
        return self._threads.get(id)

    def showing(self, conversation: str) -> list[Thread]:
        return [thread for thread in self._threads.values() if thread.session.id == conversation]

    def host_of(self, root: Path) -> Host | None:
        return next((host for host in self._hosts.values() if root in host.roots()), None)

    def folders(self) -> list[Folder]:
        return list({thread.folder.root: thread.folder for thread in self._threads.values()}.values())

    async def open(self, folder: Folder, extras: Extras, id: str | None = None) -> Thread:
        """A new conversation, or the saved one with that id."""
        async with self.opening:
            if thread := self._threads.get(id or ""):
                if thread.host is self._hosts.get(extras) and thread.session.id == id:
                    return await self._use(thread)
                await self._close(thread)
            if extras not in self._hosts:
                self._hosts[extras] = Host(self._on_event, Options(asks_for_key=True), extras.flags)
            host, root = self._hosts[extras], folder.root
            if is_first := root not in host.roots():
                editor = partial(self._editor, host, root)
                session = host.open_project(ClientWorkspace(root, editor, self._client.serves_buffers))
            else:
                session = host.new(host.current(root))
            try:
                session = await self._resume(host, session, id) if id is not None else session
            except BaseException:
                await self._tidy(host, root)
                raise
            thread = Thread(id or session.id, self._client, host, session, folder)
            self._threads[thread.id] = thread
            for notice in self._early.pop(session, []):
                thread.show(notice)
            self._at_work.set(thread)
            if is_first:
                host.start(root, resume=None)
            await self._tidy(host, root)
            return thread

    async def use(self, id: str) -> Thread:
        """For a request that makes the thread work."""
        if not (thread := self._threads.get(id)):
            raise NotFound(
                f"The session {id[:60]} is not open. Open it from the history, or start a new one."
            )
        return await self._use(thread)

    async def close(self, id: str) -> None:
        async with self.opening:
            if thread := self._threads.get(id):
                await self._close(thread)

    async def close_all(self) -> None:
        await asyncio.gather(*(thread.stop() for thread in self._threads.values()))
        await asyncio.gather(*(host.close() for host in self._hosts.values()))
        for thread in self._threads.values():
            await thread.close()

    async def _use(self, thread: Thread) -> Thread:
        host = thread.host
        self._at_work.set(thread)
        if thread.session.is_closed:  # By `/close`.
            saved = thread.session
            empty = host.new(host.current(saved.root))
            await host.closed(saved.id)
            thread.session = await host.resume(empty, saved.id) if saved.log.last_id else empty
        host.switch(thread.session)  # What concerns the whole project is told to its current session.
        return thread

    async def _resume(self, host: Host, empty: Session, id: str) -> Session:
        if not (found := await host.find(empty, id)):
            raise NotFound(f"{empty.root} has no saved conversation {id[:60]}.")
        await host.closed(found.id)
        session = await host.resume(empty, found.id)
        for text in found.told:
            session.emit(events.Notice(text, "warning"))
        return session

    async def _close(self, thread: Thread) -> None:
        await thread.stop()
        await thread.session.scheduler.wait()
        del self._threads[thread.id]
        await self._tidy(thread.host, thread.folder.root)
        await thread.close()

    async def _tidy(self, host: Host, root: Path) -> None:
        """Closes what no thread shows."""
        self._early.clear()
        own = [thread for thread in self._threads.values() if thread.host is host]
        if not own:
            self._hosts = {extras: each for extras, each in self._hosts.items() if each is not host}
            await host.close()
        elif all(thread.folder.root != root for thread in own):
            host.close_project(root)
        else:
            for session in host.sessions(root):
                if all(thread.session is not session for thread in own):
                    host.close_session(session)
        await host.closed()

    def _editor(self, host: Host, root: Path) -> Thread:
        own = [each for each in self._threads.values() if each.host is host and each.folder.root == root]
        if (thread := self._at_work.get()) and (thread in own or not own):
            return thread
        return own[-1]

    def _on_event(self, session: Session, event: events.Event) -> None:
        # After `/clear`, the client may open the thread's new conversation under its own id too.
        showing = [thread for thread in self._threads.values() if thread.session is session]
        thread, asker = showing[-1] if showing else None, self._at_work.get()
        if asker and asker.is_prompting:
            if asker in showing:
                thread = asker
            elif thread and isinstance(event, events.Output):
                return  # It says that the user is now in that conversation.
            elif thread and isinstance(event, events.Switched):
                asker.tell(_ELSEWHERE)
            elif not thread and isinstance(event, events.Reset | events.Switched):
                asker.tell(_MOVED)
                asker.session, thread = session, asker
        if thread:
            thread.show(event)
        elif isinstance(event, events.Notice) and event.level != "info":  # Those of a replay are `info`.
            self._early.setdefault(session, []).append(event)
