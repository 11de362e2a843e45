"""The text that a buffer is compared with, to tell new code from old."""

import asyncio
from contextlib import suppress
from pathlib import Path

from lsp_agent.lsp.documents import Document
from lsp_agent.lsp.freshness import BOM
from lsp_agent.system.errors import UserError
from lsp_agent.system.text import decode
from lsp_agent.workspace.contents import Position
from lsp_agent.workspace.git import git, is_ignored, records, repository_root
from lsp_agent.workspace.head import Heads
from lsp_agent.workspace.repository import Blob, Repository


class Baseline:
    """The file at `HEAD`. Where git does not know, the buffer as it was opened."""

    def __init__(self, document: Document, heads: Heads) -> None:
        self._path, self._heads = document.path, heads
        self._opened = document.text.removeprefix(BOM)
        self._known: tuple[Position, str] | None = None

    async def text(self) -> str:
        top = repository_root(self._path)
        if top is None or self._path.is_relative_to(top / ".git"):
            return self._opened
        head = await self._heads.of(self._path)
        if self._known is None or self._known[0] != head:
            text = None
            with suppress(UserError):
                text = await _committed(top, head.id, self._path)
            self._known = head, self._opened if text is None else text
        return self._known[1]


async def _committed(top: Path, commit: str, path: Path) -> str | None:
    """Empty for a new file. None for one that git ignores, or whose text it cannot give."""
    name = path.relative_to(top).as_posix()
    blob = await _blob(top, commit, name) if commit else None
    if blob is None and await asyncio.to_thread(is_ignored, path):
        return None
    if blob is None and commit and (former := await _former_name(top, commit, name)):
        name, blob = former, await _blob(top, commit, former)
    if blob is None:
        return ""
    # Opening a file must not run a filter that the repository's own configuration names.
    data = (await Repository(top, top, is_inner=True).contents([(name, blob)])).get((name, blob))
    text = None if data is None else (await asyncio.to_thread(decode, data)).text
    return None if text is None or "\0" in text else text


async def _blob(top: Path, commit: str, name: str) -> Blob | None:
    listed = await git(top, ["--literal-pathspecs", "ls-tree", "-z", commit, "--", name])
    mode, kind, id = listed.partition(b"\t")[0].decode().split() or ("", "", "")
    return Blob(int(mode, 8), id) if kind == "blob" else None


async def _former_name(top: Path, commit: str, name: str) -> str | None:
    """After `git mv`."""
    arguments = ["diff-index", "--cached", "-z", "-M", "--diff-filter=R", "--name-status", commit, "--"]
    parts = records(await git(top, arguments))
    return next((old for _, old, new in zip(parts, parts, parts, strict=True) if new == name), None)
