"""The agent's events as the text of the chat file."""

from collections.abc import Sequence
from pathlib import Path

from lsp_agent.api import events
from lsp_agent.api.files import FileEdit
from lsp_agent.commands.chat_words import STATES, offer_list, turn_note
from lsp_agent.commands.markdown import fenced
from lsp_agent.system.files import shown
from lsp_agent.system.text import one_line
from lsp_agent.workspace.file_edits import line_counts

LANGUAGES = {"edit": "diff", "command": "sh", "plan": "markdown"}
MARKS = {"failed": "✗ "}
TITLES_IN_A_RUN = 8


def paragraph(event: events.Event) -> str:
    """Empty for an event that is left out. Replies, calls and questions do not come through here."""
    match event:
        case events.Prompt():
            heading = "You (queued)" if event.queued else "You (on the side)" if event.aside else "You"
            attached = f"\n\n*Attached: {', '.join(event.attachments)}*" if event.attachments else ""
            return f"## {heading}\n\n{event.text}{attached}"
        case events.Notice():
            return "> " + event.text.replace("\n", "\n> ") + offer_list(event.offers)
        case events.Output(transient=False):
            return f"## /{event.command}\n\n{event.text}" + offer_list(event.offers)
        case events.TurnEnd() | events.PastTurn():
            return turn_note(event)
        case events.Reset():
            return "# Conversation"
    return ""


def call_row(
    call: events.ToolCall, result: events.ToolResult | None, notes: Sequence[str], body: str, folder: Path
) -> str:
    """`notes` are the answers to its questions, and `body` what those showed that is worth keeping."""
    title = one_line(call.title, 200)
    if result is None:
        return _row(call, _dotted(title, *notes, "…"), body)
    edits = result.edits
    if is_named := len(edits) == 1 and title.endswith(shown(edits[0].path, folder)):
        title = title.removesuffix(shown(edits[0].path, folder)) + _place(edits[0], folder)
    summary = result.summary or STATES.get(result.state, "")
    if notes and result.state in ("denied", "cancelled"):
        summary = ""
    diffs = [_diff(edit) if is_named else _named_diff(edit, folder) for edit in edits]
    preview = fenced(result.preview, "text") if result.preview.strip() else ""
    return _row(call, MARKS.get(result.state, "") + _dotted(title, summary, *notes), body, *diffs, preview)


def run_row(calls: Sequence[events.ToolCall]) -> str:
    """Several reads and searches. A verb that repeats is said once."""
    pieces, verb = [], ""
    for call in calls[:TITLES_IN_A_RUN]:
        first, _, rest = (title := one_line(call.title, 60)).partition(" ")
        pieces.append(rest if first == verb and rest else title)
        verb = first
    more = len(calls) - len(pieces)
    return _row(calls[0], ", ".join(pieces) + (f", and {more} more" if more else ""))


def open_question(question: events.Question, folder: Path) -> str:
    """What is asked comes last, since a small window shows only the end."""
    if question.options:
        how = f"Answer with a code action, or first type {question.keys_hint} or your own answer below."
        return f"{_decision(question)}\n\n{how}"
    later = ["Then, if you allow all:", *(_named_diff(edit, folder) for edit in question.upcoming)]
    place = question.header and f" ({question.header})"
    labels = " / ".join(button.label for button in question.buttons)
    return _row(
        None,
        one_line(question.title, 200),
        _detail(question),
        *(later if question.upcoming else ()),
        f"**Question{place}:** {question.reason or one_line(question.title, 200)}",
        f"Code actions: {labels}",
    )


def closed_question(question: events.Question, answered: events.Answered) -> str:
    """For one that is not part of a call's row."""
    if question.options:
        return f"{_decision(question)}\n\n" + (
            f"## You\n\n{answered.text}" if answered.text else "*Skipped.*"
        )
    title = one_line(question.title, 200)
    return _row(None, _dotted(title, answered.summary), lasting_detail(question, answered, title))


def lasting_detail(question: events.Question, answered: events.Answered, title: str) -> str:
    """What a question showed that neither the row's title nor the call's result will."""
    if question.kind == "plan" and answered.choice in ("allow", "always"):
        return ""  # It follows as an output.
    is_kept = question.kind in ("plan", "command", "trust") and question.detail.strip() not in title
    return _detail(question) if is_kept else ""


def _decision(question: events.Question) -> str:
    subject = question.header and f" ({question.header})"
    return "### Question\n\n" + fenced(f"{question.title}{subject}\n{question.detail}", "text")


def _detail(question: events.Question) -> str:
    return fenced(question.detail, LANGUAGES.get(question.kind, "text")) if question.detail else ""


def _row(call: events.ToolCall | None, line: str, *parts: str) -> str:
    indent = "  " if call and call.parent else ""
    return indent + "\n".join(filter(None, (f"- {line}", *parts))).replace("\n", f"\n{indent}  ")


def _dotted(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def _place(edit: FileEdit, folder: Path) -> str:
    return shown(edit.path, folder) + (f":{edit.line + 1}" if edit.status == "changed" else "")


def _named_diff(edit: FileEdit, folder: Path) -> str:
    return "\n".join(filter(None, (_dotted(_place(edit, folder), line_counts([edit])), _diff(edit))))


def _diff(edit: FileEdit) -> str:
    more = f"… {edit.omitted} more line{'s' * (edit.omitted > 1)}" if edit.omitted else ""
    return fenced(edit.diff + more, "diff") if edit.diff else ""
