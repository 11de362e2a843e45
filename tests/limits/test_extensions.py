"""Hooks, the status line, MCP and the web."""

import gzip
import itertools
import json
import re
import sys
from pathlib import Path

from tests.extensions.conftest import site  # noqa: F401
from tests.support.cap import MIB
from tests.support.files import write
from tests.support.hook_server import hook_server
from tests.support.service import call, results_of, text_of
from tests.support.settings import configure, hook


def test_hooks(converse, home, service):
    slow_and_loud = [hook("yes | head -c 300000000"), hook("sleep 300", timeout=0.2, onFailure="continue")]
    configure(home, hooks={"UserPromptSubmit": slow_and_loud, "Stop": [hook("echo Again >&2; exit 2")]})
    _, told = converse("Go")
    assert "timed out" in told
    assert len(text_of(service.requests[0]["messages"])) < 11_000
    assert "blocked stopping too many times, so the turn ends" in told
    assert len(service.requests) == 1 + 8


def test_background_http_and_file_hooks(converse, home):
    with hook_server(" " * (MIB + 1)) as server:
        stop = [hook(f"exec sleep {300 + number}", **{"async": True}) for number in range(65)]
        stop += [{"hooks": [{"type": "http", "url": server.url}]}]
        configure(home, hooks={"Stop": stop, "FileChanged": [hook("true", "|".join(map(str, range(1001))))]})
        _, told = converse("Go")
    assert "64 hooks already run" in told and "answer is too long" in told and "first 1,000 files" in told


async def test_the_status_line(launch, home):
    configure(home, statusLine={"type": "command", "command": "yes q | tr -d '\\n' | head -c 30000000"})
    editor = await launch(plugin={})
    await editor.until(lambda: "qqq" in editor.status.get("line", ""))
    assert editor.status["line"] == "q" * 500


def test_mcp_servers(converse, home, service):
    server = {"command": sys.executable, "args": [str(Path(__file__).with_name("large_server.py"))]}
    write(home, {".claude.json": json.dumps({"mcpServers": {"a": server}})})
    service.script(
        [call("McpCall", name="mcp__a__tool0", arguments={}), call("McpSearch", query="mcp__a__tool0")],
        lambda request: call(
            "Recall", id=re.search(r"Recall\D{0,20}(\d+)", results_of(request)[0])[1], offset=999_000
        ),
    )
    (_, listed), _ = converse("Go", "/mcp")
    called, described = results_of(service.requests[1])
    assert len(called) <= 80_000
    assert json.dumps(service.requests[1]).count('"type": "image"') == 5
    assert "The end" in results_of(service.requests[2])[0]
    assert "q" * 2000 in described
    assert "q" * 2001 not in described
    assert listed.count("| 2000 ") == 3


def test_web_pages(converse, service, site):  # noqa: F811
    pages = [
        site.page("/endless", itertools.repeat(b"<p>word " * 10_000)),
        site.page("/packed", gzip.compress(bytes(1100 * MIB), 1), "text/plain", Content_Encoding="gzip"),
        site.page("/heavy", b"<p>word</p><!--" + b"x" * MIB + b"--><script>" + b"x" * 2 * MIB),
        site.page("/tags", b"<i></i>" * 20_000),
        site.redirect("/loop", "/loop"),
    ]
    service.script([call("WebFetch", url=url) for url in pages])
    converse("Go")
    endless, packed, heavy, tags, loop = results_of(service.requests[1])
    assert len(endless) <= 80_000
    assert "is cut at" in endless
    assert "cut at 100,000 characters" in packed
    assert "cut at 2 MiB" in heavy
    assert "cut at 30,000 tags" in tags
    assert "more than 10 times" in loop
