"""Which is the truth for a file, its buffer or the disk. Editors do not say whether a buffer is saved."""

import time
from collections import deque
from enum import Enum, auto
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import read_bytes, stamp
from lsp_agent.system.text import decode
from lsp_agent.workspace.disk import TEXT_LIMIT

BOM = "\ufeff"
AT_ONCE = 1.0  # Seconds.


class State(Enum):
    CLEAN = auto()
    STALE = auto()  # Clean, and the disk has moved on.
    UNSAVED = auto()


def essence(text: str) -> str:
    """A text less what editors change as they load it: the BOM, the kind of line end, the last one."""
    return text.removeprefix(BOM).replace("\r\n", "\n").removesuffix("\n")


class Freshness:
    """Remembers the last text on which a buffer and its file agreed."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._buffer = essence(text)
        self._recent = deque([hash(self._buffer)], maxlen=64)
        self._disk: str | None = None
        self._whole_disk: str | None = None
        self._legacy = False
        self.crlf_on_disk = False
        self._read()
        self._accept_editors_decoding()
        # Text that differs from the start is unsaved work, as after a restart of the server.
        self._agreed = self._disk or ""
        self._basis: str | None = self._whole_disk  # The file that the buffer's changes build on.
        self._reloaded: tuple[float, str | None] | None = None  # When, and the basis until then.

    def state(self) -> State:
        if just_written := stamp(self._path) != self._stamp:
            self._read()
        if self._buffer != self._disk:
            return State.STALE if self._buffer == self._agreed else State.UNSAVED
        if self._agreed != self._buffer and not just_written:  # Reloaded. A save keeps its basis until told.
            self._reloaded = time.monotonic(), self._basis
            self._basis = self._whole_disk
        self._agreed = self._buffer
        return State.CLEAN

    def changed(self, text: str) -> None:
        self._buffer = essence(text)
        self._recent.append(hash(self._buffer))
        self.state()

    def saved(self) -> str | None:
        """Note a save. Returns the file's text that the saved changes were made to."""
        self._read()
        self._accept_editors_decoding()
        # Saving takes time: the user may have typed on, or a program may have rewritten the file since.
        typed_on = self._disk is not None and hash(self._disk) in self._recent
        self._agreed = self._disk if typed_on and self._disk is not None else self._buffer
        basis, self._basis = self._basis, self._whole_disk
        # Typing that is saved at once is on disk before we hear of it, and so looks like a reload.
        if self._reloaded and basis == self._whole_disk and time.monotonic() - self._reloaded[0] < AT_ONCE:
            basis = self._reloaded[1]
        self._reloaded = None
        return basis

    def give_way(self) -> None:
        """The buffer's text was moved or deleted with its file, so it is no longer the truth."""
        self._agreed = self._buffer

    def _read(self) -> None:
        self._stamp = stamp(self._path)
        try:
            found = decode(read_bytes(self._path, TEXT_LIMIT))
        except FileNotFoundError:
            self._disk = self._whole_disk = None
        except UserError:
            self._disk = self._buffer if self._disk is None else self._disk
        else:
            self._disk, self._whole_disk = essence(found.text), found.text
            self._legacy = found.encoding != "utf-8"
            self.crlf_on_disk = 0 < found.text.count("\r\n") == found.text.count("\n")

    def _accept_editors_decoding(self) -> None:
        """An editor may read a legacy encoding as another one. That is no change to the file."""
        if self._legacy and self._disk is not None:
            ours, theirs = (text.encode("ascii", "ignore") for text in (self._disk, self._buffer))
            if ours == theirs:
                self._disk = self._buffer
