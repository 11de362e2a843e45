"""Turns a server's entry in the settings into one of the MCP SDK's transports. Slow to import."""

import os
import re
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

from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.processes import Capture, child_environment


@asynccontextmanager
async def transport(
    config: Json, root: Path, variables: Mapping[str, str], errors: Capture, on_end: Callable[[], None]
) -> AsyncIterator[Any]:
    """`errors` gets a child's standard error. `on_end` is called when the server hangs up."""
    environment = child_environment(variables)

    def fill(value: Any) -> str:
        return _expanded(str(value), environment)

    async with AsyncExitStack() as stack:
        if config.get("type") == "stdio" or (not config.get("type") and "command" in config):
            own = {name: fill(value) for name, value in (config.get("env") or {}).items()}
            parameters = StdioServerParameters(
                command=os.path.expanduser(fill(config["command"])),  # noqa: PTH111
                args=[fill(argument) for argument in config.get("args") or ()],
                env={**environment, **own},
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


def _expanded(text: str, environment: Mapping[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        if default is None and name not in environment:
            raise UserError(f"its entry uses ${{{name}}}, which is not set, or is the model's credential")
        return environment.get(name) or default or ""

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", value, text)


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
