"""`/rewind`: going back to before a prompt."""

from dataclasses import replace

from lsp_agent.agent.compaction import OFFERS
from lsp_agent.api.events import Draft, Offer, Output
from lsp_agent.commands.invocation import Invocation, Picker, command
from lsp_agent.commands.markdown import code, plain
from lsp_agent.commands.undo import undo_last
from lsp_agent.context.items import first_line
from lsp_agent.context.rebuild import KeptWhole
from lsp_agent.log.entries import (
    Change,
    Prompt,
    Record,
    Rewind,
)
from lsp_agent.session.rewinding import IMPORTED_UP_TO, go_back
from lsp_agent.session.session import Session
from lsp_agent.system.errors import UserError

_LISTED = 20
_WAYS = {
    "": "Rewind the chat and the code",
    "chat": "Rewind the chat only",
    "code": "Restore the code only",
    "from": "Summarise from here on",
    "upto": "Summarise up to here",
}


def _offers(session: Session, lasting: bool = False) -> list[Offer]:
    """`lasting` ones name their prompt, as a count would soon mean another."""
    offers, files = [], set[str]()
    changes = list(session.log.all(Change))
    for back, record in enumerate(reversed(session.log.live(Prompt)), 1):
        while changes and changes[-1].id > record.id:
            files |= {change["path"] for change in changes.pop().entry.files}
        detail = (
            f"{len(files)} {'file' if len(files) == 1 else 'files'} changed since"
            if files
            else "no file changed"
        )
        if record.id <= session.log.choice(IMPORTED_UP_TO, 0):
            detail = f"{detail} here; " * bool(files) + "Claude Code's changes are not undone"
        offers.append(
            Offer(first_line(record.entry.text), f"/rewind {f'#{record.id}' if lasting else back}", detail)
        )
    return offers


def _ways(offer: Offer, detail: str = "") -> list[Offer]:
    return [
        Offer(title, f"{offer.text} {way}".strip(), detail if way in ("", "code") else "")
        for way, title in _WAYS.items()
    ]


def _picker_offers(call: Invocation) -> list[Offer]:
    """The argument is the id of one prompt, or empty for all."""
    if not call.argument:
        return [replace(offer, variants=_ways(offer)) for offer in _offers(call.session)]
    text = f"/rewind #{call.session.scheduler.entry_of(call.argument)}"
    offer = next(each for each in _offers(call.session, lasting=True) if each.text == text)
    return _ways(offer, offer.detail)


@command(
    "[N [code | chat | from | upto]]",
    "Go back to before the Nth last prompt",
    "exclusive",
    picker=Picker("Rewind to before a prompt", _picker_offers),
)
async def rewind_command(call: Invocation) -> Output:
    session = call.session
    prompts = session.log.live(Prompt)
    if not call.argument:
        offers = _offers(session, lasting=True)[:_LISTED]
        lines = [f"{back}. {plain(offer.title)} ({offer.detail})" for back, offer in enumerate(offers, 1)]
        ways = [f"- {code(f'/rewind N {way}')}: {title}" for way, title in _WAYS.items()]
        return call.output(
            "\n".join([*lines, "", *ways]) if lines else "There is no prompt to go back to.", offers[:5]
        )
    count, *rest = call.argument.split()
    way = "".join(rest).replace("both", "")
    if count == "undo":
        return await undo_last(call, "rewind")
    numbers = [f"#{record.id}" for record in reversed(prompts)]
    count = str(numbers.index(count) + 1) if count in numbers else count
    if not (count.isdecimal() and len(count) < 10 and 1 <= int(count) <= len(prompts)) or way not in _WAYS:
        raise call.usage(
            f"There {'is 1 prompt' if len(prompts) == 1 else f'are {len(prompts)} prompts'} to go back to."
        )
    target = prompts[-int(count)]
    if way in ("from", "upto"):
        return await _summarise(call, target, way)
    rewind = Rewind(target.id - target.entry.lead, chat=way != "code", code=way != "chat")
    number, report, told = await go_back(session, rewind)
    if rewind.chat:
        session.emit(Draft(target.entry.text))
    what = " and ".join(["the chat"] * rewind.chat + ["the code"] * bool(report.touched))
    lead = [f"Rewound {what} to before: {plain(first_line(target.entry.text))}"] if what else []
    lead += ["No file was changed."] if rewind.code and not report.touched else []
    offers = [Offer("Undo", f"/undo rewind {number}")] if what else []
    return call.output("\n\n".join([*lead, *map(plain, told)]), offers)


async def _summarise(call: Invocation, target: Record[Prompt], way: str) -> Output:
    call.session.agent.close_open_calls()
    items = call.session.window.items
    if not any(item.id == target.id and item.form == "whole" for item in items):
        raise UserError("That prompt has been compacted already. Choose a later one, or use /compact.")
    first = target.id - target.entry.lead
    at = next(at for at, item in enumerate(items) if first <= item.id <= target.id)
    if way == "from":
        focus = f"only what happened from the message that begins “{first_line(target.entry.text)}” onwards"
        return call.output(await call.session.agent.compact(focus, KeptWhole(head=items[:at])), OFFERS)
    if not any(item.role == "assistant" for item in items[:at]):
        raise UserError("There is nothing before that prompt to summarise.")
    return call.output(await call.session.agent.compact(whole=KeptWhole(tail=items[at:])), OFFERS)
