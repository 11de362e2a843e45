"""What the server offers in its answer to `initialize`."""

from lsprotocol import types

from lsp_agent.commands.table import COMMANDS
from lsp_agent.lsp import authoring, messages
from lsp_agent.lsp.editor import Editor


def offered(editor: Editor) -> types.ServerCapabilities:
    kinds = [types.CodeActionKind.QuickFix, types.CodeActionKind.Refactor, types.CodeActionKind.Source]
    folders = types.WorkspaceFoldersServerCapabilities(supported=True, change_notifications=True)
    return types.ServerCapabilities(
        position_encoding=editor.counting.encoding,
        text_document_sync=types.TextDocumentSyncOptions(
            open_close=True, change=types.TextDocumentSyncKind.Incremental, save=True
        ),
        code_action_provider=types.CodeActionOptions(code_action_kinds=kinds)
        if editor.takes_action_literals
        else True,
        code_lens_provider=types.CodeLensOptions(),
        completion_provider=types.CompletionOptions(trigger_characters=["@", "/"]),
        definition_provider=True,
        document_link_provider=types.DocumentLinkOptions(),
        hover_provider=True,
        execute_command_provider=types.ExecuteCommandOptions(commands=_commands(editor)),
        workspace=types.WorkspaceOptions(workspace_folders=folders),
        experimental={messages.EXTENSION: {"protocol": messages.VERSION}},
    )


def _commands(editor: Editor) -> list[str]:
    chat = () if editor.has_plugin else messages.CHAT_COMMANDS
    names = dict.fromkeys([*chat, *messages.ANSWERS, *messages.CONTROLS, *messages.ACTIONS, *COMMANDS])
    return [*map(messages.command_id, names), *authoring.COMMANDS]
