"""Work that has stopped writing by the time it fails or is cancelled, so that cleaning up can follow."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import ParamSpec, TypeVar

from lsp_agent.workspace.checkpoints import uninterrupted

A = TypeVar("A")
B = TypeVar("B")
P = ParamSpec("P")


async def run_to_end(work: Callable[P, A], *arguments: P.args, **named: P.kwargs) -> A:
    """In a thread, which a cancel cannot stop."""
    return await uninterrupted(asyncio.to_thread(work, *arguments, **named), patience=None)


async def both(one: Awaitable[A], other: Awaitable[B]) -> tuple[A, B]:
    """Like `asyncio.gather`, which leaves the other running when one fails."""
    tasks = asyncio.ensure_future(one), asyncio.ensure_future(other)
    try:
        return await asyncio.shield(asyncio.gather(*tasks))
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        raise
