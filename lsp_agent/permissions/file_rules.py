"""Judges the reading and changing of files, at both ends of every link."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from lsp_agent.permissions.backups import originals
from lsp_agent.permissions.path_patterns import PathPattern, literal_pattern
from lsp_agent.permissions.rule_set import Finding, Listed, RuleSet, strictest
from lsp_agent.permissions.rules import READERS, Rule
from lsp_agent.permissions.sensitive import is_protected, is_secret, names_secret
from lsp_agent.permissions.twins import Twins
from lsp_agent.system.files import real, shown, within
from lsp_agent.system.folders import APP, LOGINS
from lsp_agent.system.paths import is_out_of_reach

_LOGINS = f"/{APP}/{LOGINS}/"
MAX_WALKED = 20_000
_OUT_OF_REACH = Finding(
    "ask", "It names a network share or a Windows device, where the rules cannot be checked.", firm=True
)


class TooMany(Exception):
    """More files than can be checked before a call."""


def walk(
    folder: Path, skip: Callable[[str], bool] = lambda name: False, *, links: bool = False
) -> Iterator[Path]:
    """Everything below a folder, but for the folders that `skip` names."""
    count = 0
    for parent, folders, files in os.walk(folder, followlinks=links):
        folders[:] = [name for name in folders if not skip(name)]
        for name in (*files, *folders):
            if (count := count + 1) > MAX_WALKED:
                raise TooMany
            yield Path(parent, name)


class FileRules:
    """Made for one call or one search: it remembers where folders link to."""

    def __init__(
        self,
        rules: RuleSet,
        root: Path,
        folders: Sequence[Path],
        free: Callable[[], Sequence[Path]],
        ours: Sequence[Path],
        copies: Mapping[str, str],
        twins: Twins,
    ) -> None:
        self.twins = twins
        self.root = root
        self._rules = rules
        self._workspace = [root, *folders]
        self._free = cache(free)  # Finding them means a look at every skill.
        self._ours = ours
        self.copies = copies  # The secret that the agent copied or moved to each of these paths.
        self._real_folders: dict[str, str] = {}
        self._against_reading = rules.restricting(lambda rule: _covers_reading(rule, "Read"))

    @property
    def guards_reading(self) -> bool:
        return bool(self._against_reading)

    def guarded_patterns(self) -> list[PathPattern]:
        return [item.pattern for item in self._against_writing if item.pattern]

    def may_guard(self, path: str) -> bool:
        """False only for a real path that is free to read and change. It is quick enough for every file."""
        ends = self.twins.of([path])
        return bool(
            is_protected(self._from_root(path))
            or _first_match(self._against_writing, ends)
            or path.startswith(self._our_prefixes)
            or any(map(self._why_secret, dict.fromkeys(ends)))
        )

    @cached_property
    def _against_writing(self) -> list[Listed]:
        """With those against reading."""
        rules = self._rules.restricting(lambda rule: _covers_writing(rule, "Edit"))
        return [*rules, *(item for item in self._against_reading if item not in rules)]

    @cached_property
    def _our_prefixes(self) -> tuple[str, ...]:
        return tuple(str(ours) for ours in map(real, self._ours) if not within(self.root, ours))

    def inside(self, path: Path) -> bool:
        target = real(path)
        return any(target.is_relative_to(folder) for folder in self._workspace)

    def free_to_read(self, path: Path) -> bool:
        return self.inside(path) or any(real(path).is_relative_to(real(folder)) for folder in self._free())

    def readable(self, path: Path) -> bool:
        return self.read_restriction(path) is None

    def read_restriction(self, path: Path, tool: str = "Read", *, content: bool = True) -> Finding | None:
        """What stands against reading a path, wherever it is. A secret's name alone is no secret."""
        ends = self._ends(path)
        if item := _first_match(self._against_reading, self.twins.of(ends)):
            return item.finding(f"Reading {self._name(path)}")
        if is_out_of_reach(ends[0]):
            return _OUT_OF_REACH
        if _LOGINS in f"{ends[-1]}/".lower():
            return Finding("deny", f"{self._name(path)} holds your API key or your tokens for MCP servers.")
        if content and self.twins.is_saved_copy(ends[-1]):
            reason = f"{self._name(path)} was saved from a worktree, and may be a guarded file."
            return Finding("ask", reason, firm=True)
        return self._secret(path, ends, "Read", lambda rule: rule.tool in ("Read", tool)) if content else None

    def read(self, path: Path, tool: str) -> Finding:
        if restriction := self.read_restriction(path, tool, content=tool not in ("Glob", "Move")):
            return restriction
        name = self._name(path)
        if self.free_to_read(path):
            return Finding("allow", f"{name} is in the workspace.")
        if item := self._allowed_by(path, lambda rule: rule.tool == "Read" or rule.names(tool)):
            return item.finding(f"Reading {name}")
        return Finding("ask", f"{name} is outside the workspace.", suggestion=self._suggest("Read", path))

    def write_rule(self, path: Path, tool: str) -> Finding | None:
        """The deny or ask rule against changing it."""
        ends = self._ends(path)
        for item in self._rules.restricting(lambda rule: _covers_writing(rule, tool)):
            # An edit's result shows the file, so what guards reading guards editing too.
            if _first_match([item], self.twins.of(ends)):
                return item.finding(f"Changing {self._name(path)}")
        return self.read_restriction(path) if _LOGINS in f"{ends[-1]}/".lower() else None

    def write_restriction(self, path: Path, tool: str) -> Finding | None:
        if ruled := self.write_rule(path, tool):
            return ruled
        ends, target = self._ends(path), real(path)
        if is_out_of_reach(ends[0]):
            return _OUT_OF_REACH
        if self.twins.in_users_checkout(target):
            reason = f"{self._name(path)} is in the user's checkout, and this conversation has a worktree."
            return Finding("ask", reason, firm=True)
        # A workspace may itself lie in one of our folders, as a worktree does.
        if any(is_protected(self._from_root(end)) for end in ends) or any(
            within(target, ours) and not (within(self.root, ours) and within(target, self.root))
            for ours in map(real, self._ours)
        ):
            reason = f"{self._name(path)} is protected: changing it can run code or grant permissions."
            return Finding("ask", reason, firm=True)
        lifting = ("Edit", "Write", tool)
        return self._secret(
            path, ends, tool if tool in ("Move", "Delete") else "Edit", lambda rule: rule.tool in lifting
        )

    def write(self, path: Path, tool: str, *, accept_edits: bool) -> Finding:
        if restriction := self.write_restriction(path, tool):
            return restriction
        name, is_edit = self._name(path), tool not in ("Move", "Delete")
        if item := self._allowed_by(path, lambda rule: rule.names(tool) or (is_edit and rule.tool == "Edit")):
            return item.finding(f"Changing {name}")
        if accept_edits and is_edit and self.inside(path):
            return Finding("allow", f"Edits in the workspace, such as {name}, are accepted in this mode.")
        verb = "changing" if is_edit else "moving" if tool == "Move" else "deleting"
        inside, suggestion = self.inside(path), self._suggest("Edit" if is_edit else tool, path)
        reason = f"No rule allows {verb} {name}." if inside else f"{name} is outside the workspace."
        # Moving or deleting a link acts where the link is.
        is_ours = inside and self.inside(path.parent)
        what = f"this edit to {name}" if is_edit else "this move" if tool == "Move" else f"deleting {name}"
        asked = f"Allow {what}?"
        return Finding(
            "ask", reason, suggestion=suggestion, unvouched=is_ours, for_user=asked if inside else None
        )

    def below(self, folder: Path, tool: str) -> Finding | None:
        """What stands against moving or deleting all that a folder holds."""
        if os.path.islink(folder):  # noqa: PTH114
            return None
        guards = self._rules.restricting(lambda rule: _covers_writing(rule, tool))
        found: list[Finding] = []
        try:
            for path in walk(folder):
                if item := _first_match(guards, self.twins.of(self._ends(path)[:2])):
                    found.append(item.finding(f"Changing {self._name(path)}"))
                elif path.name in (".git", ".claude") and (guard := self.write_restriction(path, tool)):
                    found.append(guard)
        except TooMany:
            if guards:
                reason = f"{self._name(folder)} holds too many files to check against the deny rules."
                found.append(Finding("ask", reason, firm=True))
        return strictest(found)

    def _secret(
        self, path: Path, ends: Sequence[str], tool: str, covers: Callable[[Rule], bool]
    ) -> Finding | None:
        reasons = map(self._why_secret, dict.fromkeys(self.twins.of(ends)))
        if not (why := next(filter(None, reasons), None)):
            return None
        if self._allowed_by(path, lambda rule: covers(rule) and _singles_out(rule.specifier or "", path)):
            return None
        if os.path.isdir(path) and self.inside(path):  # noqa: PTH112  A virtual environment named `.env`.
            return None
        found = Finding("ask", f"{self._name(path)} {why}.")
        if ends[0] == ends[-1]:
            return replace(found, suggestion=f"{tool}({literal_pattern(real(path), self.root)})")
        return found

    def _why_secret(self, end: str) -> str | None:
        if is_secret(self._from_root(end)):
            return "may hold secrets"
        if not self.copies and not self._against_reading:
            return None
        folder, _, name = end.rpartition("/")
        for path in (end, *(f"{folder}/{original}" for original in originals(name))):
            if source := self.copies.get(path):
                return f"may hold secrets, as it was made from {shown(Path(source), self.root)}"
            if path != end and os.path.isfile(path) and _first_match(self._against_reading, [path]):  # noqa: PTH113
                return f"looks like a copy of {shown(Path(path), self.root)}, which a rule guards"
        return None

    def _allowed_by(self, path: Path, covers: Callable[[Rule], bool]) -> Listed | None:
        written, placed, target = self._ends(path)
        items = self._rules.allowing(covers)
        near = _first_match(
            items, [written] if Path(written).is_relative_to(self.root) else [written, placed]
        )
        return _first_match(items, [target]) if near else None

    def _suggest(self, tool: str, path: Path) -> str | None:
        written, _, target = map(Path, self._ends(path))
        if tool == "Edit" and self.inside(path) and written.is_relative_to(self.root) and written == target:
            return "Edit(/**)"
        if written != target and written.is_relative_to(self.root):
            return None
        folder = target if os.path.isdir(target) else target.parent  # noqa: PTH112
        if Path.home().is_relative_to(folder) or self.root.is_relative_to(folder):
            return None if folder == target else f"{tool}({literal_pattern(target, self.root)})"
        return f"{tool}({literal_pattern(folder, self.root)}/**)"

    def _ends(self, path: Path) -> tuple[str, str, str]:
        """The path as written, with its folder's links followed, and with all followed."""
        # Strings, because a search asks this of every file and Path objects cost ten times as much.
        folder, name = os.path.split(path)
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder)
        placed = os.path.normpath(os.path.join(self._real_folders[folder], name))  # noqa: PTH118
        target = os.path.realpath(placed) if os.path.islink(placed) else placed  # noqa: PTH114
        written = os.path.normpath(path)
        return written.replace(os.sep, "/"), placed.replace(os.sep, "/"), target.replace(os.sep, "/")

    def _from_root(self, end: str) -> str:
        """A project may itself lie in a folder such as `.claude/worktrees`."""
        for top in self.twins.roots:
            if end.startswith(f"{top}/") or end == top:
                return end[len(top) :]
        return end

    def _name(self, path: Path) -> str:
        written, _, target = (shown(Path(end), self.root) for end in self._ends(path))
        return written if written == target else f"{written} (a link to {target})"


def _singles_out(pattern: str, path: Path) -> bool:
    """Whether an allow rule was written with this secret in mind, as `src/**` was not."""
    plain = re.sub(r"\\(.)", r"\1", pattern)
    return plain.rpartition("/")[2] == path.name or names_secret(plain)


def _covers_reading(rule: Rule, tool: str) -> bool:
    return rule.names(tool) or (rule.tool in READERS and rule.specifier is not None)


def _covers_writing(rule: Rule, tool: str) -> bool:
    if rule.specifier is None:
        return rule.tool in ("Read", "Edit") or rule.names(tool)
    return rule.tool in ("Read", "Edit", "Write", tool)


def _first_match(items: Iterable[Listed], ends: Sequence[str]) -> Listed | None:
    distinct = set(ends)
    for item in items:
        if item.pattern is None or any(map(item.pattern.matches, distinct)):
            return item
    return None
