"""`/rewind` and `/undo`: going back, in a way that can itself be taken back."""

import asyncio
from pathlib import Path

from lsp_agent.agent.calls import close_open_calls
from lsp_agent.agent.commands.invocation import Invocation
from lsp_agent.agent.commands.markdown import code, plain
from lsp_agent.agent.commands.window import compact
from lsp_agent.agent.compaction import OFFERS
from lsp_agent.agent.current import Current
from lsp_agent.agent.events import Offer, Output, ReviewChanged
from lsp_agent.context.items import first_line
from lsp_agent.context.rebuild import Span
from lsp_agent.conversation.entries import (
    Change,
    Command,
    Drop,
    Entry,
    Epoch,
    Note,
    Prompt,
    Record,
    Remembered,
    Rewind,
)
from lsp_agent.instructions.memory import MemoryChange
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.workspace.checkpoints import BEYOND_REACH, FileChange, Restored, uninterrupted

_LISTED = 20
_WAYS = {
    "": "Rewind the chat and the code",
    "chat": "Rewind the chat only",
    "code": "Restore the code only",
    "from": "Summarise from here on",
    "upto": "Summarise up to here",
}


def _changes_after(current: Current, number: int) -> list[FileChange]:
    """What happened on disk stays a fact, even where its part of the chat was rewound."""
    records = [record for record in current.log.all(Change) if record.id > number]
    return [FileChange(**change) for record in records for change in record.entry.files]


def rewind_offers(current: Current) -> list[Offer]:
    offers, files = [], set[str]()
    changes = list(current.log.all(Change))
    for back, record in enumerate(reversed(current.log.live(Prompt)), 1):
        while changes and changes[-1].id > record.id:
            files |= {change["path"] for change in changes.pop().entry.files}
        detail = (
            f"{len(files)} {'file' if len(files) == 1 else 'files'} changed since"
            if files
            else "no file changed"
        )
        offers.append(Offer(first_line(record.entry.text), f"/rewind {back}", detail))
    return offers


async def rewind_command(call: Invocation) -> Output:
    current = call.current
    prompts = current.log.live(Prompt)
    if not call.argument:
        offers = rewind_offers(current)[:_LISTED]
        lines = [f"{back}. {plain(offer.title)} ({offer.detail})" for back, offer in enumerate(offers, 1)]
        ways = [f"- {code(f'/rewind N {way}')}: {title}" for way, title in _WAYS.items()]
        return call.output(
            "\n".join([*lines, "", *ways]) if lines else "There is no prompt to go back to.", offers[:5]
        )
    count, *rest = call.argument.split()
    way = "".join(rest).replace("both", "")
    if count == "undo":
        return await _undo_last(call, "rewind")
    if not (count.isdecimal() and len(count) < 10 and 1 <= int(count) <= len(prompts)) or way not in _WAYS:
        raise call.usage(
            f"There {'is 1 prompt' if len(prompts) == 1 else f'are {len(prompts)} prompts'} to go back to."
        )
    target = prompts[-int(count)]
    if way in ("from", "upto"):
        return await _summarise(call, target, way)
    rewind = Rewind(target.id - target.entry.lead, chat=way != "code", code=way != "chat")
    what = {"": "the chat and the code", "chat": "the chat", "code": "the code"}[way]
    text = f"Rewound {what} to before: {plain(first_line(target.entry.text))}"
    return call.output("\n\n".join([text, *await _rewind(current, rewind)]), [Offer("Undo", "/undo rewind")])


async def _rewind(current: Current, rewind: Rewind) -> list[str]:
    """Returns what to tell the user of the files."""
    project, thread = current.project, current.thread
    close_open_calls(thread)
    changes = _changes_after(current, rewind.first)
    thread.window.append(rewind)

    def names(changed: list[FileChange]) -> str:
        return ", ".join(
            dict.fromkeys(shown(Path(change.path), project.root) for change in changed if not change.lost)
        )

    told: list[str] = []
    note = (
        f"Work that is no longer in this conversation changed these files: {names(changes)}."
        if changes
        else ""
    )
    if rewind.code:
        restored = await uninterrupted(_restore(current, changes))
        told = [f"Restored {plain(names(restored.changes))}."] if restored.changes else []
        told += [plain(problem) for problem in restored.problems]
        if any(record.id > rewind.first for record in thread.log.all(Command)):
            told.append(BEYOND_REACH)
        undone = (
            f"The user put these files back as they were earlier. Read them again: {names(restored.changes)}."
        )
        note = undone if restored.changes and not rewind.chat else note if restored.problems else ""
    if note and (thread.window.items or not rewind.chat):
        thread.window.append(Note(note))
    if rewind.chat:
        thread.instructions.forget_touches()
        current.redraw()
    else:
        current.conversation.changes.review.clear()
        project.emit(ReviewChanged())
    return told


async def _restore(current: Current, changes: list[FileChange]) -> Restored:
    restored = await current.project.checkpoints.restore(changes)
    current.conversation.changes.record(restored.changes)
    return restored


async def _summarise(call: Invocation, target: Record[Prompt], way: str) -> Output:
    close_open_calls(call.current.thread)
    items = call.current.thread.window.items
    if not any(item.id == target.id and item.form == "whole" for item in items):
        raise UserError("That prompt has been compacted already. Choose a later one, or use /compact.")
    first = target.id - target.entry.lead
    at = next(at for at, item in enumerate(items) if first <= item.id <= target.id)
    if way == "from":
        focus = f"only what happened from the message that begins “{first_line(target.entry.text)}” onwards"
        return call.output(await compact(call, focus, Span(head=items[:at])), OFFERS)
    if not any(item.role == "assistant" for item in items[:at]):
        raise UserError("There is nothing before that prompt to summarise.")
    return call.output(await compact(call, span=Span(tail=items[at:])), OFFERS)


async def undo_command(call: Invocation) -> Output:
    return await _undo_last(call, *call.argument.split()[:2])


async def _undo_last(call: Invocation, kind: str = "", number: str = "") -> Output:
    current, log = call.current, call.current.log
    candidates: dict[str, list[Record[Entry]]] = {
        "compaction": [
            record for record in log.live(Epoch) if record.entry.reason in ("summary", "clearing")
        ],
        "rewind": [*log.all(Rewind)],
        "memory": [record for record in log.standing(Remembered) if number in ("", str(record.id))],
    }
    if kind and kind not in candidates:
        raise call.usage()
    records = [record for name, found in candidates.items() if kind in ("", name) for record in found]
    if not records:
        raise UserError(
            f"There is no {kind or 'compaction, rewind or memory'} to undo. /rewind takes back a prompt."
        )
    record = max(records, key=lambda record: record.id)
    match entry := record.entry:
        case Epoch():
            return call.output(_undo_compaction(current, record.id, entry))
        case Rewind():
            later = sum(prompt.id > record.id for prompt in log.live(Prompt)) if entry.chat else 0
            told = await _rewind(current, Rewind(record.id, entry.chat, entry.code))
            aside = (
                [f"The {later} prompts since then are set aside; `/undo rewind` brings them back."]
                if later
                else []
            )
            return call.output("\n\n".join(["The rewind is undone.", *told, *aside]))
        case _:
            assert isinstance(entry, Remembered)
            change = MemoryChange(**entry.change)
            await asyncio.to_thread(current.project.memory.undo, change)
            log.append(Drop(record.id))
            return call.output(f"Undone: {plain(change.summary)}")


def _undo_compaction(current: Current, number: int, epoch: Epoch) -> str:
    window, budget = current.thread.window, current.thread.budget
    since = [item for item in window.items if item.id > number]
    window.rewrite("undo", [*window.items_before(number - epoch.lead), *since])
    current.log.append(Drop(number))
    text = f"The compaction is undone: the window holds {window.used:,} tokens again."
    if window.used >= budget.compacts_at:
        text += " The next prompt will compact it again, unless you first use `/drop ID` or `/compact FOCUS`."
    return text
