"""`/export` and `/handoff`: the conversation as a document."""

import itertools
import os
from pathlib import Path

from lsp_agent.agent.calls import close_open_calls
from lsp_agent.agent.commands.invocation import Invocation
from lsp_agent.agent.commands.markdown import code, fenced, plain
from lsp_agent.agent.events import Offer, Open, Output
from lsp_agent.context.facts import changed_files
from lsp_agent.context.quotes import quote
from lsp_agent.context.summary import write_about
from lsp_agent.conversation.entries import Command, Pin, Plan, Prompt, Reply, Result, Summary
from lsp_agent.conversation.log import Log
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.links import check_links
from lsp_agent.system.prompts import prompt
from lsp_agent.system.text import head_and_tail

_COMMANDS = 20


def _free_name(root: Path, stem: str) -> Path:
    names = (f"{stem}.md" if count == 1 else f"{stem}-{count}.md" for count in itertools.count(1))
    return next(root / name for name in names if not os.path.lexists(root / name))


async def _target(call: Invocation, stem: str, heading: str) -> Path:
    """Where to write. Only an earlier document of the same kind is ever replaced."""
    project = call.current.project
    path = project.path(call.argument) if call.argument else _free_name(project.root, stem)
    check_links(path, project.root, "Name another file, or that one by its own path.")
    old = await project.workspace.read(path)
    if old and old.strip() and not old.startswith(heading):
        raise UserError(f"{shown(path, project.root)} exists and holds something else. Name another file.")
    return path


async def _write(call: Invocation, path: Path, text: str) -> str:
    project = call.current.project
    await project.checkpoints.record_change(path, lambda _: text)
    project.emit(Open(path))
    return shown(path, project.root)


async def export_command(call: Invocation) -> Output:
    heading = "# Conversation: "
    text = f"{heading}{plain(call.current.conversation.name)}\n\n{_transcript(call.current.log)}\n"
    if not call.argument and not call.current.project.options.editor:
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
                    f"**{plain(entry.title)}**{' (failed)' if entry.is_error else ''}",
                    fenced(entry.text),
                ]
            case Summary() | Plan() | Pin():
                parts += [f"### {type(entry).__name__}", entry.text]
    return "\n\n".join(parts)


async def handoff_command(call: Invocation) -> Output:
    thread, log, root = call.current.thread, call.current.log, call.current.project.root
    if not log.live(Prompt):
        raise UserError("There is nothing to hand off yet.")
    heading = "# Handoff: "
    path = await _target(call, "HANDOFF", heading)
    close_open_calls(thread)
    await thread.project.client.discover(thread.model, thread.show_wait)
    items = thread.window.items_for(thread.model)
    notes = await write_about(thread.window, items, prompt(__file__, "handoff"), thread.budget, thread.ask)
    said = quote(thread.window, log.user_words(), thread.budget.share(0.05)).items
    lists = {
        "Files touched": [code(shown(each, root)) for each in changed_files(log)],
        "Commands": [code(record.entry.text) for record in log.live(Command)[-_COMMANDS:]],
        "Pinned": [record.entry.text for record in log.standing(Pin)],
        "What the user said, in order": [
            head_and_tail(item.entry.text, item.cap or len(item.entry.text)) for item in said
        ],
    }
    sections = [
        "\n".join([f"## {title}\n", *("- " + line.replace("\n", "\n  ") for line in lines)])
        for title, lines in lists.items()
        if lines
    ]
    text = "\n\n".join([heading + plain(thread.conversation.name), notes, *sections]) + "\n"
    name = await _write(call, path, text)
    fresh = code(f"Carry on from @{name}")
    return call.output(f"Wrote {code(name)}. After `/clear`, say: {fresh}", [Offer("Clear", "/clear")])
