"""A pytest-lsp client that behaves as each real editor does, in front of the real server process."""

import asyncio
import json
import re
import shutil
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from lsprotocol import converters, types
from pygls.exceptions import JsonRpcException, JsonRpcMethodNotFound
from pygls.protocol import JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage
from pytest_lsp.client import DEFAULT_CLIENT_FEATURES, LanguageClient

from tests.support.cli import COMMAND
from tests.support.editor_buffer import Buffer

PATIENCE = 120


@dataclass(frozen=True)
class Profile:
    """`stale` is what becomes of an edit for an old version: "refused", "dropped" or "applied"."""

    capabilities: str
    name: str
    stale: str
    dialogs: bool = True
    reports_edits: bool = True


PROFILES = {
    "vscode": Profile("code-server-1.114.0", "code-server", "refused"),
    "neovim-0.11": Profile("neovim-0.11.7", "Neovim", "dropped"),
    "neovim": Profile("neovim-0.12.2", "Neovim", "dropped"),
    "helix": Profile("helix-25.07.1", "helix", "refused", dialogs=False),
    "eglot": Profile("eglot-1.17.30", "Eglot", "applied", reports_edits=False),
}


def path_of(uri):
    return Path(unquote(urlsplit(uri).path))


def _folders(paths):
    return [types.WorkspaceFolder(uri=path.as_uri(), name=path.name) for path in paths]


def _converter():
    converter = converters.get_converter()
    for kind in (JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage):
        converter.register_structure_hook(kind, lambda data, kind: kind(**data))
    # lsprotocol takes any action that has a command for a bare command.
    action = types.Command | types.CodeAction
    converter.register_structure_hook(action, lambda data, _: converter.structure(data, types.CodeAction))
    return converter


class Editor(LanguageClient):
    """`plugin` is None, or the flags that a plugin sends. Notifications are kept in lists, as JSON."""

    def __init__(self, profile, plugin):
        super().__init__(converter_factory=_converter)
        self.profile = PROFILES[profile]
        self.plugin = plugin
        self.buffers = {}
        self.events, self.statuses, self.reviews, self.dialogs, self.edits = [], [], [], [], []
        self.methods = set()
        self.before_edit = None
        """Called as an edit arrives: the moment for the user to have just typed."""
        self.press = lambda dialog: None
        """The title of the button that answers a dialog, or None to dismiss it."""
        self.answers = {}
        """What the plugin answers to `diagnostics` and `navigate`, as functions of the parameters."""
        self._news = asyncio.Event()
        features = DEFAULT_CLIENT_FEATURES | {
            types.WORKSPACE_APPLY_EDIT: lambda ls, params: ls._apply(params.edit),
            types.WINDOW_SHOW_MESSAGE_REQUEST: lambda ls, params: ls._dialog(params),
            types.WINDOW_SHOW_DOCUMENT: lambda ls, params: ls._show(params),
            types.CLIENT_REGISTER_CAPABILITY: lambda ls, params: None,
            types.WORKSPACE_CODE_LENS_REFRESH: lambda ls, params: None,
            "lspAgent/event": lambda ls, params: ls.events.append(params),
            "lspAgent/status": lambda ls, params: ls.statuses.append(params),
            "lspAgent/review": lambda ls, params: ls.reviews.append(params),
            "lspAgent/save": lambda ls, params: {"saved": ls.save(ls.buffers[params["uri"]])},
            "lspAgent/reload": lambda ls, params: {"reloaded": ls.reload(ls.buffers[params["uri"]])},
            "lspAgent/diagnostics": lambda ls, params: ls.answers["diagnostics"](params),
            "lspAgent/navigate": lambda ls, params: ls.answers["navigate"](params),
        }
        for method, feature in features.items():
            self.feature(method)(lambda ls, params, feature=feature: feature(ls, params))
        handle = self.protocol.handle_message

        def handle_and_wake(message):
            self.methods.add(getattr(message, "method", ""))
            handle(message)
            self._news.set()

        self.protocol.handle_message = handle_and_wake

    async def launch(self, folders, options=None, command=COMMAND):
        await self.start_io(*command, "serve", cwd=Path.home())
        file = Path(__file__).with_name("editor_capabilities") / f"{self.profile.capabilities}.json"
        capabilities = json.loads(file.read_text())
        if self.plugin is not None:
            capabilities["experimental"] = {"lspAgent": self.plugin}
        result = await self.initialize_session(
            types.InitializeParams(
                capabilities=_converter().structure(capabilities, types.ClientCapabilities),
                client_info=types.ClientInfo(name=self.profile.name),
                workspace_folders=_folders(folders) or None,
                initialization_options=options,
            )
        )
        self.offered = result.capabilities
        self.encoding = types.PositionEncodingKind(result.capabilities.position_encoding).value

    @property
    def process(self):
        return self._server

    @property
    def status(self):
        return self.statuses[-1] if self.statuses else {}

    # The user.

    def open(self, path, text=None, *, uri=None):
        """`text` stands for unsaved work that was there before the server started."""
        on_disk = path.read_bytes().decode("utf-8-sig") if path and path.exists() else ""
        buffer = Buffer(uri or path.as_uri(), path, on_disk, self.encoding)
        if self.profile.name == "Eglot":
            buffer.crlf, buffer.text = "\r\n" in on_disk, on_disk.replace("\r\n", "\n")
        buffer.text = buffer.text if text is None else text
        buffer.version = 1 if self.profile.name == "code-server" else 0
        self.attach(buffer)
        return buffer

    def attach(self, buffer):
        self.buffers[buffer.uri] = buffer
        buffer.unreported.clear()
        item = types.TextDocumentItem(
            uri=buffer.uri, language_id="", version=buffer.version, text=buffer.text
        )
        self.text_document_did_open(types.DidOpenTextDocumentParams(text_document=item))

    def close(self, buffer):
        del self.buffers[buffer.uri]
        self.text_document_did_close(types.DidCloseTextDocumentParams(text_document=buffer.id))

    def change_folders(self, added=(), removed=()):
        event = types.WorkspaceFoldersChangeEvent(added=_folders(added), removed=_folders(removed))
        self.workspace_did_change_workspace_folders(types.DidChangeWorkspaceFoldersParams(event=event))

    def focus(self, buffer):
        self.protocol.notify("lspAgent/didFocus", {"textDocument": {"uri": buffer.uri}})

    def type(self, buffer, text, at=None, over=0, *, report=True):
        """Types at an offset, or at the end. Without `report` the editor has yet to tell the server."""
        at = len(buffer.text) if at is None else at
        buffer.history.append(buffer.text)
        buffer.replace(at, at + over, text)
        if report:
            self.report()

    def undo(self, buffer):
        buffer.replace(0, len(buffer.text), buffer.history.pop())
        self.report()

    def save(self, buffer):
        self.report()
        buffer.path.write_bytes((buffer.text.replace("\n", "\r\n") if buffer.crlf else buffer.text).encode())
        self.text_document_did_save(types.DidSaveTextDocumentParams(text_document=buffer.id))
        return True

    def reload(self, buffer):
        self.type(buffer, buffer.path.read_bytes().decode(), 0, len(buffer.text))
        return True

    def report(self):
        for buffer in self.buffers.values():
            if changes := list(buffer.unreported):
                buffer.unreported.clear()
                document = types.VersionedTextDocumentIdentifier(uri=buffer.uri, version=buffer.version)
                params = types.DidChangeTextDocumentParams(text_document=document, content_changes=changes)
                self.text_document_did_change(params)

    async def request(self, method, params=None):
        self.report()
        return await asyncio.wait_for(self.protocol.send_request_async(method, params), PATIENCE)

    def send_raw(self, method, params):
        """A request that lsprotocol would not write, with `params` in bytes. Returns its future."""
        name = f"raw-{len(self.protocol._request_futures)}"
        answer = self.protocol._request_futures[name] = asyncio.get_running_loop().create_future()
        body = b'{"jsonrpc": "2.0", "id": "%b", "method": "%b", "params": %b}' % (
            name.encode(),
            method.encode(),
            params,
        )
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        return answer

    async def run(self, command):
        params = types.ExecuteCommandParams(command=command.command, arguments=command.arguments)
        return await self.request(types.WORKSPACE_EXECUTE_COMMAND, params)

    async def command(self, name, **argument):
        arguments = [argument] if argument else None
        return await self.run(types.Command(title=name, command=f"lspAgent.{name}", arguments=arguments))

    async def actions(self, buffer, selected="", **context):
        """The code actions for a selected text, or for a cursor at an offset, by title."""
        where = buffer.range(selected, selected) if isinstance(selected, int) else buffer.range_of(selected)
        params = types.CodeActionParams(
            text_document=buffer.id,
            range=where,
            context=types.CodeActionContext(**{"diagnostics": [], **context}),
        )
        found = await self.request(types.TEXT_DOCUMENT_CODE_ACTION, params)
        return {action.title.removeprefix("Agent: "): action for action in found}

    async def choose(self, buffer, title, selected="", **context):
        actions = await self.actions(buffer, selected, **context)
        matching = [action for name, action in actions.items() if name.startswith(title)]
        assert matching, f"{title!r} is not among {list(actions)}"
        await self.run(matching[0].command)

    async def hover(self, buffer, word):
        params = types.HoverParams(text_document=buffer.id, position=buffer.range_of(word).start)
        found = await self.request(types.TEXT_DOCUMENT_HOVER, params)
        return found and found.contents.value

    async def ask(self, text, **argument):
        """Sends a prompt, and waits for the end of its turn."""
        done = self.turns
        await self.command("prompt", text=text, **argument)
        await self.until(lambda: self.turns > done)

    # What the user sees.

    async def until(self, condition):
        try:
            async with asyncio.timeout(PATIENCE):
                while not (found := condition()):
                    self._news.clear()
                    await self._news.wait()
        except TimeoutError:
            latest = "\n".join(f"{seen!s:.300}" for seen in [*self.said[-5:], *self.events[-15:]])
            raise AssertionError(f"Still waiting. \n{latest}") from None
        return found

    def of_type(self, kind):
        return [event for event in self.events if event["type"] == kind]

    @property
    def said(self):
        return [message.message for message in self.messages]

    @property
    def turns(self):
        """How many turns have ended."""
        if self.plugin is not None:
            return len(self.of_type("turnEnd"))
        return sum(bool(re.match("Agent: (Done|Stopped)", text)) for text in self.said)

    async def question(self, number=1):
        """Waits for that question, counted from 1. With no plugin, dialogs must be left unanswered."""
        if self.plugin is not None:
            return (await self.until(lambda: self.of_type("question")[number - 1 :]))[0]
        return (await self.until(lambda: [text for text in self.said if "Agent asks" in text][number - 1 :]))[
            0
        ]

    @property
    def chat(self):
        return next((buffer for buffer in self.buffers.values() if "/chat/chat" in buffer.uri), None)

    # The server's requests.

    def _show(self, params):
        self.shown_documents.append(params)
        if params.uri not in self.buffers:
            self.open(path_of(params.uri))
        return types.ShowDocumentResult(success=True)

    def _dialog(self, params):
        if not self.profile.dialogs:
            raise JsonRpcMethodNotFound.of(types.WINDOW_SHOW_MESSAGE_REQUEST)
        self.dialogs.append(params)
        title = self.press(params)
        return title and types.MessageActionItem(title=title)

    def _apply(self, edit):
        (change,) = edit.document_changes
        self.edits.append(change)
        if not isinstance(change, types.TextDocumentEdit):
            return self._operate(change)
        if (buffer := self.buffers.get(change.text_document.uri)) is None:
            return types.ApplyWorkspaceEditResult(applied=False, failure_reason="not open")
        before = buffer.version
        if self.before_edit:
            self.before_edit(buffer)
        typed = buffer.version != before
        version, stale = change.text_document.version, self.profile.stale
        lands = version == buffer.version or stale == "applied" or (stale == "dropped" and version == 0)
        if lands:
            buffer.apply(change.edits)
        if self.profile.name == "code-server":
            self.report()
        elif self.profile.reports_edits or typed:
            asyncio.get_running_loop().call_soon(lambda: self.stopped or self.report())
        return types.ApplyWorkspaceEditResult(applied=lands or stale == "dropped")

    def _operate(self, change):
        if not self.capabilities.workspace.workspace_edit.resource_operations:
            raise JsonRpcException(message="No resource operations", code=-32603)
        source = path_of(change.uri if change.kind == "delete" else change.old_uri)
        inside = [buffer for buffer in self.buffers.values() if buffer.path.is_relative_to(source)]
        if change.kind == "delete":
            source.unlink(missing_ok=True)
            if self.profile.name != "helix":
                for buffer in inside:
                    self.close(buffer)
            return types.ApplyWorkspaceEditResult(applied=True)
        target = path_of(change.new_uri)
        shutil.move(source, target)
        for buffer in inside:
            if self.profile.name != "helix" or buffer.path == source:
                self.close(buffer)
                buffer.path = target / buffer.path.relative_to(source)
                buffer.uri = buffer.path.as_uri()
                self.attach(buffer)
        return types.ApplyWorkspaceEditResult(applied=True)


@asynccontextmanager
async def running_editor(folders, profile="neovim", plugin=None, options=None, command=COMMAND):
    editor = Editor(profile, plugin)
    await editor.launch(folders, options, command)
    try:
        yield editor
    finally:
        try:
            if editor.process.returncode is None:
                await asyncio.wait_for(editor.shutdown_session(), PATIENCE)
        finally:
            if editor.process.returncode is None:
                editor.process.kill()
            await editor.stop()
    assert plugin is not None or not [method for method in editor.methods if method.startswith("lspAgent/")]
