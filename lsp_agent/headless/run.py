"""`lsp-agent -p` and `lsp-agent PROMPT`: the agent without an editor."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lsp_agent.api.events import Event, Question, TurnEnd
from lsp_agent.api.options import Options
from lsp_agent.api.requests import Request
from lsp_agent.headless.flags import flag_mistakes
from lsp_agent.headless.inputs import one_request, streamed_requests
from lsp_agent.headless.opening import open_conversation
from lsp_agent.headless.output import Printer
from lsp_agent.headless.terminal import Keyboard, Progress, say
from lsp_agent.host import Host
from lsp_agent.session.session import Session
from lsp_agent.settings.source import Flags
from lsp_agent.system.errors import UserError
from lsp_agent.system.tasks import Tasks
from lsp_agent.workspace.disk import DiskWorkspace


@dataclass(frozen=True)
class RunOptions:
    prompt: str
    flags: Flags
    asks: bool
    input_format: str
    output_format: str
    verbose: bool
    resume: str | bool | None
    worktree: str | None  # Empty for one with a made-up name.
    max_turns: int | None
    tools: Sequence[str] | None
    extra_system: str


def run(given: RunOptions) -> int:
    if given.resume == "" and not given.prompt:
        given = replace(given, prompt="/resume", resume=None)

    async def main() -> int:
        return await _Run(given).main()

    return asyncio.run(main())


class _Run:
    def __init__(self, given: RunOptions) -> None:
        self._given = given
        self._keyboard = Keyboard.find() if given.asks else None
        self._progress = Progress(given.verbose or sys.stderr.isatty())
        self._tasks = Tasks()
        self._asking = asyncio.Lock()
        self._signal = 0
        self._in_turn = False
        self._has_offered_options = False
        options = Options(
            interactive=self._keyboard is not None,
            editor=False,
            cache_ttl="5m",
            max_turns=given.max_turns,
            tools=given.tools,
            extra_system=given.extra_system,
        )
        self._printer = Printer(given.output_format)
        self._host = Host(self._on_event, options, given.flags)
        self._root = self._host.open_project(DiskWorkspace(Path.cwd().resolve())).root

    @property
    def _session(self) -> Session:
        return self._host.current(self._root)

    async def main(self) -> int:
        loop, work = asyncio.get_running_loop(), asyncio.create_task(self._all_requests())

        def stop(number: int) -> None:
            self._signal = number
            self._session.cancel() if self._in_turn else work.cancel()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: loop.call_soon_threadsafe(stop, number))
        try:
            await asyncio.wait([work])
            return 128 + self._signal if self._signal else work.result()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the exit would flush again.
            return 1
        finally:
            await self._tasks.cancel()
            await self._host.close()

    async def _all_requests(self) -> int:
        given, host = self._given, self._host
        if mistake := next(flag_mistakes(host.checkout(self._root).settings, given.tools), None):
            say(f"lsp-agent: {mistake}")
            return 2
        try:
            await open_conversation(host, self._session, given.resume, given.worktree)
        except UserError as error:
            return await self._one(error)
        status = 0
        async for request in (streamed_requests if given.input_format == "stream-json" else one_request)(
            given.prompt
        ):
            status |= await self._one(request)
            if self._signal:
                break
        interviewing = given.prompt.split()[:2] == ["/init", "interview"]
        # A model that does not use AskUserQuestion ends its turn at each question.
        while interviewing and self._keyboard and not (status or self._signal or self._has_offered_options):
            if not (answer := await self._keyboard.line("\nYour answer, or Enter to end: ")):
                break
            status = await self._one(Request(answer))
        return status

    async def _one(self, request: Request | UserError) -> int:
        began = time.monotonic()
        if isinstance(request, UserError):
            say(f"lsp-agent: {request}")
            end = TurnEnd([], "error", str(request))
        else:
            self._in_turn = True
            end = await self._host.submit(self._session, request)
            self._in_turn = False
        self._printer.result(self._session, end, time.monotonic() - began)
        return int(end.outcome != "done")

    def _on_event(self, session: Session, event: Event) -> None:
        self._progress.show(event)
        try:
            self._printer.event(session, event)
        except BrokenPipeError:
            session.cancel()
        if isinstance(event, Question):
            self._has_offered_options |= bool(event.options)
            self._tasks.start(self._ask(session, event))

    async def _ask(self, session: Session, question: Question) -> None:
        assert self._keyboard
        async with self._asking:
            session.answer(question.id, await self._keyboard.answer(question))
