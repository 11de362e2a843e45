"""Changes to a window that the service would refuse, or has refused. The log keeps the originals."""

from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import pairwise

from lsp_agent.context.clearing import step_starts
from lsp_agent.context.items import Item
from lsp_agent.log.entries import Note, Reply, Result
from lsp_agent.model.types import BadHistory, BadImage, ModelError, StaleThinking, TooLarge
from lsp_agent.system.json import Json

MOST_IMAGES = 100
MOST_IMAGE_BYTES = 26_000_000  # In base64. A request may have 32 MB, and its text takes some.


def within_limits(items: Sequence[Item], pinned: Container[int]) -> list[Item] | None:
    """Without the oldest images, or None if all fit. Half go at once: each rewrite loses the cache."""
    sizes = _image_sizes(items)
    if len(sizes) <= MOST_IMAGES and sum(sizes) <= MOST_IMAGE_BYTES:
        return None
    unseen = _image_sizes(items[_first_unseen(items) :])
    count = min(MOST_IMAGES, max(MOST_IMAGES // 2, len(unseen)))
    size = min(MOST_IMAGE_BYTES, max(MOST_IMAGE_BYTES // 2, sum(unseen)))
    return _with_fewer_images(items, pinned, count, size)


def repaired(items: Sequence[Item], pinned: Container[int], refusal: ModelError) -> list[Item] | None:
    """Without what the service refused, or None if nothing is left to try."""
    match refusal:
        case TooLarge() if sizes := _image_sizes(items):  # This server's limit is lower than the usual one.
            return _with_fewer_images(items, pinned, len(sizes) // 2, sum(sizes) // 2)
        case BadImage() if _image_sizes(items):
            at = _first_unseen(items)
            at = at if _image_sizes(items[at:]) else 0  # It has accepted the earlier ones before.
            return _without_thinking([*items[:at], *_with_fewer_images(items[at:], pinned, 0, 0)])
        case StaleThinking() if any("thinking" in block["type"] for item in items for block in item.blocks):
            return _without_thinking(items)
        case BadHistory():
            return _with_steps_as_text(items)
    return None


def _image_sizes(items: Sequence[Item]) -> list[int]:
    return [_size(image) for item in items for image in item.images]


def _size(image: Json) -> int:
    return len(image["source"]["data"])


def _first_unseen(items: Sequence[Item]) -> int:
    return max(step_starts(items), default=-1) + 1


def _without_thinking(items: Sequence[Item]) -> list[Item]:
    return [replace(item, thinks=False) for item in items]


def _with_fewer_images(items: Sequence[Item], pinned: Container[int], count: int, size: int) -> list[Item]:
    """The oldest go first, and pinned ones last."""
    left, sizes = _without_thinking(items), _image_sizes(items)
    count, size = len(sizes) - count, sum(sizes) - size
    for at, item in sorted(enumerate(left), key=lambda pair: pair[1].id in pinned or bool(pair[1].key)):
        for image in item.images:
            if count > 0 or size > 0:
                left[at] = replace(left[at], lost_images=left[at].lost_images + 1)
                count, size = count - 1, size - _size(image)
    return left


def _with_steps_as_text(items: Sequence[Item]) -> list[Item] | None:
    """Text has no rules on pairs and ids. Only the steps that break a rule become text, or else all."""
    if items and isinstance(items[-1].entry, Reply):
        return [*_without_thinking(items), Item(0, Note("Go on."))]
    steps = [items[start:end] for start, end in pairwise([0, *step_starts(items), len(items)])]
    seen: set[str] = set()
    broken = [step for step in steps if not _is_valid(step, seen)] or steps
    chosen = {
        id(item)
        for step in broken
        for item in step
        if isinstance(item.entry, Reply | Result) and not item.as_text
    }
    if not chosen:
        return None
    return [replace(item, thinks=False, as_text=item.as_text or id(item) in chosen) for item in items]


def _is_valid(step: Sequence[Item], seen: set[str]) -> bool:
    own = [block for item in step if item.role == "assistant" for block in item.blocks]
    answers = [block for item in step if item.role == "user" for block in item.blocks]
    calls = [block["id"] for block in own if block["type"] == "tool_use"]
    results = [block.get("tool_use_id", "") for block in answers]
    are_new = len(set(calls) - seen) == len(calls)
    seen.update(calls)
    are_paired = sorted(results[: len(calls)]) == sorted(calls) and not any(results[len(calls) :])
    return are_new and are_paired and all(block.get("text", "-").strip() for block in own)
