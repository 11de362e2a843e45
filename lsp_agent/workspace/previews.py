"""The few lines of a command's output that a chat shows."""

import re
from itertools import islice

from lsp_agent.workspace.log_lines import is_failure
from lsp_agent.workspace.terminal_text import last_frames

TAIL_LINES = 5
LINE_CHARS = 200
_HEAD_LINES = 3
_SEARCHED_CHARS = 20_000
_RULER = re.compile(r"^([=_!*#─━⎯-])\1{2,}+ ?| ([=_!*#─━⎯-])\2{2,}+$")
_PROGRESS = re.compile(r"\s*+|[=_─━⎯-]{4,}+|(?:\S++ )?[.FEsxX]++ *+\[ *\d+%\]|\[… .* …\]")
# What surrounds an error: quoted source code, stack frames, and advice on the tool's options.
_AROUND_ERROR = re.compile(
    r"[\W_]*+$|\s*+>?\s*+\d*+ ?[|│](?: |$)|\s++at \S.*[\d>]\)?$|(?:help|note): |\d*+\s++[-+] "
    r"|short test summary info$|E$|E\s++Use -v |npm (?:error|ERR!) (?:A complete log|code|path|command)"
)


def output_tail(output: str, failed: bool = False) -> str:
    """Without blank lines, rulers and progress. After a failure it includes the last error, if it has one."""
    lines = [_clipped(_bare(line.rstrip())) for line in last_frames(output[-_SEARCHED_CHARS:]).split("\n")]
    telling = [line for line in lines if not _PROGRESS.fullmatch(line)]
    if failed:
        telling = [line for line in telling if not _AROUND_ERROR.match(line)] or telling
    lines = telling or [line for line in lines if line]
    tail = lines[-TAIL_LINES:]
    lacks_error = failed and not any(map(is_failure, tail))
    if lacks_error and (error := next(filter(is_failure, reversed(lines[:-TAIL_LINES])), "")):
        tail = [error, "…", *tail[2:]]
    return "\n".join(tail)


def output_head(output: str) -> str:
    """For a reply that says the most at its start."""
    lines = filter(str.strip, last_frames(output[:_SEARCHED_CHARS]).split("\n"))
    return "\n".join(_clipped(line.rstrip()) for line in islice(lines, _HEAD_LINES))


def _clipped(line: str) -> str:
    return line if len(line) <= LINE_CHARS else f"{line[: LINE_CHARS - 1]}…"


def _bare(line: str) -> str:
    """Without the rulers on both sides of a heading."""
    return _RULER.sub("", line) if len(line) <= 2 * LINE_CHARS and len(_RULER.findall(line)) == 2 else line
