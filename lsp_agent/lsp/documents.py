"""The editor's open documents, and the way between its URIs and our paths."""

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit
from weakref import WeakSet

from lsprotocol import types
from pygls.uris import to_fs_path

from lsp_agent.lsp.freshness import Freshness, State
from lsp_agent.lsp.lines import Counting, Lines
from lsp_agent.system.files import real, within
from lsp_agent.system.paths import WINDOWS, trusted_path
from lsp_agent.system.spelling import USUALLY_IGNORED, folded, ignores_case, is_respelling, respelled


@dataclass(eq=False)
class Mark:
    """A stretch of a document that moves as the user types around it."""

    start: int
    text: str
    intact: bool = True

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def follow(self, start: int, end: int, growth: int, now: str) -> None:
        """The text from `start` to `end` was replaced. Editors may report far more than what changed."""
        if start >= self.end:
            return
        if end <= self.start or not now.startswith(self.text, self.start):
            self.start += growth
            self.intact = self.start >= 0 and now.startswith(self.text, self.start)


class Document:
    """One buffer. `path` has its links followed; `name` is the same file as the user knows it."""

    def __init__(self, item: types.TextDocumentItem, name: Path | None, counting: Counting) -> None:
        if "\r" in item.text and "\n" not in item.text:
            counting = replace(counting, lone_cr_ends_line=True)
        self.uri = item.uri
        self.version = item.version
        self.is_file = name is not None
        self.name = name or _path_part(item.uri)
        self.path = real(name) if name else self.name
        self.is_open = True
        self.content = self._reported = Lines.of(item.text, counting)
        self.freshness = Freshness(name, item.text) if name else None
        self.watchers: list[Callable[[Lines], None]] = []
        self.news = asyncio.Event()
        self._marks: WeakSet[Mark] = WeakSet()

    @property
    def text(self) -> str:
        return self.content.text

    @property
    def lines(self) -> list[str]:
        return self.content.lines

    @property
    def state(self) -> State:
        return self.freshness.state() if self.freshness else State.UNSAVED

    @property
    def is_assumed(self) -> bool:
        return self.content is not self._reported

    def offset(self, position: types.Position) -> int:
        return self.content.offset(position)

    def position(self, offset: int) -> types.Position:
        return self.content.position(offset)

    def range(self, start: int, end: int) -> types.Range:
        return self.content.range(start, end)

    def at(self, line: int, column: int) -> types.Position:
        return self.content.at(line, column)

    def mark(self, start: int, end: int) -> Mark:
        mark = Mark(start, self.text[start:end])
        self._marks.add(mark)
        return mark

    def update(self, version: int, changes: Sequence[types.TextDocumentContentChangeEvent]) -> None:
        self.version = version
        if self.freshness:
            self.freshness.state()  # A save may have come first, with its notice still on the way.
        for change in changes:
            self._apply(change)
            for watcher in list(self.watchers):
                watcher(self._reported)
        self._become(self._reported)
        self.news.set()

    def assume(self, text: str) -> None:
        """Take an edit as made until the editor reports again: Emacs says nothing while it is idle."""
        self._become(Lines.of(text, self.content.counting))

    def give_way(self) -> None:
        if self.freshness:
            self.freshness.give_way()

    async def next_change(self, timeout: float) -> bool:
        """Wait for the editor to report a change, or to close the buffer. False if it does neither."""
        self.news.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self.news.wait()
        return self.news.is_set()

    def _become(self, content: Lines) -> None:
        self.content = content
        if self.freshness:
            self.freshness.changed(content.text)

    def _apply(self, change: types.TextDocumentContentChangeEvent) -> None:
        old = self._reported
        where = change.range if isinstance(change, types.TextDocumentContentChangePartial) else None
        self._reported = new = (
            old.replaced(where, change.text) if where else Lines.of(change.text, old.counting)
        )
        if marks := [mark for mark in self._marks if mark.intact]:
            start, end = (old.offset(where.start), old.offset(where.end)) if where else (0, len(old.text))
            for mark in marks:
                mark.follow(start, end, len(new.text) - len(old.text), new.text)


class Documents:
    """Iterating gives the documents that are files."""

    def __init__(self, counting: Counting) -> None:
        self._counting = counting
        self._open: dict[str, Document] = {}
        self._opened = asyncio.Event()
        self._folders: dict[Path, Path] = {}  # As the editor names each, and with its links followed.
        self._ignores_case = USUALLY_IGNORED

    def __iter__(self) -> Iterator[Document]:
        return iter([document for document in self._open.values() if document.is_file])

    def open(self, item: types.TextDocumentItem) -> Document:
        self.close(item.uri)
        self._open[unquote(item.uri)] = document = Document(item, self.path(item.uri), self._counting)
        self._opened.set()
        self._opened = asyncio.Event()
        return document

    def close(self, uri: str) -> Document | None:
        if document := self._open.pop(unquote(uri), None):
            document.is_open = False
            document.news.set()
        return document

    def get(self, uri: str) -> Document | None:
        return self._open.get(unquote(uri))

    def at(self, path: Path) -> Document | None:
        """The file's buffer. Of two that reach it by different links, one with unsaved work."""
        target = real(path)
        found = [document for document in self if document.path == target]
        if not found and self._ignores_case:
            found = [document for document in self if _is_same_file(document.path, target)]
        if len(found) > 1:
            found.sort(key=lambda document: document.state is not State.UNSAVED)
        return found[0] if found else None

    async def opening(self, path: Path, timeout: float) -> None:
        """Give the editor time to open the file."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while self.at(path) is None:
                    await self._opened.wait()

    def lines(self, text: str) -> Lines:
        """Positions in a text that is not open."""
        return Lines.of(text, self._counting)

    def folder(self, uri: str) -> Path | None:
        """A workspace folder's root. Files under it keep the editor's own spelling in their URIs."""
        if (named := _file(uri)) is None:
            return None
        self._folders[named] = root = real(named)
        self._ignores_case |= ignores_case(root)
        return root

    def path(self, uri: str) -> Path | None:
        """None unless the URI names a file. Links inside a workspace folder are not followed."""
        if (named := _file(uri)) is None:
            return None
        for folder, root in self._folders.items():
            if named.is_relative_to(folder):
                return respelled(root / named.relative_to(folder), root)
        path = real(named.parent) / named.name
        for root in self._folders.values() if self._ignores_case else ():
            if within(spelled := respelled(path, root), root):
                return spelled
        return respelled(path, Path(path.anchor))

    def respell(self) -> None:
        """After a move that changed only case: each buffer is still its file's."""
        for document in self:
            document.name = self.path(document.uri) or document.name
            document.path = real(document.name)

    def origin(self, uri: str) -> Path | None:
        """The file that a text comes from, also through a `git:` or notebook URI. Its rules apply."""
        if path := self.path(uri):
            return path
        if WINDOWS and (host := urlsplit(uri).netloc):
            # Only in a project on that share, since a look at the path would contact the host.
            shared = trusted_path(unquote(f"//{host}{urlsplit(uri).path}"), Path())
            if any(within(shared, folder) for folder in self._folders):
                return shared
        return part if (part := _path_part(uri)).is_absolute() else None

    def uri(self, path: Path) -> str:
        if document := self.at(path):
            return document.uri
        for folder, root in self._folders.items():
            if path.is_relative_to(root):
                return (folder / path.relative_to(root)).as_uri()
        return path.as_uri()


def _path_part(uri: str) -> Path:
    text = unquote(urlsplit(uri).path)
    return trusted_path(text, Path()) if WINDOWS and re.match(r"/[A-Za-z]:/", text) else Path(text)


def _is_same_file(one: Path, other: Path) -> bool:
    """Or would be once it is saved."""
    if folded(str(one)) != folded(str(other)):
        return False
    if one.exists() or other.exists():
        return is_respelling(one, other)
    return ignores_case(next((folder for folder in one.parents if folder.exists()), one))


def _file(uri: str) -> Path | None:
    name = to_fs_path(uri)
    return trusted_path(name, Path()).absolute() if name and "\0" not in name else None
