"""Makes a check of the conversation from the model's call."""

from dataclasses import replace

from lsp_agent.agent.check_proposals import Proposals
from lsp_agent.agent.check_trial import tried
from lsp_agent.agent.file_gate import FileGate
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice, Offer
from lsp_agent.checks.check import Check
from lsp_agent.checks.parsing import parse_check
from lsp_agent.checks.sources import source_file, source_line
from lsp_agent.checks.summary import effect, free_name
from lsp_agent.checks.survey import survey
from lsp_agent.log.entries import Prompt
from lsp_agent.system.json import Json
from lsp_agent.system.text import one_line

_SURVEY_SECONDS = 1.0


class CheckMaker:
    """For one turn."""

    def __init__(self, state: AgentState, gate: FileGate) -> None:
        self._state = state
        self._gate = gate
        self._proposals = Proposals(state, gate)

    async def make(self, fields: Json, name: str) -> str:
        """Returns what to tell the model."""
        state, checks = self._state, self._state.environment.checks
        # The log tells, so that it holds after /retry and after a restart too.
        if any(
            each.id in state.in_progress and each.entry.command == "enforce" for each in state.log.all(Prompt)
        ):
            return await self._proposals.propose(fields, name)
        check = parse_check(fields, name, state.root)
        if not ((file := source_file(check)) and self._gate.may_volunteer(file) and source_line(check)):
            check = replace(check, source="")
        await tried(state, self._gate, check)
        caution = await self._caution(check)
        existing = await checks.load()
        binding = [other for other in existing if not checks.files.waits_for_trust(other)]
        if same := next((other for other in binding if other.does_same(check)), None):
            return f"The check {same.name} already enforces this."
        check = replace(check, name=free_name(name, check.rule, {other.name for other in existing}))
        number = checks.add(check, stated=True)
        text = f"Enforced in this conversation: “{one_line(check.rule, 300)}” {effect(check, state.root)}"
        offers = [
            Offer("Save to project", f"/checks save {check.name}"),
            Offer("Undo", f"/undo check {number}"),
        ]
        state.session.emit(Notice(f"{text} {caution}".strip(), topic="check", offers=offers))
        advice = " Call again with examples.breaks to test it." if check.reads_text else " Check `paths`."
        return f"The check {check.name} is in force." + f" {caution}{advice}" * bool(caution)

    async def _caution(self, check: Check) -> str:
        """For a check that nothing has shown to work. It may still be right: the code may be yet to come."""
        state = self._state
        if check.kind != "forbid_edit" and (check.breaks or not check.reads_text):
            return ""
        if check.reads_text and self._gate.reads_are_hooked():
            return "Its pattern is untested."
        matcher, readable = state.environment.checks.files.matcher, self._gate.for_many()
        found = await survey(check, state.checkout.workspace, matcher, readable, _SURVEY_SECONDS)
        if check.reads_text:
            return "" if found and found.count else "Its pattern is untested: it has matched nothing so far."
        return "Its paths match no file yet, unless one that is ignored or private." * bool(
            found and not found.files
        )
