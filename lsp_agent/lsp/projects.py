"""Which project and conversation a message belongs to, and which one the user is in."""

from collections.abc import Callable
from pathlib import Path

from lsprotocol import types

from lsp_agent.api.events import Question
from lsp_agent.lsp.arguments import Arguments
from lsp_agent.lsp.buffer_edits import BufferEdits
from lsp_agent.lsp.documents import Document, Documents
from lsp_agent.lsp.editor import Editor
from lsp_agent.lsp.plain.chat import is_chat_file
from lsp_agent.lsp.plain.saving import answer_if_saved
from lsp_agent.lsp.plain.view import PlainView
from lsp_agent.lsp.session_view import SessionView
from lsp_agent.lsp.views import Views
from lsp_agent.lsp.workspace import BufferWorkspace, as_file
from lsp_agent.system.coalesce import Coalesced
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.folders import claude_folder, data_folder
from lsp_agent.system.json import Json
from lsp_agent.workspace.git import repository_root

NO_FOLDER = (
    "Open a project's folder, or a file in one. The agent does not use your whole home folder as a project "
    "unless you open it as one."
)


class Projects:
    """Each workspace folder is a project. It is opened when it is first needed."""

    def __init__(
        self,
        editor: Editor,
        documents: Documents,
        params: types.InitializeParams,
        on_files_changed: Callable[[Path], None],
    ) -> None:
        self._editor = editor
        self._documents = documents
        self._edits = BufferEdits(editor)
        self.views = Views(editor, documents, self._edits, self._recheck)
        self.host = self.views.host
        self._on_files_changed = on_files_changed
        self._to_recheck: set[Path] = set()
        self._rechecking = Coalesced(self._recheck_all, 0.1)
        self._resume: list[str] = []
        try:
            options = Arguments(params.initialization_options)
            self.host.configure(options.get("settings", dict) or {})
            self._resume = [str(name) for name in options.get("resume", list) or ()]
        except UserError as error:
            editor.show(f"lsp-agent's initializationOptions are wrong. {error}", "error")
        uris = [folder.uri for folder in params.workspace_folders or ()] or [params.root_uri or ""]
        self._folders = [root for uri in uris if (root := documents.folder(uri))]
        # Helix sends its working directory here if it has found no project.
        if not self._folders and params.root_path and not _is_too_wide(real(Path(params.root_path))):
            self._folders = [real(Path(params.root_path))]
        self._file: Path | None = None
        self._closed_file: Path | None = None  # It had the focus, and no other file has had it since.
        # Where an editor with no plugin last asked for code actions: the place for a bare command.
        self.last_place: tuple[Document, types.Range] | None = None

    def start(self) -> None:
        # After a restart every conversation comes back, so that none looks lost.
        for root in self._folders if self._resume else self._folders[:1]:
            self._opened(root)

    async def close(self) -> None:
        await self._rechecking.close()
        await self.views.close()

    def root_of(self, path: Path | None) -> Path:
        """A file outside every folder is seen from the project in focus. With no folder it has its own."""
        if (root := self._choose_root(path)) is None:
            raise UserError(NO_FOLDER)
        return self._opened(root)

    def has_root(self, path: Path | None) -> bool:
        return self._choose_root(path) is not None

    def open_root_of(self, path: Path) -> Path | None:
        """Like `root_of`, but it opens no project."""
        root = self._folder_of(path) or self.views.focused
        return root if root in self.host.roots() else None

    def view_of(self, path: Path | None) -> SessionView:
        """The conversation of a chat file, or else the current one of the file's project."""
        chat = self._chat_at(path)
        return self.views.of(chat.session if chat else self.host.current(self.root_of(path)))

    def chosen_by(self, arguments: Arguments) -> SessionView:
        if conversation := arguments.text("conversation"):
            return self.views.of(self.host.session(conversation))
        if not (root := arguments.text("root")):
            return self.view_of(self._documents.path(arguments.text("uri")))
        if not self._folder_of(path := real(Path(root))):
            raise UserError(f"{root} is not a folder of this workspace.")
        return self.view_of(path)

    def chatting_in(self, document: Document) -> PlainView | None:
        return self._chat_at(document.path)

    def questions(self, arguments: Arguments | None = None) -> list[tuple[SessionView, Question]]:
        """The open questions of what the arguments name, or else all. Oldest first, background ones last."""
        views = list(self.views)
        if arguments and arguments.text("conversation"):
            views = [self.chosen_by(arguments)]
        elif arguments and (arguments.text("root") or arguments.text("uri")):
            root = self.chosen_by(arguments).session.root
            views = [view for view in views if view.session.root == root]
        found = [(view, question) for view in views for question in view.session.questions()]
        return sorted(
            found,
            key=lambda pair: (
                not self.host.is_current(pair[0].session),
                pair[0].asked_at.get(pair[1].id, 0.0),
            ),
        )

    def focus(self, path: Path | None) -> None:
        """With no path, the project stays in focus, and no file goes with its prompts."""
        if chat := self._chat_at(path):
            self.views.bring_forward(chat.session.root)
            return
        if not self.has_root(path):
            return
        self._file, self._closed_file = path, None
        self.host.focus(root := self.root_of(path), path)
        self.views.bring_forward(root)

    def opened(self, document: Document) -> None:
        if view := self.chatting_in(document):
            view.chat.opened(document)
        elif document.is_file and not self.host.roots() and self.has_root(document.name):
            self.root_of(document.name)
        if document.name == self._closed_file:  # Editors close and reopen a document to reload it.
            self.focus(document.name)
        self.used(document)

    def changed(self, document: Document, by_the_user: bool) -> None:
        if view := self.chatting_in(document):
            view.chat_changed()
        elif by_the_user:
            self.used(document)
        self._text_changed(document)

    def saved(self, document: Document, before: str | None) -> None:
        self.host.user_saved(document.path, before, as_file(document, document.text))
        self.files_changed()
        self._go_on_if_saved()

    def closed(self, document: Document) -> None:
        """A file that the user has closed no longer goes with their prompts."""
        if view := self.chatting_in(document):
            view.chat.closed(document)
        self._text_changed(document)
        self.host.file_closed(document.name)
        self._go_on_if_saved()
        if document.name == self._file:
            self._file, self._closed_file = None, self._file

    def used(self, document: Document, where: types.Range | None = None) -> None:
        """Plain LSP has no focus event, so the file that the user last touched stands for it."""
        if self._editor.has_plugin or not document.is_file or is_chat_file(document.path):
            return
        if where:
            self.last_place = document, where
        if document.name != self._file:
            self.focus(document.name)
            if where is None:
                self.last_place = None

    def files_changed(self) -> None:
        for root in self.host.roots():
            self.host.files_changed(root)
            self._recheck(root)

    def change_folders(self, event: types.WorkspaceFoldersChangeEvent) -> None:
        for folder in event.removed:
            if (root := self._documents.folder(folder.uri)) in self._folders and root:
                self._folders.remove(root)
                if root == self.views.focused:
                    self.views.focused = None
                if root in self.host.roots():
                    self.host.close_project(root)
        for folder in event.added:
            if (root := self._documents.folder(folder.uri)) and root not in self._folders:
                self._folders.append(root)
        if self._folders:
            self.focus(self._file if self._file and self._folder_of(self._file) else None)

    def configure(self, settings: Json) -> None:
        self.host.configure(settings)
        self.files_changed()

    def _go_on_if_saved(self) -> None:
        for view in self.views:
            answer_if_saved(view.session)

    def _text_changed(self, document: Document) -> None:
        for view in self.views:
            if not view.session.reviewed_paths().isdisjoint((document.path, document.name)):
                view.review_changed()

    def _choose_root(self, path: Path | None) -> Path | None:
        if root := (path and self._folder_of(path)) or self.views.focused:
            return root
        if self._folders:
            return self._folders[0]
        return None if _is_too_wide(here := real(Path.cwd())) else here

    def _folder_of(self, path: Path) -> Path | None:
        if chat := self._chat_at(path):
            return chat.session.root
        for place in (path, real(path)):
            if roots := [root for root in (*self._folders, *self.host.roots()) if place.is_relative_to(root)]:
                return max(roots, key=lambda root: len(root.parts))
        if self._folders or any(path.is_relative_to(real(own)) for own in (claude_folder(), data_folder())):
            return None
        folder = next(parent for parent in (path, *path.parents) if parent.is_dir())
        guesses = (real(guess) for guess in (repository_root(folder), folder) if guess)
        return next((guess for guess in guesses if not _is_too_wide(guess)), None)

    def _chat_at(self, path: Path | None) -> PlainView | None:
        return next((view.plain for view in self.views if view.plain and view.plain.chat.path == path), None)

    def _opened(self, root: Path) -> Path:
        if root not in self.host.roots():
            self.views.of(
                self.host.open_project(BufferWorkspace(root, self._editor, self._documents, self._edits))
            )
            if self.views.focused is None:
                self.views.bring_forward(root)
            self.host.start(root, self._resume)
            self._recheck(root)
        return root

    def _recheck(self, root: Path) -> None:
        self._to_recheck.add(root)
        self._rechecking.request()

    async def _recheck_all(self) -> None:
        roots, self._to_recheck = self._to_recheck, set()
        for root in roots.intersection(self.host.roots()):
            self._on_files_changed(root)


def _is_too_wide(folder: Path) -> bool:
    """The home folder, or one above it, is a project only if the editor names it as a workspace folder."""
    return real(Path.home()).is_relative_to(folder)
