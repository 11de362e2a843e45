"""The cap on memory and CPU time under which the limits of docs/limits.md are tried."""

import os
import resource
from contextlib import contextmanager, suppress

import psutil

from tests.support.cli import COMMAND

MIB = 1 << 20
MEMORY = 1024 * MIB
SECONDS = 60
CAPPED = ["sh", "-c", f'ulimit -d {MEMORY >> 10} && ulimit -t {SECONDS} && exec "$@"', "sh", *COMMAND]


@contextmanager
def capping(*processes):
    """Caps processes that are already running. Each must still be there at the end."""
    earlier = []
    for process in processes:
        spent = int(sum(process.cpu_times()[:2]))
        for kind, most in ((resource.RLIMIT_DATA, MEMORY), (resource.RLIMIT_CPU, spent + SECONDS)):
            earlier.append((process, kind, limits := process.rlimit(kind)))
            process.rlimit(kind, (most, limits[1]))
    try:
        yield
        assert all(process.status() != psutil.STATUS_ZOMBIE for process in processes)
    finally:
        for process, kind, limits in earlier:
            with suppress(psutil.NoSuchProcess):
                process.rlimit(kind, limits)


def sparse(path, size, start=b""):
    """A large file that takes no room."""
    path.write_bytes(start)
    os.truncate(path, size)
