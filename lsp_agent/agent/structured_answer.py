"""With `--json-schema`, a turn ends only with a valid call of StructuredOutput, or after too many tries."""

import json
from collections.abc import Sequence

from lsp_agent.agent.state import AgentState
from lsp_agent.agent.turn import Ending
from lsp_agent.api.events import Structured
from lsp_agent.log.entries import Note, Result
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.prompts import prompt
from lsp_agent.tools.structured_output import StructuredOutput

MOST_TRIES = 5


class StructuredAnswer:
    """For one turn."""

    def __init__(self, state: AgentState) -> None:
        self._state = state
        self._is_wanted = state.options.output_schema is not None and not state.is_subagent
        self._tries = 0

    def is_given_by(self, calls: Sequence[Json]) -> bool:
        """After the calls of a reply have run."""
        state = self._state
        if not (self._is_wanted and any(call["name"] == StructuredOutput.name for call in calls)):
            return False
        if state.turn.answer is None:
            results = (item.entry for item in reversed(state.window.items) if isinstance(item.entry, Result))
            self._failed(next((each.text for each in results if each.tool == StructuredOutput.name), ""))
        return state.turn.answer is not None

    def asks_again(self) -> bool:
        """After a reply without calls."""
        if self._is_wanted:
            self._failed("The model answered in plain text.")
            self._state.window.append(Note(prompt(__file__, "answer-missing")))
        return self._is_wanted

    def discard(self) -> None:
        """The work goes on, so the answer may be out of date."""
        if self._is_wanted:
            self._state.turn.answer = None

    def ending(self, said: str) -> Ending:
        if not self._is_wanted:
            return Ending("done", said)
        answer = self._state.turn.answer
        self._state.session.emit(Structured(answer))
        return Ending("done", json.dumps(answer, ensure_ascii=False, separators=(",", ":")))

    def _failed(self, reason: str) -> None:
        self._tries += 1
        if self._tries == MOST_TRIES:
            self._state.session.emit(Structured(None))
            raise UserError(f"No answer fitted --json-schema in {MOST_TRIES} tries. The last: {reason}")
