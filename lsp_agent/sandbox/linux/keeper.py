"""The process that makes a sandbox, keeps its mounts, and tidies up however the server ends."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from typing import Any

from lsp_agent.sandbox.linux import channel, kernel
from lsp_agent.sandbox.linux.leases import Placeholders, lease, release_folder
from lsp_agent.sandbox.linux.mounts import Caches, Mount, Mounts
from lsp_agent.sandbox.linux.spawner import Spawner

# PID 1 of the sandbox. It reaps orphans, and ends with its input. The kernel then kills every process there.
_INIT = "trap '' HUP INT TERM; echo; read -r line"
_IDLE_CHECK_SECONDS = 0.5


class Keeper:
    def __init__(self, server: socket.socket, setup: dict[str, Any]) -> None:
        self._server, self._setup = server, setup
        self._placeholders = Placeholders(setup["lock"])
        self._resting = False
        self._bubblewrap: subprocess.Popen[bytes] | None = None

    def run(self, for_spawner: socket.socket) -> None:
        scratch = lease(self._setup["scratch"])
        try:
            self._start(for_spawner)
            channel.send(self._server, {"pid": self._init})
            self._serve()
        except Exception as error:
            with suppress(OSError):
                channel.send(self._server, {"error": str(error)})
        finally:
            if self._bubblewrap:
                self._bubblewrap.communicate()
            self._placeholders.release()
            release_folder(self._setup["scratch"], scratch)

    def _start(self, for_spawner: socket.socket) -> None:
        from lsp_agent.sandbox.linux import restrictions  # It fails if libseccomp is missing.

        self._init = self._start_bubblewrap()
        kinds = ("mnt", "net", "pid", "ipc", "user")
        spaces = {kind: os.open(f"/proc/{self._init}/ns/{kind}", os.O_RDONLY) for kind in kinds}
        # Commands can write where this Python seems to be, so nothing may be imported from now on.
        sys.meta_path.clear()
        kernel.enter(owner := kernel.owner_of(spaces["mnt"]))
        if not os.fork():
            try:
                self._become_spawner(spaces, owner)
                if self._setup["sockets"] == "own":
                    restrictions.limit_sockets(self._setup["unix_sockets"])
                restrictions.limit_system_calls(unix_sockets=self._setup["sockets"] != "none")
                Spawner(for_spawner).serve()
            except Exception as error:
                channel.send(for_spawner, {"error": str(error)})
            finally:
                os._exit(0)
        for_spawner.close()
        kernel.copy_mount_namespace()
        host = os.open("/proc/self/ns/mnt", os.O_RDONLY)
        kernel.enter(spaces["mnt"])
        kernel.stop_propagation()
        self._processes = os.open("/proc", os.O_RDONLY)
        kernel.enter(host)
        self._mounts = Mounts(host, spaces["mnt"], Caches(self._setup["layers"]))

    def _start_bubblewrap(self) -> int:
        setup = self._setup
        command = [
            *(setup["bubblewrap"], "--ro-bind", "/", "/", "--dev", "/dev"),
            *([] if setup["keep_proc"] else ["--proc", "/proc"]),
            *("--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--new-session"),
            # A process cannot be traced by one that lacks a capability of its own.
            *("--cap-drop", "ALL", "--cap-add", "CAP_WAKE_ALARM"),
            *("--as-pid-1", "--die-with-parent", "--info-fd", str((info := os.pipe())[1])),
            *(setup["shell"], "-c", _INIT),
        ]
        pipe = subprocess.PIPE
        self._bubblewrap = started = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, pass_fds=info[1:], env={}
        )
        os.close(info[1])
        assert started.stdout
        if (said := started.stdout.readline()) != b"\n":
            raise OSError(
                said.decode(errors="replace").strip() or "bubblewrap exited without an error message"
            )
        with open(info[0], "rb") as file:
            return int(json.load(file)["child-pid"])

    def _become_spawner(self, spaces: dict[str, int], owner: int) -> None:
        assert self._bubblewrap and self._bubblewrap.stdin
        self._server.close()
        self._bubblewrap.stdin.close()
        for kind in ("net", "ipc", "pid", "mnt"):
            kernel.enter(spaces[kind])
        # For an ordinary user, bubblewrap nests a second one, in which they have their own id again.
        if not os.path.sameopenfile(owner, spaces["user"]):
            kernel.enter(spaces["user"])
        kernel.drop_privileges()

    def _serve(self) -> None:
        with suppress(EOFError):
            while True:
                waits = self._resting and self._placeholders
                if not select.select([self._server], [], [], _IDLE_CHECK_SECONDS if waits else None)[0]:
                    self._rest()
                    continue
                request, _ = channel.receive(self._server)
                answer: object
                try:
                    answer = self._show(**request) if request else {"busy": not self._rest()}
                except OSError as error:
                    answer = {"error": str(error)}
                channel.send(self._server, answer)

    def _show(self, mounts: list[list[Any]], reserved: dict[str, str | None]) -> dict[str, object]:
        self._resting = False
        self._placeholders.hold(reserved)
        self._mounts.apply([Mount(*mount) for mount in mounts])
        return {}

    def _rest(self) -> bool:
        self._resting = True
        idle = not any(map(self._is_command, filter(str.isdigit, os.listdir(self._processes))))
        if idle:
            self._placeholders.release()
        return idle

    def _is_command(self, pid: str) -> bool:
        if not self._setup["keep_proc"]:
            return pid != "1"
        with suppress(OSError):  # The container's /proc lists every process.
            own = os.stat(f"{self._init}/ns/pid", dir_fd=self._processes)
            return int(pid) != self._init and os.path.samestat(
                own, os.stat(f"{pid}/ns/pid", dir_fd=self._processes)
            )
        return False


if __name__ == "__main__":
    server, spawner = (socket.socket(fileno=int(word)) for word in sys.argv[1:])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    Keeper(server, channel.receive(server)[0]).run(spawner)
