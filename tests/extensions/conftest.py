import asyncio
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest


def server_entry(script="plain_server.py", *arguments, **variables):
    return {
        "command": sys.executable,
        "args": [str(Path(__file__).with_name(script)), *arguments],
        "env": variables,
    }


class Changes:
    """An `on_change` that a test can wait on."""

    def __init__(self):
        self._event = asyncio.Event()

    def __call__(self):
        self._event.set()

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                await self._event.wait()
                self._event.clear()


class Site(ThreadingHTTPServer):
    """`pages` maps a path to its status, headers and body. A body may be an endless iterator."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Page)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages = {}
        self.visits = []

    def page(self, path, body, kind="text/html", status=200, **headers):
        self.pages[path] = status, {"Content-Type": kind, **headers}, body
        return self.url + path

    def redirect(self, path, target):
        return self.page(path, b"", status=302, Location=target)


class _Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits.append((self.headers["Host"], self.path))
        status, headers, body = self.server.pages.get(self.path, (404, {}, b"No such page"))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        with suppress(OSError):
            self.wfile.writelines([body] if isinstance(body, bytes) else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Site() as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()
