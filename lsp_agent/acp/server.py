"""`lsp-agent acp`: the connection, from its first message to its exit."""

import asyncio
from contextlib import suppress
from typing import cast

import acp

from lsp_agent.acp.methods import Methods
from lsp_agent.system.stdio import CLOSING_TIME, Stdio, on_termination, run_server


class _Outgoing(asyncio.WriteTransport):
    """`Stdio` in the form that a `StreamWriter` takes."""

    def __init__(self, stdio: Stdio) -> None:
        super().__init__()
        self._stdio = stdio

    def write(self, data: bytes | bytearray | memoryview) -> None:
        self._stdio.write(bytes(data))

    def is_closing(self) -> bool:
        return False

    def close(self) -> None:
        """`_serve` closes the channel."""


async def _serve() -> int:
    reader, methods = asyncio.StreamReader(), Methods()
    stdio = Stdio(reader)
    protocol = asyncio.StreamReaderProtocol(reader)
    writer = asyncio.StreamWriter(_Outgoing(stdio), protocol, reader, asyncio.get_running_loop())
    running = asyncio.create_task(
        acp.run_agent(cast(acp.Agent, methods), writer, reader, observers=[methods.observe])
    )
    on_termination(running.cancel)
    await asyncio.wait([running])
    with suppress(TimeoutError):
        async with asyncio.timeout(CLOSING_TIME):
            await methods.close()
    stdio.close()
    return 0


def serve() -> int:
    """Speak ACP on standard input and output until the editor leaves. Returns the exit code."""
    return run_server(_serve())
