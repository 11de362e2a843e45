"""What the Messages API answers with a 400, apart from signatures, cache marks and overflow."""

import base64
import functools
import json
import re

from jsonschema import Draft202012Validator

from tests.support import service_search

THINKING = ("thinking", "redacted_thinking")
FIELDS = {
    *("model", "messages", "max_tokens", "system", "tools", "tool_choice", "stream", "metadata"),
    *("thinking", "output_config", "temperature", "top_p", "top_k", "stop_sequences"),
}
TOOL_FIELDS = {"name", "description", "input_schema", "cache_control", "eager_input_streaming", "strict"}
# Each kind of block: who may send it, the keys that it needs, and those that it may have.
BLOCKS = {
    "text": (("user", "assistant"), {"text"}, {"cache_control", "citations"}),
    "image": (("user",), {"source"}, {"cache_control"}),
    "tool_use": (("assistant",), {"id", "name", "input"}, {"cache_control"}),
    "tool_result": (("user",), {"tool_use_id"}, {"content", "is_error", "cache_control"}),
    "thinking": (("assistant",), {"thinking", "signature"}, set()),
    "redacted_thinking": (("assistant",), {"data"}, set()),
    **service_search.BLOCKS,
}
IMAGES = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8", "image/gif": b"GIF8", "image/webp": b"RIFF"}
NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
SURROGATE = re.compile("[\ud800-\udfff]")


class Refusal(Exception):
    """The request gets a 400 with this message."""


def require(condition, message):
    if not condition:
        raise Refusal(message)


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def version(model):
    """(5, 6) for claude-opus-5-6, and (0, 0) for what is not a Claude model."""
    found = re.search(r"claude-[a-z]+-(\d+)(?:-(\d)(?!\d))?", model)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def always_thinks(model):
    return version(model) >= (5, 6)


def check_request(body, max_output):
    require(isinstance(body, dict), "The body must be a JSON object")
    require(not (extra := set(body) - FIELDS), f"{extra}: Extra inputs are not permitted")
    require(isinstance(body.get("model"), str) and body["model"], "model: Field required")
    require(isinstance(body.get("messages"), list) and body["messages"], "messages: at least one is required")
    limit = body.get("max_tokens")
    require(isinstance(limit, int) and limit > 0, "max_tokens: must be a positive integer")
    require(
        limit <= max_output,
        f"max_tokens: {limit} > {max_output}, which is the maximum allowed number of output tokens",
    )
    require(body.get("stream") is True, "stream: Streaming is required for long requests")
    for index, block in enumerate(blocks_of(body.get("system") or [])):
        require(block.get("type") == "text", f"system.{index}: only text is allowed")
        _check_block(f"system.{index}", "user", block)
    _check_options(body)
    _check_tools(body.get("tools", []))


def _check_options(body):
    mode = body.get("thinking", {}).get("type")
    effort = body.get("output_config", {}).get("effort")
    require(effort in (None, "low", "medium", "high", "xhigh", "max"), "output_config.effort: unknown level")
    if version(body["model"]) <= (4, 5):
        require(mode != "adaptive", "adaptive thinking is not supported on this model")
        require(effort is None, "This model does not support the effort parameter")
        return
    for name in ("temperature", "top_p", "top_k"):
        require(name not in body, f"`{name}` is not supported on this model")
    require(mode in (None, "adaptive"), f"thinking.type.{mode} is not supported on this model")
    require("budget_tokens" not in body.get("thinking", {}), "thinking.budget_tokens is not supported")
    forced = body.get("tool_choice", {}).get("type") in ("any", "tool")
    require(not forced, "tool_choice: a forced choice is not supported on this model")


def _check_tools(tools):
    for index, tool in enumerate(tools):
        where, schema = f"tools.{index}", tool.get("input_schema")
        if tool.get("type") == "web_search_20250305":
            require(not (fault := service_search.search_tool_fault(tool)), f"{where}: {fault}")
            continue
        extra = set(tool) - TOOL_FIELDS
        require(not extra, f"{where}.{extra}: Extra inputs are not permitted")
        require(NAME.fullmatch(tool.get("name", "")), f"{where}.name: should match '^{NAME.pattern}$'")
        require(isinstance(tool.get("description", ""), str), f"{where}.description: should be a string")
        require(isinstance(schema, dict), f"{where}.input_schema: Field required")
        require(schema.get("type") == "object", f"{where}.input_schema.type: Input should be 'object'")
        require(
            _is_valid_schema(json.dumps(schema)),
            f"{where}.custom.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12",
        )
        combined = {"oneOf", "anyOf", "allOf"} & set(schema)
        require(not combined, f"{where}.input_schema: does not support {combined} at the top level")
        for key in schema.get("properties", {}):
            require(re.fullmatch(r"[\w.-]{1,64}", key, re.ASCII), f"{where}: bad property key {key!r}")
    require(len({tool["name"] for tool in tools}) == len(tools), "tools: Tool names must be unique")


@functools.cache
def _is_valid_schema(text):
    return Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(json.loads(text))


def check_images(messages, most):
    blocks = [block for message in messages for block in blocks_of(message["content"])]
    blocks += [
        inner for b in blocks if b["type"] == "tool_result" for inner in blocks_of(b.get("content", []))
    ]
    count = sum(block["type"] == "image" for block in blocks)
    require(count <= most, f"Too much media: 0 document pages + {count} images > {most}")


def check_message(where, message):
    require(set(message) == {"role", "content"}, f"{where}: needs a role and content, and nothing else")
    require(message["role"] in ("user", "assistant"), f"{where}.role: should be 'user' or 'assistant'")
    require(message["content"], f"{where}: all messages must have non-empty content")
    blocks = blocks_of(message["content"])
    for index, block in enumerate(blocks):
        _check_block(f"{where}.content.{index}", message["role"], block)
    require(blocks[-1]["type"] not in THINKING, f"{where}: the final block cannot be `thinking`")


def _check_block(where, role, block):
    kind = block.get("type")
    require(kind in BLOCKS, f"{where}: unknown block type {kind!r}")
    roles, needed, optional = BLOCKS[kind]
    require(role in roles, f"{where}: `{kind}` blocks cannot be in a message from the {role}")
    require(not (missing := needed - set(block)), f"{where}.{missing}: Field required")
    extra = set(block) - needed - optional - {"type"}
    require(not extra, f"{where}.{extra}: Extra inputs are not permitted")
    if kind == "text":
        require(block["text"].strip(), f"{where}: text content blocks must contain non-whitespace text")
        require(not SURROGATE.search(block["text"]), f"{where}: invalid JSON: a lone surrogate in a string")
    elif kind == "tool_use":
        require(NAME.fullmatch(block["id"]), f"{where}.id: should match '^{NAME.pattern}$'")
        require(isinstance(block["input"], dict), f"{where}.input: Input should be a valid dictionary")
    elif kind == "tool_result":
        content = block.get("content")
        require(content or not block.get("is_error"), f"{where}: content cannot be empty if `is_error`")
        for index, inner in enumerate(content if isinstance(content, list) else []):
            require(inner.get("type") in ("text", "image"), f"{where}.content.{index}: not text or an image")
            _check_block(f"{where}.content.{index}", role, inner)
    elif kind == "image":
        source = block["source"]
        require(len(source["data"]) <= 5 * 2**20, f"{where}: image exceeds 5 MB maximum")
        start = IMAGES.get(source["media_type"])
        require(start and base64.b64decode(source["data"][:8]).startswith(start), f"{where}: bad media type")


def check_turns(messages):
    """Each call has one result, first in the next turn. Neighbours of one role count as one turn."""
    require(messages[0]["role"] == "user", "messages.0: the first message must be from the user")
    may_end = messages[-1]["role"] == "user" or service_search.is_paused(messages[-1])
    require(may_end, "The conversation must end with a user message")
    seen, waiting, previous = set(), set(), "user"
    for index, message in enumerate(messages):
        for block in blocks_of(message["content"]):
            if block["type"] == "tool_result":
                if (answered := block["tool_use_id"]) not in waiting:
                    raise Refusal(f"messages.{index}: unexpected `tool_use_id` in `tool_result`: {answered}")
                waiting.remove(answered)
            elif waiting and "user" in (message["role"], previous):
                _unanswered(index, waiting)
            elif block["type"] == "tool_use":
                require(block["id"] not in seen, "messages: `tool_use` ids must be unique")
                seen.add(block["id"])
                waiting.add(block["id"])
            previous = message["role"]
    if waiting:
        _unanswered(len(messages) - 1, waiting)


def _unanswered(index, ids):
    raise Refusal(
        f"messages.{index}: `tool_use` ids were found without `tool_result` blocks immediately after: "
        + ", ".join(sorted(ids))
    )
