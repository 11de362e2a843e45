"""Answers about a range, shown on hover for as long as that text stays as it was."""

from collections import deque
from weakref import WeakKeyDictionary

from lsprotocol import types

from lsp_agent.lsp.documents import Document, Mark
from lsp_agent.lsp.editor import Editor

ANSWERS_PER_FILE = 50


class Hovers:
    def __init__(self, editor: Editor) -> None:
        formats = editor.capability("text_document.hover.content_format")
        plain = bool(formats) and types.MarkupKind.Markdown not in formats
        self._format = types.MarkupKind.PlainText if plain else types.MarkupKind.Markdown
        self._answers: WeakKeyDictionary[Document, deque[tuple[Mark, str]]] = WeakKeyDictionary()

    def remember(self, document: Document, mark: Mark, answer: str) -> None:
        self._answers.setdefault(document, deque(maxlen=ANSWERS_PER_FILE)).appendleft((mark, answer))

    def at(self, document: Document, position: types.Position) -> types.Hover | None:
        """The latest answer that covers the position."""
        for mark, answer in self._answers.get(document, ()):
            # The end counts, unless it is the start of the next line.
            last = mark.end - 1 if mark.text.endswith("\n") else mark.end
            if mark.intact and mark.start <= document.offset(position) <= last:
                contents = types.MarkupContent(kind=self._format, value=answer)
                return types.Hover(contents=contents, range=document.range(mark.start, mark.end))
        return None
