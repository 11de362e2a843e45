"""The Recall tool: get back what has left the window."""

import asyncio
import re
from collections.abc import Callable
from pathlib import Path

from lsp_agent.log.entries import Command, Content, Entry, Instruction, Plan, Result, SkillUse
from lsp_agent.log.log import Log
from lsp_agent.log.search import Hit, search, terms_of
from lsp_agent.permissions.call import Call
from lsp_agent.permissions.effects import Flow
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe

_HITS = 8
_SEARCH_BYTES = 12_000
_ID = re.compile(r"#?(?:([0-9a-f]{8}):)?(\d{1,9})")
_LONGEST_NOTE = "\n[999,999,999 characters follow. Use offset 999999999.]"
_SPEAKERS = {"Prompt": "the user", "Feedback": "the user", "Reply": "you"}


class Recall(Tool):
    """`cap` says how many characters of a result would be sent, or 0 if all."""

    name = "Recall"
    parallel = True

    def __init__(self, log: Log, cap: Callable[[str], int]) -> None:
        self._log = log
        self._cap = cap
        self.description = describe(__file__)
        self.schema = {
            "type": "object",
            "properties": {
                "query": {"type": "string"},
                "id": {"type": ["integer", "string"]},
                "offset": {"type": "integer", "minimum": 0},
                "earlier": {"type": "boolean"},
            },
        }

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        wanted, query = str(arguments.get("id", "")).strip(), arguments.get("query", "").strip()
        if not wanted and not query:
            raise UserError("Give a query or an id.")

        async def run(_: str | None) -> Outcome:
            if wanted:
                return self._fetch(wanted, int(arguments.get("offset", 0)), scope)
            return await self._search(query, arguments.get("earlier", False), scope)

        return Action(f"Recall {wanted or query}", Call(self.name), run)

    def _fetch(self, wanted: str, offset: int, scope: Scope) -> Outcome:
        size = scope.result_bytes
        log: Log | None = self._log
        found = _ID.fullmatch(wanted)
        if found and found[1] and not self._log.id.startswith(found[1]):
            store = self._log.store
            ids = [listing.id for listing in store.conversations() if listing.id.startswith(found[1])]
            log = Log.read(store, ids[0]) if ids else None
        records = log.get([int(found[2])]) if found and log and log.is_visible(int(found[2])) else []
        if not log or not records or not isinstance(entry := records[0].entry, Content | SkillUse | Plan):
            raise UserError(f"There is nothing to recall with id {wanted}.")
        if self._is_private(entry, log.id, scope):
            raise UserError(f"The item {wanted} holds text of a private file. Use Read on the file.")
        page = _fitting(entry.text[offset : offset + size], size - 200)
        page = page[: self._cap(page + _LONGEST_NOTE) or None]
        end = offset + len(page)
        more = (
            f"\n[{len(entry.text) - end:,} characters follow. Use offset {end}.]"
            if end < len(entry.text)
            else ""
        )
        return Outcome(page + more, images=getattr(entry, "images", ()))

    async def _search(self, query: str, earlier: bool, scope: Scope) -> Outcome:
        log = self._log
        hits = await asyncio.to_thread(search, log.store.root, query, None if earlier else log.id, _HITS)
        hits = [hit for hit in hits if not self._is_private(hit.record.entry, hit.conversation, scope)]
        if not hits:
            return Outcome(
                "Nothing found. Try fewer or other words" + ("." if earlier else ", or earlier: true.")
            )
        each = min(scope.result_bytes, _SEARCH_BYTES) // len(hits) - 200
        return Outcome("\n\n".join(self._excerpt(hit, query, each) for hit in hits))

    def _is_private(self, entry: Entry, conversation: str, scope: Scope) -> bool:
        """The yes that let a file be read then does not last, and a rule may have been added since."""
        if isinstance(entry, Result) and entry.tool == "Bash":
            log = self._log if conversation == self._log.id else Log.read(self._log.store, conversation)
            commands = [each.entry.text for each in log.all(Command) if each.entry.call_id == entry.call_id]
            paths = [path for text in commands for path in Flow.of(text, scope.workspace.root).shown]
        else:
            names = [entry.path] if isinstance(entry, Instruction) else getattr(entry, "paths", ())
            paths = [Path(name) for name in names]
        return not all(map(scope.readable, paths))

    def _excerpt(self, hit: Hit, query: str, size: int) -> str:
        entry = hit.record.entry
        text: str = getattr(entry, "text", "")
        matches = (re.search(re.escape(term), text, re.IGNORECASE) for term in terms_of(query))
        at = next((match.start() for match in matches if match), 0)
        start = 0 if len(text.encode()) <= size else max(0, at - size // 8)
        shown = _fitting(text[start : start + size], size)
        prefix = "" if hit.conversation == self._log.id else f"{hit.conversation[:8]}:"
        kind = type(entry).__name__
        source = getattr(entry, "title", None) or _SPEAKERS.get(kind, kind.lower())
        part = f", from character {start} of {len(text)}" if len(shown) < len(text) else ""
        return f"[id {prefix}{hit.record.id}, {source}{part}]\n{shown}"


def _fitting(text: str, size: int) -> str:
    return text.encode()[: max(size, 200)].decode(errors="ignore")
