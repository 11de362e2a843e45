"""Patterns such as `https://*.example.com/*`, in the lists of addresses that may be used."""

import fnmatch
import glob
import re
from urllib.parse import urlsplit

_URL_PATTERN = re.compile(r"(?:([^:/]*)://)?(\[[^\]/]*\]|[^:/]*)(?::([^/]*))?(/.*)?", re.DOTALL)
_DEFAULT_PORTS = {"http": 80, "https": 443}


def url_matches(pattern: str, url: str, wide: bool = False) -> bool:
    """Part by part, so that a `*` in the host cannot stretch into the path. `wide` is for a denylist."""
    wanted = _URL_PATTERN.fullmatch(pattern)
    try:
        parts = urlsplit(url.strip())
        port = parts.port or _DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return wide
    path = parts.path or "/"
    if not wanted or not parts.hostname or re.search(r"/(\.|%2e){1,2}(/|$)", path, re.IGNORECASE):
        return wide
    scheme, host, ports, paths = wanted.groups()
    any_port = wide or host.endswith("*")
    return (
        _fits((scheme or "*").lower(), parts.scheme)
        and _fits(host.lower().strip("[]").rstrip("."), parts.hostname.rstrip("."))
        and _fits(ports or ("*" if any_port else str(_DEFAULT_PORTS.get(parts.scheme))), str(port))
        and any(_fits(paths or "*", each) for each in (path, f"{path}?{parts.query}", path + "/" * wide))
    )


def _fits(pattern: str, text: str) -> bool:
    return fnmatch.fnmatchcase(text, "*".join(map(glob.escape, pattern.split("*"))))
