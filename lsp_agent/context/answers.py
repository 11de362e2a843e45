"""The agent's latest final answers, which the next prompt may well refer to."""

from collections.abc import Sequence
from dataclasses import replace

from lsp_agent.context.items import Item
from lsp_agent.context.window import Window
from lsp_agent.log.entries import Reply

_MOST = 20
_WORTH_KEEPING = 300  # Tokens, of an answer that has to be cut.


def is_answer(item: Item) -> bool:
    entry = item.entry
    return (
        isinstance(entry, Reply) and item.form != "dropped" and not entry.calls and bool(entry.said.strip())
    )


def latest_answers(window: Window, items: Sequence[Item], room: int) -> list[Item]:
    """Those among the items that fit, in order. The oldest may have lost its middle."""
    kept = []
    for item in [item for item in reversed(items) if is_answer(item)][:_MOST]:
        answer = Item(item.id, item.entry, "quoted")
        if (cost := window.tokens([answer])) > room:
            if room >= _WORTH_KEEPING:
                kept.append(replace(answer, cap=len(item.entry.text) * room // cost))
            break
        kept.append(answer)
        room -= cost
    return kept[::-1]
