"""How often a failed request is sent again, and after what wait."""

import asyncio
import enum
import random
from collections import Counter

from lsp_agent.api.events import Retrying
from lsp_agent.model import tuning
from lsp_agent.model.types import ModelError, OnUpdate, Unavailable, Waiting

FIRST_WAIT = 0.5
LONGEST_BACKOFF = 32
LONGEST_WAIT = 900
_BEFORE_FALLBACK = 2


class Cause(enum.Enum):
    """The value is the number of retries. A garbled reply gets few, because each one is paid for."""

    BUSY = 10
    UNREACHABLE = 6
    GARBLED = 4


class Transient(Exception):
    """A failure that may pass. `wait` is the server's own figure, in seconds."""

    status: int | None = None  # Of the HTTP response.

    def __init__(self, what: str, cause: Cause, wait: float | None = None, advice: str = "") -> None:
        super().__init__(what)
        self.cause = cause
        self.wait = wait
        self.advice = advice or "Use /retry to try again, or /model to choose another model."

    def given_up(self, why: str) -> ModelError:
        said = f"{self}. {why}"
        is_overload = isinstance(self, Overloaded)
        error = Unavailable(said, self.advice) if is_overload else ModelError(f"{said}. {self.advice}")
        error.status = self.status
        return error


class Overloaded(Transient):
    """A failure on the model's side, unlike a rate limit or a lost connection."""


class Retries:
    """The retries of one request."""

    def __init__(self, on_update: OnUpdate, has_fallback: bool = False) -> None:
        self._has_fallback = has_fallback
        self._on_update = on_update
        self._taken = Counter[Cause]()

    async def wait(self, failure: Transient) -> None:
        """Tell the user and wait, or raise `ModelError` if it is time to give up."""
        taken, allowed = self._taken[failure.cause], failure.cause.value
        if (chosen := tuning.number("CLAUDE_CODE_MAX_RETRIES")) is not None:
            allowed = min(chosen, allowed) if failure.cause is Cause.GARBLED else chosen
        longest = LONGEST_WAIT
        if self._has_fallback and isinstance(failure, Overloaded):
            allowed, longest = min(allowed, _BEFORE_FALLBACK), LONGEST_BACKOFF
        if taken >= allowed:
            tries = self._taken.total() + 1
            raise failure.given_up(f"Gave up after {tries} {'try' if tries == 1 else 'tries'}")
        seconds = _backoff(taken, failure.cause) if failure.wait is None else failure.wait
        if seconds > longest:
            raise failure.given_up(f"The service asks you to wait {seconds / 60:.0f} minutes")
        self._taken[failure.cause] += 1
        when = f" in {seconds:.0f} s" if seconds >= 1 else ""
        retry = Retrying(taken + 1, allowed, seconds, failure.status)
        self._on_update(Waiting(f"{failure}. Retrying{when} ({taken + 1} of {allowed}).", retry))
        await asyncio.sleep(seconds)


def _backoff(taken: int, cause: Cause) -> float:
    if cause is not Cause.BUSY:
        if not taken:
            return 0  # Most often the server had only closed a connection that was kept open.
        taken -= 1
    return min(FIRST_WAIT * 2.0 ** min(taken, 16), LONGEST_BACKOFF) * random.uniform(0.75, 1)
