"""Wording for the front ends that write a chat as Markdown."""

from collections.abc import Iterable

from lsp_agent.api import events
from lsp_agent.commands.markdown import code, plain
from lsp_agent.system.text import one_line

OUTCOMES = {
    "done": "Done",
    "cancelled": "Stopped",
    "max_turns": "Stopped at the step limit",
    "max_budget": "Stopped at the spending cap",
}
STATES = {"denied": "denied", "cancelled": "stopped", "held": "not run yet"}


def turn_note(end: events.TurnEnd | events.PastTurn) -> str:
    """Why it stopped early, what it did to files, and the state of the checks. It may be empty."""
    stopped = "" if end.outcome in ("done", "error") else f"*{OUTCOMES[end.outcome]}.*"
    summary = " · ".join(filter(None, (end.changes, end.checks)))
    return "\n".join(filter(None, (stopped, summary and f"*{summary}*")))


def offer_list(offers: Iterable[events.Offer]) -> str:
    """What to type for each, to follow a paragraph."""
    lines = "".join(f"\n- {plain(offer.title)}: {code(one_line(offer.text, 100))}" for offer in offers)
    return lines and f"\n{lines}"
