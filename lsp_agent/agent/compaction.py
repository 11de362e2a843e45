"""Makes room in a thread's window, and tells the user what was kept and what went."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from lsp_agent.agent.attachments import reread
from lsp_agent.agent.events import Compacted, Notice, Offer
from lsp_agent.agent.hooks import run_hook
from lsp_agent.agent.standing import standing_notes
from lsp_agent.agent.thread import Thread
from lsp_agent.context.clearing import clear_old_output
from lsp_agent.context.items import Item
from lsp_agent.context.rebuild import Rebuilt, Sources, Span, rebuild
from lsp_agent.context.summary import summary_request, write_about
from lsp_agent.context.thrash import ThrashGuard, crowded
from lsp_agent.conversation.entries import Attachment, Instruction, Note, Prompt, Reply, Result
from lsp_agent.instructions.loader import compact_instructions
from lsp_agent.model.types import ModelError, NoCredentials
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown

Trigger = Literal["manual", "auto"]
UNDO = Offer("Undo", "/undo compaction")
OFFERS = (Offer("Read the summary", "/summary"), UNDO)


class Blocked(UserError):
    """A PreCompact hook said no."""


async def make_room(thread: Thread, guard: ThrashGuard, overflowed: bool) -> None:
    """Clears old output if that frees enough, and otherwise summarises."""
    window, budget = thread.window, thread.budget
    guard.before_compacting(window, budget)
    try:
        steering = await ask_hooks(thread, "auto")
    except Blocked as error:
        if overflowed:
            raise
        thread.project.warn_once(str(error), "compaction")
        return
    before = window.used
    if not overflowed and (items := clear_old_output(window, budget, thread.in_progress)):
        window.rewrite("clearing", items)
        report = f"Cleared old tool output: {_sizes(thread, before)}. Recall can still find it."
        offers: Sequence[Offer] = (UNDO,)
        await _tell(thread, "auto", before)
    else:
        report, offers = await summarise(thread, "auto", steering), OFFERS
    if not thread.role.parent:
        thread.emit(Notice(report, topic="compaction", offers=offers))


async def ask_hooks(thread: Thread, trigger: Trigger, focus: str = "") -> str:
    """What the hooks add to the summary's instructions."""
    result = await run_hook(thread, "PreCompact", trigger, trigger=trigger, custom_instructions=focus)
    if result.blocked is not None:
        raise Blocked(f"A PreCompact hook blocked compaction: {result.blocked}")
    return result.context


async def summarise(thread: Thread, trigger: Trigger, steering: str, span: Span | None = None) -> str:
    """Replaces the history by a summary and what code can keep. Until it has succeeded, nothing changes."""
    window, budget, project = thread.window, thread.budget, thread.project
    before, old = window.used, window.items_for(thread.model)
    if not thread.role.parent:
        thread.emit(Notice("Compacting the conversation…", topic="compacting"))
    request = summary_request(budget, [compact_instructions(thread.instructions.load().files), steering])
    sources = Sources(
        project.root, thread.instructions, partial(standing_notes, thread), partial(reread, thread)
    )
    summarised = old[: len(old) - len(span.tail)] if span else old
    try:
        summary = await write_about(window, summarised, request, budget, thread.ask)
    except NoCredentials:
        raise
    except ModelError as error:
        raise ModelError(f"Compaction failed, and the conversation is unchanged. {error}") from error
    rebuilt = await rebuild(window, budget, sources, summary, thread.in_progress, span)
    if trigger == "auto" and window.size_of(rebuilt.items) >= budget.compacts_at:
        known = {item.key: item for item in old if item.key}
        raise crowded(window, budget, [known.get(item.key, item) for item in rebuilt.items])
    window.rewrite("summary", rebuilt.items)
    thread.instructions.forget_touches()
    await _tell(thread, trigger, before)
    return f"Compacted: {_sizes(thread, before)}. {_report(old, rebuilt, project.root)}"


async def _tell(thread: Thread, trigger: Trigger, before: int) -> None:
    if not thread.role.parent:
        thread.emit(Compacted(trigger, before, thread.window.used))
        thread.project.status_changed()
        started = await run_hook(thread, "SessionStart", "compact", source="compact")
        if started.context:
            thread.window.append(Note(started.context))


def _sizes(thread: Thread, before: int) -> str:
    return f"{before:,} → {thread.window.used:,} tokens"


def _report(old: Sequence[Item], rebuilt: Rebuilt, root: Path) -> str:
    def counted(items: Sequence[Item], kinds: Sequence[tuple[type, str, str]]) -> list[str]:
        counts = [
            (sum(isinstance(item.entry, kind) for item in items), one, many) for kind, one, many in kinds
        ]
        return [f"{count} {one if count == 1 else many}" for count, one, many in counts if count]

    stayed = {item.id for item in rebuilt.items}
    gone = [item for item in old if item.id not in stayed and item.form != "dropped"]
    pins = sum(item.key.startswith("pin:") for item in rebuilt.items)
    kept = [
        *counted(rebuilt.items, [(Prompt, "message of yours", "messages of yours")]),
        *([f"{pins} pinned"] if pins else []),
        *counted(
            rebuilt.items,
            [
                (Instruction, "instruction file", "instruction files"),
                (Attachment, "file", "files"),
                (Reply, "recent step", "recent steps"),
            ],
        ),
    ]
    went = counted(
        gone,
        [(Reply, "reply", "replies"), (Result, "tool result", "tool results"), (Attachment, "file", "files")],
    )
    sentences = [f"Kept: {', '.join(kept)}."]
    if went:
        sentences.append(f"Summarised, and still found by Recall: {', '.join(went)}.")
    for ids, fate in ((rebuilt.quotes.shortened, "shortened"), (rebuilt.quotes.left_out, "left out")):
        if ids:
            listed = ", ".join(f"#{number}" for number in ids[:20]) + (", …" if len(ids) > 20 else "")
            sentences.append(f"Your longest messages were {fate} ({listed}); /pin keeps one whole.")
    if rebuilt.unloaded:
        names = ", ".join(shown(Path(path), root) for path in rebuilt.unloaded)
        sentences.append(f"To be loaded again when needed: {names}.")
    return " ".join(sentences)
