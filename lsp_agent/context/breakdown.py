"""What fills the window, as `/context` shows it."""

from collections.abc import Callable, Sequence

from lsp_agent.api.context import Breakdown, Category, InstructionShare, ItemShare, Point
from lsp_agent.api.events import Offer
from lsp_agent.context.budget import Budget
from lsp_agent.context.items import Item
from lsp_agent.context.pins import key_of
from lsp_agent.context.window import Window
from lsp_agent.log.entries import Epoch, Instruction, Note, Reply, Result, Spend, Summary

LABELS = {
    "system": "System prompt",
    "tools": "Tools",
    "instructions": "Instructions",
    "memory": "Memory",
    "skills": "Skills",
    "prompts": "Prompts",
    "replies": "Replies",
    "results": "Tool results",
    "summary": "Summary",
    "free": "Free",
}
_NOTE_CATEGORIES = {
    "skills": "skills",
    "skill": "skills",
    "pin": "prompts",
    "plan": "summary",
    "work": "summary",
    "history": "summary",
}
_MOST_ITEMS = 200
_MOST_POINTS = 500


def category(item: Item) -> str:
    match entry := item.entry:
        case Instruction():
            return "memory" if entry.kind == "memory" else "instructions"
        case Note():
            return _NOTE_CATEGORIES.get(entry.key.partition(":")[0], "system")
        case Reply():
            return "replies"
        case Result():
            return "skills" if entry.tool == "Skill" else "results"
        case Summary():
            return "summary"
        case _:
            return "summary" if getattr(entry, "reread", False) else "prompts"


def is_droppable(item: Item) -> bool:
    """The model must know its mode and its surroundings."""
    return item.form != "dropped" and not (item.key and category(item) == "system")


def break_down(window: Window, pending: Sequence[Item], budget: Budget) -> Breakdown:
    """`pending` is what the next prompt will bring with it. The parts are scaled to add up to the meter."""
    used = window.used + window.tokens(pending)
    items = [*window.items, *pending]
    counts = dict.fromkeys(LABELS, 0)
    counts["system"], counts["tools"] = window.frame_counts()
    for item in items:
        counts[category(item)] += window.count([item])
    scale = used / sum(counts.values())
    tokens = {name: int(count * scale) for name, count in counts.items()}
    tokens[max(tokens, key=tokens.__getitem__)] += used - sum(tokens.values())
    tokens["free"] = max(0, budget.window - used)

    def share(item: Item) -> int:
        return round(window.count([item]) * scale)

    files = {item.key: item for item in items if isinstance(item.entry, Instruction)}
    largest = _items(window, pending, share)
    spends = [record.entry for record in window.log.all(Spend)]
    sent = sum(spend.input + spend.cache_read + spend.cache_write for spend in spends)
    return Breakdown(
        used=used,
        window=budget.window,
        percent=budget.percent(used),
        level=budget.level(used),
        compacts_at=budget.compacts_at,
        categories=[Category(name, label, tokens[name]) for name, label in LABELS.items()],
        instructions=[
            InstructionShare(path, item.entry.reason, share(item))
            for path, item in files.items()
            if isinstance(item.entry, Instruction) and item.entry.change != "removed" and item.form == "whole"
        ],
        items=largest,
        history=_history(window, used),
        cache_hit_rate=sum(spend.cache_read for spend in spends) / sent if sent else 0.0,
        cost_usd=window.log.cost,
        advice=_advice(used, tokens, largest, budget),
    )


def _items(window: Window, pending: Sequence[Item], share: Callable[[Item], int]) -> list[ItemShare]:
    """The largest, and all that are pinned. A note that carries a pin is listed as what was pinned."""
    pins, root = window.pins, window.log.store.root
    carried = {key_of(pin): pins.item(pin) for pin in pins.all()}
    pinned = {item.id for item in carried.values()}
    items = [item for item in window.items if item.form != "dropped" and item.blocks]
    items += [item for item in pending if item.key in carried]
    rows: dict[int, ItemShare] = {}
    for sent in sorted(items, key=share, reverse=True):
        item = carried.get(sent.key, sent)
        if item.id not in rows and (len(rows) < _MOST_ITEMS or item.id in pinned):
            rows[item.id] = ItemShare(
                item.id, category(sent), item.label(root), share(sent), is_droppable(item), item.id in pinned
            )
    return list(rows.values())


def _history(window: Window, used: int) -> list[Point]:
    log = window.log
    compactions = [record.id for record in log.live(Epoch) if record.entry.reason in ("summary", "clearing")]
    steps = [
        (record.id, record.entry.input + record.entry.cache_read + record.entry.cache_write)
        for record in log.live(Spend)
        if record.entry.step
    ]
    points, previous = [], 0
    for number, tokens in [*steps[:: len(steps) // _MOST_POINTS + 1], (log.last_id + 1, used)]:
        points.append(Point(tokens, any(previous < at < number for at in compactions)))
        previous = number
    return points


def _advice(used: int, tokens: dict[str, int], largest: list[ItemShare], budget: Budget) -> list[Offer]:
    advice = [
        Offer(f"Drop {item.title}", f"/drop {item.id}", f"It alone takes {budget.percent(item.tokens)}%.")
        for item in largest[:3]
        if item.droppable and item.category in ("results", "prompts") and item.tokens >= budget.share(0.1)
        if not item.pinned
    ]
    if tokens["instructions"] >= budget.share(0.1):
        share = budget.percent(tokens["instructions"])
        advice.append(Offer("Audit the instruction files", "/audit", f"They take {share}% of every request."))
    if budget.level(used) != "ok" and tokens["results"] + tokens["replies"] + tokens["prompts"] > used / 4:
        advice.append(Offer("Compact", "/compact", "To continue the same task. Your own messages are kept."))
        advice.append(Offer("Clear", "/clear", "To start a new task. This conversation stays saved."))
    return advice
