"""The question "Save first?" in an editor that cannot save for the server: the user's own save answers it."""

from dataclasses import replace

from lsp_agent.api.events import Button, Question
from lsp_agent.api.requests import Answer
from lsp_agent.session.session import Session

HOW_TO_SAVE = "Save in the editor, and the command runs."
REASON = f"Commands see only what is on disk, and the agent cannot save here. {HOW_TO_SAVE}"


def as_offered(question: Question) -> Question:
    """Without the answer that would promise a save."""
    if question.kind != "save":
        return question
    return replace(question, reason=REASON, buttons=[Button("deny", "Run without saving")])


def answer_if_saved(session: Session) -> None:
    waiting = [question for question in session.questions() if question.kind == "save"]
    if waiting and not any(path.is_relative_to(session.cwd) for path in session.checkout.workspace.unsaved()):
        for question in waiting:
            session.answer(question.id, Answer("allow"))
