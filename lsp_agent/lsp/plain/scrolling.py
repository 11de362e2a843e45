"""Keeps the end of the chat in view in Helix, where a server cannot scroll without taking the focus.

Helix remembers the top of a view as a position in the text, and moves that position with each edit. So the
last lines are rewritten in place, as a terminal scrolls, and the file grows above the view.
A view at the very top of a file never moves, so a short chat is padded.
"""

from itertools import accumulate

from lsp_agent.workspace.edits import Replacement, minimal_edits

FOLLOWED = 80  # A view whose top is within this many lines of the end follows.


def padded(text: str) -> str:
    """With enough blank lines after its first line."""
    title, _, rest = text.partition("\n")
    return title + "\n" * max(0, FOLLOWED - text.count("\n")) + (f"\n{rest}" if "\n" in text else "")


def unpadded(text: str) -> str:
    title, _, rest = text.partition("\n")
    return f"{title}\n\n{rest}" if (rest := rest.lstrip("\n")) else title


def scrolling_edits(old: str, new: str, *, just_centred: bool = False) -> list[Replacement]:
    """Edits after which each of the last lines begins as far from the end as it did.

    `just_centred` says that the end is in the middle of the view. It is moved down, leaving room to type.
    """
    before, after = old.split("\n"), new.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in before)]
    edits, end = [], len(after)
    line = len(before)  # The topmost line that has been dealt with.
    for distance in range(1, min(FOLLOWED + 1, len(before))):
        first = len(after) - distance - (max(0, distance - 5) * 3 // 5 if just_centred else 0)
        if first < 1:
            break
        line -= 1
        if (text := "\n".join(after[first:end])) != before[line]:
            edits.append(Replacement(starts[line], starts[line + 1] - 1, text))
        end = first
    return [*minimal_edits(old[: starts[line] - 1], "\n".join(after[:end])), *reversed(edits)]
