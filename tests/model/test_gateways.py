"""The variables that fit requests to a gateway, and a gateway's errors."""

import json
import threading

import pytest

from lsp_agent.model import allowed
from lsp_agent.model.types import ModelError
from lsp_agent.settings.values import Settings
from tests.support.service import http_error, say


async def test_the_timeout_and_the_retries_follow_the_variables(service, ask, monkeypatch):
    variables = {"API_TIMEOUT_MS": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    service.script(say("This never ends.", hold=threading.Event()))
    with pytest.raises(ModelError, match=r"after 1 try\. If the server is slow, raise API_TIMEOUT_MS"):
        await ask()


async def test_the_request_follows_the_variables(service, ask, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_EXTRA_BODY", '{"metadata": {"user_id": "me"}, "model": "other"}')
    monkeypatch.setenv("CLAUDE_CODE_MAX_OUTPUT_TOKENS", "500")
    monkeypatch.setenv("DISABLE_PROMPT_CACHING_OPUS", "1")
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_THINKING", "1")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: shop\nAuthorization: Basic mine")
    await ask()
    assert (service.headers[0]["x-team"], service.headers[0]["authorization"]) == ("shop", "Basic mine")
    request = service.requests[0]
    assert (request["model"], request["max_tokens"]) == ("claude-opus-5-6", 500)
    assert request["metadata"] == {"user_id": "me"}
    assert "thinking" not in request and "cache_control" not in str(request)


@pytest.mark.parametrize(
    ("status", "inner", "expected"),
    [
        (400, {"message": "Something is wrong"}, "answered 400: Something is wrong. If"),
        (429, {"message": "No credit", "code": "enforced_spend_limit_reached"}, "429: No credit. Check"),
    ],
)
async def test_an_error_that_litellm_quotes_is_read(service, ask, status, inner, expected):
    quoted = json.dumps({"type": "error", "error": inner})
    service.script(http_error(status, f"litellm.Error: AnthropicException - {quoted}\nLiteLLM: it failed."))
    with pytest.raises(ModelError, match=expected):
        await ask()
    assert len(service.requests) == 1


def test_a_pinned_model_gets_only_the_efforts_that_are_declared(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_DEFAULT_OPUS_MODEL", "arn:aws:bedrock:mine")
    assert allowed.limited_effort("arn:aws:bedrock:mine", "xhigh", Settings()) is None
    monkeypatch.setenv("ANTHROPIC_DEFAULT_OPUS_MODEL_SUPPORTED_CAPABILITIES", "effort,max_effort")
    assert allowed.limited_effort("arn:aws:bedrock:mine", "xhigh", Settings()) == "high"
