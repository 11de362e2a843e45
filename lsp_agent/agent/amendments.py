"""The user's own version of a plan or an edit that they were asked about."""

from lsp_agent.api.events import Question
from lsp_agent.api.requests import Answer


def amendment(question: Question, answer: Answer) -> str | None:
    """None if they left it as it was proposed."""
    if answer.text is None:
        return None
    if question.kind == "plan":
        return None if answer.text.strip() in ("", question.detail.strip()) else answer.text
    return answer.text if len(question.files) == 1 and answer.text != question.files[0].after else None
