"""A process that waits for our end of a pipe to close, as it does even on `kill -9`, and then tidies up."""

import functools
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lsp_agent.system.credentials import without_credentials

NO_WINDOW: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_STARTING = threading.Lock()


class Guard:
    """Each line that it gets lists all there is to tidy. `reaper.py` acts on the last."""

    def __init__(self) -> None:
        self.variable = f"LSP_AGENT_JOB_{os.urandom(6).hex().upper()}"
        self._words: set[str] = set()
        self._lock = threading.Lock()
        command = [sys.executable, "-P", str(Path(__file__).with_name("reaper.py")), self.variable]
        if sys.platform != "win32":
            # A shell waits in a tenth of Python's memory.
            wait = 'while read -r line; do last=$line; done; exec "$@" $last'
            command = ["/bin/sh", "-c", wait, "lsp-agent-guard", *command]
        self._process = subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=Path(sys.executable).anchor,
            env=without_credentials(os.environ),
            start_new_session=True,
            creationflags=NO_WINDOW,
        )

    def track(self, pid: int, running: bool) -> None:
        self._tell(str(pid), running)

    @contextmanager
    def temporary(self, path: Path) -> Iterator[None]:
        """The file at this absolute path is removed afterwards, even if we are killed meanwhile."""
        word = "x" + os.fsencode(path).hex()
        self._tell(word, True)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
            self._tell(word, False)

    @contextmanager
    def finishing(self, staged: Path, target: Path) -> Iterator[None]:
        """If we are killed meanwhile, the bytes of `staged` are written into `target`."""
        word = f"w{os.fsencode(staged).hex()}-{os.fsencode(target).hex()}"
        self._tell(word, True)
        try:
            yield
        finally:
            self._tell(word, False)

    def _tell(self, word: str, present: bool) -> None:
        assert self._process.stdin
        with self._lock, suppress(OSError):
            (self._words.add if present else self._words.discard)(word)
            self._process.stdin.write(" ".join(self._words).encode() + b"\n")


_only_guard = functools.cache(Guard)


def guard() -> Guard:
    """There is one, because what it watches is this process."""
    with _STARTING:
        return _only_guard()
