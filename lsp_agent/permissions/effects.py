"""What a command plainly does with files, whatever the rules are."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.permissions.file_rules import TooMany, walk
from lsp_agent.permissions.read_only import usage_of
from lsp_agent.permissions.shell import parse
from lsp_agent.permissions.words import Word, expand
from lsp_agent.permissions.wrappers import program, unwrapped

_COPIERS = ("cp", "install", "ln", "mv", "rsync")
_ARCHIVERS = ("tar", "zip")
_FAIL_TO_ANSWER = ("diff", "grep", "egrep", "fgrep", "rg", "find", "test", "[")


def only_reads(command: str, root: Path) -> bool:
    script = parse(command)
    if script.doubt or script.outputs:
        return False
    commands = (unwrapped(part.words) for part in script.parts)
    return not any(usage_of(words, root, piped=True).fault for words in commands if words)


def is_lookup(command: str, root: Path) -> bool:
    """Whether its output is an answer even if it fails, as that of `diff` or `cat a missing` is."""
    last = [word.text for part in parse(command).parts[-1:] for word in unwrapped(part.words)]
    names = last[1:2] if last[:1] == ["git"] else last[:1]
    return any(name in _FAIL_TO_ANSWER for name in names) or only_reads(command, root)


@dataclass
class Flow:
    """Where the text of files goes in one command."""

    shown: list[Path] = field(default_factory=list)  # Printed, piped or archived.
    written: list[Path] = field(default_factory=list)  # These may get any of that.
    copied: list[tuple[Path, Path]] = field(default_factory=list)

    @classmethod
    def of(cls, command: str, root: Path) -> "Flow":
        flow, script, folders = cls(), parse(command), [root]
        for part in script.parts:
            with suppress(TooMany):
                words = [match for word in unwrapped(part.words) for match in expand(word, folders[-1])]
                if program(words) == "cd":
                    folders.append(folders[-1] / words[-1].text)
                elif words:
                    flow._add(words, folders[-1], part.piped, redirected=bool(script.outputs))
        flow.shown += [folder / word.text for word in script.inputs for folder in folders]
        flow.written += [folder / word.text for word in script.outputs for folder in folders]
        return flow

    def copies(self) -> Iterator[tuple[Path, Path]]:
        """Each file whose text may end up in another, with that other."""
        yield from self.copied
        yield from ((source, target) for target in self.written for source in self.shown)

    def _add(self, words: list[Word], folder: Path, piped: bool, redirected: bool) -> None:
        if program(words) == "git" and [word.text for word in words[1:2]] == ["mv"]:
            words = words[1:]
        name = program(words)
        operands = [folder / word.text for word in words[1:] if not word.text.startswith("-")]
        if name in _COPIERS and operands:
            target = operands.pop(0 if any(word.text == "-t" for word in words) else -1)
            for source in operands:
                copy = target / source.name if os.path.isdir(target) else target  # noqa: PTH112
                self.copied.append((source, copy))
                self.copied += ((path, copy / path.relative_to(source)) for path in walk(source))
        elif name not in ("source", ".") and (name != "git" or redirected):  # It takes runs of git to tell.
            usage = usage_of(words, folder, piped)
            self.shown += usage.shows
            self.written += usage.changes if name in ("tee", "sort", "uniq") else []
            if name in _ARCHIVERS:
                self.written += [path for path in operands if path.suffix and not os.path.lexists(path)][:1]
            if name in _ARCHIVERS or redirected:
                self.shown += usage.shows_below
