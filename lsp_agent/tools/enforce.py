"""The Enforce tool: turn one of the user's rules into a check, or ask them to lift one."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Literal

from lsp_agent.checks.check import KINDS
from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.text import one_line
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe

Lift = Literal["waive", "remove"]
_LIFTS: tuple[Lift, ...] = ("waive", "remove")
_STRUCTURED = ("paths", "forbid_code", "examples")


class Enforce(Tool):
    name = "Enforce"
    label = "Make a check:"
    subject = "rule"
    checks_own_arguments = True
    description = describe(__file__)
    asks_user = False  # It may, but PermissionRequest hooks must not run for a call that only makes a check.
    # Types would cost tokens in every request, and `parse_check` explains a wrong one better.
    schema = {
        "type": "object",
        "properties": {key: {} for key in ("rule", "paths", *KINDS, "examples", "source", *_LIFTS, "reason")},
    }

    def __init__(
        self, make: Callable[[Json, str], Awaitable[str]], lift: Callable[[Lift, str, str], Awaitable[str]]
    ) -> None:
        self._make = make
        self._lift = lift

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        fields = {key: _decoded(key, value) for key, value in arguments.items() if value not in ("", False)}
        name, reason = str(fields.pop("name", "")), str(fields.pop("reason", ""))
        work: Callable[[], Awaitable[str]]
        if lifts := [lift for lift in _LIFTS if lift in fields]:
            if len(lifts) > 1 or any(kind in fields for kind in KINDS):
                raise UserError("One call makes a check, waives one or removes one. Make a call for each.")
            [lift] = lifts
            name = name if fields[lift] is True else str(fields[lift])
            title, work = f"Ask to {lift} the check {name}", partial(self._lift, lift, name, reason)
        else:
            title, work = f"{self.label} {fields.get('rule', '')}", partial(self._make, fields, name)

        async def run(_: str | None) -> Outcome:
            return Outcome(await work())

        return Action(one_line(title, 120), Call(self.name), run)


def _decoded(key: str, value: object) -> object:
    """Models often send a list or an object as JSON in a string."""
    if key in _STRUCTURED and isinstance(value, str):
        with suppress(ValueError, RecursionError):
            if (found := json.loads(value)) and isinstance(found, list if key == "paths" else dict):
                return found
    return value
