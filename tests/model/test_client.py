"""The client, through the real SDK, against the strict service."""

import asyncio
import copy
import json
import socket
import subprocess
import sys
import threading

import pytest

from lsp_agent.model import catalog
from lsp_agent.model.types import (
    Limits,
    ModelError,
    ModelRequest,
    NoCredentials,
    StaleThinking,
    TextDelta,
    ThinkingDelta,
    TooLong,
    Waiting,
)
from tests.support.service import KEY, call, cut, http_error, redacted_thinking, reply, say, text_of, thinking

WRITE = call("Write", file_path="a.py", content="print('a line')\n" * 20)


def user(*blocks):
    return {
        "role": "user",
        "content": [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks],
    }


def answered(response):
    results = [{"type": "tool_result", "tool_use_id": b["id"], "content": "ok"} for b in calls(response)]
    return [{"role": "assistant", "content": response.blocks}, user(*results, "Go on")]


def calls(response):
    return [block for block in response.blocks if block["type"] == "tool_use"]


def said(updates, kind):
    return [update.text for update in updates if isinstance(update, kind)]


async def test_text_and_thinking_stream_in_pieces(service, ask, updates):
    service.script(
        reply(thinking("First I will look around."), "Héllo 🌍, this takes several deltas.", WRITE)
    )
    response = await ask()
    assert len(said(updates, TextDelta)) > 1
    assert "".join(said(updates, TextDelta)) == "Héllo 🌍, this takes several deltas."
    assert "".join(said(updates, ThinkingDelta)) == "First I will look around."
    assert (response.stop_reason, calls(response)[0]["input"]) == ("tool_use", WRITE["input"])


async def test_a_reply_can_be_sent_back_as_it_is(service, ask):
    service.script(reply(thinking("a"), "\n\n", redacted_thinking(), call("Ls"), thinking("b"), WRITE))
    response = await ask()
    assert "text" not in [block["type"] for block in response.blocks]
    assert calls(response)[0]["input"] == {}
    assert (await ask(messages=[user("Hello"), *answered(response)])).stop_reason == "end_turn"


async def test_usage_repeated_in_two_events_is_counted_once(service, ask):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90_000, "cache_creation_input_tokens": 500}
    service.script(say("Hi", usage={**usage, "output_tokens": 100}))
    response = await ask(cache_ttl="1h")
    assert response.usage.prompt == 90_510
    assert response.cost_usd == pytest.approx((10 * 4 + 90_000 * 0.2 + 500 * 8 + 100 * 20) / 1e6)


async def test_cache_counts_may_be_null(service, ask):
    usage = {"input_tokens": 10, "cache_read_input_tokens": None, "cache_creation_input_tokens": None}
    service.script(say("Hi", usage=usage))
    assert (await ask()).usage.prompt == 10


async def test_the_cache_is_found_after_a_step_of_more_than_twenty_blocks(service, ask):
    service.script(reply(*[call("Read", file_path=str(n)) for n in range(15)]))
    first = await ask("word " * 300)
    messages = [user("word " * 300), *answered(first)]
    untouched = copy.deepcopy(messages)
    assert (await ask(messages=messages)).usage.cache_read == first.usage.prompt
    assert messages == untouched


@pytest.mark.parametrize(("ttl", "kept"), [("5m", False), ("1h", True)])
async def test_only_the_long_cache_outlasts_a_coffee_break(service, ask, ttl, kept):
    await ask(cache_ttl=ttl)
    service.advance(15 * 60)
    assert bool((await ask(cache_ttl=ttl)).usage.cache_read) == kept


@pytest.mark.parametrize(
    ("model", "adaptive"),
    [
        ("claude-opus-5-6", True),
        ("claude-opus-5", True),
        ("claude-haiku-4-5-20251001", False),
        ("qwen3", False),
    ],
)
async def test_thinking_and_effort_go_only_to_models_that_take_them(service, ask, model, adaptive):
    await ask(model=model, effort="high")
    request = service.requests[0]
    assert request.get("thinking") == ({"type": "adaptive", "display": "summarized"} if adaptive else None)
    assert request.get("output_config") == ({"effort": "high"} if adaptive else None)


async def test_a_file_name_that_is_not_utf8_can_be_sent(service, ask):
    await ask("caf\udce9.txt")
    assert "caf?.txt" in text_of(service.requests[0])


@pytest.mark.parametrize("how", ["drop", "overloaded", "end", "bad_json"])
async def test_a_stream_that_fails_inside_a_call_is_asked_for_again(service, ask, updates, how):
    service.script(cut(WRITE, how), WRITE)
    assert [block["input"] for block in calls(await ask())] == [WRITE["input"]]
    assert len(said(updates, Waiting)) == 1
    assert service.requests[0] == service.requests[1]


async def test_running_out_of_tokens_inside_a_call_gives_no_call(service, ask):
    service.script(
        reply("Writing.", call("Read", file_path="a"), thinking("Now"), WRITE, stop_reason="max_tokens")
    )
    response = await ask()
    assert (response.stop_reason, response.cut_call) == ("max_tokens", "Write")
    assert response.blocks == [{"type": "text", "text": "Writing."}]


@pytest.mark.parametrize(
    "reason",
    ["end_turn", "pause_turn", "refusal", "model_context_window_exceeded", "schema_enforcement_failed"],
)
async def test_no_other_stop_reason_gives_a_call(service, ask, reason):
    service.script(reply(WRITE, stop_reason=reason))
    response = await ask()
    assert (response.stop_reason, response.blocks) == (reason, [])


@pytest.mark.parametrize(
    "failure",
    [
        *map(http_error, (408, 409, 429, 500, 529)),
        http_error(502, body="<html>Bad gateway</html>"),
        http_error(400, headers={"x-should-retry": "true"}),
    ],
)
async def test_a_passing_failure_is_retried_in_sight(service, ask, updates, failure):
    service.script(failure, failure)
    assert (await ask()).stop_reason == "end_turn"
    assert [str(failure.status) in notice for notice in said(updates, Waiting)] == [True, True]


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        (http_error(401), "Give that server's key in ANTHROPIC_API_KEY"),
        (http_error(400), "/rewind"),
        (http_error(400, "This model requires 30-day data retention"), "claude-opus-5-5"),
        (http_error(404), "a model named claude-opus-5-6"),
        (http_error(429, details={"error_code": "enforced_spend_limit_reached"}), "spend limits"),
        (http_error(429, retry_after=7200), "120 minutes"),
        (http_error(500, headers={"x-should-retry": "false"}), "/model"),
    ],
)
async def test_a_lasting_failure_is_told_at_once_with_advice(service, ask, failure, advice):
    service.script(failure)
    with pytest.raises(ModelError, match=advice):
        await ask()
    assert len(service.requests) == 1


async def test_retries_end_and_the_next_request_works(service, ask):
    service.script(*[http_error(529, "Overloaded")] * 11)
    with pytest.raises(ModelError, match=r"Overloaded\. Gave up after 11 tries"):
        await ask()
    assert (await ask()).stop_reason == "end_turn"


async def test_a_server_that_is_not_there_is_named(ask, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://me:secret@{address}")
        with pytest.raises(ModelError, match=f"connection to {address} failed") as failure:
            await ask()
    assert "secret" not in str(failure.value)


async def test_a_key_that_the_server_repeats_is_not_shown(service, ask):
    service.script(http_error(401, f"Unknown key {KEY}"))
    with pytest.raises(NoCredentials, match=r"Unknown key \[key\]"):
        await ask()


async def test_cancel_reaches_a_retry_wait(service, client):
    service.script(http_error(429, retry_after=600))
    updates = asyncio.Queue()
    request = ModelRequest(catalog.DEFAULT, "", [], [user("Hello")], 100)
    asking = asyncio.ensure_future(client.respond(request, updates.put_nowait))
    assert "Retrying in 600 s" in (await updates.get()).text
    asking.cancel()
    await asyncio.wait([asking])
    assert asking.cancelled()


async def test_cancel_closes_the_stream(service, ask):
    service.script(say("A reply that never ends.", hold=threading.Event()))
    asking = asyncio.ensure_future(ask())
    assert await asyncio.to_thread(service.holding.wait, 60)
    asking.cancel()
    assert await asyncio.to_thread(service.hung_up.wait, 60)
    assert (await ask()).stop_reason == "end_turn"


@pytest.mark.parametrize(
    ("wording", "sizes"),
    [
        ("prompt is too long: 20000 tokens > 16000 maximum", (20_000, 16_000)),
        ("input length and `max_tokens` exceed context limit: 15000 + 4000 > 16000", (15_000, 16_000)),
        ("request (20000 tokens) exceeds the available context size (16000 tokens)", (20_000, 16_000)),
        ("maximum context length is 16000 tokens. However, you requested 20000 tokens", (20_000, 16_000)),
        ("Input is too long for requested model.", (None, None)),
    ],
)
async def test_overflow_is_known_in_the_words_of_each_service(service, client, ask, wording, sizes):
    service.script(http_error(400, wording))
    with pytest.raises(TooLong) as failure:
        await ask()
    assert (failure.value.tokens, failure.value.maximum) == sizes
    assert client.limits(catalog.DEFAULT).window == (sizes[1] or 1_000_000)


async def test_a_changed_past_is_told_apart(service, ask):
    with pytest.raises(StaleThinking):
        await ask(messages=[user("Not what was said"), *answered(await ask())])
    service.refused.clear()


async def test_a_smaller_output_limit_is_learned(service, client, ask):
    service.max_output = 512
    assert (await ask()).stop_reason == "end_turn"
    assert client.limits(catalog.DEFAULT).max_output == 512
    service.refused.clear()


async def test_with_no_key_nothing_is_sent_and_the_message_says_how_to_set_one(client, ask, monkeypatch):
    def connect(*arguments):
        pytest.fail("A look-up of the service's address was attempted")

    monkeypatch.setattr(socket, "getaddrinfo", connect)
    await client.warm(catalog.DEFAULT)
    assert await client.discover("claude-opus-5-5", print) == Limits(200_000, 32_000)
    with pytest.raises(NoCredentials, match=r"No API key is set.*export ANTHROPIC_API_KEY="):
        await ask()


async def test_a_server_that_needs_no_key_gets_none(service, ask, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    service.key = None
    assert (await ask(model="qwen3")).cost_usd == 0
    assert not {"authorization", "x-api-key"} & set(service.headers[0])


async def test_credentials_are_found_in_a_profile(service, ask, home, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(home))
    config = {"authentication": {"type": "user_oauth"}, "base_url": service.url}
    for folder, content in (
        ("configs", config),
        ("credentials", {"type": "oauth_token", "access_token": KEY}),
    ):
        (home / folder).mkdir(mode=0o700)
        (home / folder / "default.json").touch(mode=0o600)
        (home / folder / "default.json").write_text(json.dumps(content))
    assert (await ask()).stop_reason == "end_turn"


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("ANTHROPIC_BASE_URL", "127.0.0.1:8080", "must begin with http"),
        ("ANTHROPIC_BASE_URL", "http://127.0.0.1:port", "Check ANTHROPIC_BASE_URL"),
        ("ANTHROPIC_API_KEY", "“sk-pasted”", "a character that is not valid in a key"),
    ],
)
async def test_a_mistyped_variable_is_named(service, ask, monkeypatch, name, value, advice):
    monkeypatch.setenv(name, value)
    with pytest.raises(ModelError, match=advice):
        await ask()


@pytest.mark.parametrize(
    ("pages", "limits"),
    [
        (
            {"/v1/models/org%2Fcoder": {"max_input_tokens": 64_000, "max_tokens": 8_000}},
            Limits(64_000, 8_000),
        ),
        ({"/v1/models/org%2Fcoder": {"max_input_tokens": None}, "/props": "<html>"}, Limits(200_000, 16_000)),
        ({"/props": {"default_generation_settings": {"n_ctx": 16_000}}}, Limits(16_000, 4_000)),
    ],
)
async def test_the_window_comes_from_the_server_and_is_asked_for_once(service, client, pages, limits):
    service.pages = pages
    assert [await client.discover("org/coder", print) for _ in range(2)] == [limits, limits]
    assert len(service.lookups) == 3


def test_importing_the_client_loads_no_slow_library():
    code = "import sys, lsp_agent.model.client, lsp_agent.model.tokens; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"anthropic", "tiktoken", "pydantic_core", "genai_prices"} & set(loaded.split())
