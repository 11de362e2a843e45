"""`local:` models. A stand-in plays llama-server. The tests of the real one are opt-in."""

import asyncio
import hashlib
import json
import os
import shutil
import sys
import threading
from pathlib import Path

import psutil
import pytest

from lsp_agent.model.types import Limits, ModelError, TextDelta, TooLong, Waiting
from tests.support.service import KEY, Service
from tests.support.service_http import Handler

GGUF = os.environ.get("LSP_AGENT_TEST_GGUF")
real = pytest.mark.skipif(not GGUF, reason="opt in with LSP_AGENT_TEST_GGUF=FILE and llama-server on PATH")

STAND_IN = """\
#!{python}
import json, os, sys, threading
sys.path.insert(0, {checkout!r})
from tests.support.service import Service

assert not os.path.exists("libggml-cuda.so"), "llama.cpp would load it"
open("started.jsonl", "a").write(json.dumps([os.getpid(), sys.argv[1:], dict(os.environ)]) + "\\n")
if "broken" in sys.argv[2]:
    sys.exit("error: not a GGUF file")
if "--hf-repo" in sys.argv:
    partial = open("model.gguf.downloadInProgress", "wb", buffering=0)
    partial.write(bytes(3 << 20))
else:
    service = Service(port=int(sys.argv[sys.argv.index("--port") + 1]))
    service.key = os.environ["LLAMA_API_KEY"]
    service.pages["/health"] = {{"status": "ok"}}
    service.pages["/props"] = {{"default_generation_settings": {{"n_ctx": 16000}}}}
    service.__enter__()
threading.Event().wait()
"""


@pytest.fixture
def starts(project, tmp_path, monkeypatch):
    """Puts the stand-in on PATH. Gives the process id, arguments and environment of each of its starts."""
    program = tmp_path / "llama-server"
    program.write_text(STAND_IN.format(python=sys.executable, checkout=str(Path(__file__).parents[2])))
    program.chmod(0o755)
    (project / "small.gguf").touch()
    (project / "broken.gguf").touch()
    (project / "libggml-cuda.so").touch()
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(project)
    return lambda: [json.loads(line) for line in (tmp_path / "started.jsonl").read_text().splitlines()]


async def test_one_server_starts_on_loopback_without_the_users_key_and_stops_with_us(
    service, starts, client, ask, updates
):
    limits, response = await asyncio.gather(
        client.discover("local:small.gguf", updates.append), ask(model="local:small.gguf")
    )
    assert (limits, response.blocks[0]["text"], response.cost_usd) == (Limits(16_000, 4_000), "Done.", 0)
    assert updates[0] == Waiting("Loading small.gguf.")
    [(pid, arguments, environment)] = starts()
    assert arguments[arguments.index("--host") + 1] == "127.0.0.1"
    assert KEY not in environment.values()
    assert not service.requests
    await client.close()
    assert not psutil.pid_exists(pid)


async def test_a_server_that_died_is_started_again(starts, ask):
    await ask(model="local:small.gguf")
    psutil.Process(pid := starts()[0][0]).kill()
    while psutil.pid_exists(pid):  # In tests the retries do not wait, so they could all come first.
        await asyncio.sleep(0.01)
    assert (await ask(model="local:small.gguf")).stop_reason == "end_turn"
    assert len(starts()) == 2


async def test_a_download_shows_progress_and_cancel_stops_it(starts, client):
    updates = asyncio.Queue()
    starting = asyncio.ensure_future(client.discover("local:owner/coder:Q4_K_M", updates.put_nowait))
    while await updates.get() != Waiting("Downloading owner/coder:Q4_K_M: 3 MiB so far."):
        pass
    starting.cancel()
    await asyncio.wait([starting])
    [(pid, arguments, _)] = starts()
    assert arguments[:2] == ["--hf-repo", "owner/coder:Q4_K_M"]
    assert not psutil.pid_exists(pid)


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("broken.gguf", "not a GGUF file"),
        ("models/absent.gguf", "no model file"),
        ("--help", "no model file"),
    ],
)
async def test_a_model_that_cannot_load_says_why(starts, ask, name, why):
    with pytest.raises(ModelError, match=why):
        await ask(model=f"local:{name}")


async def test_a_missing_program_says_how_to_install_it(starts, ask, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ModelError, match=r"Install llama\.cpp"):
        await ask(model="local:small.gguf")


@pytest.fixture
def small_machine(monkeypatch):
    for name, value in {"CTX_SIZE": "2048", "THREADS": "1", "FLASH_ATTN": "off"}.items():
        monkeypatch.setenv(f"LLAMA_ARG_{name}", value)


@real
async def test_real_llama_cpp_streams_tells_its_window_and_reports_overflow(
    small_machine, client, ask, updates
):
    model = f"local:{GGUF}"
    assert (await client.discover(model, updates.append)).window == 2048
    response = await ask("What is the capital of France?", model=model, max_tokens=24)
    streamed = "".join(update.text for update in updates if isinstance(update, TextDelta))
    assert streamed == response.blocks[-1]["text"]
    assert response.usage.prompt > 10
    with pytest.raises(TooLong) as failure:
        await ask("word " * 3000, model=model)
    assert failure.value.maximum == 2048


class Hub(Handler):
    """Enough of Hugging Face for one file, whose download pauses half way."""

    def do_HEAD(self):
        status = 200 if self.path.endswith(".gguf") else 404
        self._start(status, {"content-length": Path(GGUF).stat().st_size, "etag": "1"})

    def do_GET(self):
        if not self.path.endswith(".gguf"):
            return super().do_GET()
        self.do_HEAD()
        with Path(GGUF).open("rb") as file:
            self.wfile.write(file.read(Path(GGUF).stat().st_size // 2))
            self.server.service.resume.wait(60)
            return shutil.copyfileobj(file, self.wfile)


@real
async def test_real_llama_cpp_downloads_a_repository_with_progress(small_machine, client, monkeypatch):
    with Path(GGUF).open("rb") as file:
        stored = {"oid": hashlib.file_digest(file, "sha256").hexdigest(), "size": file.tell()}
    commit = "a" * 40
    with Service(Hub) as hub:
        hub.key, hub.resume = None, threading.Event()
        hub.pages = {
            "/api/models/owner/coder/refs": {"branches": [{"name": "main", "targetCommit": commit}]},
            f"/api/models/owner/coder/tree/{commit}": [
                {"type": "file", "path": "coder-Q4_K_M.gguf", "size": stored["size"], "lfs": stored}
            ],
        }
        monkeypatch.setenv("MODEL_ENDPOINT", hub.url)
        for name in ("HF_HOME", "HF_HUB_CACHE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)

        def on_update(update):
            if update.text.startswith("Downloading"):
                hub.resume.set()

        assert (await client.discover("local:owner/coder", on_update)).window == 2048
        assert hub.resume.is_set()
