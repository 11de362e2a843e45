"""Each message from the editor, handed to the part that deals with it."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol import types

from lsp_agent.checks.sources import SOURCE_SUFFIXES
from lsp_agent.lsp.arguments import Arguments
from lsp_agent.lsp.authoring.features import Authoring
from lsp_agent.lsp.bare_commands import as_commands
from lsp_agent.lsp.checks import rules
from lsp_agent.lsp.checks.scope import scope_of
from lsp_agent.lsp.checks.updates import CheckUpdates
from lsp_agent.lsp.code_actions import CodeActions, is_wanted
from lsp_agent.lsp.commands import Commands
from lsp_agent.lsp.diagnostics import Diagnostics
from lsp_agent.lsp.documents import Document, Documents
from lsp_agent.lsp.editor import Editor
from lsp_agent.lsp.hovers import Hovers
from lsp_agent.lsp.messages import EXTENSION, Method
from lsp_agent.lsp.plain.links import linked_place
from lsp_agent.lsp.projects import Projects
from lsp_agent.lsp.queries import QUERIES, Query
from lsp_agent.system.errors import UserError
from lsp_agent.system.programs import child_path
from lsp_agent.system.tasks import Tasks

WATCHED = (
    "**/CLAUDE.md",
    "**/CLAUDE.local.md",
    "**/AGENTS.md",
    "**/.claude/**",
    "**/.mcp.json",
    "**/.git/HEAD",
    "**/.git/logs/HEAD",  # A commit ends the review of its hunks.
)


class Handlers:
    def __init__(self, editor: Editor, params: types.InitializeParams) -> None:
        self._editor = editor
        self._tasks = Tasks()
        self._documents = documents = Documents(editor.counting)
        self._projects = projects = Projects(editor, documents, params, self._files_changed)
        publish = Diagnostics(editor).publish
        self._authoring = Authoring(
            documents,
            lambda path: projects.host.checkout(projects.root_of(path)),
            lambda path: projects.view_of(path).session.tokens,
            partial(publish, "authoring"),
            self._refresh_lenses,
            projects.has_root,
        )
        self._checks = CheckUpdates(documents, projects, partial(publish, "checks"), self._refresh_lenses)
        self._hovers = Hovers(editor)
        self._commands = Commands(editor, documents, projects, self._hovers, self._authoring)
        self._actions = CodeActions(projects)

        self.notifications: dict[str, Callable[[Any], None]] = {
            types.INITIALIZED: self._initialized,
            types.TEXT_DOCUMENT_DID_OPEN: self._did_open,
            types.TEXT_DOCUMENT_DID_CHANGE: self._did_change,
            types.TEXT_DOCUMENT_DID_SAVE: self._did_save,
            types.TEXT_DOCUMENT_DID_CLOSE: self._did_close,
            types.WORKSPACE_DID_CHANGE_WATCHED_FILES: self._did_change_files,
            types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: self._did_change_folders,
            types.WORKSPACE_DID_CHANGE_CONFIGURATION: self._did_change_configuration,
            types.WINDOW_WORK_DONE_PROGRESS_CANCEL: self._cancel_progress,
            Method.DID_FOCUS: self._did_focus,
            Method.ENVIRONMENT: self._environment,
        }
        self.requests: dict[str, Callable[[Any], Awaitable[Any]]] = {
            types.WORKSPACE_EXECUTE_COMMAND: self._commands.execute,
            types.TEXT_DOCUMENT_CODE_ACTION: self._code_actions,
            types.TEXT_DOCUMENT_HOVER: self._hover,
            types.TEXT_DOCUMENT_COMPLETION: self._completion,
            types.TEXT_DOCUMENT_CODE_LENS: self._code_lenses,
            types.TEXT_DOCUMENT_DEFINITION: self._definition,
            types.TEXT_DOCUMENT_DOCUMENT_LINK: self._links,
            **{method: partial(self._query, query) for method, query in QUERIES.items()},
        }

    async def close(self) -> None:
        self._authoring.close()
        await self._checks.close()
        await self._tasks.cancel()
        await self._commands.close()
        await self._projects.close()

    def _initialized(self, _: types.InitializedParams) -> None:
        self._projects.start()
        if self._editor.capability("workspace.did_change_watched_files.dynamic_registration"):
            watching = types.Registration(
                id=EXTENSION,
                method=types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
                register_options={"watchers": [{"globPattern": pattern} for pattern in WATCHED]},
            )
            params = types.RegistrationParams(registrations=[watching])
            self._tasks.start(self._editor.attempt(types.CLIENT_REGISTER_CAPABILITY, params))

    def _did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        if earlier := self._documents.get(params.text_document.uri):
            self._checks.closed(earlier)
        document = self._documents.open(params.text_document)
        self._projects.opened(document)
        if document.is_file:
            self._authoring.changed(document)
            self._checks.opened(document)

    def _did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        if (document := self._documents.get(params.text_document.uri)) is None:
            return
        by_the_user = not document.watchers
        document.update(params.text_document.version, params.content_changes)
        if document.is_file:
            self._projects.changed(document, by_the_user)
            self._authoring.changed(document)
            self._checks.changed(document)

    def _did_save(self, params: types.DidSaveTextDocumentParams) -> None:
        document = self._documents.get(params.text_document.uri)
        if document is None or document.freshness is None or self._projects.chatting_in(document):
            return
        before = document.freshness.saved()
        self._authoring.changed(document)
        self._projects.saved(document, before)

    def _did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        document = self._documents.close(params.text_document.uri)
        if document and document.is_file:
            self._authoring.closed(document)
            self._checks.closed(document)
            self._projects.closed(document)

    def _did_change_files(self, _: types.DidChangeWatchedFilesParams) -> None:
        self._projects.files_changed()

    def _did_change_folders(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        self._projects.change_folders(params.event)

    def _did_change_configuration(self, params: types.DidChangeConfigurationParams) -> None:
        if isinstance(params.settings, dict) and isinstance(settings := params.settings.get(EXTENSION), dict):
            self._projects.configure(settings)

    def _cancel_progress(self, params: types.WorkDoneProgressCancelParams) -> None:
        for view in self._projects.views:
            if view.progress.token == params.token:
                view.session.cancel()

    def _did_focus(self, params: Any) -> None:
        uri = Arguments(Arguments(params).get("textDocument", dict)).text("uri")
        self._projects.focus(self._documents.path(uri))
        self._checks.refresh()  # The user may have been in a terminal.

    def _environment(self, params: Any) -> None:
        arguments = Arguments(params)
        given = arguments.get("variables", dict) or {}
        variables = {name: value for name, value in given.items() if isinstance(value, str)}
        if "PATH" in variables:
            variables["PATH"] = child_path(variables["PATH"], for_shell=True)
        with suppress(UserError):  # The folder has just been removed.
            self._projects.host.set_environment(self._projects.chosen_by(arguments).session.root, variables)

    async def _query(self, query: Query, params: Any) -> Any:
        arguments = Arguments(params)
        return await query(self._projects.host, self._projects.chosen_by(arguments), arguments)

    async def _code_actions(
        self, params: types.CodeActionParams
    ) -> Sequence[types.CodeAction | types.Command]:
        if (document := self._documents.get(params.text_document.uri)) is None:
            return []
        if not self._projects.has_root(document.name if document.is_file else None):
            return []
        self._projects.used(document, params.range)
        actions = self._actions.at(document, params)
        if document.is_file:
            free = await self._authoring.quick_fixes(document, params.range)
            actions = [*free, *actions, *await self._enforce_actions(document, params)]
        wanted = tuple(f"{_kind(kind)}." for kind in params.context.only or [""])
        actions = [
            action for action in actions if f"{_kind(action.kind)}.".startswith(wanted) or "." in wanted
        ]
        if self._editor.takes_action_literals:
            return actions
        return list(as_commands(actions, self._editor, self._documents))

    async def _enforce_actions(
        self, document: Document, params: types.CodeActionParams
    ) -> list[types.CodeAction]:
        subject = await self._authoring.study(document) if is_wanted(params) else None
        if not subject or not (scope := scope_of(self._projects, document.name)):
            return []
        return await rules.enforce_actions(scope, document, subject, params.range.start.line)

    async def _hover(self, params: types.HoverParams) -> types.Hover | None:
        if (document := self._documents.get(params.text_document.uri)) is None:
            return None
        self._projects.used(document)
        answer = self._hovers.at(document, params.position)
        return answer or (
            await self._authoring.hover(document, params.position) if document.is_file else None
        )

    async def _completion(self, params: types.CompletionParams) -> list[types.CompletionItem]:
        if (document := self._file(params)) is None:
            return []
        if view := self._projects.chatting_in(document):
            return await view.complete(document, params.position)
        return await self._authoring.completion(document, params.position)

    async def _code_lenses(self, params: types.CodeLensParams) -> list[types.CodeLens]:
        if (document := self._file(params)) is None:
            return []
        lenses = await self._authoring.code_lenses(document)
        if document.name.suffix.lower() in SOURCE_SUFFIXES and (
            scope := scope_of(self._projects, document.name)
        ):
            lenses += await rules.lenses(scope, document, self._documents)
        return lenses

    async def _definition(self, params: types.DefinitionParams) -> types.Location | None:
        document = self._file(params)
        if document and (view := self._projects.chatting_in(document)):
            return linked_place(document, params.position, view.session.cwd, self._documents)
        return await self._authoring.definition(document, params.position) if document else None

    async def _links(self, params: types.DocumentLinkParams) -> list[types.DocumentLink]:
        document = self._file(params)
        return await self._authoring.links(document) if document else []

    def _file(self, params: Any) -> Document | None:
        document = self._documents.get(params.text_document.uri)
        return document if document and document.is_file else None

    def _files_changed(self, root: Path) -> None:
        self._authoring.files_changed(self._projects.host.checkout(root))
        self._checks.refresh()

    def _refresh_lenses(self) -> None:
        if self._editor.capability("workspace.code_lens.refresh_support"):
            self._tasks.start(self._editor.attempt(types.WORKSPACE_CODE_LENS_REFRESH, None))


def _kind(kind: types.CodeActionKind | str | None) -> str:
    return kind.value if isinstance(kind, types.CodeActionKind) else kind or ""
