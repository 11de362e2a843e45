"""Standard input and output as the protocol's channel, on threads that never hold up the loop or the exit."""

import asyncio
import os
import queue
import threading
from contextlib import suppress


class Reader(asyncio.StreamReader):
    async def readexactly(self, n: int) -> bytes:
        """One message's body."""
        body = await super().readexactly(n)
        # The request before it starts first, or its range would be read in a text that changed later.
        await asyncio.sleep(0)
        try:
            body.decode()
        except UnicodeDecodeError:
            # Neovim sends a buffer's illegal bytes as they are. A `?` for each keeps the columns right.
            return body.decode(errors="surrogateescape").encode(errors="replace")
        return body


class Stdio:
    def __init__(self) -> None:
        self.reader = Reader()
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
