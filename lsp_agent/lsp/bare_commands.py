"""Code actions as bare commands, for a client that does not declare `codeActionLiteralSupport`."""

from collections.abc import Iterable, Iterator

from lsprotocol import types

from lsp_agent.lsp.arguments import Arguments, range_json
from lsp_agent.lsp.authoring import APPLY_FIX
from lsp_agent.lsp.documents import Documents
from lsp_agent.lsp.editor import Editor
from lsp_agent.system.errors import UserError


def as_commands(
    actions: Iterable[types.CodeAction], editor: Editor, documents: Documents
) -> Iterator[types.Command]:
    """A command cannot carry an edit, so it asks the server to send that edit."""
    for action in actions:
        if action.command:
            yield action.command
        elif action.edit and action.edit.changes and editor.capability("workspace.apply_edit"):
            ((uri, (edit,)),) = action.edit.changes.items()
            fix = {"uri": uri, "range": range_json(edit.range), "text": edit.new_text}
            yield types.Command(
                action.title, APPLY_FIX, arguments=[{**fix, "version": _version(documents, uri)}]
            )


async def apply_fix(arguments: Arguments, editor: Editor, documents: Documents) -> None:
    uri, where, version = arguments.text("uri"), arguments.range(), arguments.get("version", int)
    if where is None:
        raise UserError("Choose this fix from the code actions.")
    if _version(documents, uri) != version:
        raise UserError("The file has changed since this fix was offered. Choose it again.")
    target = types.OptionalVersionedTextDocumentIdentifier(uri=uri, version=version)
    edit = types.TextEdit(range=where, new_text=arguments.text("text"))
    if refusal := await editor.apply(types.TextDocumentEdit(text_document=target, edits=[edit])):
        raise UserError(f"The editor refused the fix: {refusal}.")


def _version(documents: Documents, uri: str) -> int | None:
    document = documents.get(uri)
    return document.version if document else None
