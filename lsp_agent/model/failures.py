"""The SDK's errors, as a failure that may pass or as a message that says what to do."""

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Protocol

import anthropic
from httpx2 import TimeoutException

from lsp_agent.model import tuning
from lsp_agent.model.retries import Cause, Overloaded, Transient
from lsp_agent.model.types import (
    BadHistory,
    BadImage,
    BadTool,
    Extra,
    ModelError,
    NoCredentials,
    Rejected,
    StaleThinking,
    TooLarge,
    TooLong,
    Unavailable,
)
from lsp_agent.system import tls

# No service gives overflow an error code. In order: Anthropic twice, llama.cpp, vLLM, and the rest.
OVERFLOWS = (
    r"prompt is too long: (?P<tokens>\d+) tokens > (?P<maximum>\d+)",
    r"exceed context limit: (?P<tokens>\d+) \+ \d+ > (?P<maximum>\d+)",
    r"\((?P<tokens>\d+) tokens\) (?:exceeds|is larger than) the \w+ context size \((?P<maximum>\d+) tokens",
    r"maximum context length is (?P<maximum>\d+) tokens(?:\D+(?P<tokens>\d+))?",
    r"(?:prompt|input) (?:is )?too long|exceeds? the (?:available )?context|context size has been exceeded",
)
ADVICE = "If it happens again, use /rewind or /clear, or /model to choose another model."
STALE_THINKING = (
    r"Invalid `(signature|data)` in `(redacted_)?thinking` block|latest assistant message cannot be modified"
)
TOO_LARGE = (
    r"too (many (total )?(images|bytes)|much media)|(maximum of|at most|more than) \d+ images|many-image"
    r"|request (body |entity |is )?too large|request exceeds the maximum (allowed number of bytes|size)"
)
BAD_IMAGE = r"\.image\b|could not process image|\bimages? (exceeds|does not|dimensions|inputs?)|support image"
BAD_HISTORY = (
    r"`?tool_(use|result)`?\W.*\b(ids?|blocks?)\b|tool_use_id|text content blocks must|non-empty content"
    r"|must end with a user|assistant message prefill|final assistant content|roles must alternate"
)
# AWS's wording, and LiteLLM's when it has only a master key.
BAD_KEY = {403: r"security token.*\b(expired|invalid)|token has expired", 400: r"^No connected db"}
UNKNOWN_NAME = r"[Ii]nvalid model name|not a valid model"
NO_SUCH_MODEL = rf"{UNKNOWN_NAME}|model identifier is invalid|on-demand throughput|retention"
EXTRAS: dict[Extra, str] = {
    "eager tool arguments": r"eager_input_streaming",
    "an effort": r"\beffort\b|output_config",
    "adaptive thinking": r"adaptive|thinking\.(type|display|budget)|support\w* thinking|^thinking: ",
    "several cache marks": r"blocks with cache_control",
    "cache marks": r"cache_control",
}
# An error in mid-stream arrives with the status 200, so its type stands in. The last two are Bedrock's.
STREAM_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
    "validationException": 400,
    "throttlingException": 429,
}


class OutputTooLarge(ModelError):
    """`max_tokens` is more than the model can write."""

    def __init__(self, maximum: int) -> None:
        super().__init__(
            f"The requested reply length is over the model's limit of {maximum:,} output tokens."
        )
        self.maximum = maximum


class Unsupported(Rejected):
    """The server refuses one of these, which the request can do without."""

    def __init__(self, answer: str, extras: list[Extra]) -> None:
        super().__init__(answer, ADVICE)
        self.extras = extras


class Server(Protocol):
    """What a message needs to know about the endpoint that failed."""

    sign_in: str

    @property
    def address(self) -> str: ...

    def quote(self, text: str) -> str: ...

    def refusal(self, answer: str) -> NoCredentials: ...


def explain(error: anthropic.AnthropicError, server: Server, model: str) -> ModelError | Transient:
    if isinstance(error, anthropic.APIStatusError):
        refusal = _refusal(error, server, model)
        refusal.status = _status(error)
        return refusal
    if isinstance(error, anthropic.APIConnectionError | anthropic.RetryableError):
        reason = server.quote(str(error.__cause__ or "") or str(error))
        if re.search(r"CERTIFICATE_VERIFY_FAILED|certificate.*not trusted", reason):
            advice = " ".join(tls.faults()) or "To trust its issuer, name a PEM file in NODE_EXTRA_CA_CERTS."
            return ModelError(f"The certificate of {server.address} is not trusted: {reason}. {advice}")
        advice = "Check the network, and ANTHROPIC_BASE_URL if it is set. Then use /retry."
        if isinstance(error, anthropic.APITimeoutError) or isinstance(error.__cause__, TimeoutException):
            advice = f"If the server is slow, raise API_TIMEOUT_MS. {advice}"
        elif tuning.text("CLAUDE_CODE_CLIENT_CERT"):
            advice = " ".join([*tls.faults(), advice])
        return Transient(
            f"The connection to {server.address} failed: {reason}", Cause.UNREACHABLE, None, advice
        )
    return NoCredentials(f"The credentials could not be used: {server.quote(str(error))}. {server.sign_in}")


def _status(error: anthropic.APIStatusError) -> int:
    return STREAM_STATUSES.get(str(error.type), 500) if error.status_code == 200 else error.status_code


def _refusal(error: anthropic.APIStatusError, server: Server, model: str) -> ModelError | Transient:
    status = _status(error)
    message = server.quote(_unwrapped(_message(error)))
    if status != 429 and (known := _by_wording(message)):
        return known
    what = f"{server.address} answered {status}: {message}"
    if _may_pass(error, status):
        return (Overloaded if status >= 500 else Transient)(what, Cause.BUSY, _asked_wait(error))
    if status == 401 or (status in BAD_KEY and re.search(BAD_KEY[status], message, re.IGNORECASE)):
        return server.refusal(what)
    if status == 413:
        return TooLarge()
    if status in (400, 422) and (repairable := _repairable(message, what)):
        return repairable
    if re.search(r"model identifier is invalid|on-demand throughput", message):
        advice = (
            "Bedrock may not offer this model in your region. Set ANTHROPIC_BEDROCK_REGION_PREFIX to a "
            "profile that has it, such as jp or au, or to global to let requests go to any region."
        )
    elif status == 404:
        advice = f"Check that it has a model named {model}, and that ANTHROPIC_BASE_URL, if set, has no /v1."
    elif re.search(UNKNOWN_NAME, message):
        advice = "Use /model with one of the gateway's names, or map this one in modelOverrides."
    elif "retention" in message.lower():
        advice = "Use /model claude-opus-5-5, which does not ask for 30-day retention."
    elif status in (402, 403, 429):
        advice = "Check the account's access, credit and spend limits, or use /model to choose another model."
    else:
        advice = ADVICE
    kind = Unavailable if status == 404 or status >= 500 or re.search(NO_SUCH_MODEL, message) else Rejected
    return kind(what, advice + (f" (Request {error.request_id})" if error.request_id else ""))


def _message(error: anthropic.APIStatusError) -> str:
    match error.body:
        case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)} | str(text):
            return text or error.response.reason_phrase
        case [{"error": {"message": str(text)}}]:
            return text
    return error.message


def _unwrapped(message: str) -> str:
    """LiteLLM quotes the provider's JSON error in the middle of its own text."""
    with suppress(ValueError):
        match json.JSONDecoder().raw_decode(message, message.index("{"))[0]:
            case {"error": {"message": str(inner)}} if inner:
                return inner
    return message


def _by_wording(message: str) -> ModelError | None:
    if re.search(STALE_THINKING, message):
        return StaleThinking(
            f"The model service rejected an earlier thinking block: {message}. Use /compact or /clear."
        )
    for wording in OVERFLOWS:
        if found := re.search(wording, message, re.IGNORECASE):
            return TooLong(**{name: int(size) for name, size in found.groupdict().items() if size})
    if found := re.search(r"max_tokens: \d+ > (\d+)", message):
        return OutputTooLarge(int(found[1]))
    return None


def _repairable(message: str, what: str) -> ModelError | None:
    def says(wording: str) -> bool:
        return bool(re.search(wording, message, re.IGNORECASE))

    if says(TOO_LARGE):
        return TooLarge()
    if extras := [extra for extra, wording in EXTRAS.items() if says(wording)]:
        return Unsupported(what, extras)
    if (tool := re.search(r"\btools[.\[](\d+)", message)) or says(r"input_?schema|json schema"):
        return BadTool(what, ADVICE, int(tool[1]) if tool else None)
    if says(BAD_IMAGE):
        return BadImage(what, ADVICE)
    return BadHistory(what, ADVICE) if says(BAD_HISTORY) else None


def _may_pass(error: anthropic.APIStatusError, status: int) -> bool:
    if "spend_limit_reached" in f"{error.error_code} {_message(error)}":
        return False
    told = error.response.headers.get("x-should-retry")
    return told == "true" if told in ("true", "false") else status in (408, 409, 429) or status >= 500


def _asked_wait(error: anthropic.APIStatusError) -> float | None:
    headers = error.response.headers
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
