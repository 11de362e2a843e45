"""Finds the paths that the sandbox kept a command from. The kernel does not tell, so its output has to."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lsp_agent.sandbox.access import Blocked, Why
from lsp_agent.sandbox.confinement import View
from lsp_agent.system.files import real, within
from lsp_agent.system.placeholders import is_placeholder

_REFUSED = re.compile(
    r"read-only file ?system|resource busy|operation not permitted|permission denied|is a directory"
    r"|\bE(ROFS|BUSY|PERM|ISDIR)\b",
    re.IGNORECASE,
)
_MISSING = re.compile(
    r"no such file|not found|cannot find|does not exist|nonexistent|\bENOENT\b", re.IGNORECASE
)
_PATH = re.compile(r"""['"‘`]([^'"‘’`\n]{1,1000})['"’`]|([^\s'"‘’`:;,()<>|&=]{1,1000})""")
_SPACED_PATH = re.compile(r"""(?<!\S)/[^:'"‘’`\n ]* [^:'"‘’`\n]*""")
_GIT_STUCK = re.compile(r"(error|warning): unable to (unlink|create file)")
_NOT_EMPTY = re.compile(r"(not|n't) (an )?empty|non-empty|files that could conflict", re.IGNORECASE)
_CHANGES_FOLDER = re.compile(r"\b(cd|pushd) ")
_LINES, _WORDS, _LINE_CHARS = 20, 200, 2000
_TAIL_CHARS = 100_000


def blocked_paths(command: str, output: str, view: View, root: Path) -> Iterator[Blocked]:
    lines = [line[:_LINE_CHARS] for line in output[-_TAIL_CHARS:].splitlines()]
    for line in [line for line in lines if _REFUSED.search(line)][-_LINES:]:
        # The last path is the target of a copy or a move. The program's own name comes first.
        for path in reversed(list(_paths(_REFUSED.sub("", line.partition(": ")[2] or line), root))):
            if "is a directory" in line.lower():
                if path in view.reserved and _is_or_was_placeholder(path):
                    yield Blocked(path, "placeholder")
                continue
            if (why := _restriction(path, view)) and (os.path.lexists(path) or os.path.isdir(path.parent)):
                yield Blocked(path, "not replaced" if _GIT_STUCK.search(line) else why)
                break
    if view.writable and any(map(_NOT_EMPTY.search, lines)) and _holds_only_placeholders(root):
        yield from (Blocked(path, "placeholder") for path in view.reserved if path.parent == root)
    missing = [line for line in lines if _MISSING.search(line)][-_LINES:]
    for path in (path for line in missing for path in _paths(line, root)):
        if _restriction(path, view) == "private" and _is_real(path, view):
            yield Blocked(path, "private")
    if _CHANGES_FOLDER.search(command):  # Where `..` leads is then not known.
        command = re.sub(r"""(?<![\w/.])\.\.(/[^\s'";&|]*)?""", "", command)
    for path in _paths(command, root):  # `test -f` and its like fail without a word.
        if within(path, Path.home()) and os.path.lexists(path) and _restriction(path, view) == "private":
            yield Blocked(path, "private")


def _is_or_was_placeholder(path: Path) -> bool:
    """Placeholders are being removed while this runs."""
    return is_placeholder(path) or not os.path.lexists(path)


def _holds_only_placeholders(root: Path) -> bool:
    with suppress(OSError):
        return all(map(_is_or_was_placeholder, root.iterdir()))
    return False


def _is_real(path: Path, view: View) -> bool:
    """Whether it, or else its folder, would be found outside the sandbox."""
    found = path if os.path.lexists(path) else path.parent
    return os.path.lexists(found) and found not in (*view.temporary, *view.private)


def _paths(text: str, root: Path) -> Iterator[Path]:
    def quoted(found: re.Match[str]) -> str:
        """Many programs print a path with spaces in it bare."""
        is_one = os.path.lexists(found[0]) or (" " in str(root) and found[0].startswith(f"{root}/"))
        return f"'{found[0]}'" if is_one else found[0]

    text = _SPACED_PATH.sub(quoted, text.replace("\0", ""))
    for found in islice(_PATH.finditer(text), _WORDS):
        word = re.sub(r"^\$HOME\b|^\$\{HOME\}", "~", found[1] or found[2])
        path = root / os.path.expanduser(word)
        if found[1] or re.search(r"/|\.\w|^~", word) or os.path.lexists(path) or text.strip(" :") == word:
            written = Path(os.path.normpath(path))
            if not within(written, Path("/proc")):  # Ours is not the sandbox's.
                yield from dict.fromkeys([written, real(written)])


def _restriction(path: Path, view: View) -> Why | None:
    kinds: list[tuple[Why | None, list[Path]]] = [
        ("private", [*view.private]),
        ("read-only", [*view.visible]),
        (None, [*view.caches, *view.lasting, *view.writable]),
        ("protected", [*view.protected, *view.reserved, *view.copies]),
        ("hidden", [*view.hidden]),
    ]
    found = [
        (len(folder.parts), rank, why)
        for rank, (why, folders) in enumerate(kinds)
        for folder in folders
        if within(path, folder)
    ]
    return max(found)[2] if found else "read-only"
