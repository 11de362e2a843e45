"""A stored conversation as the events that would draw it."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from lsp_agent.agent.calls import SKILL_CALL
from lsp_agent.agent.stored_rows import restored
from lsp_agent.agent.user_command import USER_CALL
from lsp_agent.api import events
from lsp_agent.context.items import first_line
from lsp_agent.log.entries import (
    Change,
    Command,
    Ended,
    Entry,
    Epoch,
    OtherChange,
    Plan,
    Prompt,
    Record,
    Reply,
    Result,
    Row,
)
from lsp_agent.log.log import Log
from lsp_agent.model.catalog import remark_in
from lsp_agent.session.past_rows import past_row
from lsp_agent.system.json import Json

_MOST_ENTRIES = 1000
_MOST_SUBAGENTS = 20  # The latest ones are shown with their steps.
_MOST_SUBAGENT_ENTRIES = 200


def replay(log: Log, running: Mapping[str, events.ToolCall]) -> list[events.Event]:
    """`running` are the calls that have not ended."""
    records = log.history(last=_MOST_ENTRIES, without=(Change, OtherChange))  # One call may log 1,000.
    drawn: list[events.Event] = []
    if len(records) == _MOST_ENTRIES:
        drawn.append(
            events.Notice("Only the latest part of this conversation is shown. /export has all of it.")
        )
    drawn += _Replay(log, records, running).drawn()
    shown = {event.id for event in drawn if isinstance(event, events.ToolCall)}
    return drawn + [call for call in running.values() if call.id not in shown]


class _Replay:
    """Of one log. `parent` is the call that started it, if it is a subagent's."""

    def __init__(
        self,
        log: Log,
        records: Sequence[Record[Entry]],
        running: Mapping[str, events.ToolCall],
        parent: str | None = None,
    ) -> None:
        self._log, self._records, self._running, self._parent = log, records, running, parent
        self._arguments: dict[str, Json] = {}
        calls = [record.entry for record in records if isinstance(record.entry, Result | Row)]
        self._endings = {each.call_id: each for each in calls if isinstance(each, Row) and each.replaces}
        self._started = {each.call_id for each in calls if not (isinstance(each, Row) and each.replaces)}
        subagents = [each.row["subagent"] for each in calls if "subagent" in each.row]
        self._subagents = set(subagents[-_MOST_SUBAGENTS:])

    def drawn(self) -> list[events.Event]:
        return [event for record in _as_they_began(self._records) for event in self._of(record)]

    def _of(self, record: Record[Entry]) -> list[events.Event]:
        match entry := record.entry:
            case Reply():
                self._arguments = {call["id"]: call["input"] for call in entry.calls}
                return self._reply(entry)
            case Result() | Row():
                return self._call(entry)
            case _ if self._parent:
                pass
            case Prompt():
                return [events.Prompt(f"entry-{record.id}", entry.text, entry.attachments)]
            # Before format 5, a skill's command left no row.
            case Command() if entry.call_id.startswith(SKILL_CALL) and self._lacks_row(entry.call_id):
                call_id, title = f"entry-{record.id}", f"Bash {first_line(entry.text)} (for a skill)"
                return [
                    events.ToolCall(call_id, "Bash", title, kind="command"),
                    events.ToolResult(call_id, "Its output went into the skill's text."),
                ]
            case Ended():
                broken = [events.BrokenCheck(**each) for each in entry.broken]
                told = filter(None, [entry.reason, *(each.sentence for each in broken)])
                end = events.PastTurn(entry.outcome, entry.changes, entry.checks, broken)
                return [*map(events.Notice, told), end]
            case Plan():
                return [events.Output("plan", entry.text)]
            case Epoch(reason="summary" | "clearing") if record.id not in self._log.dropped:
                return [events.Notice("The conversation was compacted here.")]
        return []

    def _lacks_row(self, call_id: str) -> bool:
        return call_id not in self._started and call_id not in self._running

    def _reply(self, reply: Reply) -> list[events.Event]:
        thoughts = [block["thinking"] for block in reply.blocks if block.get("thinking")]
        said = [*(remark_in(*pair, reply.model) for pair in pairwise(reply.blocks)), reply.said]
        return [
            *(events.Thinking(text, self._parent) for text in thoughts),
            *(events.Text(text, self._parent) for text in said if text),
        ]

    def _call(self, entry: Result | Row) -> list[events.Event]:
        if isinstance(entry, Result) and not entry.row:
            arguments = self._arguments.get(entry.call_id)
            return [*past_row(entry, arguments, self._log.store.root, self._parent)]
        if isinstance(entry, Row) and entry.replaces:
            return []
        call, result = restored(entry, self._parent)
        if ending := self._endings.get(call.id):
            result = restored(ending)[1]
        steps: list[events.Event] = []
        if entry.row.get("subagent") in self._subagents:
            log = Log.read(self._log.store, entry.row["subagent"])
            steps = _Replay(log, log.history(last=_MOST_SUBAGENT_ENTRIES), self._running, call.id).drawn()
        return [call, *steps] if call.id in self._running else [call, *steps, result]


def _as_they_began(records: Sequence[Record[Entry]]) -> list[Record[Entry]]:
    """A `!command`, a skill's call or a plan is logged before the prompt or the call that it belongs to."""
    ordered: list[Record[Entry]] = []
    waiting: list[Record[Entry]] = []  # Those, since the last entry that was drawn.
    for record in records:
        match entry := record.entry:
            case Row() | Plan():
                waiting.append(record)
                continue
            case Prompt():
                own = [each for each in waiting if each.id >= record.id - entry.lead]
                follows = any(_follows_prompt(each.entry) for each in own)
                inside = own if follows else []
            case Result():
                inside = waiting
            case Reply() | Ended() | Epoch():
                inside = []
            case _:
                ordered.append(record)
                continue
        ordered += [*waiting[: len(waiting) - len(inside)], record, *inside]
        waiting = []
    return ordered + waiting


def _follows_prompt(entry: Entry) -> bool:
    return isinstance(entry, Row) and (entry.call_id.startswith(USER_CALL) or entry.row["kind"] == "agent")
