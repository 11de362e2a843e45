"""Keeps a turn going while a breach is open or a required command fails, and says what stays broken."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from lsp_agent.agent.calls import Calls
from lsp_agent.agent.check_watch import CheckWatch, removal, way_out
from lsp_agent.agent.required_commands import command_of, is_due
from lsp_agent.agent.state import AgentState
from lsp_agent.agent.turn import Ending
from lsp_agent.api.events import BrokenCheck, Notice, Offer
from lsp_agent.checks.check import Check
from lsp_agent.checks.wording import by_check, heading, places
from lsp_agent.log.entries import Note
from lsp_agent.system.files import shown
from lsp_agent.system.prompts import prompt
from lsp_agent.system.text import one_line

MOST_ROUNDS = 3
_OUTPUT_CHARS = 6000


class CheckEnding:
    """For one turn of one agent."""

    def __init__(self, state: AgentState, watch: CheckWatch, calls: Calls) -> None:
        self._state, self._watch, self._calls = state, watch, calls
        self._in_force, self._progress = state.environment.checks, state.environment.check_progress
        self._concludes = not state.is_subagent or (state.environment.isolated and not state.role.for_hook)
        self._rounds = 0
        self._failing: set[str] = set()
        self._refused: dict[str, str] = {}  # Commands that may not run, with why. They are not tried again.

    async def sends_back(self, again: bool = False) -> bool:
        """Whether the model must go on. `again` is for a second look, after the Stop hooks."""
        state = self._state
        if not await self._watch.update():
            return False
        await state.checkout.checkpoints.catch_up()
        await self._watch.update()
        notes = await self._run_required(again) if self._concludes else {}
        breaches = [e for e in self._watch.own() if not (e.doubtful or e.breach.check.warns)]
        if not (notes or breaches) or self._rounds == MOST_ROUNDS:
            return False
        self._rounds += 1
        for each in breaches:
            each.told.add(state.log.id)
        parts = [*([self._watch.demand(breaches)] if breaches else []), *notes.values()]
        state.window.append(Note("\n\n".join(["The work is not finished.", *parts])))
        rules = " ".join(f'"{c.rule}"' for c in [*by_check(each.breach for each in breaches), *notes])
        text = (
            f"The agent keeps working (round {self._rounds} of {MOST_ROUNDS}) because a rule is still "
            f"broken: {rules}"
        )
        state.session.emit(Notice(text, topic="check"))
        return True

    def conclude(self, ending: Ending) -> Ending:
        """Tells the user what is broken. It does not hold up a later turn."""
        if not self._concludes:
            return ending
        state, broken = self._state, self._broken()
        edited = [each.breach.path for each in self._progress.ledger.open if not each.breach.match]
        listed = []
        for check, detail in broken.items():
            listed.append(BrokenCheck(check.name, check.rule, detail))
            paths = [shown(path, state.root) for path in edited if check.covers(path)][:3]
            offers = [Offer(f"Revert {path}", f"/revert {path}") for path in paths if not state.is_subagent]
            state.session.emit(Notice(listed[-1].sentence, "warning", "check", [*offers, removal(check)]))
        summary = self._summary(broken)
        self._progress.start_afresh()
        self._in_force.waived.clear()
        return replace(ending, broken=listed, checks=summary)

    def _summary(self, broken: Collection[Check]) -> str:
        """Such as "Checks: 2 passed, 1 broken", of those that cover a file that the turn changed."""
        in_force, progress = self._in_force, self._progress
        paths = {change.path for change in progress.changes_after(progress.began) if not change.ignored}
        warned = {each.breach.check for each in progress.ledger.open}

        def verdict(check: Check) -> str:
            if check in in_force.waived:
                return "waived"
            if in_force.files.waits_for_trust(check):
                return "not run until you trust this project"
            return "with warnings" if check in warned else "passed"

        kept = (c for c in in_force.latest if c not in broken and c.kind != "forbid_command")
        counts = Counter(verdict(check) for check in kept if any(map(check.covers, paths)))
        parts = [f"{count} {words}" for words, count in [("broken", len(broken)), *counts.items()] if count]
        return f"Checks: {', '.join(parts)}" if parts else ""

    def _broken(self) -> dict[Check, str]:
        root, ledger = self._state.root, self._progress.ledger
        broken = {
            check: f"it could not be tested on {shown(path, root)}, as {reason}."
            for (check, path), reason in ledger.unchecked.items()
        }
        for check, own in by_check(e.breach for e in ledger.open if not e.breach.check.warns).items():
            where = places(own, root)
            broken[check] = f"see {where}." if check.reads_text else f"{where} changed."
        for check in self._due():
            command = command_of(check, root)
            state = "fails." if command in self._failing else "has not run since the last change."
            broken[check] = f"`{one_line(command, 200)}` {self._refused.get(command, state)}"
        return broken

    def _due(self) -> list[Check]:
        in_force = self._in_force
        checks = [c for c in in_force.latest if c.kind == "require_success" and c not in in_force.waived]
        return [c for c in checks if not in_force.files.waits_for_trust(c) and is_due(c, self._state)]

    async def _run_required(self, again: bool) -> dict[Check, str]:
        """Returns what to tell the model of each that fails."""
        state, notes, tried = self._state, {}, set(self._refused) | (self._failing if again else set())
        for check in self._due():
            if (command := command_of(check, state.root)) in tried:
                continue
            tried.add(command)
            run = await self._calls.run_for_check(check, command)
            if not run.started:
                self._refused[command] = f"did not run. {one_line(run.outcome.text, 300)}"
            elif run.outcome.is_error:
                self._failing.add(command)
                self._in_force.fired(check, f"{one_line(command, 200)} fails")
                output, advice = self._calls.shortened(run, _OUTPUT_CHARS), way_out(state, [check])
                notes[check] = prompt(
                    __file__,
                    "check-fails",
                    rule=heading(check),
                    command=command,
                    output=output,
                    advice=advice,
                )
            else:
                self._failing.discard(command)
        if tried:  # One command's changes, such as a formatter's, do not send the others round again.
            self._progress.succeeded(tried - self._failing - set(self._refused))
            await self._watch.update()
        return notes
