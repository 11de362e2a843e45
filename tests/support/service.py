"""A scripted model on a loopback port, as strict as the real service."""

import asyncio
import threading
import traceback
import uuid
from collections import deque

from tests.support import service_stream
from tests.support.service_http import Handler, Server
from tests.support.service_prompt import RATIO, Cache, Reader, size_of
from tests.support.service_rules import (
    THINKING,
    Refusal,
    always_thinks,
    blocks_of,
    check_images,
    check_request,
    check_turns,
)
from tests.support.service_script import (
    HttpError,
    as_reply,
    call,
    cut,
    http_error,
    redacted_thinking,
    reply,
    say,
    thinking,
)
from tests.support.service_search import search_usage

__all__ = [
    "KEY",
    "Service",
    "call",
    "cut",
    "http_error",
    "is_compaction",
    "redacted_thinking",
    "reply",
    "results_of",
    "say",
    "text_of",
    "thinking",
]

KEY = "sk-ant-dummy-key-for-tests"


class Service:
    """A scripted reply is a string, a `call`, a list of those, a `reply`, a `cut`, an `http_error`, or a
    function from the request to any of them. Functions run in the connection's thread, and may block.
    """

    def __init__(self, handler=Handler, port=0):
        self.default = "Done."
        """The reply when the script has run out."""
        self.summary = "Some work was done"
        """The reply to a `[compaction]` request. These never use up the script."""
        self.window = 1_000_000
        self.overflow = "prompt is too long: {tokens} tokens > {maximum} maximum"
        self.max_output = 128_000
        self.max_images = 100
        self.max_bytes = 32_000_000
        self.ratio = RATIO
        self.key = KEY
        """None for a server that needs no key."""
        self.pages = {}
        """What GET answers, by path."""
        self.now = 0.0
        """The cache's clock, in seconds. Only `advance` moves it."""

        self.requests = []
        """Every body received, refused or not. Equal messages are shared between them: do not mutate."""
        self.headers = []
        self.usages = []
        """The usage of each streamed reply, in the service's own names."""
        self.refused = []
        """The message of each 400 or 413 that was not scripted."""
        self.lookups = []
        self.arrivals = []
        self.departures = []
        self.holding = threading.Event()
        """Set once a stream has paused at its `hold`."""
        self.hung_up = threading.Event()
        """Set once a client has closed a paused stream."""

        self._script = deque()
        self._changed = threading.Condition()
        self._reader = Reader()
        self._cache = Cache()
        self._server = Server(self, handler, port)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.variables = {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY}

    def __enter__(self):
        threading.Thread(target=self._server.run, daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.stop()

    def script(self, *replies):
        self._script.extend(replies)

    def advance(self, seconds):
        self.now += seconds

    def wait_for_requests(self, count, timeout=60):
        """Blocks until `count` requests have arrived in all, and returns the last of those."""
        with self._changed:
            arrived = self._changed.wait_for(lambda: len(self.requests) >= count, timeout)
        assert arrived, f"Only {len(self.requests)} of {count} requests arrived"
        return self.requests[count - 1]

    async def requested(self, count, timeout=60):
        """`wait_for_requests` for a test that shares its event loop with the client."""
        return await asyncio.to_thread(self.wait_for_requests, count, timeout)

    def accepts(self, headers):
        given = (headers.get("x-api-key"), headers.get("authorization", "").removeprefix("Bearer "))
        return self.key is None or self.key in given

    def answer(self, body, headers):
        """An HttpError, or the events of a stream and what holds it."""
        try:
            if not self.accepts(headers):
                return http_error(401, "invalid x-api-key")
            if int(headers.get("content-length", 0)) > self.max_bytes:
                self.refused.append("Request exceeds the maximum size")
                return http_error(413, self.refused[-1])
            prompt, scripted = self._receive(body, headers)
            while callable(scripted):
                scripted = scripted(body)
            scripted = as_reply(scripted)
            return scripted if isinstance(scripted, HttpError) else self._stream(prompt, scripted)
        except Exception as error:
            # A malformed request, or a mistake in a test's own function, must fail that test too.
            message = str(error) if isinstance(error, Refusal) else traceback.format_exc()
            self.refused.append(message)
            return http_error(400, message)

    def _receive(self, body, headers):
        with self._changed:
            self.requests.append(body)
            self.headers.append({name.lower(): value for name, value in headers.items()})
            self._changed.notify_all()
            check_request(body, self.max_output)
            prompt = self._reader.read(body)
            check_turns(body["messages"])
            check_images(body["messages"], self.max_images)
            if (tokens := round(prompt.size * self.ratio)) > self.window:
                raise Refusal(self.overflow.format(tokens=tokens, maximum=self.window))
            if is_compaction(body):
                return prompt, self.summary
            return prompt, self._script.popleft() if self._script else self.default

    def _stream(self, prompt, scripted):
        model, blocks = prompt.body["model"], list(scripted.blocks)
        thinks = always_thinks(model) if scripted.think is None else scripted.think
        if thinks and not any(block["type"] in THINKING for block in blocks):
            blocks.insert(0, thinking("Let me think."))
        for index, block in enumerate(blocks):
            if block["type"] in THINKING:
                blocks[index] = prompt.sign(block)
            elif block["type"] == "tool_use":
                blocks[index] = {"id": f"toolu_{uuid.uuid4().hex[:20]}", **block}
        with self._changed:
            usage = self._cache.usage(prompt, self.now, self.ratio)
            usage["output_tokens"] = round(sum(map(size_of, blocks)) * self.ratio)
            usage |= search_usage(blocks)
            if scripted.usage:
                del usage["cache_creation"]
                usage |= scripted.usage
            self.usages.append(usage)
            identity = {"id": f"msg_{len(self.usages)}", "type": "message", "role": "assistant"}
        message = {**identity, "model": model, "usage": usage}
        return service_stream.events(scripted, blocks, message), scripted.hold


def is_compaction(request):
    return blocks_of(request["messages"][-1]["content"])[-1].get("text", "").startswith("[compaction]")


def text_of(value):
    """All the text of a request (system prompt and messages), a message or a block, unescaped."""
    if isinstance(value, list):
        return "\n".join(filter(None, map(text_of, value)))
    if not isinstance(value, dict):
        return "" if value is None else str(value)
    if value.get("type") == "tool_use":
        return text_of([value["name"], *map(_argument, value["input"].values())])
    return text_of([value.get(key) for key in ("system", "messages", "content", "text", "thinking")])


def _argument(value):
    return value if isinstance(value, str) else repr(value)


def results_of(request):
    """The text of each tool result in the request's last message."""
    blocks = blocks_of(request["messages"][-1]["content"])
    return [text_of(block) for block in blocks if block["type"] == "tool_result"]
