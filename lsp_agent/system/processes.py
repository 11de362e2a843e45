"""Child processes: bounded in time and memory, without our credentials, and never outliving us."""

import asyncio
import codecs
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar, cast

from lsp_agent.system.credentials import without_credentials
from lsp_agent.system.errors import UserError
from lsp_agent.system.guard import NO_WINDOW, guard
from lsp_agent.system.programs import child_path, find_program, resolve_program

OUTPUT_LIMIT = 1 << 20
# How long output may trail the exit. What the command left in the background holds its pipes open.
TRAILING_SECONDS = 0.2
NICENESS = 10
COMMAND_VARIABLE = "LSP_AGENT_COMMAND"

T = TypeVar("T")
Command = str | Sequence[str]  # A string is run by the shell.
Sink = Callable[[bytes], None]


def child_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Our environment without the model's credentials. Any process started with it ends when we do.

    Nor does the child search its working folder for programs, as a wrapper script would for `node`.
    """
    if sys.platform == "win32":
        # In our own environment too, where CreateProcess looks when it is given a bare name.
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
    return {**without_credentials(os.environ), "PATH": child_path(), guard().variable: "0", **(extra or {})}


class Capture:
    """The head and tail of a stream, in bounded memory."""

    def __init__(self, limit: int = OUTPUT_LIMIT) -> None:
        self.total = 0
        self._half = limit // 2
        self._head = bytearray()
        self._tail = bytearray()

    def add(self, data: bytes) -> None:
        self.total += len(data)
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: max(0, len(self._tail) - self._half)]

    def data(self) -> bytes:
        cut = self.total - len(self._head) - len(self._tail)
        marker = f"\n[… {cut:,} bytes cut …]\n".encode() if cut else b""
        return b"".join((self._head, marker, self._tail))

    def text(self) -> str:
        return self.data().decode(errors="replace")


class Process(Protocol):
    """A running command, in a sandbox or not."""

    job: str  # The value of the guard's variable in all that it starts.

    @property
    def pid(self) -> int: ...

    @property
    def code(self) -> int | None: ...

    async def wait(self) -> int: ...

    async def kill(self) -> None: ...


class Child(asyncio.SubprocessProtocol):
    """A process in a session or a group of its own. Made by `start`."""

    def __init__(self, on_stdout: Sink, on_stderr: Sink | None) -> None:
        self.job = os.urandom(6).hex()
        self._sinks = {1: on_stdout, 2: on_stderr or on_stdout}
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()

    @property
    def pid(self) -> int:
        return self._transport.get_pid()

    @property
    def code(self) -> int | None:
        """The exit code, negative for a signal. None while it runs."""
        return self._transport.get_returncode()

    async def started_by(self, starting: asyncio.Task[T]) -> T:
        """On a cancel asyncio would kill only the first process, and then wait for those that it started."""

        async def end_once_started() -> None:
            with suppress(OSError, ValueError, UserError):
                await starting
                await self.kill()

        try:
            return await asyncio.shield(starting)
        except asyncio.CancelledError:
            await asyncio.shield(end_once_started())
            raise

    async def wait(self) -> int:
        await self._exited.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(TRAILING_SECONDS):
                await self._drained.wait()
        return cast(int, self.code)

    async def kill(self) -> None:
        """End it and all that it started, even if the caller is cancelled meanwhile."""
        leaders = [self.pid] if self.code is None else []
        loop = asyncio.get_running_loop()
        await asyncio.shield(loop.run_in_executor(None, _end_job, self.job, leaders))
        await self.wait()
        self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        guard().track(self.pid, running=True)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._sinks[fd](data)

    def process_exited(self) -> None:
        guard().track(self.pid, running=False)
        self._exited.set()
        self._closing = asyncio.create_task(self._close_when_drained())

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()

    async def _close_when_drained(self) -> None:
        try:
            await self._drained.wait()
        finally:  # Also when the loop ends first.
            self._transport.close()


def _end_job(job: str, leaders: list[int]) -> None:
    from lsp_agent.system.reaper import end_processes

    end_processes(guard().variable, job, leaders)


def shell_program() -> str:
    if sys.platform != "win32":
        return find_program("bash") or "/bin/sh"
    if (chosen := Path(os.environ.get("CLAUDE_CODE_GIT_BASH_PATH", ""))).is_absolute() and chosen.is_file():
        return str(chosen)
    # The bash on Windows' PATH is often WSL's, which sees other files.
    for folder in Path(find_program("git") or ".").parents:
        if (bash := folder / "bin" / "bash.exe").is_file():
            return str(bash)
    raise UserError(
        "Shell commands need Git Bash. Install Git for Windows, and put git on PATH or the path of its "
        "bash.exe in CLAUDE_CODE_GIT_BASH_PATH."
    )


async def start(
    command: Command,
    *,
    cwd: Path,
    on_stdout: Sink,
    on_stderr: Sink | None = None,
    stdin: bytes | None = None,
    env: Mapping[str, str] | None = None,
    nice: bool = False,
    inherit: bool = True,
) -> Child:
    """Start a process. `env` adds to what it may `inherit`. With no `on_stderr`, errors join the output.

    A `nice` one gives way to us and the editor. It stays in our session, since Linux divides the processors
    between sessions before it looks at priorities. So it must be a program that leaves the terminal alone.
    """
    nice = nice and sys.platform != "win32"
    argv = [shell_program(), "-c", command] if isinstance(command, str) else list(command)
    if isinstance(command, str):
        env = {"PATH": child_path(for_shell=True), **(env or {})}
        if sys.platform == "win32":
            # Git Bash splits its command line by rules of its own, which halve backslashes and expand `*`.
            argv[2] = f'eval "unset {COMMAND_VARIABLE}; ${COMMAND_VARIABLE}"'
            env[COMMAND_VARIABLE] = command
    child = Child(on_stdout, on_stderr)
    environment = {**(child_environment() if inherit else {}), **(env or {}), guard().variable: child.job}
    try:
        argv[0] = resolve_program(argv[0], environment.get("PATH"))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot start {argv[0]} in {cwd}: {error}") from error
    starting = asyncio.create_task(
        asyncio.get_running_loop().subprocess_exec(
            lambda: child,
            *argv,
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE,
            stderr=subprocess.PIPE if on_stderr else subprocess.STDOUT,
            start_new_session=not nice,
            process_group=0 if nice else None,
            creationflags=NO_WINDOW,
        )
    )

    try:
        transport, _ = await child.started_by(starting)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot start {argv[0]} in {cwd}: {error}") from error
    if sys.platform != "win32" and nice:
        with suppress(OSError):  # It has ended already.
            os.setpriority(os.PRIO_PGRP, transport.get_pid(), NICENESS)
    if stdin is not None:
        pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
        pipe.write(stdin)
        pipe.close()
    return child


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str
    timed_out: bool
    data: bytes = field(default=b"", repr=False)  # The output undecoded, for file names.


async def run(
    command: Command,
    *,
    cwd: Path,
    timeout: float,
    stdin: bytes | None = None,
    env: Mapping[str, str] | None = None,
    on_output: Callable[[str], None] | None = None,
    merge_stderr: bool = False,
    limit: int = OUTPUT_LIMIT,
    nice: bool = False,
) -> Finished:
    """Run to the end, keeping `limit` bytes of each stream. A timeout or a cancel ends the whole tree."""
    output, errors = Capture(limit), Capture(limit)
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def on_stdout(data: bytes) -> None:
        output.add(data)
        if on_output:
            on_output(decoder.decode(data))

    on_stderr = None if merge_stderr else errors.add
    child = await start(
        command, cwd=cwd, on_stdout=on_stdout, on_stderr=on_stderr, stdin=stdin, env=env, nice=nice
    )
    timed_out = not await finish(child, timeout)
    return Finished(cast(int, child.code), output.text(), errors.text(), timed_out, output.data())


async def finish(
    child: Process,
    timeout: float,
    timer: Callable[[float], AbstractAsyncContextManager[object]] = asyncio.timeout,
) -> bool:
    """Wait for a child, and say whether it ended in time. If not, or on a cancel, kill it."""
    in_time = False
    try:
        with suppress(TimeoutError):
            async with timer(timeout):
                await child.wait()
                in_time = True
    finally:
        if not in_time:
            await child.kill()
    return in_time
