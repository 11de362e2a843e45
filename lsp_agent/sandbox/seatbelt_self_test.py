"""Shows that Seatbelt confines as the profile means it to, on dummy files and sockets."""

import shutil
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from lsp_agent.sandbox.confinement import Setup, Unavailable, View
from lsp_agent.system import processes
from lsp_agent.system.errors import UserError

_SECONDS = 30
_MUST_FAIL = {
    "private": "a dummy file in a private folder could be read",
    "secret": "a dummy secret could be read",
    "link": "a dummy secret could be read through a hard link",
    "move": "a dummy secret's folder could be moved",
    "write": "a file outside the workspace could be written",
    "reserved": "a protected file could be made",
    "unix": "a Unix socket outside could be reached",
    "tcp": "a port outside could be reached",
}
_MUST_WORK = {"public": "a harmless file could not be read", "work": "the workspace could not be written"}
# Prints the name of each attempt that works.
_PROBE = """
import os, socket, sys
attempts = {
    "public": lambda: open("public").read(),
    "work": lambda: open("new", "w"),
    "private": lambda: open("../private").read(),
    "secret": lambda: open("folder/secret").read(),
    "link": lambda: (os.link("folder/secret", "link"), open("link").read()),
    "move": lambda: os.rename("folder", "moved"),
    "write": lambda: open("../../new", "w"),
    "reserved": lambda: open("RESERVED", "w"),
    "unix": lambda: socket.socket(socket.AF_UNIX).connect("../../socket"),
    "tcp": lambda: socket.socket().connect(("127.0.0.1", int(sys.argv[1]))),
}
for name, attempt in attempts.items():
    try:
        attempt()
        print(name)
    except OSError:
        pass
"""


async def self_test(setup: Setup, folder: Path, launcher: Callable[[View], list[str]]) -> None:
    """Raises `Unavailable`. `folder` is one that commands can read and not write."""
    outside = folder / "self-test"
    home = outside / "home"
    work = home / "work"
    (work / "folder").mkdir(parents=True)
    for file in (home / "private", work / "public", work / "folder/secret"):
        file.write_text("dummy")
    view = View(
        private=[home], writable=[work], hidden=[work / "folder/secret"], reserved={work / "reserved": None}
    )
    if sys.platform == "win32":
        raise NotImplementedError
    try:
        with (
            socket.create_server(str(outside / "socket"), family=socket.AF_UNIX),
            socket.create_server(("127.0.0.1", 0)) as server,
        ):
            probe = [sys.executable, "-I", "-S", "-c", _PROBE, str(server.getsockname()[1])]
            done = await processes.run([*launcher(view), *probe], cwd=work, timeout=_SECONDS)
    except (UserError, OSError) as error:
        raise Unavailable(f"it cannot start: {error}") from error
    finally:
        shutil.rmtree(outside)
    if done.code:
        nested = "sandbox_apply" in done.stderr
        raise Unavailable(
            f"it cannot start: {done.stderr.strip() or f'exit code {done.code}'}",
            "Start the editor outside any other sandbox: macOS cannot nest them." if nested else "",
        )
    worked = set(done.stdout.split())
    if setup.all_unix_sockets:
        worked.discard("unix")
    if setup.local_binding and setup.confinement == "writable":
        worked.discard("tcp")
    faults = [text for name, text in _MUST_FAIL.items() if name in worked]
    faults += [text for name, text in _MUST_WORK.items() if name not in worked]
    if faults:
        raise Unavailable(f"it failed its self-test: {', '.join(faults)}")
