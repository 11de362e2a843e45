"""The checks that a working tree's files define."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.checks.check import FOLDER, Check
from lsp_agent.checks.matcher import Matcher
from lsp_agent.checks.parsing import BadCheck, parse_check
from lsp_agent.checks.validation import validate
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.files import stamp
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.text import read_text


@dataclass(frozen=True)
class Fault:
    """Why a file's check is not in force."""

    path: Path
    line: int  # From 0.
    message: str


@dataclass(frozen=True)
class Loaded:
    checks: Sequence[Check] = ()
    faults: Sequence[Fault] = ()


class CheckFiles:
    def __init__(self, settings: SettingsSource, readable: Callable[[Path], bool]) -> None:
        self._settings = settings
        self._root = settings.root
        self._stamps: object = None
        self.matcher = Matcher()
        self.latest = Loaded()

    def look_around(self) -> None:
        """Begins a search of the subfolders, which the next `load` waits for."""

    async def load(self, paths: Iterable[Path] = ()) -> Loaded:
        """All the checks, as they are on disk now. Those for `paths` need no search to be found."""
        files = [
            f for folder in (self._root / FOLDER, claude_folder() / "checks") for f in folder.glob("*.yml")
        ]
        if (stamps := [(file, stamp(file)) for file in files]) != self._stamps:
            found = [await self.check_in(file, read_text(file, 100_000)) for file in files]
            checks = [each for each in found if isinstance(each, Check)]
            self.latest = Loaded(checks, [each for each in found if isinstance(each, Fault)])
            self._stamps = stamps
        return self.latest

    async def check_in(self, file: Path, text: str) -> Check | Fault:
        """What that file would define with this text."""
        import yaml

        try:
            check = parse_check(yaml.safe_load(text), file.stem, self._root, file)
            await validate(check, self.matcher)
        except BadCheck as error:
            return Fault(file, 0, str(error))
        return check

    def wants(self) -> list[str]:
        """The lines that the project's required commands add to the question on trust."""
        return [line for check in self.latest.checks if (line := self._trust_line(check))]

    def waits_for_trust(self, check: Check) -> bool:
        return bool(line := self._trust_line(check)) and not self._settings.granted(line)

    async def close(self) -> None:
        self.matcher.close()

    def _trust_line(self, check: Check) -> str:
        if check.kind != "require_success" or not check.file or check.file.is_relative_to(claude_folder()):
            return ""
        return f"Run before a turn ends, for the check {check.name}: {check.value}"
