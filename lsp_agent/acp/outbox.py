"""One session's updates, in order."""

import asyncio
from collections import deque
from contextlib import suppress

import acp
from acp import schema

from lsp_agent.system.tasks import Tasks

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
    | schema.SessionInfoUpdate
    | schema.UsageUpdate
)


class Outbox:
    def __init__(self, connection: acp.Client, session_id: str, tasks: Tasks) -> None:
        self._connection = connection
        self._session_id = session_id
        self._tasks = tasks
        self._waiting: deque[Update] = deque()
        self._sending = asyncio.Lock()

    def put(self, update: Update) -> None:
        if not self._waiting:
            self._tasks.start(self.flush())
        self._waiting.append(update)

    async def flush(self) -> None:
        """Returns once all that was put has been sent."""
        async with self._sending:
            while self._waiting:
                with suppress(ConnectionError):  # The client has left.
                    await self._connection.session_update(self._session_id, self._waiting.popleft())
