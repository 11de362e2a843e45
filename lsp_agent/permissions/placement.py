"""Whether a command runs, and where: outside the sandbox, in the writable one or in the read-only one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from lsp_agent.api.status import Mode
from lsp_agent.permissions.call import Call, Verdict
from lsp_agent.permissions.command_rules import CommandJudge, Judged
from lsp_agent.permissions.file_rules import FileRules
from lsp_agent.permissions.git_outside import needs_outside
from lsp_agent.permissions.irreversible import loss
from lsp_agent.permissions.rule_set import Finding, RuleSet, verdict_of
from lsp_agent.permissions.rules import Rule
from lsp_agent.permissions.shell import parse
from lsp_agent.permissions.words import Word
from lsp_agent.permissions.wrappers import unwrapped
from lsp_agent.sandbox.confinement import Confinement
from lsp_agent.settings.values import SandboxRules
from lsp_agent.system.files import shown

_IN_SANDBOX = Finding("allow", "The command runs in the sandbox.")
_ONLY_LOOKING = "Commands may only look here (in plan mode, and for Explore)"


@dataclass(frozen=True)
class Placement:
    """Made for one command."""

    call: Call
    mode: Mode
    sandbox: SandboxRules
    rules: RuleSet
    files: FileRules
    general: Sequence[Finding]  # What holds wherever it runs.
    is_frozen: Callable[[str], bool]  # Whether a check keeps that path read-only in the sandbox.

    def verdict(self, can_confine: bool) -> Verdict:
        expected = self.mode == "auto" or self.sandbox.enabled
        if expected and not can_confine and self.sandbox.required:
            return Verdict("deny", "The settings require a sandbox, and none works here, so no command runs.")
        if self.mode == "plan":
            return self._in_plan(can_confine)
        if not expected:
            verdict = self._conclude(self._judge(hides=False).judged)
            return self._or_looking(verdict) if can_confine and not self.call.unsandboxed else verdict
        if not can_confine:
            judged = self._judge(hides=False, file_commands=self.mode != "auto").judged
            return self._conclude(judged, more=self._without_sandbox())
        if judged_outside := self._excluded():
            return self._conclude(judged_outside)
        return self._in_sandbox()

    def _judge(self, *, hides: bool, file_commands: bool = True) -> CommandJudge:
        accepts = self.mode in ("acceptEdits", "auto")
        judge = CommandJudge(self._command, self.rules, self.files, accepts, accepts and file_commands, hides)
        judge.judge()
        return judge

    @property
    def _command(self) -> str:
        return self.call.command or ""

    def _conclude(
        self, judged: Judged, where: Confinement | None = None, more: Sequence[Finding] = ()
    ) -> Verdict:
        findings = [*more, *judged.findings, *self.general]
        if where and (lost := self.sandbox.unreadable_in):
            reason = f"A restriction of the sandbox in {lost[0]} cannot be read. Fix that file."
            findings.append(Finding("ask", reason, firm=True))
        return replace(
            verdict_of(findings, self.mode),
            read_only=judged.read_only or where == "read-only",
            writes=() if where == "read-only" else tuple(dict.fromkeys(judged.writes)),
            sandbox=where,
        )

    def _without_sandbox(self) -> list[Finding]:
        if not (self.sandbox.enabled or self.call.unsandboxed):
            return []
        return [Finding("ask", "The sandbox does not work here, so this command runs outside it.", firm=True)]

    def _in_plan(self, can_confine: bool) -> Verdict:
        if self.call.unsandboxed or self.call.arguments.get("run_in_background"):
            return Verdict("deny", f"{_ONLY_LOOKING}, so none runs in the background or outside the sandbox.")
        judged = self._judge(hides=can_confine).judged
        if path := next(filter(self.files.inside, judged.writes), None):
            return Verdict("deny", f"{_ONLY_LOOKING}, and this one changes {shown(path, self.files.root)}.")
        if can_confine:
            return self._conclude(_unasked(judged), "read-only")
        if not judged.read_only and all(found.decision != "deny" for found in judged.findings):
            allowed = "plain ones such as `ls`, `grep` and `git log`"
            return Verdict("deny", f"{_ONLY_LOOKING}. No sandbox works here, so only {allowed} run.")
        return self._conclude(judged, more=self._without_sandbox())

    def _or_looking(self, verdict: Verdict, judge: CommandJudge | None = None) -> Verdict:
        """The verdict, unless the read-only sandbox lets the command run unasked."""
        if verdict.decision == "allow":
            return verdict
        judge = judge or self._judge(hides=True)
        if not judge.only_looks():
            return verdict
        looking = self._conclude(_unasked(judge.judged), "read-only")
        return looking if looking.decision == "allow" else verdict

    def _excluded(self) -> Judged | None:
        """Its judgement outside the sandbox, if the settings exclude every part that does more than read."""
        texts = (each for text in self.sandbox.excluded_commands for each in (text, f"{text} *"))
        patterns = [Rule("Bash", text) for text in texts]

        def is_excluded(words: list[Word]) -> bool:
            text = " ".join(word.source for word in unwrapped(words))
            return any(pattern.matches(text) for pattern in patterns)

        if not patterns or (script := parse(self._command)).doubt:
            return None
        if not any(is_excluded(part.words) for part in script.parts):
            return None
        judged = self._judge(hides=False).judged
        return judged if all(is_excluded([*p.assignments, *p.words]) for p in judged.acting) else None

    def _in_sandbox(self) -> Verdict:
        judge = self._judge(hides=True)
        judged = judge.judged
        verdict = self._conclude(judged, "writable")
        if any(found.decision == "deny" for found in (*judged.findings, *self.general)):
            return verdict
        losses = []
        if self.mode == "auto" or (self.sandbox.auto_allow and verdict.decision != "allow"):
            losses = [judge.unless_exact(found) for found in self._losses(judged)]
            verdict = self._conclude(_unasked(judged), "writable", losses)
        reasons = [found.reason for found in (*judged.findings, *losses) if found.needs_outside]
        reasons += needs_outside(judged.commands, self.files, self.is_frozen)
        if reasons or self.call.unsandboxed:
            return self._outside([*reasons[:1], *(found.reason for found in losses[:1] if found.firm)])
        return self._or_looking(verdict, judge)

    def _losses(self, judged: Judged) -> Iterator[Finding]:
        for words, folders in judged.commands:
            yield from filter(None, (loss(words, folder, self._command, self.files) for folder in folders))

    def _outside(self, reasons: list[str]) -> Verdict:
        if not self.sandbox.may_leave:
            refusal = "The settings let no command run outside the sandbox (allowUnsandboxedCommands)."
            return Verdict("deny", " ".join([*reasons[:1], refusal]))
        judged = self._judge(hides=False).judged
        guards = [
            f.reason for f in (*judged.findings, *self.general) if f.decision == "ask" and not f.unvouched
        ]
        warning = "This command runs outside the sandbox, with all your rights."
        reason = " ".join(dict.fromkeys([warning, *reasons, *guards[:1]]))
        return self._conclude(judged, more=[Finding("ask", reason, firm=True)])


def _unasked(judged: Judged) -> Judged:
    """Without the questions that the sandbox makes needless."""
    left = [found for found in judged.findings if not (found.unvouched or found.hidden)]
    return replace(judged, findings=[_IN_SANDBOX, *(found for found in left if found.decision != "allow")])
