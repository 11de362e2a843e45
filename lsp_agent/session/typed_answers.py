"""Lets a prompt that is typed while a question waits answer it."""

import re
from dataclasses import replace

from lsp_agent.agent.message import Message
from lsp_agent.api.events import Notice, Question
from lsp_agent.api.requests import Answer, Choice
from lsp_agent.session.session import Session

_YES = "y|yes|yeah|yep|yes please|ok|okay|sure|allow|allow it|approve|go ahead|do it|proceed|lgtm|looks good"
_WORDS: dict[Choice, str] = {
    "allow": _YES,
    "all": "all|allow all|yes to all",
    "always": "always|always allow|allow always",
    "deny": "n|no|nope|no thanks|deny",
}
_MENTION = re.compile(r"(?<!\w)@\S")
_LONGEST_FEEDBACK = 4000  # A call's result may be cut short, and a message never is.


def answer_with(session: Session, message: Message) -> bool:
    """Answers the question that the prompt is meant for, if any. True if nothing is left to send."""
    request = message.request
    is_prose = not (request.action or message.command or message.skill or message.server_prompt)
    if not (session.options.editor and request.typed and is_prose) or request.answers is False:
        return False
    waiting = session.open_questions.meant(request.answers or None)
    if not waiting:
        return False
    question, words = waiting.question, request.text.strip()
    if session.awaits_own_save(question) and _said(words) in _YES.split("|") and not request.attached:
        session.emit(Notice(question.reason, "warning"))
        return True
    choice = None if question.options else _choice(question, words)
    if choice and choice != "deny" and not request.answers and _may_be_unseen(session, question):
        text = f"Your reply was queued, as it may not be meant for this question: {question.title}"
        session.emit(Notice(text))
        return False
    amended = request.amended if request.answers else None
    if choice:
        session.answer(question.id, Answer(choice, text=amended))
        return not request.attached
    if question.kind == "trust" or (question.options and not words):
        return False  # A first prompt is no refusal of trust, and an attachment picks no option.
    needs_message = bool(request.attached or request.selection or _MENTION.search(words))
    if question.options:
        session.answer(question.id, Answer("allow", words))
        return not needs_message
    is_feedback = (
        bool(waiting.relay) and len(words) <= _LONGEST_FEEDBACK and not _prompts_are_guarded(session)
    )
    answer = Answer("deny", words, text=amended)
    if waiting.relay == "subagent" and is_feedback:
        session.answer(question.id, answer)
        return False  # The words may well be meant for the main agent too.
    if needs_message or not is_feedback:
        answer = replace(answer, feedback="", message_follows=True)
    session.answer(question.id, answer)
    return not answer.message_follows


def _choice(question: Question, words: str) -> Choice | None:
    """The button that the words name, if they say nothing else."""
    said = _said(words)
    for button in question.buttons:
        if said == button.label.lower() or said in _WORDS[button.choice].split("|"):
            return button.choice
    return None


def _said(words: str) -> str:
    return " ".join(words.lower().rstrip(".!").replace(",", " ").split())


def _may_be_unseen(session: Session, question: Question) -> bool:
    """For a client that does not say which question it showed."""
    return question.kind == "trust" or session.open_questions.was_just_withdrawn


def _prompts_are_guarded(session: Session) -> bool:
    """Feedback passes no hook, so what a hook might refuse has to go as a message."""
    is_blocked = any(block.what == "prompts" for block in session.checkout.settings.current().blocks)
    return is_blocked or any(
        hook.can_refuse for hook in session.agent.guards.hooks.select("UserPromptSubmit")
    )
