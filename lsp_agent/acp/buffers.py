"""Tells unsaved typing from a stale buffer. The protocol gives a buffer's text, but not its state."""

from dataclasses import dataclass
from typing import Literal

from lsp_agent.system.text import Decoded
from lsp_agent.workspace.diff import merge
from lsp_agent.workspace.edits import flatten

# - clean: the buffer has the file's text.
# - unsaved: it has the file's text, and the user's typing.
# - stale: it has an earlier text of the file, and no typing.
# - conflict: it may have typing, and may lack a change that the file has.
State = Literal["clean", "unsaved", "stale", "conflict"]


@dataclass(frozen=True)
class Buffer:
    state: State
    text: str  # With LF.
    base: str | None  # The file's latest text that the buffer is known to be based on, with LF.


def judged(text: str, file: Decoded, earlier: Buffer | None, by_command: bool) -> Buffer:
    """`by_command` says that the file was last written while one of the agent's commands may have run."""
    text, disk = flatten(text.removeprefix("\ufeff")), flatten(file.text)
    base = earlier.base if earlier else None
    if text == disk or (not file.encoding.startswith("utf") and _ascii(text) == _ascii(disk)):
        return Buffer("clean", text, disk)
    if text == base:
        return Buffer("stale", text, base)
    has_disk = not by_command if base is None else merge(base, text, disk) == text
    return Buffer("unsaved", text, disk) if has_disk else Buffer("conflict", text, base)


def survives_editor(file: Decoded) -> bool:
    """Whether saving its buffer keeps its bytes: UTF-8 with no BOM, and one kind of line end."""
    crlf = file.text.count("\r\n")
    has_one_end = file.text.count("\r") == crlf and crlf in (0, file.text.count("\n"))
    return has_one_end and file.data == file.text.encode(errors="replace")


def _ascii(text: str) -> bytes:
    """The editor may guess another encoding than we do."""
    return text.encode("ascii", "ignore")
