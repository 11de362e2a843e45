"""The agent's `Workspace` in a client that serves its buffers. Existence and encoding come from the disk."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Protocol

from lsp_agent.acp.buffers import Buffer, judged, survives_editor
from lsp_agent.api.files import TextChange
from lsp_agent.permissions.secret_copies import SecretCopies
from lsp_agent.storage import overwritten
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown, stamp, write_atomic
from lsp_agent.system.folders import project_folder
from lsp_agent.system.text import Decoded, digest
from lsp_agent.workspace.disk import DiskWorkspace, failing_to, read_decoded
from lsp_agent.workspace.edits import flatten, keep_line_ends

MOST_FETCHED = 200  # The editor opens each file that it is asked about.
_MOST_KNOWN = 500
_RELOAD_SECONDS = 1.5  # The editor may take this long to notice that a file has changed.
_TRIES = 10
_CLOCK_SLACK = 0.05  # A file's times come from a coarser clock.


class Editor(Protocol):
    """The client, as the session that is at work sees it."""

    async def read_buffer(self, path: Path) -> str | None:
        """None if the client does not serve that file."""

    async def write_buffer(self, path: Path, text: str) -> None:
        """The client applies the difference from the text last read, and saves the buffer."""

    def changed(self, change: TextChange) -> None: ...

    def tell(self, text: str) -> None: ...


class ClientWorkspace(DiskWorkspace):
    """Only buffers with unsaved typing count as buffers, so a revert of any other file writes exact bytes."""

    def __init__(self, root: Path, editor: Callable[[], Editor], serves_buffers: bool) -> None:
        super().__init__(root)
        self._editor = editor
        self._serves_buffers = serves_buffers
        self._known: dict[Path, Buffer] = {}
        self._unsaved: dict[Path, tuple[str, Hashable]] = {}  # The text, and the file's stamp at the time.
        self._commands: dict[float, float] = {}  # From when to when commands may have run.
        self._prompted = time.time()
        self._writing = asyncio.Lock()

    def at(self, root: Path) -> "ClientWorkspace":
        """A worktree is not part of the client's project."""
        return ClientWorkspace(root, self._editor, serves_buffers=False)

    async def begin_prompt(self, attached: Iterable[Path]) -> None:
        self._prompted = time.time()
        await self.fetch([*self._unsaved, *attached])

    def buffer(self, path: Path) -> str | None:
        text, then = self._unsaved.get(real(path), (None, None)) if self._unsaved else (None, None)
        return text if then and then == stamp(path) else None

    def buffers(self) -> Mapping[Path, str]:
        return {path: text for path in list(self._unsaved) if (text := self.buffer(path)) is not None}

    def unsaved(self) -> Mapping[Path, str]:
        return self.buffers()

    async def fetch(self, paths: Iterable[Path]) -> None:
        if self._serves_buffers:
            files = dict.fromkeys(map(real, islice(filter(os.path.isfile, paths), MOST_FETCHED)))
            # A read between an edit's read and its write would make that write undo newer typing.
            async with self._writing:
                await asyncio.gather(*map(self._look, files))

    async def read(self, path: Path) -> str | None:
        text = self.buffer(path)
        return await super().read(path) if text is None else text

    async def change(self, path: Path, transform: Callable[[str | None], str]) -> TextChange:
        async with self._writing:
            change = await self._in_editor(real(path), transform) if self._serves_buffers else None
            change = change or await super().change(path, transform)
        self._editor().changed(change)
        return change

    async def move(self, source: Path, target: Path) -> None:
        await self.fetch([source])
        if self.buffer(source) is not None:
            raise UserError(f"{self._name(source)} has unsaved changes. Ask the user to save it first.")
        await super().move(source, target)

    async def save(self, paths: Sequence[Path]) -> None:
        for path in paths:
            with suppress(UserError):  # `unsaved` tells what is left.
                async with self._writing:
                    found = await self._look(path)
                    if found and found[1].state == "unsaved" and survives_editor(found[0]):
                        await self._write(path, found[0], self._unsaved[path][0], over_typing=True)

    async def refresh(self, first: Callable[[], Awaitable[None]] | None = None) -> None:
        """The editor reloads its buffers by itself."""
        self._commands[self._prompted] = time.time()
        await self.fetch(list(self._unsaved))

    async def _look(self, path: Path) -> tuple[Decoded, Buffer] | None:
        """None for what is no text file, or not the client's. A client calls a missing file empty."""
        for _ in range(_TRIES):
            then = stamp(path)
            try:
                file = await asyncio.to_thread(read_decoded, path)
                written = path.stat().st_ctime
            except (UserError, OSError):
                file = None
            if file is None or (text := await self._editor().read_buffer(path)) is None:
                self._unsaved.pop(path, None)
                return None
            by_command = any(start - _CLOCK_SLACK <= written <= end for start, end in self._commands.items())
            earlier = self._known.get(path)
            buffer = await asyncio.to_thread(judged, text, file, earlier, by_command)
            if stamp(path) != then:
                buffer = Buffer("conflict", buffer.text, earlier.base if earlier else None)
            elif buffer.state != "conflict" or time.time() - written > _RELOAD_SECONDS:
                break
            await asyncio.sleep(_RELOAD_SECONDS / _TRIES)
        assert file
        self._remember(path, file, buffer, then)
        return file, buffer

    def _remember(self, path: Path, file: Decoded, buffer: Buffer, then: Hashable) -> None:
        self._known.pop(path, None)
        self._known[path] = buffer
        if len(self._known) > _MOST_KNOWN:
            del self._known[next(iter(self._known))]
        if buffer.state == "unsaved":
            self._unsaved[path] = keep_line_ends(file.text, buffer.text), then
        else:
            self._unsaved.pop(path, None)

    async def _in_editor(self, path: Path, transform: Callable[[str | None], str]) -> TextChange | None:
        """So that the editor's undo and review have it. None if it has to be made on disk."""
        if not os.path.lexists(path):
            return await self._create(path, transform)
        if not (found := await self._look(path)):
            return None
        file, buffer = found
        fits = survives_editor(file) and os.access(path, os.W_OK)
        if buffer.state == "stale" or (buffer.state == "clean" and not fits):
            return None
        if buffer.state == "conflict":
            raise UserError(
                f"{self._name(path)} has changed on disk, and the editor holds another version of it. "
                "Ask the user to save or reload it."
            )
        if not fits:
            raise UserError(f"{self._name(path)} has unsaved changes. Ask the user to save it first.")
        has_typing, then = buffer.state == "unsaved", stamp(path)
        before = self._unsaved[path][0] if has_typing else file.text
        after = await asyncio.to_thread(transform, before)
        if after == before:
            return TextChange(path, before, after)
        if stamp(path) != then:
            raise UserError(f"{self._name(path)} changed meanwhile. Read it again.")
        saved = await self._write(path, file, after, has_typing)
        if has_typing:
            text = f"The editor saved your unsaved changes in {self._name(path)} with this edit."
            if not set(file.text.splitlines()) <= set(before.splitlines()):  # As after a `git pull`.
                copy = self._name(self._copy_of(path, file))
                text += f" The file on disk had lines that your version lacks. It is kept as {copy}"
            self._editor().tell(text)
        return TextChange(path, before, saved)

    async def _create(self, path: Path, transform: Callable[[str | None], str]) -> TextChange | None:
        # Any text is the user's, in a buffer that has no file yet.
        if await self._editor().read_buffer(path) != "":
            return None
        if not (text := await asyncio.to_thread(transform, None)) or os.path.lexists(path):
            return None
        with failing_to(f"make the folder {path.parent}"):
            path.parent.mkdir(parents=True, exist_ok=True)
        return TextChange(path, None, await self._write(path, None, text, over_typing=False))

    async def _write(self, path: Path, file: Decoded | None, text: str, over_typing: bool) -> str:
        """Returns the file's text afterwards. The editor may have formatted it."""
        (file or Decoded("", "utf-8", b"", b"")).encode(text)  # Refuses what is no valid text.
        if file and over_typing:  # Another program may have written it after the typing began.
            copy = self._copy_of(path, file)
            SecretCopies().note([(path, copy)], readable=lambda each: each == copy)  # It may be a secret.
            await asyncio.to_thread(write_atomic, copy, file.data, private=True)
        try:
            await self._editor().write_buffer(path, flatten(text))
        except UserError:  # If only its answer was lost, the change must be recorded.
            if flatten(await super().read(path) or "") != flatten(text):
                raise
        self._unsaved.pop(path, None)
        if (saved := await super().read(path)) is None:
            raise UserError(f"The editor did not save {self._name(path)}.")
        self._known[path] = Buffer("clean", flatten(saved), flatten(saved))
        if saved == text:
            return saved
        return (await super().change(path, lambda now: keep_line_ends(text, now or ""))).after or ""

    def _copy_of(self, path: Path, file: Decoded) -> Path:
        name = f"{digest(file.text)[:12]}-{path.name[-100:]}"
        return project_folder(self.root) / overwritten.FOLDER / name

    def _name(self, path: Path) -> str:
        return shown(path, self.root)
