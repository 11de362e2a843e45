"""A turn, from the prompt to the last reply, and all that can interrupt it."""

import itertools
import json
import threading

import pytest

from lsp_agent.api import events
from lsp_agent.api.requests import Selection
from tests.support.agent import extends, filler, running_agent, user_settings
from tests.support.files import write
from tests.support.processes import alive
from tests.support.scratch import cl100k
from tests.support.service import call, cut, http_error, reply, results_of, say, text_of


def edit(old, new, path="a.py"):
    return call("Edit", file_path=path, old_string=old, new_string=new)


async def test_an_edit_shows_its_diff_and_waits_for_a_yes(agent, project, service):
    write(project, {"a.py": "x = 1\n"})
    service.script(edit("1", "2"), "Changed.")
    turn = agent.send("Make it two")
    question = await agent.question()
    assert "-x = 1\n+x = 2" in question.detail
    assert agent.session.status().state == "waiting"
    assert (project / "a.py").read_text() == "x = 1\n"
    await agent.answer("allow")
    assert (await turn).text == "Changed."
    assert (project / "a.py").read_text() == "x = 2\n"
    assert agent.session.status().state == "idle"


async def test_a_denial_carries_feedback(agent, project, service):
    service.script(call("Bash", command="touch made"))
    turn = agent.send("Go")
    assert (await agent.answer("deny", feedback="use make instead")).detail == "touch made"
    await turn
    assert "use make instead" in results_of(service.requests[-1])[0]
    assert not (project / "made").exists()


async def test_each_request_extends_the_last_and_is_read_from_the_cache(free_agent, project, service):
    write(project, {"CLAUDE.md": "Root rule", "api/CLAUDE.md": "Api rule", "api/a.py": filler("a", 3000)})
    service.script(call("Read", file_path="api/a.py"), "Read.", call("Glob", pattern="*"), "Seen.")
    for prompt in ("Read it", "/mode plan", "/pin No tabs", "List", "/mode default", "Thanks"):
        await free_agent.say(prompt)
    assert all(extends(*pair) for pair in itertools.pairwise(service.requests))
    for before, after in itertools.pairwise(service.usages):
        assert after["cache_read_input_tokens"] >= before["cache_creation_input_tokens"]


async def test_the_first_request_is_small(agent, service):
    await agent.say("Hi")
    request = service.requests[0]
    size = cl100k(text_of(request)) + cl100k(json.dumps(request["tools"], separators=(",", ":")))
    assert size < 2300 - 120  # Navigate comes on top in an editor.


async def test_cancel_at_the_second_of_three_calls_gives_each_one_result(agent, project, service):
    write(project, {"a.py": "x\n"})
    service.script(reply(call("Read", file_path="a.py"), call("Bash", command="touch b"), edit("x", "y")))
    turn = agent.send("Go")
    await agent.question()
    agent.session.cancel()
    assert (await turn).outcome == "cancelled"
    assert agent.session.status().state == "idle"
    assert not agent.session.questions()
    await agent.say("Again")
    first, second, third = results_of(service.requests[-1])
    assert "x" in first
    assert "before it ran" in second
    assert "before it ran" in third


async def test_cancel_reaches_the_stream_and_keeps_what_was_said(agent, service):
    service.script(say("The first half, and then the second half.", hold=threading.Event()))
    turn = agent.send("Go")
    await agent.event(events.Text)
    agent.session.cancel()
    assert (await turn).outcome == "cancelled"
    await agent.say("Next")
    assert "The first" in text_of(service.requests[-1])
    assert "second half" not in text_of(service.requests[-1])


async def test_cancel_reaches_a_retry_wait(agent, service):
    service.script(http_error(429, retry_after=50))
    turn = agent.send("Go")
    await agent.event(events.Notice, lambda notice: notice.topic == "retry")
    agent.session.cancel()
    assert (await turn).outcome == "cancelled"
    assert len(service.requests) == 1


async def test_cancel_ends_a_commands_children(free_agent, service):
    service.script(call("Bash", command="sleep 300 & echo $!; wait"))
    turn = free_agent.send("Go")
    child = int((await free_agent.event(events.ToolOutput)).text)
    free_agent.session.cancel()
    await turn
    assert not alive(child)


async def test_a_cancel_before_the_turn_starts_ends_idle(agent, service):
    turn = agent.send("Go")
    agent.session.cancel()
    assert (await turn).outcome == "cancelled"
    assert await agent.say("Next") == "Done."


async def test_a_message_sent_meanwhile_joins_at_the_next_step(agent, service):
    hold = threading.Event()
    service.script(reply("Looking around first.", call("Glob", pattern="*"), hold=hold), "Both done.")
    first = agent.send("One")
    await agent.event(events.Text)
    second = agent.send("Two")
    hold.set()
    assert (await first).text == (await second).text == "Both done."
    assert [block["type"] for block in service.requests[1]["messages"][-1]["content"]] == [
        "tool_result",
        "text",
    ]
    assert [event.queued for event in agent.of(events.Prompt) if event.text == "Two"] == [True, False]


async def test_a_waiting_message_survives_a_cancel_just_as_its_own_turn_opens(agent, project, service):
    write(project, {".env": "A=1"})
    agent.send("First")
    agent.session.cancel()
    second = agent.send("Second, with @.env")
    await agent.question()
    agent.session.cancel()
    assert (await second).outcome == "cancelled"
    third = agent.send("Third")
    await agent.answer("deny")
    await third
    assert "Second, with" in text_of(service.requests[-1])


async def test_a_message_cancelled_before_it_is_sent_is_handed_back(agent, project, service):
    write(project, {".env": "A=1"})
    turn = agent.send("Print @.env")
    await agent.question()
    agent.session.cancel()
    await turn
    assert agent.notices() == ["Your message was not sent:\nPrint @.env"]
    await agent.say("Next")
    assert "Print" not in text_of(service.requests[-1]["messages"][-1])


async def test_a_waiting_message_survives_a_cancel(agent, service):
    service.script(say("Working on it now.", hold=threading.Event()))
    turn = agent.send("One")
    await agent.event(events.Text)
    agent.send("Also use tabs")
    agent.session.cancel()
    await turn
    assert len(service.requests) == 1
    await agent.say("Three")
    assert text_of(service.requests[-1]).count("Also use tabs") == 1


WRITE = call("Write", file_path="new.txt", content="a long text " * 50)


@pytest.mark.parametrize(
    "fault", [cut(WRITE), cut(WRITE, "overloaded"), cut(WRITE, "end"), reply(WRITE, stop_reason="max_tokens")]
)
async def test_a_write_that_is_cut_short_writes_nothing(free_agent, project, service, fault):
    service.script(fault)
    assert await free_agent.say("Write") == "Done."
    assert not (project / "new.txt").exists()


async def test_overload_is_retried_in_view_and_a_bad_key_is_not(agent, service):
    service.script(http_error(429), http_error(529), "Fine.", http_error(401))
    assert await agent.say("One") == "Fine."
    assert len(agent.notices("retry")) == 2
    await agent.fails("Two")
    assert len(service.requests) == 4
    assert await agent.say("/retry") == "Done."
    assert text_of(service.requests[-1]).count("Two") == 1


@pytest.mark.parametrize("reason", ["max_tokens", "pause_turn", "schema_enforcement_failed"])
async def test_a_reply_that_stops_short_is_continued(agent, service, reason):
    service.script(say("First, ", stop_reason=reason), "second.")
    assert await agent.say("Go") == "First, second."


async def test_a_full_model_window_makes_room_and_goes_on(agent, service):
    service.script(say("First, ", stop_reason="model_context_window_exceeded"), "second.")
    assert await agent.say("Go") == "First, second."
    assert len(agent.of(events.Compacted)) == 1


@pytest.mark.parametrize("odd", [reply(), reply(think=False), say("No.", stop_reason="refusal")])
async def test_the_next_prompt_works_after_an_empty_reply_or_a_refusal(agent, service, odd):
    service.script(odd)
    await agent.send("One")
    assert await agent.say("Two") == "Done."


async def test_a_model_that_never_finishes_is_stopped(agent, service):
    service.default = say("More", stop_reason="max_tokens")
    assert "keep getting cut off" in await agent.fails("Go")


async def test_stale_thinking_is_dropped_for_good(agent, service):
    service.script("One.", http_error(400, "messages.1: Invalid `signature` in `thinking` block"))
    await agent.say("One")
    await agent.say("Two")
    await agent.say("Three")
    assert text_of(service.requests[-1]).count("Let me think.") == 1


async def test_bad_calls_get_an_error_result(agent, service):
    service.script(reply(call("Nope"), call("Read"), call("Read", file_path=[3]), call("McpCall")))
    await agent.say("Go")
    unknown, missing, wrong, mcp = results_of(service.requests[-1])
    assert "not available" in unknown
    assert "file_path" in missing
    assert "string" in wrong
    assert "name" in mcp


async def test_the_meter_is_within_three_per_cent_of_the_next_request(agent, project, service):
    service.ratio = 1.2
    write(project, {"a.txt": filler("a", 2000), "sub/CLAUDE.md": filler("rule", 4000)})
    assert agent.session.status().context.used > 1000
    await agent.say("Look at @a.txt")
    agent.host.focus(agent.root, project / "sub/b.py")
    shown = agent.session.status().context.used
    assert shown == agent.session.context().used
    await agent.say("Ok", "sub/b.py")
    usage = service.usages[-1]
    counted = usage["input_tokens"] + usage["cache_read_input_tokens"] + usage["cache_creation_input_tokens"]
    assert shown == pytest.approx(counted, rel=0.03)


async def test_usage_repeated_in_the_stream_counts_once(agent, service):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90_000, "cache_creation_input_tokens": 500}
    service.script(reply(think=False, usage={**usage, "output_tokens": 0}))
    await agent.say("Hi")
    assert agent.session.status().context.used == 90_510


async def test_a_code_action_carries_the_selection_and_the_diagnostic(agent, project, service):
    write(project, {"a.py": "import os\nprint(nmae)\n"})
    await agent.say(
        "", "a.py", action="fix", selection=Selection(2, 2, "nmae"), diagnostics=["undefined name"]
    )
    sent = text_of(service.requests[0])
    assert all(part in sent for part in ("Fix a.py:2", "undefined name", "import os", "Mend the cause"))


async def test_always_lasts_for_the_conversation_or_is_saved(agent, project, service):
    service.script(call("Bash", command="touch a"), call("Bash", command="touch b"), "Ok.")
    turn = agent.send("Go")
    await agent.answer("always", rule="Bash(touch *)")
    await turn
    assert (project / "b").exists()
    await agent.say("/clear")
    service.script(call("Bash", command="touch c"))
    turn = agent.send("Go")
    await agent.answer("always", rule="Bash(touch *)", save=True)
    await turn
    assert "Bash(touch *)" in (project / ".claude/settings.local.json").read_text()
    assert "settings.local.json" in await agent.say("/permissions")


async def test_the_spending_cap_holds_in_an_editor(project, home, service):
    user_settings(home, maxBudgetUsd=0.001)
    service.default = call("Glob", pattern="*")
    async with running_agent(project) as agent:
        assert (await agent.send("Go")).outcome == "max_budget"
    assert len(service.requests) == 1


async def test_a_prompt_that_cannot_fit_is_refused_and_the_next_works(agent, service):
    assert "too long to send" in await agent.fails("word " * 400_000)
    await agent.say("Short")
    assert "word word" not in text_of(service.requests[0])


async def test_an_unknown_command_is_named_and_a_path_is_a_prompt(agent, service):
    assert "Did you mean /compact?" in await agent.fails("/compcat")
    await agent.say("/usr/bin/env is missing")
    assert len(service.requests) == 1
