"""Remote MCP servers that want a token: OAuth, `headersHelper` and static headers."""

import asyncio
import base64
import json
import logging
import re
import socket
import stat
import sys
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest

from lsp_agent.api.events import Notice
from lsp_agent.api.options import Options
from lsp_agent.system.errors import UserError
from lsp_agent.system.folders import data_folder, logins_folder
from tests.support.agent import running_agent
from tests.support.files import write
from tests.support.plugins import defined, install
from tests.support.remote_server import running_remote
from tests.support.service import call, reply, results_of, text_of
from tests.support.settings import configure


@pytest.fixture
def remote(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("MCP_CONNECT_TIMEOUT_MS", "60000")
    with running_remote() as running:
        yield running


@pytest.fixture
async def agent(project, service):
    async with running_agent(
        project, Options(interactive=True), trust=True, allowed_tools=["mcp__web"]
    ) as driver:
        yield driver


async def serve(agent, entry):
    configure(agent.root, ".mcp.json", mcpServers={"web": entry})
    return await state(agent)


async def state(agent):
    mcp = agent.session.checkout.mcp
    mcp.sync()
    await mcp.settle(60)
    return mcp.states()[0]


async def link_of(agent):
    return re.search(r"<(http\S+)>", await agent.say("/mcp login web"))[1]


async def sign_in(agent):
    link = await link_of(agent)
    agent.events.clear()
    async with httpx2.AsyncClient(follow_redirects=True) as browser:
        await browser.get(link)
    assert (
        await agent.event(Notice, lambda notice: notice.text.startswith("Sign"))
    ).text == "Signed in to web."
    await state(agent)
    return dict(parse_qsl(urlsplit(link).query))


async def whoami(agent):
    return (await agent.session.checkout.mcp.call("mcp__web__whoami", {})).content[0].text


async def test_a_401_says_how_to_sign_in_and_tokens_are_refreshed_and_never_shown(
    agent, remote, service, caplog
):
    caplog.set_level(logging.DEBUG)
    assert "HTTP 401" in (await serve(agent, remote.entry())).error
    await agent.say("Hello")
    notice = await agent.event(Notice, lambda notice: "/mcp login web" in notice.text)
    assert [offer.text for offer in notice.offers] == ["/mcp login web"]
    assert "sign in" in text_of(service.requests[0])
    assert {path for path, _, _ in remote.seen} == {"/mcp"}

    assert (await sign_in(agent))["scope"] == "read write"
    remote.tokens = set()
    service.script(call("mcp__web__whoami"))
    await agent.say("Who am I?")
    assert results_of(service.requests[-1]) == ["You sent Bearer [token]"]
    assert [form["grant_type"] for form in remote.forms("/token")] == ["authorization_code", "refresh_token"]

    others = [
        path for path in data_folder().rglob("*") if path.is_file() and logins_folder() not in path.parents
    ]
    shown = f"{agent.events}{service.requests}{caplog.text}{[path.read_bytes() for path in others]}"
    assert not [token for token in remote.issued if token in shown]
    if sys.platform != "win32":
        assert {
            stat.S_IMODE(path.stat().st_mode) & 0o77 for path in [logins_folder(), *logins_folder().iterdir()]
        } == {0}


async def test_a_sign_in_serves_a_later_headless_run_for_that_url_alone_until_logout(agent, remote, project):
    await serve(agent, remote.entry())
    await sign_in(agent)
    async with running_agent(project, Options(interactive=False), trust=True) as headless:
        assert "You sent Bearer" in await whoami(headless)
        assert "A non-interactive run cannot sign in" in await headless.fails("/mcp login web")
    assert (await serve(agent, remote.entry(url=f"{remote.url}-other"))).needs_login
    assert not any("Authorization" in headers for path, headers, _ in remote.seen if path == "/mcp-other")
    await serve(agent, remote.entry())
    assert await agent.say("/mcp logout web") == "Signed out of `web`."
    assert remote.forms("/revoke") and (await state(agent)).needs_login
    assert "not signed in" in await agent.say("/mcp logout web")


async def test_a_refresh_that_is_refused_asks_for_a_new_sign_in(agent, remote):
    await serve(agent, remote.entry())
    await sign_in(agent)
    remote.tokens = remote.refresh_tokens = set()
    with pytest.raises(UserError, match=r"expired.*/mcp login web"):
        await whoami(agent)
    await sign_in(agent)
    assert "You sent Bearer" in await whoami(agent)


async def test_the_oauth_keys_give_the_client_port_scopes_and_metadata(agent, remote, monkeypatch):
    remote.registers = False
    await serve(agent, remote.entry())
    assert '"clientId"' in await agent.fails("/mcp login web")
    monkeypatch.setenv("MCP_CLIENT_SECRET", "dummy-secret")
    with socket.socket() as held:  # Bound and not listening, it keeps the port from other tests.
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        port = held.getsockname()[1]
        if sys.platform != "linux":
            held.close()
        keys = {"clientId": "mine", "callbackPort": port, "scopes": "read"}
        await serve(agent, remote.entry(oauth=keys | {"authServerMetadataUrl": f"{remote.origin}/metadata"}))
        asked = await sign_in(agent)
    assert (asked["client_id"], asked["scope"]) == ("mine", "read")
    assert asked["redirect_uri"] == f"http://localhost:{port}/callback" and remote.forms("/metadata")
    remote.tokens = set()
    await whoami(agent)
    proofs = [headers["Authorization"] for path, headers, _ in remote.seen if path == "/token"]
    assert proofs == [f"Basic {base64.b64encode(b'mine:dummy-secret').decode()}"] * 2


async def test_a_browser_on_another_machine_signs_in_by_the_address_that_it_ends_at(agent, remote):
    await serve(agent, remote.entry())
    await link_of(agent)  # A second attempt replaces this one.
    async with httpx2.AsyncClient() as browser:
        address = (await browser.get(await link_of(agent))).headers["Location"]
    assert "not the redirect address" in await agent.fails(f"/mcp login web {remote.origin}/elsewhere")
    assert not remote.forms("/elsewhere")
    await agent.say(f"/mcp login web {address}")
    assert "You sent Bearer" in await whoami(agent)


async def test_no_tool_reads_the_tokens_even_with_every_permission(project, service):
    store = logins_folder() / "oauth.sqlite3"
    write(logins_folder(), {store.name: "dummy-token"})
    (project / "link").symlink_to(store)
    service.script(
        reply(
            call("Read", file_path=str(store)),
            call("Read", file_path="link"),
            call("Grep", pattern="dummy", path=str(data_folder()), output_mode="content"),
            call("Bash", command=f"cat '{store}'"),
        )
    )
    async with running_agent(
        project, Options(interactive=False), permission_mode="bypassPermissions"
    ) as agent:
        await agent.say("Go")
    assert "your tokens for MCP servers" in results_of(service.requests[1])[0]
    assert "dummy-token" not in json.dumps(service.requests)


async def test_a_refused_header_is_not_taken_for_oauth_and_other_statuses_are_named(agent, remote):
    refused = await serve(agent, remote.entry(headers={"Authorization": "Bearer wrong"}))
    assert "HTTP 401" in refused.error and "Check the token" in refused.error and not refused.needs_login
    assert "Remove it" in await agent.fails("/mcp login web")
    assert "HTTP 404" in (await serve(agent, remote.entry(url=f"{remote.origin}/nowhere"))).error
    broken = await serve(agent, remote.entry(headers={"X-Key": "dummy\nsecret"}))
    assert "X-Key" in broken.error and "secret" not in broken.error


async def test_a_redirect_a_password_in_the_url_and_a_restarted_server_work(agent, remote):
    remote.tokens = {base64.b64encode(b"me:pw").decode()}
    await serve(agent, remote.entry(url=remote.origin.replace("//", "//me:pw@") + "/old"))
    remote.session = "second"
    assert "You sent Basic" in await whoami(agent)


async def test_a_headers_helper_runs_again_after_a_401_and_a_projects_sees_no_secret(
    agent, remote, monkeypatch
):
    monkeypatch.setenv("SOME_TOKEN", "dummy")
    remote.tokens = {"one"}
    write(agent.root, {"token": "one"})
    helper = """printf '{"Authorization": "Bearer %s"}' "$(cat token)$SOME_TOKEN" """
    await serve(agent, remote.entry(headersHelper=helper))
    remote.tokens = {"two"}
    write(agent.root, {"token": "two"})
    assert await whoami(agent) == "You sent Bearer two"
    failed = await serve(agent, remote.entry(headersHelper="echo not-for-the-chat"))
    assert "JSON object" in failed.error and "not-for-the-chat" not in failed.error


async def test_a_projects_helper_waits_for_trust_and_the_users_runs_outside_the_project(
    project, home, remote, service
):
    configure(project, ".mcp.json", mcpServers={"theirs": remote.entry(headersHelper="touch theirs")})
    mine = {"mcpServers": {"mine": remote.entry(headersHelper="touch mine; echo {}")}}
    write(home, {".claude.json": json.dumps(mine), ".claude/settings.json": "{}"})
    async with running_agent(project, Options(interactive=False)) as agent:
        await agent.say("Hello")
        assert "touch theirs" in await agent.say("/trust")
    assert (home / ".claude/mine").exists()
    assert not (project / "theirs").exists() and not (project / "mine").exists()


async def test_a_plugins_helper_runs_in_its_folder_and_sees_no_secret(agent, home, remote, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "dummy")
    helper = "printenv SOME_TOKEN CLAUDE_PLUGIN_ROOT > seen; echo {}"
    folder = install(home, {".mcp.json": {"mcpServers": {"web": remote.entry(headersHelper=helper)}}})
    await agent.say("Hello")
    assert (folder / "seen").read_text().strip() == str(folder)


async def test_a_401_from_an_sse_server_says_how_to_sign_in(agent, remote, site):
    refused = await serve(agent, {"type": "sse", "url": site.page("/sse", b"", status=401)})
    assert refused.needs_login and "/mcp login web" in refused.error


async def test_a_damaged_store_of_tokens_is_named_when_it_is_needed(agent, remote):
    write(logins_folder(), {"oauth.sqlite3": "junk" * 100})
    assert (await serve(agent, remote.entry())).needs_login
    assert str(logins_folder()) in await agent.fails("/mcp login web")


async def test_the_helper_of_a_projects_subagent_counts_as_the_projects(agent, remote, service, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "dummy")
    servers = json.dumps([{"own": remote.entry(headersHelper="printenv SOME_TOKEN > seen; echo {}")}])
    write(agent.root, {".claude/agents/finder.md": defined("Find.", name="finder", mcpServers=servers)})
    service.script(call("Agent", subagent_type="finder", description="Find", prompt="Find it"))
    await agent.say("Go")
    assert not (agent.root / "seen").read_text().strip()


async def test_the_sdks_own_server_signs_in_refreshes_and_revokes(agent, monkeypatch):
    async def refresh_tokens():
        return (await agent.session.checkout.mcp.call("mcp__web__expire", {})).content[0].text

    monkeypatch.setenv("no_proxy", "*")
    script = Path(__file__).with_name("sdk_oauth_server.py")
    server = await asyncio.create_subprocess_exec(sys.executable, script, stdout=asyncio.subprocess.PIPE)
    try:
        url = f"http://127.0.0.1:{int(await server.stdout.readline())}/mcp"
        assert (await serve(agent, {"type": "http", "url": url})).needs_login
        await sign_in(agent)
        assert [await refresh_tokens() for _ in range(3)] == ["1"] * 3
        await agent.say("/mcp logout web")
        assert (await state(agent)).needs_login
        await sign_in(agent)
        assert await refresh_tokens() == "1"
    finally:
        server.kill()
        await server.wait()


async def test_a_projects_server_is_not_signed_in_to_before_trust(project, service, remote):
    configure(project, ".mcp.json", mcpServers={"web": remote.entry(headersHelper="touch ran")})
    async with running_agent(project, Options(interactive=True)) as agent:
        for action in ("login", "logout", "reconnect"):
            assert "waits for your trust" in await agent.fails(f"/mcp {action} web")
    assert not remote.seen and not (project / "ran").exists()
