"""Go to definition in the chat: from a file's name to that file, at the line that follows a colon."""

import os
import re
from pathlib import Path

from lsprotocol import types

from lsp_agent.lsp.documents import Document, Documents
from lsp_agent.system.paths import joined

PLACE = re.compile(r"""(?P<name>[^\s`'"()\[\]<>*,:@]*[^\s`'"()\[\]<>*,:@.])(?::(?P<line>\d{1,9}))?""")
LONGEST_LINE = 2000


def linked_place(
    chat: Document, position: types.Position, folder: Path, documents: Documents
) -> types.Location | None:
    """The file that is named nearest to the cursor, on its line."""
    column = chat.offset(position) - chat.offset(types.Position(position.line, 0))
    named = PLACE.finditer(chat.content.line(position.line)[:LONGEST_LINE])
    for found in sorted(named, key=lambda each: max(each.start() - column, column - each.end())):
        if os.path.isfile(path := joined(folder, os.path.expanduser(found["name"]))):  # noqa: PTH111, PTH113
            start = types.Position(max(0, int(found["line"] or 1) - 1), 0)
            return types.Location(documents.uri(path), types.Range(start, start))
    return None
