"""The proxy and its questions, with a real conversation and ordinary sockets in place of a sandbox's."""

import asyncio
import random
import socket
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest

from lsp_agent.api import events
from lsp_agent.api.options import Options
from lsp_agent.sandbox.network import gate, ports
from lsp_agent.sandbox.network.network import Network
from lsp_agent.sandbox.network.upstream import basic
from tests.sandbox.network.servers import answer, echo, mirror
from tests.support.agent import running_agent, user_settings
from tests.support.service import text_of

pytestmark = pytest.mark.usefixtures("service", "looked_up")
SITE = "WebFetch(domain:site.test)"


class SharedLoopback:
    alive = True

    async def socket(self, family):
        return socket.socket(family)

    def listening_ports(self):
        return set()


class Client:
    def __init__(self, agent, network, url):
        self.agent, self.network, self.url = agent, network, urlsplit(url)

    async def send(self, line, *headers, body=b"", password=None):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.url.port)
        login = basic(self.url.username, password or self.url.password).decode()
        head = [f"{line} HTTP/1.1", "Host: other.test", f"Proxy-Authorization: {login}", *headers, "", ""]
        writer.write("\r\n".join(head).encode() + body)
        return reader, writer

    async def request(self, line, *headers, **options):
        reader, writer = await self.send(line, *headers, **options)
        try:
            return (await reader.read()).decode()
        finally:
            writer.close()

    def get(self, url):
        return asyncio.ensure_future(self.request(f"GET {url}"))

    async def tunnel(self, to):
        reader, writer = await self.send(f"CONNECT {to}")
        assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200")
        return reader, writer


@asynccontextmanager
async def running_proxy(project, options=None, **flags):
    async with running_agent(project, options, **flags) as agent:
        shell = agent.session.shell
        network = shell.network = shell.sandboxed.network = Network(shared=True)
        network.checks.use(agent.session.hosts)
        yield Client(agent, network, (await network.prepare(SharedLoopback(), {}))["HTTP_PROXY"])


@pytest.fixture
async def client(project, home, service):
    user_settings(home, permissions={"allow": [SITE], "deny": ["WebFetch(domain:bad.test)"]})
    async with running_proxy(project) as running:
        yield running


@pytest.fixture
async def outside(listen, monkeypatch):
    """The user's own proxy, which answers for every host."""
    url = f"http://me:pass@127.0.0.1:{await listen(mirror)}"
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, url)


async def test_a_request_goes_to_the_host_that_was_judged_without_our_password(client, listen):
    port = await listen(mirror)
    head, _, seen = (await client.get(f"http://site.test:{port}/a?b")).partition("\r\n\r\n")
    assert head.startswith("HTTP/1.1 200")
    assert seen == f"GET /a?b HTTP/1.1\r\nHost: site.test:{port}\r\nConnection: close\r\n\r\n"


async def test_a_second_request_on_a_connection_goes_nowhere(client, listen):
    received = asyncio.Future()

    async def keeps_alive(reader, writer):
        await mirror(reader, writer)
        received.set_result(await reader.read())

    second = b"GET http://bad.test/ HTTP/1.1\r\nHost: bad.test\r\n\r\n"
    response = await client.request(f"GET http://site.test:{await listen(keeps_alive)}/", body=second)
    assert response.count("HTTP/1.1 200") == 1
    assert "Connection: close" in response.partition("\r\n\r\n")[0]
    assert await received == b""


async def test_a_chunked_upload_waits_for_its_100_continue(client, listen):
    async def takes_upload(reader, writer):
        assert b"content-length" not in (await reader.readuntil(b"\r\n\r\n")).lower()
        writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        writer.write(answer(await reader.readuntil(b"0\r\n\r\n")))

    headers = ["Expect: 100-continue", "Transfer-Encoding: chunked", "Content-Length: 1"]
    reader, writer = await client.send(f"PUT http://site.test:{await listen(takes_upload)}/", *headers)
    assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 100")
    writer.write(b"5\r\nhello\r\n0\r\n\r\n")
    assert (await reader.read()).endswith(b"5\r\nhello\r\n0\r\n\r\n")
    writer.close()


async def test_a_websocket_is_upgraded(client, listen):
    async def upgrades(reader, writer):
        assert b"Connection: Upgrade" in await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nhello ")
        await echo(reader, writer)

    url = f"http://site.test:{await listen(upgrades)}/"
    reader, writer = await client.send(f"GET {url}", "Connection: Upgrade", "Upgrade: websocket")
    assert (await reader.readuntil(b"hello ")).startswith(b"HTTP/1.1 101")
    writer.write(b"frame")
    writer.write_eof()
    assert await reader.read() == b"frame"
    writer.close()


async def test_a_tunnel_carries_every_byte_also_after_one_side_has_finished(client, listen):
    async def answers_at_the_end(reader, writer):
        writer.write((await reader.read())[::-1])

    data = random.Random(1).randbytes(5 << 20)
    reader, writer = await client.tunnel(f"site.test:{await listen(answers_at_the_end)}")
    writer.write(data)
    writer.write_eof()
    assert await reader.read() == data[::-1]
    writer.close()


async def test_a_slow_reader_slows_the_sender(client, listen):
    sent = 0

    async def floods(reader, writer):
        nonlocal sent
        while True:
            writer.write(bytes(1 << 20))
            await writer.drain()
            sent += 1 << 20

    reader, writer = await client.tunnel(f"site.test:{await listen(floods)}")
    for _ in range(2000):
        await reader.readexactly(1)
        await asyncio.sleep(0)
    assert sent < 64 << 20
    writer.transport.abort()


async def test_connections_beyond_the_limit_wait_their_turn(project, home, listen, monkeypatch):
    monkeypatch.setattr(ports, "MAX_CONNECTIONS", 2)
    user_settings(home, permissions={"allow": [SITE]})
    port, other = await listen(echo), await listen(mirror)
    async with running_proxy(project) as client:
        tunnels = [await client.tunnel(f"site.test:{port}") for _ in range(2)]
        third = client.get(f"http://site.test:{other}/")
        for reader, writer in tunnels * 50:
            writer.write(b"x")
            await reader.readexactly(1)
        assert not third.done()
        for _, writer in tunnels:
            writer.close()
        assert "200 OK" in await third


async def test_on_a_shared_loopback_other_programs_cannot_use_it(client, looked_up):
    assert (await client.request("CONNECT site.test:1", password="guess")).startswith("HTTP/1.1 407")
    assert not looked_up


@pytest.mark.parametrize(
    "line",
    ["GET /", "GET ftp://site.test/", "CONNECT a%00.test:1", "CONNECT site.test:0", "GET http://[/", "\1"],
)
async def test_a_malformed_request_gets_a_400(client, looked_up, line):
    assert (await client.request(line)).startswith("HTTP/1.1 400")
    assert not looked_up


async def test_a_denied_host_is_never_looked_up_and_both_are_told(client, looked_up):
    for _ in range(2):
        response = await client.request("CONNECT BAD.test.:443")
        assert response.startswith("HTTP/1.1 403")
        assert "bad.test is denied by WebFetch(domain:bad.test)" in response
    assert not looked_up
    [note], [notice] = client.network.notes(), client.agent.of(events.Notice)
    assert note == notice.text
    assert note.startswith("The sandbox blocked a connection to bad.test:443.")
    assert not notice.offers
    assert not client.network.notes()
    assert "denied by" in await client.agent.fails("/sandbox allow bad.test")


async def test_a_host_that_cannot_be_reached_is_not_called_blocked(client):
    await client.agent.say("/sandbox allow unknown.test")
    assert (await client.get("http://unknown.test/")).startswith("HTTP/1.1 502")
    assert client.network.notes() == [
        "The sandbox allows unknown.test:80, but the connection failed: Name or service not known."
    ]


async def test_parallel_connections_share_one_question_whose_yes_holds(client, outside, looked_up):
    requests = [client.get(f"http://far.test:{port}/") for port in range(1, 21)]
    question = await client.agent.question()
    assert (question.title, question.rule) == ("Connect to far.test", "WebFetch(domain:far.test)")
    assert not looked_up
    await client.agent.answer("allow")
    assert all("200 OK" in response for response in await asyncio.gather(*requests))
    assert "200 OK" in await client.get("http://far.test/")
    assert len(client.agent.of(events.Question)) == 1
    assert not client.network.notes()


async def test_a_no_holds_until_the_user_takes_the_offer(client, outside):
    request = client.get("http://far.test/")
    await client.agent.answer("deny", feedback="Use the mirror")
    assert "The user denied it. They said: Use the mirror" in await request
    assert "403" in await client.get("http://far.test/")
    assert "`/sandbox allow far.test`" in client.network.notes()[0]
    [notice] = client.agent.of(events.Notice)
    await client.agent.say(notice.offers[0].text)
    assert "200 OK" in await client.get("http://far.test/")
    assert len(client.agent.of(events.Question)) == 1


async def test_what_the_user_says_with_a_no_survives_compaction(client, service):
    await client.agent.say("Install it")
    request = client.get("http://far.test/")
    await client.agent.answer("deny", feedback="Use the mirror")
    await request
    for prompt in ("/compact", "Next"):
        await client.agent.say(prompt)
    assert 'on="denying: Connect to far.test">\nUse the mirror' in text_of(service.requests[-1])


async def test_always_adds_or_saves_a_rule_and_revoke_takes_it_back(client, outside, project):
    for host, save in (("a.test", False), ("b.test", True)):
        request = client.get(f"http://{host}/")
        await client.agent.answer("always", save=save)
        assert "200 OK" in await request
    assert client.agent.session.choices.rules == ["WebFetch(domain:a.test)"]
    assert "WebFetch(domain:b.test)" in (project / ".claude/settings.local.json").read_text()
    assert "still allowed" in await client.agent.say("/sandbox revoke b.test")
    await client.agent.say("/sandbox revoke a.test")
    request = client.get("http://a.test/")
    await client.agent.answer("deny")
    assert "403" in await request


async def test_allowing_by_command_answers_the_open_question(client, outside):
    request = client.get("http://a.far.test/")
    await client.agent.question()
    await client.agent.send("/sandbox allow *.far.test")
    assert "200 OK" in await request
    assert not client.agent.session.questions()


@pytest.mark.parametrize("choice", ["allow", "always"])
async def test_a_name_that_resolves_to_this_machine_asks_again(client, listen, choice):
    port = await listen(mirror)
    request = client.get(f"http://rebound.test:{port}/")
    await client.agent.answer(choice)
    question = await client.agent.answer("deny")
    assert (question.title, question.rule) == (f"Connect to localhost:{port}", None)
    assert "rebound.test resolves to 127.0.0.1" in question.reason
    assert "403" in await request


async def test_a_denied_address_is_denied_under_any_name(project, home, outside):
    user_settings(home, permissions={"allow": ["WebFetch"], "deny": ["WebFetch(domain:192.0.2.1)"]})
    async with running_proxy(project) as client:
        assert "far.test resolves to 192.0.2.1. 192.0.2.1 is denied" in await client.get("http://far.test/")


@pytest.mark.parametrize("how", [{"permission_mode": "dontAsk"}, {"options": Options(interactive=False)}])
async def test_with_nobody_to_ask_it_refuses(project, looked_up, how):
    async with running_proxy(project, **how) as client:
        assert "Nobody can be asked" in await client.get("http://far.test/")
        assert not client.agent.of(events.Question)
        assert not looked_up


async def test_the_question_is_withdrawn_when_nothing_wants_it(client, monkeypatch):
    monkeypatch.setattr(gate, "RETRY_SECONDS", 0)
    _, writer = await client.send("CONNECT far.test:443")
    await client.agent.question()
    writer.close()
    assert (await client.agent.event(events.Answered)).choice == "cancelled"
    assert "had not yet answered" in client.network.notes()[0]


async def test_the_question_stays_for_a_retry_but_not_after_the_command(client, monkeypatch):
    monkeypatch.setattr(gate, "RETRY_SECONDS", 1000)
    async with client.network.foreground(1000):
        _, writer = await client.send("CONNECT far.test:443")
        question = await client.agent.question()
        writer.close()
        await client.get("http://bad.test/")
        assert client.agent.session.questions() == [question]
    assert (await client.agent.event(events.Answered)).choice == "cancelled"


async def test_the_timeout_does_not_run_while_a_question_waits(client):
    request, outlasted = client.get("http://far.test/"), False
    await client.agent.question()
    with pytest.raises(TimeoutError):
        async with client.network.foreground(0):
            await client.get("http://bad.test/")
            outlasted = True
            await client.agent.answer("deny")
            await asyncio.Event().wait()
    assert outlasted
    await request


async def test_after_clear_the_new_conversation_is_asked(client, outside):
    await client.agent.say("/sandbox allow a.test")
    waiting = client.get("http://far.test/")
    await client.agent.question()
    await client.agent.send("/clear")
    assert (await client.agent.answer("allow")).title == "Connect to far.test"
    assert "200 OK" in await waiting
    request = client.get("http://a.test/")
    await client.agent.answer("deny")
    assert "403" in await request


async def test_it_chains_through_the_users_proxy(client, outside):
    await client.agent.say("/sandbox allow https://unknown.test/page")
    login = f"Proxy-Authorization: {basic('me', 'pass').decode()}"
    plain = await client.get("http://unknown.test/a")
    assert "GET http://unknown.test/a HTTP/1.1" in plain
    tunnelled = await client.request("CONNECT unknown.test:443", body=b"early\r\n\r\n")
    assert f"CONNECT unknown.test:443 HTTP/1.1\r\nHost: unknown.test:443\r\n{login}\r\n\r\nearly" in tunnelled
    assert login in plain


async def test_it_chains_through_a_socks_proxy(client, listen, monkeypatch):
    async def socks(reader, writer):
        for expected, reply in [
            (b"\5\2\0\2", b"\5\2"),
            (b"\1\2me\4pass", b"\1\0"),
            (b"\5\1\0\3\x08far.test\0\x50", b"\5\0\0\1" + bytes(6)),
        ]:
            assert await reader.readexactly(len(expected)) == expected
            writer.write(reply)
        await mirror(reader, writer)

    monkeypatch.setenv("ALL_PROXY", f"socks5h://me:pass@127.0.0.1:{await listen(socks)}")
    await client.agent.say("/sandbox allow far.test")
    assert "GET /a HTTP/1.1\r\nHost: far.test" in await client.get("http://far.test/a")
