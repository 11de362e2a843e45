"""The breakdown of the window, as Markdown."""

from pathlib import Path

from lsp_agent.api.context import Breakdown
from lsp_agent.commands.markdown import code, plain, table
from lsp_agent.context.breakdown import LABELS
from lsp_agent.system.files import shown

# Coloured in any editor, terminal or Markdown view, with no escape codes.
_SQUARES = dict(zip(LABELS, ["⬛", "🟫", "🟧", "🟠", "🟨", "🟩", "🟦", "🟪", "🟥", "⬜"], strict=True))
_COLUMNS, _CELLS = 20, 100
_LARGEST = 10


def report(breakdown: Breakdown, root: Path) -> str:
    b = breakdown
    parts = [
        f"**Context: {b.used:,} of {b.window:,} tokens ({b.percent}%)**, compacted at {b.compacts_at:,}. "
        f"Cache hit rate {b.cache_hit_rate:.0%}. Cost ${b.cost_usd:.2f}.",
        _grid(b),
        table(
            ["Category", "Tokens", "Share"],
            (
                [f"{_SQUARES[each.name]} {each.label}", f"{each.tokens:,}", f"{each.tokens / b.window:.1%}"]
                for each in b.categories
            ),
        ),
    ]
    if b.instructions:
        rows = ([code(shown(Path(f.path), root)), f"{f.tokens:,}", code(f.reason)] for f in b.instructions)
        parts.append(table(["Instruction file", "Tokens", "Why"], rows))
    pinned, others = [i for i in b.items if i.pinned], [i for i in b.items if not i.pinned]
    for heading, items in (("Pinned", pinned), ("Largest items", others[:_LARGEST])):
        if items:
            rows = ([str(i.id), f"{i.tokens:,}", LABELS[i.category], code(i.title)] for i in items)
            parts.append(table(["Id", "Tokens", "Category", heading], rows))
    if b.advice:
        parts.append(
            "\n".join(f"- {code(each.text)}: {plain(each.title)}. {each.detail}" for each in b.advice)
        )
    return "\n\n".join(parts)


def _grid(breakdown: Breakdown) -> str:
    """A square for each per cent, and at least one for whatever is there at all."""
    cells: list[str] = []
    total = 0
    for each in breakdown.categories[:-1]:
        total += each.tokens
        due = round(total * _CELLS / max(breakdown.window, breakdown.used)) - len(cells)
        cells += [_SQUARES[each.name]] * (max(1, due) if each.tokens else 0)
    cells = (cells + [_SQUARES["free"]] * _CELLS)[:_CELLS]
    return "  \n".join("".join(cells[at : at + _COLUMNS]) for at in range(0, _CELLS, _COLUMNS))
