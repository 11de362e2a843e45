"""Standard input and output as a protocol's channel, on threads that never hold up the loop or the exit."""

import asyncio
import logging
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

CLOSING_TIME = 10.0


def run_server(serving: Coroutine[Any, Any, int]) -> int:
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(name)s: %(message)s")
    # A thread that imports or counts tokens would otherwise add 5 ms to each hop of a reply.
    sys.setswitchinterval(0.0005)
    return asyncio.run(serving)


def on_termination(stop: Callable[[], object]) -> None:
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        with suppress(AttributeError, NotImplementedError):  # Windows.
            asyncio.get_running_loop().add_signal_handler(getattr(signal, name), stop)


class Stdio:
    def __init__(self, reader: asyncio.StreamReader) -> None:
        self.reader = reader
        self._loop = asyncio.get_running_loop()
        self._outgoing: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        # The channel moves to other descriptors, so that a stray print or a child process cannot garble it.
        incoming, outgoing = os.dup(0), os.dup(1)
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)
        threading.Thread(target=self._read, args=(incoming,), name="stdin", daemon=True).start()
        self._writer = threading.Thread(target=self._write, args=(outgoing,), name="stdout", daemon=True)
        self._writer.start()

    def write(self, data: bytes) -> None:
        self._outgoing.put(data)

    def close(self) -> None:
        """Send what is left, unless the editor has stopped reading."""
        self._outgoing.put(None)
        self._writer.join(timeout=1)

    def _read(self, descriptor: int) -> None:
        with suppress(RuntimeError):  # The loop has ended.
            with suppress(OSError):
                while data := os.read(descriptor, 1 << 16):
                    self._loop.call_soon_threadsafe(self.reader.feed_data, data)
            self._loop.call_soon_threadsafe(self.reader.feed_eof)

    def _write(self, descriptor: int) -> None:
        with suppress(OSError), open(descriptor, "wb") as stream:
            while (data := self._outgoing.get()) is not None:
                stream.write(data)
                stream.flush()
