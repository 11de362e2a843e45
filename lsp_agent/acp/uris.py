"""The file and the lines that an attachment's URI names."""

import os
import re
from pathlib import Path
from urllib.parse import parse_qs, unquote
from urllib.request import url2pathname

from lsp_agent.acp.folders import Folder
from lsp_agent.system.paths import trusted_path

_LINES = re.compile(r"#L(\d{1,9})(?:[:-]L?(\d{1,9}))?\Z")
_SCHEME = re.compile(r"([a-z][a-z\d+.-]+):", re.IGNORECASE)  # One letter is a drive.


def path_in(uri: str, folder: Folder) -> Path | None:
    """The first reading that exists, or else the standard one. A wrong one would pass the deny rules."""
    paths = [trusted_path(each, folder.named) for each in _readings(uri) if each and "\0" not in each]
    return folder.for_agent(next(filter(os.path.lexists, paths), paths[-1])) if paths else None


def lines_in(uri: str) -> tuple[int, int] | None:
    if not (found := _LINES.search(uri)):
        return None
    first, last = sorted(max(1, int(number)) for number in (found[1], found[2] or found[1]))
    return first, last


def _readings(uri: str) -> list[str]:
    """Clients send bare and relative paths, and put `file://` before a path without escaping it."""
    uri = _LINES.sub("", uri)
    if not (scheme := _SCHEME.match(uri)):
        return [uri]
    rest = uri[scheme.end() :]
    if scheme[1].lower() != "file":  # Such as zed:///agent/selection?path=…
        is_web = scheme[1].lower() in ("http", "https")
        return [] if is_web else parse_qs(rest.partition("?")[2]).get("path", [])[:1]
    rest = re.sub(r"(?i)\A//(localhost)?(?=/)", "", rest)
    plain = re.split(r"[?#]", rest)[0]
    standard = url2pathname(re.sub("(?i)%3A", ":", plain))  # It would miss a drive whose colon is escaped.
    readings = [unquote(rest), standard, rest]
    if plain.startswith("//"):  # A relative path, or this machine's name.
        readings += [unquote(rest[2:]), unquote(plain[2:]), url2pathname("/" + plain[2:].partition("/")[2])]
    return [*readings, standard]
