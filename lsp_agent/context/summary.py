"""Has the model write about the whole window, even one that no longer fits in a request."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from lsp_agent.context.budget import BYTES_PER_TOKEN, Budget, cap_for
from lsp_agent.context.clearing import step_starts
from lsp_agent.context.items import Item, text_block
from lsp_agent.context.window import Window
from lsp_agent.log.entries import Attachment, Frame, Prompt, Result, Summary
from lsp_agent.model.types import BadHistory, BadImage, BadTool, ModelError, Response, StaleThinking, TooLong
from lsp_agent.system.json import Json
from lsp_agent.system.prompts import prompt
from lsp_agent.system.text import head_and_tail

Ask = Callable[[Frame, list[Json]], Awaitable[Response]]
AskAbout = Callable[[Sequence[Item]], Awaitable[Response]]
_HALVINGS = 8
_WORTH_DEFERRING = 1000  # Bytes.
_DEFERRED = "[Not shown here. You will get it after your notes, so do not guess what it says.]"


def summary_request(budget: Budget, steering: Sequence[str], carry_rules: bool) -> str:
    rules = prompt(__file__, "carry-rules") if carry_rules else ""
    asked = "".join(f"\n{text}\n" for text in [rules, *steering] if text)
    return prompt(__file__, "summarise", words=min(1500, budget.share(0.03)), steering=asked).strip()


def without_unseen_output(window: Window, items: Sequence[Item], budget: Budget) -> list[Item]:
    """Output since the last reply is in no cache, and survives the summary. It is paid for once, after it."""
    at = max(step_starts(items), default=len(items)) + 1
    if window.tokens(items[at:]) > budget.result_tokens:  # Some may have to be cleared.
        return list(items)
    return [*items[:at], *map(_deferred, items[at:])]


def _deferred(item: Item) -> Item:
    entry = item.entry
    if not isinstance(entry, Result | Attachment) or item.at_most < _WORTH_DEFERRING:
        return item
    return replace(item, entry=replace(entry, text=_DEFERRED, cap=0, images=[]), cap=0, lost_images=0)


async def write_about(
    window: Window, items: Sequence[Item], request: str, budget: Budget, ask: Ask, ask_about: AskAbout
) -> str:
    """Asks on the cached prefix; failing that, on a plain transcript that is halved until it fits."""
    room = budget.model_window - budget.reply
    if (
        max(window.size_of(items), window.used if len(items) == len(window.items) else 0)
        < budget.model_window
    ):
        try:
            if text := _text(await ask_about([*items, Item(0, Prompt(request))])):
                return text
        except (TooLong, StaleThinking, BadHistory, BadImage, BadTool):
            pass
    size = int(min(room, window.tokens(items)) * BYTES_PER_TOKEN * 0.7)
    for _ in range(_HALVINGS):
        content = [text_block(_transcript(items, max(size, 1000))), text_block(request)]
        try:
            response = await ask(Frame(window.frame.system, []), [{"role": "user", "content": content}])
        except TooLong:
            size //= 2
            continue
        if text := _text(response):
            return text
        raise ModelError(f"The model wrote no summary (it stopped with {response.stop_reason}).")
    raise ModelError("The model's window is too small even for a shortened transcript.")


def _text(response: Response) -> str:
    if response.stop_reason not in ("end_turn", "max_tokens"):
        return ""
    return "\n\n".join(block["text"] for block in response.blocks if block["type"] == "text").strip()


def _transcript(items: Sequence[Item], size: int) -> str:
    shown = [item for item in items if not item.key and item.form != "dropped"]
    each = max(500, 2 * size // max(1, len(shown)))
    parts = []
    for item in shown:
        cap = size // 4 if isinstance(item.entry, Summary) else 200 if item.form == "cleared" else each
        text = item.excerpt if item.form == "quoted" else item.entry.text
        parts.append(f"## {type(item.entry).__name__}: {item.title}\n{head_and_tail(text, cap)}")
    text = "The conversation so far, shortened:\n\n" + "\n\n".join(parts)
    return head_and_tail(text, cap_for(text, size) or len(text))
