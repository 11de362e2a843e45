"""Runs the user's status line script in the background, and keeps its last line."""

import asyncio
import re
from collections.abc import Callable

from lsp_agent.extensions.scripts import run_script
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.tasks import Tasks

PAUSE_SECONDS = 0.3
TIMEOUT_SECONDS = 5
MAX_CHARS = 500
_ESCAPES = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])|[\0-\x08\x0e-\x1f\x7f]"
)


class StatusLine:
    def __init__(self, source: SettingsSource, on_change: Callable[[], None]) -> None:
        self.text: str | None = None
        self.problem: str | None = None  # Why the last run gave no line.
        self._source = source
        self._on_change = on_change
        self._wanted: tuple[str, Json] | None = None
        self._tasks = Tasks()
        self._worker: asyncio.Task[None] | None = None
        self._closed = False

    def update(self, payload: Json) -> None:
        """Returns at once. The same input again runs nothing, so `on_change` may call this."""
        command = self._source.current().status_line
        if command is None:
            self._wanted = self.text = self.problem = None
        elif (command, payload) != self._wanted and not self._closed:
            self._wanted = command, payload
            if self._worker is None or self._worker.done():
                self._worker = self._tasks.start(self._catch_up())

    async def close(self) -> None:
        self._closed = True
        await self._tasks.cancel()

    async def _catch_up(self) -> None:
        done = None
        while (wanted := self._wanted) and wanted != done:
            outcome = await self._run(*wanted)
            done = wanted
            if self._wanted and outcome != (self.text, self.problem):
                self.text, self.problem = outcome
                self._on_change()
            await asyncio.sleep(PAUSE_SECONDS)

    async def _run(self, command: str, payload: Json) -> tuple[str | None, str | None]:
        try:
            done = await run_script(
                self._source, command, {"hook_event_name": "Status", **payload}, TIMEOUT_SECONDS
            )
        except UserError as error:
            return None, f"The status line script did not start: {error}"
        if done.timed_out:
            return None, f"The status line script took more than {TIMEOUT_SECONDS} s and was stopped."
        lines = _ESCAPES.sub("", done.stdout[: 40 * MAX_CHARS]).splitlines()
        # Many scripts end with a test that fails, after printing a good line.
        if text := "  ".join(line.strip() for line in lines if line.strip())[:MAX_CHARS]:
            return text, None
        failure = f"The status line script failed with exit code {done.code}. {done.stderr[-300:]}".strip()
        return None, failure if done.code else None
