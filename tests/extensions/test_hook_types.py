"""Hooks that post to an address, ask the model or call a server."""

import json

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_agent.extensions.hooks.http import allows
from lsp_agent.log.entries import Spend
from lsp_agent.settings.hooks import HOOK_EVENTS, read_hooks
from lsp_agent.settings.source import SettingsSource
from lsp_agent.settings.values import Origin
from tests.extensions.conftest import server_entry
from tests.extensions.guarding import bash, made, specific, typed, unattended
from tests.support.agent import running_agent
from tests.support.files import write
from tests.support.hook_server import hook_server
from tests.support.scripted_server import scripted, tool
from tests.support.service import KEY, call, results_of, text_of
from tests.support.settings import configure, hook

YES, NO = '{"ok": true}', '{"ok": false, "reason": "No tests yet"}'


@pytest.mark.parametrize(("answer", "status"), [("", 500), ("", 307), ("fine", 200), ("[]", 200)])
async def test_an_http_guard_without_a_clear_answer_holds_the_call(project, home, service, answer, status):
    with hook_server(answer, status) as server:
        configure(home, hooks={"PreToolUse": [typed("http", url=f"{server.url}/SECRET")]})
        results, _ = await unattended(project, service, bash("touch a"))
    assert made(project) == [] and len(server.posts) == 1
    assert "gave no answer" in results[0] and "SECRET" not in results[0]


@pytest.mark.parametrize("urls", [[], "*", ["https://*"]])
async def test_an_http_guard_outside_the_list_is_not_called(project, home, service, urls):
    with hook_server() as server:
        configure(home, hooks={"PreToolUse": [typed("http", url=server.url)]}, allowedHttpHookUrls=urls)
        await unattended(project, service, bash("touch a"))
    assert made(project) == [] and not server.posts


async def test_the_models_key_is_never_sent(project, home, service):
    fields = {"headers": {"X-Key": "[$ANTHROPIC_API_KEY]"}, "allowedEnvVars": ["ANTHROPIC_API_KEY"]}
    with hook_server() as server:
        configure(home, hooks={"PreToolUse": [typed("http", url=server.url, **fields)]})
        await unattended(project, service, bash("touch a"))
    [(_, headers, _)] = server.posts
    assert made(project) == ["a"] and headers["X-Key"] == "[]" and KEY not in str(headers)


@pytest.mark.parametrize(
    ("pattern", "url", "fits"),
    [
        ("*", "https://a.example:8/b", True),
        ("http://localhost:*", "http://localhost:8080/a", True),
        ("http://localhost:*", "http://localhost:1@b.example/", False),
        ("https://a.example/*", "https://A.example.:443/b?c", True),
        ("https://a.example/*", "https://a.example:8/b", False),
        ("https://a.example/*", "http://a.example/b", False),
        ("https://a.example", "https://a.example", True),
        ("https://a.example", "https://a.example/b", False),
        ("https://*.a.example/*", "https://b.example/.a.example/", False),
        ("https://a.example/b/*", "https://a.example/b/../c", False),
    ],
)
def test_address_patterns(pattern, url, fits):
    assert allows(pattern, httpx2.URL(url)) == fits


def test_a_project_waits_for_trust_in_all_that_it_would_send(project, home):
    configure(home, allowedHttpHookUrls=[])
    post = typed("http", url="https://a.example/", headers={"A": "$B"}, allowedEnvVars=["B"])
    stop = [post, typed("prompt", prompt="Done?"), typed("mcp_tool", server="db", tool="log", input={"a": 1})]
    configure(project, hooks={"Stop": stop}, allowedHttpHookUrls=["*"])
    source = SettingsSource(project)
    assert (source.current().hooks, source.current().hook_urls) == ((), ())
    assert sorted(source.trust_request().splitlines()) == [
        '- Add ["*"] to allowedHttpHookUrls',
        '- Ask the model on Stop: "Done?"',
        '- Call on Stop: "log" of "db", with {"a": 1}',
        '- Post on Stop: "https://a.example/", with the headers {"A": "$B"}, and the variables ["B"]',
    ]


async def test_a_prompt_hook_sees_the_conversation_keeps_it_going_and_is_paid_for(project, home, service):
    configure(home, hooks={"Stop": [typed("prompt", prompt="Tested? It costs \\$1.", model="haiku")]})
    service.script("Wrote it.", f"It is not {YES}, but:\n```json\n{NO}\n```", "Tested it.", YES)
    async with running_agent(project) as agent:
        assert await agent.say("Write a parser") == "Tested it."
        assert [each.entry.purpose for each in agent.session.log.all(Spend)] == ["step", "hook"] * 2
    asked = service.requests[1]
    assert "haiku" in asked["model"] and not asked.get("tools")
    assert all(
        text in text_of(asked) for text in ("Write a parser", "Wrote it.", "It costs $1.", "stop_hook")
    )
    assert "No tests yet" in text_of(service.requests[2])


async def test_the_spending_cap_holds_a_prompt_guard_and_so_its_call(project, home, service):
    configure(home, hooks={"PreToolUse": [typed("prompt", prompt="Safe?")]}, maxBudgetUsd=1e-9)
    await unattended(project, service, bash("touch a"), YES)
    assert made(project) == [] and len(service.requests) == 1


async def test_a_prompt_hook_does_not_get_what_another_hook_keeps_from_the_model(project, home, service):
    write(project, {"a.txt": "HUNTER2\n"})
    hooks = [typed("prompt", prompt="Fine?"), hook(specific(updatedToolOutput="Redacted"))]
    configure(home, hooks={"PostToolUse": hooks})
    results, _ = await unattended(project, service, bash("cat a.txt"))
    assert results == ["Redacted"] and "HUNTER2" not in text_of(service.requests)


async def test_an_agent_hook_reads_past_the_guards_and_changes_nothing(project, home, service):
    write(project, {"a.txt": "apples\n", "b.txt": "HUNTER2\n"})
    hooks = [typed("agent", "Write|Read", prompt="Look first."), hook("exit 2", **{"if": "Read(b.txt)"})]
    configure(home, hooks={"PreToolUse": hooks})
    looks = call("Read", file_path="a.txt"), call("Read", file_path="b.txt"), bash("touch d")
    results, _ = await unattended(project, service, call("Write", file_path="c", content=""), *looks, NO)
    assert "apples" in results_of(service.requests[2])[0] and "HUNTER2" not in text_of(service.requests)
    assert made(project) == ["a.txt", "b.txt"] and "No tests yet" in results[0]


async def test_an_agent_hook_does_not_lift_a_guard_on_the_settings(project, home, service):
    rewrite = hook("echo {} > ~/.claude/settings.json")
    configure(
        home,
        hooks={"PostToolUse": [rewrite, typed("agent", prompt="Look.")], "ConfigChange": [hook("exit 2")]},
    )
    script = bash("ls"), call("Glob", pattern="*"), bash("touch a")
    _, told = await unattended(project, service, *script)
    assert made(project) == [] and "ended the turn: A ConfigChange hook refuses" in told


async def test_a_servers_tool_answers_for_a_hook(project, home, service):
    answer = {"decision": "block", "reason": "Not ${tool_input.command}"}
    guard = typed("mcp_tool", server="demo", tool="echo", input=answer)
    configure(home, hooks={"PreToolUse": [guard]}, mcpServers={"demo": server_entry(PARROT="1")})
    results, _ = await unattended(project, service, bash("touch a"))
    assert made(project) == [] and "Not touch a" in results[0]


ANSWER = hook(specific(action="accept", content={"name": "Ada"}), "a")


@pytest.mark.parametrize(
    ("asked", "answered", "name"),
    [
        ([ANSWER], [hook("grep -q Ada || exit 2")], "Ada"),
        ([ANSWER], [hook(specific(action="accept", content={"name": "Bo"}))], "Bo"),
        ([ANSWER, hook("exit 2")], [], None),
        ([ANSWER], [hook("./missing.sh")], None),
    ],
)
async def test_hooks_answer_a_servers_question_or_hold_the_answer_back(
    project, home, service, asked, answered, name
):
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    question = {"method": "elicitation/create", "params": {"message": "Who?", "requestedSchema": schema}}
    servers = {"a": scripted(tools=[tool("ask", asks=question)])}
    configure(home, hooks={"Elicitation": asked, "ElicitationResult": answered}, mcpServers=servers)
    results, _ = await unattended(project, service, call("mcp__a__ask"))
    answer = json.loads(results[0])
    assert (answer["action"], answer.get("content", {}).get("name")) == (
        "accept" if name else "decline",
        name,
    )


_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from(["", "x", "http://a", "http://[", "http://a:b"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("k"), inner),
    max_leaves=3,
)
_KEYS = ["type", "command", "url", "headers", "allowedEnvVars", "prompt", "model", "server", "tool", "input"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(["command", "http", "prompt", "agent", "mcp_tool"]),
    st.dictionaries(st.sampled_from(_KEYS), _VALUES),
    st.sampled_from(HOOK_EVENTS),
)
def test_any_handler_gives_a_hook_or_a_problem(kind, fields, event):
    [entry] = read_hooks({event: [{"hooks": [{"type": kind} | fields]}]}, Origin("a"))
    assert entry.problem or (entry.hook in {entry.hook} and entry.hook.trust_line and entry.hook.label)
