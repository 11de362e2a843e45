"""JSON objects, and how their keys are spelled."""

from functools import cache
from typing import Any

Json = dict[str, Any]


@cache
def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)
