"""The requests and notifications that a client sends. The library calls each method by its name."""

import functools
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

import acp
from acp import RequestError, schema
from acp.connection import StreamDirection, StreamEvent

from lsp_agent import __version__
from lsp_agent.acp import controls
from lsp_agent.acp.auth import auth_methods
from lsp_agent.acp.client import Client
from lsp_agent.acp.folders import Extras, Folder, McpServer
from lsp_agent.acp.history import History
from lsp_agent.acp.prompts import Block, request_of
from lsp_agent.acp.thread import FAILED, Thread
from lsp_agent.acp.threads import NotFound, Threads
from lsp_agent.acp.workspace import ClientWorkspace
from lsp_agent.system.errors import UserError

P = ParamSpec("P")
T = TypeVar("T")
logger = logging.getLogger(__name__)

_CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(),
        resume=schema.SessionResumeCapabilities(),
        delete=schema.SessionDeleteCapabilities(),
        title=schema.SessionTitleCapabilities(),
        close=schema.SessionCloseCapabilities(),
        additional_directories=schema.SessionAdditionalDirectoriesCapabilities(),
    ),
)


def _explained(method: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Clients show only an error's message, which the library would set to "Internal error"."""

    @functools.wraps(method)
    async def explained(*arguments: P.args, **named: P.kwargs) -> T:
        try:
            return await method(*arguments, **named)
        except RequestError:
            raise
        except NotFound as error:
            raise RequestError(RequestError.resource_not_found().code, str(error)) from None
        except (UserError, OSError) as error:
            raise RequestError(FAILED, str(error)) from None
        except Exception as error:
            logger.exception("The request %s failed", method.__name__)
            raise RequestError(FAILED, f"lsp-agent hit a fault of its own: {error!r}.") from None

    return explained


class Methods:
    def __init__(self) -> None:
        self._open_threads: Threads | None = None

    def on_connect(self, connection: acp.Client) -> None:
        self._connection = connection

    def observe(self, event: StreamEvent) -> None:
        """Sees each message once it has been sent."""
        result = event.message.get("result") if event.direction is StreamDirection.OUTGOING else None
        opened = result.get("sessionId") if isinstance(result, dict) else None
        if opened and (thread := self._threads.find(opened)):
            thread.announce()

    async def close(self) -> None:
        if self._open_threads:
            await self._open_threads.close_all()

    @property
    def _threads(self) -> Threads:
        if not self._open_threads:
            raise UserError("Send `initialize` first.")
        return self._open_threads

    @functools.cached_property
    def _history(self) -> History:
        return History(self._threads)

    @_explained
    async def initialize(
        self,
        protocol_version: int,
        client_capabilities: schema.ClientCapabilities | None = None,
        client_info: schema.Implementation | None = None,
        **_: Any,
    ) -> schema.InitializeResponse:
        capabilities = client_capabilities or schema.ClientCapabilities()
        client = Client(self._connection, capabilities, client_info.name if client_info else "")
        self._open_threads = self._open_threads or Threads(client)
        return schema.InitializeResponse(
            protocol_version=1,
            agent_capabilities=_CAPABILITIES,
            auth_methods=auth_methods(capabilities),
            agent_info=schema.Implementation(name="lsp-agent", version=__version__),
        )

    async def authenticate(self, method_id: str, **_: Any) -> None:
        """Each prompt looks for the key again, and says what to do if there is none."""

    @_explained
    async def new_session(
        self,
        cwd: str,
        additional_directories: list[str] | None = None,
        mcp_servers: list[McpServer] | None = None,
        **_: Any,
    ) -> schema.NewSessionResponse:
        thread = await self._threads.open(Folder.at(cwd), Extras.of(additional_directories, mcp_servers))
        return schema.NewSessionResponse(session_id=thread.id, **_pickers(thread))

    @_explained
    async def load_session(
        self,
        cwd: str,
        session_id: str,
        additional_directories: list[str] | None = None,
        mcp_servers: list[McpServer] | None = None,
        **_: Any,
    ) -> schema.LoadSessionResponse:
        extras = Extras.of(additional_directories, mcp_servers)
        thread = await self._threads.open(Folder.at(cwd), extras, session_id)
        await thread.replay()
        thread.announce()
        return schema.LoadSessionResponse(**_pickers(thread))

    @_explained
    async def resume_session(
        self,
        cwd: str,
        session_id: str,
        additional_directories: list[str] | None = None,
        mcp_servers: list[McpServer] | None = None,
        **_: Any,
    ) -> schema.ResumeSessionResponse:
        extras = Extras.of(additional_directories, mcp_servers)
        thread = await self._threads.open(Folder.at(cwd), extras, session_id)
        thread.announce()
        return schema.ResumeSessionResponse(**_pickers(thread))

    @_explained
    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        return self._history.page(cwd, cursor)

    @_explained
    async def set_session_title(
        self, session_id: str, title: str, **_: Any
    ) -> schema.SetSessionTitleResponse:
        return schema.SetSessionTitleResponse(title=await self._history.rename(session_id, title))

    @_explained
    async def delete_session(self, session_id: str, **_: Any) -> schema.DeleteSessionResponse:
        await self._history.delete(session_id)
        return schema.DeleteSessionResponse()

    @_explained
    async def close_session(self, session_id: str, **_: Any) -> None:
        await self._threads.close(session_id)

    @_explained
    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        cancels = known.cancels if (known := self._threads.find(session_id)) else 0
        thread = await self._threads.use(session_id)
        request = request_of(prompt, thread.folder, are_in_place=thread.client.is_zed)
        if isinstance(workspace := thread.session.checkout.workspace, ClientWorkspace):
            await workspace.begin_prompt(each.path for each in request.attached if each.path)
        is_cancelled = thread.cancels != cancels
        return schema.PromptResponse(
            stop_reason="cancelled" if is_cancelled else await thread.prompt(request)
        )

    async def cancel(self, session_id: str, **_: Any) -> None:
        if self._open_threads and (thread := self._open_threads.find(session_id)):
            thread.cancel()

    @_explained
    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await (await self._threads.use(session_id)).choose("mode", mode_id)

    @_explained
    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        thread = await self._threads.use(session_id)
        await thread.choose(config_id, value)
        options = controls.config_options(thread.host, thread.session)
        return schema.SetSessionConfigOptionResponse(config_options=options)


def _pickers(thread: Thread) -> dict[str, Any]:
    return {
        "modes": controls.mode_state(thread.host, thread.session),
        "config_options": controls.config_options(thread.host, thread.session),
    }
