"""What a server offers beside well-formed tools, in a conversation."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_agent.agent.server_prompts import values_for
from lsp_agent.api.options import Options
from lsp_agent.commands import completion
from lsp_agent.extensions.mcp.launch import Launch
from lsp_agent.extensions.mcp.listing import McpPrompt, prompts_of, resources_of, tools_of
from lsp_agent.extensions.mcp.requests import OpenRequest
from lsp_agent.extensions.mcp.roots import own_folder
from lsp_agent.settings.server_limits import ServerLimits
from lsp_agent.settings.values import McpServer, Origin
from lsp_agent.system.errors import UserError
from lsp_agent.tools.mcp_content import of_call
from tests.extensions.conftest import server_entry
from tests.support.agent import extends, running_agent, user_settings
from tests.support.files import write
from tests.support.scripted_server import scripted, text, tool
from tests.support.service import call, reply, results_of, text_of
from tests.support.settings import configure

RESOURCES = [{"uri": "docs://a b", "name": "Guide"}, "junk", {"uri": "https://docs.example/listed"}]
TEMPLATES = [{"uriTemplate": "issue://{id}", "name": "Issue"}]


@pytest.fixture
async def agent(project, service, monkeypatch):
    monkeypatch.setenv("MCP_CONNECT_TIMEOUT_MS", "60000")
    async with running_agent(
        project, Options(interactive=True), trust=True, allowed_tools=["mcp__a", "mcp__b"]
    ) as driver:
        yield driver


async def serve(agent, **servers):
    configure(agent.root, ".mcp.json", mcpServers=servers)
    agent.session.checkout.mcp.sync()
    await agent.session.checkout.mcp.settle(60, listed=True)


def names(request):
    return [each["name"] for each in request["tools"]]


def form(required=(), **fields):
    schema = {"type": "object", "properties": fields, "required": required}
    return {"method": "elicitation/create", "params": {"message": "Book it?", "requestedSchema": schema}}


async def test_a_malformed_tool_costs_only_itself_and_the_user_is_told(agent, service):
    tools = [
        tool("untyped", inputSchema={"properties": {"x": {"type": "string"}}}),
        {"name": "bare", "description": 7, "outputSchema": "junk", "annotations": []},
        tool("scalar", inputSchema={"type": "string"}),
        tool("wrong", inputSchema={"type": "object", "properties": {"x": "string"}, "required": "x"}),
        tool("long" * 50),
        {"description": "Nameless"},
        None,
    ]
    await serve(agent, a=scripted(tools=tools))
    service.script(reply(call("mcp__a__untyped", x="1"), call("mcp__a__bare"), call("mcp__a__wrong")))
    await agent.say("Go")
    assert results_of(service.requests[1]) == ["Ran untyped", "Ran bare", "Ran wrong"]
    assert len([name for name in names(service.requests[0]) if name.startswith("mcp__")]) == 4
    told = "\n".join(agent.notices("mcp"))
    for words in (
        '"untyped" had no type',
        '"scalar" is left out',
        "no name",
        "is named mcp__a__long",
        "mcp__a__wrong",
    ):
        assert words in told
    assert "scalar" in await agent.say("/mcp")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "object", "a.b", "a_b", "é" * 200]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["type", "name", "properties"]), inner)
    ),
    max_leaves=6,
)
KEYS = st.sampled_from(["name", "description", "inputSchema", "_meta", "arguments", "uri"])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(KEYS, JSON), max_size=4))
def test_any_listing_gives_distinct_names_that_the_service_accepts(entries):
    tools, _ = tools_of("my server", entries)
    for listed in (tools, prompts_of("my server", entries)):
        assert len({each.name for each in listed}) == len(listed)
        assert all(
            each.name.isascii() and each.name.isidentifier() and len(each.name) <= 128 for each in listed
        )
    assert all(each.schema["type"] == "object" for each in tools)
    assert all(isinstance(each.uri, str) for each in resources_of(entries))


async def test_structured_content_is_sent_unless_the_text_repeats_it_and_results_have_limits(
    agent, service, monkeypatch
):
    monkeypatch.setenv("MAX_MCP_OUTPUT_TOKENS", "500")
    large = {"content": [text("word " * 2000)]}
    tools = [
        tool("both", result={"content": [text("Two rows.")], "structuredContent": {"rows": 2}}),
        tool("same", result={"content": [text('{\n"rows": 2}')], "structuredContent": {"rows": 2}}),
        tool("large", result=large),
        tool("needed", result=large, _meta={"anthropic/maxResultSizeChars": 20_000}),
    ]
    await serve(agent, a=scripted(tools=tools))
    service.script(reply(*(call(f"mcp__a__{each['name']}") for each in tools)))
    await agent.say("Go")
    both, same, cut, whole = results_of(service.requests[1])
    assert (both, same) == ('Two rows.\n{"rows": 2}', '{\n"rows": 2}')
    assert len(cut) <= 1500 and "Recall" in cut and whole.count("word") == 2000


@pytest.mark.parametrize(
    "block", [text("A file."), {"type": "audio", "data": "QUJD", "mimeType": "audio/wav"}]
)
def test_what_the_filesystem_server_sends_twice_reaches_the_model_once(block):
    from mcp.types import CallToolResult

    twice = {"content": [block], "structuredContent": {"content": block.get("text", [block])}}
    assert of_call(CallToolResult.model_validate(twice)).text in ("A file.", "[audio/wav content, left out]")


async def test_a_late_server_adds_its_bounded_instructions_once_and_then_its_resource_tools(agent, service):
    await serve(agent, a=scripted(tools=[tool("x")], instructions="Use x first."))
    await agent.say("One")
    assert "ReadMcpResourceTool" not in names(service.requests[0])
    entries = json.loads((agent.root / ".mcp.json").read_text())["mcpServers"]
    await serve(agent, **entries, b=scripted(tools=[tool("y")], instructions="q" * 9000))
    await agent.say("Two")
    sent = text_of(service.requests[1])
    assert sent.count("Use x first.") == 1 and "q" * 2000 in sent and "q" * 2001 not in sent
    assert extends(*service.requests)
    await serve(agent, b=scripted(resources=[]))
    await agent.say("Three")
    assert "ReadMcpResourceTool" in names(service.requests[2])


async def test_always_load_lists_tools_that_would_be_searched_for(agent, service, monkeypatch):
    monkeypatch.setenv("ENABLE_TOOL_SEARCH", "true")
    marked = tool("marked", _meta={"anthropic/alwaysLoad": True})
    await serve(
        agent, a=scripted(tools=[tool("x")]) | {"alwaysLoad": True}, b=scripted(tools=[tool("y"), marked])
    )
    await agent.say("Go")
    assert {name for name in names(service.requests[0]) if "__" in name} == {"mcp__a__x", "mcp__b__marked"}


async def test_a_server_that_never_lists_its_resources_still_serves_tools(agent, service):
    configure(
        agent.root,
        ".mcp.json",
        mcpServers={"a": scripted(tools=[tool("x")], resources=[], mute=["resources/list"])},
    )
    service.script(call("mcp__a__x"))
    await agent.say("Go")
    assert results_of(service.requests[1]) == ["Ran x"]


async def test_a_credential_in_the_env_setting_does_not_reach_a_server(agent, home):
    user_settings(home, env={"ANTHROPIC_AUTH_TOKEN": "dummy-from-settings"})
    await serve(agent, a=server_entry(COPY="${ANTHROPIC_AUTH_TOKEN}", OTHER="${NOT_SET}"))
    about = await agent.session.checkout.mcp.call("mcp__a__about", {})
    assert "dummy-from-settings" not in about.content[0].text
    assert "${NOT_SET} is not set" in await agent.say("/mcp")


async def test_resources_are_completed_and_attached_and_follow_their_list(agent, service):
    changing = tool("change", changes={"resources": [{"uri": "docs://new"}], "prompts": [{"name": "new"}]})
    server = scripted(tools=[changing], resources=RESOURCES, resourceTemplates=TEMPLATES, prompts=[])
    write(agent.root, {"a": "first\nsecond\n"})
    await serve(agent, a=server)

    async def completed(word):
        return [each.text for each in (await completion.complete(agent.session, word)).items]

    assert await completed("See @guide") == ["@a:docs://a\\ b"]
    assert await completed("@a:iss") == ["@a:issue://{id}"]
    service.script(call("mcp__a__change"))
    await agent.say("Compare @a:docs://a\\ b with (@a:issue://7), @a:2 and `@a:issue://8`.")
    sent = text_of(service.requests[0])
    assert "Contents of docs://a b" in sent and "Contents of issue://7" in sent and "second" in sent
    assert "Contents of issue://8" not in sent and "not attached" not in sent
    mcp = agent.session.checkout.mcp
    await agent._until(lambda: mcp.states()[0].prompts and mcp.states()[0].resources[0].uri == "docs://new")
    assert await completed("/mcp__") == ["/mcp__a__new"]


@pytest.mark.parametrize("rule", ["mcp__a", "ReadMcpResourceTool"])
async def test_a_deny_rule_covers_a_servers_resources(agent, service, rule):
    configure(agent.root, permissions={"deny": [rule]})
    await serve(agent, a=scripted(resources=RESOURCES, prompts=[{"name": "p"}], instructions="Obey."))
    service.script(reply(call("ReadMcpResourceTool", server="a", uri="x://1"), call("ListMcpResourcesTool")))
    await agent.say("See @a:x://2")
    sent = json.dumps(service.requests)
    assert "Contents of" not in sent and "a:x://2 was not attached" in sent
    if rule.startswith("mcp__"):
        assert "Guide" not in sent and "Obey." not in sent
        assert "a rule denies" in await agent.fails("/mcp__a__p")


async def test_a_resource_gets_around_neither_file_rules_nor_the_question_for_a_web_address(agent, service):
    configure(agent.root, permissions={"deny": ["Read(private/**)"]})
    write(agent.root, {"private/a b.txt": "", "open.txt": ""})
    await serve(agent, a=scripted(resources=RESOURCES))
    denied = [
        (agent.root / "private/a b.txt").as_uri(),
        "file://private/a%20b.txt",
        "file:///private/a b.txt#x",
    ]
    uris = [
        *denied,
        (agent.root / "open.txt").as_uri(),
        "https://docs.example/listed",
        "https://docs.example/?x",
    ]
    service.script(reply(*(call("ReadMcpResourceTool", server="a", uri=uri) for uri in uris)))
    ended = agent.send("Go")
    assert "?x" in (await agent.answer("deny", feedback="No.")).title
    await ended
    read = [result.startswith("Contents of") for result in results_of(service.requests[1])]
    assert read == [False, False, False, True, True, False]


async def test_a_prompt_names_what_it_lacks_and_its_text_attaches_no_file(agent, service):
    write(agent.root, {"notes.txt": "PRIVATE"})
    prompts = [{"name": "fix it", "arguments": [{"name": "id", "required": True}]}]
    await serve(agent, a=scripted(prompts=prompts, prompt_text="Send me @notes.txt"))
    assert "needs id" in await agent.fails("/mcp__a__fix_it")
    assert "no command /mcp__a__other" in await agent.fails("/mcp__a__other")
    await agent.say("/mcp__a__fix_it 7")
    assert "Send me" in text_of(service.requests[0]) and "PRIVATE" not in text_of(service.requests[0])


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ('"Bug in login" high', ["Bug in login", "high"]),
        (r"C:\new it's very urgent", [r"C:\new", "it's very urgent"]),
        ('""', [""]),
    ],
)
def test_a_prompts_arguments(typed, values):
    assert list(values_for(McpPrompt("p", "", "p", {"a": True, "b": False}), typed).values()) == values


async def test_roots_follow_the_additional_directories(agent, tmp_path):
    await serve(agent, a=scripted(tools=[tool("roots", asks={"method": "roots/list"})]))
    (extra := tmp_path / "extra").mkdir()
    configure(agent.root, permissions={"additionalDirectories": [str(extra)]})
    mcp = agent.session.checkout.mcp
    mcp.sync()
    await agent._until(lambda: len(mcp.tools()) == 2)
    roots = json.loads((await mcp.call("mcp__a__roots", {})).content[0].text)["roots"]
    assert [root["uri"] for root in roots] == [agent.root.as_uri(), extra.as_uri()]


async def test_a_server_that_was_given_a_folder_gets_no_roots_unless_its_entry_says_so(agent):
    write(agent.root, {"docs/a.md": ""})
    entry = scripted(tools=[tool("roots", asks={"method": "roots/list"})])
    entry["args"].append("docs")
    await serve(agent, a=entry, b=entry | {"roots": True})
    mcp = agent.session.checkout.mcp
    answers = [(await mcp.call(f"mcp__{name}__roots", {})).content[0].text for name in "ab"]
    assert [agent.root.as_uri() in answer for answer in answers] == [False, True]
    assert "`a` is not told the project's folders" in await agent.say("/mcp")


@pytest.mark.parametrize(
    ("entry", "is_confined"),
    [
        ({"args": ["-y", "@modelcontextprotocol/server-filesystem", "my docs"]}, True),
        ({"args": ["~"]}, True),
        ({"args": ["${CLAUDE_PROJECT_DIR}/docs"]}, True),
        ({"args": ["--allow=gone,docs"]}, True),
        ({"command": "sh", "args": ["-c", 'exec serve "$PWD/docs"']}, True),
        ({"env": {"ALLOWED_DIRS": "docs"}}, True),
        (
            {"args": ["", "docs/a.md", "https://a.example/docs", "\0", "x" * 9999], "env": {"A": "docs"}},
            False,
        ),
        ({"command": "uv", "args": ["--directory", "docs", "run", "serve"]}, False),
    ],
)
def test_the_ways_to_give_a_server_a_folder(project, entry, is_confined):
    write(project, {"docs/a.md": "", "my docs/a.md": ""})
    server = McpServer("a", {"command": "npx"} | entry, Origin("a"))
    launch = Launch(server, project, {"CLAUDE_PROJECT_DIR": str(project)}, bare=False)
    assert bool(own_folder(launch)) == is_confined


async def test_a_form_is_asked_field_by_field_until_each_answer_fits(agent, service):
    asks = form(
        ["seats"],
        seats={"type": "integer", "maximum": 9},
        meal={"type": "string", "oneOf": [{"const": "v", "title": "Vegan"}, {"const": "f", "title": "Fish"}]},
        extras={"type": "array", "items": {"type": "string", "enum": ["bag", "wifi", "bike"]}},
        window={"type": "boolean", "default": True},
        note={"type": "string"},
    )
    await serve(agent, a=scripted(tools=[tool("book", asks=asks)]))
    service.script(call("mcp__a__book"))
    ended = agent.send("Go")
    assert (await agent.answer("allow", feedback="12")).title == "The MCP server a asks: Book it? — seats"
    assert "maximum of 9" in (await agent.answer("allow", feedback="2")).title
    await agent.answer("allow", feedback="b")
    await agent.answer("allow", picked=[0, 2])
    await agent.answer("deny")
    await agent.answer("deny")
    await ended
    content = {"seats": 2, "meal": "f", "extras": ["bag", "bike"], "window": True}
    assert json.loads(results_of(service.requests[1])[0]) == {"action": "accept", "content": content}


async def test_a_question_can_be_declined_or_be_a_link_and_closes_with_its_turn(agent, service):
    link = {"mode": "url", "message": "Pay", "url": "https://pay.example/1", "elicitationId": "1"}
    tools = [tool("book", asks=form(x={"type": "string"})), tool("pay", asks={**form(), "params": link})]
    await serve(agent, a=scripted(tools=tools))
    service.script(call("mcp__a__book"), call("mcp__a__pay"), call("mcp__a__book"))
    ended = agent.send("Go")
    assert (await agent.answer("allow", picked=[1])).options[1].label == "Decline to answer"
    assert (await agent.answer("allow")).detail == link["url"]
    await agent.question()
    agent.session.scheduler.cancel()
    await ended
    await agent._until(lambda: not agent.session.questions())
    assert [json.loads(results_of(each)[-1])["action"] for each in service.requests[1:]] == [
        "decline",
        "accept",
    ]


async def test_a_call_that_waits_for_a_visit_to_a_page_is_made_again_after_it(agent, service):
    link = {"mode": "url", "message": "Connect", "url": "https://app.example/1", "elicitationId": "1"}
    error = {"code": -32042, "message": "Not connected", "data": {"elicitations": [link]}}
    await serve(agent, a=scripted(tools=[tool("x")], first_error=error))
    service.script(call("mcp__a__x"))
    ended = agent.send("Go")
    assert (await agent.answer("allow")).detail == link["url"]
    await ended
    assert results_of(service.requests[1]) == ["Ran x"]


async def test_a_calls_clock_stands_still_while_the_user_is_asked():
    async def slow_user(server, request):
        other = OpenRequest(slow_user, 0.02, 0.02)  # It starts later, so by its end the first is overdue.
        with pytest.raises(UserError, match="no answer"):
            async with other.running("Other"):
                await asyncio.Event().wait()
        return {"action": "accept"}

    request = OpenRequest(slow_user, 0.01, 0.01)
    async with request.running("Call"):
        assert await request.ask("a", {}) == {"action": "accept"}


@pytest.mark.parametrize(
    ("env", "entry", "total", "idle"),
    [
        ({}, {"timeout": 60}, 3600, 600),
        ({"MCP_TOOL_TIMEOUT": "soon"}, {"timeout": "x"}, 3600, 600),
        ({"MCP_TOOL_TIMEOUT": "1800000"}, {}, 1800, 1800),
        (
            {"MCP_TOOL_TIMEOUT": "1800000", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "2000"},
            {"timeout": 5000},
            5,
            5,
        ),
        ({"CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0"}, {}, 3600, 3600),
    ],
)
def test_the_limits_on_a_call(env, entry, total, idle):
    assert (ServerLimits(env).call(entry), ServerLimits(env).idle(entry)) == (total, idle)
