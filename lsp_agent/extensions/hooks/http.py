"""Posts an event to an HTTP hook."""

import asyncio
import json
import os
import re
from collections.abc import Mapping

import httpx2

from lsp_agent.settings.hooks import Hook
from lsp_agent.settings.values import Settings
from lsp_agent.system.credentials import without_credentials
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.processes import OUTPUT_LIMIT
from lsp_agent.system.tls import ssl_context
from lsp_agent.system.url_patterns import url_matches

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


async def post(hook: Hook, body: bytes, settings: Settings, variables: Mapping[str, str]) -> str:
    """The answer: nothing, or a JSON object. A message never quotes the address or a header."""
    try:
        url = httpx2.URL(hook.command)
        if settings.hook_urls is not None and not any(allows(each, url) for each in settings.hook_urls):
            raise UserError("its address is not in allowedHttpHookUrls")
        headers = httpx2.Headers(_headers(hook, settings, variables))
        headers.setdefault("Content-Type", "application/json")
        client = await asyncio.to_thread(_client, url)
        async with client, client.stream("POST", url, content=body, headers=headers) as response:
            if not response.is_success:
                raise UserError(f"it answered {response.status_code} {response.reason_phrase}")
            data = bytearray()
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > OUTPUT_LIMIT:
                    raise UserError("its answer is too long")
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, OverflowError, OSError) as error:
        raise UserError(f"the request failed ({type(error).__name__})") from None
    return _answer(hook, data.decode("utf-8-sig", errors="replace").strip())


def _client(url: httpx2.URL) -> httpx2.AsyncClient:
    uses_proxy = url.host not in _LOOPBACK
    return httpx2.AsyncClient(
        timeout=None, follow_redirects=False, trust_env=uses_proxy, verify=ssl_context()
    )


def _answer(hook: Hook, text: str) -> str:
    try:
        answer: Json = json.loads(text or "{}")
    except (ValueError, RecursionError):
        raise UserError("its answer is not JSON") from None
    if not isinstance(answer, dict):
        raise UserError("its answer is not a JSON object")
    if hook.event == "WorktreeCreate" and isinstance(specific := answer.get("hookSpecificOutput"), dict):
        return str(specific.get("worktreePath", ""))
    return json.dumps(answer) if answer else ""


def allows(pattern: str, url: httpx2.URL) -> bool:
    """A bare host stands only for its top page."""
    is_bare = "/" not in pattern.split("://", 1)[-1] and not pattern.endswith("*")
    return url_matches(f"{pattern}/" if is_bare else pattern, str(url))


def _headers(hook: Hook, settings: Settings, variables: Mapping[str, str]) -> dict[str, str]:
    known = without_credentials({**os.environ, **settings.env, **variables})
    allowed = set(hook.header_variables)
    if settings.hook_variables is not None:
        allowed &= set(settings.hook_variables)

    def value_of(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return known.get(name, "") if name in allowed else ""

    filled = {name: re.sub(r"\$\{(\w+)\}|\$([A-Z_a-z]\w*)", value_of, text) for name, text in hook.headers}
    return {name: re.sub(r"[\r\n\0]", "", text).strip() for name, text in filled.items()}
