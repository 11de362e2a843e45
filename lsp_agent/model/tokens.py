"""Token counts, by tiktoken once its vocabulary is there and by size until then."""

import asyncio
import hashlib
import logging
import math
import os
import threading
from collections.abc import Callable
from pathlib import Path

from lsp_agent.system.folders import cache_folder

logger = logging.getLogger(__name__)

DEFAULT_RATIO = 1.55
"""Claude's tokens for each of cl100k's, until a reply's usage tells better."""
BYTES_A_TOKEN = 2.6
SLICE = 20_000
"""Characters counted at once. A million spaces in one call make tiktoken panic."""
REMEMBERED = 20_000

VOCABULARY_URL = "https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"
VOCABULARY_SHA256 = "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7"


class Counter:
    def __init__(self, download: bool) -> None:
        self.download = download
        self._encode: Callable[[str], list[int]] | None = None
        self._counts: dict[int, int] = {}
        self._started = False
        self._disk_done = threading.Event()

    @property
    def ready(self) -> bool:
        return self._encode is not None

    def start(self, on_ready: Callable[[], None] | None = None) -> None:
        """Load the vocabulary. `on_ready` is called from another thread, and only if that succeeds."""
        if not self._started:
            self._started = True
            # A daemon, because tiktoken's download has no timeout and must not hold up the exit.
            threading.Thread(target=self._load, args=(on_ready,), name="tokenizer", daemon=True).start()

    async def loaded(self) -> None:
        """Waits for the vocabulary if it is on disk, so that a count does not depend on when it is taken."""
        if not self.ready:
            await asyncio.to_thread(self.wait_if_cached)

    def wait_if_cached(self) -> None:
        """Block while the vocabulary is read from disk, but never for a download."""
        self.start()
        self._disk_done.wait()

    def count(self, text: str) -> int:
        """In cl100k tokens."""
        if (encode := self._encode) is None:
            return math.ceil(len(text.encode(errors="replace")) / BYTES_A_TOKEN / DEFAULT_RATIO)
        # Compaction, undo and rewind rebuild the window from the log, and would count all of it again.
        if (count := self._counts.get(key := hash(text))) is None:
            if len(self._counts) >= REMEMBERED:
                self._counts.clear()
            slices = (text[start : start + SLICE] for start in range(0, len(text), SLICE))
            count = self._counts[key] = sum(len(encode(piece)) for piece in slices)
        return count

    def _load(self, on_ready: Callable[[], None] | None) -> None:
        try:
            if not is_cached():
                self._disk_done.set()
                if not self.download:
                    return
            import tiktoken

            os.environ["TIKTOKEN_CACHE_DIR"] = str(_folder())  # Its only way to be told.
            self._encode = tiktoken.get_encoding("cl100k_base").encode_ordinary
        except Exception as error:
            logger.info("Tokens are estimated from size, because the vocabulary did not load: %s", error)
            return
        finally:
            self._disk_done.set()
        if on_ready:
            on_ready()


def is_cached() -> bool:
    """Whether the vocabulary is on disk and whole. tiktoken would download a damaged one again."""
    path = _folder() / hashlib.sha1(VOCABULARY_URL.encode(), usedforsecurity=False).hexdigest()
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest() == VOCABULARY_SHA256
    except OSError:
        return False


def _folder() -> Path:
    return Path(os.environ.get("TIKTOKEN_CACHE_DIR") or cache_folder() / "tiktoken")
