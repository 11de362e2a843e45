"""Ends process trees. As a script, it waits for the server to die and tidies up what the guard lists."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import psutil

# A process that is stuck in the kernel, as on a lost network drive, may never die.
DYING_SECONDS = 5


def end_processes(variable: str, job: str | None, leaders: Collection[int]) -> None:
    """Kill a job, and wait until its processes have let go of their ports, locks and files."""
    killed = _kill(variable, job, leaders)
    deadline = time.monotonic() + DYING_SECONDS
    while (killed := [process for process in killed if _dying(process)]) and time.monotonic() < deadline:
        time.sleep(0.001)


def _dying(process: psutil.Process) -> bool:
    # `psutil.wait_procs` would take exit codes from asyncio, and wait for orphans that nobody reaps.
    with suppress(psutil.Error):
        # It is called a zombie as soon as its first thread has ended.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    return False


def _kill(variable: str, job: str | None, leaders: Collection[int]) -> list[psutil.Process]:
    """Kill the leaders, their sessions, whatever inherited `variable` for that job, and all descendants.

    No single sign is enough: `timeout` leaves the process group, a daemon its parent and session, and
    `env -i` drops the variable.
    """

    def belongs(process: psutil.Process) -> bool:
        if process.pid in leaders or (sys.platform != "win32" and os.getsid(process.pid) in leaders):
            return True
        value = process.environ().get(variable)
        return value is not None and job in (None, value)

    seen = {os.getpid()}
    killed: list[psutil.Process] = []
    while True:  # A process may fork between being found and being killed.
        found, children = [], defaultdict(list)
        for pid in set(psutil.pids()) - seen:
            seen.add(pid)
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                children[process.ppid()].append(process)
                if belongs(process):
                    found.append(process)
        if not found:
            return killed
        for process in found:
            for child in children.pop(process.pid, ()):
                with suppress(psutil.Error):
                    # On Windows an orphan keeps its dead parent's id, which may now be one of ours.
                    if child.create_time() >= process.create_time():
                        found.append(child)
            with suppress(psutil.Error):
                process.kill()
                killed.append(process)


def _path(encoded: str) -> Path:
    return Path(os.fsdecode(bytes.fromhex(encoded)))


def _finish_write(staged: Path, target: Path) -> None:
    data = staged.read_bytes()
    with target.open("r+b") as file:
        file.write(data)
        file.truncate()


if __name__ == "__main__":
    name, *words = sys.argv[1:]
    for line in sys.stdin:
        words = line.split()
    for word in sorted(words):  # A write is finished before its staged copy is removed.
        with suppress(OSError):
            if word.startswith("w"):
                _finish_write(*map(_path, word[1:].split("-")))
            elif word.startswith("x"):
                _path(word[1:]).unlink()
    end_processes(name, None, {int(word) for word in words if word.isdigit()})
