"""How often a failed request is sent again, and after what wait."""

import asyncio
import enum
import random
from collections import Counter

from lsp_agent.api.events import Retrying
from lsp_agent.model.types import ModelError, OnUpdate, Waiting

FIRST_WAIT = 0.5
LONGEST_BACKOFF = 32
LONGEST_WAIT = 900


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
        error = ModelError(f"{self}. {why} {self.advice}")
        error.status = self.status
        return error


class Retries:
    """The retries of one request."""

    def __init__(self, on_update: OnUpdate) -> None:
        self._on_update = on_update
        self._taken = Counter[Cause]()

    async def wait(self, failure: Transient) -> None:
        """Tell the user and wait, or raise `ModelError` if it is time to give up."""
        taken, allowed = self._taken[failure.cause], failure.cause.value
        if taken >= allowed:
            raise failure.given_up(f"Gave up after {self._taken.total() + 1} tries.")
        seconds = _backoff(taken, failure.cause) if failure.wait is None else failure.wait
        if seconds > LONGEST_WAIT:
            raise failure.given_up(f"It asks for a wait of {seconds / 60:.0f} minutes.")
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
    return min(FIRST_WAIT * 2.0**taken, LONGEST_BACKOFF) * random.uniform(0.75, 1)
