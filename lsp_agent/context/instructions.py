"""Keeps the window's instruction files in step with the disk and with the files in hand."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from lsp_agent.context.items import Item
from lsp_agent.context.window import Window
from lsp_agent.instructions.loader import InstructionFile, Instructions, Loaded
from lsp_agent.log.entries import Instruction

_WATCHED = (
    20  # A file created beside one of the last so many touched is noticed at once, not on the next touch.
)


class InstructionTracker:
    def __init__(self, window: Window, instructions: Instructions, approved: set[Path]) -> None:
        self._window = window
        self._instructions = instructions
        self._approved = approved
        self._touched: dict[Path, None] = {}

    def touch(self, paths: Iterable[Path]) -> None:
        """Their instructions go with the next request."""
        for path in paths:
            self._touched.pop(path, None)
            self._touched[path] = None

    @property
    def touched(self) -> list[Path]:
        return list(self._touched)

    def forget_touches(self, keep: int = 0) -> None:
        self._touched = dict.fromkeys(list(self._touched)[-keep:] if keep else [])

    def in_force(self) -> dict[str, Instruction]:
        return {
            key: item.entry
            for key, item in self._window.told.items()
            if isinstance(item.entry, Instruction) and item.entry.change != "removed" and item.form == "whole"
        }

    def load(self, also: Iterable[Path] = ()) -> Loaded:
        """What the next request should carry, were it also about these files."""
        return self._instructions.load(
            dict.fromkeys([*self._triggers(), *self._touched, *also]), self._approved
        )

    def _triggers(self) -> list[Path]:
        return [Path(told.trigger) for told in self.in_force().values() if told.trigger]

    def _wanted(self, files: Sequence[InstructionFile]) -> dict[str, InstructionFile]:
        dropped = self._window.dropped_keys()
        return {str(file.path): file for file in files if str(file.path) not in dropped}

    def updates(self, loaded: Loaded) -> list[Instruction]:
        """The entries that would bring the window up to date."""
        told, wanted = self.in_force(), self._wanted(loaded.files)
        entries = [
            _entry(file, changed=path in told)
            for path, file in wanted.items()
            if path not in told or not self._window.told[path].says(file.text)
        ]
        gone = [old for path, old in told.items() if path not in wanted]
        return entries + [Instruction("", old.path, old.reason, old.kind, change="removed") for old in gone]

    def sent(self) -> None:
        self.forget_touches(keep=_WATCHED)

    def unseen(self, paths: Sequence[Path]) -> list[Path]:
        """The instruction files that govern these paths, and that the model has yet to see."""
        told = self.in_force()
        files = self._wanted(self._instructions.load(paths, self._approved).files)
        return [file.path for path, file in files.items() if file.kind != "memory" and path not in told]

    def afresh(self, edited: Sequence[Path], room: int) -> tuple[list[Item], list[str]]:
        """The instructions for a compacted window, and the paths of those that found no room in it."""
        known = self._wanted(self.load().files)
        unseen = [getattr(item.entry, "trigger", None) for item in self._window.unseen_instructions()]
        due = [Path(trigger) for trigger in unseen if trigger]
        chosen = self._wanted(self._instructions.load(due, self._approved).files)
        # A file's instructions come or go together, or the next step would load the rest again.
        for path in dict.fromkeys([*edited, *reversed(self._touched), *reversed(self._triggers())]):
            files = self._wanted(self._instructions.load([path], self._approved).files)
            extra = {name: file for name, file in files.items() if name not in chosen}
            cost = self._window.tokens(Item(0, _entry(file)) for file in extra.values())
            if extra.keys() <= known.keys() and cost <= room:
                chosen |= extra
                room -= cost
        items = [Item(0, _entry(chosen[path])) for path in known if path in chosen]
        return items, [path for path in known if path not in chosen]


def _entry(file: InstructionFile, changed: bool = False) -> Instruction:
    trigger = str(file.trigger) if file.trigger else None
    return Instruction(
        file.text, str(file.path), file.reason, file.kind, trigger, "changed" if changed else "new"
    )
