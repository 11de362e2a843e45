"""Has git ignore a personal file."""

from pathlib import Path

from lsp_agent.instructions.shelf import MAX_BYTES
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import read_bytes, write_atomic


def ignore(path: Path) -> Path:
    """Add its name to the `.gitignore` beside it. Git reads that file as bytes, so we keep its bytes."""
    listing = path.with_name(".gitignore")
    if listing.is_symlink():
        raise UserError(f"{listing} is a link, which git does not follow. Replace it with a file first.")
    old = read_bytes(listing, MAX_BYTES) if listing.exists() else b""
    name, ending = path.name.encode(), b"\r\n" if b"\r\n" in old else b"\n"
    if name not in old.splitlines():
        write_atomic(listing, old + (ending if old and not old.endswith(b"\n") else b"") + name + ending)
    return listing
