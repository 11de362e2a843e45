"""The Recall tool: get back what has left the window."""

import asyncio
import re
from collections.abc import Callable
from pathlib import Path

from lsp_agent.log.entries import Command, Content, Entry, Instruction, Output, Plan, Record, Result, SkillUse
from lsp_agent.log.log import Log
from lsp_agent.log.passages import Source, around, best_passages
from lsp_agent.log.search import Held, Hit, Known, parse, search
from lsp_agent.permissions.call import Call
from lsp_agent.permissions.effects import Flow
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.text import one_line
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.facts import Facts, Heading

_SIZES = (900, 500, 400, 300, 300)  # Characters of each excerpt, the best first.
_WEAKEST = 0.7  # Of the best hit's score.
_DISTINCTIVE = 80  # Characters. A shorter text may be repeated by chance.
_ID = re.compile(r"#?(?:([0-9a-f]{8}):)?(\d{1,9})")
_LONGEST_NOTE = "\n[999,999,999 characters follow. Use offset 999999999.]"
_Recallable = Content | SkillUse | Plan | Output
_SPEAKERS = {"Prompt": "the user", "Feedback": "the user", "Reply": "you"}


class Recall(Tool):
    """`cap` says how many characters of a result would be sent, or 0 if all."""

    name = "Recall"
    kind = "search"
    parallel = True

    def __init__(self, log: Log, cap: Callable[[str], int], holdings: Callable[[], list[Held]]) -> None:
        self._holdings = holdings
        self._log = log
        self._cap = cap
        self.description = describe(__file__)
        self.schema = {
            "type": "object",
            "properties": {
                "query": {"type": "string"},
                "id": {"type": ["integer", "string"]},
                "offset": {"type": "integer", "minimum": 0},
                "length": {"type": "integer", "minimum": 1},
                "earlier": {"type": "boolean"},
            },
        }

    @classmethod
    def heading(cls, arguments: Json, root: Path) -> Heading:
        wanted, query = str(arguments.get("id", "")).strip(), str(arguments.get("query") or "").strip()
        title = f"Look up item {wanted}" if wanted else f"Search history for {query}"
        return Heading(title.strip(), cls.kind)

    @classmethod
    def success(cls, arguments: Json, text: str) -> Facts:
        return Facts(summary="no matches" if text.startswith("Nothing found") else "")

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        wanted, query = str(arguments.get("id", "")).strip(), arguments.get("query", "").strip()
        if not wanted and not query:
            raise UserError("Give a query or an id.")
        if not wanted and arguments.get("offset"):
            raise UserError("An offset needs an id.")

        async def run(_: str | None) -> Outcome:
            if wanted:
                length = int(arguments.get("length", scope.result_bytes))
                entry, offset = self._entry(wanted, scope), int(arguments.get("offset", 0))
                if query:
                    size = min(length, scope.result_bytes, sum(_SIZES))
                    return Outcome(await asyncio.to_thread(_within, entry.text, query, offset, size))
                return self._page(entry, offset, length, scope.result_bytes)
            return await self._search(query, arguments.get("earlier", False), scope)

        return Action(self.heading(arguments, scope.workspace.root).title, Call(self.name), run)

    def _entry(self, wanted: str, scope: Scope) -> _Recallable:
        log: Log | None = self._log
        found = _ID.fullmatch(wanted)
        if found and found[1] and not self._log.id.startswith(found[1]):
            store = self._log.store
            ids = [listing.id for listing in store.conversations() if listing.id.startswith(found[1])]
            log = Log.read(store, ids[0]) if ids else None
        records = log.get([int(found[2])]) if found and log and log.is_visible(int(found[2])) else []
        if not log or not records or not isinstance(entry := records[0].entry, _Recallable):
            raise UserError(f"There is nothing to recall with id {wanted}.")
        if self._is_private(entry, log.id, scope):
            raise UserError(f"The item {wanted} holds text of a private file. Use Read on the file.")
        return entry

    def _page(self, entry: _Recallable, offset: int, length: int, size: int) -> Outcome:
        page = _fitting(entry.text[offset : offset + min(size, length)], size - 200)
        page = page[: self._cap(page + _LONGEST_NOTE) or None]
        end = offset + len(page)
        more = (
            f"\n[{len(entry.text) - end:,} characters follow. Use offset {end}.]"
            if end < len(entry.text)
            else ""
        )
        return Outcome(page + more, images=getattr(entry, "images", ()))

    async def _search(self, query: str, earlier: bool, scope: Scope) -> Outcome:
        log, held = self._log, self._holdings()
        known = Known(log.id, {each.record.id: each.lacking for each in held})
        hits = await asyncio.to_thread(search, log.store.root, query, None if earlier else log.id, known)
        whole = [each.record for each in held if not each.lacking]
        parts = self._excerpts(hits, [record.entry.text for record in whole], scope)
        if not parts:
            parts = ["Nothing found. Try fewer or other words" + ("." if earlier else ", or earlier: true.")]
        return Outcome("\n\n".join([*parts, *_still_there(query, whole)]))

    def _excerpts(self, hits: list[Hit], texts: list[str], scope: Scope) -> list[str]:
        """Those of the best hits, less what the model has in `texts` or in an earlier excerpt."""
        parts: list[str] = []
        best = 0.0
        for hit in hits:
            if len(parts) == len(_SIZES) or hit.score < best * _WEAKEST:
                break
            entry = hit.record.entry
            text: str = getattr(entry, "text", "")
            gist = text[slice(*around(text, hit.start, hit.end, min(_SIZES)))]
            copies = [*parts, *texts] if len(gist) > _DISTINCTIVE else []
            if any(gist in each for each in copies) or self._is_private(entry, hit.conversation, scope):
                continue
            best = best or hit.score
            start, end = around(text, hit.start, hit.end, _SIZES[len(parts)])
            prefix = "" if hit.conversation == self._log.id else f"{hit.conversation[:8]}:"
            part = f", from character {start} of {len(text)}" if end - start < len(text) else ""
            parts.append(f"[id {prefix}{hit.record.id}, {_source(entry)}{part}]\n{text[start:end]}")
        return parts

    def _is_private(self, entry: Entry, conversation: str, scope: Scope) -> bool:
        """The yes that let a file be read then does not last, and a rule may have been added since."""
        if isinstance(entry, Output) or (isinstance(entry, Result) and entry.tool == "Bash"):
            log = self._log if conversation == self._log.id else Log.read(self._log.store, conversation)
            commands = [each.entry.text for each in log.all(Command) if each.entry.call_id == entry.call_id]
            paths = [path for text in commands for path in Flow.of(text, scope.workspace.root).shown]
        else:
            names = [entry.path] if isinstance(entry, Instruction) else getattr(entry, "paths", ())
            paths = [Path(name) for name in names]
        return not all(map(scope.readable, paths))


def _within(text: str, query: str, offset: int, size: int) -> str:
    """The best passages of one entry, in its order."""
    found = best_passages(parse(query), [Source(text, "", offset, len(text))], len(_SIZES) + 1)
    good = [each for each in found if each.score >= found[0].score * _WEAKEST]
    shown = good[: len(_SIZES)]
    spans = sorted(around(text, each.start, each.end, size // max(len(shown), 3)) for each in shown)
    parts = [f"[from character {start} of {len(text)}]\n{text[start:end]}" for start, end in spans]
    if len(good) > len(shown):
        parts.append("[There are more matches. Narrow the query, or give an offset to search from.]")
    return "\n\n".join(parts) or "Nothing found in it. Try fewer or other words."


def _still_there(query: str, whole: list[Record[Content]]) -> list[str]:
    """Points at the matches that were skipped, so that the model does not take them for lost."""
    words, found = parse(query).words, []
    for record in reversed(whole):
        text = record.entry.text.lower()
        if all(word in text for word in words):
            found.append(f"id {record.id} ({_source(record.entry)})")
    return [f"Skipped, as still in your context: {', '.join(found[:3])}."] if found else []


def _source(entry: Entry) -> str:
    kind = type(entry).__name__
    return one_line(getattr(entry, "title", None) or _SPEAKERS.get(kind, kind.lower()), 80)


def _fitting(text: str, size: int) -> str:
    return text.encode()[: max(size, 200)].decode(errors="ignore")
