"""A request as the service sees it: one run of blocks, with sizes, thinking signatures and a cache."""

import hashlib
import json
from collections import deque
from typing import NamedTuple

from tests.support.scratch import cl100k
from tests.support.service_rules import THINKING, Refusal, blocks_of, check_message

RATIO = 1.55
IMAGE_TOKENS = 1_000
CHANGED = "its text has changed"
LOOK_BACK = 20
LIFETIMES = {"5m": 300, "1h": 3_600}


class Block(NamedTuple):
    digest: int
    """Of everything but the cache mark."""
    size: int
    """In cl100k tokens."""
    ttl: str | None
    raw: dict


def digest(value):
    data = json.dumps(value, sort_keys=True).encode()
    return int.from_bytes(hashlib.blake2b(data, digest_size=7).digest())


def block_text(block):
    match block.get("type"):
        case "text" | "thinking" as kind:
            return block[kind]
        case "tool_use":
            return f"{block['name']} {json.dumps(block['input'], ensure_ascii=False)}"
        case "tool_result":
            return "\n".join(map(block_text, blocks_of(block.get("content", []))))
        case "image" | "document" | "redacted_thinking":
            return ""
    return json.dumps(block, ensure_ascii=False)


def size_of(block):
    inner = blocks_of(block.get("content", [])) if block.get("type") == "tool_result" else [block]
    return 2 + cl100k(block_text(block)) + IMAGE_TOKENS * sum(b.get("type") == "image" for b in inner)


def _block(role, raw):
    plain = {key: value for key, value in raw.items() if key != "cache_control"}
    mark = raw.get("cache_control")
    return Block(digest([role, plain]), size_of(raw), mark.get("ttl", "5m") if mark else None, raw)


class Reader:
    """Turns requests into blocks. A message seen lately is not checked, counted or stored again."""

    def __init__(self):
        self._recent = deque(maxlen=6)

    def read(self, body):
        known = []
        parts = [("tools", body.get("tools", [])), ("system", blocks_of(body.get("system") or []))]
        for index, message in enumerate([{"role": r, "content": c} for r, c in parts] + body["messages"]):
            known.append(self._seen(index, message) or self._analyse(index, message))
        self._recent.appendleft(known)
        body["messages"] = [message for message, _ in known[2:]]
        return Prompt(body, [blocks for _, blocks in known])

    def _seen(self, index, message):
        for earlier in self._recent:
            if index < len(earlier) and earlier[index][0] == message:
                return earlier[index]
        return None

    def _analyse(self, index, message):
        if index >= 2:
            check_message(f"messages.{index - 2}", message)
        return message, [_block(message["role"], raw) for raw in blocks_of(message["content"])]


class Prompt:
    def __init__(self, body, groups):
        self.body = body
        self.blocks = [block for group in groups for block in group]
        self.size = sum(block.size for block in self.blocks)
        self._check_marks()
        replies = [at for at, message in enumerate(body["messages"]) if message["role"] == "assistant"]
        self._last_reply = max(replies, default=None)
        self._past, self._previous, self._thoughts = 0, 0, 0
        for index, group in enumerate(groups):
            self._follow(index - 2, group)

    def sign(self, block):
        """Gives a new thinking block its signature, which covers the request and the thinking before it."""
        signature = f"{self._past}_{self._previous}_{self._thoughts}_{digest(block.get('thinking'))}"
        self._note(signature)
        return {**block, "signature" if block["type"] == "thinking" else "data": signature}

    def _follow(self, index, group):
        past = self._past
        for position, block in enumerate(group):
            if block.raw.get("type") not in THINKING:
                past = hash((past, block.digest))
            elif problem := self._verify(block.raw):
                where = f"messages.{index}.content.{position}"
                if problem == CHANGED and index == self._last_reply:
                    what = "`thinking` or `redacted_thinking` blocks in the latest assistant message"
                    raise Refusal(f"{where}: {what} cannot be modified: {problem}")
                raise Refusal(f"Invalid `signature` in `thinking` block at {where}: {problem}")
        self._past = past

    def _verify(self, raw):
        signature = raw.get("signature") or raw.get("data") or ""
        try:
            past, previous, thoughts, text = map(int, signature.split("_"))
        except ValueError:
            return "it is not one of ours"
        if text != digest(raw.get("thinking")):
            return CHANGED
        if past != self._past:
            return "the system prompt, the tools or an earlier message has changed"
        if self._thoughts > thoughts:
            return "a thinking block that was left out has come back"
        if self._thoughts and previous != self._previous:
            return "a thinking block in the middle was left out"
        self._note(signature)
        return None

    def _note(self, signature):
        self._previous = int.from_bytes(hashlib.blake2b(signature.encode(), digest_size=7).digest())
        self._thoughts += 1

    def _check_marks(self):
        marks = [block.ttl for block in self.blocks if block.ttl]
        if len(marks) > 4:
            raise Refusal(f"A maximum of 4 blocks with cache_control may be provided. Found {len(marks)}.")
        if not set(marks) <= set(LIFETIMES):
            raise Refusal("cache_control.ttl: Input should be '5m' or '1h'")
        if marks != sorted(marks):
            raise Refusal("a ttl='1h' cache_control block must not come after a ttl='5m' one")


class Cache:
    """Prefixes are written at marks, found up to 20 blocks back from a mark, and renewed by a read."""

    def __init__(self):
        self._entries = {}

    def usage(self, prompt, now, ratio):
        body = prompt.body
        key = digest([body["model"], body.get("output_config", {}).get("effort"), body.get("tool_choice")])
        keys, sizes, marks = [key], [0], []
        for block in prompt.blocks:
            keys.append(hash((keys[-1], block.digest)))
            sizes.append(sizes[-1] + block.size)
            if block.ttl:
                marks.append((len(keys) - 1, block.ttl))

        def tokens(end):
            return round(sizes[end] * ratio)

        read = max((self._look_back(keys, end, now) for end, _ in marks), default=0)
        written, done = dict.fromkeys(LIFETIMES, 0), read
        for end, ttl in marks:
            self._entries[keys[end]] = (now, LIFETIMES[ttl])
            if end > done:
                written[ttl] += tokens(end) - tokens(done)
                done = end
        return {
            "input_tokens": tokens(-1) - tokens(done),
            "cache_read_input_tokens": tokens(read),
            "cache_creation_input_tokens": sum(written.values()),
            "cache_creation": {f"ephemeral_{ttl}_input_tokens": count for ttl, count in written.items()},
        }

    def _look_back(self, keys, mark, now):
        for end in range(mark, max(mark - LOOK_BACK, 0), -1):
            used, lifetime = self._entries.get(keys[end], (0, 0))
            if now < used + lifetime:
                self._entries[keys[end]] = (now, lifetime)
                return end
        return 0
