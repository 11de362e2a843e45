"""How the working window is shared out."""

from dataclasses import dataclass

from lsp_agent.api.status import Level
from lsp_agent.model.types import Limits

DEFAULT_WINDOW = 200_000
BYTES_PER_TOKEN = 2.6
_LARGEST_RESULT = 80_000  # Bytes: 50 KB in 2,000 numbered lines arrives whole.


@dataclass(frozen=True)
class Budget:
    """In the model's tokens."""

    window: int
    model_window: int
    reply: int

    @classmethod
    def of(cls, limits: Limits, setting: int | None) -> "Budget":
        window = min(limits.window, setting or DEFAULT_WINDOW)
        spare = limits.window - window
        reply = min(limits.max_output, max(min(32_000, limits.window // 5), min(64_000, spare)))
        return cls(window, limits.window, reply)

    def share(self, fraction: float) -> int:
        return int(self.window * fraction)

    @property
    def compacts_at(self) -> int:
        return min(self.share(0.8), self.model_window - self.reply)

    @property
    def result_tokens(self) -> int:
        return self.share(0.25)

    @property
    def result_bytes(self) -> int:
        return min(_LARGEST_RESULT, int(self.result_tokens * BYTES_PER_TOKEN))

    def percent(self, used: int) -> int:
        return used * 100 // self.window

    def level(self, used: int) -> Level:
        percent = self.percent(used)
        return "high" if percent >= 75 else "warn" if percent >= 50 else "ok"


def cap_for(text: str, size: int) -> int:
    """How many characters of the text fit in `size` bytes, or 0 if all do."""
    whole = len(text.encode("utf-8", "replace"))
    return 0 if whole <= size else max(1, len(text) * size // whole)
