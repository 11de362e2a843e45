"""Breaks the long lines of Markdown prose, for an editor that would let them run off the edge."""

import re
import textwrap

WIDTH = 72  # Fits beside the gutter in 80 columns.
FENCE = re.compile(r"\s*(`{3,}|~{3,})(.*)")
LEAD = re.compile(r"(?P<kept>[ >]*)(?P<marker>[-*+] |\d+[.)] |)")


def wrapped(text: str) -> str:
    """Code and tables keep their lines."""
    lines, fence = [], ""
    for line in text.split("\n"):
        mark = FENCE.match(line)
        if mark and not fence and "`" not in mark[2]:
            fence = mark[1]
        elif mark and mark[1].startswith(fence) and not mark[2].strip():
            fence = ""
        is_kept = fence or len(line) <= WIDTH or line.lstrip().startswith("|")
        lines.append(line if is_kept else _broken(line))
    return "\n".join(lines)


def _broken(line: str) -> str:
    lead = LEAD.match(line)
    assert lead
    return textwrap.fill(
        line,
        WIDTH,
        subsequent_indent=(lead["kept"] + " " * len(lead["marker"]))[: WIDTH // 2],
        break_long_words=False,
        break_on_hyphens=False,
    )
