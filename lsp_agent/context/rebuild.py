"""Builds the window that follows a summary."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lsp_agent.context import facts
from lsp_agent.context.answers import latest_answers
from lsp_agent.context.budget import BYTES_PER_TOKEN, Budget, cap_for
from lsp_agent.context.clearing import cleared, may_shrink, step_starts
from lsp_agent.context.instructions import InstructionTracker
from lsp_agent.context.items import Item
from lsp_agent.context.quotes import Quotes, Room, Words
from lsp_agent.context.window import Window
from lsp_agent.log.entries import Attachment, Content, Feedback, Note, Reply, Result, Summary
from lsp_agent.system.prompts import prompt
from lsp_agent.system.text import head_and_tail

# Shares of the window after a compaction.
_AIM = 0.4
_LOWEST_AIM = 0.25  # A window that was far from full aims to lose a third, down to this.
_WITH_TYPED = 0.6  # If that keeps all that the user typed.
_OVERFLOWING = 0.5  # If even that does not.
_LEAST = 0.02  # For the user's words alone.
_STEPS = 0.125  # For the latest steps and answers together.

_MOST_FOR_ANSWERS = 8000  # Tokens.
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


def may_overflow(window: Window, budget: Budget, words: Words, in_progress: set[int]) -> bool:
    """Whether typed words may have to go, as far as can be told before the summary is written."""
    stays = [item for item in window.items if item.key or item.id in in_progress]
    summary_answers_and_step = budget.share(0.2)
    room = budget.share(_WITH_TYPED) - window.size_of(stays) - summary_answers_and_step
    return words.besides(in_progress).typed_tokens > max(room, budget.share(_LEAST))


async def rebuild(
    window: Window,
    budget: Budget,
    sources: Sources,
    words: Words,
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
    written = Item(0, Summary(summary))
    state = _new([*facts.plan_note(log), *facts.work_note(log, sources.root, tenth)])

    # With the standing notes and instructions on top afresh, their older copies would only mislead.
    flow = [replace(item, thinks=False) for item in window.items if _flows(item)]
    starts, head = step_starts(flow), []
    if whole:
        # The new summary covers only a part, so it does not stand in for an earlier one outside that part.
        outside = window.items if whole.head else whole.tail
        head = [*filter(_flows, whole.head), *(item for item in outside if isinstance(item.entry, Summary))]
        kept = {item.id for item in whole.tail if _flows(item)}
    else:
        unanswered = flow[starts.pop() if starts else 0 :] if in_progress else []
        kept = {item.id for item in unanswered} | in_progress
    tail = [item for item in flow if item.id in kept]
    leaving = window.tokens(item for item in flow if item.id not in kept)
    kept |= {item.id for item in head}

    # The room goes to typed words, the latest answers, skills, pastes, old steps and files, in that order.
    fixed = window.size_of([*top, *head, _history_note(), written, *state])
    needed = fixed + window.tokens(_squeezed(window, tail, tenth))
    paid = kept | window.pins.targets()  # The notes in `top` have taken the room for pinned items.
    spare = budget.share(_WITH_TYPED) - needed - words.besides(paid).typed_tokens
    answers_room = max(budget.share(0.04), min(spare, tenth, _MOST_FOR_ANSWERS))
    unchosen = [*whole.head, *whole.tail] if whole else window.items
    answers = latest_answers(window, [item for item in unchosen if item.id not in kept], answers_room)
    words = words.besides(paid, [item.id for item in answers])
    aim = min(budget.share(_AIM), max(budget.share(_LOWEST_AIM), window.used * 2 // 3))
    room = aim - fixed - window.tokens([*tail, *answers])
    skills = _skills(window, room - words.typed_tokens, tenth // 5)
    room -= window.tokens(skills)
    quotes = words.quoted(_room_for_words(budget, needed + window.tokens([*answers, *skills]), room))
    quoted = [*quotes.items, *answers]
    tail = _squeezed(window, tail, budget.share(0.7) - fixed - window.tokens([*quoted, *skills]))

    # Compacting a window that was far from full must still shrink it.
    room = min(room - window.tokens(quotes.items), leaving // 3) if quotes.are_whole else 0
    steps: list[Item] = []
    if not whole:
        steps_room = min(room, budget.share(_STEPS) - window.tokens(answers))
        steps, cost = _latest_steps(window, flow, starts, kept, quoted, steps_room)
        room -= cost
    files = await _files(window, sources, edited, room, tenth // 2)
    tail = [*tail, *_without_older_copies(window, steps, files, sources.root)]

    exchange = _in_order([*head, *tail], [*quoted, *window.pins.quotes()])
    now = [*skills, *state, *files]
    end = max((at for at, item in enumerate(exchange, 1) if _is_past(item)), default=0)
    # The summary follows all that it speaks of, and only what has yet to be answered follows it.
    if whole and whole.tail:
        first = next((at for at, item in enumerate(exchange) if item.id in kept), end)
        exchange[end:end] = now
        exchange.insert(first, written)
    else:
        exchange[end:end] = [written, *now]
    return Rebuilt([*top, _history_note(quotes), *exchange], quotes, unloaded)


def around_summary(window: Window, budget: Budget, summary: str) -> Rebuilt:
    """The window that follows another program's summary of all that the log holds."""
    words = Words.read(window).besides(set())
    written = _new([Summary(summary), *facts.plan_note(window.log)])
    taken = window.size_of([_history_note(), *written])
    room = budget.share(_LOWEST_AIM) - taken
    skills = _skills(window, room - words.typed_tokens, budget.share(_LEAST))
    cost = window.tokens(skills)
    quotes = words.quoted(_room_for_words(budget, taken + cost, room - cost))
    return Rebuilt([_history_note(quotes), *quotes.items, *written, *skills], quotes, [])


def _room_for_words(budget: Budget, taken: int, up_to_aim: int) -> Room:
    """They get a tenth of the window whatever else is in it, unless that would leave no room to work."""
    tenth = budget.share(0.1)
    least = max(budget.share(_LEAST), min(tenth, budget.compacts_at - taken - tenth // 2))
    typed, overflowing = (budget.share(share) - taken for share in (_WITH_TYPED, _OVERFLOWING))
    return Room(max(least, up_to_aim), max(least, typed), max(least, overflowing))


def _history_note(quotes: Quotes | None = None) -> Item:
    text = prompt(__file__, "history")
    if count := quotes and len(quotes.in_part) + len(quotes.left_out):
        text += " " + prompt(__file__, "history-in-part", count=count)
    return Item(0, Note(text, "history"))


def _skills(window: Window, room: int, always: int) -> list[Item]:
    notes, pinned = [], [window.pins.text(pin) for pin in window.pins.all()]
    for use in facts.skills_in_use(window.log):
        note = Item(0, facts.skill_note(use, whole=True))
        if window.tokens([note]) > max(room, always) or any(use.entry.text in text for text in pinned):
            note = Item(0, facts.skill_note(use, whole=False))
        notes.append(note)
        room -= window.tokens([note])
    return notes


def _latest_steps(
    window: Window, flow: list[Item], starts: list[int], kept: set[int], quoted: list[Item], room: int
) -> tuple[list[Item], int]:
    """Those that fit, and what they add to the quotes."""
    paid = {item.id for item in quoted if not item.cap}
    steps: list[Item] = []
    end, total = len(flow), 0
    for start in reversed(starts):
        step = [item for item in flow[start:end] if item.id not in kept]
        cost = window.tokens(item for item in step if item.id not in paid)
        # A proposed plan may have been rejected or amended. Only the approved text comes back.
        proposes = any(isinstance(i.entry, Result) and i.entry.tool == "ExitPlanMode" for i in step)
        if proposes or total + cost >= room:
            break
        end, total = start, total + cost
        steps += step
    return steps, total


async def _files(window: Window, sources: Sources, edited: list[Path], room: int, each: int) -> list[Item]:
    dropped, files = window.dropped_keys(), []
    for path in [path for path in edited if f"file:{path}" not in dropped][:_REREAD_FILES]:
        if room > 0 and (attachment := await sources.reread(path)):
            item = Item(0, attachment)
            if (cost := window.tokens([item])) <= min(room, each):
                files.append(item)
                room -= cost
    return files


def _without_older_copies(window: Window, steps: list[Item], files: list[Item], root: Path) -> list[Item]:
    """A file that follows as it is now need not also be paid for in the steps that read and wrote it."""
    attached = (item.entry for item in files if isinstance(item.entry, Attachment) and not item.entry.cap)
    paths = {Path(path) for attachment in attached for path in attachment.paths}
    calls = [call for item in steps if isinstance(item.entry, Reply) for call in item.entry.calls]
    failed = {item.entry.call_id for item in steps if isinstance(item.entry, Result) and item.entry.is_error}
    done = (call for call in calls if call["id"] not in failed)
    tools = {call["id"]: call["name"] for call in done if root / str(call["input"].get("file_path")) in paths}

    def is_copy(entry: Content) -> bool:
        if isinstance(entry, Reply):
            return all(tools.get(call["id"]) in ("Edit", "Write") for call in entry.calls)
        return isinstance(entry, Result) and tools.get(entry.call_id) == "Read"

    return [cleared(window, item) if is_copy(item.entry) else item for item in steps]


def _in_order(whole: list[Item], quoted: list[Item]) -> list[Item]:
    """As it happened, with nothing twice, and nothing between a call and its result."""
    ids = {item.id for item in whole}
    carried = {i.entry.call_id for i in whole if isinstance(i.entry, Result) and not i.entry.cap}
    quoted = [i for i in quoted if i.id not in ids and getattr(i.entry, "call_id", None) not in carried]
    ordered: list[Item] = []
    waiting: list[Item] = []
    for item in sorted([*whole, *quoted], key=lambda item: item.id):
        if isinstance(item.entry, Feedback):
            waiting.append(item)
        elif isinstance(item.entry, Result):
            ordered.append(item)
        else:
            ordered += [*waiting, item]
            waiting = []
    return ordered + waiting


def _is_past(item: Item) -> bool:
    return item.form == "quoted" or isinstance(item.entry, Reply | Result | Summary)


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
    characters = item.cap or entry.cap or len(getattr(entry, "folded", "") or entry.text)
    # A little under, since the note on the cut costs something too.
    return replace(item, cap=characters * (tokens - excess - _WORTH_KEEPING // 5) // tokens)
