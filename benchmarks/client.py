"""An editor with no more to it than timing needs: plain JSON over the server's pipes."""

import itertools
import json
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from benchmarks.rig import AGENT
from lsp_agent.system.json import Json

CAPABILITIES = {
    "workspace": {"applyEdit": True, "workspaceEdit": {"documentChanges": True}},
    "textDocument": {"codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": []}}}},
    "window": {"workDoneProgress": True},
}


def timed(action: Callable[[], object]) -> float:
    """In milliseconds."""
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def span(line: int, length: int = 0) -> Json:
    return {"start": {"line": line, "character": 0}, "end": {"line": line, "character": length}}


class Client:
    def __init__(
        self, root: Path, command: Sequence[str] = (*AGENT, "serve"), offers: Json | None = None
    ) -> None:
        self.root = root
        self.status: Json = {}
        self.ends: list[Json] = []
        self._ids = itertools.count(1)
        self._versions: dict[str, int] = {}
        start = time.perf_counter()
        self.process = subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        folders = [{"uri": root.as_uri(), "name": root.name}]
        capabilities = {**CAPABILITIES, "experimental": {"lspAgent": offers or {}}}
        self.request(
            "initialize", {"processId": None, "capabilities": capabilities, "workspaceFolders": folders}
        )
        self.start_ms = (time.perf_counter() - start) * 1000
        self.notify("initialized", {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if error[0]:
            self.process.kill()
        else:
            self.request("shutdown", None)
            self.notify("exit", None)
        self.process.communicate()

    def notify(self, method: str, params: Json | None) -> None:
        self._send({"method": method, "params": params})

    def request(self, method: str, params: Json | None) -> Any:
        number = next(self._ids)
        self._send({"id": number, "method": method, "params": params})
        while "method" in (message := self._receive()) or message["id"] != number:
            pass
        assert "error" not in message, message
        return message.get("result")

    def command(self, name: str, **argument: object) -> None:
        self.request("workspace/executeCommand", {"command": f"lspAgent.{name}", "arguments": [argument]})

    def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._receive()

    def ask(self, text: str) -> None:
        """Send a prompt or a slash command, and wait for its end."""
        self.ends.clear()
        self.command("prompt", text=text)
        self.until(lambda: self.ends)

    def cancel(self) -> None:
        self.ends.clear()
        self.command("cancel")
        self.until(lambda: self.ends and self.status["state"] == "idle")

    def open(self, name: str) -> str:
        path = self.root / name
        self._versions[uri := path.as_uri()] = 0
        document = {"uri": uri, "languageId": "python", "version": 0, "text": path.read_text()}
        self.notify("textDocument/didOpen", {"textDocument": document})
        return uri

    def change(self, uri: str, edits: Sequence[Json]) -> None:
        self._versions[uri] += 1
        changes = [{"range": edit["range"], "text": edit["newText"]} for edit in reversed(edits)]
        document = {"uri": uri, "version": self._versions[uri]}
        self.notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})

    def actions(self, uri: str, line: int = 0) -> None:
        params = {"textDocument": {"uri": uri}, "range": span(line, 3), "context": {"diagnostics": []}}
        assert self.request("textDocument/codeAction", params)

    def _send(self, message: Json) -> None:
        data = json.dumps({"jsonrpc": "2.0", **message}).encode()
        assert self.process.stdin
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(data), data))
        self.process.stdin.flush()

    def _receive(self) -> Json:
        assert self.process.stdout
        headers = dict(line.lower().split(b": ") for line in iter(self.process.stdout.readline, b"\r\n"))
        message: Json = json.loads(self.process.stdout.read(int(headers[b"content-length"])))
        match message:
            case {"method": "lspAgent/status", "params": status}:
                self.status = status
            case {"method": "lspAgent/event", "params": {"type": "turnEnd" | "output"} as end}:
                self.ends.append(end)
            case {"method": "lspAgent/event", "params": {"type": "question"} | {"level": "error"} as event}:
                raise AssertionError(f"The run has gone wrong: {event}")
            case {"method": "workspace/applyEdit", "id": number, "params": {"edit": edit}}:
                for change in edit["documentChanges"]:
                    self.change(change["textDocument"]["uri"], change["edits"])
                self._send({"id": number, "result": {"applied": True}})
            case {"method": _, "id": number}:
                self._send({"id": number, "result": None})
        return message
