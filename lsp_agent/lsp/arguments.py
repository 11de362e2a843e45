"""The one object that a command or a request of ours takes, checked as it is read."""

from typing import Any, TypeVar

from lsprotocol import types

from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json

T = TypeVar("T")
KINDS: dict[type, str] = {str: "text", bool: "true or false", list: "a list", dict: "an object"}


class Arguments:
    def __init__(self, value: Any) -> None:
        # Lua has one kind of table, and writes an empty one as a list.
        if value is not None and value != [] and not isinstance(value, dict):
            raise UserError(f"Expected one object as the argument, not {value!r:.80}.")
        self.fields: Json = value or {}

    def get(self, name: str, kind: type[T]) -> T | None:
        value = self.fields.get(name)
        if value is None or value in ([], {}):
            return None
        if not isinstance(value, kind):
            raise UserError(f"`{name}` must be {KINDS[kind]}, not {value!r:.80}.")
        return value

    def text(self, name: str) -> str:
        return self.get(name, str) or ""

    def id(self, name: str) -> str | None:
        value = self.fields.get(name)
        return str(value) if isinstance(value, int) else self.get(name, str)

    def indexes(self, name: str) -> list[int] | None:
        """An empty list is not the same as none."""
        values = self.get(name, list) or []
        if any(type(value) is not int for value in values):
            raise UserError(f"`{name}` must be a list of whole numbers, not {values!r:.80}.")
        return None if self.fields.get(name) is None else values

    def objects(self, name: str) -> list["Arguments"]:
        return [Arguments(item) for item in self.get(name, list) or ()]

    def range(self) -> types.Range | None:
        value = self.get("range", dict)
        return text_range(value) if value else None


def text_range(value: Json) -> types.Range:
    try:
        start, end = sorted(
            types.Position(line=value[name]["line"], character=value[name]["character"])
            for name in ("start", "end")
        )
    except (KeyError, TypeError, ValueError):
        raise UserError(f"`range` must be an LSP range, not {value!r:.120}.") from None
    return types.Range(start=start, end=end)


def range_json(where: types.Range) -> Json:
    start, end = ({"line": place.line, "character": place.character} for place in (where.start, where.end))
    return {"start": start, "end": end}
