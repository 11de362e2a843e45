"""The certificates for every HTTPS connection that we make. Only the user's variables choose them."""

import os
import ssl
from collections.abc import Hashable
from pathlib import Path

from lsp_agent.system.files import stamp

_EXTRA, _CERTIFICATE, _KEY = "NODE_EXTRA_CA_CERTS", "CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY"


def ssl_context() -> ssl.SSLContext:
    """For httpx's `verify`. It reads files, so call it in a thread. One that cannot be used is left out."""
    return _load()[0]


def faults() -> list[str]:
    """Why each file was left out."""
    return _load()[1]


def revision() -> Hashable:
    """Differs once a file has been replaced."""
    names = filter(os.environ.get, (_EXTRA, _CERTIFICATE, _KEY))
    return tuple(stamp(_path(name)) for name in names)


def _load() -> tuple[ssl.SSLContext, list[str]]:
    context, found = _usual_roots(), []
    if os.environ.get(_EXTRA):
        try:
            # As text, since OpenSSL reads no file with a BOM or another encoding.
            text = _absolute(_EXTRA).read_bytes().replace(b"\0", b"").decode("ascii", "ignore")
            context.load_verify_locations(cadata=text)
        except (OSError, ValueError, TypeError) as error:
            found.append(f"{_EXTRA} ({_path(_EXTRA)}) is not used: {error}.")
    if os.environ.get(_CERTIFICATE):
        # Given none, OpenSSL would ask for it on the terminal.
        passphrase = os.environ.get(f"{_KEY}_PASSPHRASE", "")
        try:
            key = _absolute(_KEY) if os.environ.get(_KEY) else None
            context.load_cert_chain(_absolute(_CERTIFICATE), key, lambda: passphrase)
        except (OSError, ValueError) as error:
            advice = f"Check it, {_KEY} and {_KEY}_PASSPHRASE."
            found.append(f"{_CERTIFICATE} ({_path(_CERTIFICATE)}) is not used: {error}. {advice}")
    return context, found


def _usual_roots() -> ssl.SSLContext:
    if os.environ.get("CLAUDE_CODE_CERT_STORE", "").strip().lower() == "bundled":
        import certifi

        return ssl.create_default_context(cafile=certifi.where())
    import httpx2

    return httpx2.create_ssl_context()


def _path(name: str) -> Path:
    return Path(os.path.expanduser(os.environ[name].strip()))  # noqa: PTH111 (Path's raises for `~name`)


def _absolute(name: str) -> Path:
    """A relative path would let whichever project is open supply the file."""
    if not (path := _path(name)).is_absolute():
        raise ValueError(f"{name} must be an absolute path")
    return path
