"""Every request counts toward the cap, or the cap stops it."""

import threading

import pytest

from lsp_agent.api import events
from lsp_agent.model import prices
from lsp_agent.model.client import Client
from lsp_agent.model.types import Usage
from lsp_agent.settings.source import SettingsSource
from tests.support import cli
from tests.support.agent import running_agent
from tests.support.files import write
from tests.support.service import call, cut, http_error, say
from tests.support.settings import configure

ARN = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/a1b2c3"
A_DOLLAR = {"input_tokens": 250_000, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}


async def test_a_cancelled_reply_counts_and_trips_the_cap_for_every_kind_of_request(project, service):
    service.script(say("word " * 5200, usage=A_DOLLAR, hold=threading.Event()))
    async with running_agent(project, max_budget_usd=1) as agent:
        ended = agent.send("Go")
        await agent.event(
            events.Text, lambda _: sum(len(text.text) for text in agent.of(events.Text)) >= 13_000
        )
        agent.session.cancel()
        assert (await ended).outcome == "cancelled"
        assert agent.session.status().cost_usd == pytest.approx(1 + 5000 * 20 / 1e6, abs=0.01)
        assert (await agent.send("Again")).outcome == "max_budget"
        for command in ("/btw Why?", "/compact"):
            assert "spending cap" in await agent.fails(command)
    assert len(service.requests) == 1


async def test_a_request_cancelled_before_its_first_event_is_estimated(project, service):
    answer = threading.Event()
    service.script(lambda request: answer.wait(60) and "Late.")
    async with running_agent(project) as agent:
        ended = agent.send("word " * 20_000)
        await service.requested(1)
        agent.session.cancel()
        await ended
        answer.set()
        assert 0.1 < agent.session.status().cost_usd < 0.5


def test_a_reply_that_fails_half_way_is_in_the_result(project, service):
    service.script(cut(say("Half of this", usage=A_DOLLAR), how="overloaded"), http_error(403))
    result = cli.run_json(project, "Go")
    assert (result["is_error"], result["usage"]["input_tokens"]) == (True, 250_000)
    assert result["total_cost_usd"] == pytest.approx(1, abs=0.01)


def test_clear_does_not_reset_a_runs_cap(project, service):
    service.script(say("Costly", usage=A_DOLLAR))
    lines = cli.run_stream(project, ["Go", "/clear", "Again"], "--max-budget-usd", "1")
    assert [result["subtype"] for result in cli.results(lines)] == [
        "success",
        "success",
        "error_max_budget_usd",
    ]


@pytest.mark.parametrize("model", [ARN, "company-model", "claude-unheard-9-9"])
def test_with_a_cap_a_model_needs_a_price(project, home, service, model):
    flags = ("--model", model, "--max-budget-usd", "1")
    refused = cli.run(project, "-p", "Go", *flags)
    assert (refused.returncode, "cannot be enforced" in refused.stderr, service.requests) == (1, True, [])
    configure(home, modelPricing={"overrides": {model: {"input": 8, "output": 0}}})
    service.default = say("Paid", usage=A_DOLLAR)
    service.window = 10**7
    first, second = cli.results(cli.run_stream(project, ["Go", "Again"], *flags))
    assert (first["total_cost_usd"], second["subtype"]) == (2, "error_max_budget_usd")


async def test_a_subagent_with_no_price_does_not_run_and_the_user_is_told(project, home, service):
    write(home, {".claude/agents/far.md": f"---\ndescription: Far\nmodel: {ARN}\n---\nGo"})
    service.script(call("Agent", description="a", prompt="Go", subagent_type="far"))
    async with running_agent(project, max_budget_usd=5) as agent:
        await agent.say("Go")
    assert ARN not in [request["model"] for request in service.requests]
    assert "cannot be enforced" in " ".join(agent.notices())


def ollama(name, kind):
    return {"/api/tags": {"models": [{"name": name, "details": {"format": kind}}]}}


@pytest.mark.parametrize("pages", [{}, ollama("coder:latest", ""), ollama("other:latest", "gguf")])
async def test_a_keyless_proxy_on_this_machine_needs_a_price(project, service, monkeypatch, pages):
    service.key, service.pages = None, pages
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    async with running_agent(project, model="coder", max_budget_usd=1) as agent:
        assert "cannot be enforced" in (await agent.send("Go")).text
    assert service.requests == []


@pytest.mark.parametrize("pages", [{"/props": {"n_ctx": 100_000}}, ollama("qwen3-coder:latest", "gguf")])
async def test_a_model_that_runs_on_this_machine_is_free(project, service, pages):
    service.pages = pages
    async with running_agent(project, model="qwen3-coder", max_budget_usd=1) as agent:
        await agent.say("Go")
        assert agent.session.status().cost_usd == 0


def test_a_local_model_is_free():
    assert Client().runs_here("local:coder.gguf")


def test_a_price_in_claude_codes_form_replaces_the_list_price(project, home):
    rates = {"input": 1, "output": 2, "cacheRead": 0.5, "cacheWrite5m": 3, "cacheWrite1h": 4}
    long = {key: rate * 10 for key, rate in rates.items()} | {"abovePromptTokens": 3 * 10**6}
    rows = {"claude-opus-5-6": rates | {"longPrompt": long}, "bad": {"input": "free"}}
    configure(home, modelPricing={"multiplier": 2, "overrides": rows})
    settings = SettingsSource(project).current()
    costs = [
        prices.cost("eu.anthropic.claude-opus-5-6", Usage(n, 10**6, 10**6, 10**6), "1h", settings.models)
        for n in (10**6, 2 * 10**6)
    ]
    assert costs == [15, 170]
    assert (len(settings.problems), prices.is_known("bad", settings.models)) == (1, False)
