"""Several sessions, saved conversations, pickers, and what a client adds to a session."""

import asyncio
import sys
from pathlib import Path

import psutil
import pytest

from tests.acp.client import Refused, diffs, of_kind, rows, said
from tests.support.checks import create
from tests.support.files import git_init, write
from tests.support.processes import ESCAPING_TREE, ended
from tests.support.remote_server import running_remote
from tests.support.service import call, results_of, text_of
from tests.support.transcripts import Transcript


async def test_commands_are_listed_after_the_answer_and_again_at_the_first_prompt(client, service, project):
    write(
        project, {".claude/skills/greet/SKILL.md": "---\ndescription: Greets\n---\nGreet $ARGUMENTS warmly."}
    )
    await client.new()
    listed, *_ = await client.until(lambda: of_kind(client.updates(), "available_commands_update")[1:])
    assert "sessionId" in client.received[1]["result"]
    assert {"context", "rewind", "greet"} <= {each["name"] for each in listed["availableCommands"]}

    assert "System prompt" in await client.say("/context")
    assert listed in client.turn
    await client.say("/greet Ann")
    assert "Greet Ann warmly." in text_of(service.requests[-1])


async def test_the_pickers_and_the_commands_make_the_same_choices(client, service):
    await client.new()
    assert [each["category"] for each in client.opened["configOptions"]] == ["mode", "model", "thought_level"]
    assert client.opened["modes"]["currentModeId"] == "default"
    await client.choose("model", "sonnet")
    assert await client.choose("effort", "low") == {"mode": "default", "model": "sonnet", "effort": "low"}
    assert not said(client.updates())
    await client.say("Go")
    assert "sonnet" in service.requests[-1]["model"]
    assert service.requests[-1]["output_config"]["effort"] == "low"

    assert "plan" in await client.say("/mode plan")
    assert of_kind(client.turn, "config_option_update")[-1]["configOptions"][0]["currentValue"] == "plan"


async def test_one_session_works_while_another_waits(client, service, project):
    first, second = await client.new(), await client.new()
    service.script(create("a.txt", "a\n"), "From the second.")
    client.answers = [None]
    waiting = asyncio.create_task(client.prompt("First", session=first))
    [question] = await client.until(client.asked)
    assert question["sessionId"] == first
    assert await client.say("Second", session=second) == "From the second."
    assert "First" not in text_of(service.requests[-1]["messages"])
    assert "another thread" in await client.say(f"/resume {first}", session=second)

    await client.request("session/close", sessionId=first)
    assert await waiting == "cancelled"
    assert await client.say("More", session=second) == "Done."
    assert "From the second." in text_of(service.requests[-1])


async def test_a_conversation_is_replayed_and_goes_on_in_a_new_process(connect, service, project):
    client = await connect()
    session = await client.new()
    await client.choose("mode", "acceptEdits")
    service.script(create("a.txt", "a\n"), "Made it.")
    await client.say("Make a file")
    await client.close()

    client = await connect()
    [saved] = (await client.request("session/list", cwd=str(project)))["sessions"]
    assert (saved["sessionId"], saved["title"], saved["cwd"]) == (session, "Make a file", str(project))
    assert (await client.load(session))["modes"]["currentModeId"] == "acceptEdits"
    answer = max(at for at, message in enumerate(client.received) if "result" in message)
    replayed = client.updates(client.received[:answer])
    assert said(replayed, "user_message_chunk") == "Make a file" and said(replayed).startswith("Made it.")
    assert [diffs(row) for row in rows(replayed)] == [[(None, "a\n")]]
    assert await client.say("And now?") == "Done."
    assert "Made it." in text_of(service.requests[-1])

    await client.request("session/close", sessionId=session)
    before = len(client.received)
    await client.load(session, "session/resume")
    assert not said(client.updates(client.received[before:]))
    assert "Made it." not in await client.say("/rewind 1 chat")
    await client.say("/revert")
    assert not (project / "a.txt").exists()


async def test_claude_codes_conversation_is_listed_and_loaded(client, service, project):
    transcript = Transcript(project).turn("An earlier prompt", "An earlier reply.")
    [saved] = (await client.request("session/list"))["sessions"]
    assert (saved["sessionId"], saved["title"]) == (transcript.id, "An earlier prompt (Claude Code)")
    await client.load(transcript.id)
    assert "An earlier reply." in said(client.updates())
    await client.say("Go on")
    assert "An earlier reply." in text_of(service.requests[-1])


async def test_a_thread_follows_clear_and_new(client, service, project):
    session = await client.new()
    for command in ("/clear", "/new", "/close"):
        await client.say(f"Before {command}")
        assert "another conversation" in await client.say(command)
        assert await client.say("After") == "Done."
    assert "Before /close" not in text_of(service.requests[-1])
    await client.load(session)
    await client.say("Back")
    assert "Before /clear" in text_of(service.requests[-1])


async def test_a_worktree_and_a_subagent_show_in_the_thread(client, service, project):
    git_init(write(project, {"a.txt": "a\n"}))
    await client.new()
    await client.say("/new worktree side")
    await client.choose("mode", "acceptEdits")
    delegate = call("Agent", description="Make it", prompt="Make b.txt", subagent_type="general-purpose")
    service.script(delegate, create("b.txt", "b\n"), "The subagent's report.", "Done.")
    assert "report" not in await client.say("Go")
    parent, child = rows(client.turn)
    assert parent["status"] == "completed" and child["title"].startswith("↳ Write b.txt")
    assert not (project / "b.txt").exists()
    client.answers = ["allow"]
    await client.say("/merge")
    assert (project / "b.txt").read_text() == "b\n"


async def test_a_signal_ends_the_process_and_its_commands(client, service, project):
    service.script(call("Bash", command="sleep 600 & echo $! >pid; echo run$((1+1)); wait"))
    client.answers = ["allow"]
    await client.new()
    turn = asyncio.create_task(client.prompt("Go"))
    await client.until(lambda: "run2" in str(client.updates()))
    client.process.terminate()
    assert await client.process.wait() == 0
    await asyncio.gather(turn, return_exceptions=True)
    await ended([int((project / "pid").read_text())])


async def test_a_clients_servers_and_folders_are_only_for_their_session(client, service, tmp_path):
    beside = write(tmp_path / "beside", {"notes.txt": "From beside."})
    program = Path(__file__).parents[1] / "extensions" / "plain_server.py"
    env = [{"name": "GIVEN", "value": "by the editor"}]
    server = {"name": "plain", "command": sys.executable, "args": [str(program)], "env": env}
    await client.new(mcpServers=[server], additionalDirectories=[str(beside)])
    read = call("Read", file_path=str(beside / "notes.txt"))
    service.script(read, call("mcp__plain__about"), "Done.")
    client.answers = ["allow"]
    await client.say("Go")
    assert "From beside." in text_of(service.requests[-1])
    assert "by the editor" in results_of(service.requests[-1])[0]

    with running_remote() as remote:
        remote.tokens.add("dummy")
        headers = [{"name": "Authorization", "value": "Bearer dummy"}]
        await client.new(mcpServers=[{"type": "http", "name": "far", "url": remote.url, "headers": headers}])
        service.script(read, "Done.")
        client.answers = ["deny"]
        await client.say("Go")
    assert "mcp__far__" in str(service.requests[-1])
    assert "From beside." not in text_of(service.requests[-1])
    assert "mcp__plain" not in str(service.requests[-1])


async def test_conversations_are_renamed_and_deleted_whether_open_or_not(connect, service, project):
    client, other = await connect(), await connect()

    async def titles():
        return {each["title"] for each in (await client.request("session/list"))["sessions"]}

    async def refused(words, method, **params):
        with pytest.raises(Refused, match=words):
            await client.request(method, **params)

    held = await other.new()
    await other.say("Held")
    closed = await client.new()
    await client.say("Closed")
    await client.request("session/close", sessionId=closed)
    await client.request("session/set_title", sessionId=closed, title=" Renamed\nmore")
    theirs = Transcript(project).turn("Theirs", "A reply.").id
    for id, words in ((held, "another editor"), (theirs, "Claude Code"), (closed[:8], "no saved")):
        await refused(words, "session/delete", sessionId=id)
        await refused(words, "session/set_title", sessionId=id, title="New")
    await refused("empty", "session/set_title", sessionId=closed, title=" ")

    working = await client.new()
    await client.request("session/set_title", sessionId=working, title="At work")
    assert of_kind(client.updates(), "session_info_update")[-1]["title"] == "At work"
    service.script(create("a.txt", "a\n"))
    client.answers = [None]
    turn = asyncio.create_task(client.prompt("Go"))
    await client.until(client.asked)
    kept = {"Held", "Theirs (Claude Code)"}
    assert await titles() == kept | {"Renamed", "At work"}

    for id in (closed, working, await client.new()):
        await client.request("session/delete", sessionId=id)
    assert await turn == "cancelled" and await titles() == kept


async def test_closing_the_pipe_ends_all_commands_and_their_work_can_be_reverted(connect, service, project):
    client = await connect()
    service.script(call("Bash", command="touch made" + ESCAPING_TREE.replace("ready", "run$((1+1))")))
    client.answers = ["allow"]
    session = await client.new()
    turn = asyncio.create_task(client.prompt("Go"))
    await client.until(lambda: "run2" in str(client.updates()))
    children = [each.pid for each in psutil.Process(client.process.pid).children(recursive=True)]
    await client.close()
    await asyncio.gather(turn, return_exceptions=True)
    await ended(children)

    client = await connect()
    await client.load(session)
    assert "Deleted made" in await client.say("/revert")
