"""The agent's `Workspace` in an editor: open buffers on top of the disk."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from lsprotocol import types

from lsp_agent.api.files import TextChange
from lsp_agent.lsp.buffer_edits import BufferEdits, Closed
from lsp_agent.lsp.documents import Document, Documents
from lsp_agent.lsp.editor import Editor
from lsp_agent.lsp.freshness import BOM, State
from lsp_agent.lsp.languages import EditorLanguages, Uncovered
from lsp_agent.lsp.messages import Method
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.spelling import is_respelling
from lsp_agent.workspace.disk import DiskWorkspace, failing_to, occupied
from lsp_agent.workspace.protocol import Languages

logger = logging.getLogger(__name__)

REPORT_WAIT = 1.0


class BufferWorkspace:
    def __init__(self, root: Path, editor: Editor, documents: Documents, edits: BufferEdits) -> None:
        self.root = root
        self._roots = [root]
        self._editor = editor
        self._documents = documents
        self._edits = edits
        self._disk = DiskWorkspace(root)
        languages = EditorLanguages(editor, documents, self.read)
        self.languages: Languages | None = (
            languages if languages.can_check or languages.can_navigate else None
        )

    def at(self, root: Path) -> "BufferWorkspace":
        other = BufferWorkspace(root, self._editor, self._documents, self._edits)
        other._roots += self._roots
        other.languages = Uncovered() if self.languages and self.languages.can_check else None
        return other

    def buffer(self, path: Path) -> str | None:
        document = self._truth(path)
        return as_file(document, document.text) if document else None

    def buffers(self) -> Mapping[Path, str]:
        paths = {document.path for document in self._documents}
        return {path: text for path in paths if (text := self.buffer(path)) is not None}

    def unsaved(self) -> Mapping[Path, str]:
        return {
            path: as_file(document, document.text)
            for document in self._documents
            if (path := self._own_path(document)) and document.state is State.UNSAVED
        }

    async def fetch(self, paths: Iterable[Path]) -> None:
        """The editor reports every change to a buffer."""

    async def read(self, path: Path) -> str | None:
        text = self.buffer(path)
        return await self._disk.read(path) if text is None else text

    async def change(self, path: Path, transform: Callable[[str | None], str]) -> TextChange:
        if document := self._documents.at(path):
            await self._catch_up(document)
        if document and document.state is not State.STALE:
            if document.state is State.CLEAN and not self._editor.capability("workspace.apply_edit"):
                return await self._disk.change(path, transform)
            with suppress(Closed):
                return await self._change_buffer(path, document, transform)
        change = await self._disk.change(path, transform)
        if document := self._documents.at(path):
            await self._catch_up(document)
        return change

    async def move(self, source: Path, target: Path) -> None:
        if is_respelling(source, target):  # Some editors refuse such a rename, and no buffer needs it.
            await self._disk.move(source, target)
            self._documents.respell()
            return
        document = self._documents.at(source)
        if document is None or source.is_symlink() or occupied(target, source):
            await self._disk.move(source, target)
            return
        unsaved = document.state is State.UNSAVED
        # A buffer that was opened through a link would take the link along, not the file.
        if source.exists() and document.name == source and self._can("rename"):
            with failing_to(f"move {source} to {target}"):
                target.parent.mkdir(parents=True, exist_ok=True)
            rename = types.RenameFile(old_uri=document.uri, new_uri=self._documents.uri(target))
            if await self._editor.apply(rename) is None and target.exists():
                await self._documents.opening(target, REPORT_WAIT)
                if not document.is_open:
                    return
        if source.exists():
            await self._disk.move(source, target)
        await self._carry(document, target, with_text=unsaved)

    async def delete(self, path: Path) -> None:
        document = None if path.is_symlink() else self._documents.at(path)
        if document and document.name == path and self._can("delete"):
            options = types.DeleteFileOptions(ignore_if_not_exists=True)
            await self._editor.apply(types.DeleteFile(uri=document.uri, options=options))
        if document is None or path.exists():
            await self._disk.delete(path)
        if document:
            document.give_way()

    async def save(self, paths: Sequence[Path]) -> None:
        for path in paths:
            if document := self._documents.at(path):
                await self._save(document)

    async def refresh(self, first: Callable[[], Awaitable[None]] | None = None) -> None:
        own = [document for document in self._documents if self._own_path(document)]
        if stale := [document for document in own if document.state is State.STALE]:
            if first:
                await first()
            await asyncio.gather(*map(self._catch_up, stale))

    def _own_path(self, document: Document) -> Path | None:
        paths = (document.path, document.name)
        return next((path for path in paths if any(map(path.is_relative_to, self._roots))), None)

    def _truth(self, path: Path) -> Document | None:
        document = self._documents.at(path)
        return document if document and document.state is not State.STALE else None

    def _can(self, operation: str) -> bool:
        return operation in (self._editor.capability("workspace.workspace_edit.resource_operations") or ())

    async def _change_buffer(
        self, path: Path, document: Document, transform: Callable[[str | None], str]
    ) -> TextChange:
        if not self._editor.capability("workspace.apply_edit"):
            raise UserError(f"{shown(path, self.root)} is unsaved, and this editor takes no edits. Save it.")
        clean = document.text if document.state is State.CLEAN else None
        landing = await self._edits.change(
            document, lambda text: as_buffer(document, transform(as_file(document, text)))
        )
        # Saving anything but the agent's own edit would save the user's work for them.
        if landing.before == clean and document.text == landing.after != clean:
            await self._save(document)
        return TextChange(path, as_file(document, landing.before), as_file(document, landing.after))

    async def _save(self, document: Document) -> None:
        if self._editor.offers(Method.SAVE):
            await self._editor.attempt(Method.SAVE, {"uri": document.uri})

    async def _catch_up(self, document: Document) -> None:
        """Bring a clean buffer up to date with a newer disk. If that fails, the disk stays the truth."""
        if document.state is not State.STALE or not document.path.is_file():
            return
        if self._editor.offers(Method.RELOAD):
            answer = await self._editor.attempt(Method.RELOAD, {"uri": document.uri})
            if answer and answer.get("reloaded") and document.state is State.STALE:
                await document.next_change(REPORT_WAIT)
        if document.state is not State.STALE or not self._editor.capability("workspace.apply_edit"):
            return
        stale = document.text
        try:
            newer = await self._disk.read(document.path)
            if newer is not None:
                await self._edits.change(
                    document, lambda text: as_buffer(document, newer) if text == stale else text
                )
        except UserError as error:
            logger.info("%s", error)
        if document.text != stale and _is_clean(document):
            await self._save(document)

    async def _carry(self, document: Document, moved: Path, *, with_text: bool) -> None:
        """Follow a move in an editor that cannot rename the buffer: no unsaved work stays behind."""
        if with_text:
            await self._disk.change(moved, lambda _: as_file(document, document.text))
        document.give_way()
        self._editor.show(
            f"{shown(document.name, self.root)} is now {shown(moved, self.root)}. "
            "Close its old buffer without saving."
        )
        await self._editor.open(self._documents.uri(moved), take_focus=False)


def _is_clean(document: Document) -> bool:
    return document.state is State.CLEAN


def as_file(document: Document, text: str) -> str:
    """A buffer's text as it would be saved. Emacs reports LF whatever the file has."""
    text = text.removeprefix(BOM)
    crlf = document.freshness is not None and document.freshness.crlf_on_disk
    return text.replace("\n", "\r\n") if crlf and "\r\n" not in document.text else text


def as_buffer(document: Document, text: str) -> str:
    """A file's text with the buffer's own BOM and, if it has just one kind, its line ends."""
    present = document.text
    crlf, ends = present.count("\r\n"), present.count("\n")
    if ends and crlf in (0, ends):
        text = text.replace("\r\n", "\n")
        text = text.replace("\n", "\r\n") if crlf else text
    return BOM + text if present.startswith(BOM) else text
