"""Checks a call's arguments against its tool's schema."""

from collections.abc import Iterator

from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Tool
from lsp_agent.tools.placeholders import refuse_placeholders


def checked(arguments: Json, tool: Tool) -> Json:
    """The arguments, less nulls for optional ones. Extra ones are ignored."""
    if tool.name.startswith("mcp__") or tool.name == "McpCall":  # A server may well write files.
        for text in _texts(arguments):
            refuse_placeholders(text, outcome=f"{tool.name} did not run.")
    if tool.name.startswith("mcp__"):  # Its server judges them; a foreign schema may refer to the network.
        return arguments
    from jsonschema import Draft202012Validator

    given = {name: value for name, value in arguments.items() if value is not None}
    for error in Draft202012Validator(tool.schema).iter_errors(given):
        where = "".join(f"{part}: " for part in error.absolute_path)
        raise UserError(f"Bad arguments for {tool.name}, which did not run. {where}{error.message[:300]}")
    return given


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
