"""The checks that a working tree's files define."""

import asyncio
import os
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from lsp_agent.checks import hookify
from lsp_agent.checks.check import FOLDER, KINDS, Check
from lsp_agent.checks.discovery import Subfolders
from lsp_agent.checks.matcher import Matcher
from lsp_agent.checks.parsing import BadCheck, parse_check
from lsp_agent.checks.validation import validate
from lsp_agent.checks.yaml_file import BadFile, read_fields
from lsp_agent.settings.inherited import folders_above
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown, within
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.text import read_text

MAX_FILES = 500
MAX_FILE_BYTES = 64 << 10
SUFFIXES = (".yml", ".yaml")

_SET_ASIDE = re.compile(r"^[.#]|^readme\b|(~|\.(bak|orig|old|off|disabled|example|sample|swp|tmp))$", re.I)
_LIKE_A_CHECK = re.compile(rf"""(^|[{{,])[ \t"']*({"|".join(KINDS)})["' ]*[:=]""", re.MULTILINE)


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


@dataclass(frozen=True)
class _Read:
    stamp: Hashable
    check: Check | None  # With a fault, the last good version.
    fault: Fault | None


class CheckFiles:
    """In a worktree the project's files count, and those that only the worktree has."""

    def __init__(
        self,
        settings: SettingsSource,
        readable: Callable[[Path], bool],
        hookify_runs: Callable[[], bool] = lambda: False,
        *,
        shared_only: bool = False,
    ) -> None:
        """`shared_only` leaves out the home folder's checks and hookify's rules, which are personal."""
        self.matcher = Matcher()
        self.latest = Loaded()
        self._settings, self._readable, self._root = settings, readable, settings.root
        self._home = claude_folder() / "checks"
        self._hookify_runs, self._shared_only = hookify_runs, shared_only
        self._subfolders = Subfolders([settings.root, settings.project])
        # Each lists a root and the folders above it.
        self._trees = [
            [os.fspath(folder).rstrip(os.sep) for folder in (root, *folders_above(root))]
            for root in dict.fromkeys([settings.project, settings.root])
        ]
        self._stamps: dict[str, Hashable] = {}
        self._read: dict[str, _Read] = {}
        self._loading = asyncio.Lock()

    def look_around(self) -> None:
        """Begins a search of the subfolders, which the next `load` waits for."""
        self._subfolders.search()

    async def load(self, paths: Iterable[Path] = ()) -> Loaded:
        """All the checks, as they are on disk now. Those for `paths` need no search to be found."""
        self._subfolders.note(paths)
        await self._subfolders.wait()
        async with self._loading:
            if (stamps := self._on_disk()) != self._stamps:
                names = list(stamps)
                for name in names[:MAX_FILES]:
                    if name not in self._read or self._read[name].stamp != stamps[name]:
                        self._read[name] = await self._reread(Path(name), stamps[name], self._read.get(name))
                self._read = {name: self._read[name] for name in names[:MAX_FILES]}
                faults = [each.fault for each in self._read.values() if each.fault]
                if left_out := names[MAX_FILES:]:
                    message = (
                        f"Only {MAX_FILES} check files are read. This is the first of the {len(left_out)} "
                        "that are skipped."
                    )
                    faults.append(Fault(Path(left_out[0]), 0, message))
                checks = self._named_apart([each.check for each in self._read.values() if each.check])
                self.latest, self._stamps = Loaded(checks, faults), stamps
        return self.latest

    async def check_in(self, file: Path, text: str) -> Check | Fault | None:
        """What a check's file, or a hookify rule's, would define with this text."""
        return await (self._rule_in if file.parent.name == ".claude" else self._yaml_in)(file, text)

    def wants(self) -> list[str]:
        """The lines that the project's required commands add to the question on trust."""
        return [line for check in self.latest.checks if (line := self.trust_line(check))]

    def waits_for_trust(self, check: Check) -> bool:
        return bool(line := self.trust_line(check)) and not self._settings.granted(line)

    async def close(self) -> None:
        await self._subfolders.close()
        self.matcher.close()

    def trust_line(self, check: Check) -> str:
        if check.kind != "require_success" or not check.file or check.file.parent == self._home:
            return ""
        place = f" in {self._folder_of(check)}/" if check.base != self._root else ""
        name = shown(Path(check.file.stem), self._root)
        return f"Run{place} before a turn ends, for the check {name}: {check.value}"

    def name_of(self, file: Path) -> str:
        """The same from the project and from each of its worktrees."""
        return shown(file, self._root if within(file, self._root) else self._settings.project)

    def _folder_of(self, check: Check) -> str:
        return shown(Path(os.path.relpath(check.base, self._root)), self._root).replace(os.sep, "/")

    def _on_disk(self) -> dict[str, Hashable]:
        """This runs before every call, so it makes no `Path`."""
        files: dict[tuple[object, str], str] = {}  # By their place in a tree, so that a copy counts once.
        home = os.fspath(self._home)
        for tree in self._trees:
            below = {name: f"{tree[0]}{os.sep}{name}" for name in sorted(self._subfolders.found)}
            for place, folder in (*enumerate(tree), *below.items()):
                claude = f"{folder}{os.sep}.claude"
                for name in _names(claude):
                    if name == "checks" and (checks := f"{claude}{os.sep}checks") != home:
                        if not os.access(checks, os.R_OK):
                            files[place, name] = checks
                        for each in _names(checks):
                            files.setdefault((place, f"checks/{each}"), f"{checks}{os.sep}{each}")
                    elif (
                        isinstance(place, int) and hookify.FILE_NAME.fullmatch(name) and not self._shared_only
                    ):
                        files.setdefault((place, name), f"{claude}{os.sep}{name}")
        # The user's own come first, so that a project cannot push them past the limit.
        own = [f"{home}{os.sep}{name}" for name in _names(home) if not self._shared_only]
        is_doubled = any(name.startswith("hookify.") for _, name in files) and self._hookify_runs()
        return {name: (_stamp(name), is_doubled) for name in (*own, *files.values())}

    def _base_of(self, file: Path) -> Path:
        if file.parent == self._home:
            return self._root
        base = next((up.parent for up in file.parents if up.name == ".claude"), self._root)
        mirror = self._settings.mirror
        return Path(mirror.twin(base.as_posix())) if mirror and mirror.in_checkout(base) else base

    async def _reread(self, file: Path, stamp: Hashable, before: _Read | None) -> _Read:
        found = await self._defined_by(file)
        if not isinstance(found, Fault):
            return _Read(stamp, found, None)
        if good := before.check if before else None:
            found = replace(found, message=f"{found.message} The last valid version is still enforced.")
        return _Read(stamp, good, found)

    async def _defined_by(self, file: Path) -> Check | Fault | None:
        is_rule = file.parent.name == ".claude"
        if is_rule and file.name == "checks":
            return Fault(file, 0, "This folder cannot be read, or is a link to nothing.")
        is_stray = not is_rule and file.suffix.lower() not in SUFFIXES
        if _SET_ASIDE.search(file.name) and (is_stray or file.name[0] in ".#"):
            return None
        target = real(file)
        if target != file and not self._readable(target):
            return (
                None
                if is_stray
                else Fault(
                    file, 0, "It links to a file that may hold secrets, or that a permission rule covers."
                )
            )
        if is_stray:
            return await asyncio.to_thread(_stray, file)
        try:
            text = await asyncio.to_thread(read_text, file, MAX_FILE_BYTES)
            found = await self.check_in(file, text)
        except FileNotFoundError:
            return Fault(file, 0, "It links to a file that does not exist.") if target != file else None
        except UserError as error:
            return Fault(file, 0, str(error))
        is_inside = target == file or any(within(target, Path(tree[-1])) for tree in self._trees)
        if isinstance(found, Fault) and not is_inside and file.parent != self._home:
            # A fault quotes the file, and a cloned project can link to any of the user's files.
            return Fault(file, 0, "It links to a file outside the project, which is not a valid check.")
        return found

    async def _yaml_in(self, file: Path, text: str) -> Check | Fault:
        lines: dict[str, int] = {}
        try:
            if len(text) > MAX_FILE_BYTES:
                raise BadFile(0, f"A check's file may hold {MAX_FILE_BYTES >> 10} KiB at most.")
            fields, lines = await asyncio.to_thread(read_fields, text)
            check = parse_check(fields, shown(Path(file.stem), self._root), self._base_of(file), file)
            await validate(check, self.matcher)
        except BadFile as error:
            return Fault(file, error.line, str(error))
        except BadCheck as error:
            return Fault(file, lines.get(error.key, 0), str(error))
        return check

    async def _rule_in(self, file: Path, text: str) -> Check | Fault | None:
        """Where the plugin itself runs, it gives the warnings, and applies the rules that are no checks."""
        try:
            if check := hookify.read_rule(text, file, self._base_of(file)):
                await validate(check, self.matcher)
        except (BadFile, BadCheck) as error:
            if isinstance(error, hookify.Unmapped) and self._hookify_runs():
                return None
            return Fault(
                file, error.line if isinstance(error, BadFile) else hookify.pattern_line(text), str(error)
            )
        return None if check and check.warns and self._hookify_runs() else check

    def _named_apart(self, checks: list[Check]) -> list[Check]:
        """Commands take a check by its name, so a second one of that name gets its folder in front."""
        named: dict[str, Check] = {}
        for check in sorted(checks, key=lambda check: bool(check.file and check.file.parent == self._home)):
            assert check.file
            folder = "~" if check.file.parent == self._home else self._folder_of(check)
            names = check.name, f"{folder}/{check.name}".removeprefix("./"), shown(check.file, self._root)
            name = next(each for each in (*names, str(check.file)) if each not in named)
            named[name] = replace(check, name=name)
        return list(named.values())


def is_check_file(file: Path) -> bool:
    """By its name. A hookify rule is one too."""
    if file.suffix.lower() not in SUFFIXES:
        return file.parent.name == ".claude" and bool(hookify.FILE_NAME.fullmatch(file.name))
    in_folder = file.parent.match(FOLDER) or real(file.parent) == real(claude_folder() / "checks")
    return in_folder and file.name[0] not in ".#"


def _names(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208
    except OSError:
        return []


def _stamp(name: str) -> Hashable:
    try:
        status = os.stat(name)  # noqa: PTH116
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _stray(file: Path) -> Fault | None:
    """The folder may also hold notes, and the scripts that checks run."""
    if any(name.lower().endswith(SUFFIXES) for name in _names(os.fspath(file))):
        return Fault(file, 0, f"Checks in a subfolder of {FOLDER} are not read. Move them up.")
    with suppress(OSError, UserError):
        if _LIKE_A_CHECK.search(read_text(file, MAX_FILE_BYTES)):
            return Fault(file, 0, "It looks like a check, but is not read: its name must end in .yml.")
    return None
