"""Retries, replies that stop short, and calls at once."""

import threading

from tests.support.service import call, cut, http_error, say


async def test_retries_setbacks_and_calls_at_once(launch, service):
    editor = await launch(plugin={})

    async def ends_after(tries, scripted, told):
        service.requests.clear()
        service.script(*[scripted] * tries)
        await editor.ask("Go")
        assert editor.of_type("turnEnd")[-1]["outcome"] == "error"
        assert told in editor.of_type("turnEnd")[-1]["text"]
        await editor.ask("/retry")
        assert editor.of_type("turnEnd")[-1]["outcome"] == "done"
        assert len(service.requests) == tries + 1

    await ends_after(1 + 10, http_error(529), "Gave up after 11 tries")
    await ends_after(1 + 6, cut(how="drop"), "Gave up after 7 tries")
    await ends_after(1 + 4, cut(how="end"), "Gave up after 5 tries")
    await ends_after(1, http_error(429, retry_after=16 * 60), "16 minutes")
    await ends_after(1 + 3, say("And", stop_reason="max_tokens"), "keep getting cut off")
    await ends_after(1 + 20, say("And", stop_reason="pause_turn"), "keep getting cut off")

    ten = threading.Barrier(10)

    def once_ten_are_running(_):
        ten.wait(60)
        return "Found."

    service.script([call("Agent", description="Look", prompt="Look")] * 15, *[once_ten_are_running] * 10)
    await editor.ask("Go")
    # Results come in the order of the calls, so only its answer shows when a subagent is done.
    running, most = set(), 0
    for event in editor.events:
        if event["type"] == "toolCall":
            running.add(event["id"])
        elif event["type"] == "text":
            running.discard(event["parent"])
        most = max(most, len(running))
    assert most == 10
    assert [result["isError"] for result in editor.of_type("toolResult")] == [False] * 15
