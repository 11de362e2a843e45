"""The chat as a Markdown file: the server adds to it above a line, and the user types below that."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout
from lsprotocol import types

from lsp_agent.lsp.buffer_edits import BufferEdits, Closed, text_edits
from lsp_agent.lsp.documents import Document, Documents
from lsp_agent.lsp.editor import Editor
from lsp_agent.lsp.lines import Lines
from lsp_agent.lsp.plain.scrolling import padded, scrolling_edits, unpadded
from lsp_agent.system.coalesce import Coalesced
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, stamp, write_atomic
from lsp_agent.system.folders import data_folder, project_folder
from lsp_agent.system.tasks import Tasks
from lsp_agent.system.text import read_text
from lsp_agent.workspace.diff import shared_start
from lsp_agent.workspace.edits import minimal_edits

LINE = '<!-- Type below this line, then choose the code action "Send". -->'
CLOSED = "*This conversation is closed. `/resume` in another chat reopens it.*"
LONGEST = 1 << 20  # Characters above the line. Past it the older half goes; the log keeps everything.
LARGEST_FILE = 16 << 20
OPENING_WAIT = 1.0  # Seconds for an editor that has shown the file to say that it is open.

Place = tuple[Document, types.Range]


class Chat:
    """`news` gives the text that has become final since it was last called, and what follows that for now."""

    def __init__(
        self,
        editor: Editor,
        documents: Documents,
        edits: BufferEdits,
        root: Path,
        news: Callable[[], tuple[str, str]],
    ) -> None:
        self._editor = editor
        self._documents = documents
        self._edits = edits
        self._news = news
        self.path, self._lock = _claim(real(project_folder(root)) / "chat", documents)
        self._tasks = Tasks()
        self._writing = Coalesced(self._write, 0.15)
        self._final = ""  # Still to be written.
        self._provisional = ""  # What the file ends with, and the next write may replace.
        self._sent = ""  # A draft that has been sent, and is still to be removed.
        self._returned: list[str] = []  # Prompts that are still to be put back in the draft.
        self._showing = self._just_shown = False
        self._read_at: object = None
        self._on_disk = ""
        self._saved: deque[int] = deque(maxlen=32)  # Hashes of what was last written above the line.
        self._missed = ("", "")  # What the editor read, and what the file had by the time it said so.
        # What the user typed and did not send outlives the server.
        draft = _split(self._disk())[1]
        self._save(self._laid_out(f"# Agent: {root.name}", draft))
        write_atomic(self.path.with_name("root"), bytes(root), private=True)

    def update(self) -> None:
        self._writing.request()

    def put_back(self, prompt: str) -> None:
        self._returned.append(prompt)
        self._writing.request(urgent=True)

    def draft(self) -> str:
        return self._unsent(_split(self._text())[1]).strip()

    def draft_start(self, document: Document) -> int:
        return len(document.text) - len(_split(document.text)[1])

    def take_draft(self) -> str:
        if draft := self.draft():
            self._sent = _split(self._text())[1].rstrip()
            self._writing.request(urgent=True)
        return draft

    def show(self, *, take_focus: bool, back_to: Place | None = None) -> None:
        """`back_to` is where the user's cursor is known to be."""
        if not self._showing and (take_focus or self._documents.at(self.path) is None):
            self._showing = True
            self._tasks.start(self._show(take_focus, back_to))

    def opened(self, document: Document) -> None:
        """The file may have changed between the editor's reading it and its telling us."""
        shown, written = _split(document.text)[0], _split(self._disk())[0]
        if written != shown and hash(shown) in self._saved:
            self._missed = shown, written
            self._writing.request()

    def closed(self, document: Document) -> None:
        if document.path == self.path:
            self._save(document.text)

    async def close(self, say_so: bool) -> None:
        await self._tasks.cancel()
        await self._writing.close()
        with suppress(UserError):
            if say_so:
                await self._write(f"\n\n{CLOSED}")
            elif (draft := self.draft()) != _split(self._disk())[1].strip():
                self._save(_joined(_split(self._text())[0], draft and f"{draft}\n"))
        self._lock.release()

    async def _show(self, take_focus: bool, back_to: Place | None) -> None:
        editor = self._editor
        try:
            # A cursor below the line is ready to type, and keeps the view at the end as replies come.
            text = self._text()
            end = len(text.removesuffix("\n"))
            show = partial(editor.open, self.path.as_uri(), at=self._documents.lines(text).range(end, end))
            if back_to and editor.focuses_new_split:
                # So the chat takes the present view, and the user's file gets the new split.
                back = editor.open(back_to[0].uri, take_focus=False, at=back_to[1])
                is_shown, _ = await asyncio.gather(show(take_focus=True), back)
            else:
                is_shown = await show(take_focus=take_focus)
            if is_shown:
                await self._documents.opening(self.path, OPENING_WAIT)
                self._just_shown = True
            else:
                editor.show(f"The chat is in {self.path}")
        finally:
            self._showing = False
            self._writing.request(urgent=True)

    async def _write(self, last_words: str = "") -> None:
        if self._showing:  # A file that changes while the editor reads it could not be saved from there.
            return
        final, provisional = self._news()
        self._final += final
        ending = self._final + provisional + last_words
        sent, returned, missed = self._sent, list(self._returned), self._missed
        just_shown, self._just_shown = self._just_shown, False

        def updated(text: str) -> str:
            above, draft = _split(text)
            if above.startswith(missed[0]):
                above = missed[1] + above.removeprefix(missed[0])
            above = unpadded(above) if self._editor.view_stays_behind else above
            above = _with_ending(above, self._provisional, ending)
            if len(above) > LONGEST:
                above = "*Earlier messages: see `/export`.*\n\n" + above[-LONGEST // 2 :]
            draft = _without(sent, draft)
            if returned:
                draft = "\n\n".join([*returned, draft]) if draft.strip() else "\n\n".join(returned) + "\n"
            return self._laid_out(above, draft)

        document = self._documents.at(self.path)
        if document and self._editor.capability("workspace.apply_edit"):
            plan = partial(_scrolling, just_shown) if self._editor.view_stays_behind else text_edits
            try:
                await self._edits.change(document, updated, plan)
            except Closed:
                self._writing.request()
                return
        elif (text := updated(self._disk())) != self._disk():
            self._save(text)
        self._final, self._provisional = "", provisional
        self._missed = ("", "") if self._missed is missed else self._missed
        del self._returned[: len(returned)]
        self._sent = _without(sent, self._sent)

    def _laid_out(self, above: str, draft: str) -> str:
        return _joined(padded(above) if self._editor.view_stays_behind else above, draft)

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
        self._saved.append(hash(_split(text)[0]))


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


def _with_ending(text: str, old: str, new: str) -> str:
    """Replaces only the lines that differ, and none that the user has typed in."""
    same = shared_start(old, new)
    if same == len(old):
        return text + new[same:]
    same = max(0, old.rfind("\n", 0, same + 1))
    before, found, after = text.rpartition(old[same:])
    return before + after + new[same:] if found else text + new[same:]


def _scrolling(just_shown: bool, content: Lines, wanted: str) -> list[types.TextEdit]:
    (old, line, typed), (new, _, draft) = content.text.rpartition(LINE), wanted.rpartition(LINE)
    if not line:
        return text_edits(content, wanted)
    above, below = scrolling_edits(old, new, just_centred=just_shown), minimal_edits(typed, draft)
    return [
        types.TextEdit(range=content.range(start + span.start, start + span.end), new_text=span.text)
        for start, spans in ((0, above), (len(old + line), below))
        for span in spans
    ]


def _split(text: str) -> tuple[str, str]:
    """What is above the line, and what is below it."""
    above, line, below = text.rpartition(LINE)
    if not line:
        return text, ""
    return above.removesuffix("\n").removesuffix("\n"), below.removeprefix("\r").removeprefix("\n")


def _without(sent: str, draft: str) -> str:
    return draft.removeprefix(sent).lstrip("\n") if sent else draft


def _joined(above: str, draft: str) -> str:
    # With no draft there is still an empty line to type on.
    return f"{above}\n\n{LINE}\n" + (draft or "\n")
