"""Judges a shell command part by part: by the Bash rules, and by the files that each part touches."""

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lsp_agent.permissions.file_commands import is_plain_edit
from lsp_agent.permissions.file_rules import FileRules, TooMany
from lsp_agent.permissions.looking import only_looks
from lsp_agent.permissions.operand_rules import fits_operands
from lsp_agent.permissions.read_only import usage_of
from lsp_agent.permissions.rule_set import Finding, RuleSet, strictest
from lsp_agent.permissions.rules import parse_rule
from lsp_agent.permissions.shared_git import shared_part_changed
from lsp_agent.permissions.shell import MAX_PARTS, Part, Script, parse, rough_parts
from lsp_agent.permissions.suggestions import (
    exact_rule,
    job_rule,
    needs_exact_rule,
    part_rule,
    same_options_rule,
)
from lsp_agent.permissions.usage import Usage
from lsp_agent.permissions.words import Word, expand
from lsp_agent.permissions.wrappers import (
    command_spellings,
    hidden_commands,
    hidden_scripts,
    is_harmless_variable,
    program,
    runs_its_input,
    spellings,
    unwrapped,
)
from lsp_agent.system.files import real, within
from lsp_agent.system.paths import joined

MAX_FOLDERS = 8
MAX_SECONDS = 10  # For looking at files, over all parts.
_ALLOW = "Allow this command?"
MAX_NESTED_SCRIPTS = 20


@dataclass
class Judged:
    findings: list[Finding] = field(default_factory=list)
    read_only: bool = True
    writes: list[Path] = field(default_factory=list)
    acting: list[Part] = field(default_factory=list)  # The parts that are not free.
    # Each simple command that it may run, with the folders that it may run in, the latest last.
    commands: list[tuple[list[Word], list[Path]]] = field(default_factory=list)


class CommandJudge:
    """Made for one command. With `hides`, a sandbox guards the files that the command finds by itself."""

    def __init__(
        self,
        command: str,
        rules: RuleSet,
        files: FileRules,
        accept_edits: bool,
        file_commands: bool,
        hides: bool,
    ) -> None:
        self._command = command.strip(" \t\n").encode(errors="replace").decode()
        self._files = files
        self._accept_edits = accept_edits
        self._file_commands = file_commands
        self._made_files = False
        self._hides = hides
        self._guards_reading = files.guards_reading and not hides
        self._needs_real_view = False  # It names something that the sandbox shows differently, or not at all.
        self._allowing = rules.allowing(lambda rule: rule.names("Bash"))
        self._restricting = rules.restricting(lambda rule: rule.names("Bash"))
        self._anything = next((item for item in self._allowing if item.rule.specifier is None), None)
        self._exactly = next(
            (i for i in self._allowing if i.rule.is_exact and i.rule.matches(self._command)), None
        )
        self._folders = [files.root]  # Every folder that the shell may be in by now.
        self._lost = False  # It may be anywhere.
        self._by_rule = False
        self._swaps_input = False
        self._scripts = 0
        self._deadline = time.monotonic() + MAX_SECONDS
        self.judged = Judged()

    def judge(self) -> None:
        script = parse(self._command)
        # Git and ripgrep are judged by files that configure them, which an earlier part must not make.
        configured = any(program(unwrapped(part.words)) in ("git", "rg") for part in script.parts)
        self._file_commands &= not (script.loops or configured)
        self._swaps_input = script.swaps_input
        for index, part in enumerate(script.parts):
            self._part(part)
            self._follow_cd(part, script, is_first=index == 0)
        self._redirects(script)
        self._add(self._restriction([self._command], _quote(self._command)))
        if script.doubt or any(runs_its_input(part.words) for part in script.parts):
            self._rough(self._command)
        if script.doubt:
            self.judged.read_only = False
            asked = f"{_ALLOW} It could not be fully checked against your permission rules."
            self._add(self._unvouched(f"The command needs a yes, because {script.doubt}.", asked))

    def only_looks(self) -> bool:
        """Whether the read-only sandbox gives the command's true answer."""
        return not self._needs_real_view and only_looks(self._command, self._is_visible)

    def unless_exact(self, finding: Finding) -> Finding:
        """Only a rule for exactly this command lifts the question."""
        if self._exactly and not finding.needs_outside:
            return self._exactly.finding(_quote(self._command))
        return replace(finding, suggestion=exact_rule(self._command))

    def _is_visible(self, word: Word) -> bool:
        return all(self._shows_truly(path, content=True) for path in self._targets([word]))

    def _shows_truly(self, path: Path, *, content: bool) -> bool:
        if not os.path.lexists(path) or str(path) in ("/dev/null", "/dev/stdin"):
            return True
        return self._files.inside(path) and not (content and self._files.read_restriction(path))

    def _add(self, finding: Finding | None) -> None:
        if finding:
            self.judged.findings.append(finding)

    def _unvouched(self, reason: str, for_user: str | None = None) -> Finding:
        """For what only bare `Bash`, or a rule for exactly this command, can allow."""
        if item := self._exactly or self._anything:
            return item.finding(_quote(self._command))
        return Finding("ask", reason, suggestion=exact_rule(self._command), unvouched=True, for_user=for_user)

    def _part(self, part: Part) -> None:
        subject, words = _quote(str(part)), unwrapped(part.words)
        fault = self._guard(part, subject)
        # A lower-case name is the script's own; an upper-case one can steer the shell or a program.
        loose = [
            word
            for word in part.assignments
            if not is_harmless_variable(word)
            and (words or not re.match(r"(?!\w*proxy|npm_)[a-z_\d]+=", word.text))
        ]
        if loose:
            fault = f"sets {loose[0].text.partition('=')[0]}"
        self.judged.read_only &= fault is None
        self.judged.acting += [part] if fault else []
        shapes = [[*part.assignments, *part.words], [*(part.assignments if loose else []), *words]]
        texts = [text for shape in shapes for text in spellings(shape)]
        for item in self._allowing:
            matches = any(map(item.rule.matches, texts)) and not needs_exact_rule(item.rule, words)
            if matches or (not loose and fits_operands(item.rule, words, self._is_ordinary)):
                self._by_rule = True
                self._add(item.finding(subject))
                return
        if fault is None:
            self._add(Finding("allow", f"{subject} only reads."))
        elif whole := self._exactly or self._anything:
            self._add(whole.finding(subject))
        elif not loose and self._is_plain_edit(words):
            self._made_files |= words[0].text != "mkdir"
            self._add(
                Finding("allow", f"Edits in the workspace, such as {subject}, are accepted in this mode.")
            )
        else:
            suggestion = self._suggestion(part, part.assignments if loose else [], words)
            reason = f"No rule allows {subject}, which {fault}."
            asked = f"{_ALLOW} {subject} {fault}."
            self._add(Finding("ask", reason, suggestion=suggestion, unvouched=True, for_user=asked))

    def _is_plain_edit(self, words: list[Word]) -> bool:
        if not self._file_commands or self._lost:
            return False
        return all(is_plain_edit(words, folder, self._files, self._made_files) for folder in self._folders)

    def _suggestion(self, part: Part, assignments: list[Word], words: list[Word]) -> str | None:
        if rule := job_rule(assignments, words):
            return rule
        rule = None if assignments else same_options_rule(words)
        if rule and fits_operands(parse_rule(rule), words, self._is_ordinary):
            return rule
        rule = part_rule(assignments, words)
        # What `xargs rm` or `rm -r *` does depends on what feeds it, or on the `cd` before it.
        stands_alone = (
            not (part.piped or self._swaps_input) and not self._lost and self._folders == [self._files.root]
        )
        return rule if (rule and stands_alone) or str(part) == self._command else exact_rule(self._command)

    def _is_ordinary(self, operand: Word) -> bool:
        """Whether it is harmless if it is a path, which the command may show or change."""
        files = self._files
        return not self._lost and all(
            files.inside(path) and files.readable(path) and not files.write_restriction(path, "Edit")
            for path in self._targets([operand])
        )

    def _guard(self, part: Part, subject: str) -> str | None:
        """Hold a part, and what it may run in turn, against the restrictions. Says why it is not free."""
        words = unwrapped(part.words)
        self._add(self._restriction(spellings([*part.assignments, *part.words]), subject))
        fault = self._guard_command(words, subject, part.piped)
        for command in hidden_commands(words):
            self._guard_command(command, subject, piped=False)
        return fault

    def _guard_command(self, words: list[Word], subject: str, piped: bool) -> str | None:
        if not words:
            return None
        self.judged.commands.append((words, self._folders))
        self._add(self._restriction(command_spellings(words), subject))
        if self._files.twins.in_worktree and (shared := shared_part_changed(words)):
            reason = f"{subject} changes the {shared} that this worktree shares with the user's checkout."
            self._add(Finding("ask", reason, firm=True))
        for text in hidden_scripts(words):
            self._nested(text)
        faults = [self._guard_files(words, folder, subject, piped) for folder in self._folders]
        return next(filter(None, faults), "runs in a folder that is not known" if self._lost else None)

    def _nested(self, text: str) -> None:
        if self._scripts >= MAX_NESTED_SCRIPTS:
            self._unchecked("It nests too many scripts", bool(self._restricting) or self._guards_reading)
            return
        self._scripts += 1
        script = parse(text)
        for part in script.parts:
            self._guard(part, _quote(str(part)))
            self._follow_cd(part, script, is_first=False)
        for path in self._targets(script.inputs):
            self._guard_input(path)
        for path in self._targets(script.outputs):
            self._add(self._lifted(self._write_guard(path)))
        if script.doubt:
            self._rough(text)

    def _rough(self, text: str) -> None:
        parts = rough_parts(text)
        if len(parts) > 10 * MAX_PARTS:
            self._unchecked("It is too long", bool(self._restricting) or self._guards_reading)
        for part in parts[: 10 * MAX_PARTS]:
            self._guard(part, _quote(str(part)))

    def _restriction(self, texts: Sequence[str], subject: str) -> Finding | None:
        found = (item for item in self._restricting if any(map(item.rule.matches, texts)))
        return next((item.finding(subject) for item in found), None)

    def _on_disk(self, path: Path, finding: Finding | None) -> Finding | None:
        """Adds what the sandbox does about the file. It looks for secrets only in these two places."""
        if finding is None or finding.decision != "ask":
            return finding
        is_covered = self._files.inside(path) or within(real(path), real(Path.home()))
        return replace(finding, needs_outside=finding.firm, hidden=is_covered and not finding.firm)

    def _write_guard(self, path: Path) -> Finding | None:
        return self._on_disk(path, self._files.write_restriction(path, "Edit"))

    def _guard_input(self, path: Path) -> None:
        self._add(self._lifted(self._on_disk(path, self._files.read_restriction(path))))
        self._needs_real_view |= not self._shows_truly(path, content=True)

    def _guard_files(self, words: list[Word], folder: Path, subject: str, piped: bool) -> str | None:
        is_git = program(words) == "git"  # The sandbox does not hide what git has stored.
        guards_reading = self._files.guards_reading if is_git else self._guards_reading
        try:
            if time.monotonic() > self._deadline:
                raise TooMany
            usage = usage_of([match for word in words for match in expand(word, folder)], folder, piped)
        except TooMany:
            self._unchecked(f"{subject} matches too many files", guards_reading)
            return "matches too many files to check"
        if usage.reads_files and (self._lost or not all(word.known for word in words)):
            self._unchecked(f"{subject} reads a file that is only known when it runs", guards_reading)
        elif not self._lost and all(word.known for word in words):
            self.judged.writes += [Path(os.path.normpath(path)) for path in usage.changes]
        files, fault = self._files, usage.fault
        read = [(path, files.read_restriction(path)) for path in usage.shows]
        read += [(path, files.read_restriction(path, content=False)) for path in usage.lists]
        found = [finding if is_git else self._on_disk(path, finding) for path, finding in read]
        found += [self._write_guard(path) for path in usage.changes]
        if self._hides:
            shown = all(self._shows_truly(path, content=True) for path in (*usage.shows, *usage.mentions))
            listed = all(self._shows_truly(path, content=False) for path in (folder, *usage.lists))
            self._needs_real_view |= not (shown and listed)
        elif program(words) in ("rm", "mv"):
            found += [files.below(path, "Delete") for path in usage.changes]
        for path in usage.mentions:
            # It may only run the file, or name it, so the user decides.
            if mentioned := files.read_restriction(path, content=False):
                found.append(replace(mentioned, decision="ask", firm=True, needs_outside=True))
        if fault and any(map(files.twins.in_users_checkout, (folder, *usage.lists))):
            reason = "It acts on the user's checkout, and this conversation has a worktree."
            found.append(Finding("ask", reason, firm=True, needs_outside=True))
        if outside := next(
            (p for p in (folder, *usage.shows, *usage.lists) if not files.free_to_read(p)), None
        ):
            fault = fault or f"leaves the workspace for {os.path.realpath(outside)}"
        if worst := strictest(filter(None, found)):
            asked = worst.for_user and f"{subject}: {worst.for_user}"
            self._add(self._lifted(replace(worst, reason=f"{subject}: {worst.reason}", for_user=asked)))
            fault = fault or "touches a guarded file"
        if self._hides and usage.shows_stored is not None:
            usage.shows_below = usage.shows_stored
        return fault if self._hides and not is_git else self._guard_below(usage, subject, fault)

    def _guard_below(self, usage: Usage, subject: str, fault: str | None) -> str | None:
        files, found = self._files, []
        try:
            for path in usage.shows_below:
                if restriction := files.read_restriction(path):
                    found.append(restriction)
                    if restriction.decision == "deny":
                        break
                elif not fault and not path.is_relative_to(files.root) and not files.free_to_read(path):
                    fault = f"leaves the workspace for {path}"
            if not fault and self._guards_reading:
                hidden = (path for path in usage.lists_below if files.read_restriction(path, content=False))
                fault = next((f"lists the guarded file {path.name}" for path in hidden), None)
        except TooMany:
            fault = fault or "reaches more files than can be checked"
            if usage.shows_below:
                self._needs_real_view = True
                self._unchecked(f"{subject} reaches files that cannot all be listed", files.guards_reading)
        if worst := strictest(found):
            reason = f"{subject} would show a guarded file: {worst.reason} Name narrower paths, or use Grep."
            asked = f"{subject} would show a restricted file: {worst.for_user or worst.reason}"
            self._add(self._lifted(replace(worst, reason=reason, for_user=asked)))
            return fault or "shows a guarded file"
        return fault

    def _lifted(self, finding: Finding | None) -> Finding | None:
        """A rule for exactly this command is a yes to the secret that it names."""
        if finding is None or finding.decision == "deny" or finding.firm:
            return finding
        return None if self._exactly else replace(finding, suggestion=exact_rule(self._command))

    def _unchecked(self, what: str, matters: bool) -> None:
        if matters and not self._exactly:
            reason = f"{what}, so the deny and ask rules cannot be checked."
            self._add(Finding("ask", reason, firm=True, suggestion=exact_rule(self._command)))

    def _follow_cd(self, part: Part, script: Script, is_first: bool) -> None:
        words = unwrapped(part.words)
        if program(words) not in ("cd", "pushd", "popd"):
            return
        target = words[-1]
        if (
            len(words) != 2
            or not target.known
            or target.pattern
            or target.text.startswith("-")
            or script.loops
        ):
            self._lost = True
        # `cd` takes `..` by name; if that folder is missing, it follows the links.
        written = [joined(folder, target.text) for folder in self._folders]
        reached = [*(Path(os.path.normpath(path)) for path in written), *written]
        # Only the shell's own `cd` moves it, and not a program such as `/usr/bin/cd`.
        is_own = words[0].text in ("cd", "pushd")
        leads = is_first and is_own and re.match(rf"{re.escape(str(part))} *(&&|;|\n)", self._command)
        surely = leads and not script.forks and not self._lost and "||" not in self._command
        if surely and os.access(reached[0], os.X_OK) and os.path.isdir(reached[0]):  # noqa: PTH112
            self._folders = reached[:1]
            return
        folders = list(dict.fromkeys([*self._folders, *reached]))
        self._folders, self._lost = folders[:MAX_FOLDERS], self._lost or len(folders) > MAX_FOLDERS

    def _targets(self, words: Iterable[Word]) -> Iterator[Path]:
        for word in words:
            for folder in self._folders:
                try:
                    yield from (joined(folder, match.text) for match in expand(word, folder))
                except TooMany:
                    yield joined(folder, word.text)

    def _redirects(self, script: Script) -> None:
        for word in script.inputs:
            for path in self._targets([word]):
                self._guard_input(path)
                if self._files.read(path, "Read").decision != "allow":
                    reason = f"No rule allows the redirect from {word.source}."
                    self._add(self._unvouched(reason, f"{_ALLOW} It reads {word.source}."))
            if self._lost or not word.known:
                self._unchecked(f"`< {word.source}` is only known when it runs", self._guards_reading)
                self._add(self._unvouched(f"The file in `< {word.source}` is only known when it runs."))
        for word in script.outputs:
            self.judged.read_only = False
            is_known = word.known and word.pattern is None and not self._lost
            for path in self._targets([word]):
                self.judged.writes += [Path(os.path.normpath(path))] if is_known else []
                self._add(self._lifted(self._write_guard(path)))
                finding = self._files.write(path, "Edit", accept_edits=self._accept_edits)
                # Leave to edit files is not leave to use the shell: some rule must allow a command too.
                if not (is_known and finding.decision == "allow" and self._by_rule):
                    reason = f"No rule allows the redirect that writes {word.source}."
                    self._add(self._unvouched(reason, f"{_ALLOW} It writes {word.source}."))


def _quote(command: str) -> str:
    return f"`{command}`" if len(command) <= 120 else f"`{command[:120]}…`"
