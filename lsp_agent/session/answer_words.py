"""The words on a question's buttons, and those for the answer that it got."""

from lsp_agent.agent.amendments import amendment
from lsp_agent.agent.hooks import WAIVER
from lsp_agent.api.events import Button, Question
from lsp_agent.api.requests import Answer
from lsp_agent.permissions.rule_words import in_words
from lsp_agent.permissions.rules import split_rules
from lsp_agent.system.errors import UserError

_HOW_LONG = "(this conversation)"
_YES_AND_NO = {"trust": ("Trust", "Don't trust"), "save": ("Save and run", "Run without saving")}
_DONE = {
    "Allow": "Allowed",
    "Deny": "Denied",
    "Approve": "Approved",
    "Approve and auto-accept": "Approved with auto-accept",
    "Keep planning": "Sent back for more planning",
    "Trust": "Trusted",
    "Don't trust": "Not trusted",
    "Save and run": "Chose to save first",
    "Run without saving": "Chose not to save",
}


def buttons(question: Question) -> list[Button]:
    """For a question that brings none of its own."""
    if question.options:
        return [Button("allow", "Answer"), Button("deny", "Skip")]
    yes, no = _YES_AND_NO.get(question.kind, ("Allow", "Deny"))
    offered = [Button("allow", yes)]
    if question.upcoming:
        offered.append(Button("all", f"Allow {_all_edits(question)}"))
    if question.rule and (allowed := _allowed_by(question.rule, question)):
        offered.append(Button("always", f"Always: {allowed} {_HOW_LONG}"))
    return [*offered, Button("deny", no)]


def saving_label(question: Question) -> str:
    """For "always" with `save`. Empty if the question has no rule that can be saved."""
    allowed = question.rule and question.rule != WAIVER and _allowed_by(question.rule, question)
    return f"Always: {allowed} (save the rule)" if allowed else ""


def summary(question: Question, answer: Answer | None) -> str:
    """`answer` is None if the question was cancelled."""
    if answer is None:
        return "Cancelled"
    if question.options:
        return question.in_words(answer) or "Skipped"
    said = _chosen(question, answer) + (
        ", with your changes" if amendment(question, answer) is not None else ""
    )
    return f"{said}: {answer.feedback.strip()}" if answer.feedback.strip() else said


def _chosen(question: Question, answer: Answer) -> str:
    labels = {button.choice: button.label for button in question.buttons}
    if answer.choice == "all" and question.upcoming:
        return f"Allowed {_all_edits(question)}"
    if answer.choice == "always" and question.rule:
        if not (allowed := _allowed_by(answer.rule or question.rule, question)):
            return "Allowed once"
        is_saved = answer.save and question.rule != WAIVER
        return f"Always allowed: {allowed} {'(saved)' if is_saved else _HOW_LONG}"
    if answer.message_follows and question.kind == "save":
        return "Denied"
    label = labels.get(answer.choice) or labels.get("allow", "Saved")  # The user's own save has no button.
    return _DONE.get(label, label)


def _all_edits(question: Question) -> str:
    count = len(question.upcoming) + 1
    return "both edits" if count == 2 else f"all {count} edits"


def _allowed_by(rules: str, question: Question) -> str:
    """Empty if the rules cannot be parsed."""
    if question.rule == WAIVER:
        return WAIVER
    try:
        return in_words(split_rules(rules), question.detail if question.kind == "command" else "")
    except UserError:
        return ""
