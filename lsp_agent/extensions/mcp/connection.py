"""The connection to one MCP server, held open by a task of its own."""

from __future__ import annotations

import asyncio
import importlib
import logging
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from lsp_agent.extensions.mcp import listing
from lsp_agent.extensions.mcp.launch import Launch
from lsp_agent.extensions.mcp.requests import Elicit, OpenRequest, decline
from lsp_agent.extensions.mcp.roots import own_folder
from lsp_agent.system.errors import UserError
from lsp_agent.system.processes import Capture

if TYPE_CHECKING:
    from mcp import Client
    from mcp.client.oauth import Challenge
    from mcp.types import ElicitResult, ListRootsResult

    from lsp_agent.extensions.mcp.auth import Credentials

# The SDK logs a traceback for each line of a server's banner. Real failures reach the user through `error`.
logging.getLogger("mcp").setLevel(logging.CRITICAL)

T = TypeVar("T")
MAX_INSTRUCTION_CHARS = 2000
_RELIST_SECONDS = 0.1  # A server that announces a change after each listing must not keep us busy.
_CLOSED = "it closed the connection"


class SessionEnded(UserError):
    """The server no longer knows the connection, so it did not act on the request."""


class Connection:
    def __init__(self, launch: Launch, roots: Sequence[Path], on_change: Callable[[], None]) -> None:
        self.launch = launch
        self.server = launch.server
        self.state: Literal["starting", "connected", "failed"] = "starting"
        self.error: str | None = None
        self.needs_login = False
        self.challenge: Challenge | None = None  # What the server last asked for in a refusal.
        # These are kept when the server dies: the model has been told of them.
        self.tools: list[listing.McpTool] = []
        self.prompts: list[listing.McpPrompt] = []
        self.resources: list[listing.McpResource] = []
        self.instructions = ""
        self.has_resources = False
        self.has_worked = False
        self.tool_changes: list[str] = []
        self.own_folder = ""
        self.launched = asyncio.Event()
        self.settled = asyncio.Event()
        self.listed = {kind: asyncio.Event() for kind in ("prompts", "resources")}
        self._roots = roots
        self._on_change = on_change
        self._client: Client | None = None
        self._credentials: Credentials | None = None
        self._errors = Capture(2000)
        self._stopped = False
        self._interrupt: Callable[[], None] = lambda: None
        self._stale = {kind: asyncio.Event() for kind in ("tools", "prompts", "resources", "roots")}
        self._open: list[OpenRequest] = []

    def take_over(self, earlier: Connection) -> None:
        self.tools, self.prompts, self.resources = earlier.tools, earlier.prompts, earlier.resources
        self.instructions, self.has_resources = earlier.instructions, earlier.has_resources
        self.has_worked, self.challenge = earlier.has_worked, earlier.challenge

    async def run(self) -> None:
        """Until `stop`, or the server's end. Never raises."""
        try:
            await asyncio.to_thread(importlib.import_module, "lsp_agent.extensions.mcp.transport")
            from mcp import MCPError

            self.own_folder = await asyncio.to_thread(own_folder, self.launch)
            self.launched.set()
            # Most servers know only the older handshake, and many never answer a probe for the newer.
            probes = self.launch.limits.variables.get("MCP_PROTOCOL_NEGOTIATION") == "auto"
            try:
                await self._serve("auto" if probes else "legacy")
            except* MCPError as errors:
                if probes or self.state != "starting" or cause(errors) == _CLOSED:
                    raise
                await self._serve("auto")
        except Exception as error:
            self._fail(self._explained(error))
        self._fail("it was stopped")

    def stop(self) -> None:
        self._stopped = True
        self._interrupt()

    def set_roots(self, roots: Sequence[Path]) -> None:
        if roots != self._roots:
            self._roots = roots
            self._stale["roots"].set()

    @property
    def _gets_roots(self) -> bool:
        return self.server.config.get("roots", not self.own_folder) is True

    def unavailable(self) -> UserError:
        reason = (self.error or "still starting").rstrip(".")
        return UserError(f"The MCP server {self.server.name} is not available: {reason}.")

    async def request(
        self, title: str, send: Callable[[Client, OpenRequest], Awaitable[T]], elicit: Elicit
    ) -> T:
        from mcp import MCPError, SessionNotFoundError

        if self._client is None or self.state != "connected":
            raise self.unavailable()
        limits, config = self.launch.limits, self.server.config
        self._open.append(request := OpenRequest(elicit, limits.call(config), limits.idle(config)))
        try:
            async with request.running(title):
                client = self._client
                try:
                    return await send(client, request)
                except MCPError as error:
                    if not await request.links_opened(self.server.name, error):
                        raise
                return await send(client, request)
        except UserError:
            raise
        except SessionNotFoundError as error:
            self._fail("it ended the session")
            raise SessionEnded(f"{title} failed: {self.error}") from error
        except Exception as error:
            reason = self._explained(error)
            if self.needs_login:
                self._fail(reason)
            raise UserError(f"{title} failed: {self.error or reason}") from error
        finally:
            self._open.remove(request)

    async def _serve(self, mode: str) -> None:
        import anyio
        from mcp import Client
        from mcp.types import Implementation

        from lsp_agent.extensions.mcp.auth import Credentials
        from lsp_agent.extensions.mcp.transport import transport

        if self._stopped:
            return
        limit = self.launch.limits.start()
        # Unlike a task's cancel, a scope's lets the SDK end the server's process properly.
        with anyio.CancelScope(deadline=anyio.current_time() + limit) as scope:
            self._interrupt = scope.cancel
            self._credentials = credentials = Credentials(self.launch)
            hung_up = asyncio.Event()
            async with (
                Client(
                    transport(self.launch, credentials, self._errors, hung_up.set),
                    mode=mode,
                    cache=None,
                    message_handler=self._notified,
                    list_roots_callback=self._list_roots if self._gets_roots else None,
                    elicitation_callback=self._elicit,
                    middleware=[listing.keep_entries, credentials.redact_result],
                    validate_tool_results=False,
                    client_info=Implementation(name="lsp-agent", version="1"),
                ) as client,
                anyio.create_task_group() as group,
            ):
                self._client = client
                self.instructions = (client.instructions or "").strip()[:MAX_INSTRUCTION_CHARS]
                self.has_resources = client.server_capabilities.resources is not None
                group.start_soon(self._listen, client)
                try:
                    await self._refresh(client, "tools")
                except Exception:
                    if client.server_capabilities.tools is not None:
                        raise
                scope.deadline = float("inf")
                self.has_worked = True
                self._become("connected")
                for kind, stale in self._stale.items():
                    if kind in self.listed:
                        stale.set()
                    group.start_soon(self._follow, client, kind)
                await hung_up.wait()
                self._fail(_CLOSED)
        if not self._stopped:
            self._fail(f"it did not answer within {limit:g} s")

    async def _follow(self, client: Client, kind: str) -> None:
        while True:
            await self._stale[kind].wait()
            self._stale[kind].clear()
            with suppress(Exception):  # What it listed before stays.
                async with asyncio.timeout(self.launch.limits.start()):
                    await self._refresh(client, kind)
            if kind in self.listed:
                self.listed[kind].set()
            self._on_change()
            await asyncio.sleep(_RELIST_SECONDS)

    async def _refresh(self, client: Client, kind: str) -> None:
        from mcp.types import RootsListChangedNotification

        name = self.server.name
        if kind == "tools":
            entries = await listing.all_entries(client.list_tools)
            self.tools, self.tool_changes = listing.tools_of(name, entries)
        elif kind == "prompts" and client.server_capabilities.prompts is not None:
            self.prompts = listing.prompts_of(name, await listing.all_entries(client.list_prompts))
        elif kind == "resources" and self.has_resources:
            entries = await listing.all_entries(client.list_resources)
            with suppress(Exception):  # Many servers do not know this method.
                entries += await listing.all_entries(client.list_resource_templates)
            self.resources = listing.resources_of(entries)
        elif kind == "roots" and self._gets_roots and client.session.initialize_result:
            # The newest protocol has no such result, and asks each time.
            await client.session.send_notification(RootsListChangedNotification())

    async def _listen(self, client: Client) -> None:
        """In the newest protocol, a server announces changes only on request."""
        with suppress(Exception):
            async with client.listen(
                tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
            ) as changes:
                while True:  # Also at first, for a change that came before the subscription.
                    for kind in ("tools", *self.listed):
                        self._stale[kind].set()
                    await anext(changes)

    async def _notified(self, message: Any) -> None:
        found = re.fullmatch(r"notifications/(\w+)/list_changed", getattr(message, "method", ""))
        if found and found[1] in self._stale:
            self._stale[found[1]].set()

    async def _list_roots(self, context: Any) -> ListRootsResult:
        from mcp.types import ListRootsResult

        roots = [{"uri": root.as_uri(), "name": root.name} for root in self._roots]
        return ListRootsResult.model_validate({"roots": roots})

    async def _elicit(self, context: Any, params: Any) -> ElicitResult:
        """The protocol does not say which request a question belongs to, so the latest one takes it."""
        from mcp.types import ElicitResult

        ask = self._open[-1].ask if self._open else decline
        request = params.model_dump(by_alias=True, mode="json", exclude_none=True)
        return ElicitResult.model_validate(await ask(self.server.name, request))

    def _explained(self, error: BaseException) -> str:
        if not (credentials := self._credentials):
            return cause(error)
        if refusal := credentials.refusal:
            self.needs_login, self.challenge = refusal.needs_login, refusal.challenge
        status = credentials.failure if self.state == "starting" else None
        return refusal.reason if refusal else status or cause(error, credentials.redacted)

    def _fail(self, reason: str) -> None:
        if self.state != "failed":
            said = self._errors.text()
            for secret in self.server.secrets:  # A usage error often repeats the arguments.
                reason, said = reason.replace(secret, "[REDACTED]"), said.replace(secret, "[REDACTED]")
            said = " ".join(said.split())[-300:]
            self.error = f"{reason} ({self.server.origin.label})" + (f". It said: {said}" if said else "")
            self._become("failed")
            for event in self.listed.values():
                event.set()
            self._interrupt()

    def _become(self, state: Literal["connected", "failed"]) -> None:
        if self.state != "failed":
            self.state = state
            self.launched.set()
            self.settled.set()
            if not self._stopped:
                self._on_change()


def cause(error: BaseException, redacted: Callable[[str], str] = str) -> str:
    from mcp import ConnectionClosedError

    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ConnectionClosedError):
        return _CLOSED
    # An HTTP error quotes the URL, whose query may hold a token.
    text = re.sub(r"(https?://)(?:[^\s/@]*@)?([^\s/?']*)[^\s']*", r"\1\2", redacted(str(error)))
    return text[:500] or type(error).__name__
