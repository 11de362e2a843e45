"""Saved conversations."""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from lsp_agent.api import events
from lsp_agent.commands.table import COMMANDS, command_named
from tests.support.agent import extends, running_agent, user_settings
from tests.support.files import git, git_init, write
from tests.support.service import call, results_of, text_of


async def test_clear_keeps_the_old_one_to_find_and_resume(agent, service):
    await agent.say("About the pelican")
    await agent.say("/rename Birds")
    old = agent.conversation
    await agent.say("/clear")
    await agent.say("Other work")
    assert "pelican" not in text_of(service.requests[-1])
    found = await agent.say("/resume pelican")
    assert old[:8] in found
    assert "Other work" not in found
    agent.events.clear()
    await agent.say("/resume birds")
    assert [event.text for event in agent.of(events.Prompt | events.Text)] == ["About the pelican", "Done."]
    await agent.say("More")
    assert extends(service.requests[0], service.requests[-1])


async def test_what_is_sent_right_after_clear_goes_to_the_new_one(agent, service):
    await agent.say("Old")
    agent.send("/clear")
    agent.send("/pin Fresh pin")
    await agent.say("New")
    assert "Fresh pin" in text_of(service.requests[-1])
    assert "Old" not in text_of(service.requests[-1]["messages"])


async def test_an_editor_starts_fresh_and_offers_the_last_or_continues_it(project, home, service):
    async with running_agent(project) as first:
        await first.say("Earlier work")
    async with running_agent(project) as second:
        second.host.start(second.root)
        assert second.conversation != first.conversation
        assert second.of(events.Notice)[0].offers[0].text == f"/resume {first.conversation}"
    user_settings(home, continueLastConversation=True)
    async with running_agent(project) as third:
        third.host.start(third.root)
        assert third.conversation == first.conversation


async def test_resume_tells_of_a_changed_branch_and_files(project, service):
    git_init(write(project, {"a.py": "1", "b.py": "1"}))
    service.script([call("Read", file_path="a.py"), call("Read", file_path="b.py")])
    async with running_agent(project) as first:
        await first.say("Read")
    git(project, "switch", "-c", "feature")
    write(project, {"a.py": "2"})
    async with running_agent(project) as second:
        await second.say(f"/resume {first.conversation}")
        assert second.session.status().cost_usd == pytest.approx(first.session.status().cost_usd)
        await second.say("More")
    added = text_of(service.requests[-1]["messages"][-1])
    assert "from main to feature" in added
    assert "again: a.py." in added
    assert extends(service.requests[-2], service.requests[-1])


async def test_two_editors_never_share_a_conversation(agent, project, service):
    await agent.say("Shared start")
    async with running_agent(project) as other:
        await other.say(f"/resume {agent.conversation}")
        assert "open in another" in await other.fails(f"/delete {agent.conversation}")
        await other.say("From the other")
        assert "Shared start" in text_of(service.requests[-1])
        assert other.conversation != agent.conversation
    await agent.say("From the first")
    assert "From the other" not in text_of(service.requests[-1])


async def test_earlier_conversations_are_searched_only_when_asked_and_until_deleted(agent, service):
    await agent.say("The staging host is kestrel")
    old = agent.conversation
    await agent.say("/clear")
    service.script([call("Recall", query="staging"), call("Recall", query="staging", earlier=True)])
    await agent.say("Which host?")
    here, earlier = results_of(service.requests[-1])
    assert "kestrel" not in here
    assert "kestrel" in earlier
    await agent.say(f"/delete {old[:8]}")
    await agent.say("/clear")
    service.script(call("Recall", query="staging", earlier=True))
    await agent.say("Which host?")
    assert "kestrel" not in results_of(service.requests[-1])[0]


async def test_delete_removes_the_copies_of_files_that_no_other_conversation_needs(
    free_agent, project, service
):
    async def change(old, new):
        service.script(
            call("Read", file_path="a.txt"), call("Edit", file_path="a.txt", old_string=old, new_string=new)
        )
        await free_agent.say("Change it")

    write(project, {"a.txt": "secret\n"})
    await change("secret", "shared")
    old = free_agent.conversation
    await free_agent.say("/clear")
    await change("shared", "latest")
    await free_agent.say(f"/delete {old}")
    (file,) = Path.home().rglob("checkpoints.sqlite")
    with closing(sqlite3.connect(file)) as database:
        kept = {zlib.decompress(data) for (data,) in database.execute("SELECT data FROM contents")}
    assert kept == {b"shared\n", b"latest\n"}
    await free_agent.say("/rewind 1 code")
    assert (project / "a.txt").read_text() == "shared\n"


async def test_export_and_handoff_write_markdown_and_replace_nothing_else(free_agent, project, service):
    write(project, {"README.md": "Mine"})
    service.script(call("Bash", command="echo hi > made.txt"), "Made it.", "## Goal\nMake things")
    await free_agent.say("Make a file")
    await free_agent.say("/handoff")
    notes = (project / "HANDOFF.md").read_text()
    assert all(text in notes for text in ("Make things", "`made.txt`", "echo hi", "Make a file"))
    await free_agent.say("/export chat.md")
    assert all(text in (project / "chat.md").read_text() for text in ("## User\n\nMake a file", "Made it."))
    for command in ("/export README.md", "/handoff README.md"):
        assert "exists" in await free_agent.fails(command)
    assert (project / "README.md").read_text() == "Mine"


async def test_a_damaged_store_is_reported_and_left_alone(project, service):
    async with running_agent(project) as first:
        await first.say("Work")
    store = first.session.project.store.path
    store.write_bytes(damaged := b"garbage!" * 20 + store.read_bytes()[160:])
    async with running_agent(project) as second:
        second.host.start(second.root)
        assert second.session.status().state == "idle"
        assert str(store) in await second.fails("More")
    assert store.read_bytes() == damaged


async def test_a_full_disk_is_reported_and_the_next_prompt_works(agent, project, service):
    write(project, {"big.txt": "a line of text\n" * 1900})
    await agent.say("One")
    with agent.session.project.store.reading() as db:
        service.script(lambda request: call("Read", file_path="big.txt"))
        db.execute("PRAGMA max_page_count = 1")
        assert "free space" in await agent.fails("@big.txt " + "two " * 9000)
        db.execute("PRAGMA max_page_count = 1000000")
    await agent.say("Three")
    assert "One" in text_of(service.requests[-1])


@pytest.mark.parametrize("argument", ["", "0", "² ☃ `x", "#99999999999999999999 a b"])
async def test_no_command_breaks_on_an_odd_argument(agent, argument):
    await agent.say("Start")
    for name in COMMANDS:
        end = await agent.send(f"/{name} {argument}")
        assert end.text
        assert "Internal error" not in end.text
        if name == "model":
            await agent.say("/model opus")


def test_the_manual_lists_every_command():
    manual = (Path(__file__).parents[2] / "docs/commands.md").read_text().replace("\\|", "|")
    for command in (command_named(name).info for name in COMMANDS):
        assert f"`{f'/{command.name} {command.hint}'.strip()}` | {command.description}" in manual
