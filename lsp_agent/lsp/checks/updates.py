"""Keeps the checks' diagnostics and lenses up to date, as buffers, checks and `HEAD` change."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from lsprotocol import types

from lsp_agent.checks.check import Check
from lsp_agent.checks.files import is_check_file
from lsp_agent.checks.sources import source_file
from lsp_agent.lsp.checks.breaches import Breaches
from lsp_agent.lsp.checks.faults import Faults
from lsp_agent.lsp.checks.scope import Scope, scope_of
from lsp_agent.lsp.documents import Document, Documents
from lsp_agent.lsp.freshness import State
from lsp_agent.lsp.lines import Lines
from lsp_agent.lsp.plain.chat import is_chat_file
from lsp_agent.lsp.projects import Projects
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.tasks import Tasks

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 0.15
POLL_SECONDS = 2.0  # Most editors do not report a commit. Polled only while a diagnostic is shown.


class CheckUpdates:
    def __init__(
        self,
        documents: Documents,
        projects: Projects,
        publish: Callable[[str, Sequence[types.Diagnostic]], None],
        refresh_lenses: Callable[[], None],
    ) -> None:
        self._documents, self._projects = documents, projects
        self._publish, self._refresh_lenses = publish, refresh_lenses
        self._breaches, self._faults = Breaches(documents), Faults(documents)
        self._tasks = Tasks()
        self._worker: asyncio.Task[None] | None = None
        self._poll: asyncio.TimerHandle | None = None
        self._is_due = self._is_closed = False
        self._typed_at = 0.0
        self._relevant: set[Document] = set()  # Typing in any other changes nothing.
        self._shown: dict[str, tuple[Lines | None, list[types.Diagnostic]]] = {}
        self._with_source: set[tuple[Check, bool]] = set()

    def opened(self, document: Document) -> None:
        self._breaches.opened(document)
        self.refresh()

    def changed(self, document: Document) -> None:
        if document in self._relevant:
            self._typed_at = asyncio.get_running_loop().time()
            self._schedule()

    def closed(self, document: Document) -> None:
        self._breaches.closed(document)
        self._faults.closed(document)
        if document in self._relevant:
            self._relevant.remove(document)
            self.refresh()

    def refresh(self) -> None:
        """Anything on disk may have changed."""
        self._breaches.files_changed()
        self._schedule()

    async def close(self) -> None:
        self._is_closed = True
        await self._tasks.cancel()

    def _schedule(self) -> None:
        self._is_due = not self._is_closed
        if self._is_due and (self._worker is None or self._worker.done()):
            self._worker = self._tasks.start(self._work())

    async def _work(self) -> None:
        loop = asyncio.get_running_loop()
        if self._poll:
            self._poll.cancel()
        while self._is_due:
            while (pause := self._typed_at + PAUSE_SECONDS - loop.time()) > 0:
                await asyncio.sleep(pause)
            self._is_due = False
            try:
                await self._update()
            except UserError as error:
                logger.warning("%s", error)
        if self._shown:
            self._poll = loop.call_later(POLL_SECONDS, self._schedule)

    async def _update(self) -> None:
        by_scope = self._by_scope()
        checks = {scope: await scope.load([each.name for each in by_scope[scope]]) for scope in by_scope}
        sources = {real(file) for some in checks.values() for check in some if (file := source_file(check))}
        contents = {document: document.content for document in self._documents}
        relevant = {each for each in contents if each.path in sources or is_check_file(each.name)}
        buffers = {each.path: each.text for each in relevant if each.state is State.UNSAVED}
        found: dict[str, list[types.Diagnostic]] = {}
        for scope, documents in by_scope.items():
            for document in documents:
                if await self._breaches.update(document, checks[scope], scope.files.matcher):
                    relevant.add(document)
            found |= await self._faults.diagnostics(scope.files, documents, buffers)
        for uri, diagnostics in (await self._breaches.diagnostics(buffers)).items():
            found[uri] = [*found.get(uri, []), *diagnostics]
        self._relevant = {document for document in relevant if document.is_open}
        if any(not each.is_open or each.content is not contents.get(each) for each in relevant):
            self._is_due = True
            return
        self._show(found)
        with_source = {
            (check, scope.files.waits_for_trust(check))
            for scope, some in checks.items()
            for check in some
            if check.source
        }
        if with_source != self._with_source:
            self._with_source = with_source
            self._refresh_lenses()

    def _by_scope(self) -> dict[Scope, list[Document]]:
        """Each project has one, since a fault in a check's file shows with no file open."""
        roots = self._projects.host.roots()
        groups: dict[Scope, list[Document]] = {
            s: [] for root in roots if (s := scope_of(self._projects, root))
        }
        for document in self._documents:
            if not is_chat_file(document.path) and (scope := scope_of(self._projects, document.name)):
                groups.setdefault(scope, []).append(document)
            else:
                self._breaches.forget(document)
        return groups

    def _show(self, found: dict[str, list[types.Diagnostic]]) -> None:
        """The same list is sent again for a new text, since editors move diagnostics as the user types."""
        before, self._shown = self._shown, {}
        for uri in before:
            if not found.get(uri):
                self._publish(uri, [])
        for uri, diagnostics in found.items():
            if diagnostics:
                document = self._documents.get(uri)
                self._shown[uri] = (document.content if document else None), diagnostics
                if self._shown[uri] != before.get(uri):
                    self._publish(uri, diagnostics)
