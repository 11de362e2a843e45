"""`/export` and `/handoff`: the conversation as a document."""

import itertools
import os
from pathlib import Path

from lsp_agent.api.events import Offer, Open, Output
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, fenced, plain
from lsp_agent.context.facts import changed_files
from lsp_agent.context.quotes import Room, Words
from lsp_agent.log.entries import Command, Pin, Plan, Prompt, Reply, Result, Summary
from lsp_agent.log.log import Log
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.links import check_links
from lsp_agent.system.prompts import prompt

_COMMANDS = 20


def _free_name(root: Path, stem: str) -> Path:
    names = (f"{stem}.md" if count == 1 else f"{stem}-{count}.md" for count in itertools.count(1))
    return next(root / name for name in names if not os.path.lexists(root / name))


async def _target(call: Invocation, stem: str, heading: str) -> Path:
    """Where to write. Only an earlier document of the same kind is ever replaced."""
    checkout = call.session.checkout
    path = checkout.path(call.argument) if call.argument else _free_name(checkout.root, stem)
    check_links(path, checkout.root, "Name another file, or give the link's target.")
    old = await checkout.workspace.read(path)
    if old and old.strip() and not old.startswith(heading):
        raise UserError(f"{shown(path, checkout.root)} already exists with other content. Name another file.")
    return path


async def _write(call: Invocation, path: Path, text: str) -> str:
    checkout = call.session.checkout
    await checkout.checkpoints.record_change(path, lambda _: text)
    call.session.emit(Open(path))
    return shown(path, checkout.root)


@command("[FILE]", "Export this conversation as Markdown")
async def export_command(call: Invocation) -> Output:
    heading = "# Conversation: "
    text = f"{heading}{plain(call.session.choices.name)}\n\n{_transcript(call.session.log)}\n"
    if not call.argument and not call.session.options.editor:
        return call.output(text)
    path = await _target(call, "conversation", heading)
    return call.output(f"Exported to {code(await _write(call, path, text))}.")


def _transcript(log: Log) -> str:
    parts = []
    for record in log.history():
        if record.id in log.dropped:
            continue
        match entry := record.entry:
            case Prompt():
                parts += [
                    "## User",
                    entry.text,
                    *(f"Attached: {code(name)}" for name in entry.attachments),
                    "## Agent",
                ]
            case Reply() if entry.said:
                parts.append(entry.said)
            case Result():
                parts += [
                    f"**{plain(entry.title)}**{_ending(entry)}",
                    fenced(entry.text),
                ]
            case Summary() | Plan() | Pin():
                parts += [f"### {type(entry).__name__}", entry.text]
    return "\n\n".join(parts)


@command(
    "[FILE]", "Write handoff notes for a new conversation", "idle", asks="The file for the notes (optional)"
)
async def handoff_command(call: Invocation) -> Output:
    state, log, root = call.session.agent.state, call.session.log, call.session.cwd
    if not log.live(Prompt):
        raise UserError("There is nothing to hand off yet.")
    heading = "# Handoff: "
    path = await _target(call, "HANDOFF", heading)
    notes = await call.session.agent.write_about_window(prompt(__file__, "handoff"))
    room = Room(state.budget.share(0.05), state.budget.share(0.1), state.budget.share(0.1))
    said = (await Words.of(state.window)).besides(set()).quoted(room).items
    lists = {
        "Files touched": [code(shown(each, root)) for each in changed_files(log)],
        "Commands": [code(record.entry.text) for record in log.live(Command)[-_COMMANDS:]],
        "Pinned": [state.window.pins.text(pin) for pin in state.window.pins.all()],
        "What the user said, in order": [item.excerpt for item in said],
    }
    sections = [
        "\n".join([f"## {title}\n", *("- " + line.replace("\n", "\n  ") for line in lines)])
        for title, lines in lists.items()
        if lines
    ]
    text = "\n\n".join([heading + plain(call.session.name), notes, *sections]) + "\n"
    name = await _write(call, path, text)
    fresh = code(f"Carry on from @{name}")
    return call.output(f"Wrote {code(name)}. After `/clear`, say: {fresh}", [Offer("Clear", "/clear")])


def _ending(result: Result) -> str:
    state = result.row.get("state", "failed" if result.is_error else "")
    return state and f" ({state})"
