"""Shell commands in the project, in the foreground or the background."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.sandbox.access import Access
from lsp_agent.sandbox.confinement import Unavailable
from lsp_agent.sandbox.cures import cure_for
from lsp_agent.system.credentials import without_credentials
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import size_text
from lsp_agent.system.placeholders import explained, is_placeholder
from lsp_agent.system.processes import Capture, Process, Sink, child_environment, finish, start
from lsp_agent.system.programs import child_path
from lsp_agent.system.tasks import Tasks
from lsp_agent.workspace.attribution import Report
from lsp_agent.workspace.checkpoints import Later, at_once
from lsp_agent.workspace.sandboxed.commands import SandboxedCommands
from lsp_agent.workspace.sandboxed.confined import Confined
from lsp_agent.workspace.sandboxed.views import RESERVED
from lsp_agent.workspace.terminal_text import last_frames, without_codes

FLOOD_BYTES = 256 << 20
LIVE_BYTES = 8 << 10
LIVE_SECONDS = 0.1
MAX_JOBS = 16
# Nobody is at a terminal to page, edit or type a password.
UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "PYTHONUNBUFFERED": "1",
}


@dataclass(frozen=True)
class Ran:
    output: str
    code: int
    child: Process = field(repr=False)
    stopped: str = ""  # Why we ended it, if we did.
    notes: str = ""  # What the sandbox blocked.


@dataclass
class Job:
    """A command in the background."""

    id: str
    command: str
    child: Process = field(init=False, repr=False)
    stopped: bool = False
    timed_out: bool = False
    confined: Confined | None = field(default=None, repr=False)
    _unread: Capture = field(default_factory=Capture, repr=False)

    @property
    def running(self) -> bool:
        return self.child.code is None

    @property
    def state(self) -> str:
        if self.running:
            return "running"
        if self.timed_out:
            return "stopped at its timeout"
        return "stopped" if self.stopped else f"exited with code {self.child.code}"

    def add_output(self, data: bytes) -> None:
        self._unread.add(data)
        if self.confined and self.confined.network:
            self.confined.network.watch.poke()

    def take_output(self, is_data: bool = False) -> tuple[str, str]:
        """What it has printed since this was last called, and what the sandbox has blocked."""
        unread, self._unread = self._unread, Capture()
        text = last_frames(unread.text(), is_data)
        notes = self.confined.notes("", text, bool(self.child.code)) if self.confined else ""
        return text.rstrip(), notes

    async def stop_after(self, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                await self.child.wait()
        except TimeoutError:
            self.timed_out = True
            await self.stop()

    async def stop(self) -> None:
        self.stopped = self.stopped or self.running
        await self.child.kill()


class _LiveOutput:
    """Passes output on in small batches, so that a flood does not swamp the editor."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._batch = Capture(LIVE_BYTES)
        self._timer: asyncio.TimerHandle | None = None

    def add(self, data: bytes) -> None:
        self._batch.add(data)
        self._timer = self._timer or asyncio.get_running_loop().call_later(LIVE_SECONDS, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            batch, self._batch, self._timer = self._batch, Capture(LIVE_BYTES), None
            self._show(without_codes(batch.text()))


def _forget(changes: object) -> None:
    pass


class Shell:
    """A conversation's, shared with its subagents. So it is also what tells whose a command's changes are."""

    def __init__(self, root: Path) -> None:
        self.root = root
        # Takes its jobs' changes. They outlast `/clear`, so it is that of whichever conversation has it now.
        self.record_changes: Report = _forget
        self.variables: dict[str, str] = {}  # From the editor, such as its Python environment.
        self.sandboxed = SandboxedCommands()
        self.network = self.sandboxed.network
        self.lacks_sandbox = False  # A writable one, at the last check.
        self._jobs: dict[str, Job] = {}
        self._tasks = Tasks()

    async def sandbox_fault(self, access: Access, with_cure: bool = False) -> str:
        """Why commands cannot be confined here, or "" if they can."""
        fault = ""
        try:
            await self.sandboxed.check(access, self._environment())
        except Unavailable as error:
            fault = f"{str(error)[0].upper()}{str(error)[1:]}.\n{cure_for(error) if with_cure else ''}"
        if access.setup.confinement == "writable":
            self.lacks_sandbox = bool(fault)
        return fault.strip()

    def warm_up(self, access: Access, on_fault: Callable[[str], None]) -> asyncio.Task[None]:
        """Starts the sandbox before a command needs it. After that task, git's history is backed up."""

        async def check() -> None:
            if fault := await self.sandbox_fault(access):
                on_fault(fault)
            else:
                self._tasks.start(self.sandboxed.back_up(access))

        return self._tasks.start(check())

    def placeholders(self) -> list[str]:
        """The protected names at the top of the project that any sandbox holds now."""
        return [name for name in RESERVED if is_placeholder(self.root / name)]

    def running_with_network(self) -> list[str]:
        """The commands that may be behind a connection. What a finished one left running is not known."""
        jobs = [job.confined for job in self._jobs.values() if job.confined and job.running]
        running = [*self.sandboxed.foreground(), *jobs]
        return list(dict.fromkeys(each.command for each in running if each.network and each.command))

    async def run(
        self,
        command: str,
        timeout: float,
        show: Callable[[str], None],
        access: Access | None = None,
        later: Later = at_once,
        ready: Awaitable[object] | None = None,
        is_data: bool = False,
    ) -> Ran:
        """With `access`, in the sandbox. It starts only once `ready` is done."""
        output, live = Capture(), _LiveOutput(show)
        child: Process | None = None
        flooded = over = False

        def on_output(data: bytes) -> None:
            nonlocal flooded
            if over:  # It comes from something that the command left in the background.
                return
            output.add(data)
            live.add(data)
            if child and output.total > FLOOD_BYTES and not flooded:
                flooded = True
                self._tasks.start(child.kill())

        async with self._place(access, later) as confined:
            if ready:
                await ready
            child = await self._start(command, on_output, confined)
            timer = self.network.foreground if confined and confined.network else asyncio.timeout
            try:
                in_time = await finish(child, timeout, timer)
            finally:
                over = True
                live.flush()
        stopped = f"it printed more than {size_text(FLOOD_BYTES)}" if flooded else ""
        stopped = stopped if in_time else f"it timed out after {timeout:g} s"
        text = last_frames(output.text(), is_data)
        if confined:
            notes = confined.notes(command, text, bool(child.code or stopped))
        else:
            met = [name for name in self.placeholders() if name in text] if child.code else []
            notes = f"[{explained(met[0])}]" if met else ""
        return Ran(text, child.code or 0, child, stopped, notes)

    async def start_job(self, command: str, access: Access | None = None, timeout: float = 0) -> Job:
        if sum(job.running for job in self._jobs.values()) >= MAX_JOBS:
            raise UserError(f"{MAX_JOBS} background commands are already running. Stop one first.")
        job = Job("", command)
        async with self._place(access) as job.confined:
            job.child = await self._start(command, job.add_output, job.confined)
        if job.confined and job.confined.network:
            self._tasks.start(self.network.background(job.child))
        if timeout:
            self._tasks.start(job.stop_after(timeout))
        job.id = str(len(self._jobs) + 1)
        self._jobs[job.id] = job
        return job

    def jobs(self) -> list[Job]:
        return list(self._jobs.values())

    def job(self, id: str) -> Job:
        if id not in self._jobs:
            known = (
                f"These exist: {', '.join(self._jobs)}." if self._jobs else "None was started in this run."
            )
            raise UserError(f"There is no background command {id!r}. {known}")
        return self._jobs[id]

    async def close(self) -> None:
        await asyncio.gather(*(job.stop() for job in self._jobs.values() if job.running))
        await self._tasks.cancel()
        await self.sandboxed.close()

    def _place(
        self, access: Access | None, later: Later = at_once
    ) -> AbstractAsyncContextManager[Confined | None]:
        return self.sandboxed.command(access, self._environment(), later) if access else nullcontext()

    def _own_variables(self) -> dict[str, str]:
        return UNATTENDED | without_credentials(self.variables)

    def _environment(self) -> dict[str, str]:
        return child_environment({"PATH": child_path(for_shell=True), **self._own_variables()})

    async def _start(self, command: str, on_output: Sink, confined: Confined | None) -> Process:
        if confined:
            return await confined.spawn(command, on_output)
        return await start(command, cwd=self.root, on_stdout=on_output, env=self._own_variables())
