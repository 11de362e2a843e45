"""WebSearch: a side request with the service's own tool, under the rules and the spending cap."""

import pytest

from lsp_agent.api import events
from lsp_agent.api.options import Options
from lsp_agent.model import providers
from tests.support.agent import extends, running_agent, user_settings
from tests.support.cli import run_json
from tests.support.service import call, cut, http_error, reply, results_of, text_of
from tests.support.service_search import searched

SEARCH = call("WebSearch", query="ruff rules")
PAGE = ("Rules\n| Ruff", "https://docs.test/rules")
FREE = {"input_tokens": 0, "output_tokens": 0, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}


def found(**options):
    return reply("I will search.", *searched("ruff rules", PAGE), "It has", " ", "800 rules.", **options)


async def told(project, service, *replies):
    service.script(*replies)
    async with running_agent(project, allowed_tools=["WebSearch"]) as agent:
        await agent.say("A private prompt")
    return results_of(service.requests[-1])[0]


async def test_only_the_query_is_sent_and_only_titles_addresses_and_a_summary_come_back(project, service):
    search = call("WebSearch", query="ruff rules", allowed_domains="https://docs.test/", blocked_domains=[])
    assert await told(project, service, search, found()) == (
        "- Rules | Ruff: https://docs.test/rules\n\nA model's summary of these pages:\nIt has 800 rules."
    )
    first, side, last = service.requests
    assert text_of(side["messages"]) == "ruff rules" and "private" not in text_of(side)
    assert [tool["allowed_domains"] for tool in side["tools"]] == [["docs.test"]]
    assert extends(first, last)


@pytest.mark.parametrize("mode", ["default", "acceptEdits", "plan", "auto"])
async def test_it_asks_first_and_always_is_remembered(project, service, mode):
    service.script(SEARCH, SEARCH, found(), SEARCH, found())
    async with running_agent(project) as agent:
        agent.session.choices.choose(mode=mode)
        ended = agent.send("Go")
        question = await agent.answer("deny")
        assert (question.title, question.rule) == ("Search the web for ruff rules", "WebSearch")
        await agent.answer("always")
        assert (await ended).outcome == "done"
    assert "denied" in results_of(service.requests[1])[0] and len(service.requests) == 6


@pytest.mark.parametrize("rule", ["WebSearch", "websearch", "WebSearch(query:*secret*)", "Web*"])
async def test_a_rule_that_restricts_it_sends_nothing(project, home, service, rule):
    user_settings(home, permissions={"allow": ["WebSearch"], "deny": [rule]})
    service.script(call("WebSearch", query="a secret plan"))
    async with running_agent(project, Options(interactive=False)) as agent:
        await agent.say("Go")
    assert len(service.requests) == 2 and service.requests[1]["messages"][-1]["content"][0]["is_error"]


def test_searches_and_their_tokens_count_towards_the_cost_and_the_cap(project, service):
    two = reply(*searched("a", PAGE), *searched("b", PAGE), usage=FREE | {"input_tokens": 10_000})
    service.script(reply(SEARCH, usage=FREE), two)
    result = run_json(project, "Go", "--allowedTools", "WebSearch", "--max-budget-usd", "0.05")
    assert result["total_cost_usd"] == pytest.approx(0.04 + 2 * 0.01)
    assert result["subtype"] == "error_max_budget_usd" and len(service.requests) == 2


async def test_a_search_whose_reply_breaks_off_is_still_paid_for(project, service):
    service.script(SEARCH, cut(found(usage=FREE)), found(usage=FREE))
    async with running_agent(project, allowed_tools=["WebSearch"]) as agent:
        await agent.say("Go")
        side = sum(spent.cost for spent in agent.of(events.Spent) if not spent.step)
    assert side == pytest.approx(0.02, abs=0.001)


async def test_a_paused_search_goes_on_with_its_blocks_unchanged(project, service):
    use, result = searched("ruff rules", PAGE)
    paused = reply("\n", use, stop_reason="pause_turn")
    assert "docs.test" in await told(project, service, SEARCH, paused, reply(result, "Many.", think=False))
    sent = service.requests[2]["messages"][-1]["content"]
    assert [block["type"] for block in sent] == ["thinking", "server_tool_use"]
    assert sent[1].items() >= use.items()


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([reply(*searched("a", error="too_many_requests"), "I recall…")], "failed: the service is limiting"),
        ([reply(*searched("a", error="new_code"))], "The search failed: new_code."),
        ([reply(*searched("a"), "I recall…")], "The search found nothing."),
        ([reply(*searched("a", PAGE), *searched("b", error="unavailable"))], "rules\n[Another search failed"),
        (["I recall…"], "No search was made. The service or gateway may not have web search."),
        ([call("web_search", query="a")], "No search was made."),
        ([http_error(400, "Unknown tool type")], "answered 400: Unknown tool type. Web search may be off"),
        ([found(stop_reason="max_tokens")], "[The summary is incomplete.]"),
        ([found(stop_reason="pause_turn", think=False) for _ in range(3)], "[The summary is incomplete.]"),
        ([found(stop_reason="pause_turn"), http_error(400)], "docs.test"),
        ([reply(*searched("a", *((f"T{n}", f"https://a.test/{n}") for n in range(25))))], "[5 more pages"),
    ],
)
async def test_a_search_that_goes_wrong_says_how(project, service, replies, expected):
    result = await told(project, service, SEARCH, *replies)
    assert expected in result and "I recall" not in result and "/rewind" not in result


async def test_both_lists_of_domains_are_refused(project, service):
    both = call("WebSearch", query="a", allowed_domains=["a.test"], blocked_domains=["b.test"])
    assert "not both" in await told(project, service, both)


async def test_it_is_left_out_for_a_model_without_it_and_a_call_asks_nobody(project, service):
    service.script(SEARCH)
    async with running_agent(project, model="qwen3") as agent:
        await agent.say("Go")
        assert not agent.of(events.Question)
    assert "WebSearch" not in {tool["name"] for tool in service.requests[0]["tools"]}
    assert "has no web search" in results_of(service.requests[1])[0]


@pytest.mark.parametrize(("cloud", "has"), [("VERTEX", True), ("BEDROCK", False), ("FOUNDRY", True)])
def test_which_providers_have_it(monkeypatch, cloud, has):
    assert not providers.has_web_search("local:claude-opus-5-6.gguf")
    monkeypatch.setenv(f"CLAUDE_CODE_USE_{cloud}", "1")
    assert providers.has_web_search("claude-opus-5-6") == has
