"""Turns a server's entry in the settings into one of the MCP SDK's transports. Slow to import."""

import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from lsp_agent.settings.servers import expanded, is_command
from lsp_agent.system.json import Json
from lsp_agent.system.processes import Capture, child_environment
from lsp_agent.system.programs import resolve_program


@asynccontextmanager
async def transport(
    config: Json,
    root: Path,
    variables: Mapping[str, str],
    bare: bool,
    errors: Capture,
    on_end: Callable[[], None],
) -> AsyncIterator[Any]:
    """`errors` gets a child's standard error. `on_end` is called when the server hangs up.

    A `bare` child inherits only the few variables that the SDK passes on.
    """
    environment = child_environment(variables)

    def fill(value: Any) -> str:
        return expanded(value, environment, strict=True)

    async with AsyncExitStack() as stack:
        if is_command(config):
            own = {name: fill(value) for name, value in (config.get("env") or {}).items()}
            dropped = os.environ.keys() - {"PATH", *variables} if bare else set()
            kept = {name: value for name, value in environment.items() if name not in dropped}
            program = os.path.expanduser(fill(config["command"]))  # noqa: PTH111
            parameters = StdioServerParameters(
                command=resolve_program(program, {**kept, **own}["PATH"]),
                args=[fill(argument) for argument in config.get("args") or ()],
                env={**kept, **own},
                cwd=root,
            )
            opened = stdio_client(parameters, stack.enter_context(_pipe_into(errors)))
        else:
            url = fill(config["url"])
            headers = {name: fill(value) for name, value in (config.get("headers") or {}).items()}
            if config.get("type") == "sse":
                opened = sse_client(url, headers, sse_read_timeout=24 * 3600)
            else:
                client = httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(30, read=None))
                opened = streamable_http_client(url, http_client=await stack.enter_async_context(client))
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
