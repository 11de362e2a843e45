"""Checks what an agent's calls, scripts and hooks have changed, and tells it and the user of breaches."""

from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from lsp_agent.agent.file_gate import FileGate
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice, Offer
from lsp_agent.api.files import TextChange
from lsp_agent.checks.check import Check
from lsp_agent.checks.ledger import OpenBreach
from lsp_agent.checks.wording import by_check, heading, listing, places
from lsp_agent.log.entries import Change
from lsp_agent.system.files import real, shown, within
from lsp_agent.system.prompts import prompt
from lsp_agent.system.text import head_and_tail
from lsp_agent.tools.base import Action
from lsp_agent.workspace.checkpoints import uninterrupted
from lsp_agent.workspace.contents import readable_on_disk, text_of
from lsp_agent.workspace.edits import unified_diff

_DIFF_CHARS = 6000


class CheckWatch:
    def __init__(self, state: AgentState, files: FileGate) -> None:
        self._state, self._files = state, files
        self._in_force, self._progress = state.environment.checks, state.environment.check_progress

    async def update(
        self, paths: Iterable[Path] = (), approved: Collection[Path] | None = None
    ) -> list[Check]:
        """Loads the checks, and applies them to the latest changes.

        `approved` is given after a call that may have changed files: those that the user let it change.
        """
        progress = self._progress
        async with progress.lock:
            await self._in_force.load(paths)
            self._keep_removed(approved)
            checks, first, last = self._in_force.latest, progress.checked, progress.log.last_id
            progress.checked = last
            if not any(map(_looks_at_files, checks)):
                progress.ledger.close(progress.ledger.open)
                return checks
            changes = list(progress.changes_after(first))
            opened = await uninterrupted(progress.ledger.record(checks, changes)) if changes else []
            if approved is not None:  # Such a file differs from the new commit, but nobody changed it.
                left, progress.left_by_git = progress.left_by_git, set()
                progress.ledger.close([e for e in opened if e.breach.path in left and not e.breach.match])
            await progress.ledger.refresh()
            self._announce(opened, checks)
        return checks

    async def news(self, approved: Collection[Path] | None = None) -> str:
        """What this agent has not yet heard."""
        state, ledger = self._state, self._progress.ledger
        if any(map(_looks_at_files, self._in_force.latest)):
            await state.turn.follow_ups.finish()
        await self.update(approved=approved)
        if not (untold := [each for each in self.own() if state.log.id not in each.told]):
            return ""
        for each in untold:
            each.told.add(state.log.id)
        ledger.close(warnings := [each for each in untold if each.breach.check.warns])
        doubtful = [each for each in untold if each.doubtful and each not in warnings]
        sure = [each for each in untold if not (each.doubtful or each.breach.check.warns)]
        parts = [
            self.demand(sure) if sure else "",
            prompt(__file__, "check-doubtful", breaches=self._listing(doubtful)) if doubtful else "",
            f"A warning, which need not stop you.\n{self._listing(warnings)}" if warnings else "",
        ]
        return "\n\n".join(filter(None, parts))

    @asynccontextmanager
    async def watching(self, action: Action) -> AsyncIterator[None]:
        """Snapshots show what an MCP tool changes. They take time, so only a check calls for them."""
        state, checkpoints = self._state, self._state.checkout.checkpoints
        if not (action.opaque and any(check.kind != "forbid_command" for check in self._in_force.latest)):
            yield
            return
        async with checkpoints.watching(state.record_changes, "", state.environment.shell):
            yield
        await state.checkout.workspace.refresh(checkpoints.catch_up)

    def own(self) -> list[OpenBreach]:
        """A subagent answers for the files that it changed while it runs. The main agent has the rest."""
        state, breaches = self._state, self._progress.ledger.open
        logs = [state.log] if state.is_subagent else [r.log for r in state.environment.background.running()]
        if not (breaches and logs):
            return breaches
        files = (file for log in logs for record in log.all(Change) for file in record.entry.files)
        changed = {name for file in files for name in (file["path"], file["moved_from"])}
        return [each for each in breaches if (str(each.breach.path) in changed) == state.is_subagent]

    def demand(self, breaches: Sequence[OpenBreach]) -> str:
        advice = way_out(self._state, by_check(each.breach for each in breaches))
        text = prompt(__file__, "check-broken", breaches=self._listing(breaches), advice=advice)
        if any(each.stashed for each in breaches):
            text += "\nThe user's uncommitted work there is in the stash now. `git stash pop` puts it back."
        edited = [each for each in breaches if not (each.breach.match or each.stashed)]
        if diffs := "".join(map(self._way_back, edited[:10])):
            text += "\n" + prompt(__file__, "check-restore", diff=head_and_tail(diffs.rstrip(), _DIFF_CHARS))
        return text

    def _listing(self, breaches: Sequence[OpenBreach]) -> str:
        may_quote = self._files.may_volunteer
        return listing((each.breach for each in breaches), self._state.root, lambda b: may_quote(b.path))

    def _way_back(self, edited: OpenBreach) -> str:
        path, original = edited.breach.path, text_of(edited.original)
        if edited.lost or (edited.original and original is None) or not self._files.may_volunteer(path):
            return ""
        now = self._state.checkout.workspace.unsaved().get(path) or text_of(readable_on_disk(path))
        return unified_diff(TextChange(path, now, original), self._state.root)

    def _announce(self, opened: Sequence[OpenBreach], checks: Sequence[Check]) -> None:
        state, ledger, waived = self._state, self._progress.ledger, self._in_force.waived
        used = waived & {each.breach.check for each in ledger.open}
        lapsed = [
            each for each in ledger.open if each.breach.check in used or each.breach.check not in checks
        ]
        ledger.close([*lapsed, *(each for each in opened if each.breach.path in self._progress.amended)])
        waived -= used
        staying = set(ledger.open)
        for check, own in by_check(each.breach for each in opened if each in staying).items():
            self._in_force.fired(check, where := places(own, state.root))
            state.session.emit(Notice(f"{heading(check)} is broken at {where}.", "warning", "check"))
        for (check, path), reason in ledger.unchecked.items():
            text = f"{heading(check)} could not be tested on {shown(path, state.root)}: {reason}."
            state.session.warn_once(text, "check", [removal(check)])

    def _keep_removed(self, approved: Collection[Path] | None) -> None:
        """Only the user removes a check. One whose file a turn's work removes or changes stays in force."""
        state, progress, loaded = self._state, self._progress, self._in_force.files.latest
        for fault in loaded.faults:
            place = f"{shown(fault.path, state.root)}:{fault.line + 1}"
            state.session.warn_once(f"The check in {place} cannot be loaded. {fault.message}", "check")
        known, progress.from_files = progress.from_files, list(loaded.checks)
        if known == progress.from_files or state.environment.isolated:
            return
        if approved is None and not state.checkout.checkpoints.is_watching:  # Only the user can have.
            return
        for check in known:
            is_off = self._in_force.file_of(check) in self._in_force.switched_off()
            if not (file := check.file) or check in loaded.checks or is_off:
                continue
            is_open = state.checkout.workspace.buffer(file) is not None and file.exists()
            if (is_open and str(real(file)) not in state.turn.changed) or any(
                within(real(file), real(path)) for path in approved or ()
            ):
                continue
            taken = any(each.name == check.name for each in self._in_force.latest)
            self._in_force.add(kept := replace(check, name=check.name + "-before" * taken, file=None))
            text = (
                f"{shown(file, state.root)} was {'changed' if file.exists() else 'removed'} during the turn. "
                f'Its rule stays enforced in this conversation: "{check.rule}"'
            )
            state.session.emit(Notice(text, "warning", "check", [removal(kept)]))


def _looks_at_files(check: Check) -> bool:
    return check.reads_text or check.kind == "forbid_edit"


def removal(check: Check) -> Offer:
    return Offer(f"Stop enforcing {check.name}", f"/checks remove {check.name}")


def way_out(state: AgentState, checks: Iterable[Check]) -> str:
    if not (state.offers("Enforce") and state.options.interactive):
        return "If the check is wrong, say so in your answer."
    return prompt(__file__, "check-waive", name=next(iter(checks)).name)
