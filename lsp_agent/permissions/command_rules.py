"""Judges a shell command part by part: by the Bash rules, and by the files that each part touches."""

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lsp_agent.permissions.file_rules import FileRules, TooMany
from lsp_agent.permissions.operand_rules import fits_operands
from lsp_agent.permissions.read_only import usage_of
from lsp_agent.permissions.rule_set import Finding, RuleSet, strictest
from lsp_agent.permissions.rules import parse_rule
from lsp_agent.permissions.shared_git import shared_part_changed
from lsp_agent.permissions.shell import MAX_PARTS, Part, Script, parse, rough_parts, sources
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
    hidden_commands,
    hidden_scripts,
    is_harmless_variable,
    program,
    runs_its_input,
    split_git,
    unwrapped,
)

MAX_FOLDERS = 8
MAX_SECONDS = 10  # For looking at files, over all parts.
MAX_NESTED_SCRIPTS = 20


@dataclass
class Judged:
    findings: list[Finding] = field(default_factory=list)
    read_only: bool = True
    writes: list[Path] = field(default_factory=list)


class CommandJudge:
    """Made for one command."""

    def __init__(self, command: str, rules: RuleSet, files: FileRules, accept_edits: bool) -> None:
        self._command = command.strip(" \t\n").encode(errors="replace").decode()
        self._files = files
        self._accept_edits = accept_edits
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
        self._judged = Judged()

    def judge(self) -> Judged:
        script = parse(self._command)
        self._swaps_input = script.swaps_input
        for index, part in enumerate(script.parts):
            self._part(part)
            self._follow_cd(part, script, is_first=index == 0)
        self._redirects(script)
        self._add(self._restriction([self._command], _quote(self._command)))
        if script.doubt or any(runs_its_input(part.words) for part in script.parts):
            self._rough(self._command)
        if script.doubt:
            self._judged.read_only = False
            self._add(self._unvouched(f"The command needs a yes, because {script.doubt}."))
        return self._judged

    def _add(self, finding: Finding | None) -> None:
        if finding:
            self._judged.findings.append(finding)

    def _unvouched(self, reason: str) -> Finding:
        """For what only bare `Bash`, or a rule for exactly this command, can allow."""
        if item := self._exactly or self._anything:
            return item.finding(_quote(self._command))
        return Finding("ask", reason, suggestion=exact_rule(self._command))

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
        self._judged.read_only &= fault is None
        shapes = [[*part.assignments, *part.words], [*(part.assignments if loose else []), *words]]
        texts = [text for shape in shapes for text in _spellings(shape)]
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
        else:
            suggestion = self._suggestion(part, part.assignments if loose else [], words)
            self._add(Finding("ask", f"No rule allows {subject}, which {fault}.", suggestion=suggestion))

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
        self._add(self._restriction(_spellings([*part.assignments, *part.words]), subject))
        fault = self._guard_command(words, subject, part.piped)
        for command in hidden_commands(words):
            self._guard_command(command, subject, piped=False)
        return fault

    def _guard_command(self, words: list[Word], subject: str, piped: bool) -> str | None:
        if not words:
            return None
        name = Word.plain(program(words))
        shapes = [words, [name, *words[1:]], *([[name, *split_git(words)[1]]] if name.text == "git" else [])]
        texts = [text for shape in shapes for text in (*_spellings(shape), " ".join(w.text for w in shape))]
        self._add(self._restriction(texts, subject))
        if self._files.twins.in_worktree and (shared := shared_part_changed(words)):
            reason = f"{subject} changes the {shared} that this worktree shares with the user's checkout."
            self._add(Finding("ask", reason, firm=True))
        for text in hidden_scripts(words):
            self._nested(text)
        faults = [self._guard_files(words, folder, subject, piped) for folder in self._folders]
        return next(filter(None, faults), "runs in a folder that is not known" if self._lost else None)

    def _nested(self, text: str) -> None:
        if self._scripts >= MAX_NESTED_SCRIPTS:
            self._unchecked(
                "It nests too many scripts", bool(self._restricting) or self._files.guards_reading
            )
            return
        self._scripts += 1
        script = parse(text)
        for part in script.parts:
            self._guard(part, _quote(str(part)))
            self._follow_cd(part, script, is_first=False)
        for path in self._targets(script.inputs):
            self._add(self._lifted(self._files.read_restriction(path)))
        for path in self._targets(script.outputs):
            self._add(self._lifted(self._files.write_restriction(path, "Edit")))
        if script.doubt:
            self._rough(text)

    def _rough(self, text: str) -> None:
        parts = rough_parts(text)
        if len(parts) > 10 * MAX_PARTS:
            self._unchecked("It is too long", bool(self._restricting) or self._files.guards_reading)
        for part in parts[: 10 * MAX_PARTS]:
            self._guard(part, _quote(str(part)))

    def _restriction(self, texts: Sequence[str], subject: str) -> Finding | None:
        found = (item for item in self._restricting if any(map(item.rule.matches, texts)))
        return next((item.finding(subject) for item in found), None)

    def _guard_files(self, words: list[Word], folder: Path, subject: str, piped: bool) -> str | None:
        try:
            if time.monotonic() > self._deadline:
                raise TooMany
            usage = usage_of([match for word in words for match in expand(word, folder)], folder, piped)
        except TooMany:
            self._unchecked(f"{subject} matches too many files", self._files.guards_reading)
            return "matches too many files to check"
        if usage.reads_files and (self._lost or not all(word.known for word in words)):
            self._unchecked(
                f"{subject} reads a file that is only known when it runs", self._files.guards_reading
            )
        elif not self._lost and all(word.known for word in words):
            self._judged.writes += [Path(os.path.normpath(path)) for path in usage.changes]
        files, fault = self._files, usage.fault
        found = [files.read_restriction(path) for path in usage.shows]
        found += [files.read_restriction(path, content=False) for path in usage.lists]
        found += [files.write_restriction(path, "Edit") for path in usage.changes]
        found += [files.below(path, "Delete") for path in usage.changes if program(words) in ("rm", "mv")]
        for path in usage.mentions:
            # It may only run the file, or name it, so the user decides.
            if mentioned := files.read_restriction(path, content=False):
                found.append(replace(mentioned, decision="ask", firm=True))
        if fault and any(map(files.twins.in_users_checkout, (folder, *usage.lists))):
            reason = "It acts on the user's checkout, and this conversation has a worktree."
            found.append(Finding("ask", reason, firm=True))
        if outside := next(
            (p for p in (folder, *usage.shows, *usage.lists) if not files.free_to_read(p)), None
        ):
            fault = fault or f"leaves the workspace for {os.path.realpath(outside)}"
        if worst := strictest(filter(None, found)):
            self._add(self._lifted(replace(worst, reason=f"{subject}: {worst.reason}")))
            fault = fault or "touches a guarded file"
        return self._guard_below(usage, subject, fault)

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
            if not fault and files.guards_reading:
                hidden = (path for path in usage.lists_below if files.read_restriction(path, content=False))
                fault = next((f"lists the guarded file {path.name}" for path in hidden), None)
        except TooMany:
            fault = fault or "reaches more files than can be checked"
            if usage.shows_below:
                self._unchecked(f"{subject} reaches files that cannot all be listed", files.guards_reading)
        if worst := strictest(found):
            reason = f"{subject} would show a guarded file: {worst.reason} Name narrower paths, or use Grep."
            self._add(self._lifted(replace(worst, reason=reason)))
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
        written = [folder / target.text for folder in self._folders]
        reached = [*(Path(os.path.normpath(path)) for path in written), *written]
        leads = is_first and re.match(rf"{re.escape(str(part))} *(&&|;|\n)", self._command)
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
                    yield from (folder / match.text for match in expand(word, folder))
                except TooMany:
                    yield folder / word.text

    def _redirects(self, script: Script) -> None:
        for word in script.inputs:
            for path in self._targets([word]):
                self._add(self._lifted(self._files.read_restriction(path)))
                if self._files.read(path, "Read").decision != "allow":
                    self._add(self._unvouched(f"No rule allows the redirect from {word.source}."))
            if self._lost or not word.known:
                self._unchecked(f"`< {word.source}` is only known when it runs", self._files.guards_reading)
                self._add(self._unvouched(f"The file in `< {word.source}` is only known when it runs."))
        for word in script.outputs:
            self._judged.read_only = False
            is_known = word.known and word.pattern is None and not self._lost
            for path in self._targets([word]):
                self._judged.writes += [Path(os.path.normpath(path))] if is_known else []
                self._add(self._lifted(self._files.write_restriction(path, "Edit")))
                finding = self._files.write(path, "Edit", accept_edits=self._accept_edits)
                # Leave to edit files is not leave to use the shell: some rule must allow a command too.
                if not (is_known and finding.decision == "allow" and self._by_rule):
                    self._add(self._unvouched(f"No rule allows the redirect that writes {word.source}."))


def _spellings(words: list[Word]) -> list[str]:
    """The command as written, and without the quotes that make no difference."""
    plain = [word.source if re.search(r"\s", word.text) or not word.text else word.text for word in words]
    found = [" ".join(sources(words)), " ".join(plain)]
    if plain[:2] == ["git", "--no-pager"]:
        found.append(" ".join(["git", *plain[2:]]))
    return found


def _quote(command: str) -> str:
    return f"`{command}`" if len(command) <= 120 else f"`{command[:120]}…`"
