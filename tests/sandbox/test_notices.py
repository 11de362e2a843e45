"""What the user and the model are told of the sandbox is true, and the user hears it once."""

import socket
import sys

import pytest

from lsp_agent.api.events import Notice
from tests.support.files import git_init, write
from tests.support.sandbox import SECRET, sandboxed_agent
from tests.support.service import call, results_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Seatbelt has no placeholders or stand-ins")


@pytest.fixture
async def agent(project, service):
    git_init(write(project, {"a.txt": "a\n"}))
    async with sandboxed_agent(project, service) as driver:
        yield driver


@pytest.mark.parametrize("modes", [("auto", "plan", "auto"), ("plan", "auto", "plan")])
async def test_what_one_sandbox_mounts_is_no_write_in_the_other(agent, home, modes):
    write(home, {".cache/pip/x": "", ".npm/x": ""})
    for mode in modes:
        await agent.say(f"/mode {mode}")
        assert await agent.run("echo hello") == "hello"
    assert agent.notices() == []


async def test_each_blocked_path_is_named_to_the_user_once_and_to_the_model_always(agent, project):
    write(project, {".env": SECRET, ".env.local": SECRET})
    await agent.run("cat .env")
    assert "hides what is in .env, .env.local" in await agent.run("cat .env .env.local")
    await agent.run("cat .env.local .env")
    assert agent.notices() == [
        "The sandbox hides what is in .env.",
        "The sandbox hides what is in .env.local.",
    ]


async def test_a_write_in_plan_mode_is_no_news_to_the_user(agent):
    await agent.say("/mode plan")
    assert "keeps made read-only" in await agent.run("python -c \"open('made', 'w')\"")
    assert agent.notices() == []


async def test_a_socket_is_not_offered_as_a_file_to_read(agent, home, monkeypatch):
    monkeypatch.chdir(home)  # The whole path may be too long for a socket.
    with socket.socket(socket.AF_UNIX) as editor:
        editor.bind("editor.sock")
        assert "hides ~/editor.sock" in await agent.run("ls ~/editor.sock")
    assert not agent.of(Notice)[0].offers


async def test_a_file_that_is_no_longer_allowed_is_missing_rather_than_empty(agent, home):
    write(home, {"notes.txt": "dummy"})
    await agent.say("/sandbox allow read ~/notes.txt")
    assert await agent.run("cat ~/notes.txt") == "dummy"
    await agent.say("/sandbox revoke read ~/notes.txt")
    assert "No such file" in await agent.run("cat ~/notes.txt")
    assert (home / "notes.txt").read_text() == "dummy"


async def test_a_placeholder_in_the_way_is_named_as_the_cause(agent, service, project):
    await agent.run("true")
    assert agent.notices() == []
    await agent.run("sleep 600", run_in_background=True)

    service.script(call("Write", file_path=".mcp.json", content="{}"))
    await agent.say("Go")
    assert "placeholder folder" in results_of(service.requests[-1])[0]
    service.script(call("Bash", command="echo {} > .mcp.json"))
    turn = agent.send("Go")
    await agent.answer("allow")
    await turn
    assert ".mcp.json is an empty placeholder folder" in results_of(service.requests[-1])[0]

    [notice] = agent.of(Notice)
    assert "empty placeholder folders with protected names" in notice.text
    assert "sleep 600" in await agent.say(notice.offers[0].text)
