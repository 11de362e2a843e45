"""Finds a project's transcripts. A list reads only the start and the end of each."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path

from lsp_agent.context.items import first_line
from lsp_agent.instructions.memory_folder import MAX_SLUG, slug
from lsp_agent.log.store import Listing, as_stored
from lsp_agent.session.imported.rows import command_in, get, is_linked, parsed, rows, typed_words
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import open_regular, real
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.json import Json
from lsp_agent.workspace.git import main_checkout, repository_root

_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEAD_ROWS = 500
_TAIL = 64 << 10  # Bytes. Claude Code repeats the title to keep it near the end.
_TITLES = ("customTitle", "aiTitle", "summary")  # The strongest first.


@dataclass(frozen=True)
class Transcript(Listing):
    is_transcript = True
    path: Path
    folder: Path  # Where Claude Code worked.


def transcripts(root: Path) -> list[Transcript]:
    """Those from the project, its subfolders and Claude Code's worktrees in it. The latest first."""
    own = slug(str(root))[:MAX_SLUG]
    named = os.environ.get("CLAUDE_CONFIG_DIR") and os.environ.get("CLAUDE_CODE_PROJECT_DIR_NAME")
    is_here = cache(lambda folder: _is_part_of(real(folder), root))
    found = (
        transcript_at(path)
        for folder in _children(claude_folder() / "projects")
        if folder.name.startswith(own) or folder.name == named
        for path in _children(folder)
    )
    latest = {each.id: each for each in sorted(filter(None, found), key=lambda each: each.updated)}
    return sorted((each for each in latest.values() if is_here(each.folder)), key=lambda each: -each.updated)


def from_elsewhere(conversation: str, root: Path) -> Transcript | None:
    """By its whole id: one from another worktree of the repository, or from before the project was moved."""
    folders = _children(claude_folder() / "projects") if _ID.fullmatch(conversation) else ()
    found = filter(None, (transcript_at(folder / f"{conversation}.jsonl") for folder in folders))
    if not (latest := max(found, key=lambda each: each.updated, default=None)):
        return None
    repository = main_checkout(root)
    if os.path.isdir(latest.folder) and not (repository and repository == main_checkout(real(latest.folder))):  # noqa: PTH112
        # Its files are guarded by that project's rules.
        raise UserError(f"That conversation belongs to {latest.folder}. Resume it there.")
    return latest


def has_grown(path: Path, size: int) -> bool:
    """Whether messages follow that place. Opening a conversation in Claude Code adds only bookkeeping."""
    with suppress(UserError, OSError), open_regular(path) as file:
        return any(is_linked(row) and row["type"] in ("user", "assistant") for _, _, row in rows(file, size))
    return False


def _is_part_of(folder: Path, root: Path) -> bool:
    if folder == root or folder.is_relative_to(root / ".claude" / "worktrees"):
        return True
    top = repository_root(root)
    return bool(top) and folder.is_relative_to(root) and repository_root(folder) == top


def _children(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []


def transcript_at(path: Path) -> Transcript | None:
    if path.suffix == ".jsonl" and _ID.fullmatch(path.stem):
        with suppress(UserError, OSError):
            status = path.stat()
            return _described(path, status.st_size, status.st_mtime)
    return None


@lru_cache(maxsize=10_000)
def _described(path: Path, size: int, updated: float) -> Transcript | None:
    """None if nothing was said in it."""
    titles: dict[str, str] = {}
    folder = opening = command = ""
    has_reply = False
    with open_regular(path) as file:
        for _, _, row in islice(rows(file), _HEAD_ROWS):
            titles |= _titles(row)
            if is_linked(row):
                folder, command = folder or get(str, row, "cwd"), command_in(row) or command
                words = "" if command_in(row) else typed_words(row)
                has_reply |= row["type"] == "assistant"
                if opening := words or (command if row["type"] == "assistant" else ""):
                    break
        file.seek(max(0, size - _TAIL))
        tail = file.read(_TAIL)
    for key in _TITLES:
        titles |= _titles(_last_with(key, tail))
    if folder and slug(folder) != path.parent.name:  # Claude Code moves the file when the folder changes.
        moved = get(str, _last_with("cwd", tail), "cwd")
        folder = moved if slug(moved) == path.parent.name else folder
    if not ((opening or has_reply) and folder) or "\0" in folder:
        return None
    title = next((titles[key] for key in _TITLES if key in titles), "")
    name = first_line(title, 100) or first_line(opening, 48) or "Untitled"
    return Transcript(path.stem, as_stored(name), updated, path, Path(folder))


def _titles(row: Json) -> dict[str, str]:
    is_title = row.get("type") in ("custom-title", "ai-title", "summary")
    return {key: row[key] for key in _TITLES if is_title and get(str, row, key).strip()}


def _last_with(key: str, tail: bytes) -> Json:
    end = len(tail)
    while (at := tail.rfind(f'"{key}"'.encode(), 0, end)) >= 0:
        end = tail.rfind(b"\n", 0, at) + 1
        if key in (row := parsed(tail[end:].partition(b"\n")[0])):
            return row
    return {}
