"""The agent's events as the text of the chat file."""

from collections.abc import Sequence

from lsp_agent.api import events
from lsp_agent.commands.markdown import fenced
from lsp_agent.system.text import head_and_tail, one_line

LANGUAGES = {"edit": "diff", "command": "sh", "plan": "markdown"}
ANSWERS = {
    "allow": "Allowed.",
    "always": "Allowed, from now on.",
    "deny": "Denied.",
    "cancelled": "Withdrawn.",
}
HOW_TO_ANSWER = "Answer with a code action in any file, or the command `lspAgent.allow` or `lspAgent.deny`."


def paragraph(event: events.Event) -> str:
    """Empty for an event that is left out. Replies are streamed, and do not come through here."""
    match event:
        case events.Prompt():
            heading = "You (queued)" if event.queued else "You (on the side)" if event.aside else "You"
            attached = f"\n\n*Attached: {', '.join(event.attachments)}*" if event.attachments else ""
            return f"## {heading}\n\n{event.text}{attached}"
        case events.ToolCall():
            return f"{'  ' if event.parent else ''}- {one_line(event.title, 200)}"
        case events.ToolResult(is_error=True):
            return fenced(head_and_tail(event.text, 600), "text")
        case events.Question(options=[_, *_]):
            asked = fenced(f"{event.title}{event.header and f' ({event.header})'}\n{event.detail}", "text")
            how = f"Answer with a code action, or first type {event.keys_hint} or your own answer below."
            return f"### Question\n\n{asked}\n\n{how}"
        case events.Answered(text=str(words)):
            return f"## You\n\n{words}" if words else "*Skipped.*"
        case events.Question():
            detail = fenced(event.detail, LANGUAGES.get(event.kind, "text")) if event.detail else ""
            parts = (f"### Question: {one_line(event.title, 200)}", event.reason, detail, HOW_TO_ANSWER)
            return "\n\n".join(part for part in parts if part)
        case events.Answered():
            return f"*{ANSWERS[event.choice]}*"
        case events.Notice():
            return "> " + event.text.replace("\n", "\n> ") + _offers(event.offers)
        case events.Output():
            return f"## /{event.command}\n\n{event.text}" + _offers(event.offers)
        case events.TurnEnd(outcome="cancelled"):
            return "*Stopped.*"
        case events.Reset():
            return "# Conversation"
    return ""


def _offers(offers: Sequence[events.Offer]) -> str:
    lines = "".join(f"\n- {offer.title}: `{one_line(offer.text, 100)}`" for offer in offers)
    return lines and f"\n{lines}"
