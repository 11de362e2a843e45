"""MCP, against real server processes."""

import asyncio
import json
import subprocess
from types import SimpleNamespace

import psutil
import pytest

from lsp_agent.extensions.mcp.requests import decline
from lsp_agent.extensions.mcp.servers import McpServers
from lsp_agent.settings.source import Flags, SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.tools.mcp_call import McpCall
from lsp_agent.tools.mcp_search import McpSearch
from tests.extensions.conftest import Changes, server_entry
from tests.support.settings import configure

SCOPE = SimpleNamespace(elicit=decline)


class Servers(McpServers):
    def __init__(self, project):
        self.project, self.changes = project, Changes()
        super().__init__(SettingsSource(project, Flags(trust=True)), self.changes)

    async def have(self, wait=60, **entries):
        configure(self.project, ".mcp.json", mcpServers=entries)
        self.sync()
        await self.settle(wait)

    def state(self, name):
        return next(state for state in self.states() if state.name == name)

    async def use(self, name, /, **arguments):
        return await (await McpCall(self).prepare({"name": name, "arguments": arguments}, SCOPE)).run(None)

    async def about(self, name):
        return json.loads((await self.use(f"mcp__{name}__about")).text)

    async def search(self, query):
        return (await (await McpSearch(self).prepare({"query": query}, None)).run(None)).text


@pytest.fixture
async def servers(project):
    running = Servers(project)
    yield running
    await running.close()


async def test_an_sdk_server_over_stdio_gives_text_and_images(servers):
    await servers.have(calc=server_entry("sdk_server.py"))
    assert (await servers.use("mcp__calc__add", a=2, b=3)).text == "5"
    assert (await servers.use("mcp__calc__add", a="two")).is_error
    assert (await servers.use("mcp__calc__picture")).images[0]["source"]["media_type"] == "image/png"


@pytest.mark.parametrize("kind", ["http", "sse"])
async def test_a_remote_sdk_server_gets_its_headers_and_its_death_is_an_error(servers, monkeypatch, kind):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("SAMPLE_TOKEN", "t0")
    entry = server_entry("sdk_server.py", kind)
    with subprocess.Popen([entry["command"], *entry["args"]], stdout=subprocess.PIPE) as process:
        try:
            url = f"http://127.0.0.1:{int(process.stdout.readline())}/mcp"
            await servers.have(web={"type": kind, "url": url, "headers": {"X-Token": "is ${SAMPLE_TOKEN}"}})
            assert (await servers.use("mcp__web__header", name="x-token")).text == "is t0"
            assert (await servers.use("mcp__web__large")).text.endswith("end")
        finally:
            process.kill()
    with pytest.raises(UserError, match="web"):
        await servers.use("mcp__web__add", a=1, b=1)


async def test_a_server_on_the_newest_protocol_announces_new_tools(servers, monkeypatch):
    monkeypatch.setenv("MCP_PROTOCOL_NEGOTIATION", "auto")
    await servers.have(calc=server_entry("sdk_server.py"))
    assert not (await servers.use("mcp__calc__grow")).is_error
    await servers.changes.until(lambda: servers.tools()[-1].name == "mcp__calc__added")


async def test_a_server_gets_its_variables_but_never_the_api_key(servers, project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key")
    await servers.have(
        a=server_entry("plain_server.py", "${UNSET_NAME:-fallback}", OWN="${CLAUDE_PROJECT_DIR}/x"),
        b=server_entry(COPY="${ANTHROPIC_API_KEY}"),
    )
    about = await servers.about("a")
    assert (about["args"], about["env"]["OWN"], about["cwd"]) == (["fallback"], f"{project}/x", str(project))
    assert "dummy-key" not in json.dumps(about)
    assert "dummy-key" not in json.dumps(await servers.about("b"))
    assert "${ANTHROPIC_API_KEY} is the model's credential" in servers.state("b").warning


async def test_broken_and_late_servers_hold_up_no_other(servers, project):
    dying = {"command": "sh", "args": ["-c", "echo No token given >&2"]}
    late = server_entry(GATE=str(project / "gate"))
    await servers.have(0, absent={"command": "no-such-program"}, dying=dying, late=late, good=server_entry())
    await servers.changes.until(lambda: [state.state for state in servers.states()].count("starting") == 1)
    assert not (await servers.use("mcp__good__echo")).is_error
    assert "no-such-program" in servers.state("absent").error and ".mcp.json" in servers.state("absent").error
    assert "No token given" in servers.state("dying").error
    assert "late is starting" in await servers.search("echo")
    (project / "gate").touch()
    assert json.loads((await servers.use("mcp__late__echo", x=1)).text) == {"echo": {"x": 1}}


async def test_a_server_that_never_answers_is_given_up_and_ended(servers, project, monkeypatch):
    monkeypatch.setenv("MCP_TIMEOUT", "100")
    await servers.have(mute=server_entry(GATE="never", PID_FILE="pid"))
    assert "did not answer" in servers.state("mute").error
    assert not psutil.pid_exists(int((project / "pid").read_text()))


async def test_a_server_that_dies_fails_that_call_and_is_started_again_for_the_next(servers):
    await servers.have(a=server_entry())
    with pytest.raises(UserError, match="mcp__a__die failed"):
        await servers.use("mcp__a__die")
    psutil.Process((await servers.about("a"))["pid"]).kill()
    await servers.changes.until(lambda: servers.state("a").state == "failed")
    assert (await servers.use("mcp__a__fail")).is_error
    assert servers.state("a").state == "connected"


async def test_a_call_that_hangs_can_be_cancelled_or_times_out(servers, monkeypatch):
    await servers.have(a=server_entry())
    hanging = asyncio.create_task(servers.use("mcp__a__hang"))
    pid = (await servers.about("a"))["pid"]
    hanging.cancel()
    with monkeypatch.context() as patch, pytest.raises(UserError, match="gave no answer"):
        patch.setattr("lsp_agent.settings.server_limits.IDLE_SECONDS", 0.05)
        await servers.use("mcp__a__hang")
    assert hanging.cancelled() and (await servers.about("a"))["pid"] == pid


async def test_servers_follow_the_settings_and_end_with_us(servers):
    await servers.have(a=server_entry(), b=server_entry())
    first, second = (await servers.about("a"))["pid"], (await servers.about("b"))["pid"]
    await servers.have(a=server_entry(NEW="1"), b=server_entry())
    assert (await servers.about("b"))["pid"] == second
    third = (await servers.about("a"))["pid"]
    await servers.close()
    assert third != first and not any(map(psutil.pid_exists, (first, second, third)))


async def test_search_finds_tools_on_later_pages_and_those_added_later(servers):
    await servers.have(**{"my server": server_entry(MANY="30")})
    assert (await servers.search("filler 29")).startswith(
        "mcp__my_server__filler_29: The filler_29 tool.\nInput: {"
    )
    assert "mcp__my_server__odd_name" in await servers.search("")
    assert "odd.name" in (await servers.use("mcp__my_server__odd_name")).text
    await servers.use("mcp__my_server__grow")
    await servers.changes.until(lambda: servers.tools()[-1].name == "mcp__my_server__new")


@pytest.mark.parametrize("name", ["Recall", "mcp__nobody__x"])
async def test_only_mcp_tools_can_be_called_by_name(servers, name):
    with pytest.raises(UserError, match="McpSearch"):
        await servers.use(name)
