"""Puts the model's questions to the user, and logs each answer as their own words when it is given."""

from collections.abc import Sequence
from dataclasses import replace

from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Question
from lsp_agent.log.entries import ANSWERING, Feedback
from lsp_agent.log.log import Log
from lsp_agent.system.errors import UserError

_GO_ON = "Go on with your best judgement, and say what you assumed."


def can_ask(state: AgentState) -> bool:
    return state.options.interactive and not state.never_asks


async def ask_user(state: AgentState, questions: Sequence[Question], call_id: str) -> str:
    told: list[str] = []
    is_complete = True
    for question in questions:
        answer = await state.session.ask(replace(question, call=call_id)) if can_ask(state) else None
        if answer is None and not told:
            raise UserError(f"Nobody was asked: this run puts no questions to the user. {_GO_ON}")
        if answer is None or not (words := question.in_words(answer)):
            told.append(f"Q: {question.title}\n{'The user skipped it.' if answer else 'It was not asked.'}")
            is_complete = False
            continue
        # After a compaction the call is gone, and "the second" or a bare label must still mean something.
        meant = [question.options[index] for index in answer.picked or ()]
        context = question.detail if answer.feedback else "\n".join(each.description for each in meant)
        state.log.append(Feedback(words, f"{ANSWERING}{question.title}\n{context}".strip(), call_id))
        told.append(_pair(question.title, words))
    return "\n\n".join(told if is_complete else [*told, f"That is no refusal of the work. {_GO_ON}"])


def unfinished(log: Log, call_id: str, cause: str) -> str:
    """The result of a call that ended while a question was open."""
    given = [record.entry for record in log.live(Feedback) if record.entry.call_id == call_id]
    pairs = [_pair(each.about.removeprefix(ANSWERING).partition("\n")[0], each.text) for each in given]
    return "\n\n".join([*pairs, f"{cause} before the user answered{' the rest' if pairs else ''}."])


def _pair(question: str, words: str) -> str:
    return f"Q: {question}\nThe user: {words}"
