"""Brings a window up to date before a request: instruction files, standing facts, the user's own edits."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from lsp_agent.agent.events import Notice, Question
from lsp_agent.agent.file_gate import may_volunteer
from lsp_agent.agent.standing import note_updates
from lsp_agent.agent.thread import Thread
from lsp_agent.agent.trust import ask_trust
from lsp_agent.context.items import Item
from lsp_agent.conversation.entries import Instruction, Note
from lsp_agent.instructions.loader import Loaded
from lsp_agent.permissions.call import Call
from lsp_agent.system.files import shown


def pending(thread: Thread, active: Path | None) -> list[Item]:
    """What the next prompt will bring with it, if that file is active."""
    loaded = thread.instructions.load([active] if active else [])
    entries: list[Instruction | Note] = [*thread.instructions.updates(loaded), *note_updates(thread)]
    return [Item(0, entry) for entry in entries]


async def briefing(thread: Thread) -> list[Instruction | Note]:
    """The entries to append now. The user hears of files that changed or were left out."""
    loaded = thread.instructions.load()
    if loaded.skipped and await _settle_skipped(thread, loaded):
        loaded = thread.instructions.load()
    for skipped in loaded.skipped:
        if skipped.cause not in ("excluded", "hidden"):
            name = shown(skipped.path, thread.project.root)
            verb = "loaded in part" if skipped.cause == "cut" else "was not loaded"
            thread.project.warn_once(f"{name} {verb}: {skipped.reason}", "instructions")
    updates = thread.instructions.updates(loaded)
    entries: list[Instruction | Note] = [*updates, *note_updates(thread)]
    if not thread.role.parent:
        _announce(thread, updates)
        review = thread.conversation.changes.review
        if thread.project.options.editor and (
            edits := await review.take_notes(partial(may_volunteer, thread))
        ):
            entries.append(Note("\n\n".join(edits)))
    thread.instructions.sent()
    return entries


def _announce(thread: Thread, updates: Sequence[Instruction]) -> None:
    begun = bool(thread.window.items)
    for update in updates:
        name = shown(Path(update.path), thread.project.root)
        if update.kind == "memory" or not begun:
            continue
        text = {
            "new": f"Loaded {name} ({update.reason}).",
            "changed": f"{name} changed. The model has the new text.",
            "removed": f"{name} no longer applies. The model has been told.",
        }[update.change]
        thread.emit(Notice(text, topic="instructions"))


async def _settle_skipped(thread: Thread, loaded: Loaded) -> bool:
    """Asks about the files that wait for the user. True if any may load now."""
    conversation, project = thread.conversation, thread.project
    wants = [skipped.want for skipped in loaded.skipped if skipped.waits_for == "trust"]
    project.settings.want(wants)
    granted = bool(wants) and await ask_trust(thread)
    for path in [skipped.path for skipped in loaded.skipped if skipped.waits_for == "approval"]:
        if str(path) in project.refused:
            continue
        verdict = conversation.judge(Call("Read", reads=(path,)))
        question = Question("", "tool", f"Send {shown(path, project.root)} as instructions", verdict.reason)
        answer = await project.questions.ask(question) if verdict.decision != "deny" else None
        if answer and answer.choice != "deny":
            conversation.approved.add(path)
            granted = True
        else:
            project.refused.add(str(path))
    return granted
