"""The question "Save first?" in an editor that cannot save for the server: the user's own save answers it."""

from lsp_agent.api.requests import Answer
from lsp_agent.session.session import Session

HOW_TO_SAVE = "Save the files yourself, and the command will run."


def answer_if_saved(session: Session) -> None:
    waiting = [each for each in session.questions() if session.awaits_own_save(each)]
    if waiting and not any(path.is_relative_to(session.cwd) for path in session.checkout.workspace.unsaved()):
        for question in waiting:
            session.answer(question.id, Answer("allow"))
