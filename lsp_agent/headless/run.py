"""`lsp-agent -p` and `lsp-agent PROMPT`: the agent without an editor."""

import asyncio
import os
import signal
import stat
import sys
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path

from lsp_agent.api.events import Event, Question, TurnEnd
from lsp_agent.api.requests import Request
from lsp_agent.headless.debug import log_event, start_log
from lsp_agent.headless.flags import flag_mistakes
from lsp_agent.headless.inputs import one_request, streamed_requests
from lsp_agent.headless.opening import delete_temporary, open_conversation
from lsp_agent.headless.output import Printer
from lsp_agent.headless.run_options import RunOptions
from lsp_agent.headless.terminal import Keyboard, Progress, inert, say
from lsp_agent.host import Host
from lsp_agent.session.session import Session
from lsp_agent.system.errors import BadFlag, UserError
from lsp_agent.system.tasks import Tasks
from lsp_agent.workspace.disk import DiskWorkspace


def run(given: RunOptions) -> int:
    if given.debug_file is not None:
        start_log(given.debug_file)

    async def main() -> int:
        return await _Run(given).main()

    return asyncio.run(main())


def _leave_terminal() -> None:
    """Each write to a terminal that has hung up would fail, and cut the clean-up short."""
    for descriptor in (1, 2):
        if stat.S_ISCHR(os.fstat(descriptor).st_mode):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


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
        self._marked_temporary: set[str] = set()
        options = replace(given.agent, interactive=self._keyboard is not None)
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
            if number == hang_up:
                _leave_terminal()
            if not work.done():
                self._session.cancel() if self._in_turn else work.cancel()

        hang_up = getattr(signal, "SIGHUP", None)
        is_heard = hang_up and signal.getsignal(hang_up) != signal.SIG_IGN  # As under nohup.
        for number in (signal.SIGINT, signal.SIGTERM, *([hang_up] if hang_up and is_heard else [])):
            signal.signal(number, lambda number, _: loop.call_soon_threadsafe(stop, number))
        try:
            await asyncio.wait([work])
            return 128 + self._signal if self._signal else work.result()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the exit would flush again.
            return 1
        finally:
            await self._tasks.cancel()
            session = self._session
            await self._host.close()
            if self._given.opening.temporary:
                await delete_temporary(session)
                session.project.store.close()

    async def _all_requests(self) -> int:
        given, host = self._given, self._host
        settings = host.checkout(self._root).settings
        for mistake in flag_mistakes(settings, given.agent.tools, given.agent.permission_tool):
            raise BadFlag(inert(mistake))
        try:
            if given.flags.agent is not None:
                self._session.check_subagent(given.flags.agent)
        except UserError as error:
            raise BadFlag(f"--agent: {error}") from error
        try:
            await delete_temporary(self._session)
            await open_conversation(host, self._session, given.opening)
        except UserError as error:
            return await self._one(error)
        if given.only_sets_up:
            await self._session.set_up()
            return 0
        status = 0
        async for request in self._requests():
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

    def _requests(self) -> AsyncIterator[Request | UserError]:
        given = self._given
        if given.input_format == "text":
            return one_request(given.prompt)
        return streamed_requests(given.prompt, self._printer.replay if given.replays else lambda line: None)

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
        is_new = session.source != "resume" and session.id not in self._marked_temporary
        if self._given.opening.temporary and is_new and session.log.last_id:
            self._marked_temporary.add(session.id)
            session.project.store.mark_temporary(session.id)
        log_event(event)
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
