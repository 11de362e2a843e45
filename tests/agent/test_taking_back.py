"""Pins, drops, side questions and rewinds: the user decides what the window holds."""

from pathlib import Path

import pytest

from tests.support.agent import extends
from tests.support.files import git, git_init, write
from tests.support.service import call, results_of, text_of
from tests.support.settings import configure, hook


async def recall(agent, service, **arguments):
    service.script(call("Recall", **arguments))
    await agent.say("Look it up")
    return results_of(service.requests[-1])[0]


async def test_a_pin_is_sent_once_and_its_end_is_told(agent, service):
    await agent.say("/pin Port 8443")
    await agent.say("One")
    await agent.say("Two")
    assert text_of(service.requests[-1]).count("Port 8443") == 1
    await agent.say("/unpin 1")
    await agent.say("Three")
    assert "no longer holds" in text_of(service.requests[-1]["messages"][-1])
    await agent.say("/compact")
    await agent.say("Four")
    assert "8443" not in text_of(service.requests[-1])


async def test_a_pin_is_promoted_without_hiding_agents_md(agent, project, service):
    write(project, {"AGENTS.md": "# Rules\r\n- One"})
    await agent.say("/pin No tabs")
    await agent.say("/promote tabs")
    assert (project / "AGENTS.md").read_bytes() == b"# Rules\r\n- One\r\n- No tabs\r\n"
    assert not (project / "CLAUDE.md").exists()
    assert "Nothing is pinned" in await agent.say("/pin")


async def test_what_is_dropped_comes_back_by_no_road(free_agent, project, service):
    agent = free_agent
    write(project, {"a.txt": "walrus 1\n"})
    service.script(
        call("Edit", file_path="a.txt", old_string="1", new_string="2"), call("Read", file_path="a.txt")
    )
    await agent.say("First")
    await agent.say("My password is narwhal")
    sent = len(service.requests)
    result = agent.item("Read a.txt")
    for number in (result, agent.item("Edit a.txt"), agent.item("narwhal")):
        await agent.say(f"/drop {number}")
    assert len(service.requests) == sent
    for command in ("Next", "/rewind 1 chat", "/compact", "Next", "/undo compaction"):
        await agent.say(command)
    assert "Nothing found" in await recall(agent, service, query="WALRUS")
    assert "nothing to recall" in await recall(agent, service, id=result)
    assert not any(
        word in text_of(request) for request in service.requests[sent:] for word in ("walrus", "narwhal")
    )


async def test_a_prompt_can_be_dropped_after_compaction(agent, service):
    await agent.say("Always shout")
    await agent.say("/compact")
    await agent.say(f"/drop {agent.item('shout')}")
    await agent.say("Next")
    assert "shout" not in text_of(service.requests[-1])


async def test_a_dropped_instruction_file_stays_out(agent, project, service):
    write(project, {"CLAUDE.md": "Root rule"})
    await agent.say("One")
    await agent.say(f"/drop {agent.item('CLAUDE.md')}")
    await agent.say("Two")
    assert "Root rule" not in text_of(service.requests[-1])
    assert agent.session.status().instructions == []


async def test_a_side_question_is_answered_during_a_call_and_leaves_no_trace(agent, service):
    service.script(call("Bash", command="touch a"), "It is a wombat.")
    turn = agent.send("Main work")
    await agent.question()
    assert (await agent.send("/btw which marsupial?")).text == "It is a wombat."
    assert extends(service.requests[0], service.requests[1])
    await agent.answer("allow")
    await turn
    assert "Nothing found" in await recall(agent, service, query="wombat")
    assert "marsupial" not in text_of(service.requests[-1])


async def two_turns(agent, project, service):
    git_init(write(project, {"a.py": "one\n2\n3\n4\n5\nsix\n", "b.txt": "b\n"}))
    await agent.say("First")
    service.script(
        call("Edit", file_path="a.py", old_string="one", new_string="ONE"),
        call("Bash", command="rm b.txt; echo c > c.txt"),
    )
    await agent.say("Second, about the aardvark")


async def test_rewind_restores_tools_and_commands_and_keeps_the_users_edit(free_agent, project, service):
    await two_turns(free_agent, project, service)
    write(project, {"a.py": "ONE\n2\n3\n4\n5\nmine\n"})
    index = (project / ".git/index").read_bytes()
    assert "aardvark" in await free_agent.say("/rewind")
    await free_agent.say("/rewind 1")
    assert (project / "a.py").read_text() == "one\n2\n3\n4\n5\nmine\n"
    assert (project / "b.txt").exists()
    assert not (project / "c.txt").exists()
    assert (project / ".git/index").read_bytes() == index
    assert git(project, "log", "--all", "--oneline").count("\n") == 1
    assert "Nothing found" in await recall(free_agent, service, query="AARDVARK")
    assert extends(service.requests[0], service.requests[-1])
    assert "aardvark" not in text_of(service.requests[-1])


async def test_a_rewind_can_be_undone(free_agent, project, service):
    await two_turns(free_agent, project, service)
    last = service.requests[-1]
    await free_agent.say("/rewind 2")
    await free_agent.say("/undo")
    assert (project / "a.py").read_text().startswith("ONE")
    assert (project / "c.txt").exists()
    await free_agent.say("Third")
    assert extends(last, service.requests[-1])


async def test_code_and_chat_rewind_apart(free_agent, project, service):
    await two_turns(free_agent, project, service)
    await free_agent.say("/rewind 1 code")
    await free_agent.say("Third")
    assert (project / "a.py").read_text().startswith("one")
    assert all(text in text_of(service.requests[-1]) for text in ("aardvark", "put these files back"))
    await free_agent.say("/undo rewind")
    await free_agent.say("/rewind 2 chat")
    await free_agent.say("Fourth")
    assert (project / "a.py").read_text().startswith("ONE")
    assert "aardvark" not in text_of(service.requests[-1])


async def test_a_conflict_is_named_and_the_users_text_stays(free_agent, project, service):
    await two_turns(free_agent, project, service)
    write(project, {"a.py": "MINE\n2\n3\n4\n5\nsix\n"})
    assert "a.py" in (await free_agent.say("/rewind 1")).split("\n\n")[-2]
    assert (project / "a.py").read_text().startswith("MINE")


async def test_rewind_can_summarise_from_or_up_to_a_prompt(agent, service):
    service.script("Reply A", "Reply B", "Reply C")
    for prompt in "ABC":
        await agent.say(f"Prompt {prompt}")

    async def replies_kept(command):
        await agent.say(command)
        sent = text_of(agent.session.window.messages())
        assert all(f"Prompt {name}" in sent for name in "ABC")
        return [name for name in "ABC" if f"Reply {name}" in sent]

    assert await replies_kept("/rewind 2 from") == ["A"]
    await agent.say("/undo")
    assert await replies_kept("/rewind 2 upto") == ["B", "C"]
    await agent.say("Next")


async def test_a_reverted_change_is_told_to_the_model(free_agent, project, service):
    await two_turns(free_agent, project, service)
    assert "+ONE" in await free_agent.say("/changes")
    await free_agent.say("/revert a.py")
    await free_agent.say("Third")
    assert (project / "a.py").read_text().startswith("one")
    assert "reverted" in text_of(service.requests[-1]["messages"][-1])


@pytest.mark.parametrize("event", ["PostToolUse", "Stop"])
async def test_a_rewind_takes_back_what_a_formatting_hook_made_of_an_edit(
    free_agent, project, home, service, event
):
    configure(home, hooks={event: [hook("echo 'x = 1' > a.py")]})
    write(project, {"a.py": "x\n"})
    service.script(call("Edit", file_path="a.py", old_string="x", new_string="x=1"))
    await free_agent.say("Go")
    assert (project / "a.py").read_text() == "x = 1\n"
    await free_agent.say("/rewind 1")
    assert (project / "a.py").read_text() == "x\n"


async def test_a_promoted_pin_outlasts_a_rewind(agent, project):
    await agent.say("One")
    await agent.say("/pin Port 8443")
    await agent.say("/promote 1")
    await agent.say("/rewind 1")
    assert (project / "CLAUDE.md").read_text() == "- Port 8443\n"


async def test_a_compaction_whose_undo_is_rewound_can_be_undone_again(agent, service):
    service.script(["About the walrus", call("Glob", pattern="*")])
    for command in ("One", "/compact", "Two", "/undo", "/rewind 1 chat"):
        await agent.say(command)
    assert "walrus" not in text_of(agent.session.window.messages())
    await agent.say("/undo compaction")
    await agent.say("Three")
    assert "walrus" in text_of(service.requests[-1])


async def test_undo_goes_back_through_reverts_and_rewinds_in_turn(free_agent, project, service):
    states = []
    for name in "abc":
        service.script(call("Write", file_path=name, content=name))
        await free_agent.say(f"Write {name}")
    for command in ("/revert c", "/rewind 2 code", "/rewind 3 code"):
        states.append(sorted(path.name for path in project.iterdir()))
        await free_agent.say(command)
    assert (await free_agent.say("/undo list")).count("/undo") == 3
    for state in reversed(states):
        await free_agent.say("/undo")
        assert sorted(path.name for path in project.iterdir()) == state
    assert "There is no" in await free_agent.fails("/undo")


async def test_a_rewind_says_what_it_deleted_and_leaves_earlier_hunks_under_review(
    free_agent, project, service
):
    service.script(call("Write", file_path="earlier", content="1\n"))
    await free_agent.say("One")
    service.script(call("Bash", command="rm earlier; echo 2 > later"))
    await free_agent.say("Two")
    assert "Restored earlier.\n\nDeleted later." in await free_agent.say("/rewind 1")
    assert [(file.path.name, file.status) for file in await free_agent.session.review()] == [
        ("earlier", "created")
    ]
    assert "1 change in 1 file still to review" in await free_agent.say("/clear")
    service.script(call("Bash", command="touch a b"))
    await free_agent.say("Three")
    assert "“Three” stays saved, with 2 changes in 2 files still" in await free_agent.say("/resume One")
    await free_agent.say("/keep")
    assert await free_agent.say("/resume Three") == "Resumed “Three”."


async def test_what_an_undo_cannot_put_back_is_written_out_until_the_conversation_is_deleted(
    free_agent, project, service
):
    service.script(call("Write", file_path="a", content="one\ntwo\n"))
    await free_agent.say("Go")
    write(project, {"a": "one\nmine\ntwo\n"})
    await free_agent.say("/revert")
    write(project, {"a": "another file\n"})
    told = await free_agent.say("/undo")
    copy = Path(told.rpartition(" are saved in ")[2].removesuffix(".")).expanduser()
    assert (copy.read_text(), (project / "a").read_text()) == ("one\nmine\ntwo\n", "another file\n")
    await free_agent.say(f"/delete {free_agent.conversation}")
    assert not copy.exists()


@pytest.mark.parametrize("command", ["/revert", "/rewind 1 code", "/rewind 1"])
async def test_an_undo_that_restored_nothing_says_so_and_can_be_tried_again(
    free_agent, project, service, command
):
    write(project, {"a": "one\n"})
    service.script(call("Edit", file_path="a", old_string="one", new_string="agent"))
    await free_agent.say("Go")
    await free_agent.say(command)
    write(project, {"a": "mine\n"})
    lead = "The chat was restored, but no files were." if command == "/rewind 1" else "Nothing was undone."
    assert (await free_agent.say("/undo")).startswith(lead)
    write(project, {"a": "one\n"})
    assert "is undone.\n\nRestored a." in await free_agent.say("/undo")
    assert (project / "a").read_text() == "agent\n"
    assert "+agent" in await free_agent.say("/changes")
    assert "There is no" in await free_agent.fails("/undo")


async def test_a_rewind_that_changed_no_file_does_not_claim_the_code(free_agent, project, service):
    service.script(call("Write", file_path="a", content="agent\n"))
    await free_agent.say("Go")
    write(project, {"a": "mine\n"})
    assert (await free_agent.say("/rewind 1 code")).startswith("No file was changed.\n\na not restored")
    told = await free_agent.say("/rewind 1")
    assert told.startswith("Rewound the chat to before: Go\n\nNo file was changed.")


async def test_reverting_a_commands_work_reminds_of_what_is_out_of_reach(free_agent, service):
    for work in (call("Write", file_path="a", content="x\n"), call("Bash", command="touch b")):
        service.script(work)
        await free_agent.say("Go")
        assert ("outside the project" in await free_agent.say("/revert")) == (work["name"] == "Bash")
