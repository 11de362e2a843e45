"""`lsp-agent -p` and `lsp-agent PROMPT`: the agent without an editor."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lsp_agent.agent.events import Event, Question, TurnEnd
from lsp_agent.agent.requests import Request
from lsp_agent.agent.session import Options
from lsp_agent.agent.turn import Turn
from lsp_agent.headless.flags import flag_mistakes
from lsp_agent.headless.inputs import one_request, streamed_requests
from lsp_agent.headless.opening import conversation_named, open_session
from lsp_agent.headless.output import Printer
from lsp_agent.headless.terminal import Keyboard, Progress, say
from lsp_agent.settings.source import Flags
from lsp_agent.system.errors import UserError
from lsp_agent.system.tasks import Tasks


@dataclass(frozen=True)
class Job:
    prompt: str
    flags: Flags
    asks: bool
    input_format: str
    output_format: str
    verbose: bool
    resume: str | bool | None
    max_turns: int | None
    tools: Sequence[str] | None
    extra_system: str


def run(job: Job) -> int:
    if job.resume == "" and not job.prompt:
        job = replace(job, prompt="/resume", resume=None)

    async def main() -> int:
        return await _Run(job).main()

    return asyncio.run(main())


class _Run:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._keyboard = Keyboard.find() if job.asks else None
        self._progress = Progress(job.verbose or sys.stderr.isatty())
        self._tasks = Tasks()
        self._asking = asyncio.Lock()
        self._signal = 0
        self._in_turn = False
        options = Options(
            interactive=self._keyboard is not None,
            editor=False,
            cache_ttl="5m",
            max_turns=job.max_turns,
            tools=job.tools,
            extra_system=job.extra_system,
        )
        self._session = open_session(job.flags, self._on_event, options)
        self._printer = Printer(self._session.current, job.output_format)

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
            await self._session.close()

    async def _all_requests(self) -> int:
        job, session = self._job, self._session
        if mistake := next(flag_mistakes(session.project.settings, job.tools), None):
            say(f"lsp-agent: {mistake}")
            return 2
        try:
            if conversation := conversation_named(session, job.resume):
                session.current.resume(conversation)
        except UserError as error:
            return await self._one(error)
        status = 0
        async for request in (streamed_requests if job.input_format == "stream-json" else one_request)(
            job.prompt
        ):
            status |= await self._one(request)
            if self._signal:
                break
        interviewing = job.prompt.split()[:2] == ["/init", "interview"]
        while interviewing and self._keyboard and not (status or self._signal):
            if not (answer := await self._keyboard.line("\nYour answer, or Enter to end: ")):
                break
            status = await self._one(Request(answer))
        return status

    async def _one(self, request: Request | UserError) -> int:
        began = time.monotonic()
        conversation = self._session.current.conversation
        conversation.turn = Turn()
        if isinstance(request, UserError):
            say(f"lsp-agent: {request}")
            end = TurnEnd([], "error", str(request))
        else:
            self._in_turn = True
            end = await self._session.submit(request)
            self._in_turn = False
        self._printer.result(end, conversation.turn, time.monotonic() - began)
        return int(end.outcome != "done")

    def _on_event(self, event: Event) -> None:
        self._progress.show(event)
        try:
            self._printer.event(event)
        except BrokenPipeError:
            self._session.cancel()
        if isinstance(event, Question):
            self._tasks.start(self._ask(event))

    async def _ask(self, question: Question) -> None:
        assert self._keyboard
        async with self._asking:
            self._session.answer(question.id, await self._keyboard.answer(question))
