"""The WebFetch tool: one page, as Markdown."""

from __future__ import annotations

import asyncio
import importlib
import re
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import size_text
from lsp_agent.system.json import Json
from lsp_agent.system.text import decode
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe

if TYPE_CHECKING:
    from httpx2 import URL, Response

MAX_DOWNLOAD_BYTES = 2 * 1024 * 1024
MAX_PAGE_CHARS = 100_000
MAX_REDIRECTS = 10
MAX_TAGS = 30_000
TIMEOUT_SECONDS = 30
_HEADERS = {"User-Agent": "lsp-agent", "Accept": "text/markdown, text/html;q=0.9, */*;q=0.5"}
_TEXT = re.compile(r"text/|application/(.*\+)?(json|xml|javascript|yaml|x-yaml|toml|x-sh)$|$")


class WebFetch(Tool):
    name = "WebFetch"
    kind = "fetch"
    label = "Fetch"
    subject = "url"
    is_timed = True
    unlisted = {"offset": {"type": "integer", "minimum": 0}}
    harmless = ("prompt",)  # The model gets the page itself.
    parallel = True

    def __init__(self) -> None:
        self.description = describe(__file__)
        self.schema = {"type": "object", "properties": {"url": {"type": "string"}}, "required": ["url"]}

    def hook_response(self, arguments: Json, outcome: Outcome) -> Json:
        return {**super().hook_response(arguments, outcome), "url": arguments["url"], "result": outcome.text}

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        await asyncio.to_thread(importlib.import_module, "httpx2")
        url = _checked(arguments["url"].strip())

        async def run(_: str | None) -> Outcome:
            import httpx2

            try:
                return await _fetch(url, arguments.get("offset", 0))
            except TimeoutError:
                raise UserError(f"{url} did not arrive within {TIMEOUT_SECONDS} s.") from None
            except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
                raise UserError(f"Cannot fetch {url}: {str(error) or type(error).__name__}") from error

        # The rules judge the address as the client has understood it, not as the model wrote it.
        return Action(f"Fetch {url}", Call(self.name, url=str(url)), run)


def _checked(text: str) -> URL:
    import httpx2

    try:
        url = httpx2.URL(text)
        is_web = url.scheme in ("http", "https") and re.fullmatch(rb"[\w.:-]+", url.raw_host)
    except (httpx2.InvalidURL, ValueError) as error:
        raise UserError(f"{text[:200]!r} is not a valid address: {error}") from error
    if not is_web or not 0 < (url.port or 80) < 65536:
        raise UserError(f"{text[:200]!r} is not a web address. Give a whole http:// or https:// URL.")
    if url.userinfo:
        raise UserError("An address with a user name or password is not fetched.")
    return url


def _is_same_site(old: URL, new: URL) -> bool:
    return old.raw_host == new.raw_host and old.port == new.port and new.scheme in (old.scheme, "https")


async def _fetch(url: URL, offset: int) -> Outcome:
    import httpx2

    from lsp_agent.system.tls import ssl_context

    client = await asyncio.to_thread(
        lambda: httpx2.AsyncClient(headers=_HEADERS, timeout=None, verify=ssl_context())
    )
    async with asyncio.timeout(TIMEOUT_SECONDS), client:
        for _ in range(MAX_REDIRECTS + 1):
            async with client.stream("GET", url) as response:
                if response.next_request is None:
                    data = await _download(response)
                    break
                target = _checked(str(response.next_request.url))
            if not _is_same_site(url, target):
                return Outcome(f"{url} redirects to another site. To follow it, fetch {target}")
            url = target
        else:
            raise UserError(f"{url} redirects more than {MAX_REDIRECTS} times.")
    text = await asyncio.to_thread(_as_text, response, data[:MAX_DOWNLOAD_BYTES])
    if response.is_error:
        return Outcome(
            f"{url} answered {response.status_code} {response.reason_phrase}.\n\n{text[:2000]}", True
        )
    if offset and offset >= len(text):
        raise UserError(f"The offset is past the end: the page has {len(text):,} characters.")
    text, end = text[offset:], offset + MAX_PAGE_CHARS
    if len(text) > MAX_PAGE_CHARS:
        text = (
            f"{text[:MAX_PAGE_CHARS]}\n\n[The page is cut at {end:,} characters. For more, use offset={end}.]"
        )
    elif len(data) > MAX_DOWNLOAD_BYTES:
        text += f"\n\n[The download was cut at {size_text(MAX_DOWNLOAD_BYTES)}.]"
    return Outcome(text or "The page has no text.")


def _kind(response: Response) -> str:
    return response.headers.get("content-type", "").partition(";")[0].strip().lower()


async def _download(response: Response) -> bytes:
    if not _TEXT.match(_kind(response)) and not response.is_error:
        raise UserError(f"{response.url} is {_kind(response)}, not text, so it was not downloaded.")
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk[: MAX_DOWNLOAD_BYTES + 1 - len(data)]
        if len(data) > MAX_DOWNLOAD_BYTES:
            break
    return bytes(data)


def _as_text(response: Response, data: bytes) -> str:
    text = None
    with suppress(LookupError, ValueError):
        text = data.decode(response.charset_encoding or "", errors="replace")
    text = decode(data).text if text is None else text
    is_html = "html" in _kind(response) or (not _kind(response) and text.lstrip().startswith("<"))
    return (_markdown(text, str(response.url)) if is_html else text).strip()


def _markdown(html: str, url: str) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    # Each tag costs about a kilobyte and, when nested, more than constant time.
    kept = html.split("<", MAX_TAGS)[:-1]
    is_cut = len(kept) == MAX_TAGS
    page = BeautifulSoup("<".join(kept) if is_cut else html, "html.parser")
    for element in page(["script", "style", "noscript", "template", "svg", "iframe"]):
        element.extract()
    for image in page("img", src=re.compile("^data:")):
        image["src"] = ""
    for link in page("a", href=True):
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    try:
        text = MarkdownConverter(heading_style="ATX", escape_underscores=False).convert_soup(page)
    except RecursionError:
        text = page.get_text("\n")
    return re.sub(r"\n{3,}", "\n\n", text) + (
        f"\n\n[The page is cut at {MAX_TAGS:,} tags.]" if is_cut else ""
    )
