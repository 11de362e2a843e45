"""What a run reads: its prompt, piped input, or a stream of JSON messages."""

import asyncio
import json
import sys
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from typing import BinaryIO, TypeVar

from lsp_agent.api.requests import Attached, Request
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.text import decode

T = TypeVar("T")
MAX_INPUT = 10 * 1024 * 1024
_TOO_LARGE = "is over the limit of 10 MiB. Put it in a file, and ask the agent to search that."
_PATIENCE = 3.0


async def blocking(read: Callable[[], T]) -> T:
    """Waits for a read that may never end. Its thread, unlike an executor's, does not hold up the exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(read())
        except (OSError, ValueError) as error:
            future.set_exception(UserError(f"Cannot read the input: {error}"))

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(future)


def _stdin() -> BinaryIO:
    # Not sys.stdin, whose lock a waiting thread would hold while the interpreter exits.
    return open(sys.stdin.fileno(), "rb", closefd=False)


async def one_request(prompt: str) -> AsyncIterator[Request | UserError]:
    piped = ""
    if sys.stdin and not sys.stdin.isatty():
        hint = "lsp-agent: waiting for piped input. If there is none, redirect it from /dev/null.\n"
        timer = asyncio.get_running_loop().call_later(_PATIENCE, sys.stderr.write, hint)
        data = await blocking(lambda: _stdin().read(MAX_INPUT + 1))
        timer.cancel()
        if len(data) > MAX_INPUT:
            yield UserError(f"The piped input {_TOO_LARGE}")
            return
        piped = decode(data).text if data.strip() else ""
    if prompt.strip():
        yield Request(prompt, attached=[Attached("Piped input", piped)] if piped else [], typed=True)
    elif piped:
        yield Request(piped.strip())
    else:
        yield UserError('There is no prompt. Pipe one in, or give it first, as in `lsp-agent "Why?" -c`.')


async def streamed_requests(
    prompt: str, on_message: Callable[[Json], None]
) -> AsyncIterator[Request | UserError]:
    """A request, or what is wrong, for each line."""
    if prompt.strip():
        yield Request(prompt, typed=True)
    stream, number = _stdin(), 0
    while line := await blocking(lambda: stream.readline(MAX_INPUT + 1)):
        number += 1
        if len(line) > MAX_INPUT:
            yield UserError(f"Line {number} of the input {_TOO_LARGE}")
            return
        if line.strip():
            try:
                request = _request(message := json.loads(line))
            except (ValueError, RecursionError) as error:
                shape = '{"type": "user", "message": {"role": "user", "content": "…"}}'
                yield UserError(f"Line {number} of the input is not of the form {shape}: {error}")
            else:
                on_message(message)
                yield request


def _request(line: object) -> Request:
    match line:
        case {"type": "user", "message": {"content": str(text)}}:
            return Request(text, typed=True)
        case {"type": "user", "message": {"content": list(blocks)}}:
            texts, images = [], []
            for block in blocks:
                match block:
                    case {"type": "text", "text": str(text)}:
                        texts.append(text)
                    case {"type": "image", "source": {"data": str(data)}}:
                        images.append(Attached("Image", image=data))
                    case _:
                        raise ValueError("a block is neither text nor an image in base64")
            return Request("\n\n".join(texts), attached=images, typed=True)
    raise ValueError("it is not a user message")
