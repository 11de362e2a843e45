"""A stored conversation as the events that would draw it."""

from itertools import pairwise

from lsp_agent.agent.call import SHOWN_RESULT
from lsp_agent.agent.calls import SKILL_CALL
from lsp_agent.api import events
from lsp_agent.context.items import first_line
from lsp_agent.log.entries import Command, Ended, Epoch, Plan, Prompt, Reply, Result
from lsp_agent.log.log import Log
from lsp_agent.model.catalog import remark_in
from lsp_agent.system.text import head_and_tail

_MOST_ENTRIES = 1000


def replay(log: Log) -> list[events.Event]:
    records = log.history(last=_MOST_ENTRIES)
    drawn: list[events.Event] = []
    if len(records) == _MOST_ENTRIES:
        drawn.append(
            events.Notice("Only the latest part of this conversation is shown. /export has all of it.")
        )
    for record in records:
        match entry := record.entry:
            case Prompt():
                drawn.append(events.Prompt(f"entry-{record.id}", entry.text, entry.attachments))
            case Reply():
                drawn += [
                    events.Thinking(block["thinking"]) for block in entry.blocks if block.get("thinking")
                ]
                remarks = (remark_in(*pair, entry.model) for pair in pairwise(entry.blocks))
                drawn += [events.Text(remark) for remark in remarks if remark]
                drawn += [events.Text(entry.said)] if entry.said else []
            case Result():
                drawn.append(events.ToolCall(entry.call_id, entry.tool, entry.title))
                drawn.append(
                    events.ToolResult(entry.call_id, head_and_tail(entry.text, SHOWN_RESULT), entry.is_error)
                )
            case Command() if entry.call_id.startswith(SKILL_CALL):
                call_id = f"entry-{record.id}"
                drawn.append(events.ToolCall(call_id, "Bash", f"Bash {first_line(entry.text)} (for a skill)"))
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
