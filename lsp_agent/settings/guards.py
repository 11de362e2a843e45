"""A key that restricts something is honoured, or what it guards does not run. Either way the user is told."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from difflib import get_close_matches

from lsp_agent.settings import jsonc
from lsp_agent.settings.keys import HARMLESS, RESTRICTIONS, SIGN_IN_COMMANDS, restricts, value_at
from lsp_agent.settings.layers import EFFECTS, Layer
from lsp_agent.settings.shapes import Entry, dump
from lsp_agent.settings.values import Block, Blocked

MAX_UNKNOWN_KEYS = 200  # Each is compared with every known key.
EVERY_TOOL_ASKS = "Until you fix it, every tool asks first."
_HOLDS_GUARDS = ("permissions", "permissions.deny", "permissions.ask", "hooks")
_SOUNDS_STRICT = re.compile(r"permissions\.(deny|denied|ask|block|disallow|forbid|restrict)", re.IGNORECASE)
_SIGN_IN = "requires a sign-in method that lsp-agent does not support"
_MORE_POLICY = "loads policy from a source that lsp-agent does not read"
_NOT_BUILT: dict[str, tuple[Blocked, str]] = {
    "forceLoginMethod": ("anthropic", _SIGN_IN),
    "forceLoginOrgUUID": ("anthropic", _SIGN_IN),
    "forceLoginGatewayUrl": ("remote", _SIGN_IN),
    "inferenceIdpOidc": ("remote", _SIGN_IN),
    "policyHelper": ("model", _MORE_POLICY),
    "forceRemoteSettingsRefresh": ("model", _MORE_POLICY),
    "wslInheritsWindowsSettings": ("model", _MORE_POLICY),
}
OTHER_KEYS = (*_NOT_BUILT, *SIGN_IN_COMMANDS, "cleanupPeriodDays")


def malformed(layer: Layer, key: str, expected: str, place: jsonc.Keys = ()) -> Iterator[Entry]:
    """Reports a value that cannot be used, and gives what stands in for it."""
    fault = f'"{key}" cannot be read.' if layer.broken else f'"{key}" must be {expected}.'
    return _stand_in(layer, key, place or key.split("."), fault)


def _stand_in(layer: Layer, key: str, place: jsonc.Keys, fault: str) -> Iterator[Entry]:
    restriction = RESTRICTIONS.get(key)
    if not restriction or (restriction.managed_only and layer.scope != "managed"):
        layer.report(place, f"{fault} It is ignored.")
        return
    if restriction.blocks:
        layer.block(restriction.blocks, place, fault)
    else:
        layer.report(place, f"{fault} Until you fix it, {key} uses its strictest value.")
    if restriction.strict is not None:
        yield Entry(key, restriction.strict, f"Set {key} to {dump(restriction.strict)}")


def unknown_keys(layer: Layer, honoured: Collection[str]) -> Iterator[Entry]:
    """Reports each key that is neither honoured nor harmless. A misspelt restriction still restricts."""
    known = {key.lower(): key for key in (*honoured, *RESTRICTIONS, *OTHER_KEYS, *HARMLESS)}
    inner = layer.data.get("permissions")
    places = [[key] for key in layer.data]
    places += [["permissions", key] for key in inner] if isinstance(inner, dict) else []
    unknown = [
        place
        for place in places
        if known.get((key := ".".join(place)).lower()) != key
        and place[-1][:1].isalpha()  # `$schema`, `_note` and `//` are remarks.
        and not (len(place) == 2 and place[1] in HARMLESS)
    ]
    if len(unknown) > MAX_UNKNOWN_KEYS:
        layer.rules_lost = True
        layer.report([], f"This file has over {MAX_UNKNOWN_KEYS} unknown keys. {EVERY_TOOL_ASKS}")
    for place in unknown[:MAX_UNKNOWN_KEYS]:
        key = ".".join(place)
        spelling = re.sub(r"[\s_-]", "", key.lower())[:100]
        moved = known.get(f"permissions.{place[-1].lower()}") or known.get(place[-1].lower())
        close = get_close_matches(spelling, known, 1, 0.9 if len(spelling) > 6 else 0.8)
        meant = moved or (known[close[0]] if close else "")
        fault = f"{dump(key[:80])} is not a setting that lsp-agent knows."
        fault += f' Did you mean "{meant}"?' if meant else ""
        value = (inner if len(place) == 2 else layer.data)[place[-1]]  # type: ignore[index]
        if value and (meant in _HOLDS_GUARDS or (not meant and _SOUNDS_STRICT.match(key))):
            layer.rules_lost = True
            layer.report(place, f"{fault} {EVERY_TOOL_ASKS}")
        elif meant in RESTRICTIONS and restricts(meant, value):
            yield from _stand_in(layer, meant, place, fault)
        elif meant == "env" and value and not layer.from_project:
            layer.block("remote", place, fault)
        else:
            layer.report(place, f"{fault} It is ignored.", valid=True)


def report_unsupported(layer: Layer) -> None:
    """For the keys that Claude Code acts on in this layer, and we cannot."""
    data = layer.data
    for key, remedy in SIGN_IN_COMMANDS.items():
        if data.get(key):
            layer.report([key], f'"{key}" is never run. {remedy}', valid=True)
    if layer.scope != "managed":
        for key, restriction in RESTRICTIONS.items():
            if restriction.managed_only and key not in _NOT_BUILT and restricts(key, value_at(data, key)):
                layer.report([key], f'"{key}" applies only in managed settings. It is ignored.', valid=True)
        return
    if "cleanupPeriodDays" in data:
        message = (
            '"cleanupPeriodDays" does not apply: lsp-agent keeps its conversations until you delete them.'
        )
        layer.report(["cleanupPeriodDays"], message, valid=True)
    for key, (what, reason) in _NOT_BUILT.items():
        if data.get(key) in (None, False, "") or (
            key.startswith("wsl") and "WSL_DISTRO_NAME" not in os.environ
        ):
            continue
        what = "remote" if data[key] == "gateway" else what
        message = f'"{key}" {reason}, so {EFFECTS[what]}. Ask your administrator.'
        layer.blocks.append(Block(what, str(layer.problem([key], message))))


def guard_broken(layer: Layer, known_before: bool) -> None:
    """For what a file that does not parse may hold, beyond the values that could be salvaged."""
    if not layer.origin.text and not known_before:
        layer.block("servers", [], "This file may restrict MCP servers.")
        if not layer.from_project:
            layer.block("model", [], "This file may set where model requests go, or restrict them.")
    if layer.rules_lost:
        note = " Its deny rules cannot all be read, so every tool asks first."
        layer.problems[0] = replace(layer.problems[0], message=layer.problems[0].message + note)
