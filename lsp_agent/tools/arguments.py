"""Normalizes and checks a call's arguments. Hooks, rules and the tool all get the result."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Tool
from lsp_agent.tools.facts import failure
from lsp_agent.tools.placeholders import refuse_placeholders

_COMMON_ALIASES = {
    "file_path": ("path", "file", "filename"),
    "path": ("file_path", "directory", "dir", "folder"),
}
_REMARKS = ("description", "explanation", "reason")  # Models add these to any call.
_NUMBER = re.compile(r"[-+]?[0-9]{1,18}(\.[0-9]{1,18})?")


def checked(arguments: Json, tool: Tool) -> Json:
    """The arguments under their proper names and types, less nulls. Unknown ones are refused."""
    if tool.takes_raw_arguments:
        return arguments
    if not tool.name.startswith(
        "mcp__"
    ):  # Its server judges them; a foreign schema may refer to the network.
        arguments = tool.normalized(_validated(_renamed(arguments, tool), tool))
    if tool.name.startswith("mcp__") or tool.name == "McpCall":  # A server may well write files.
        for text in _texts(arguments):
            refuse_placeholders(text, outcome=f"{tool.name} did not run.")
    return arguments


def updated_by_hook(arguments: Json, update: Json, tool: Tool) -> Json:
    if not tool.name.startswith("mcp__") and tool.name != "McpCall":
        pairs = [(_proper_name(written, tool), value) for written, value in update.items()]
        # Of two spellings, the one that the hook changed counts.
        update = dict(pairs) | {name: value for name, value in pairs if value != arguments.get(name)}
    return checked(tool.with_hook_input(arguments, update), tool)


def _validated(arguments: Json, tool: Tool) -> Json:
    from jsonschema import Draft202012Validator

    properties = _properties(tool)
    unknown = [name for name in arguments if name not in (*properties, *tool.harmless, *_REMARKS)]
    if unknown and not tool.checks_own_arguments:
        raise _refusal(tool, f"It has no argument {', '.join(unknown)[:200]}.")
    schema = tool.schema | {"properties": properties}
    typed: Json = _typed(arguments, schema)
    for error in Draft202012Validator(schema).iter_errors(typed):
        where = "".join(f"{part}: " for part in error.absolute_path)
        fault = f"only {json.dumps(error.validator_value)} is supported" if error.validator == "const" else ""
        raise _refusal(tool, f"{where}{fault or error.message[:300]}.")
    return typed


def _properties(tool: Tool) -> Json:
    listed = tool.schema.get("properties", {})
    return {name: listed.get(name, {}) | tool.unlisted.get(name, {}) for name in (*listed, *tool.unlisted)}


def _refusal(tool: Tool, fault: str) -> UserError:
    names = ", ".join(name for name, schema in _properties(tool).items() if "const" not in schema)
    message = f"Bad arguments for {tool.name}, which did not run. {fault} It accepts: {names}."
    return failure(message, "invalid arguments")


def _renamed(arguments: Json, tool: Tool) -> Json:
    properties = _properties(tool)
    renamed: Json = {}
    for written, value in arguments.items():
        name = _proper_name(written, tool)
        if value is None:
            continue
        value = _typed(value, properties.get(name, {}))
        if renamed.setdefault(name, value) != value:
            raise _refusal(tool, f"{name} is given twice, under two names and with different values.")
    return renamed


def _proper_name(written: str, tool: Tool) -> str:
    properties = _properties(tool)
    if written in properties:
        return written
    aliases = (*_COMMON_ALIASES.items(), *tool.aliases.items())
    names = {_spelling(alias): name for name, some in aliases if name in properties for alias in some}
    names |= {_spelling(name): name for name in (*tool.harmless, *properties)}
    return names.get(_spelling(written), written)


def _spelling(name: str) -> str:
    """`filePath` is `file_path`, and `A` is `-A`. But `-c` is not `-C`."""
    letters = re.sub(r"[-_ ]", "", name)
    return letters.lower() if len(letters) > 1 else letters


def _typed(value: Any, schema: Json) -> Any:
    """The value in the schema's type, if it is only written as another."""
    kind = schema.get("type")
    if isinstance(value, str):
        value = _parsed(value, schema)
    if kind == "string" and type(value) is int:
        return str(value)
    if kind == "integer" and isinstance(value, float) and value.is_integer():
        return int(value)
    if kind == "boolean" and value in (0, 1):
        return bool(value)
    if kind == "array" and isinstance(value, list):
        return [_typed(item, schema.get("items", {})) for item in value]
    if isinstance(value, dict) and (properties := schema.get("properties")):
        return {name: _typed(inner, properties.get(name, {})) for name, inner in value.items()}
    return value


def _parsed(text: str, schema: Json) -> Any:
    kind, word = schema.get("type"), text.strip().lower()
    if kind == "boolean":
        return {"true": True, "false": False}.get(word, text)
    if kind in ("integer", "number") and (number := _NUMBER.fullmatch(word)):
        return float(word) if number[1] else int(word)
    if kind in ("array", "object"):
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(text), list | dict):
                return value
        return [text] if kind == "array" else text
    return next((each for each in schema.get("enum", ()) if _spelling(str(each)) == _spelling(word)), text)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
