"""Reads Claude Code's `sandbox` key into entries. A restriction that cannot be read makes commands ask."""

import os
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from lsp_agent.settings import jsonc
from lsp_agent.settings.guards import MAX_UNKNOWN_KEYS, malformed
from lsp_agent.settings.layers import Layer
from lsp_agent.settings.shapes import Entry, dump, is_text, items, list_wish

UNREADABLE = "sandbox.unreadable"
# Each with its strictest value.
_SWITCHES = {
    "sandbox.enabled": True,
    "sandbox.failIfUnavailable": True,
    "sandbox.autoAllowBashIfSandboxed": False,
    "sandbox.allowUnsandboxedCommands": False,
    "sandbox.enableWeakerNestedSandbox": False,
    "sandbox.filesystem.allowManagedReadPathsOnly": True,
    "sandbox.network.strictAllowlist": True,
    "sandbox.network.allowManagedDomainsOnly": True,
    "sandbox.network.allowAllUnixSockets": False,
    "sandbox.network.allowLocalBinding": False,
}
_ALLOWED_PATHS = (
    "sandbox.filesystem.allow",
    "sandbox.filesystem.allowRead",
    "sandbox.filesystem.allowWrite",
    "sandbox.network.allowUnixSockets",
)
_DENIED_PATHS = (
    *("sandbox.filesystem.ask", "sandbox.filesystem.deny"),
    *("sandbox.filesystem.denyRead", "sandbox.filesystem.denyWrite", "sandbox.credentials.files"),
)
_ALLOWED_HOSTS = ("sandbox.network.allow", "sandbox.network.allowedDomains")
_DENIED_HOSTS = ("sandbox.network.ask", "sandbox.network.deny", "sandbox.network.deniedDomains")
_VARIABLES = "sandbox.credentials.envVars"
_EXCLUDED = "sandbox.excludedCommands"
_COVERS = "sandbox.network.covers"
_PORTS = ("sandbox.network.httpProxyPort", "sandbox.network.socksProxyPort")
_SECTIONS = ("sandbox.filesystem", "sandbox.network", "sandbox.credentials")
_DENYING = (*_DENIED_PATHS, *_DENIED_HOSTS, _VARIABLES)
_ALLOWING = (*_ALLOWED_PATHS, *_ALLOWED_HOSTS, _EXCLUDED)
# These are about Claude Code's own helpers and reports, or serve only masked credentials, which we hide.
_SILENT = (
    *("sandbox.bwrapPath", "sandbox.socatPath", "sandbox.ripgrep", "sandbox.ignoreViolations"),
    *(
        "sandbox.credentials.allowPlaintextInject",
        "sandbox.credentials.awsPairs",
        "sandbox.credentials.sigv4",
    ),
)
_NOT_LOOSENED = (
    *(
        "sandbox.allowAppleEvents",
        "sandbox.allowNestedUserNamespaces",
        "sandbox.enableWeakerNetworkIsolation",
    ),
    *("sandbox.filesystem.disabled", "sandbox.network.allowMachLookup", "sandbox.network.tlsTerminate"),
    "sandbox.enabledPlatforms",
)
_KNOWN = (*_SWITCHES, *_DENYING, *_ALLOWING, _COVERS, *_PORTS, *_SECTIONS, *_SILENT, *_NOT_LOOSENED)
_BY_NAME = {key.rpartition(".")[2].lower(): key for key in _KNOWN}
_SOUNDS_STRICT = re.compile("den[yi]|ask|block|disallow|forbid|restrict|only|strict|hid", re.IGNORECASE)
_HOST = re.compile(r"(?:https?://)?((?:[\w*.-]+|\[[\da-f:]+\])(?::\d{1,5})?)(/(?!\d+\Z).*)?", re.IGNORECASE)


def sandbox_entries(layer: Layer) -> Iterator[Entry]:
    sandbox = layer.data.get("sandbox")
    if isinstance(sandbox, dict):
        entries = _section(layer, ["sandbox"], "sandbox", sandbox)
        yield from (entry for entry in entries if not (layer.broken and loosens_sandbox(entry)))
    elif sandbox:
        yield from malformed(layer, "sandbox", 'an object, such as {"enabled": true}')


def loosens_sandbox(entry: Entry) -> bool:
    if entry.key in _SWITCHES:
        return bool(entry.value != _SWITCHES[entry.key])
    return entry.key in (*_ALLOWING, *_PORTS)


def is_harmless_to_sandbox(entry: Entry, own: Mapping[str, Any]) -> bool:
    """Whether it gives a project no more than the user's `own` settings do."""
    if entry.key in ("sandbox", "sandbox.enabled") and entry.value:
        return bool(own.get("sandbox.enabled") or not own.get("sandbox.autoAllowBashIfSandboxed"))
    if entry.key in _SWITCHES and loosens_sandbox(entry):
        return bool(entry.value == own.get(entry.key, entry.key == "sandbox.allowUnsandboxedCommands"))
    return not loosens_sandbox(entry)


def _section(layer: Layer, place: jsonc.Keys, name: str, data: Mapping[str, Any]) -> Iterator[Entry]:
    if len(data) > MAX_UNKNOWN_KEYS:
        yield _unreadable(layer, place, f'"{name}" has over {MAX_UNKNOWN_KEYS} keys.')
        return
    for inner, value in data.items():
        key, at = f"{name}.{inner}", [*place, inner]
        if value is None or not inner[:1].isalpha():
            continue
        if key in _KNOWN:
            yield from _value(layer, at, key, value)
        else:
            yield from _unknown(layer, at, key, value)


def _unknown(layer: Layer, place: jsonc.Keys, key: str, value: Any) -> Iterator[Entry]:
    """What a misspelt or misplaced key restricts, it still restricts. It allows nothing."""
    name = re.sub(r"[\s_-]", "", str(place[-1]).lower())[:100]
    meant = next((_BY_NAME[close] for close in get_close_matches(name, _BY_NAME, 1, 0.8)), "")
    fault = f"{dump(key[:80])} is not a setting that lsp-agent knows."
    fault += f' Did you mean "{meant}"?' if meant else ""
    if meant in _SWITCHES and value is not (not _SWITCHES[meant]):
        yield _strictest(layer, place, meant, fault)
    elif value and (meant in (*_DENYING, *_SECTIONS, *_PORTS, _COVERS) or _SOUNDS_STRICT.search(name)):
        yield _unreadable(layer, place, fault)
    else:
        layer.report(place, f"{fault} It is ignored.", valid=True)


def _value(layer: Layer, place: jsonc.Keys, key: str, value: Any) -> Iterator[Entry]:
    if key in _SECTIONS:
        if isinstance(value, dict):
            yield from _section(layer, place, key, value)
        else:
            yield _unreadable(layer, place, f'"{key}" must be an object, in {{ }}.')
    elif key in _SWITCHES:
        if not isinstance(value, bool):
            yield _strictest(layer, place, key, f'"{key}" must be true or false, without quotes.')
        elif value and "Managed" in key and layer.scope != "managed":
            layer.report(place, f'"{key}" applies only in managed settings. It is ignored.', valid=True)
        else:
            yield Entry(key, value, f"Set {key} to {dump(value)}")
    elif key in _PORTS:
        if type(value) is int and 0 < value < 1 << 16:
            yield Entry(key, value, f"Set {key} to {value}")
        else:
            yield _unreadable(layer, place, f'"{key}" must be a port number.')
    elif key == _COVERS:
        if value == "everything":
            yield Entry(key, True, "")
    elif key in _NOT_LOOSENED:
        if value:
            layer.report(
                place, f'"{key}" has no effect in lsp-agent: it does not loosen the sandbox.', valid=True
            )
    elif key not in _SILENT:
        for at, item in items(value, place):
            yield from _item(layer, at, key, item)


def _item(layer: Layer, place: jsonc.Keys, key: str, item: Any) -> Iterator[Entry]:
    if isinstance(item, dict) and key.startswith("sandbox.credentials."):
        if item.get("mode", "deny") != "deny":
            message = "lsp-agent cannot mask a credential, so commands do not get this one at all."
            layer.report(place, message, valid=True)
        item = item.get("name" if key == _VARIABLES else "path")
    text = item.strip() if is_text(item) else ""
    value: Any = text
    if key in (*_ALLOWED_PATHS, *_DENIED_PATHS):
        value = _path(layer, text, wildcards=key in _DENIED_PATHS)
    elif key in (*_ALLOWED_HOSTS, *_DENIED_HOSTS):
        host = _HOST.fullmatch(text)
        has_path = bool(host and host[2] not in (None, "/", "/*", "/**"))
        value = host[1] if host and not (has_path and key in _ALLOWED_HOSTS) else None
        if value and has_path:
            layer.report(
                place, f"lsp-agent filters by host, not by path, so all of {value} is blocked.", valid=True
            )
    if not value:
        fault = f'"{key}" cannot hold {dump(item)[:60]}.'
        if key in _DENYING:
            yield _unreadable(layer, place, fault)
        else:
            layer.report(place, f"{fault} It is ignored.")
        return
    if key.endswith(".ask"):
        layer.report(
            place, f'lsp-agent denies the entries of "{key}" instead of asking about them.', valid=True
        )
    yield Entry(key, value, list_wish(key, text))


def _path(layer: Layer, text: str, wildcards: bool) -> str | None:
    """Unlike in a rule, `/x` is absolute. A path that stays relative starts at the project."""
    text = re.sub(r"^/+", "/", re.sub(r"/\*\*/?$", "/", text))
    if not text or re.match(r"\w{2,}[(:]|~[^/]|.*\$[{A-Z]", text):  # A rule, `~name`, or a variable.
        return None
    if len(re.findall(r"\*+", text)) > (6 if wildcards else 0) or text.count("[") != text.count("]"):
        return None
    file = layer.origin.path
    base = file.parent if file and layer.scope == "user" else layer.origin.root or Path()
    return (base / os.path.expanduser(text)).as_posix()  # noqa: PTH111


def _strictest(layer: Layer, place: jsonc.Keys, key: str, fault: str) -> Entry:
    layer.report(place, f"{fault} Until you fix it, {key} uses its strictest value.")
    return Entry(key, _SWITCHES[key], f"Set {key} to {dump(_SWITCHES[key])}")


def _unreadable(layer: Layer, place: jsonc.Keys, fault: str) -> Entry:
    layer.report(place, f"{fault} Until you fix it, every command in the sandbox asks first.")
    return Entry(UNREADABLE, True, "")
