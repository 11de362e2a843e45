"""JSON as people write it, with comments and trailing commas: read it, find a key, change one value."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from lsp_agent.system.json import Json

Keys = Sequence[str | int]

MAX_DEPTH = 100

# The closing quote is optional so that an open string is passed once, not once for each quote in it.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z))")
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])")
_SEPARATORS = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


def without_comments(text: str) -> str:
    """The text with comments and trailing commas blanked. Every offset stays as it was."""

    def blank(match: re.Match[str]) -> str:
        return re.sub(r"[^\n]", " ", match[1]) if match[1] else match[0]

    return _TRAILING_COMMA.sub(blank, _COMMENT.sub(blank, text))


def parse(text: str) -> Json:
    """Raises `json.JSONDecodeError`. A file with nothing in it is an empty object."""
    try:
        try:
            value = json.loads(text, object_pairs_hook=_merge_repeated)
        except json.JSONDecodeError:
            value = json.loads(without_comments(text).rstrip() or "{}", object_pairs_hook=_merge_repeated)
    except json.JSONDecodeError:
        raise
    except (RecursionError, ValueError) as error:
        raise json.JSONDecodeError("A value is too deep or too long", text, 0) from error
    if not isinstance(value, dict):
        raise json.JSONDecodeError("Expecting an object, in { }", text, 0)
    if too_deep(value):
        raise json.JSONDecodeError(f"Nested more than {MAX_DEPTH} deep", text, 0)
    return value


def too_deep(value: Json | list[Any]) -> bool:
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        level = [item for held in level for item in (held.values() if isinstance(held, dict) else held)]
        level = [item for item in level if isinstance(item, dict | list)]
    return bool(level)


def _merge_repeated(pairs: Iterable[tuple[str, Any]], into: Json | None = None) -> Json:
    """A second `deny` in one object must not erase the first."""
    merged = {} if into is None else into
    for key, value in pairs:
        earlier = merged.get(key)
        if isinstance(earlier, list):
            earlier.extend(value if isinstance(value, list) else [value])
        elif isinstance(value, list) and earlier is not None:
            merged[key] = [earlier, *value]
        elif isinstance(earlier, dict) and isinstance(value, dict):
            _merge_repeated(value.items(), earlier)
        else:
            merged[key] = value
    return merged


def line_of(plain: str, keys: Keys) -> int:
    """The line of the value at `keys`, or of the nearest one above it, in a text without comments."""
    try:
        start, _, _ = _find(plain, keys)
    except (ValueError, IndexError, RecursionError):
        return 1
    return plain.count("\n", 0, start) + 1


def with_value(text: str, keys: Sequence[str], value: Any, *, append: bool = False) -> str:
    """Set the value at `keys`, or append to the list there. The rest of the text, which must parse, stays."""
    plain = without_comments(text)
    if not plain.strip():
        return with_value((text.rstrip() + "\n{}\n").lstrip(), keys, value, append=append)
    start, end, depth = _find(plain, keys)
    newline = "\r\n" if "\r\n" in text else "\n"

    def dump(item: Any, level: int) -> str:
        return json.dumps(item, indent=2, ensure_ascii=False).replace("\n", newline + "  " * level)

    found = depth == len(keys)
    if append and found and plain[start] == "[":
        member = dump(value, depth + 1)
    else:
        if append:
            kept = json.loads(plain[start:end]) if found else None
            value = [value] if kept is None else [kept, value]
        for key in reversed(keys[depth + 1 :]):
            value = {key: value}
        if found or plain[start] != "{":
            return text[:start] + dump(value if found else {keys[depth]: value}, depth) + text[end:]
        member = f"{dump(keys[depth], 0)}: {dump(value, depth + 1)}"
    last = len(plain[: end - 1].rstrip())
    indent = newline + "  " * depth
    if last == start + 1:
        return f"{text[:last]}{indent}  {member}{text[last : end - 1].rstrip()}{indent}{text[end - 1 :]}"
    return f"{text[:last]},{indent}  {member}{text[last:]}"


def _find(plain: str, keys: Keys) -> tuple[int, int, int]:
    """The span of the deepest value along `keys`, and how many of the keys led to it."""
    start, end = len(plain) - len(plain.lstrip()), len(plain.rstrip())
    for depth, key in enumerate(keys):
        found = ((first, last) for name, first, last in _members(plain, start) if name == key)
        spans = list(islice(found, 1 if isinstance(key, int) else None))
        if not spans:
            return start, end, depth
        start, end = spans[-1]
    return start, end, len(keys)


def _members(plain: str, start: int) -> Iterator[tuple[str | int, int, int]]:
    def skip(position: int) -> int:
        match = _SEPARATORS.match(plain, position)
        return match.end() if match else position

    if plain[start] not in "[{":
        return
    position, index = skip(start + 1), 0
    while plain[position] not in "]}":
        name: str | int = index
        if plain[start] == "{":
            name, position = _DECODER.raw_decode(plain, position)
            position = skip(position)
        _, end = _DECODER.raw_decode(plain, position)
        yield name, position, end
        position, index = skip(end), index + 1
