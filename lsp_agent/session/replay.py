"""A stored conversation as the events that would draw it."""

from itertools import pairwise

from lsp_agent.agent.calls import SKILL_CALL
from lsp_agent.agent.stored_rows import restored
from lsp_agent.api import events
from lsp_agent.context.items import first_line
from lsp_agent.log.entries import Command, Ended, Epoch, Plan, Prompt, Reply, Result, Row
from lsp_agent.log.log import Log
from lsp_agent.model.catalog import remark_in
from lsp_agent.session.past_rows import past_row
from lsp_agent.system.json import Json

_MOST_ENTRIES = 1000


def replay(log: Log) -> list[events.Event]:
    records = log.history(last=_MOST_ENTRIES)
    drawn: list[events.Event] = []
    if len(records) == _MOST_ENTRIES:
        drawn.append(
            events.Notice("Only the latest part of this conversation is shown. /export has all of it.")
        )
    arguments: dict[str, Json] = {}
    rows = {record.entry.call_id for record in records if isinstance(record.entry, Row)}
    for record in records:
        match entry := record.entry:
            case Prompt():
                drawn.append(events.Prompt(f"entry-{record.id}", entry.text, entry.attachments))
            case Reply():
                arguments = {call["id"]: call["input"] for call in entry.calls}
                drawn += [
                    events.Thinking(block["thinking"]) for block in entry.blocks if block.get("thinking")
                ]
                remarks = (remark_in(*pair, entry.model) for pair in pairwise(entry.blocks))
                drawn += [events.Text(remark) for remark in remarks if remark]
                drawn += [events.Text(entry.said)] if entry.said else []
            case Result() if not entry.row:
                drawn += past_row(entry, arguments.get(entry.call_id), log.store.root)
            case Result() | Row():
                drawn += restored(entry)
            case Command() if entry.call_id.startswith(SKILL_CALL) and entry.call_id not in rows:
                call_id = f"entry-{record.id}"
                title = f"Bash {first_line(entry.text)} (for a skill)"
                drawn.append(events.ToolCall(call_id, "Bash", title, kind="command"))
                drawn.append(events.ToolResult(call_id, "Its output went into the skill's text."))
            case Ended():
                broken = [events.BrokenCheck(**each) for each in entry.broken]
                told = filter(None, [entry.reason, *(each.sentence for each in broken)])
                drawn += map(events.Notice, told)
                drawn.append(events.PastTurn(entry.outcome, entry.changes, entry.checks, broken))
            case Plan():
                drawn.append(events.Output("plan", entry.text))
            case Epoch(reason="summary" | "clearing") if record.id not in log.dropped:
                drawn.append(events.Notice("The conversation was compacted here."))
    return drawn
