"""Whatever the service refuses, the conversation goes on: in steps, compactions and side questions."""

import base64
import io
import itertools
import json
import random
from dataclasses import replace

import pytest
from PIL import Image

from lsp_agent.log.entries import Note, Reply, Result
from lsp_agent.tools.images import pasted_image
from tests.support.agent import extends, user_settings
from tests.support.service import call, http_error, text_of

ASKS = ["Go on", "/compact", "/btw Why?"]


@pytest.fixture(autouse=True)
def room_for_images(home):
    user_settings(home, contextWindow=1_000_000)


def pictures(project, count, side=4):
    noise = random.Random(1)
    for number in range(count):
        Image.frombytes("RGB", (side, side), noise.randbytes(side * side * 3)).save(project / f"{number}.png")
    return [call("Read", file_path=f"{number}.png") for number in range(count)]


def images_in(request):
    return json.dumps(request).count('"type": "image"')


def picture():
    Image.new("RGB", (4, 4)).save(data := io.BytesIO(), "PNG")
    return pasted_image(base64.b64encode(data.getvalue()).decode(), "A picture").images


async def test_past_100_images_the_oldest_go_at_once_and_the_model_is_told(free_agent, project, service):
    reads = pictures(project, 140)
    service.script(*(reads[at : at + 20] for at in range(0, 140, 20)), "Seen.")
    await free_agent.say("Look")
    assert [images_in(request) for request in service.requests] == [0, 20, 40, 60, 80, 100, 50, 70]
    assert sum(not extends(*pair) for pair in itertools.pairwise(service.requests)) == 1
    results = [
        b for m in service.requests[-1]["messages"] for b in m["content"] if b["type"] == "tool_result"
    ]
    assert ["1 image is left out here" in text_of(b) for b in results] == [True] * 70 + [False] * 70
    assert free_agent.notices("context")[0].startswith("70 images were dropped")


async def test_a_pinned_image_goes_last(free_agent, project, service):
    first, *rest = pictures(project, 104)
    service.script(first, "Seen.", rest[:60], rest[60:], "Seen.")
    await free_agent.say("Look")
    await free_agent.say(f"/pin #{free_agent.item('0.png')}")
    await free_agent.say("More")
    assert images_in(service.requests[-1]) == 50
    assert images_in(service.requests[-1]["messages"][2]) == 1


async def test_large_images_stay_under_the_size_of_a_request(free_agent, project, service):
    reads = pictures(project, 26, side=580)
    service.script(reads[:13], reads[13:], "Seen.")
    await free_agent.say("Look")
    assert [images_in(request) for request in service.requests] == [0, 13, 13]


@pytest.mark.parametrize("ask", ASKS)
async def test_a_stored_conversation_with_too_many_images_goes_on(agent, service, ask):
    await agent.say("Hello")
    agent.session.window.append(
        Note("Many", images=picture() * 101), Reply([{"type": "text", "text": "Ok"}], "")
    )
    await agent.say(ask)
    assert images_in(service.requests[-1]) == 50
    assert "The first 51 images are left out here" in text_of(service.requests[-1])


@pytest.mark.parametrize("ask", ASKS)
@pytest.mark.parametrize("limit", [{"max_images": 3}, {"max_bytes": 120_000}])
async def test_a_server_with_lower_limits_gets_fewer_images(free_agent, project, service, ask, limit):
    service.script(pictures(project, 8, side=100), "Seen.")
    await free_agent.say("Look")
    vars(service).update(limit)
    await free_agent.say(ask)
    assert images_in(service.requests[-1]) == 2
    assert len(service.refused) == 2
    service.refused.clear()


async def test_an_image_that_the_service_cannot_use_goes_and_earlier_ones_stay(free_agent, project, service):
    service.script(*pictures(project, 2), http_error(400, "Could not process image"), "Seen.")
    await free_agent.say("Look")
    assert [images_in(request) for request in service.requests] == [0, 1, 2, 1]


def use(number):
    return {"type": "tool_use", "id": f"t{number}", "name": "Glob", "input": {"pattern": "*"}}


def result(number):
    return Result("kept words", f"t{number}", "Glob", "Glob *")


DAMAGE = {
    "a call without a result": lambda model: [Reply([use(1), use(2)], model), result(1)],
    "a result without a call": lambda model: [result(1)],
    "text before a result": lambda model: [Reply([use(1)], model), Note("Early"), result(1)],
    "an id used twice": lambda model: [Reply([use(1)], model), result(1)] * 2,
    "a blank block": lambda model: [Reply([{"type": "text", "text": " "}, use(1)], model), result(1)],
}


@pytest.mark.parametrize("ask", ASKS)
@pytest.mark.parametrize("damage", DAMAGE)
async def test_steps_that_break_a_rule_are_sent_as_text(agent, service, ask, damage):
    service.script(call("Glob", pattern="*.sound"), "Found.")
    await agent.say("Hello")
    model = agent.session.model
    agent.session.window.append(*DAMAGE[damage](model), Reply([{"type": "text", "text": "Ok"}], model))
    await agent.say(ask)
    assert len(service.refused) == 1
    service.refused.clear()
    assert '<result of="Glob *">\nkept words' in text_of(service.requests[-1])
    assert service.requests[-1]["messages"][1]["content"][-1]["input"] == {"pattern": "*.sound"}


@pytest.mark.parametrize("ask", ASKS)
async def test_a_changed_thought_in_the_last_reply_is_left_out(agent, service, ask):
    await agent.say("Hello")
    agent.session.window.items[-1].entry.blocks[0]["thinking"] = "Changed"
    await agent.say(ask)
    assert "cannot be modified" in service.refused.pop()
    assert "Changed" not in text_of(service.requests[-1]["messages"][1])


@pytest.mark.parametrize(
    ("message", "field", "left"),
    [
        ("This model does not support the effort parameter", "output_config", 0),
        ("adaptive thinking is not supported on this model", '"adaptive"', 0),
        ("A maximum of 4 blocks with cache_control may be provided. Found 5.", "cache_control", 1),
        ("system.0.cache_control: Extra inputs are not permitted", "cache_control", 0),
    ],
)
async def test_what_a_gateway_refuses_is_left_out_from_then_on(agent, service, message, field, left):
    service.script(http_error(400, message))
    for prompt in ("/model high", "Hello", "Again"):
        await agent.say(prompt)
    assert [json.dumps(request).count(field) for request in service.requests[1:]] == [left, left]
    assert "Retrying without" in agent.notices("retry")[0]


async def test_a_refusal_that_no_repair_helps_ends_the_turn(agent, service):
    service.default = http_error(400, "messages.1: `tool_use` ids were found without `tool_result` blocks")
    service.script(call("Glob", pattern="*"))
    assert "ids were found" in await agent.fails("Hello")
    assert len(service.requests) == 3


async def with_frozen_tool(agent, schema):
    await agent.say("Hello")
    window = agent.session.window
    tool = {"name": "mcp__a__b", "description": "B", "input_schema": {"type": "object", **schema}}
    window.append(replace(window.frame, tools=[*window.frame.tools, tool]))
    return len(window.frame.tools) - 1


@pytest.mark.parametrize("ask", ASKS)
async def test_a_schema_of_an_older_draft_is_translated(agent, service, ask):
    number, pair = {"minimum": 0, "exclusiveMinimum": True, "required": True}, {"items": [{"type": "string"}]}
    await with_frozen_tool(agent, {"properties": {"n": number, "items": pair}})
    await agent.say(ask)
    assert service.requests[-1]["tools"][-1]["input_schema"] == {
        "type": "object",
        "properties": {"n": {"exclusiveMinimum": 0}, "items": {"prefixItems": pair["items"], "items": True}},
        "required": ["n"],
    }
    assert "mcp__a__b" in agent.notices("mcp")[0]


async def test_any_other_invalid_schema_moves_into_the_description(agent, service):
    await with_frozen_tool(agent, {"properties": {"n": {"type": "int"}}})
    await agent.say("Go on")
    assert '{"n": {"type": "int"}}' in service.requests[-1]["tools"][-1]["description"]


async def test_a_tool_that_is_refused_even_so_is_left_out(agent, service):
    at = await with_frozen_tool(agent, {"properties": {}})
    service.script(*[http_error(400, f"tools.{at}.custom.input_schema: not to our taste")] * 2)
    await agent.say("Go on")
    assert [len(request["tools"]) for request in service.requests[1:]] == [at + 1, at + 1, at]
    assert "left out" in agent.notices("mcp")[-1]
