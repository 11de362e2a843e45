"""Commands that show the window or make room in it."""

from lsp_agent.agent.compaction import OFFERS
from lsp_agent.api.events import Output
from lsp_agent.commands.context_report import report
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, fenced, plain
from lsp_agent.context.breakdown import is_droppable
from lsp_agent.context.items import Item, first_line
from lsp_agent.context.pins import key_of
from lsp_agent.context.quotes import not_whole
from lsp_agent.log.entries import (
    Command,
    Drop,
    Epoch,
    Feedback,
    Plan,
    Prompt,
    Reply,
    Result,
    SkillUse,
    Summary,
)
from lsp_agent.log.log import Log
from lsp_agent.system.errors import UserError


@command("", "Show what fills the context window")
async def context_command(call: Invocation) -> Output:
    checkout = call.session.checkout
    await call.session.project.counter.loaded()
    breakdown = call.session.context(checkout.path(call.argument) if call.argument else None)
    return call.output(report(breakdown, checkout.root), breakdown.advice)


@command("ID", "Show one item of the context", asks="The id of the item to show")
async def show_command(call: Invocation) -> Output:
    if not call.argument:
        raise call.usage()
    item = call.session.item_with_id(call.argument)
    return call.output(f"Item {item.id}: {code(item.label(call.session.cwd))}\n\n{fenced(item.entry.text)}")


@command(
    "ID", "Remove one item from the context", "idle", asks="The id of the item to remove from the context"
)
async def drop_command(call: Invocation) -> Output:
    if not call.argument:
        raise call.usage()
    window, meter = call.session.window, call.session.agent.meter
    item = call.session.item_with_id(call.argument)
    if not is_droppable(item):
        raise UserError(f"Item {item.id} cannot be dropped: it tells the model its mode or environment.")
    await call.session.project.counter.loaded()
    before = meter()
    versions = [each.id for each in window.items if item.key and each.key == item.key]
    keys = [f"file:{path}" for path in getattr(item.entry, "paths", [])]
    if item.key and not item.key.startswith(("plan", "skill:", "work", "history")):
        keys.append(item.key)
    drops = [Drop(number, keys) for number in {item.id, *versions, *_copies(call.session.log, item)}]
    for pin in window.pins.all():
        if item.id == pin.entry.target or item.key == key_of(pin):
            drops = [Drop(pin.id), *window.pins.drops_of_notes(pin), *drops]
    window.append(*drops)
    return call.output(f"Dropped {code(item.label(call.session.cwd))}: {before:,} → {meter():,} tokens.")


def _copies(log: Log, item: Item) -> list[int]:
    """The entries from which compaction would bring the item's text back."""
    entry = item.entry
    calls = [c["id"] for c in entry.calls] if isinstance(entry, Reply) else [getattr(entry, "call_id", "")]
    text = entry.task if isinstance(entry, Prompt) else entry.text
    carries_skill = (
        isinstance(entry, Prompt) or item.key or (isinstance(entry, Result) and entry.tool == "Skill")
    )
    return [
        *(record.id for record in log.live(Command) if record.entry.call_id in calls),
        *(
            record.id
            for record in log.live(Feedback)
            if record.entry.call_id in calls and record.id != item.id
        ),
        *(record.id for record in log.live(SkillUse) if carries_skill and record.entry.text in text),
        *(record.id for record in log.live(Plan) if item.key == "plan"),
    ]


@command(
    "[FOCUS]",
    "Summarise the conversation to make room",
    "idle",
    asks="What the summary should focus on (optional)",
)
async def compact_command(call: Invocation) -> Output:
    session = call.session
    epochs = [record for record in session.log.live(Epoch) if record.entry.reason == "summary"]
    since = epochs[-1].id if epochs else 0
    if not any(
        item.id > since and isinstance(item.entry, Prompt | Reply | Result) for item in session.window.items
    ):
        return call.output(
            "Nothing to compact: "
            + ("nothing was added since the last compaction." if since else "the conversation is empty.")
        )
    return call.output(await call.session.agent.compact(call.argument), OFFERS)


@command("", "Show the last summary, and which of your messages were cut")
async def summary_command(call: Invocation) -> Output:
    items = call.session.window.items
    summaries = [
        item.entry.text for item in items if isinstance(item.entry, Summary) and item.form == "whole"
    ]
    missing = [
        f"- #{record.id}, {'in part' if partly else 'left out'}: {plain(first_line(record.entry.text))}"
        for record, partly in not_whole(call.session.window)
    ]
    listed = (
        ["Your messages that were shortened or left out of the context:", "\n".join(missing)]
        if missing
        else []
    )
    return call.output("\n\n".join([*summaries, *listed]) or "There is no summary in the context.")
