"""Brings a window up to date before a request: instruction files, standing facts, the user's own edits."""

from collections.abc import Sequence
from pathlib import Path

from lsp_agent.agent.check_reminders import Reminders
from lsp_agent.agent.guards import Guards
from lsp_agent.agent.hook_events import tell_loaded
from lsp_agent.agent.standing import StandingFacts
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice, Question
from lsp_agent.context.items import Item
from lsp_agent.instructions.loader import Loaded
from lsp_agent.log.entries import Instruction, Note, Prompt
from lsp_agent.permissions.call import Call
from lsp_agent.system.files import shown
from lsp_agent.tools.read import Read


class Briefing:
    def __init__(self, state: AgentState, guards: Guards, facts: StandingFacts) -> None:
        self._state = state
        self._guards = guards
        self._facts = facts
        self._reminders = Reminders(state)

    def pending(self, active: Path | None) -> list[Item]:
        """What the next prompt will bring with it, if that file is active."""
        instructions = self._state.instructions
        loaded = instructions.load([active] if active else [])
        entries: list[Instruction | Note] = [*instructions.updates(loaded), *self._facts.updates()]
        return [Item(0, entry) for entry in entries]

    def meter(self) -> int:
        """The size of the next request. Every figure that the user sees is this one."""
        window = self._state.window
        return window.used + window.tokens(self.pending(self._state.checkout.active_file))

    async def entries(self) -> list[Instruction | Note]:
        """What to append now. The user hears of files that changed or were left out."""
        state, instructions = self._state, self._state.instructions
        if state.checkout.catalog.visit(instructions.touched):
            await self._guards.trust.ask()
            state.add_usable_tools()
        loaded = instructions.load()
        if loaded.skipped and await self._ask_about_skipped(loaded):
            loaded = instructions.load()
        for skipped in loaded.skipped:
            if skipped.cause not in ("excluded", "hidden"):
                verb = "was only partly loaded" if skipped.cause == "cut" else "was not loaded"
                state.session.warn_once(
                    f"{shown(skipped.path, state.root)} {verb}: {skipped.reason}", "instructions"
                )
        updates = instructions.updates(loaded)
        entries: list[Instruction | Note] = [*updates, *self._facts.updates()]
        if not state.is_subagent:
            tell_loaded(state, self._guards.hooks, updates)
            self._announce(updates)
            if edits := await state.session.take_user_edits(self._guards.files.may_volunteer):
                entries.append(Note("\n\n".join(edits)))
            entries += self._reminders.notes(edits)
            entries += map(Note, state.environment.hooks.take_notes())
        instructions.sent()
        return entries

    def _announce(self, updates: Sequence[Instruction]) -> None:
        state = self._state
        for update in updates:
            if update.kind == "memory" or not state.log.live(Prompt):
                continue
            name = shown(Path(update.path), state.root)
            text = {
                "new": f"Loaded {name} ({update.reason}).",
                "changed": f"{name} changed. The model has the new text.",
                "removed": f"{name} no longer applies. The model has been told.",
            }[update.change]
            state.session.emit(Notice(text, topic="instructions"))

    async def _ask_about_skipped(self, loaded: Loaded) -> bool:
        """Asks about the files that wait for the user. True if any may load now."""
        state, refused = self._state, self._state.checkout.project.refused
        wants = [skipped.want for skipped in loaded.skipped if skipped.waits_for == "trust"]
        state.checkout.settings.want(wants)
        granted = bool(wants) and await self._guards.trust.ask()
        for path in [skipped.path for skipped in loaded.skipped if skipped.waits_for == "approval"]:
            if str(path) in refused:
                continue
            verdict = self._guards.approval.by_rules(Call(Read.name, reads=(path,)))
            question = Question("", "tool", f"Send {shown(path, state.root)} as instructions", verdict.reason)
            answer = await state.session.ask(question) if verdict.decision != "deny" else None
            if answer and answer.choice != "deny":
                state.choices.approved_imports.add(path)
                granted = True
            else:
                refused.add(str(path))
        return granted
