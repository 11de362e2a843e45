"""Lets a person or a model play the model: each request is shown in a file, and its reply taken from one.

    python -m benchmarks.relay run FOLDER PROJECT ARGUMENT…   runs `lsp-agent ARGUMENT…` in PROJECT
    python -m benchmarks.relay next FOLDER [REPLY]            sends that file as the reply; shows what follows

A reply is plain text, or a JSON list of texts and calls: `["Looking.", {"name": "Read", "input": {…}}]`.
The calls really run, in PROJECT, with a scratch home.
"""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path

from benchmarks.rig import AGENT, rig
from lsp_agent.system.files import write_atomic
from lsp_agent.system.json import Json
from tests.support.scratch import cl100k
from tests.support.service import call, text_of

POLL_SECONDS = 0.05
END = "end.txt"


class Relay:
    """A request is shown from where it differs from the one before, so that each word is read once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._one_at_a_time = threading.Lock()
        self._shown: list[str] = []
        self.count = 0

    def __call__(self, request: Json) -> list[object]:
        with self._one_at_a_time:
            self.count += 1
            parts = [f"[system]\n{text_of(request.get('system'))}", f"[tools]\n{_tools(request)}"]
            parts += [
                f"[{message['role']}]\n{_content(message['content'])}" for message in request["messages"]
            ]
            same = next(
                (at for at, (a, b) in enumerate(zip(parts, self._shown, strict=False)) if a != b), None
            )
            first = len(self._shown) + 1 if same is None and 0 < len(self._shown) < len(parts) else same or 0
            heading = f"Request {self.count}: {cl100k(''.join(parts)):,} cl100k tokens in all."
            self._shown = parts
            write_atomic(
                self._folder / f"{self.count}.request", "\n\n".join([heading, *parts[first:]]).encode()
            )
            while not (file := self._folder / f"{self.count}.reply").exists():
                time.sleep(POLL_SECONDS)
            return _blocks(file.read_text())


def _tools(request: Json) -> str:
    return "\n".join(json.dumps(tool, ensure_ascii=False) for tool in request.get("tools", []))


def _content(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    texts = []
    for block in content:
        if block["type"] == "tool_result":
            texts.append(
                f"[result{', an error' * bool(block.get('is_error'))}]\n{_content(block['content'])}"
            )
        elif "thinking" not in block["type"]:
            texts.append(text_of(block) or f"[{block['type']}]")
    return "\n".join(texts)


def _blocks(reply: str) -> list[object]:
    if not reply.lstrip().startswith("["):
        return [reply]
    return [
        each if isinstance(each, str) else call(each["name"], **each["input"]) for each in json.loads(reply)
    ]


def run(folder: Path, project: Path, arguments: list[str]) -> None:
    folder.mkdir(parents=True)
    with rig() as scratch:
        scratch.service.default = relay = Relay(folder)
        done = subprocess.run(
            [*AGENT, *arguments], cwd=project, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        ending = f"Ended after {relay.count} requests, with exit code {done.returncode}.\n"
        write_atomic(folder / END, ending.encode() + done.stderr + done.stdout)


def show_next(folder: Path, reply: Path | None) -> None:
    number = len(list(folder.glob("*.reply"))) + 1
    if reply:
        _blocks(text := reply.read_text())  # A mistake in it fails here, and not in the conversation.
        write_atomic(folder / f"{number}.reply", text.encode())
        number += 1
    while not (found := [file for file in (folder / f"{number}.request", folder / END) if file.exists()]):
        time.sleep(POLL_SECONDS)
    print(found[0].read_text())


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["run", folder, project, *arguments]:
            run(Path(folder), Path(project), arguments)
        case ["next", folder, *reply] if len(reply) < 2:
            show_next(Path(folder), Path(reply[0]) if reply else None)
        case _:
            sys.exit(__doc__)
