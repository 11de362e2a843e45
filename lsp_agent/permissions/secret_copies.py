"""Remembers where the agent copied or moved a secret to, so that a harmless name does not free it."""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, stamp
from lsp_agent.system.folders import data_folder


class SecretCopies:
    """One list for all projects, since a copy may lie in another. Each line is `[copy, source]`."""

    def __init__(self) -> None:
        self._file = data_folder() / "secret-copies.jsonl"
        self._loaded: tuple[Hashable, Mapping[str, str]] = None, {}

    def current(self) -> Mapping[str, str]:
        """The source of each copy. Paths are real, with forward slashes."""
        if (now := stamp(self._file)) != self._loaded[0]:
            copies = {}
            for line in self._file.read_bytes().splitlines() if now else ():
                with suppress(ValueError, TypeError):  # A line that a crash cut short.
                    copy, source = json.loads(line)
                    copies[str(copy)] = str(source)
            self._loaded = now, copies
        return self._loaded[1]

    def note(self, pairs: Iterable[tuple[Path, Path]], readable: Callable[[Path], bool]) -> None:
        """Takes each source and target, before the copy is made. Keeps those that would free a secret."""
        lines = "".join(
            "\n" + json.dumps([real(target).as_posix(), source.as_posix()])
            for source, target in pairs
            if not readable(source) and readable(target)
        )
        if not lines:
            return
        try:
            with self._file.open("a", encoding="ascii") as file:
                file.write(lines)
        except OSError as error:
            raise UserError(
                f"This would copy a secret, and the copy cannot be noted in {self._file}: {error.strerror}."
            ) from error
