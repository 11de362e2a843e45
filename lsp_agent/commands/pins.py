"""Pins: words and items that stay in the window, whatever is compacted."""

import re
from pathlib import Path

from lsp_agent.api.events import Offer, Output
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, plain
from lsp_agent.context.clearing import cleared
from lsp_agent.context.items import Item, first_line
from lsp_agent.context.pins import key_of, number_of
from lsp_agent.log.entries import (
    Choice,
    Content,
    Drop,
    Epoch,
    Instruction,
    Pin,
    Prompt,
    Record,
    Reply,
)
from lsp_agent.session.session import Session
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.links import check_links

_SHARE = 0.2
# Characters. Shorter text stays until the next compaction, since taking it out would cost the prompt cache.
_WORTH_REMOVING = 1000


@command(
    "[TEXT | #ID]",
    "Keep something in the context through compaction, or list the pins",
    asks="What to keep through every compaction, or nothing to list the pins",
)
async def pin_command(call: Invocation) -> Output:
    session, window = call.session, call.session.window
    await session.project.counter.loaded()
    pins = window.pins.all()
    if not call.argument:
        listed = [f"{at}. {_described(pin.entry)}" for at, pin in enumerate(pins, 1)]
        return call.output("\n".join(listed) or "Nothing is pinned. `/pin TEXT` keeps TEXT in the context.")
    item = _item(session, call.argument) if re.fullmatch(r"#\d+", call.argument) else None
    new = Pin(item.label(session.cwd), item.id) if item else Pin(call.argument)
    if any(pin.entry == new or (item and item.key == key_of(pin)) for pin in pins):
        return call.output("That is pinned already.")
    if item:
        _check_kind(item)
    _check_room(session, new)
    name = [] if session.choices.name else [Choice("name", first_line(new.text, 48))]
    before = session.agent.meter()
    record = Record(session.log.append(new, *name)[0].id, new)
    if any(each.id == new.target and not each.is_intact for each in window.items):
        window.rewrite("thinking", window.items)
    text = f"Pinned as {len(pins) + 1}: {_described(new)}"
    if item and session.agent.meter() > before:
        text += f"\n\nIt is back in the context: {before:,} → {session.agent.meter():,} tokens."
    if item and isinstance(item.entry, Reply) and item.entry.calls:
        text += (
            "\n\nThe pin keeps the reply's text and tool calls. Pin the calls' results separately if you "
            "need them."
        )
    offers = [Offer("Unpin", f"/unpin #{number_of(record)}")]
    if not item or isinstance(item.entry, Prompt):
        offers.append(Offer("Move into CLAUDE.md", f"/promote #{number_of(record)}"))
    return call.output(text, offers)


def _described(pin: Pin) -> str:
    return plain(first_line(pin.text, 200)) + (f" (#{pin.target})" if pin.target else "")


def _item(session: Session, written: str) -> Item:
    """An item of the window, or one that compaction took out of it."""
    number = int(written[1:]) if len(written) < 12 else 0
    for record in session.log.get([number]) if session.log.is_visible(number) else []:
        if isinstance(record.entry, Content):
            return Item(record.id, record.entry)
    return session.item_with_id(written)


def _check_kind(item: Item) -> None:
    if isinstance(item.entry, Instruction):
        raise UserError("An instruction file needs no pin: it is loaded from disk whenever it applies.")
    if item.key:
        raise UserError(
            f"Item {item.id} needs no pin: it is restored after each compaction for as long as it applies."
        )
    if not (item.entry.text.strip() or getattr(item.entry, "images", None)):
        raise UserError(f"Item {item.id} has no text or image to keep.")


def _check_room(session: Session, new: Pin) -> None:
    window, room = session.window, session.agent.state.budget.share(_SHARE)
    limit = f"Pins are limited to {room:,} tokens in total"
    if len(new.text) > 20 * room:
        raise UserError(f"{limit}, and this is far more. Shorten it.")
    size = window.tokens([Item(0, window.pins.note(Record(0, new)))])
    taken = window.tokens(Item(0, note) for note in window.pins.notes())
    if size > room:
        raise UserError(f"{limit}, and this takes {size:,}. Pin the part that matters, with /pin TEXT.")
    if taken + size > room:
        raise UserError(f"{limit}. They take {taken:,}, and this would add {size:,}. First /unpin one.")


def _chosen(call: Invocation) -> Record[Pin]:
    """By its place in the list, its id or its item's, or words that only it holds."""
    pins, wanted = call.session.window.pins.all(), call.argument
    found = [pin for at, pin in enumerate(pins, 1) if wanted == str(at)]
    found = found or [pin for pin in pins if wanted in (f"#{pin.id}", f"#{number_of(pin)}", pin.entry.text)]
    if not found and not wanted.lstrip("#").isdigit():
        found = [pin for pin in pins if wanted.casefold() in pin.entry.text.casefold()]
    if len(found) != 1:
        raise call.usage(f"{'Several pins match' if found else 'No pin matches'}; /pin lists them.")
    return found[0]


@command("N | #ID | TEXT | all", "Remove a pin", asks="The number or text of the pin to remove, or all")
async def unpin_command(call: Invocation) -> Output:
    session, window = call.session, call.session.window
    await session.project.counter.loaded()
    pins = window.pins.all() if call.argument == "all" else [_chosen(call)]
    before, lines = session.agent.meter(), []
    for pin in pins:
        _remove(session, pin)
        lines.append(f"Unpinned: {_described(pin.entry)}")
        if any(item.id == pin.entry.target and item.is_intact for item in window.items):
            drop = code(f"/drop {pin.entry.target}")
            lines.append(f"Compaction may now remove it from the context. {drop} removes it at once.")
    if (after := session.agent.meter()) < before:
        lines.append(f"Context: {before:,} → {after:,} tokens.")
    return call.output("\n\n".join(lines) or "Nothing is pinned.")


def _remove(session: Session, pin: Record[Pin], quietly: bool = False) -> None:
    """Frees what only the pin kept in the window. Unless `quietly`, the model is told of text that stays."""
    window, target = session.window, pin.entry.target
    drop = Drop(pin.id, [key_of(pin)] if quietly else [])
    if target or len(pin.entry.text) >= _WORTH_REMOVING:
        window.append(drop, *window.pins.drops_of_notes(pin))
    else:
        session.log.append(drop)
    epochs = [record for record in session.log.live(Epoch) if record.entry.reason in ("summary", "clearing")]
    if epochs and epochs[-1].id > target:
        items = [cleared(window, item) if item.id == target else item for item in window.items]
        if items != window.items:
            window.rewrite("thinking", items)


def project_file(root: Path) -> Path:
    """The team's instruction file. One that exists comes first: a new CLAUDE.md hides an AGENTS.md."""
    paths = [root / name for name in ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md", ".claude/AGENTS.md")]
    return next((path for path in paths if path.is_file() and path.stat().st_size), paths[0])


@command("N | TEXT", "Move a pin into CLAUDE.md", asks="The number or text of the pin to move into CLAUDE.md")
async def promote_command(call: Invocation) -> Output:
    checkout, pin = call.session.checkout, _chosen(call)
    if not (pinned := call.session.window.pins.text(pin)).strip():
        raise UserError("That pin has no text to move.")
    path = project_file(checkout.root)
    check_links(path, checkout.root, "Add the line yourself.")

    def with_pin(text: str | None) -> str:
        text = text or ""
        end = "\r\n" if "\r\n" in text else "\n"
        gap = end if text and not text.endswith("\n") else ""
        return f"{text}{gap}- {f'{end}  '.join(pinned.splitlines())}{end}"

    # Not logged: it is the user's own edit, and like the pin it outlasts a rewind.
    await checkout.checkpoints.record_change(path, with_pin)
    _remove(call.session, pin, quietly=True)
    return call.output(f"Moved into {plain(shown(path, checkout.root))}: {plain(first_line(pin.entry.text))}")
