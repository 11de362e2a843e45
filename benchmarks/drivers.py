"""One running conversation behind each interface, with a common `ask` that waits for the turn's end."""

import itertools
import json
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from benchmarks.client import Client
from benchmarks.rig import AGENT
from lsp_agent.system.json import Json

Ask = Callable[[str], object]
Exchange = Callable[[Json, Callable[[Json], bool]], Json]


@contextmanager
def _json_lines(root: Path, arguments: Sequence[str]) -> Iterator[Exchange]:
    """Yields a function that sends one line, and reads lines until one passes the test."""
    with subprocess.Popen(
        [*AGENT, *arguments], cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:

        def exchange(message: Json, is_answer: Callable[[Json], bool]) -> Json:
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps(message).encode() + b"\n")
            process.stdin.flush()
            answer: Json = next(filter(is_answer, map(json.loads, process.stdout)))
            return answer

        yield exchange
        process.communicate()


@contextmanager
def editor(root: Path) -> Iterator[Ask]:
    with Client(root) as client:
        yield client.ask


@contextmanager
def headless(root: Path) -> Iterator[Ask]:
    formats = ["--input-format", "stream-json", "--output-format", "stream-json"]
    with _json_lines(root, ["-p", *formats]) as exchange:

        def ask(text: str) -> None:
            prompt = {"type": "user", "message": {"role": "user", "content": text}}
            result = exchange(prompt, lambda line: line["type"] == "result")
            assert not result["is_error"], result

        yield ask


@contextmanager
def acp(root: Path) -> Iterator[Ask]:
    numbers = itertools.count(1)
    with _json_lines(root, ["acp"]) as exchange:

        def request(method: str, **params: object) -> Json:
            message = {"jsonrpc": "2.0", "id": next(numbers), "method": method, "params": params}
            answer = exchange(message, lambda line: "id" in line)
            assert "result" in answer, answer  # Not an error, and not a question.
            result: Json = answer["result"]
            return result

        request("initialize", protocolVersion=1, clientCapabilities={})
        session = request("session/new", cwd=str(root), mcpServers=[])["sessionId"]
        yield lambda text: request(
            "session/prompt", sessionId=session, prompt=[{"type": "text", "text": text}]
        )


INTERFACES: dict[str, Callable[[Path], AbstractContextManager[Ask]]] = {
    "editor": editor,
    "headless": headless,
    "ACP": acp,
}
