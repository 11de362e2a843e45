"""Says what a stream is doing while it has no text to show: writing a long call, or nothing at all."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager

from lsp_agent.model.reply import Reply
from lsp_agent.model.types import OnUpdate, Progress

TICK_SECONDS = 1.0
_STALL_TICKS = 10  # Said again each time that the silence has doubled.
_LONG_CALL = 200  # Characters.
_PATH = re.compile(r'"file_path":\s*"((?:[^"\\]|\\.){1,200})"')


@contextmanager
def watching(reply: Reply, address: str, on_update: OnUpdate) -> Iterator[None]:
    task = asyncio.create_task(_watch(reply, address, on_update))
    try:
        yield
    finally:
        task.cancel()


async def _watch(reply: Reply, address: str, on_update: OnUpdate) -> None:
    events = silent = ticks = due = 0
    patience = _STALL_TICKS
    while True:
        await asyncio.sleep(TICK_SECONDS)
        name, arguments = reply.open_call()
        if reply.events == events:
            if (silent := silent + 1) >= patience:
                patience *= 2
                doing = f" The model may be writing a long call to {name}." if name else ""
                text = f"No response from {address} for {silent * TICK_SECONDS:.0f} s.{doing}"
                on_update(Progress(f"{text} Still waiting.", stalled=True))
            continue
        events, silent, patience = reply.events, 0, _STALL_TICKS
        if len(arguments) >= _LONG_CALL and (ticks := ticks + 1) >= due:
            due = ticks + min(5, 1 + ticks // 3)  # A plain client shows each as a line.
            path = f" {found[1]}" if (found := _PATH.search(arguments, 0, 1000)) else ""
            on_update(Progress(f"{name}{path}: {len(arguments):,} characters so far"))
