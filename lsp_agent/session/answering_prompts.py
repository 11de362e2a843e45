"""The prompts that have answered a question. They start no turn, and yet a client waits for their end."""

from dataclasses import replace

from lsp_agent.agent.turn import Ending
from lsp_agent.api.events import Emit, Event, TurnEnd
from lsp_agent.session.work import Submission


class AnsweringPrompts:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._waiting: list[Submission] = []

    def add(self, submission: Submission, in_turn: bool) -> None:
        """It ends with the turn, or at once if there is none."""
        self._waiting.append(submission)
        if not in_turn:
            self._emit(TurnEnd([], "done"))

    def named_in(self, event: Event) -> Event:
        """The event, with their ids if it ends a turn."""
        if not (self._waiting and isinstance(event, TurnEnd) and not event.aside):
            return event
        ended, self._waiting = self._waiting, []
        for submission in ended:
            submission.finish(Ending(event.outcome, event.text))
        return replace(event, prompts=[*event.prompts, *(each.request.id for each in ended)])
