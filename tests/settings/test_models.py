"""`availableModels` and its relatives hold on every route to a model."""

import json

import pytest

from lsp_agent.model import allowed
from lsp_agent.settings.values import ModelRules, Origin, Settings
from tests.support import cli
from tests.support.agent import running_agent
from tests.support.files import write
from tests.support.service import call
from tests.support.settings import configure

OPUS, SONNET, HAIKU = "claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5"


def models(service):
    return [request["model"] for request in service.requests]


@pytest.mark.parametrize(
    ("rules", "model", "expected"),
    [
        (ModelRules(("sonnet",)), "eu.anthropic.claude-sonnet-4-5-20250929-v1:0", True),
        (ModelRules(("sonnet",)), "local:claude-sonnet-5-6.gguf", False),
        (ModelRules(("sonnet",)), "qwen3-coder", False),
        (ModelRules(("Qwen3-Coder",)), "qwen3-coder", True),
        (ModelRules(("sonnet", "claude-sonnet-4-5")), SONNET, False),
        (ModelRules(("opus-5",)), OPUS, True),
        (ModelRules(("claude-opus-5",), exact=True), OPUS, False),
        (ModelRules(("claude-opus-5-5",)), "claude-opus-5-56", False),
        (ModelRules((f"eu.anthropic.{OPUS}",)), OPUS, False),
        (ModelRules(()), OPUS, True),
        (ModelRules(()), HAIKU, False),
        (ModelRules(("opus",), denied=(f"us.anthropic.{OPUS}",)), f"{OPUS}@20261201", False),
        (ModelRules(denied=("claude-sonnet-4-6",)), "anthropic/claude-sonnet-4.6", False),
        (ModelRules(denied=("claude-opus-5-5",)), OPUS, True),
    ],
)
def test_an_entry_is_a_family_a_version_or_an_id(rules, model, expected):
    assert allowed.is_allowed(model, Settings(models=rules)) == expected


def test_the_flag_exits_2_and_the_default_is_the_first_listed(project, home, service):
    configure(home, availableModels=["haiku", "sonnet"])
    refused = cli.run(project, "-p", "Hi", "--model", "opus")
    assert (refused.returncode, "availableModels" in refused.stderr) == (2, True)
    assert cli.run(project, "-p", "Hi").stderr == ""
    assert models(service) == [HAIKU]


async def test_a_command_is_refused_and_the_picker_hides_what_is_not_allowed(project, home, service, managed):
    managed(availableModels=["haiku", "claude-opus-5-5"])
    configure(home, availableModels=["sonnet"])
    async with running_agent(project) as agent:
        for command in ("/model sonnet", f"/model {OPUS} high", "/fast", "/model local:a.gguf"):
            assert "availableModels" in await agent.fails(command)
        offered = [offer.text for offer in agent.host.choices(agent.session, "model")]
        assert offered[:3] == ["/model haiku", "/model claude-opus-5-5", "/model low"]
        await agent.say("/model opus")
        await agent.say("Hi")
    assert models(service) == ["claude-opus-5-5"]


async def test_a_setting_a_resume_a_skill_and_a_subagent_fall_back_and_say_so(project, home, service):
    async with running_agent(project) as agent:
        await agent.say("/model claude-opus-5-5")
        await agent.say("Hi")
        earlier = agent.conversation
    service.requests.clear()
    configure(home, availableModels=["haiku"], model="opus")
    write(home, {".claude/commands/big.md": "---\nmodel: sonnet\n---\nGo"})
    write(home, {".claude/agents/big.md": "---\ndescription: Big\nmodel: claude-opus-4-6\n---\nGo"})
    service.script("One.", "Two.", call("Agent", description="a", prompt="Go", subagent_type="big"))
    async with running_agent(project) as agent:
        for prompt in ("Hi", f"/resume {earlier}", "More", "/big", "/compact"):
            await agent.say(prompt)
    assert models(service) == [HAIKU] * 6
    refused = (OPUS, "claude-opus-5-5", SONNET, "claude-opus-4-6")
    assert all(model in told for model, told in zip(refused, agent.notices("settings"), strict=True))


async def test_an_alias_cannot_be_pointed_out_of_the_list(project, home, service):
    configure(home, availableModels=["haiku"], env={"ANTHROPIC_DEFAULT_HAIKU_MODEL": OPUS})
    async with running_agent(project) as agent:
        assert "availableModels" in await agent.fails("Hi")
    assert not service.requests


async def test_a_list_never_moves_a_local_models_work_to_a_service(project, home, service):
    configure(home, model="local:a.gguf")
    configure(project, availableModels=["opus"])
    async with running_agent(project) as agent:
        assert "availableModels" in await agent.fails("Hi")
    assert not service.requests


async def test_denied_models_effort_limits_and_overrides_reach_the_request(project, home, service):
    overrides = {SONNET: f"eu.anthropic.{SONNET}"}
    configure(home, deniedModels=["opus"], maxEffortLevel="medium", modelOverrides=overrides)
    async with running_agent(project) as agent:
        for prompt in ("Hi", "/model max", "Hi", "/model low", "Hi"):
            await agent.say(prompt)
    assert models(service) == [overrides[SONNET]] * 3
    assert [request["output_config"]["effort"] for request in service.requests] == ["medium", "medium", "low"]


@pytest.mark.parametrize(("listed", "sent"), [(None, f"own/{HAIKU}"), (["haiku", "sonnet"], HAIKU)])
async def test_with_a_managed_list_only_managed_overrides_count(
    project, home, service, managed, listed, sent
):
    managed(availableModels=listed, modelOverrides={SONNET: f"company/{SONNET}"})
    own = {"modelOverrides": {HAIKU: f"own/{HAIKU}", SONNET: f"own/{SONNET}"}}
    configure(home, **own)
    configure(project, **own)
    given = [Origin("--settings", None, json.dumps(own))]
    for model in ("haiku", "sonnet"):
        async with running_agent(project, model=model, trust=True, settings=given) as agent:
            await agent.say("Hi")
    assert models(service) == [sent, f"company/{SONNET}"]
