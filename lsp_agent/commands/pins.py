"""Pins: words that stay in the window, whatever is compacted."""

import re
from pathlib import Path

from lsp_agent.api.events import Offer, Output
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import plain
from lsp_agent.context.items import first_line
from lsp_agent.log.entries import Choice, Drop, Pin, Record
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.links import check_links

_SHARE = 0.2


@command(
    "[TEXT | #ID]",
    "Keep something in the window for good, or list the pins",
    asks="What to keep through every compaction, or nothing to list the pins",
)
async def pin_command(call: Invocation) -> Output:
    session, log = call.session, call.session.log
    pins = log.standing(Pin)
    if not call.argument:
        listed = [f"{at}. {plain(first_line(pin.entry.text, 200))}" for at, pin in enumerate(pins, 1)]
        return call.output("\n".join(listed) or "Nothing is pinned. `/pin TEXT` keeps TEXT in the window.")
    text = call.argument
    if re.fullmatch(r"#\d+", text):
        text = session.item_with_id(text).entry.text
    if any(pin.entry.text == text for pin in pins):
        return call.output("That is pinned already.")
    room = session.agent.state.budget.share(_SHARE)
    together = "\n".join([text, *(pin.entry.text for pin in pins)])
    if len(together) > 20 * room or session.tokens(together) > room:
        raise UserError(
            f"Pins may take {room:,} tokens in all, and this would pass that. Shorten it, or /unpin one."
        )
    name = [] if session.choices.name else [Choice("name", first_line(text, 48))]
    record = log.append(Pin(text), *name)[0]
    offers = [Offer("Unpin", f"/unpin #{record.id}"), Offer("Move into CLAUDE.md", f"/promote #{record.id}")]
    return call.output(f"Pinned as {len(pins) + 1}: {plain(first_line(text, 200))}", offers)


def _chosen(call: Invocation) -> Record[Pin]:
    """By its place in the list, its entry, or words that only it holds."""
    pins, wanted = call.session.log.standing(Pin), call.argument
    found = [pin for at, pin in enumerate(pins, 1) if wanted in (str(at), f"#{pin.id}", pin.entry.text)]
    if not found and not wanted.lstrip("#").isdigit():
        found = [pin for pin in pins if wanted.casefold() in pin.entry.text.casefold()]
    if len(found) != 1:
        raise call.usage(f"{'Several pins match' if found else 'No pin matches'}; /pin lists them.")
    return found[0]


@command("N | TEXT | all", "Remove a pin", asks="The number or text of the pin to remove, or all")
async def unpin_command(call: Invocation) -> Output:
    log = call.session.log
    pins = log.standing(Pin) if call.argument == "all" else [_chosen(call)]
    log.append(*(Drop(pin.id) for pin in pins))
    return call.output(
        "\n\n".join(f"Unpinned: {plain(first_line(p.entry.text))}" for p in pins) or "Nothing is pinned."
    )


def project_file(root: Path) -> Path:
    """The team's instruction file. One that exists comes first: a new CLAUDE.md hides an AGENTS.md."""
    paths = [root / name for name in ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md", ".claude/AGENTS.md")]
    return next((path for path in paths if path.is_file() and path.stat().st_size), paths[0])


@command("N | TEXT", "Move a pin into CLAUDE.md", asks="The number or text of the pin to move into CLAUDE.md")
async def promote_command(call: Invocation) -> Output:
    checkout, pin = call.session.checkout, _chosen(call)
    path = project_file(checkout.root)
    check_links(path, checkout.root, "Add the line yourself.")

    def with_pin(text: str | None) -> str:
        text = text or ""
        end = "\r\n" if "\r\n" in text else "\n"
        gap = end if text and not text.endswith("\n") else ""
        return f"{text}{gap}- {f'{end}  '.join(pin.entry.text.splitlines())}{end}"

    # Not logged: it is the user's own edit, and like the pin it outlasts a rewind.
    await checkout.checkpoints.record_change(path, with_pin)
    call.session.log.append(Drop(pin.id, [f"pin:{pin.id}"]))
    return call.output(f"Moved into {plain(shown(path, checkout.root))}: {plain(first_line(pin.entry.text))}")
