"""Writes the plugins' protocol types from `lsp_agent/api`. A test fails while they are out of date.

Run it with `.venv/bin/python scripts/generate_types.py`.
"""

import dataclasses
import json
import types
import typing
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from lsp_agent.api import commands, context, events, files, status
from lsp_agent.lsp.messages import EVENT_TYPES, VERSION, field_name

EDITORS = Path(__file__).parents[1] / "editors"
NOTE = "Generated from lsp_agent/api by scripts/generate_types.py. Do not edit."
SENT = (
    status.Status,
    files.Review,
    context.Breakdown,
    context.WindowItem,
    commands.CommandInfo,
    commands.Completion,
    events.Offer,
)
NAMED = {
    status.State: "State",
    status.Level: "Level",
    status.Mode: "Mode",
    events.TurnOutcome: "TurnOutcome",
    events.CallKind: "CallKind",
    events.CallState: "CallState",
}
Fields = dict[str, Any]


def fields_of(kind: Any) -> Fields:
    hints = typing.get_type_hints(kind)
    return {field_name(field.name): hints[field.name] for field in dataclasses.fields(kind)}


def records() -> dict[str, Fields]:
    """Every object that the server sends, by name."""
    found: dict[str, Fields] = {}

    def visit(hints: Iterable[Any]) -> None:
        for hint in hints:
            if isinstance(hint, type) and dataclasses.is_dataclass(hint) and hint.__name__ not in found:
                found[hint.__name__] = fields_of(hint)
                visit(found[hint.__name__].values())
            visit(typing.get_args(hint))

    visit(SENT)
    for kind, name in EVENT_TYPES.items():
        envelope = {"type": Literal[name], "root": str, "conversation": str}
        found[event_name(kind)] = fields = envelope | fields_of(kind)
        visit(fields.values())
    return found


def event_name(kind: type) -> str:
    return f"{kind.__name__}Event"


@dataclasses.dataclass(frozen=True)
class Language:
    prefix: str
    integer: str
    null: str

    def spell(self, hint: Any, by_name: bool = True) -> str:
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if by_name and hint in NAMED:
            return self.prefix + NAMED[hint]
        if origin is Literal:
            return " | ".join(map(json.dumps, arguments))
        if origin in (types.UnionType, typing.Union):
            return " | ".join(map(self.spell, arguments))
        if origin in (list, Sequence):
            return f"{self.spell(arguments[0])}[]"
        if isinstance(hint, type) and dataclasses.is_dataclass(hint):
            return self.prefix + hint.__name__
        plain = {str: "string", Path: "string", bool: "boolean", float: "number", int: self.integer}
        return (plain | {types.NoneType: self.null})[hint]


def typescript() -> str:
    spell = Language("", "number", "null").spell
    parts = [f"// {NOTE}", f"export const PROTOCOL = {VERSION};"]
    parts += [f"export type {name} = {spell(hint, by_name=False)};" for hint, name in NAMED.items()]
    for name, fields in records().items():
        members = "".join(f"  {field}: {spell(hint)};\n" for field, hint in fields.items())
        parts.append(f"export interface {name} {{\n{members}}}")
    parts.append(
        "export type AgentEvent =" + "".join(f"\n  | {event_name(kind)}" for kind in EVENT_TYPES) + ";"
    )
    return "\n\n".join(parts) + "\n"


def lua() -> str:
    spell = Language("lspagent.", "integer", "nil").spell
    parts = [f"---@meta\n-- {NOTE}\n-- A null is nil here."]
    parts += [f"---@alias lspagent.{name} {spell(hint, by_name=False)}" for hint, name in NAMED.items()]
    for name, fields in records().items():
        members = "".join(f"\n---@field {field} {spell(hint)}" for field, hint in fields.items())
        parts.append(f"---@class lspagent.{name}{members}")
    parts.append(
        "---@alias lspagent.Event" + "".join(f"\n---| lspagent.{event_name(kind)}" for kind in EVENT_TYPES)
    )
    return "\n\n".join(parts) + "\n"


def generated() -> dict[Path, str]:
    return {
        EDITORS / "vscode/src/generated.ts": typescript(),
        EDITORS / "neovim/lua/lsp-agent/generated.lua": lua(),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8", newline="\n")
