"""Refuses a call that would break a check, before it runs and before the user is asked."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from lsp_agent.agent.approval import Denied
from lsp_agent.agent.check_watch import CheckWatch, way_out
from lsp_agent.agent.file_gate import FileGate
from lsp_agent.agent.state import AgentState
from lsp_agent.api.files import TextChange
from lsp_agent.checks.breaches import Breach, reading
from lsp_agent.checks.check import Check
from lsp_agent.checks.commands import forbidden_parts
from lsp_agent.checks.wording import by_check, heading, listing, places
from lsp_agent.permissions.call import Verdict
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.prompts import prompt
from lsp_agent.system.text import one_line, split_lines
from lsp_agent.tools.base import Action
from lsp_agent.workspace.contents import text_of
from lsp_agent.workspace.diff import differences


class CheckRefusal:
    """For one call."""

    def __init__(self, state: AgentState, watch: CheckWatch, files: FileGate, action: Action) -> None:
        self._state, self._watch, self._files, self._action = state, watch, files, action
        self._in_force = state.environment.checks
        self._commands: dict[Check, str] = {}  # With the part that breaks each.

    async def refuse(self, verdict: Verdict | None) -> None:
        """Raises `Denied`. `verdict` is None if the rules deny the call anyway."""
        state, call = self._state, self._action.call
        written = [*call.writes, *call.removes, *(verdict.writes if verdict else ())]
        if not (checks := await self._watch.update(written)):
            return
        if call.tool == "Read" and verdict and verdict.decision == "allow":
            for path in call.reads:
                state.session.start(state.environment.check_progress.ledger.prepare(checks, path))
        if (command := call.command) and (own := [c for c in checks if c.kind == "forbid_command"]):
            parts = await asyncio.to_thread(
                forbidden_parts, own, command, state.root, state.checkout.policy.readable
            )
            self._commands = {check: part for check, part in zip(own, parts, strict=True) if part}
        checks = [check for check in checks if not check.warns and check not in self._in_force.waived]
        paths = list(dict.fromkeys(each for path in written for each in (path, real(path))))
        breaches = [*await self._edits(checks, paths), *await self._texts(checks, paths, verdict)]
        commands = {check: one_line(part, 300) for check, part in self._commands.items() if check in checks}
        if not (breaches or commands):
            return
        fired = {check: places(own, state.root) for check, own in by_check(breaches).items()} | commands
        for check, what in fired.items():
            self._in_force.fired(check, what)
        lines = [listing(breaches, state.root, self._may_quote)] if breaches else []
        lines += [f"{heading(check)}:\n{part}" for check, part in commands.items()]
        moving = " To move old code to another file, take it out first." * any(b.match for b in breaches)
        advice = moving + " " + way_out(state, fired)
        message = prompt(__file__, "check-refused", breaches="\n".join(lines), advice=advice)
        by = f"the check{'s' * (len(fired) > 1)} {', '.join(check.name for check in fired)}"
        raise Denied(message, by=by, why="\n".join(check.rule for check in fired))

    def let_run(self) -> str:
        """Uses up the waivers that the command needs. Returns the warnings for the model."""
        self._in_force.waived -= self._commands.keys()
        warning = [check for check in self._commands if check.warns]
        for check in warning:
            self._in_force.fired(check, one_line(self._commands[check], 300))
        return "\n".join(f"{heading(check)} warns against this command." for check in warning)

    def _may_quote(self, breach: Breach) -> bool:
        """A line may hold more than the model wrote."""
        line, arguments = breach.match.shown if breach.match else "", self._action.call.arguments.values()
        return any(line in str(value) for value in arguments) or self._files.may_volunteer(breach.path)

    async def _edits(self, checks: Sequence[Check], paths: Sequence[Path]) -> list[Breach]:
        breaches = []
        for check in (check for check in checks if check.kind == "forbid_edit"):
            for path in paths:
                if check.protects(str(path)) and not await self._restores(check, path):
                    breaches.append(Breach(check, path))
        return breaches

    async def _restores(self, check: Check, path: Path) -> bool:
        """Whether the call may be putting back what an earlier one changed."""
        ledger = self._state.environment.check_progress.ledger
        if not (edited := ledger.edited(check, real(path))):
            return path.is_dir() and any(path in each.breach.path.parents for each in ledger.open)
        original = split_lines(text_of(edited.original) or "")

        def distance(text: str | None) -> int:
            regions = differences(original, split_lines(text or ""))
            return sum(each.end - each.start + each.new_end - each.new_start for each in regions)

        changes = [change for change in await self._preview() if change.path == real(path)]
        return not edited.doubtful and all(distance(c.after) < max(1, distance(c.before)) for c in changes)

    async def _texts(
        self, checks: Sequence[Check], paths: Sequence[Path], verdict: Verdict | None
    ) -> list[Breach]:
        if not (self._action.call.writes and any(reading(checks, path) for path in paths)):
            return []
        # Until the call is allowed, a pattern of the model's own must not tell it what a private file holds.
        if not (verdict and verdict.decision == "allow") and not self._files.may_quote(*paths):
            checks = [check for check in checks if check.file and verdict]
        ledger = self._state.environment.check_progress.ledger
        return await ledger.foresee(checks, await self._preview()) if checks else []

    async def _preview(self) -> Sequence[TextChange]:
        try:
            return await self._action.preview() if self._action.preview else ()
        except UserError:  # The call itself will say so.
            return ()
