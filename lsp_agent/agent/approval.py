"""Decides whether a prepared call may run: by the rules, the hooks and the user."""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lsp_agent.agent.amendments import amendment
from lsp_agent.agent.denials import denial
from lsp_agent.agent.edit_series import EditSeries
from lsp_agent.agent.file_gate import FileGate
from lsp_agent.agent.hooks import WAIVER, HookRunner, failure_text
from lsp_agent.agent.limits import Limits
from lsp_agent.agent.own_memory import is_memory_call
from lsp_agent.agent.sandboxing import access_for, frozen_files, in_private_tmp, tell_fault
from lsp_agent.agent.state import AgentState
from lsp_agent.agent.supervisor import Relay
from lsp_agent.api.events import Button, Notice, Question
from lsp_agent.api.requests import Answer
from lsp_agent.api.status import Mode
from lsp_agent.checks.protection import Protection
from lsp_agent.extensions.hooks.output import Failure, HookResult
from lsp_agent.log.entries import Change
from lsp_agent.permissions.call import Call, Verdict
from lsp_agent.permissions.confinement import confined
from lsp_agent.permissions.rules import parse_rule, split_rules
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.json import Json
from lsp_agent.system.prompts import prompt
from lsp_agent.system.text import head_and_tail
from lsp_agent.tools.base import Action
from lsp_agent.tools.facts import Explained, Facts
from lsp_agent.workspace.edits import unified_diff
from lsp_agent.workspace.previews import output_head

NOBODY = "There is nobody to ask."
_CANNOT_SAVE = (
    "Commands see only what is on disk, and the agent cannot save files in this editor. "
    "Save the files yourself, and the command will run."
)
_LONGEST_DETAIL = 20_000
_LONGEST_VERSION = 4000


class Denied(Explained):
    """The call may not run. The message is for the model; `feedback` is the user's own words.

    The chat shows `by` whom it was denied, and `why`.
    """

    def __init__(
        self, message: str, feedback: str = "", amended: bool = False, *, by: str = "you", why: str = ""
    ) -> None:
        facts = Facts("denied", f"denied by {by}" if by else "denied", output_head(why))
        super().__init__(f"{message} They said: {feedback}" if feedback else message, facts)
        self.feedback = feedback
        self.amended = amended  # The message holds the user's version of the proposal.


@dataclass(frozen=True)
class Asking:
    """The call that a question is about."""

    call_id: str | None  # None for a call that is not shown.
    arguments: Json
    agreed: bool  # The user has chosen this file, or has already said yes to it.
    hear: Callable[[str], None]  # Takes what the user says with a yes.
    relay: Relay | None
    series: EditSeries | None


class Approval:
    def __init__(self, state: AgentState, hooks: HookRunner, files: FileGate) -> None:
        self._files = files
        self._state = state
        self._hooks = hooks

    def by_rules(
        self,
        call: Call,
        mode: Mode | None = None,
        can_confine: bool = False,
        frozen: Sequence[Protection] = (),
    ) -> Verdict:
        """By the settings, and by what the user and the turn's skills have allowed."""
        state, checkout = self._state, self._state.checkout

        def is_frozen(path: str) -> bool:
            return any(each.protects(path) for each in frozen)

        verdict = checkout.policy.judge(
            call, mode or state.choices.mode, self.added_rules(), can_confine, is_frozen
        )
        return confined(verdict, call, checkout.settings, checkout.free_folders)

    def added_rules(self) -> list[str]:
        state = self._state
        from_skills = [] if state.checkout.settings.current().only_managed_rules else state.turn.rules
        return [*state.choices.rules, *from_skills]

    async def judge(self, action: Action, hook: HookResult | None = None, agreed: bool = False) -> Verdict:
        """Raises `Denied` for what no answer could allow. If the user has `agreed`, only hooks count."""
        verdict = Verdict("allow", "The user chose this.") if agreed else await self._verdict(action)
        if verdict.decision != "deny" and hook:
            verdict = _with_hook(verdict, hook)
        if hook and (hook.failures or hook.decision in ("ask", "deny")):
            verdict = replace(verdict, unvouched=False)
        if verdict.decision == "deny" or (verdict.decision == "ask" and self._state.never_asks):
            raise self._denied(action.call, replace(verdict, decision="deny"))
        return verdict

    def _denied(self, call: Call, verdict: Verdict) -> Denied:
        state = self._state

        def may_edit() -> bool:
            edit = Call("Edit", writes=(state.root / "file",))
            allowed = self.by_rules(edit, state.mode).decision == "allow" and not Limits(state).verdicts(edit)
            return allowed and state.offers("Edit")

        message = denial(call, verdict, state.checkout.policy.rules(self.added_rules()), may_edit)
        why = verdict.reason if verdict.decision == "deny" else f"{NOBODY} {verdict.reason}"
        return Denied(message, by="", why=why)

    async def _verdict(self, action: Action) -> Verdict:
        state, call = self._state, action.call
        if is_memory_call(state, call):
            asks = call.writes and state.checkout.settings.current().auto_memory == "ask"
            call = replace(call, is_own_note=not asks)
        modes, limits = list(dict.fromkeys([state.choices.mode, state.mode])), Limits(state)
        in_auto_mode, frozen = "auto" in modes, frozen_files(state)
        if call.command is not None and (state.role.read_only or "plan" in modes):
            modes = ["plan"]  # The read-only sandbox is stricter than any question of another mode.

        def strictest(can_confine: bool) -> Verdict:
            by_modes = (self.by_rules(call, mode, can_confine, frozen) for mode in modes)
            return _strictest(*by_modes, *limits.verdicts(call))

        if call.command is None and not (call.removes and in_auto_mode):
            verdict = strictest(False)
        else:
            # This may mean walking folders or asking git.
            verdict = await asyncio.to_thread(strictest, True)
            if verdict.decision != "deny" and await self._lacks_sandbox(verdict, in_auto_mode):
                verdict = await asyncio.to_thread(strictest, False)
        if verdict.decision == "deny":
            return verdict
        if state.role.read_only and (call.writes or call.removes):
            return Verdict("deny", "This subagent only reads.")
        path = in_private_tmp(call) if verdict.decision == "ask" and in_auto_mode else None
        if path and not await self._lacks_sandbox(verdict, in_auto_mode):  # A yes would not help.
            raise UserError(prompt(__file__, "private-tmp", path=path))
        if verdict.decision == "allow" and state.turn.proposes and any(path.exists() for path in call.writes):
            return Verdict("ask", "This command only proposes changes to files that exist.", firm=True)
        return action.restriction() or verdict

    async def _lacks_sandbox(self, verdict: Verdict, in_auto_mode: bool) -> bool:
        """Whether the verdict counts on a sandbox that does not work here."""
        state = self._state
        expected = in_auto_mode or state.checkout.settings.current().sandbox.enabled
        if not (expected or verdict.sandbox):
            return False
        fault = await state.environment.shell.sandbox_fault(access_for(state, verdict.sandbox or "writable"))
        if fault and expected:
            tell_fault(state, fault)
        return bool(fault)

    async def ask(
        self,
        action: Action,
        verdict: Verdict,
        asking: Asking,
        failures: Sequence[Failure],
        answer: Answer | None = None,
    ) -> tuple[str | None, Verdict]:
        """Returns the user's own version of the proposal, if they made one, and the verdict to act on.

        With an `answer`, a program has given it in the user's place, or the user has done so earlier.
        """
        question = None
        if answer is None and self._state.options.interactive:
            question = await self._question(action, verdict, asking)
            answer = await self._put(question, asking)
        if answer is None:
            raise self._denied(action.call, verdict)
        if answer.choice == "deny":
            version = self._their_version(question, answer) if question else ""
            raise Denied(
                f"The user denied this call, so it did not run.{version}", answer.feedback, bool(version)
            )
        asking.hear(answer.feedback)
        if answer.choice == "always" and failures:
            self._hooks.waive(failures)
        elif answer.choice == "always":
            self.remember(answer, verdict)
        now = await self.judge(action, agreed=asking.agreed)  # The mode or the rules may have changed.
        return answer.text, _strictest(verdict, now)

    async def _put(self, question: Question, asking: Asking) -> Answer | None:
        if not (asking.series and asking.call_id):
            return await self._state.session.ask(question, asking.relay)
        question = await asking.series.placed(asking.call_id, question)
        if answer := await self._state.session.ask(question, asking.relay):
            asking.series.answered(asking.call_id, answer)
        return answer

    def _their_version(self, question: Question, answer: Answer) -> str:
        """For the model, if the user changed an edit before they denied it."""
        if (text := amendment(question, answer)) is None:
            return ""
        proposed = question.files[0]
        if not self._files.may_volunteer(proposed.path):
            return ""  # The diff would show lines of the file.
        diff = unified_diff(replace(proposed, before=proposed.after, after=text), self._state.root)
        return f" They had changed your proposal, and wrote nothing:\n{head_and_tail(diff, _LONGEST_VERSION)}"

    async def _question(self, action: Action, verdict: Verdict, asking: Asking) -> Question:
        role, reason = self._state.role, verdict.for_user or verdict.reason
        if role.definition and role.in_background:
            reason = f"Requested by the background subagent {role.definition.name}. {reason}"
        rule = ", ".join(verdict.suggestion) or None
        question = Question("", "tool", action.title, reason, rule=rule, call=asking.call_id)
        if action.call.command is not None:
            return replace(question, kind="command", detail=action.call.command)
        if action.preview:
            if not (files := await action.preview()):  # A move, or a binary file: the title says it all.
                return question
            diff = "".join(unified_diff(change, self._state.root) for change in files)
            return replace(question, kind="edit", detail=diff, files=files)
        detail = json.dumps(asking.arguments, indent=2, ensure_ascii=False)
        return replace(question, detail=head_and_tail(detail, _LONGEST_DETAIL))

    def remember(self, answer: Answer, verdict: Verdict) -> None:
        state, emit = self._state, self._state.session.emit
        rules = split_rules(answer.rule) if answer.rule else list(verdict.suggestion)
        try:
            for rule in rules:
                parse_rule(rule)
            if rules and answer.save:
                saved = [state.checkout.settings.save_rule("allow", rule) for rule in rules]
                emit(Notice(f"Saved {', '.join(rules)} in {shown(saved[0], state.root)}."))
            elif rules:
                state.choices.choose(rules=list(dict.fromkeys([*state.choices.rules, *rules])))
        except UserError as error:
            emit(Notice(f"Allowed this once only. {error}", "warning"))

    async def save_for_command(self, call_id: str) -> list[Path]:
        """The shell sees only the disk. Returns the buffers that stay unsaved."""
        state, workspace, turn = self._state, self._state.checkout.workspace, self._state.turn

        def names(paths: list[Path]) -> str:
            return ", ".join(shown(path, state.root) for path in paths)

        def unsaved_here() -> list[Path]:
            return [path for path in workspace.unsaved() if path.is_relative_to(state.root)]

        if not (unsaved := unsaved_here()):
            return []
        # Auto mode does not wait for typing that the agent had no part in: the user may have left.
        if turn.may_save is None and (state.mode != "auto" or self._has_changed(unsaved)):
            reason = "The command sees only what is on disk."
            question = Question("", "save", f"Save {names(unsaved)} first?", reason, call=call_id)
            if not state.options.can_save:
                question = replace(
                    question, reason=_CANNOT_SAVE, buttons=[Button("deny", "Run without saving")]
                )
            answer = await state.session.ask(question)
            if answer and answer.message_follows:
                raise Denied("The user stopped this call, so it did not run.")
            if not unsaved_here():  # The user has saved by hand, and may have to for the next command too.
                return []
            turn.may_save = bool(answer and answer.choice != "deny")
        if turn.may_save:
            await workspace.save(unsaved_here())
        if not (unsaved := unsaved_here()):
            return []
        if not turn.told_unsaved.issuperset(unsaved):
            turn.told_unsaved.update(unsaved)
            text = f"Commands run without the unsaved changes in {names(unsaved)}."
            state.session.emit(Notice(text, "warning"))
        return unsaved

    def _has_changed(self, paths: Sequence[Path]) -> bool:
        changes = self._state.choices.log.all(Change)
        changed = {file["path"] for change in changes for file in change.entry.files}
        return not changed.isdisjoint(map(str, paths))


def _strictest(first: Verdict, *others: Verdict) -> Verdict:
    """What the call reads and writes is as `first` found it. It runs in the tightest of their sandboxes."""
    order, verdicts = ("deny", "ask", "allow"), [first, *others]
    worst = min(verdicts, key=lambda each: (order.index(each.decision), not each.firm, each.unvouched))
    sandbox = min((each.sandbox for each in verdicts), key=("read-only", "writable", None).index)
    read_only = first.read_only or sandbox == "read-only"
    return replace(worst, read_only=read_only, writes=first.writes, sandbox=sandbox)


def _with_hook(verdict: Verdict, hook: HookResult) -> Verdict:
    if hook.failures:
        failed, asks = failure_text(hook.failures), verdict.decision == "ask"
        reason = f"{failed} {verdict.reason}" if asks else failed
        for_user = verdict.for_user and f"{failed} {verdict.for_user}"
        return replace(verdict, decision="ask", reason=reason, suggestion=(WAIVER,), for_user=for_user)
    if not hook.decision or (hook.decision == "allow" and verdict.firm):
        return verdict
    reason = f"A PreToolUse hook says {hook.decision}. {hook.reason}".strip()
    if hook.decision == "ask" and verdict.firm:  # That reason may say that it runs outside the sandbox.
        reason = f"{verdict.reason} {reason}"
    return replace(verdict, decision=hook.decision, reason=reason, suggestion=(), for_user=None)
