"""One pass over the instruction files for some paths: what loads, in which order, and what does not."""

import copy
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from lsp_agent.instructions.globs import Glob, deciding, excluded_by
from lsp_agent.instructions.imports import MAX_HOPS, import_target, meant_as_file
from lsp_agent.instructions.looks import Looks
from lsp_agent.instructions.page import Import
from lsp_agent.instructions.shelf import (
    Sheet,
    Shelf,
    is_file,
    is_folder,
    markdown_files,
    present,
    project_top,
)
from lsp_agent.settings.shapes import list_wish
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown, within
from lsp_agent.system.folders import claude_folder, managed_folder
from lsp_agent.workspace.git import main_checkout

MAX_PATH = 4096

Kind = Literal["base", "folder", "rule", "memory"]
Cause = Literal[
    "missing", "unreadable", "too-deep", "cycle", "unapproved", "excluded", "hidden", "unscoped", "cut"
]
Chain = tuple[tuple[Path, Import], ...]  # The imports that led to a file, outermost first.


@dataclass(frozen=True)
class InstructionFile:
    path: Path
    text: str
    reason: str
    kind: Kind = "base"
    trigger: Path | None = None


@dataclass(frozen=True)
class Skipped:
    path: Path
    reason: str
    waits_for: Literal["trust", "approval"] | None = None
    want: str = ""
    cause: Cause = "unreadable"
    via: Chain = ()


@dataclass(frozen=True)
class Origin:
    """Why a file is looked at."""

    reason: str
    inside: Path | None  # What it may reach without trust. None: anything, as the user wrote it.
    kind: Kind = "base"
    trigger: Path | None = None
    via: Chain = ()


@dataclass(frozen=True, eq=False)
class PathRule:
    path: Path
    sheet: Sheet
    base: Path
    inside: Path | None


class Walk:
    def __init__(
        self,
        source: SettingsSource,
        readable: Callable[[Path], bool],
        shelf: Shelf,
        looks: Looks,
        approved: Collection[Path] = (),
        buffers: Mapping[Path, str] | None = None,
        own_readable: Callable[[Path], bool] | None = None,
    ) -> None:
        self.files: list[InstructionFile] = []
        self.hidden: list[tuple[Path, Path]] = []  # Each AGENTS.md with the CLAUDE.md that takes its place.
        self.top = looks.ask(project_top, source.root)
        self._source, self._readable, self._shelf, self._looks = source, readable, shelf, looks
        self._root, self._approved, self._buffers = source.root, approved, buffers or {}
        self._own_readable = own_readable or readable
        self._excludes = [_with_home(pattern) for pattern in source.current().claude_md_excludes]
        self._project_excludes = {
            _with_home(pattern): pattern for pattern in source.current().project_md_excludes
        }
        self._user = real(looks.at(claude_folder()))
        self._skipped: list[Skipped] = []
        self._hops: dict[Path, int] = {}  # The fewest by which each real path has been reached.
        self._folders: set[Path] = set()
        self.path_rules: list[PathRule] = []  # Those that no path has matched yet.
        self._real_folders: dict[Path, Path] = {}

    @property
    def skipped(self) -> list[Skipped]:
        """Without the files that did load by another way."""
        return list(filter(self.is_still_skipped, self._skipped))

    def skipped_since(self, earlier: "Walk | None") -> list[Skipped]:
        """What a copy has skipped since it was made, even if it has loaded by another way."""
        return self._skipped[len(earlier._skipped) if earlier else 0 :]

    def is_still_skipped(self, skip: Skipped) -> bool:
        return skip.cause in ("cycle", "unscoped", "cut") or real(skip.path) not in self._hops

    def copy(self) -> "Walk":
        """To go on from here and leave this one as it is."""
        other = copy.copy(self)
        vars(other).update(
            {
                name: copy.copy(value)
                for name, value in vars(self).items()
                if isinstance(value, list | dict | set)
            }
        )
        other._looks = Looks()
        return other

    def base(self) -> None:
        self.file(managed_folder() / "CLAUDE.md", Origin("managed by your organisation", None))
        if self._source.flags.discovers("user"):
            self.file(claude_folder() / "CLAUDE.md", Origin("user file", None))
            self._rules_in(claude_folder() / "rules", self._root, Origin("user rule", None))
        main = self._looks.ask(main_checkout, self._root) or self.top
        folders = [*reversed(self._root.parents), self._root]
        if mirror := self._source.mirror:  # What lies above the user's checkout lies above its worktrees.
            self._folders.update(mirror.worktree.parents)
            folders[: len(mirror.worktree.parents)] = reversed(mirror.checkout.parents)
        for folder in folders:
            own = within(folder, self.top)
            origin = Origin("project file" if own else "file in a parent folder", self.top if own else folder)
            # A worktree inside its main checkout has its own copy of all that is checked in.
            self._folder(folder, origin, local_only=not own and within(folder, main))
        settings = self._source.current()
        for folder in settings.additional_directories if settings.added_instructions else ():
            if folder not in self._folders:
                self._folder(folder, Origin("file in an added folder", folder))

    def toward(self, trigger: Path) -> None:
        """What one file or folder adds, by its own name and by where its links lead."""
        if "\0" in str(trigger) or len(str(trigger)) > MAX_PATH:
            return  # The model may name what no file could be called.
        named = Path(os.path.normpath(trigger)) if ".." in trigger.parts else trigger
        for path in dict.fromkeys((named, self._real(trigger))):
            if not within(path, self.top):
                continue
            folder = path if is_folder(path) else path.parent
            for step in self._new_folders(folder):
                reason = f"folder file, for {shown(step, self._root)}/"
                self._folder(step, Origin(reason, self.top, "folder", trigger))
            if self.path_rules:
                self._matching_rules(path, "/" if folder is path else "", trigger)

    def file(self, path: Path, origin: Origin) -> None:
        if self._exists(path) and (sheet := self._open(path, origin)):
            self._add(path, sheet, origin)

    def add_rule(self, rule: PathRule, glob: Glob, trigger: Path) -> None:
        self._add(rule.path, rule.sheet, Origin(f"rule for {glob.written}", rule.inside, "rule", trigger))

    def has_read(self, path: Path) -> bool:
        return real(path) in self._hops

    def page_of(self, file: InstructionFile) -> Sheet:
        return self.peek(file.path) or Sheet("")

    def peek(self, path: Path) -> Sheet | None:
        """A file's page without loading it. None if it cannot be read, or links to where we may not look."""
        target = real(path)
        if target != path and target not in self._hops and not target.is_relative_to(self.top):
            return None
        try:
            return self._read(target)
        except UserError:
            return None

    def _read(self, target: Path) -> Sheet:
        with self._looks.reading():
            return self._shelf.read(target, self._buffers)

    def _real(self, path: Path) -> Path:
        """`real`, with each folder resolved once a pass. A pass comes before every request and status."""
        if path.name in ("", "..") or os.path.islink(path):  # noqa: PTH114 (the method may raise)
            return real(path)
        if (folder := path.parent) not in self._real_folders:
            self._real_folders[folder] = real(folder)
        resolved = self._real_folders[folder]
        return path if resolved == folder else resolved / path.name

    def _new_folders(self, folder: Path) -> Iterator[Path]:
        steps = []
        while folder not in self._folders:
            steps.append(folder)
            folder = folder.parent
        return reversed(steps)

    def _folder(self, folder: Path, origin: Origin, local_only: bool = False) -> None:
        self._folders.add(folder)
        if not local_only and self._source.flags.discovers("project"):
            dot = folder / ".claude"
            places = [folder, dot] if self._exists(dot) and real(dot) != self._user else [folder]
            claude = [place / "CLAUDE.md" for place in places if self._exists(place / "CLAUDE.md")]
            for path in claude:
                self.file(path, origin)
            for path in (place / "AGENTS.md" for place in places if self._exists(place / "AGENTS.md")):
                if winner := next((other for other in claude if not self._empty(other)), None):
                    reason = f"{shown(winner, self._root)} is used instead, and does not import it"
                    if not self._empty(path):
                        self._skipped.append(Skipped(path, reason, cause="hidden"))
                        self.hidden.append((path, winner))
                else:
                    self.file(path, origin)
            if dot in places:
                reason = origin.reason.replace("file", "rule", 1)
                self._rules_in(dot / "rules", folder, replace(origin, reason=reason))
        local, mirror = folder / "CLAUDE.local.md", self._source.mirror
        if mirror and within(folder, self.top) and self._exists(twin := Path(mirror.twin(local.as_posix()))):
            local, origin = twin, replace(origin, inside=mirror.checkout)
        if self._source.flags.discovers("local") and self._exists(local):
            self.file(local, replace(origin, reason=f"your local {origin.reason}"))

    def _rules_in(self, folder: Path, base: Path, origin: Origin) -> None:
        try:
            for path in markdown_files(
                folder, lambda link: self._trusted(link, real(link), origin), self._looks
            ):
                if sheet := self._open(path, origin):
                    self._rule(path, sheet, base, origin)
        except UserError as error:
            self._skipped.append(Skipped(folder, str(error)))

    def _rule(self, path: Path, sheet: Sheet, base: Path, origin: Origin) -> None:
        if sheet.scope.always:
            self._add(path, sheet, origin)
        elif sheet.scope.globs:
            self.path_rules.append(PathRule(path, sheet, base, origin.inside))
        elif fault := sheet.front.fault:
            reason = f"its front matter cannot be read (line {fault.line + 1}: {fault.message})"
            self._skipped.append(Skipped(path, reason, cause="unscoped"))
        self._skipped += [Skipped(path, fault.message, cause="unscoped") for fault in sheet.scope.bad_globs]

    def _matching_rules(self, path: Path, ending: str, trigger: Path) -> None:
        waiting = []
        for rule in self.path_rules:
            if glob := deciding_glob(rule, str(path), ending):
                self.add_rule(rule, glob, trigger)
            else:
                waiting.append(rule)
        self.path_rules = waiting

    def _add(self, path: Path, sheet: Sheet, origin: Origin) -> None:
        target, hops = real(path), len(origin.via)
        known = self._hops.get(target)
        if known is None and sheet.text:
            self.files.append(InstructionFile(path, sheet.text, origin.reason, origin.kind, origin.trigger))
            if sheet.cut:
                self._skipped.append(Skipped(path, sheet.cut, cause="cut"))
        # A shorter way to a file gives its imports more hops.
        if known is None or hops < known:
            self._hops[target] = hops
            for found in sheet.imports:
                self._import(path, target.parent, found, origin)

    def _import(self, importer: Path, folder: Path, found: Import, origin: Origin) -> None:
        path = self._looks.ask(import_target, found.name, folder, importer.parent)
        missing = not self._exists(path) or is_folder(path)
        if missing and not self._looks.ask(meant_as_file, found.name, folder):
            return
        name = shown(importer, self._root)
        origin = replace(origin, reason=f"imported by {name}", via=(*origin.via, (importer, found)))
        where = f"{name}:{found.span.line + 1}"
        if missing:
            what = (
                "it is a folder, and only files can be imported"
                if is_folder(path)
                else "there is no such file"
            )
            self._skip(path, f"{where} imports it, but {what}", "missing", origin)
        elif real(path) in (real(earlier) for earlier, _ in origin.via):
            self._skip(path, f"{where} closes a cycle of imports", "cycle", origin)
        elif len(origin.via) > MAX_HOPS:
            self._skip(
                path, f"{where} imports it, which is more than {MAX_HOPS} imports deep", "too-deep", origin
            )
        else:
            self.file(path, origin)

    def _open(self, path: Path, origin: Origin) -> Sheet | None:
        target = real(path)
        if pattern := self._exclusion(path, target, origin):
            self._skip(path, f"claudeMdExcludes has `{pattern}`", "excluded", origin)
        elif self._trusted(path, target, origin) and self._cleared(path, target, origin):
            try:
                return self._read(target)
            except UserError as error:
                self._skip(path, str(error), "unreadable", origin)
        return None

    def _exclusion(self, path: Path, target: Path, origin: Origin) -> str | None:
        outermost = origin.via[0][0] if origin.via else path
        if not (self._excludes or self._project_excludes) or outermost.is_relative_to(managed_folder()):
            return None

        def first_match(patterns: list[str]) -> str | None:
            return excluded_by(patterns, path.as_posix()) or excluded_by(patterns, target.as_posix())

        if pattern := first_match(self._excludes):
            return pattern
        pattern = first_match(list(self._project_excludes))
        if pattern and (origin.inside != self.top or outermost.name == "CLAUDE.local.md"):
            # The file is the user's, so the project needs trust to switch it off.
            self._source.want([list_wish("claudeMdExcludes", self._project_excludes[pattern])])
            return None
        return pattern

    def _trusted(self, path: Path, target: Path, origin: Origin) -> bool:
        if origin.inside is None or target.is_relative_to(origin.inside) or granted(self._source, target):
            return True
        want = outside_want(target, self._root)
        what = "it is" if target == path else f"it links to {shown(target, self._root)},"
        reason = f"{what} outside the repository, and is not trusted yet (see /trust)"
        self._skipped.append(Skipped(path, reason, "trust", want, "unapproved", origin.via))
        return False

    def _cleared(self, path: Path, target: Path, origin: Origin) -> bool:
        """Whether it is no secret. The files that every conversation gets are exempt from Read rules."""
        if origin.kind == "base" and not origin.via and target == path:
            return True
        if path in self._approved or target in self._approved:
            return True
        if self._looks.ask(harmless, path, target, self._readable):
            return True
        is_own = origin.inside is None and not within(target, self.top)
        if is_own and self._looks.ask(harmless, path, target, self._own_readable):
            return True
        reason = "it may hold secrets, or a permission rule covers it, so it needs your approval"
        self._skipped.append(Skipped(path, reason, "approval", "", "unapproved", origin.via))
        return False

    def _empty(self, path: Path) -> bool:
        return not sheet.text if (sheet := self.peek(path)) else not is_file(path)

    def _exists(self, path: Path) -> bool:
        return present(self._looks.at(path)) or path in self._buffers

    def _skip(self, path: Path, reason: str, cause: Cause, origin: Origin) -> None:
        self._skipped.append(Skipped(path, reason, cause=cause, via=origin.via))


def outside_want(target: Path, root: Path) -> str:
    """The line of the trust question that lets a project's files reach this path."""
    return f"Read instructions from {shown(target, root)}, outside the repository"


def granted(source: SettingsSource, target: Path) -> bool:
    """Trust in a linked folder covers what is in it."""
    return any(source.granted(outside_want(path, source.root)) for path in (target, *target.parents))


def harmless(path: Path, target: Path, readable: Callable[[Path], bool]) -> bool:
    """Git's own files count as secrets: a remote's address may hold a token."""
    return ".git" not in target.parts and readable(path) and (target == path or readable(target))


def _with_home(pattern: str) -> str:
    return Path.home().as_posix() + pattern[1:] if pattern.startswith("~/") else pattern


@lru_cache(2048)
def deciding_glob(rule: PathRule, name: str, ending: str) -> Glob | None:
    """Cached, since each step and each status asks again about the last files touched."""
    path = Path(name)
    if rule.base == path or not within(path, rule.base):
        return None
    return deciding(rule.sheet.scope.globs, path.relative_to(rule.base).as_posix() + ending)
