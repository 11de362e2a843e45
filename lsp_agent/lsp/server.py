"""`lsp-agent serve`: the pygls server, from its first message to its exit."""

import asyncio
import logging
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from cattrs import Converter
from lsprotocol import converters, types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams, JsonRpcInvalidRequest
from pygls.io_ import run_async
from pygls.lsp.server import LanguageServer
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
    LanguageServerProtocol,
    lsp_method,
)

from lsp_agent import __version__
from lsp_agent.lsp import capabilities
from lsp_agent.lsp.editor import Editor
from lsp_agent.system.errors import UserError
from lsp_agent.system.stdio import CLOSING_TIME, Stdio, on_termination, run_server

if TYPE_CHECKING:
    from lsp_agent.lsp.handlers import Handlers

logger = logging.getLogger(__name__)

REQUEST_FAILED = types.LSPErrorCodes.RequestFailed.value


class Reader(asyncio.StreamReader):
    async def readexactly(self, n: int) -> bytes:
        """One message's body."""
        body = await super().readexactly(n)
        # The request before it starts first, or its range would be read in a text that changed later.
        await asyncio.sleep(0)
        try:
            body.decode()
        except UnicodeDecodeError:
            # Neovim sends a buffer's illegal bytes as they are. A `?` for each keeps the columns right.
            return body.decode(errors="surrogateescape").encode(errors="replace")
        return body


class Protocol(LanguageServerProtocol):
    """pygls's lifecycle and dispatch, with every other message going to `Handlers`."""

    def __init__(self, server: LanguageServer, converter: Converter) -> None:
        super().__init__(server, converter)
        self.ended = asyncio.Event()
        self.exit_code = 0
        self._is_shut_down = False  # pygls's own flag would leave later requests unanswered.
        self._params: types.InitializeParams | None = None
        self._handlers: Handlers | None = None

    @lsp_method(types.INITIALIZE)
    def lsp_initialize(self, params: types.InitializeParams) -> Generator[Any, Any, types.InitializeResult]:
        result = yield from super().lsp_initialize(params)
        encoding = types.PositionEncodingKind(result.capabilities.position_encoding).value
        self._params, self._editor = params, Editor(self, params, encoding)
        self.server_capabilities = capabilities.offered(self._editor)
        return types.InitializeResult(capabilities=self.server_capabilities, server_info=self.server_info)

    async def close(self) -> None:
        if self._handlers:
            with suppress(TimeoutError):
                async with asyncio.timeout(CLOSING_TIME):
                    await self._handlers.close()

    def handle_message(self, message: Any) -> None:
        method = getattr(message, "method", None)
        if self._is_shut_down and method not in (None, types.EXIT):
            if hasattr(message, "id"):
                error = JsonRpcInvalidRequest("The server has been shut down.")
                self._send_response(message.id, error=error.to_response_error())
            return
        self._is_shut_down |= method == types.SHUTDOWN
        super().handle_message(message)

    async def _on_shutdown(self, _: None) -> None:
        await self.close()

    def _on_exit(self, _: None) -> None:
        self.exit_code = 0 if self._is_shut_down else 1
        self.ended.set()

    def _get_handler(self, feature_name: str) -> Callable[[Any], Any]:
        if feature_name == types.SHUTDOWN:
            return self._on_shutdown
        if feature_name == types.EXIT:
            return self._on_exit
        if feature_name == types.INITIALIZE:
            return super()._get_handler(feature_name)
        if self._params is None:
            return _too_early
        if self._handlers is None:
            # Imported only now, so that `initialize` does not wait for the agent.
            from lsp_agent.lsp.handlers import Handlers

            self._handlers = Handlers(self._editor, self._params)
            asyncio.get_running_loop().call_soon(self._prepare_converter)
        if handler := self._handlers.notifications.get(feature_name):
            return handler
        if request := self._handlers.requests.get(feature_name):
            return partial(_answer, request)
        return super()._get_handler(feature_name)

    def _prepare_converter(self) -> None:
        """cattrs writes the code for a message when it first meets one. A first prompt would wait."""
        self._converter.get_structure_hook(types.ExecuteCommandRequest)
        for kind in (
            types.ExecuteCommandResponse,
            types.WorkDoneProgressCreateRequest,
            types.ProgressNotification,
            types.WorkDoneProgressBegin,
        ):
            self._converter.get_unstructure_hook(kind)

    def structure_message(self, data: dict[str, Any]) -> Any:
        try:
            return super().structure_message(data)
        except JsonRpcInvalidParams as error:
            # pygls would leave the editor waiting for ever.
            if "id" in data and "method" in data:
                self._send_response(data["id"], error=error.to_response_error())
            raise


async def _answer(request: Callable[[Any], Any], params: Any) -> Any:
    try:
        return await request(params)
    except UserError as error:
        raise JsonRpcException(message=str(error), code=REQUEST_FAILED) from None


def _too_early(_: Any) -> None:
    raise JsonRpcException(message="Send `initialize` first.", code=types.ErrorCodes.ServerNotInitialized)


def _converter() -> Converter:
    """Our own messages stay plain JSON. pygls would make named tuples, and mangle keys such as URIs."""
    converter = converters.get_converter()
    for kind, payload in (
        (JsonRPCNotification, "params"),
        (JsonRPCRequestMessage, "params"),
        (JsonRPCResponseMessage, "result"),
    ):
        converter.register_structure_hook(kind, partial(_plain_message, payload))
    return converter


def _plain_message(payload: str, data: dict[str, Any], kind: type) -> Any:
    return kind(**{payload: None, **data})


async def _serve() -> int:
    server = LanguageServer("lsp-agent", __version__, protocol_cls=Protocol, converter_factory=_converter)
    protocol = server.protocol
    assert isinstance(protocol, Protocol)
    stdio = Stdio(Reader())
    protocol.set_writer(stdio)
    on_termination(protocol.ended.set)
    reading = asyncio.create_task(run_async(threading.Event(), stdio.reader, protocol, logger))
    reading.add_done_callback(lambda _: protocol.ended.set())
    await protocol.ended.wait()
    await protocol.close()
    reading.cancel()
    await asyncio.gather(reading, return_exceptions=True)
    stdio.close()
    return protocol.exit_code


def serve() -> int:
    """Speak LSP on standard input and output until the editor leaves. Returns the exit code."""
    return run_server(_serve())
