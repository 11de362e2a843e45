"""Runs checks' patterns on text, in a process of their own, so that a slow one holds nothing up."""

import asyncio
import json
import subprocess
import sys
import threading
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.system.text import digest

SECONDS = 2.0  # For one pattern on one file, and as much again for each 200 KB.
MAX_MATCHES = 20_000
_FULL_TRIES = 2  # Once so many patterns were too slow on a text, each further one gets a tenth of the time.
_REMEMBERED_TEXTS = 256
LONG_TEXT = 30_000

Pattern = tuple[str, str]  # A check's kind and value.
Spans = list[tuple[int, int]]


@dataclass(frozen=True)
class Failure:
    reason: str
    is_invalid: bool = False  # The pattern has no meaning in that language.


_Slow = dict[tuple[Pattern, str | None], tuple[int, Failure]]  # With the text's length.


class Matcher:
    def __init__(self) -> None:
        self._known: OrderedDict[tuple[str, str | None], dict[Pattern, Spans | Failure]] = OrderedDict()
        slow: _Slow = {}
        self._workers = _Worker(slow), _Worker(slow)
        self._long_texts = 0  # That are being matched now.

    async def find(
        self, patterns: Sequence[Pattern], text: str, language: str | None
    ) -> list[Spans | Failure]:
        """For each pattern. `language` may be None if none is a `forbid_code`."""
        key = digest(text), language
        known = self._known[key] = self._known.pop(key, {})
        if len(self._known) > _REMEMBERED_TEXTS:
            self._known.popitem(last=False)
        if wanted := [pattern for pattern in dict.fromkeys(patterns) if pattern not in known]:
            # A second process lets both versions of a long file be parsed at once.
            is_long = len(text) > LONG_TEXT and any(kind == "forbid_code" for kind, _ in wanted)
            worker = self._workers[is_long and self._long_texts % 2]
            self._long_texts += is_long
            try:
                known |= await asyncio.to_thread(worker.find, wanted, text, language)
            finally:
                self._long_texts -= is_long
        return [known[pattern] for pattern in patterns]

    def close(self) -> None:
        for worker in self._workers:
            worker.closed = True
            worker.close()


class _Worker:
    """The process starts when it is first needed, and ends with its input."""

    def __init__(self, slow: _Slow) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._slow = slow
        self.closed = False

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(OSError), process:
                pass

    def find(self, wanted: list[Pattern], text: str, language: str | None) -> dict[Pattern, Spans | Failure]:
        found: dict[Pattern, Spans | Failure] = {}
        with self._lock:
            for pattern in wanted:  # One that was too slow gets another try only on a much shorter text.
                if (slow := self._slow.get((pattern, language))) and len(text) * 2 > slow[0]:
                    found[pattern] = slow[1]
            wanted = [pattern for pattern in wanted if pattern not in found]
            if wanted and (answers := self._ask(wanted, text, language)):
                return found | dict(zip(wanted, answers, strict=True))
            failed = 0
            for pattern in wanted:
                share = 1 if failed < _FULL_TRIES else 0.1
                if len(wanted) > 1 and (answers := self._ask([pattern], text, language, share)):
                    found[pattern] = answers[0]
                else:
                    failed += 1
                    found[pattern] = failure = Failure("its pattern is too slow, or crashed")
                    self._slow[pattern, language] = len(text), failure
        return found

    def _ask(
        self, patterns: list[Pattern], text: str, language: str | None, share: float = 1
    ) -> list[Spans | Failure] | None:
        """None if the process ended instead."""
        if self.closed:
            return None
        if not self._process or self._process.poll() is not None:
            self.close()
            self._process = subprocess.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd=Path(__file__).parent,
                start_new_session=True,
            )
        process = self._process
        assert process.stdin and process.stdout
        seconds = share * SECONDS * (1 + len(text) / 200_000)
        request = {"text": text, "language": language, "patterns": patterns, "seconds": seconds}
        line = json.dumps(request | {"most": MAX_MATCHES}, ensure_ascii=False).encode(errors="replace")
        try:
            process.stdin.write(line + b"\n")
            process.stdin.flush()
            return [_spans(answer) for answer in json.loads(process.stdout.readline())]
        except (OSError, ValueError):
            self.close()
            return None


def _spans(answer: list[int] | dict[str, str]) -> Spans | Failure:
    if isinstance(answer, dict):
        return Failure(answer["error"], is_invalid=True)
    if len(answer) > 2 * MAX_MATCHES:
        return Failure(f"it matches over {MAX_MATCHES:,} times")
    return list(zip(answer[::2], answer[1::2], strict=True))
