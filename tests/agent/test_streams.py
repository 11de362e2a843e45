"""What is asked of the model unless the user says otherwise, and what the user sees while it answers."""

import threading

import pytest

from lsp_agent.api import events
from lsp_agent.headless.terminal import Progress
from lsp_agent.model import watch
from tests.support.service import call, cut, http_error, reply, say, thinking

LONG_WRITE = call("Write", file_path="long.py", content="x = 1\n" * 500)


@pytest.fixture
def hold(monkeypatch):
    monkeypatch.setattr(watch, "TICK_SECONDS", 0.01)
    return threading.Event()


def eager(request):
    return [tool["name"] for tool in request["tools"] if tool.get("eager_input_streaming")]


@pytest.mark.parametrize(
    ("model", "effort"),
    [
        *((alias, "medium") for alias in ("opus", "sonnet", "haiku", "eu.anthropic.claude-opus-5-5")),
        ("claude-opus-5", "high"),
        ("claude-fable-5-1", "high"),
        ("claude-opus-4-7", "xhigh"),
        ("claude-haiku-4-5", None),
    ],
)
async def test_the_default_effort_is_claude_codes_and_is_shown(agent, service, model, effort):
    told = await agent.say(f"/model {model}")
    await agent.say("Hello")
    status = agent.session.status()
    assert service.requests[-1].get("output_config", {}).get("effort") == status.effort == effort
    assert (f"effort {effort}" in told) == (f"({effort})" in status.line) == bool(effort)


async def test_a_long_write_shows_progress_before_it_runs(free_agent, project, service, hold, capsys):
    service.script(reply(LONG_WRITE, hold=hold))
    turn = free_agent.send("Write it")
    notice = await free_agent.event(events.Notice, lambda notice: "so far" in notice.text)
    assert eager(service.requests[0]) == ["Write"]
    assert not (project / "long.py").exists()
    Progress(verbose=True).show(notice)
    assert capsys.readouterr().err.startswith("Write long.py: 1,8")
    hold.set()
    await turn
    assert (project / "long.py").exists()


async def test_eager_arguments_that_are_not_json_never_run(free_agent, project, service):
    service.script(cut(LONG_WRITE, "bad_json"), "Gave up.")
    await free_agent.say("Write it")
    assert not (project / "long.py").exists()


async def test_eager_arguments_are_not_asked_of_a_server_that_lacks_them(agent, service):
    service.script(http_error(400, "tools.1.custom.eager_input_streaming: Extra inputs are not permitted"))
    for prompt in ("Hello", "Again", "/model qwen", "Hello"):
        await agent.say(prompt)
    assert list(map(eager, service.requests)) == [["Write"], [], [], []]


@pytest.mark.parametrize("prompt", ["Hello", "/btw Why?", "/compact"])
async def test_a_stalled_stream_is_shown_and_loses_nothing(agent, service, hold, prompt):
    await agent.say("First")
    service.default = service.summary = say("Both halves of it.", hold=hold)
    turn = agent.send(prompt)
    await service.requested(2)
    agent.events.clear()
    notice = await agent.event(events.Notice, lambda notice: notice.topic == "progress")
    assert notice.level == "warning" and "No response from" in notice.text
    hold.set()
    assert (await turn).outcome == "done"
    assert len(service.requests) == 2


@pytest.mark.parametrize(("model", "shown"), [("claude-opus-5-5", "Next, the list.\n\n"), ("opus", "")])
async def test_a_remark_in_a_thinking_block_is_shown_as_text(agent, service, model, shown):
    service.script(reply(thinking("Hmm."), thinking("Next, the list."), call("Glob", pattern="*")), "Done.")
    await agent.say(f"/model {model}")
    assert await agent.say("Go") == "Done."
    for drawn in (agent.events, agent.session.transcript()):
        assert "".join(event.text for event in drawn if isinstance(event, events.Text)) == shown + "Done."
