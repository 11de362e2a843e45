"""The scripted model is as strict as the service. Every other test leans on that."""

import copy

import anthropic
import pytest

from tests.support.scratch import cl100k
from tests.support.service import call, redacted_thinking, reply, text_of

MARK = {"type": "ephemeral"}
TOOL = {"name": "Read", "description": "Reads.", "input_schema": {"type": "object"}}
USE = {"type": "tool_use", "id": "a", "name": "Read", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "x"}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def user(*blocks):
    return {"role": "user", "content": [text(b) if isinstance(b, str) else b for b in blocks]}


def assistant(*blocks):
    return {**user(*blocks), "role": "assistant"}


@pytest.fixture
def send(service):
    def send(messages, model="claude-opus-5-6", **more):
        with sdk.messages.stream(model=model, max_tokens=99, messages=messages, extra_body=more) as stream:
            return stream.get_final_message()

    with anthropic.Anthropic(max_retries=0) as sdk:
        yield send


@pytest.fixture
def refusal(service, send):
    def refusal(messages, **more):
        with pytest.raises(anthropic.BadRequestError):
            send(messages, **more)
        return service.refused.pop()

    return refusal


def converse(send, messages, *prompts, **more):
    for prompt in prompts:
        messages = [*messages, user(prompt)]
        blocks = [block.to_dict(exclude_none=True) for block in send(messages, **more).content]
        messages = [*messages, assistant(*blocks)]
    return messages


def without_thinking(messages, *turns):
    messages = copy.deepcopy(messages)
    for turn in turns:
        del messages[2 * turn + 1]["content"][0]
    return messages


@pytest.mark.parametrize(
    ("messages", "why"),
    [
        ([user("a"), assistant(USE), user("b")], "without `tool_result`"),
        ([user("a"), assistant(USE), user("b", RESULT)], "without `tool_result`"),
        ([user("a"), assistant(USE, {**USE, "id": "b"}), user(RESULT)], "without `tool_result`"),
        ([user("a"), assistant("b"), user(RESULT)], "unexpected `tool_use_id`"),
        ([user("a"), assistant(USE), user(RESULT, RESULT)], "unexpected `tool_use_id`"),
        ([user("a"), assistant(USE), user(RESULT), assistant(USE), user(RESULT)], "unique"),
        ([user("a"), assistant(USE), user({**RESULT, "content": [text("")]})], "non-whitespace"),
        ([user(" \n")], "non-whitespace"),
        ([user("a"), assistant(), user("b")], "non-empty"),
        ([user("a"), assistant("b")], "end with a user"),
        ([user(*[text("a", cache_control=MARK)] * 5)], "maximum of 4"),
        ([user(text("a", cache_control=MARK), text("b", cache_control={**MARK, "ttl": "1h"}))], "after"),
        ([user(text("a", id=7))], "Extra inputs"),
    ],
)
def test_an_invalid_history_is_refused(refusal, messages, why):
    assert why in refusal(messages)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"temperature": 0}, "temperature"),
        ({"thinking": {"type": "disabled"}}, "disabled"),
        ({"thinking": {"type": "enabled", "budget_tokens": 1024}}, "enabled"),
        ({"tool_choice": {"type": "any"}}, "forced"),
        ({"model": "claude-haiku-4-5", "thinking": {"type": "adaptive"}}, "adaptive"),
        ({"tools": [{**TOOL, "name": "mcp__a.b"}]}, "name"),
        ({"tools": [TOOL, TOOL]}, "unique"),
        ({"tools": [{**TOOL, "input_schema": {"type": "string"}}]}, "object"),
        ({"tools": [{**TOOL, "input_schema": {"type": "object", "anyOf": [{}]}}]}, "top level"),
    ],
)
def test_an_invalid_option_is_refused(refusal, options, why):
    assert why in refusal([user("a")], **options)


def test_overflow_gives_both_sizes(service, refusal):
    service.window = 100
    tokens = round((cl100k("word " * 200) + 2) * 1.55)
    assert refusal([user("word " * 200)]) == f"prompt is too long: {tokens} tokens > 100 maximum"


def test_only_the_newest_models_think_unasked(send):
    assert [block.type for block in send([user("a")]).content] == ["thinking", "text"]
    assert [block.type for block in send([user("a")], model="claude-opus-5-5").content] == ["text"]


def test_a_signature_covers_the_system_prompt_the_tools_and_earlier_messages(send, refusal):
    frame = {"system": "Be brief.", "tools": [TOOL]}
    history = [*converse(send, [], "one", "two", **frame), user("three")]
    reworded = copy.deepcopy(history)
    reworded[1]["content"][0]["thinking"] += "!"
    for messages, changes in [
        (history, {"system": "Be long."}),
        (history, {"tools": []}),
        ([user("uno"), *history[1:]], {}),
        (history[2:], {}),
        (reworded, {}),
    ]:
        assert refusal(messages, **frame | changes).startswith("Invalid `signature` in `thinking` block")
    assert send([user(text("one", cache_control=MARK)), *history[1:]], **frame).stop_reason == "end_turn"


@pytest.mark.parametrize("left_out", [(0,), (0, 1), (2,), (0, 1, 2)])
def test_the_oldest_the_newest_or_all_thinking_may_be_left_out_for_good(send, refusal, left_out):
    whole = converse(send, [], "one", "two", "three")
    longer = converse(send, without_thinking(whole, *left_out), "four", "five")
    assert "signature" in refusal([*whole, *longer[6:], user("six")])


def test_thinking_in_the_middle_may_not_be_left_out(service, send, refusal):
    service.script("a", reply(redacted_thinking(), "b"), "c")
    whole = converse(send, [], "one", "two", "three")
    assert "middle" in refusal([*without_thinking(whole, 1), user("four")])


def test_a_marked_prefix_is_written_once_and_then_read(send):
    first = send([user(text("word " * 500, cache_control=MARK), "tail")]).usage
    second = send([user("word " * 500, text("another", cache_control=MARK))]).usage
    assert (first.cache_read_input_tokens, first.input_tokens) == (0, 4)
    assert second.cache_read_input_tokens == first.cache_creation_input_tokens > 750
    assert second.input_tokens == 0


@pytest.mark.parametrize(("added", "found"), [(19, True), (20, False)])
def test_a_read_looks_back_twenty_blocks(send, added, found):
    send([user(text("start", cache_control=MARK))])
    usage = send([user("start", *["more"] * (added - 1), text("end", cache_control=MARK))]).usage
    assert bool(usage.cache_read_input_tokens) == found


@pytest.mark.parametrize(("ttl", "seconds"), [("5m", 300), ("1h", 3600)])
def test_an_entry_lasts_from_its_last_use(service, send, ttl, seconds):
    reads = []
    for pause in (0, seconds - 1, seconds - 1, seconds):
        service.advance(pause)
        usage = send([user(text("start", cache_control={**MARK, "ttl": ttl}))]).usage
        reads.append(bool(usage.cache_read_input_tokens))
    assert reads == [False, True, True, False]


@pytest.mark.parametrize(
    "change", [{"model": "claude-sonnet-5-6"}, {"tools": [TOOL]}, {"output_config": {"effort": "low"}}]
)
def test_another_model_tool_list_or_effort_loses_the_cache(send, change):
    messages = [user(text("start", cache_control=MARK))]
    send(messages)
    assert send(messages, **change).usage.cache_read_input_tokens == 0


def test_a_summary_request_does_not_use_up_the_script(service, send):
    service.script(call("Read", file_path="a"))
    assert send([user("a", "[compaction] Sum up.")]).content[-1].text == "Some work was done"
    assert send([user('say "b"')]).content[-1].input == {"file_path": "a"}
    assert text_of(service.requests[-1]) == 'say "b"'
