"""Code actions in place of a plugin's buttons: comments, answers, the chat, review and offers."""

from pathlib import Path

from lsprotocol import types

from lsp_agent.api.events import Question
from lsp_agent.lsp.arguments import range_json
from lsp_agent.lsp.documents import Document
from lsp_agent.lsp.messages import code_action
from lsp_agent.lsp.plain.comments import comment_at
from lsp_agent.lsp.plain.dialogs import placed_title
from lsp_agent.lsp.plain.view import PlainView
from lsp_agent.session.answer_words import saving_label
from lsp_agent.system.text import one_line
from lsp_agent.workspace.review import extent, listing_mark


def comment_actions(document: Document, where: types.Range) -> list[types.CodeAction]:
    # A selection of whole lines ends at the start of the next.
    last = where.end.line - (where.end.character == 0 and where.end.line > where.start.line)
    if (comment := comment_at(document.content.line, where.start.line, last)) is None:
        return []
    lines = types.Range(
        start=document.at(min(comment.first_line, where.start.line), 0),
        end=document.at(last := max(comment.last_line, last), len(document.content.line(last))),
    )
    note = Path(__file__).with_name("comment.md").read_text(encoding="utf-8").strip()
    argument = {
        "text": comment.text,
        "uri": document.uri,
        "range": range_json(lines),
        "codeAction": True,
        "attachments": [{"label": "AI: comment", "text": note}],
    }
    return [code_action(f"Run “{one_line(comment.text, 50)}”", "prompt", argument, urgent=True)]


def send_actions(view: PlainView) -> list[types.CodeAction]:
    if not (draft := view.chat.draft()):
        return []
    # It does what its title says, even if a question comes or goes before it is chosen.
    waiting = [] if draft.startswith(("/", "!")) else view.session.questions()
    role, answers = (" as the answer", waiting[0].id) if waiting else ("", False)
    return [
        code_action(
            f"Send “{one_line(draft, 50)}”{role}", "send", {**view.address, "answers": answers}, urgent=True
        )
    ]


def answer_actions(view: PlainView, question: Question, of_other: bool) -> list[types.CodeAction]:
    whose = f" (in “{one_line(view.session.title, 30)}”)" if of_other else ""
    answers = (_decisions if question.options else _approvals)(question, view.chat.draft())
    return [
        code_action(text + whose, "answer", {"id": question.id, **view.address, **answer}, urgent=True)
        for text, answer in answers
    ]


def _decisions(question: Question, draft: str) -> list[tuple[str, dict[str, object]]]:
    answers: list[tuple[str, dict[str, object]]] = [
        (f"Answer: {option.key}. {one_line(option.label, 60)}", {"choice": "allow", "picked": [index]})
        for index, option in enumerate(question.options)
    ]
    if draft:
        answers.insert(0, (f"Answer “{one_line(draft, 50)}”", {"choice": "allow", "draft": True}))
    return [*answers, (f"Skip: {one_line(question.title, 60)}", {"choice": "deny"})]


def _approvals(question: Question, draft: str) -> list[tuple[str, dict[str, object]]]:
    answers: list[tuple[str, dict[str, object]]] = []
    for button in question.buttons:
        about = f": {placed_title(question, 60)}" if button.choice in ("allow", "deny") else ""
        answers.append((button.label + about, {"choice": button.choice}))
        if button.choice == "always" and (saving := saving_label(question)):
            answers.append((saving, {"choice": "always", "save": True}))
    return answers + [
        (f"{button.label}, with the chat message as feedback", {"choice": button.choice, "draft": True})
        for button in question.buttons
        if draft and button.choice in ("allow", "deny")
    ]


def saving_actions(view: PlainView) -> list[types.CodeAction]:
    return [
        code_action(f"{offer.title}: {name}", "prompt", {"text": offer.text, **view.address}, urgent=True)
        for name, offer in view.saving_offers().items()
    ]


def other_actions(view: PlainView, document: Document, where: types.Range) -> list[types.CodeAction]:
    in_chat = document.path == view.chat.path
    actions = [] if in_chat else send_actions(view)
    for action in actions:
        action.kind = types.CodeActionKind.Refactor
    status = view.latest or view.session.status()
    if status.state != "idle":
        actions.append(code_action("Stop", "cancel", view.address))
    actions += _review_actions(view, document, where)
    actions += [
        code_action(one_line(offer.title, 70), "prompt", {"text": offer.text, **view.address})
        for offer in view.offers
    ]
    if not in_chat:
        actions.append(code_action("Open the chat", "chat", view.address))
    actions.append(
        code_action(f"Context {status.context.percent}%: show what fills it", "context", view.address)
    )
    if in_chat:
        actions.append(code_action(f"Mode “{status.mode_label}”: switch to the next", "mode", view.address))
        actions.append(code_action("Compact the conversation", "compact", view.address))
        actions.append(code_action("Clear for a new task", "clear", view.address))
        actions.append(
            code_action("New conversation, beside this one", "prompt", view.address | {"text": "/new"})
        )
        actions.append(code_action("List the commands", "help", view.address))
    return actions


def background_actions(view: PlainView, document: Document, where: types.Range) -> list[types.CodeAction]:
    """For a conversation that is not the one in hand."""
    title = f"Switch to “{one_line(view.session.title, 50)}” ({view.session.state})"
    actions = [*_hunk_actions(view, document, where), code_action(title, "switch", view.address)]
    if view.session.state != "idle":
        actions.append(code_action(f"Stop “{one_line(view.session.title, 50)}”", "cancel", view.address))
    return actions


def _hunk_actions(view: PlainView, document: Document, where: types.Range) -> list[types.CodeAction]:
    actions = []
    for file in view.under_review:
        for hunk in file.hunks if file.path in (document.path, document.name) else ():
            if hunk.line <= where.start.line < hunk.line + max(len(hunk.added), 1):
                place = {"uri": document.uri, "hunk": hunk.id, "conversation": view.session.id}
                actions += [
                    code_action(f"{name.title()} this change", name, place) for name in ("keep", "revert")
                ]
    return actions


def _review_actions(view: PlainView, document: Document, where: types.Range) -> list[types.CodeAction]:
    actions = _hunk_actions(view, document, where)
    if view.under_review:
        actions += [
            code_action(
                f"{name.title()} all changes ({extent(view.under_review)})",
                name,
                view.address | {"text": listing_mark(view.under_review)},
            )
            for name in ("keep", "revert")
        ]
    return actions
