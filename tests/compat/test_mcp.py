"""MCP servers. Each case covers several features, since each run has to load the SDK."""

import json
import re

import pytest

from tests.extensions.conftest import server_entry
from tests.support.remote_server import running_remote
from tests.support.scripted_server import scripted, text, tool
from tests.support.service import call, results_of, text_of


@pytest.fixture
def run(program, monkeypatch):
    monkeypatch.setenv("MCP_CONNECT_TIMEOUT_MS", "60000")
    monkeypatch.setenv("no_proxy", "*")

    def run(prompt, **servers):
        allowed = ",".join(f"mcp__{name}" for name in servers)
        config = json.dumps({"mcpServers": servers})
        return program.result(prompt, "--mcp-config", config, "--allowedTools", allowed)

    return run


def in_turn(service, *calls):
    """Scripts the calls, and gives what returns their results."""
    service.script(*calls, "Done.")
    return lambda: [results_of(request)[-1] for request in service.requests[1 : len(calls) + 1]]


def test_instructions_structured_content_and_links_reach_the_model_despite_bad_tools(run, service):
    old = {"type": "object", "properties": {"n": {"type": "number", "minimum": 0, "exclusiveMinimum": True}}}
    link = {"type": "resource_link", "name": "report", "uri": "docs://report"}
    tools = [
        tool("count", result={"content": [text("Some rows.")], "structuredContent": {"rows": 4711}}),
        tool("odd.link", result={"content": [link]}),
        tool("old", inputSchema=old),
    ]
    results = in_turn(service, call("mcp__a__count"), call("mcp__a__odd_link"))
    assert run("Go", a=scripted(tools=tools, instructions="Count before you link."))["result"] == "Done."
    assert "Count before you link." in json.dumps(service.requests[0])
    assert "4711" in results()[0] and "docs://report" in results()[1]


def test_a_prompt_is_a_command_and_resources_are_listed_and_read(run, service):
    prompt = {"name": "review", "arguments": [{"name": "pr", "required": True}, {"name": "tone"}]}
    reading = call("ReadMcpResourceTool", server="a", uri="docs://one")
    results = in_turn(service, call("ListMcpResourcesTool"), reading)
    server = scripted(tools=[tool("x")], prompts=[prompt], resources=[{"uri": "docs://one", "name": "One"}])
    run("/mcp__a__review 456 kind", a=server)
    assert "Prompt review with [('pr', '456'), ('tone', 'kind')]" in text_of(service.requests[0])
    assert "docs://one" in results()[0] and "Contents of docs://one" in results()[1]


def test_a_server_learns_the_roots_and_gets_no_yes_when_nobody_is_there(run, project, service):
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    question = {"method": "elicitation/create", "params": {"message": "Who?", "requestedSchema": schema}}
    results = in_turn(service, call("mcp__a__roots"), call("mcp__a__ask"))
    run("Go", a=scripted(tools=[tool("roots", asks={"method": "roots/list"}), tool("ask", asks=question)]))
    assert project.as_uri() in results()[0]
    assert re.search(r'"action": "(decline|cancel)"', results()[1])


def test_an_entry_can_have_an_unset_variable_a_timeout_or_a_headers_helper(run, service):
    helper = """printf '{"Authorization": "Bearer for-%s"}' "$CLAUDE_CODE_MCP_SERVER_NAME" """
    results = in_turn(service, call("mcp__a__about"), call("mcp__b__slow"), call("mcp__web__whoami"))
    with running_remote() as remote:
        remote.tokens = {"for-web"}
        run(
            "Go",
            a=server_entry("plain_server.py", "${NOT_SET}"),
            b=scripted(tools=[tool("slow")], mute=["tools/call"]) | {"timeout": 1000},
            web=remote.entry(headers={"Authorization": "Bearer old"}, headersHelper=helper),
        )
    assert '"args": ["${NOT_SET}"]' in results()[0]
    assert re.search(r"(in|after) 1 ?s", results()[1])
    assert "You sent Bearer for-web" in results()[2]
