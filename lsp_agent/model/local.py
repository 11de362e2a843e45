"""A `local:` model: llama.cpp's server, started on a free loopback port and stopped with us."""

import asyncio
import os
import re
import secrets
import socket
from contextlib import suppress
from pathlib import Path

import psutil

from lsp_agent.model import catalog, connect, endpoints
from lsp_agent.model.types import ModelError, OnUpdate, Waiting
from lsp_agent.system import processes
from lsp_agent.system.files import size_text
from lsp_agent.system.programs import find_program

WINDOW = 32_768
"""llama.cpp's default is all that the model was trained on, which can take more memory than the weights."""
REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?")
POLL_SECONDS = 0.1
POLLS_A_NOTICE = 20


class LocalServer:
    def __init__(self, model: str) -> None:
        self._name = model.removeprefix(catalog.LOCAL)
        self._starting = asyncio.Lock()
        self._running: tuple[processes.Child, endpoints.Endpoint] | None = None

    async def endpoint(self, on_update: OnUpdate) -> endpoints.Endpoint:
        """Start the server if it is not running. A cancel stops it, and a download resumes next time."""
        async with self._starting:
            if not self._running or self._running[0].code is not None:
                await self.close()
                try:
                    return await self._start(on_update)
                except BaseException:
                    await self.close()
                    raise
            return self._running[1]

    async def close(self) -> None:
        if running := self._running:
            self._running = None
            await running[0].kill()
            await running[1].close()

    async def _start(self, on_update: OnUpdate) -> endpoints.Endpoint:
        port, key, log = _free_port(), secrets.token_urlsafe(), processes.Capture(8_000)
        variables = {"LLAMA_ARG_CTX_SIZE": str(WINDOW), "LLAMA_ARG_N_PARALLEL": "1"}
        variables = {name: os.environ.get(name, value) for name, value in variables.items()}
        variables["LLAMA_API_KEY"] = key  # Without one, any web page in the user's browser could call it.
        argv = [*command(self._name), "--host", "127.0.0.1", "--port", str(port), "--jinja", "--no-webui"]
        endpoint = await asyncio.to_thread(connect.on_loopback, port, key)
        # Not in the project: llama.cpp loads any `libggml-*` library that it finds in its working folder.
        child = await processes.start(argv, cwd=Path(argv[0]).parent, on_stdout=log.add, env=variables)
        self._running = (child, endpoint)
        polls, said = 0, ""
        while not await endpoint.is_healthy():
            if child.code is not None:
                await child.wait()
                last = "\n".join(log.text().strip().splitlines()[-8:])
                raise ModelError(
                    f"llama-server could not load {self._name}. Check the name. It said:\n{last}"
                )
            if polls % POLLS_A_NOTICE == 0 and (notice := self._progress(child.pid)) != said:
                on_update(Waiting(said := notice))
            polls += 1
            await asyncio.sleep(POLL_SECONDS)
        return endpoint

    def _progress(self, pid: int) -> str:
        """llama-server draws its own progress only on a terminal, so look at the files that it is writing."""
        with suppress(psutil.Error, OSError):
            paths = [file.path for file in psutil.Process(pid).open_files()]
            if partial := [Path(path) for path in paths if path.endswith(".downloadInProgress")]:
                return (
                    f"Downloading {self._name}: {size_text(sum(p.stat().st_size for p in partial))} so far."
                )
        return f"Loading {self._name}."


def command(name: str) -> list[str]:
    """The program and the model's arguments. Raises `ModelError` if either cannot be found."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - the method raises for an unknown user.
    if path.is_file():
        source = ["--model", str(path.absolute()), "--offline"]
    elif REPOSITORY.fullmatch(name) and not name.lower().endswith(".gguf"):
        source = ["--hf-repo", name, "--no-mmproj"]
    else:
        raise ModelError(
            f"There is no model file {path.absolute()}. Name a GGUF file, as in local:~/models/coder.gguf, "
            "or a Hugging Face repository, as in local:OWNER/REPOSITORY:Q4_K_M."
        )
    if not (program := find_program("llama-server")):
        raise ModelError(
            "A local: model needs llama-server on PATH. Install llama.cpp, with `brew install llama.cpp`, "
            "`winget install llama.cpp` or `conda install -c conda-forge llama.cpp`."
        )
    return [program, *source]


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
