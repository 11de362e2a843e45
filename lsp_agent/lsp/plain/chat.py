"""The chat as a Markdown file: the server adds to it above a line, and the user types below that."""

from contextlib import suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from lsp_agent.lsp.buffer_edits import BufferEdits, Closed
from lsp_agent.lsp.coalesce import Coalesced
from lsp_agent.lsp.documents import Document, Documents
from lsp_agent.lsp.editor import Editor
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, stamp, write_atomic
from lsp_agent.system.folders import data_folder, project_folder
from lsp_agent.system.tasks import Tasks
from lsp_agent.system.text import read_text

LINE = '<!-- Type below this line, then choose the code action "Send". -->'
CLOSED = "*This conversation is closed. `/resume` in another chat reopens it.*"
LONGEST = 1 << 20  # Characters above the line. Past it the older half goes; the log keeps everything.
LARGEST_FILE = 16 << 20


class Chat:
    def __init__(self, editor: Editor, documents: Documents, edits: BufferEdits, root: Path) -> None:
        self._editor = editor
        self._documents = documents
        self._edits = edits
        self.path, self._lock = _claim(real(project_folder(root)) / "chat", documents)
        self._tasks = Tasks()
        self._writing = Coalesced(self._write, 0.15)
        self._waiting: list[str] = []
        self._sent = ""  # A draft that has been sent, and is still to be removed.
        self._showing = False
        self._read_at: object = None
        self._on_disk = ""
        # What the user typed and did not send outlives the server.
        draft = _split(self._disk())[1]
        self._save(_joined(f"# Agent: {root.name}", draft))
        write_atomic(self.path.with_name("root"), bytes(root), private=True)

    def append(self, text: str) -> None:
        self._waiting.append(text)
        self._writing.request()

    def draft(self) -> str:
        return self._unsent(_split(self._text())[1]).strip()

    def draft_start(self, document: Document) -> int:
        return len(document.text) - len(_split(document.text)[1])

    def take_draft(self) -> str:
        if draft := self.draft():
            self._sent = _split(self._text())[1].rstrip()
            self._writing.request(urgent=True)
        return draft

    def show(self, *, take_focus: bool) -> None:
        if not self._showing and (take_focus or self._documents.at(self.path) is None):
            self._showing = True
            self._tasks.start(self._show(take_focus))

    def opened(self, document: Document) -> None:
        """The file may have grown between the editor's reading it and its telling us."""
        shown, written = _split(document.text)[0], _split(self._disk())[0]
        if written.startswith(shown) and written != shown:
            self._waiting.insert(0, written.removeprefix(shown))
            self._writing.request()

    def closed(self, document: Document) -> None:
        if document.path == self.path:
            self._save(document.text)

    async def close(self, say_so: bool) -> None:
        await self._tasks.cancel()
        await self._writing.close()
        if say_so:
            self._waiting.append(f"\n\n{CLOSED}")
            with suppress(UserError):
                await self._write()
        self._lock.release()

    async def _show(self, take_focus: bool) -> None:
        try:
            # A cursor below the line is ready to type, and keeps the view at the end as replies come.
            text = self._text()
            end = len(text.removesuffix("\n"))
            cursor = self._documents.lines(text).range(end, end)
            if not await self._editor.open(self.path.as_uri(), take_focus=take_focus, at=cursor):
                self._editor.show(f"The chat is in {self.path}")
        finally:
            self._showing = False

    async def _write(self) -> None:
        pieces, sent = list(self._waiting), self._sent

        def updated(text: str) -> str:
            above, draft = _split(text)
            above += "".join(pieces)
            if len(above) > LONGEST:
                above = "*Earlier messages: see `/export`.*\n\n" + above[-LONGEST // 2 :]
            return _joined(above, draft.removeprefix(sent).lstrip("\n") if sent else draft)

        document = self._documents.at(self.path)
        if document and self._editor.capability("workspace.apply_edit"):
            try:
                await self._edits.change(document, updated)
            except Closed:
                self._writing.request()
                return
        else:
            self._save(updated(self._disk()))
        del self._waiting[: len(pieces)]
        self._sent = self._sent.removeprefix(sent).lstrip("\n")

    def _unsent(self, draft: str) -> str:
        return draft.removeprefix(self._sent)

    def _text(self) -> str:
        document = self._documents.at(self.path)
        return document.text if document else self._disk()

    def _disk(self) -> str:
        if (now := stamp(self.path)) != self._read_at:
            self._read_at, self._on_disk = now, ""
            with suppress(FileNotFoundError, UserError):
                self._on_disk = read_text(self.path, LARGEST_FILE)
        return self._on_disk

    def _save(self, text: str) -> None:
        write_atomic(self.path, text.encode(errors="replace"), private=True)
        self._read_at, self._on_disk = stamp(self.path), text


def is_chat_file(path: Path) -> bool:
    """Also that of a closed conversation."""
    return path.match("projects/*/chat/chat*.md") and path.is_relative_to(real(data_folder()))


def _claim(folder: Path, documents: Documents) -> tuple[Path, FileLock]:
    """A chat file that nothing else is using, and that does not still show a closed conversation."""
    folder.mkdir(mode=0o700, exist_ok=True)
    for number in count(1):
        path = folder / ("chat.md" if number == 1 else f"chat-{number}.md")
        lock = FileLock(path.with_name(f".{path.stem}.lock"))
        with suppress(Timeout):
            if not ((shown := documents.at(path)) and CLOSED in shown.text):
                lock.acquire(blocking=False)
                break
    return path, lock


def _split(text: str) -> tuple[str, str]:
    """What is above the line, and what is below it."""
    above, line, below = text.rpartition(LINE)
    if not line:
        return text, ""
    return above.removesuffix("\n").removesuffix("\n"), below.removeprefix("\r").removeprefix("\n")


def _joined(above: str, draft: str) -> str:
    # With no draft there is still an empty line to type on.
    return f"{above}\n\n{LINE}\n" + (draft or "\n")
