"""Which project a file belongs to, and which one the user is in."""

import asyncio
from collections.abc import Callable, Iterator
from pathlib import Path

from lsprotocol import types

from lsp_agent.agent.events import Question
from lsp_agent.lsp.arguments import Arguments
from lsp_agent.lsp.buffer_edits import BufferEdits
from lsp_agent.lsp.documents import Document, Documents
from lsp_agent.lsp.editor import Editor
from lsp_agent.lsp.open_project import OpenProject
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.folders import claude_folder, data_folder
from lsp_agent.system.json import Json
from lsp_agent.system.tasks import Tasks
from lsp_agent.workspace.git import repository_root


class Projects:
    """Each workspace folder is a project. Its agent starts when it is first needed."""

    def __init__(
        self,
        editor: Editor,
        documents: Documents,
        params: types.InitializeParams,
        on_files_changed: Callable[[OpenProject], None],
    ) -> None:
        self._editor = editor
        self._documents = documents
        self._edits = BufferEdits(editor)
        self._on_files_changed = on_files_changed
        self._tasks = Tasks()
        self._closing: set[asyncio.Task[None]] = set()
        self._settings: Json = {}
        self._resume: list[str] = []
        try:
            options = Arguments(params.initialization_options)
            self._settings = options.get("settings", dict) or {}
            self._resume = [str(name) for name in options.get("resume", list) or ()]
        except UserError as error:
            editor.show(f"lsp-agent's initializationOptions are wrong. {error}", "error")
        uris = [folder.uri for folder in params.workspace_folders or ()] or [params.root_uri or ""]
        self._folders = [root for uri in uris if (root := documents.folder(uri))]
        if not self._folders and params.root_path:
            self._folders = [real(Path(params.root_path))]
        self._open: dict[Path, OpenProject] = {}
        self._focused: OpenProject | None = None
        self._file: Path | None = None
        self._closed_file: Path | None = None  # It had the focus, and no other file has had it since.
        # Where an editor with no plugin last asked for code actions: the place for a bare command.
        self.last_place: tuple[Document, types.Range] | None = None

    def __iter__(self) -> Iterator[OpenProject]:
        return iter(list(self._open.values()))

    def start(self) -> None:
        # After a restart every conversation comes back, so that none looks lost.
        for root in self._folders if self._resume else self._folders[:1]:
            self._at(root)

    async def close(self) -> None:
        for root in list(self._open):
            self._remove(root)
        await asyncio.shield(asyncio.gather(*self._closing, return_exceptions=True))

    def of(self, path: Path | None) -> OpenProject:
        """A file outside every folder is seen from the project in focus. With no folder it has its own."""
        if path and (root := self._root_of(path)):
            return self._at(root)
        return self._focused or self._at(self._folders[0] if self._folders else real(Path.cwd()))

    def chosen_by(self, arguments: Arguments) -> OpenProject:
        if root := arguments.text("root"):
            return self.of(real(Path(root)))
        return self.of(self._documents.path(arguments.text("uri")))

    def chatting_in(self, document: Document) -> OpenProject | None:
        return self._chat_owner(document.path)

    def questions(self) -> list[tuple[OpenProject, Question]]:
        """Every open question, oldest first."""
        found = [(project, question) for project in self for question in project.session.questions()]
        return sorted(found, key=lambda pair: pair[0].asked_at.get(pair[1].id, 0.0))

    def focus(self, path: Path | None) -> None:
        """With no path, the project stays in focus, and no file goes with its prompts."""
        if owner := self._chat_owner(path):
            self._bring_forward(owner)
            return
        self._file, self._closed_file = path, None
        project = self.of(path)
        project.session.focus(path)
        self._bring_forward(project)

    def opened(self, document: Document) -> None:
        if (owner := self.chatting_in(document)) and owner.plain:
            owner.plain.chat.opened(document)
        elif document.is_file and not self._open:
            self.of(document.name)
        if document.name == self._closed_file:  # Editors close and reopen a document to reload it.
            self.focus(document.name)
        self.used(document)

    def closed(self, document: Document) -> None:
        """A file that the user has closed no longer goes with their prompts."""
        for project in self:
            project.closed(document)
            if project.session.current.focused == document.name:
                project.session.focus(None)
        if document.name == self._file:
            self._file, self._closed_file = None, self._file

    def used(self, document: Document, where: types.Range | None = None) -> None:
        """Plain LSP has no focus event, so the file that the user last touched stands for it."""
        if self._editor.has_plugin or not document.is_file:
            return
        if self.chatting_in(document):
            return
        if where:
            self.last_place = document, where
        if document.name != self._file:
            self.focus(document.name)
            if where is None:
                self.last_place = None

    def change_folders(self, event: types.WorkspaceFoldersChangeEvent) -> None:
        for folder in event.removed:
            if (root := self._documents.folder(folder.uri)) in self._folders and root:
                self._folders.remove(root)
                self._remove(root)
        for folder in event.added:
            if (root := self._documents.folder(folder.uri)) and root not in self._folders:
                self._folders.append(root)
        if self._folders:
            self.focus(self._file if self._file and self._root_of(self._file) else None)

    def configure(self, settings: Json) -> None:
        self._settings = settings
        for project in self:
            project.configure(settings)

    def _root_of(self, path: Path) -> Path | None:
        if owner := self._chat_owner(path):
            return owner.root
        for place in (path, real(path)):
            if roots := [root for root in (*self._folders, *self._open) if place.is_relative_to(root)]:
                return max(roots, key=lambda root: len(root.parts))
        if self._folders or any(path.is_relative_to(real(own)) for own in (claude_folder(), data_folder())):
            return None
        folder = next(parent for parent in (path, *path.parents) if parent.is_dir())
        return real(repository_root(folder) or folder)

    def _chat_owner(self, path: Path | None) -> OpenProject | None:
        return next((project for project in self if project.plain and project.plain.chat.path == path), None)

    def _at(self, root: Path) -> OpenProject:
        if root not in self._open:
            self._open[root] = project = OpenProject(
                root, self._editor, self._documents, self._edits, self._settings, self._on_files_changed
            )
            if self._focused is None:
                self._bring_forward(project)
            project.start(self._resume)
        return self._open[root]

    def _bring_forward(self, project: OpenProject) -> None:
        if self._focused:
            self._focused.in_focus = False
        self._focused = project
        project.bring_forward()

    def _remove(self, root: Path) -> None:
        if project := self._open.pop(root, None):
            project.in_focus = False
            if project is self._focused:
                self._focused = None
            closing = self._tasks.start(project.close())
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)
