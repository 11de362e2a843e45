"""What is asked of a model, what it answers, and how it fails."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Literal

from lsp_agent.api.events import Retrying
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json

CacheTtl = Literal["5m", "1h"]
Caches = Literal["all", "earlier", "none"]
"""Which messages the cache is to hold. Writing costs extra, so it is only for what will be sent again."""
Extra = Literal[
    "eager tool arguments", "an effort", "adaptive thinking", "several cache marks", "cache marks"
]
"""What a request can do without, if a gateway or the model behind it refuses it."""


@dataclass(frozen=True)
class ModelRequest:
    """Messages hold lists of blocks with no cache marks. The client adds those, and mutates nothing."""

    model: str
    system: str
    tools: Sequence[Json]
    messages: Sequence[Json]
    max_tokens: int
    effort: str | None = None
    cache_ttl: CacheTtl = "5m"
    caches: Caches = "all"
    on_event: Callable[[Json], None] | None = None
    """Gets each event of the stream as it came."""
    long_context: bool = False
    """The model was named with `[1m]`."""
    has_fallback: bool = False
    """Another model can answer, so a failing one is given up on early."""


@dataclass(frozen=True)
class Usage:
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    searches: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def prompt(self) -> int:
        """The size of the request, as the service counted it."""
        return self.input + self.cache_read + self.cache_write


@dataclass(frozen=True)
class Response:
    blocks: list[Json]
    """Ready to send back, and possibly empty. Holds tool calls only if `stop_reason` is "tool_use"."""
    stop_reason: str
    usage: Usage
    model: str
    id: str
    cost_usd: float
    cut_call: str | None = None
    """The name of a tool call that was left out because the reply ended before it did."""
    all_blocks: Sequence[Json] = ()
    """With those of the service's own tools, and with blank text. Empty if it used no such tool."""


@dataclass(frozen=True)
class TextDelta:
    text: str


@dataclass(frozen=True)
class ThinkingDelta:
    text: str


@dataclass(frozen=True)
class Waiting:
    """A retry or a download. Whatever was streamed before it is void."""

    text: str
    retry: Retrying | None = None


@dataclass(frozen=True)
class Progress:
    """What a stream is doing while it has no text to show."""

    text: str
    stalled: bool = False


@dataclass(frozen=True)
class Remark:
    """A thinking block that has just ended, and that the model wrote for the user."""

    text: str


Update = TextDelta | ThinkingDelta | Waiting | Progress | Remark
OnUpdate = Callable[[Update], None]
OnLost = Callable[[Usage, float], None]
"""Gets the tokens and the cost of each try that was cancelled or failed."""


@dataclass(frozen=True)
class Limits:
    window: int
    max_output: int


class ModelError(UserError):
    """The model could not be reached, or refused the request."""

    status: int | None = None  # Of the HTTP response.


class Rejected(ModelError):
    """The service refused the request for good. `answer` is what it said, without our advice."""

    def __init__(self, answer: str, advice: str) -> None:
        super().__init__(f"{answer}. {advice}")
        self.answer, self.advice = answer, advice


class Unavailable(Rejected):
    """This model is missing, overloaded or failing. Another may work."""


class NoCredentials(ModelError):
    """There is no key, or the service does not accept it."""


class NoKey(NoCredentials):
    """Another API key is all that it takes. `problem` says so in brief, with no advice for a shell."""

    def __init__(self, message: str, problem: str) -> None:
        super().__init__(message)
        self.problem = problem


class TooLong(ModelError):
    """The request does not fit the model's window. The sizes are given where the service told them."""

    def __init__(self, tokens: int | None = None, maximum: int | None = None) -> None:
        sizes = f" ({tokens:,} tokens; the limit is {maximum:,})" if tokens and maximum else ""
        super().__init__(f"The conversation is too long for the model{sizes}. Use /compact, /drop or /clear.")
        self.tokens = tokens
        self.maximum = maximum


class TooLarge(TooLong):
    """The request has too many images or bytes, however few tokens."""


class BadImage(Rejected):
    """The service cannot use one of the images, or any."""


class BadHistory(Rejected):
    """The messages break a rule, such as that each call has its result next."""


class BadTool(Rejected):
    """A tool's definition is refused. `index` is its place in the list, if the service told it."""

    def __init__(self, answer: str, advice: str, index: int | None) -> None:
        super().__init__(answer, advice)
        self.index = index


class StaleThinking(ModelError):
    """A thinking block no longer matches its past. Leave them all out, for good, and ask again."""
