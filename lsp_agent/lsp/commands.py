"""`workspace/executeCommand`. Each command returns at once: editors time out, and Emacs freezes."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Literal, cast, get_args

from lsprotocol import types

from lsp_agent.api.events import TurnEnd
from lsp_agent.api.requests import Answer, Attached, Choice, CodeAction, Request, Selection
from lsp_agent.commands.table import COMMANDS
from lsp_agent.lsp import authoring, messages
from lsp_agent.lsp.arguments import Arguments, range_json, text_range
from lsp_agent.lsp.authoring.features import Authoring
from lsp_agent.lsp.bare_commands import apply_fix
from lsp_agent.lsp.documents import Document, Documents, Mark
from lsp_agent.lsp.editor import Editor
from lsp_agent.lsp.hovers import Hovers
from lsp_agent.lsp.lines import Lines
from lsp_agent.lsp.plain.saving import HOW_TO_SAVE
from lsp_agent.lsp.projects import Projects
from lsp_agent.lsp.session_view import SessionView
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.tasks import Tasks
from lsp_agent.system.text import read_text
from lsp_agent.workspace.disk import TEXT_LIMIT


class Commands:
    def __init__(
        self, editor: Editor, documents: Documents, projects: Projects, hovers: Hovers, features: Authoring
    ) -> None:
        self._editor = editor
        self._documents = documents
        self._projects = projects
        self._host = projects.host
        self._hovers = hovers
        self._authoring = features
        self._tasks = Tasks()
        by_name: dict[str, Callable[[Arguments], Json | Awaitable[Json] | None]] = {
            **{name: partial(self._slash, name) for name in COMMANDS},
            **{name: partial(self._action, name) for name in messages.ACTIONS},
            **{name: partial(self._answer, choice=name) for name in messages.ANSWERS},
            "prompt": self._prompt,
            "answer": self._answer,
            "cancel": self._cancel,
            "keep": partial(self._review, keep=True),
            "revert": partial(self._review, keep=False),
            "new": self._new,
            "switch": self._switch,
            "editQueued": self._edit_queued,
            "withdraw": self._withdraw,
            "chat": self._chat,
            "send": self._send,
        }
        self._handlers = {messages.command_id(name): handler for name, handler in by_name.items()}
        self._handlers |= {
            authoring.IGNORE_FILE: self._ignore_file,
            authoring.OPEN_CHECK: self._open_check,
            authoring.APPLY_FIX: self._apply_fix,
        }

    async def execute(self, params: types.ExecuteCommandParams) -> Json | None:
        if (handler := self._handlers.get(params.command)) is None:
            raise UserError(f"There is no command {params.command}.")
        first = params.arguments[0] if params.arguments else None
        # Helix passes what is typed after a command's name as it stands.
        result = handler(Arguments({"text": first} if isinstance(first, str) else first))
        return await result if isinstance(result, Awaitable) else result

    async def close(self) -> None:
        await self._tasks.cancel()

    def _prompt(self, arguments: Arguments) -> Json | None:
        if arguments.text("text").strip() or arguments.objects("attachments"):
            return self._submit(arguments, arguments.text("text"))
        if self._editor.has_plugin:
            raise UserError("The prompt is empty. Give it a `text`.")
        self._send(arguments)
        return None

    def _slash(self, name: str, arguments: Arguments) -> Json | None:
        return self._submit(arguments, f"/{name} {arguments.text('text')}".strip())

    def _action(self, name: str, arguments: Arguments) -> Json | None:
        if not arguments.text("uri"):
            if not (place := self._projects.last_place):
                raise UserError(
                    f"Choose “{name.title()}” from the code actions, so that the agent knows which code you "
                    "mean."
                )
            arguments.fields |= {"uri": place[0].uri, "range": range_json(place[1])}
        return self._submit(arguments, self._words(arguments, "text"), cast(CodeAction, name))

    def _new(self, arguments: Arguments) -> Json | Awaitable[Json] | None:
        if (name := arguments.fields.get("worktree")) not in (None, False):
            return self._new_in_worktree(arguments, "" if name is True else arguments.text("worktree"))
        if arguments.text("text"):
            return self._slash("new", arguments)
        return {"conversation": self._host.new(self._projects.chosen_by(arguments).session).id}

    async def _new_in_worktree(self, arguments: Arguments, name: str) -> Json:
        """The one command that waits: the conversation has an id only once its worktree is there."""
        session = self._projects.chosen_by(arguments).session
        return {"conversation": (await self._host.new_in_worktree(session, name)).id}

    def _switch(self, arguments: Arguments) -> None:
        if arguments.text("conversation") and not arguments.text("text"):
            self._host.switch(self._projects.chosen_by(arguments).session)
        else:
            self._slash("switch", arguments)

    def _edit_queued(self, arguments: Arguments) -> None:
        session = self._projects.chosen_by(arguments).session
        self._host.edit_queued(session, arguments.id("id") or "", arguments.text("text"))

    def _withdraw(self, arguments: Arguments) -> None:
        self._projects.chosen_by(arguments).session.withdraw(arguments.id("id") or "")

    def _send(self, arguments: Arguments) -> None:
        view = self._projects.chosen_by(arguments)
        if view.plain and (draft := view.plain.chat.take_draft()):
            self._start(view, Request(draft, typed=True, answers=_answered_by(arguments)))
        else:
            self._chat(arguments)
            self._editor.show("Type a message at the end of the chat, then send it.")

    def _chat(self, arguments: Arguments) -> None:
        if (plain := self._projects.chosen_by(arguments).plain) is None:
            raise UserError("The chat file is for editors with no plugin. Use the plugin's own chat.")
        plain.chat.show(take_focus=True)

    def _answer(self, arguments: Arguments, choice: str | None = None) -> None:
        choice = choice or arguments.text("choice")
        if choice not in get_args(Choice):
            raise UserError("`choice` must be allow, all, always or deny.")
        wanted = arguments.id("id")
        for view, question in self._projects.questions(None if wanted else arguments):
            if wanted in (None, question.id):
                if view.session.awaits_own_save(question) and choice != "deny":
                    if view.plain and wanted is None:
                        self._editor.show(
                            f"The agent cannot save files in this editor. {HOW_TO_SAVE}", "warning"
                        )
                        return
                    choice = "deny"  # From a client that draws its own buttons. Nothing will be saved.
                answer = Answer(
                    cast(Choice, choice),
                    feedback=self._words(arguments, "feedback"),
                    rule=arguments.get("rule", str),
                    save=bool(arguments.get("save", bool)),
                    text=arguments.get("text", str),
                    picked=arguments.indexes("picked"),
                )
                view.session.answer(question.id, answer)
                return
        self._editor.show("No question is open." if wanted is None else "That question is already closed.")

    def _cancel(self, arguments: Arguments) -> None:
        self._projects.chosen_by(arguments).session.cancel()

    def _review(self, arguments: Arguments, *, keep: bool) -> None:
        view = self._projects.chosen_by(arguments)
        hunk, uri = arguments.id("hunk"), arguments.text("uri")
        if arguments.text("text") or not (hunk or uri or self._editor.has_plugin):
            self._slash("keep" if keep else "revert", arguments)
            return
        path = self._documents.path(uri)
        if uri and path is None:
            raise UserError(f"{uri} is not a file.")
        if (hunk or path) and not arguments.text("conversation") and not view.reviews(hunk, path):
            others = [each for each in self._projects.views if each.session.root == view.session.root]
            owners = [each for each in others if each.reviews(hunk, path)]
            view = owners[0] if len(owners) == 1 else view
        self._in_background((self._host.keep if keep else self._host.revert)(view.session, hunk, path))

    def _ignore_file(self, arguments: Arguments) -> None:
        self._in_background(self._authoring.ignore_file(self._file(arguments)))

    def _apply_fix(self, arguments: Arguments) -> None:
        self._in_background(apply_fix(arguments, self._editor, self._documents))

    def _open_check(self, arguments: Arguments) -> None:
        self._in_background(self._projects.views.open(self._file(arguments)))

    def _file(self, arguments: Arguments) -> Path:
        if (path := self._documents.path(arguments.text("uri"))) is None:
            raise UserError("This command needs the `uri` of a file.")
        return path

    def _in_background(self, work: Awaitable[object]) -> None:
        async def report() -> None:
            try:
                if isinstance(said := await work, str) and said:
                    self._editor.show(said)
            except UserError as error:
                self._editor.show(str(error), "error")

        self._tasks.start(report())

    def _words(self, arguments: Arguments, name: str) -> str:
        """The named text or, where plain LSP has no way to ask for it, the message typed in the chat."""
        if arguments.get("draft", bool) and (plain := self._projects.chosen_by(arguments).plain):
            return plain.chat.take_draft()
        return arguments.text(name)

    def _submit(self, arguments: Arguments, text: str, action: CodeAction | None = None) -> Json | None:
        uri, where = arguments.text("uri"), arguments.range()
        document, path = self._documents.get(uri), self._documents.path(uri)
        if document and self._projects.chatting_in(document):
            document = path = where = None
        attached = [self._attachment(item) for item in arguments.objects("attachments")]
        selection = mark = None
        if where and (document or path):
            content = document.content if document else self._closed_file(uri)
            start, end = self._extent(content, where, whole_line=action is not None)
            if start < end:
                first, last = content.position(start).line, content.position(end - 1).line
                selection = Selection(first + 1, last + 1, content.text[start:end])
                is_question = action is None and (not text.startswith("/") or text.startswith("/btw "))
                mark = (
                    document.mark(start, end) if document and (action == "explain" or is_question) else None
                )
        if document and not document.is_file:
            shown = selection.text if selection else document.text
            attached.append(Attached(document.name.name or uri, shown, self._documents.origin(uri)))
            selection = None
        diagnostics = [_diagnostic(item) for item in arguments.objects("diagnostics")]
        is_code_action = action is not None or arguments.get("codeAction", bool)
        request = Request(
            text,
            path,
            selection,
            action,
            diagnostics=diagnostics,
            attached=attached,
            typed=not is_code_action,  # That may be the text of a comment.
            id=arguments.id("id") or "",
            answers=_answered_by(arguments),
            amended=arguments.get("amended", str),
        )
        view = self._projects.chosen_by(arguments)
        session = self._host.for_code_action(view.session) if is_code_action else view.session
        end_of_turn = (
            self._start(view, request, document)
            if session is view.session
            else self._host.submit(session, request)
        )
        if document and mark:
            end_of_turn.add_done_callback(partial(self._remember, document, mark))
        return None if session is view.session else {"conversation": session.id}

    def _start(
        self, view: SessionView, request: Request, about: Document | None = None
    ) -> asyncio.Future[TurnEnd]:
        if view.plain:
            place = self._projects.last_place
            view.plain.asked(place if place and place[0] is about else None)
        return self._host.submit(view.session, request)

    def _remember(self, document: Document, mark: Mark, turn: asyncio.Future[TurnEnd]) -> None:
        if not turn.cancelled() and (end := turn.result()).outcome == "done" and end.text.strip():
            self._hovers.remember(document, mark, end.text)

    def _extent(self, content: Lines, where: types.Range, *, whole_line: bool) -> tuple[int, int]:
        """A selection's offsets. An action chosen at a bare cursor is about that line."""
        start, end = content.offset(where.start), content.offset(where.end)
        if not self._editor.is_cursor(content.text[start:end]):
            return start, end
        if not whole_line:
            return start, start
        line = content.position(start).line
        start = content.offset(types.Position(line=line, character=0))
        return start, start + len(content.line(line))

    def _closed_file(self, uri: str) -> Lines:
        try:
            path = self._documents.path(uri)
            return self._documents.lines(read_text(path, TEXT_LIMIT) if path else "")
        except FileNotFoundError:
            raise UserError(f"{path} does not exist, and is not open in the editor.") from None

    def _attachment(self, item: Arguments) -> Attached:
        return Attached(
            item.text("label") or "attachment",
            item.text("text"),
            self._documents.origin(item.text("uri")),
            item.get("image", str),
        )


def _answered_by(arguments: Arguments) -> str | Literal[False] | None:
    return False if arguments.fields.get("answers") is False else arguments.id("answers")


def _diagnostic(item: Arguments) -> str:
    where = item.get("range", dict)
    line = f"line {text_range(where).start.line + 1}: " if where else ""
    origin = " ".join(str(part) for name in ("source", "code") if (part := item.fields.get(name)))
    return line + item.text("message") + (f" ({origin})" if origin else "")
