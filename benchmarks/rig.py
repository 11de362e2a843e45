"""What every benchmark stands on: a scratch home and project, the scripted model, and a table."""

import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

from lsp_agent.system.json import Json
from tests.support import scratch
from tests.support.files import write
from tests.support.service import Service
from tests.support.service_http import Handler

CHECKOUT = Path(__file__).parent.parent
AGENT = [str(Path(sys.executable).with_name("lsp-agent"))]
LINES_A_SECOND = 200
ALLOW_ALL: Json = {"permissions": {"allow": ["Edit", "Write", "Bash"]}}


class Paced(Handler):
    """Sends a reply's text line by line, some twenty times as fast as a model writes."""

    def queue(self, event: Json) -> None:
        if event.get("delta", {}).get("type") != "text_delta":
            super().queue(event)
            return
        for line in event["delta"]["text"].splitlines(keepends=True):
            super().queue(event | {"delta": {"type": "text_delta", "text": line}})
            self.flush()
            time.sleep(1 / LINES_A_SECOND)


@dataclass(frozen=True)
class Rig:
    home: Path
    project: Path
    service: Any

    def settings(self, values: Json) -> None:
        write(self.home, {".claude/settings.json": json.dumps(values)})

    def gaps(self, last: int) -> list[float]:
        """The milliseconds from a reply to the next request, for the last so many requests."""
        replies, requests = self.service.departures[:-1][-last:], self.service.arrivals[-last:]
        return [(request - reply) * 1000 for reply, request in zip(replies, requests, strict=True)]


@contextmanager
def rig(handler: type = Handler) -> Iterator[Rig]:
    """Nothing of the user's reaches what runs inside: no key, no settings, no conversations."""
    with tempfile.TemporaryDirectory() as name, Service(handler) as service:
        home, project = Path(name).resolve() / "home", Path(name).resolve() / "project"
        project.mkdir()
        variables = {name: value for name, value in os.environ.items() if not scratch.is_inherited(name)}
        variables |= scratch.home_variables(home) | service.variables
        variables["TIKTOKEN_CACHE_DIR"] = str(scratch.fill_tokenizer_cache(home / "tiktoken"))
        variables.pop("PYTHONDONTWRITEBYTECODE", None)
        with mock.patch.dict(os.environ, variables, clear=True):
            yield Rig(home, project, service)
        assert not service.refused, service.refused


def mebibytes(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 2**20


def p95(values: Sequence[float]) -> float:
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def table(header: Sequence[str], *rows: Sequence[str]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)
