"""The rules in force, parsed once, and how what they find adds up to a verdict."""

import difflib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lsp_agent.api.status import Mode
from lsp_agent.permissions.call import Verdict
from lsp_agent.permissions.path_patterns import PathPattern
from lsp_agent.permissions.rules import (
    ARGS,
    CLAUDE_CODE_TOOLS,
    READERS,
    TOOLS,
    WRITERS,
    Rule,
    parse_rule,
    split_rules,
)
from lsp_agent.settings.layers import MAX_PROBLEMS
from lsp_agent.settings.values import Origin, Problem, RuleEntry, RuleKind
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.folders import claude_folder


@dataclass(frozen=True)
class Finding:
    """The answer for one part of a call."""

    decision: Literal["allow", "ask", "deny"]
    reason: str
    firm: bool = False  # It asks in every mode, and no hook lifts it.
    suggestion: str | None = None  # A rule that would allow it.
    unvouched: bool = False  # It asks only because no rule allows it.
    hidden: bool = False  # It asks about a secret that the sandbox hides.
    needs_outside: bool = False  # In the sandbox it would fail even after a yes.
    for_user: str | None = None  # As in `Verdict`.


def strictest(findings: Iterable[Finding]) -> Finding | None:
    order = ("deny", "ask", "allow")
    return min(findings, key=lambda found: (order.index(found.decision), not found.firm), default=None)


def verdict_of(findings: Sequence[Finding], mode: Mode) -> Verdict:
    worst = strictest(findings) or Finding("allow", "The command does nothing.")
    if worst.decision == "deny":
        return Verdict("deny", worst.reason)
    if worst.decision == "allow":
        return Verdict("allow", " ".join(list(dict.fromkeys(f.reason for f in findings or [worst]))[:5]))
    if mode == "bypassPermissions" and not worst.firm:
        return Verdict("allow", "Permissions are bypassed in this mode.")
    unvouched = all(found.unvouched and not found.firm for found in findings if found.decision == "ask")
    if mode == "dontAsk":
        reason = f"{worst.reason} In dontAsk mode, what would ask is refused."
        return Verdict("deny", reason, firm=worst.firm, unvouched=unvouched)
    rules = [finding.suggestion for finding in findings if finding.decision == "ask"]
    suggestion = tuple(dict.fromkeys(filter(None, rules))) if all(rules) else ()
    return Verdict(
        "ask", worst.reason, suggestion, firm=worst.firm, unvouched=unvouched, for_user=worst.for_user
    )


@dataclass(frozen=True)
class Listed:
    kind: RuleKind
    rule: Rule
    label: str  # The rule as written, and where.
    pattern: PathPattern | None

    def finding(self, subject: str) -> Finding:
        verb = {"allow": "is allowed by", "ask": "needs a yes under", "deny": "is denied by"}[self.kind]
        asks = self.kind == "ask"
        asked = f"{subject} needs your approval because of {self.label}." if asks else None
        return Finding(self.kind, f"{subject} {verb} {self.label}.", firm=asks, for_user=asked)


class RuleSet:
    def __init__(self, entries: Iterable[RuleEntry], root: Path) -> None:
        self._root = root
        self.problems: list[Problem] = []
        self._negatable: dict[tuple[Origin, RuleKind, str], list[PathPattern]] = {}
        listed = [item for entry in entries for item in self._read(entry)]
        self._allowing = [item for item in listed if item.kind == "allow"]
        self._restricting = [item for kind in ("deny", "ask") for item in listed if item.kind == kind]
        patterns = (item.pattern for item in self._restricting if item.pattern)
        self._followed = {folder: to for pattern in patterns for folder, to in pattern.followed.items()}

    def outdated(self) -> bool:
        """Whether a folder that is guarded has come to link somewhere else."""
        return any(real(folder) != target for folder, target in self._followed.items())

    def allowing(self, covers: Callable[[Rule], bool]) -> list[Listed]:
        return [item for item in self._allowing if covers(item.rule)]

    def restricting(self, covers: Callable[[Rule], bool]) -> list[Listed]:
        """Deny rules, then ask rules."""
        return [item for item in self._restricting if covers(item.rule)]

    def _read(self, entry: RuleEntry) -> Iterator[Listed]:
        several = split_rules(entry.text)
        is_list = len(several) > 1 and all(re.match(r"[A-Z]\w+(\(|$)|mcp__", text) for text in several)
        for text in several if is_list else [entry.text]:
            try:
                if self._negates(text, entry):
                    continue
                item = self._listed(entry.kind, text, entry)
            except UserError as error:
                if entry.kind == "allow":
                    self._report(entry, f"{error} It is ignored.")
                else:
                    item = self._stand_in(text, entry)
                    effect = (
                        f"it is read as {item.rule}" if item.rule.specifier else f"{item.rule} always asks"
                    )
                    self._report(entry, f"{error} Until you fix it, {effect}.")
                    yield item
            else:
                if warning := self._warning(item.rule, entry.origin.root or self._root):
                    self._report(entry, warning)
                yield item

    def _listed(self, kind: RuleKind, text: str, entry: RuleEntry) -> Listed:
        rule, pattern = parse_rule(text), None
        if kind != "allow":
            rule = rule.without_parameter_name() or rule
            if rule.tool == "Bash" and rule.specifier:
                rule = Rule("Bash", rule.specifier.replace(ARGS, "*"))
        elif "*" in rule.tool and not re.match(r"mcp__[^*]+__", rule.tool):
            raise UserError(f"The allow rule {text} is too broad. Name each tool, or one MCP server.")
        if rule.specifier and rule.tool in READERS + WRITERS:
            pattern = self._pattern(rule.specifier, entry.origin, wide=kind != "allow")
            if not rule.specifier.startswith(("/", "~")):
                self._negatable.setdefault((entry.origin, kind, rule.tool), []).append(pattern)
        return Listed(kind, rule, f"{text} ({entry.origin.label})", pattern)

    def _pattern(self, specifier: str, origin: Origin, *, wide: bool) -> PathPattern:
        """In the user's settings or a `--settings` file, Claude Code starts `/name` at the file's folder.

        People expect the project, so a restriction holds in both. An allow rule for something in that folder
        gives nothing in the project.
        """
        root, own = origin.root or self._root, origin.folder or claude_folder()
        top = re.match(r"/([^/]+)", specifier)
        if not top or origin.path is None or origin.path.parent != own:
            return PathPattern(specifier, root, wide=wide)
        if not wide:
            return PathPattern(specifier, own if os.path.lexists(own / top[1]) else root, wide=False)
        pattern = PathPattern(specifier, root, wide=True)
        pattern.include(specifier, own)
        return pattern

    def _negates(self, text: str, entry: RuleEntry) -> bool:
        """Applies `Read(!name)`: an exception to the relative patterns before it in the same list."""
        rule = parse_rule(text)
        if rule.tool not in READERS + WRITERS or not (rule.specifier or "").startswith("!"):
            return False
        assert rule.specifier
        name = re.sub(r"^!\./", "!", rule.specifier)[1:].lstrip("/")
        if not name:
            raise UserError(f"{text} names no file after its `!`.")
        exception = PathPattern(name, entry.origin.root or self._root, wide=False)
        for pattern in self._negatable.get((entry.origin, entry.kind, rule.tool), ()):
            pattern.exceptions.append(exception)
        return True

    def _stand_in(self, text: str, entry: RuleEntry) -> Listed:
        """A restriction that cannot be read must not vanish."""
        if "(" in text and ")" not in text:
            with suppress(UserError):
                return self._listed(entry.kind, text + ")", entry)
        name = re.match(r"[\w-]{1,200}", text)
        tool = parse_rule(name[0]).tool if name and name[0][0] != "-" else "*"
        known = tool in TOOLS or tool.startswith("mcp__")
        label = f"the malformed rule {text[:80]} ({entry.origin.label})"
        return Listed("ask", Rule(tool if known else "*", None), label, None)

    def _warning(self, rule: Rule, root: Path) -> str | None:
        is_known = rule.tool in (*TOOLS, *CLAUDE_CODE_TOOLS) or "*" in rule.tool
        if not is_known and (close := difflib.get_close_matches(rule.tool, TOOLS, 1, 0.74)):
            return f"{rule} names no tool. Did you mean {close[0]}?"
        top = re.match(r"/([^/*?[]+)(?:/|$)", rule.specifier or "")
        if top and rule.tool in READERS + WRITERS:
            with suppress(OSError, ValueError):
                if Path(root.anchor, top[1]).exists() and not (root / top[1]).exists():
                    meant = f"{rule.tool}(/{rule.specifier})"
                    return (
                        f"{rule} is relative to the project's root. Did you mean {meant}? An absolute path "
                        "starts with `//`."
                    )
        return None

    def _report(self, entry: RuleEntry, message: str) -> None:
        if len(self.problems) >= MAX_PROBLEMS:
            return
        if entry.origin.path is None:
            message = f"In the {entry.origin.label}: {message}"
        self.problems.append(entry.origin.problem_at(json.dumps(entry.text, ensure_ascii=False), message))
