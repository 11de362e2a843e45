"""Commands that show the window or make room in it."""

from lsp_agent.agent.calls import close_open_calls
from lsp_agent.agent.commands.context_report import report
from lsp_agent.agent.commands.invocation import Invocation
from lsp_agent.agent.commands.markdown import code, fenced
from lsp_agent.agent.compaction import OFFERS, ask_hooks, summarise
from lsp_agent.agent.current import Current
from lsp_agent.agent.events import Offer, Output
from lsp_agent.context.breakdown import is_droppable
from lsp_agent.context.items import Item
from lsp_agent.context.rebuild import Span
from lsp_agent.conversation.entries import (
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
from lsp_agent.conversation.log import Log
from lsp_agent.system.errors import UserError


def item_with_id(current: Current, written: str) -> Item:
    for item in current.thread.window.items:
        if str(item.id) == written.removeprefix("#") and item.form != "dropped":
            return item
    raise UserError(f"The window has no item {written[:40]}. /context lists the largest with their ids.")


async def context_command(call: Invocation) -> Output:
    project = call.current.project
    await project.counter_loaded()
    breakdown = call.current.breakdown(project.path(call.argument) if call.argument else None)
    offers = [Offer(advice.title, advice.text, advice.detail) for advice in breakdown.advice]
    return call.output(report(breakdown, project.root), offers)


async def show_command(call: Invocation) -> Output:
    if not call.argument:
        raise call.usage()
    item = item_with_id(call.current, call.argument)
    return call.output(
        f"Item {item.id}: {code(item.label(call.current.project.root))}\n\n{fenced(item.entry.text)}"
    )


async def drop_command(call: Invocation) -> Output:
    if not call.argument:
        raise call.usage()
    window = call.current.thread.window
    item = item_with_id(call.current, call.argument)
    if not is_droppable(item):
        raise UserError(f"Item {item.id} tells the model its mode or surroundings, so it has to stay.")
    await call.current.project.counter_loaded()
    before = window.used
    versions = [each.id for each in window.items if each is item or (item.key and each.key == item.key)]
    keys = [f"file:{path}" for path in getattr(item.entry, "paths", [])]
    if item.key and not item.key.startswith(("plan", "skill:", "work", "history")):
        keys.append(item.key)
    window.append(*(Drop(number, keys) for number in [*versions, *_copies(call.current.log, item)]))
    return call.output(
        f"Dropped {code(item.label(call.current.project.root))}: {before:,} → {window.used:,} tokens."
    )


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
        *([int(item.key.removeprefix("pin:"))] if item.key.startswith("pin:") else []),
    ]


async def compact_command(call: Invocation) -> Output:
    thread = call.current.thread
    epochs = [record for record in thread.log.live(Epoch) if record.entry.reason == "summary"]
    since = epochs[-1].id if epochs else 0
    if not any(
        item.id > since and isinstance(item.entry, Prompt | Reply | Result) for item in thread.window.items
    ):
        return call.output(
            "Nothing to compact: " + ("nothing is new since the last time." if since else "it is empty.")
        )
    return call.output(await compact(call, call.argument), OFFERS)


async def compact(call: Invocation, focus: str = "", span: Span | None = None) -> str:
    thread = call.current.thread
    close_open_calls(thread)
    await thread.project.counter_loaded()
    steering = [
        await ask_hooks(thread, "manual", focus),
        f"The user asks you to focus on: {focus}" if focus else "",
    ]
    await thread.project.client.discover(thread.model, thread.show_wait)
    return await summarise(thread, "manual", "\n".join(filter(None, steering)), span)


async def summary_command(call: Invocation) -> Output:
    items = call.current.thread.window.items
    summaries = [
        item.entry.text for item in items if isinstance(item.entry, Summary) and item.form == "whole"
    ]
    return call.output("\n\n".join(summaries) or "The window holds no summary.")
