"""The WebSearch tool: titles, addresses and a summary, from the model service's own search."""

import re
from collections.abc import Sequence
from typing import Protocol

from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe

MAX_SEARCHES = 3
MAX_PAGES = 20
MAX_SUMMARY_CHARS = 4000
MAX_QUERY_CHARS = 1000
_FILTERS = ("allowed_domains", "blocked_domains")
_DOMAINS = {"type": "array", "items": {"type": "string", "minLength": 1}}
_ERRORS = {
    "invalid_tool_input": "the service did not accept the query or the domains",
    "query_too_long": "the query is too long",
    "request_too_large": "the request is too large",
    "too_many_requests": "the service is limiting searches; try again later",
    "unavailable": "the service's search is unavailable; try again later",
    "max_uses_exceeded": f"one call makes at most {MAX_SEARCHES} searches",
}


class Searcher(Protocol):
    def is_available(self) -> bool: ...

    async def search(self, query: str, server_tool: Json) -> tuple[list[Json], bool]:
        """The blocks of the service's reply, and whether it came to its end."""


class WebSearch(Tool):
    name = "WebSearch"
    kind = "fetch"
    label = "Search the web for"
    subject = "query"
    is_timed = True
    unlisted = {"query": {"pattern": r"\S", "maxLength": MAX_QUERY_CHARS}} | dict.fromkeys(_FILTERS, _DOMAINS)
    aliases = {"query": ("q", "search_query", "search_term"), "allowed_domains": ("domains",)}
    parallel = True

    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self.description = describe(__file__)
        self.schema = {
            "type": "object",
            "properties": {"query": {"type": "string"}, "allowed_domains": {"type": "array"}},
            "required": ["query"],
        }

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        if not self._searcher.is_available():
            raise UserError("This model's provider has no web search. WebFetch can read a known address.")
        filters = {name: list(map(_domain, arguments[name])) for name in _FILTERS if arguments.get(name)}
        if len(filters) > 1:
            raise UserError("Give allowed_domains or blocked_domains, not both.")
        query = " ".join(arguments["query"].split())
        tool = {"type": "web_search_20250305", "name": "web_search", "max_uses": MAX_SEARCHES, **filters}

        async def run(_: str | None) -> Outcome:
            return _outcome(*await self._searcher.search(query, tool))

        return Action(f"Search the web for {query}", Call(self.name), run)


def _domain(written: str) -> str:
    """The service takes no scheme, and a domain there covers those below it."""
    return re.sub(r"^(https?://)?(\*\.)?", "", written.strip()).rstrip("/")


def _outcome(blocks: Sequence[Json], finished: bool) -> Outcome:
    pages: dict[str, str] = {}
    errors: dict[str, None] = {}
    summary, searched = "", False
    for block in blocks:
        match block:
            case {"type": "web_search_tool_result", "content": list(found)}:
                summary, searched = "", True  # Text before a search only announces it.
                pages |= {page["url"]: _line(page) for page in found if page.get("url")}
            case {"type": "web_search_tool_result", "content": {"error_code": code}}:
                errors[_ERRORS.get(code) or _short(code, 100)] = None
            case {"type": "text", "text": text}:
                summary += text
    if not searched and errors:
        return Outcome(f"The search failed: {'; '.join(errors)}.", is_error=True)
    if not searched:  # Any text would be the model's memory, passed off as a result.
        cause = "The service or gateway may not have web search." if finished else "Its reply ended early."
        return Outcome(f"No search was made. {cause}", is_error=True)
    lines = list(pages.values())[:MAX_PAGES] or ["The search found nothing."]
    if len(pages) > MAX_PAGES:
        lines.append(f"[{len(pages) - MAX_PAGES} more pages are left out.]")
    if pages and (summary := summary.strip()):
        lines.append(f"\nA model's summary of these pages:\n{summary[:MAX_SUMMARY_CHARS]}")
    if errors:
        lines.append(f"[Another search failed: {'; '.join(errors)}.]")
    if not finished or len(summary) > MAX_SUMMARY_CHARS:
        lines.append("[The summary is incomplete.]")
    return Outcome("\n".join(lines))


def _line(page: Json) -> str:
    age = f" ({_short(page['page_age'], 40)})" if page.get("page_age") else ""
    return f"- {_short(page.get('title') or 'Untitled', 150)}{age}: {_short(page['url'], 2000)}"


def _short(value: object, length: int) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= length else f"{text[:length]}…"
