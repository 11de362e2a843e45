"""Whether the organisation's lists of marketplaces allow a plugin's source."""

import re
from typing import Any

from lsp_agent.settings.shapes import is_text
from lsp_agent.settings.values import PluginRules
from lsp_agent.system.json import Json

SKILLS_FOLDER = "skills-dir"  # The marketplace of a plugin that lies in a skills folder.
# The field that names a source of each kind.
_MAIN_FIELD = {
    "github": "repo",
    "git": "url",
    "url": "url",
    "npm": "package",
    "file": "path",
    "directory": "path",
    "settings": "name",
    "hostPattern": "hostPattern",
    "pathPattern": "pathPattern",
    SKILLS_FOLDER: "source",
}
_ADDRESS = re.compile(r"(?:[\w+.-]+://)?(?:[^/@]*@)?([^/:@]+)(?::\d+(?=/))?[/:]?(.*?)(?:\.git)?/*", re.DOTALL)


def is_source(item: Any) -> bool:
    """Whether an item of either list can be understood."""
    field = _MAIN_FIELD.get(str(item.get("source"))) if isinstance(item, dict) else None
    if not (field and is_text(item.get(field))):
        return False
    try:
        return not field.endswith("Pattern") or bool(re.compile(item[field]))
    except re.error:
        return False


def refusal(source: Json, rules: PluginRules) -> str:
    """Empty if a marketplace with this source may be used. One that is not known passes neither list."""
    if not all(map(is_source, rules.blocked_markets)):
        return "blockedMarketplaces in managed settings cannot be read"
    if any(not source or _matches(item, source, wide=True) for item in rules.blocked_markets):
        return "blockedMarketplaces in managed settings covers it"
    if rules.allowed_markets is not None and not any(
        is_source(item) and _matches(item, source, wide=False) for item in rules.allowed_markets
    ):
        return "strictKnownMarketplaces in managed settings does not list its source"
    return ""


def _matches(item: Json, source: Json, wide: bool) -> bool:
    """`wide` is for the blocklist, which covers every spelling of a repository, and all its branches."""
    kind, (host, place) = item["source"], _address(source)
    written = item[field := _MAIN_FIELD[kind]]
    if kind == "hostPattern":
        return bool(host and re.search(written, host))
    if kind == "pathPattern":
        return source.get("source") in ("file", "directory") and bool(
            re.search(written, str(source.get("path")))
        )
    owner = written.removesuffix("*") if kind == "github" and re.fullmatch(r"[^/*]+/\*", written) else ""
    if wide and host and (wanted := _address(item))[0]:
        same = host == wanted[0] and (place.startswith(owner.lower()) if owner else place == wanted[1])
    else:
        own = str(source.get(field))
        same = kind == source.get("source") and (own.startswith(owner) if owner else own == written)
    loose = ("ref", "path") if wide else ("path",) if owner else ()
    details = ("ref", "path") if kind in ("github", "git") else ()
    return same and all(
        item.get(key) == source.get(key) or (key in loose and not item.get(key)) for key in details
    )


def _address(source: Json) -> tuple[str, str]:
    """The host, and the path on it, in lower case."""
    url = f"github.com/{source.get('repo')}" if source.get("source") == "github" else source.get("url")
    found = _ADDRESS.fullmatch(url.lower()) if isinstance(url, str) else None
    return (found[1].removeprefix("www.").rstrip("."), found[2]) if found else ("", "")
