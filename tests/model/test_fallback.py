"""`fallbackModel`, and the names that choose a model or its window."""

import pytest

from tests.support.agent import filler, running_agent, user_settings
from tests.support.files import write
from tests.support.service import call, http_error, is_compaction, say, text_of
from tests.support.settings import configure

OPUS, SONNET, HAIKU = "claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5"
MISSING = http_error(404, "model: not found")


def models(service):
    return [request["model"] for request in service.requests]


@pytest.mark.parametrize("failures", [[http_error(529)] * 3, [MISSING], [say("No.", stop_reason="refusal")]])
async def test_a_fallback_finishes_the_turn_without_the_others_thinking(project, home, service, failures):
    user_settings(home, fallbackModel=["sonnet"])
    read = call("Read", file_path=".")
    service.script(read, *failures, read, "Finished.")
    async with running_agent(project) as agent:
        assert await agent.say("Go") == "Finished."
        assert f"Using {SONNET} for the rest of this turn." in agent.notices()[-1]
        assert agent.session.model == OPUS
        await agent.say("Again")
    assert models(service) == [*[OPUS] * (1 + len(failures)), SONNET, SONNET, OPUS]
    assert ["Let me think." in text_of(request) for request in service.requests[-3:]] == [False, True, False]


@pytest.mark.parametrize(
    ("settings", "failure"),
    [
        ({}, http_error(401)),
        ({}, http_error(402)),
        ({"deniedModels": ["sonnet"]}, MISSING),
        ({"switchModelsOnFlag": False}, say("No.", stop_reason="refusal")),
        ({"maxBudgetUsd": 5, "fallbackModel": "priceless"}, MISSING),
    ],
)
async def test_no_fallback_gets_around_an_account_or_a_restriction(project, home, service, settings, failure):
    user_settings(home, **{"fallbackModel": "sonnet"} | settings)
    service.script(failure)
    async with running_agent(project) as agent:
        await agent.fails("Go")
    assert models(service) == [OPUS]


async def test_a_rate_limit_is_waited_out_and_the_last_model_gets_every_retry(project, home, service):
    user_settings(home, fallbackModel=["opus", "haiku"])
    service.script(*[http_error(429)] * 3, http_error(529), *[http_error(529)] * 4)
    async with running_agent(project) as agent:
        await agent.say("Go")
    assert models(service) == [*[OPUS] * 4, *[HAIKU] * 5]


async def test_a_projects_fallback_waits_for_trust(project, service):
    configure(project, fallbackModel=["sonnet"])
    async with running_agent(project) as agent:
        assert "Fall back on" in agent.session.checkout.settings.trust_request()
        assert not agent.session.checkout.settings.current().models.fallbacks


@pytest.mark.parametrize(("chain", "used"), [(["small", "haiku"], HAIKU), (["small"], "small")])
async def test_a_smaller_window_is_the_last_resort_and_is_compacted_for(
    project, home, service, monkeypatch, chain, used
):
    monkeypatch.setenv("CLAUDE_CODE_MAX_CONTEXT_TOKENS", "20000")
    user_settings(home, fallbackModel=chain)
    write(project, {f"{name}.txt": filler(name, 7000) for name in "abc"})

    def fail(request):
        service.window = 20_000 if used == "small" else service.window
        return MISSING

    service.script(*(call("Read", file_path=f"{name}.txt") for name in "abc"), fail, "Finished.")
    async with running_agent(project) as agent:
        assert await agent.say("Read them") == "Finished."
    assert models(service)[-1] == used
    assert ("a holds line 99" in text_of(service.requests[-1])) == (used == HAIKU)


async def test_a_summary_in_a_turn_falls_back_too(project, home, service):
    user_settings(home, fallbackModel=["sonnet"], contextWindow=20_000)
    service.summary = lambda request: MISSING if request["model"] == OPUS else "Much was said."
    service.script(*([filler(name, 5000), call("Read", file_path=".")] for name in "abcde"), "Finished.")
    async with running_agent(project) as agent:
        assert await agent.say("Go on") == "Finished."
    assert [request["model"] for request in service.requests if is_compaction(request)] == [OPUS, SONNET]


async def test_opusplan_plans_with_opus_and_the_suffix_gives_the_long_window(project, service):
    async with running_agent(project, model="opusplan[1m]") as agent:
        state = agent.session.agent.state
        assert (state.model, state.budget.window) == (SONNET, 1_000_000)
        await agent.say("/plan")
        assert (state.model, state.budget.window) == (OPUS, 1_000_000)
        await agent.say("/model opus")
        assert state.budget.window == 200_000


async def test_the_long_window_gives_way_to_the_server_and_to_the_switch(project, home, service):
    service.script(http_error(400, "prompt is too long: 300000 tokens > 200000 maximum"))
    async with running_agent(project, model="claude-sonnet-4-5[1m]") as agent:
        state = agent.session.agent.state
        assert state.budget.window == 1_000_000
        await agent.send("Hi")
        assert state.budget.window == 200_000
        user_settings(home, env={"CLAUDE_CODE_DISABLE_1M_CONTEXT": "1"})
        await agent.say("/model opus[1m]")
        assert state.budget.window == 200_000


async def test_a_providers_name_stands_for_the_model_that_it_overrides(project, home, service):
    user_settings(home, modelOverrides={SONNET: "prod"}, model="prod", maxBudgetUsd=5)
    service.script(http_error(402))
    async with running_agent(project) as agent:
        assert agent.session.model == SONNET
        await agent.fails("Hi")
    assert (models(service)[0], service.requests[0]["thinking"]["type"]) == ("prod", "adaptive")
    service.refused.clear()  # The scripted model takes an unknown name for one that cannot think.
