"""Turns a server's entry in the settings into one of the MCP SDK's transports. Slow to import."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any, TextIO

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from lsp_agent.extensions.mcp.auth import Credentials
from lsp_agent.extensions.mcp.launch import Launch
from lsp_agent.settings.servers import is_command
from lsp_agent.system.processes import Capture
from lsp_agent.system.programs import resolve_program

_CONNECT_SECONDS = 30
_MAX_EVENT_BYTES = 64 * 1024 * 1024  # The SDK's 1 MiB is less than a screenshot.


@asynccontextmanager
async def transport(
    launch: Launch, credentials: Credentials, errors: Capture, on_end: Callable[[], None]
) -> AsyncIterator[Any]:
    """`errors` gets a child's standard error. `on_end` is called when the server hangs up."""
    config, fill = launch.server.config, launch.fill
    async with AsyncExitStack() as stack:
        if is_command(config):
            own = {name: fill(value) for name, value in (config.get("env") or {}).items()}
            dropped = os.environ.keys() - {"PATH", *launch.variables} if launch.bare else set()
            kept = {name: value for name, value in launch.environment.items() if name not in dropped}
            program = os.path.expanduser(fill(config["command"]))  # noqa: PTH111
            parameters = StdioServerParameters(
                command=resolve_program(program, {**kept, **own}["PATH"]),
                args=[fill(argument) for argument in config.get("args") or ()],
                env={**kept, **own},
                cwd=launch.root,
            )
            opened = stdio_client(parameters, stack.enter_context(_pipe_into(errors)))
        else:
            await credentials.load()
            client = httpx2.AsyncClient(
                auth=credentials,
                timeout=httpx2.Timeout(_CONNECT_SECONDS, read=None),
                verify=await asyncio.to_thread(lambda: launch.certificates),
            )
            if config.get("type") == "sse":
                opened = sse_client(
                    launch.url,
                    httpx_client_factory=lambda headers=None, timeout=None, auth=None: client,
                    max_sse_event_size=_MAX_EVENT_BYTES,
                )
            else:
                opened = streamable_http_client(
                    launch.url,
                    http_client=await stack.enter_async_context(client),
                    max_sse_event_size=_MAX_EVENT_BYTES,
                )
        incoming, outgoing = await stack.enter_async_context(opened)
        # The SDK does not tell when an idle server dies, so its messages pass through here.
        relay, relayed = anyio.create_memory_object_stream[Any]()

        async def forward() -> None:
            with relay, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in incoming:
                    await relay.send(message)
                on_end()

        with relayed:
            async with anyio.create_task_group() as group:
                group.start_soon(forward)
                yield relayed, outgoing
                group.cancel_scope.cancel()


@contextmanager
def _pipe_into(errors: Capture) -> Iterator[TextIO]:
    reading, writing = os.pipe()

    def drain() -> None:
        with os.fdopen(reading, "rb", buffering=0) as pipe:
            while data := pipe.read(65536):
                errors.add(data)

    threading.Thread(target=drain, daemon=True).start()
    with os.fdopen(writing, "w") as file:
        yield file
