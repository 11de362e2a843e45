"""An editor's buffer, with its own arithmetic for positions so that it checks the server's."""

from lsprotocol import types

WIDTHS = {
    "utf-8": lambda character: len(character.encode()),
    "utf-16": lambda character: 2 if ord(character) > 0xFFFF else 1,
    "utf-32": lambda character: 1,
}


class Buffer:
    def __init__(self, uri, path, text, encoding):
        self.uri, self.path, self.text = uri, path, text
        self.version = 0
        self.crlf = False
        """Emacs holds LF, and saves CRLF."""
        self.history = []
        self.unreported = []
        self._width = WIDTHS[encoding]

    @property
    def id(self):
        return types.TextDocumentIdentifier(uri=self.uri)

    def position(self, offset):
        before = self.text[:offset]
        column = sum(map(self._width, before.rpartition("\n")[2]))
        return types.Position(line=before.count("\n"), character=column)

    def offset(self, position):
        lines = self.text.split("\n")
        if position.line >= len(lines):
            return len(self.text)
        offset, left = sum(len(line) + 1 for line in lines[: position.line]), position.character
        for character in lines[position.line]:
            if (left := left - self._width(character)) < 0:
                break
            offset += 1
        return offset

    def range(self, start, end):
        return types.Range(start=self.position(start), end=self.position(end))

    def range_of(self, text):
        start = self.text.index(text)
        return self.range(start, start + len(text))

    def place(self, text):
        """The argument of a command about that text."""
        where = self.range_of(text)
        start, end = ({"line": p.line, "character": p.character} for p in (where.start, where.end))
        return {"uri": self.uri, "range": {"start": start, "end": end}}

    def replace(self, start, end, text):
        self.unreported.append(
            types.TextDocumentContentChangePartial(range=self.range(start, end), text=text)
        )
        self.text = self.text[:start] + text + self.text[end:]
        self.version += 1

    def apply(self, edits):
        """One `applyEdit` is one step of the history."""
        self.history.append(self.text)
        spans = [
            (self.offset(edit.range.start), self.offset(edit.range.end), edit.new_text) for edit in edits
        ]
        for span in reversed(spans):
            self.replace(*span)
