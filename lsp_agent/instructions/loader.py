"""The instruction files that apply to a project and to some of its paths. Never walks the repository."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.instructions.looks import Kept, Looks
from lsp_agent.instructions.memory import Memory
from lsp_agent.instructions.page import Page
from lsp_agent.instructions.shelf import Shelf
from lsp_agent.instructions.walk import InstructionFile, Skipped, Walk
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError

__all__ = ["InstructionFile", "Instructions", "Loaded", "Skipped", "compact_instructions"]

_COMPACT_TITLE = re.compile(r"[\W_]*compact(?:ion)?\s+instructions", re.IGNORECASE)


@dataclass(frozen=True)
class Loaded:
    files: list[InstructionFile]
    skipped: list[Skipped]


class Instructions:
    def __init__(
        self,
        source: SettingsSource,
        readable: Callable[[Path], bool],
        readable_by_own_rules: Callable[[Path], bool] | None = None,
    ) -> None:
        """`readable_by_own_rules` leaves out the project's rules, which must not hide the user's files."""
        self._own_readable = readable_by_own_rules or readable
        self.source = source
        self.readable = readable
        self.shelf = Shelf()
        self.memory = Memory(source, readable)
        self._base: Kept[Walk] = Kept()

    def load(self, paths: Iterable[Path] = (), approved: Collection[Path] = ()) -> Loaded:
        """The base files and the memory index, then what the paths add: each file once, in order."""
        with self.source.steady():
            given = self.source.revision(), frozenset(approved)
            walk = self._base.get(given, lambda looks: self._walk(looks, given[1])).copy()
            walk.files[:0] = [
                InstructionFile(origin.path or Path(origin.label), text, "managed by your organisation")
                for origin, text in self.source.current().managed_instructions[:1]
            ]
            memory_skipped = self._add_memory(walk.files)
            for path in dict.fromkeys(paths):
                walk.toward(path)
        skipped: dict[tuple[Path, str], Skipped] = {}
        for skip in walk.skipped + memory_skipped:
            if skip.cause != "cycle":  # Every file of a cycle does load.
                skipped.setdefault((skip.path, skip.reason), skip)
        return Loaded(walk.files, list(skipped.values()))

    def walk(self, buffers: Mapping[Path, str] | None = None) -> Walk:
        """A pass that has taken in the base files."""
        return self._walk(Looks(), (), buffers)

    def _walk(
        self, looks: Looks, approved: Collection[Path], buffers: Mapping[Path, str] | None = None
    ) -> Walk:
        walk = Walk(self.source, self.readable, self.shelf, looks, approved, buffers, self._own_readable)
        walk.base()
        return walk

    def _add_memory(self, files: list[InstructionFile]) -> list[Skipped]:
        if self.source.current().auto_memory == "off":
            return []
        try:
            index = self.memory.index()
        except UserError as error:
            return [Skipped(self.memory.index_path, str(error))]
        if index.text:
            files.append(InstructionFile(index.path, index.text, "memory index", "memory"))
        return [Skipped(index.path, index.overflow, cause="cut")] if index.overflow else []


def compact_instructions(files: Iterable[InstructionFile]) -> str:
    """What the files say under a heading "Compact instructions"."""
    pages = (Page(file.text) for file in files if "compact" in file.text.lower())
    return "\n\n".join(section for page in pages if (section := page.section(_COMPACT_TITLE)))
