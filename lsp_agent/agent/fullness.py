"""Tells the user as the window fills: once past half, and once as compaction nears."""

from lsp_agent.agent.events import Notice, Offer
from lsp_agent.agent.thread import Thread

_OFFERS = (Offer("Clear, for new work", "/clear"), Offer("Compact, for the same work", "/compact"))


def warn_if_near(thread: Thread) -> bool:
    budget = thread.budget
    if thread.role.parent or not _just_passed(thread, "near", budget.compacts_at - budget.share(0.05)):
        return False
    text = f"{_how_full(thread)} It will be compacted at {budget.percent(budget.compacts_at)}%."
    thread.emit(Notice(text, "warning", "context", _OFFERS))
    return True


def offer_at_turn_end(thread: Thread) -> None:
    past_half, warned = _just_passed(thread, "half", thread.budget.share(0.5)), warn_if_near(thread)
    if past_half and not warned:
        text = f"{_how_full(thread)} /clear suits new work, and /compact more of the same."
        thread.emit(Notice(text, topic="context", offers=_OFFERS))


def _how_full(thread: Thread) -> str:
    return f"The context is {thread.budget.percent(thread.window.used)}% full."


def _just_passed(thread: Thread, mark: str, tokens: int) -> bool:
    was_past = mark in thread.marks_passed
    if thread.window.may_reach(tokens) and thread.window.used >= tokens:
        thread.marks_passed.add(mark)
        return not was_past
    thread.marks_passed.discard(mark)
    return False
