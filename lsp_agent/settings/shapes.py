"""An entry of a settings file, and the checks on a value's shape that every key shares."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lsp_agent.settings import jsonc
from lsp_agent.settings.layers import Layer
from lsp_agent.system.json import Json

_UNUSABLE = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")  # No path or variable can hold these.


@dataclass(frozen=True)
class Entry:
    key: str
    value: Any
    wish: str  # What a project that sets this asks for. It holds the whole value, so a change asks again.


def is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip()) and not _UNUSABLE.search(value)


def is_positive(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < 1e15 and math.isfinite(value)


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def list_wish(key: str, value: str) -> str:
    return f"Add {dump(value)} to {key}"


def section(layer: Layer, key: str) -> Json:
    value = layer.data.get(key) or {}
    if isinstance(value, dict):
        return value
    layer.report([key], f'"{key}" must be an object, in {{ }}. It is ignored.')
    return {}


def items(value: Any, keys: jsonc.Keys) -> Iterator[tuple[jsonc.Keys, Any]]:
    """A list's items with their places. One value alone counts as a list of one."""
    if isinstance(value, list):
        yield from (([*keys, index], item) for index, item in enumerate(value))
    elif value is not None:
        yield keys, value
