"""Builds the window that follows a summary."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lsp_agent.context import facts
from lsp_agent.context.budget import BYTES_PER_TOKEN, Budget, cap_for
from lsp_agent.context.clearing import cleared, may_shrink, step_starts
from lsp_agent.context.instructions import InstructionTracker
from lsp_agent.context.items import Item
from lsp_agent.context.quotes import Quotes, quote
from lsp_agent.context.window import Window
from lsp_agent.log.entries import Attachment, Note, Reply, Result, Summary
from lsp_agent.system.prompts import prompt
from lsp_agent.system.text import head_and_tail

_REREAD_FILES = 5
_EDITED_FIRST = 50
_WORTH_KEEPING = 300  # Tokens. Less than this of an output is no better than its placeholder.


@dataclass(frozen=True)
class Sources:
    """What a window is rebuilt from, besides the log."""

    root: Path
    instructions: InstructionTracker
    standing: Callable[[], list[Note]]  # The mode, pins and the like, as they are now.
    reread: Callable[[Path], Awaitable[Attachment | None]]


@dataclass(frozen=True)
class KeptWhole:
    """What the user chose to keep whole, before and after the part that is summarised."""

    head: Sequence[Item] = ()
    tail: Sequence[Item] = ()


@dataclass(frozen=True)
class Rebuilt:
    items: list[Item]
    quotes: Quotes
    unloaded: list[str]  # Instruction files that count as unseen again.


async def rebuild(
    window: Window,
    budget: Budget,
    sources: Sources,
    summary: str,
    in_progress: set[int],
    whole: KeptWhole | None,
) -> Rebuilt:
    """`in_progress` holds the ids of the prompts being worked on, and of what came with them."""
    log, tenth = window.log, budget.share(0.1)
    edited = facts.changed_files(log)
    instructions, unloaded = sources.instructions.afresh(edited[:_EDITED_FIRST], tenth)
    top = [*instructions, *_new(sources.standing())]
    summary = head_and_tail(summary, cap_for(summary, int(tenth * BYTES_PER_TOKEN)) or len(summary))
    middle = _new([*facts.plan_note(log), *facts.work_note(log, sources.root, tenth), Summary(summary)])

    # With the standing notes and instructions on top afresh, their older copies would only mislead.
    flow = [replace(item, thinks=False) for item in window.items if _flows(item)]
    head = [item for item in whole.head if _flows(item) or isinstance(item.entry, Summary)] if whole else []
    starts = step_starts(flow)
    if whole:
        kept = {item.id for item in whole.tail}
    else:
        unanswered = flow[starts.pop() if starts else 0 :] if in_progress else []
        kept = {item.id for item in unanswered} | in_progress

    def quotes() -> Quotes:
        whole = kept | {item.id for item in head}
        return quote(window, [record for record in log.user_words() if record.id not in whole], tenth)

    fixed = [*top, *head, *quotes().items, *middle]
    tail = _squeezed(window, [i for i in flow if i.id in kept], budget.share(0.7) - window.size_of(fixed))
    # Compacting a window that was far from full must still shrink it.
    leaving = window.tokens(item for item in flow if item.id not in kept)
    room = budget.share(0.4) - window.size_of([*fixed, *tail])

    for use in facts.skills_in_use(log):
        note = Item(0, facts.skill_note(use, whole=True))
        if window.tokens([note]) > max(room, tenth // 5):
            note = Item(0, facts.skill_note(use, whole=False))
        middle.insert(-1, note)
        room -= window.tokens([note])
    room = min(room, leaving // 3)

    if not whole:
        steps_room = min(room, budget.share(0.15))
        end = len(flow)
        for start in reversed(starts):
            step = [item for item in flow[start:end] if item.id not in kept]
            # A proposed plan may have been rejected or amended. Only the approved text comes back.
            proposes = any(isinstance(i.entry, Result) and i.entry.tool == "ExitPlanMode" for i in step)
            if proposes or (cost := window.tokens(step)) > steps_room:
                break
            steps_room, room, end = steps_room - cost, room - cost, start
            kept |= {item.id for item in step}
            tail += step
        tail.sort(key=lambda item: item.id)

    dropped = window.dropped_keys()
    for path in [path for path in edited if f"file:{path}" not in dropped][:_REREAD_FILES]:
        if room > 0 and (attachment := await sources.reread(path)):
            item = Item(0, attachment)
            if (cost := window.tokens([item])) <= min(room, tenth // 2):
                middle.append(item)
                room -= cost

    quoted = quotes()
    history = _new([Note(prompt(__file__, "history"), "history")])
    return Rebuilt([*top, *head, *history, *quoted.items, *middle, *tail], quoted, unloaded)


def _new(entries: Sequence[Note | Summary]) -> list[Item]:
    return [Item(0, entry) for entry in entries]


def _flows(item: Item) -> bool:
    """Whether it is part of the exchange itself, and not something that compaction writes anew."""
    entry = item.entry
    rewritten = isinstance(entry, Summary) or (isinstance(entry, Attachment) and entry.reread)
    is_stub = item.form == "dropped" and not isinstance(entry, Reply | Result)
    return not (item.key or rewritten or is_stub or item.form == "quoted")


def _squeezed(window: Window, items: list[Item], room: int) -> list[Item]:
    """Clears the largest until the rest fit, or cuts one where that is enough. A prompt stays whole."""
    excess = window.tokens(items) - room
    smaller = {}
    for item in sorted(filter(may_shrink, items), key=lambda item: -window.count([item])):
        if excess <= 0:
            break
        smaller[item.id] = _cut_by(window, item, excess) or cleared(window, item)
        excess -= window.tokens([item]) - window.tokens([smaller[item.id]])
    return [smaller.get(item.id, item) for item in items]


def _cut_by(window: Window, item: Item, excess: int) -> Item | None:
    entry, tokens = item.entry, window.tokens([item])
    if not isinstance(entry, Result | Attachment) or entry.images or tokens - excess < _WORTH_KEEPING:
        return None
    characters = item.cap or entry.cap or len(entry.text)
    # A little under, since the note on the cut costs something too.
    return replace(item, cap=characters * (tokens - excess - _WORTH_KEEPING // 5) // tokens)
