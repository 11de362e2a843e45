"""A repeated read is one line, but only while the window holds the text."""

import pytest

from lsp_agent.context.clearing import cleared
from tests.support.agent import extends, filler, running_agent, user_settings
from tests.support.files import write
from tests.support.service import call, reply, results_of, text_of

TEXT = filler("a", 1000)
LINE = "\ta holds line 7 of filler"
SAME = '[Unchanged: the same as "Read a" above.]'


def read(**more):
    return call("Read", file_path="a", **more)


@pytest.fixture
def again(free_agent, project, service):
    write(project, {"a": TEXT})

    async def again(**more):
        service.script(read(**more))
        await free_agent.say("Read it")
        return results_of(service.requests[-1])[0]

    return again


def window(service):
    return text_of(service.requests[-1]["messages"])


async def test_the_same_text_or_part_of_it_is_not_sent_twice(again, service, project):
    assert LINE in await again()
    assert await again() == await again() == SAME
    assert (await again(offset=5, limit=20)).startswith("[Unchanged: lines 5 to 24 are as in")
    assert window(service).count(LINE) == 1
    write(project, {"a": TEXT.replace("line 23 of filler", "line 23 of fill")})
    assert LINE in await again(offset=5, limit=20) and LINE in await again()


async def test_two_reads_in_one_reply_and_a_resumed_conversation(project, service):
    write(project, {"a": TEXT})
    async with running_agent(project) as agent:
        service.script(reply(read(), read()))
        await agent.say("Go")
        assert results_of(service.requests[-1])[1] == SAME
        conversation = agent.conversation
    async with running_agent(project) as agent:
        await agent.say(f"/resume {conversation}")
        await agent.say("More")
    assert extends(*service.requests[-2:])


@pytest.mark.parametrize("command", ["/compact", "/clear", "/drop {}", "/rewind 1"])
async def test_no_line_outlasts_the_text(again, free_agent, service, command):
    await again()
    assert await again() == SAME
    await free_agent.say(command.format(free_agent.item("Read a")))
    text = await again()
    assert LINE in text or LINE in window(service)
    assert "Unchanged" not in window(service).partition(LINE)[0]


@pytest.mark.parametrize("is_answered", [True, False])
async def test_clearing_the_first_read_leaves_no_line(again, free_agent, is_answered):
    await again()
    await again()
    held, first = free_agent.session.agent.state.window, free_agent.item("Read a")
    items = held.items if is_answered else held.items[:-1]
    held.rewrite("clearing", [cleared(held, item) if item.id == first else item for item in items])
    sent = text_of(held.messages())
    assert "Unchanged" not in sent and (LINE in sent) != is_answered


async def test_a_subagent_gets_the_text(again, free_agent, service):
    await again()
    service.script(call("Agent", prompt="Look", description="Look"), read(), "Seen.")
    await free_agent.say("Delegate")
    assert LINE in results_of(service.requests[-2])[0]


async def test_text_that_a_hook_replaced_is_not_called_unchanged(again, home):
    output = '{"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": "%s"}}' % (
        "x" * 900
    )
    hook = {"type": "command", "command": f"echo '{output}'"}
    user_settings(home, hooks={"PostToolUse": [{"matcher": "Read", "hooks": [hook]}]})
    assert await again() == await again() == "x" * 900
    user_settings(home)
    assert LINE in await again()


async def test_a_read_that_the_window_cut_counts_neither_as_shown_nor_as_read(project, service, home):
    write(project, {"a": "".join(f"{' '.join(str(n * 7919))} 1 2 3 4 5 6 7 8 9\n" for n in range(450))})
    user_settings(home, contextWindow=32_000)
    async with running_agent(project, permission_mode="bypassPermissions") as agent:
        service.script(read(), call("Write", file_path="a", content=""), read(offset=220, limit=30))
        await agent.say("Go")
    results = [results_of(request)[0] for request in service.requests[1:]]
    assert "characters cut" in results[0] and "only part" in results[1] and results[2].startswith("220\t")
