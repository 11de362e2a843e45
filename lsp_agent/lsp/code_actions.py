"""The code actions that start the agent."""

from collections.abc import Sequence

from lsprotocol import types

from lsp_agent.lsp.arguments import range_json
from lsp_agent.lsp.documents import Document
from lsp_agent.lsp.messages import code_action
from lsp_agent.lsp.plain import actions as plain
from lsp_agent.lsp.projects import Projects
from lsp_agent.system.json import Json

TITLES = {
    "explain": "Explain",
    "fix": "Fix",
    "edit": "Edit",
    "test": "Write tests",
    "document": "Document",
    "review": "Review",
}


class CodeActions:
    def __init__(self, projects: Projects) -> None:
        self._projects = projects

    def at(self, document: Document, params: types.CodeActionParams) -> list[types.CodeAction]:
        view = self._projects.view_of(document.name if document.is_file else None)
        in_chat = self._projects.chatting_in(document) is not None
        where, diagnostics = params.range, params.context.diagnostics
        invoked = params.context.trigger_kind != types.CodeActionTriggerKind.Automatic
        actions: list[types.CodeAction] = []
        if view.plain:
            sending = plain.send_actions(view.plain) if in_chat else []
            # What is typed under a question with options is most likely its answer.
            is_answer = any(question.options for question in view.session.questions())
            actions += [] if is_answer else sending
            for owner, question in sorted(self._projects.questions(), key=lambda pair: pair[0] is not view):
                actions += (
                    plain.answer_actions(owner.plain, question, owner is not view) if owner.plain else []
                )
            actions += sending if is_answer else []
        # After the answers: the cursor is still on the comment when its run asks a question.
        actions += [] if in_chat else plain.comment_actions(document, where)
        actions += plain.saving_actions(view.plain) if view.plain else []
        if not in_chat and is_wanted(params):
            place: Json = {"uri": document.uri, "range": range_json(where)}
            draft = view.plain.chat.draft() if view.plain else ""
            actions += _requests(place, diagnostics, draft)
            actions += [
                code_action(title, "prompt", {"text": f"/{name}", "codeAction": True, **place})
                for name, title in self._projects.host.skill_actions(view.session).items()
            ]
            if invoked and document.is_file:
                actions.append(
                    code_action("Show instructions for this file", "instructions", {"uri": document.uri})
                )
        if view.plain and invoked:
            actions += plain.other_actions(view.plain, document, where)
            for other in self._projects.views:
                if (
                    other.plain
                    and other is not view
                    and (other.session.root == view.session.root or other.session.state != "idle")
                ):
                    actions += plain.background_actions(other.plain, document, where)
        return actions


def is_wanted(params: types.CodeActionParams) -> bool:
    """Editors ask by themselves at every move of the cursor. An answer would light a bulb on every line."""
    is_automatic = params.context.trigger_kind == types.CodeActionTriggerKind.Automatic
    return not is_automatic or bool(params.context.diagnostics) or params.range.start != params.range.end


def _requests(place: Json, diagnostics: Sequence[types.Diagnostic], draft: str) -> list[types.CodeAction]:
    problems = [
        {
            "range": range_json(found.range),
            "message": found.message,
            "source": found.source,
            "code": found.code,
        }
        for found in diagnostics
    ]
    actions = {name: code_action(title, name, place) for name, title in TITLES.items()}
    if problems:
        for name in ("explain", "fix"):
            actions[name] = code_action(TITLES[name], name, place | {"diagnostics": problems})
        # It costs money, so it names no diagnostic and is not preferred: editors sort such fixes last.
        actions["fix"].kind = types.CodeActionKind.QuickFix
    first = [actions.pop("fix")] if problems else []
    told = (
        [code_action("Edit, using the message typed in the chat", "edit", place | {"draft": True})]
        if draft
        else []
    )
    return [*first, *actions.values(), *told]
