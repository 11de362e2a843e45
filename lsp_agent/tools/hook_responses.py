"""Parts of a result, in the shapes that hooks know from Claude Code."""

import re
from pathlib import Path

from lsp_agent.system.json import Json
from lsp_agent.tools.base import Outcome
from lsp_agent.tools.listing import CUT, results_in
from lsp_agent.workspace.edits import unified_diff

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@\n", re.MULTILINE)


def text_blocks(outcome: Outcome) -> list[Json]:
    return [{"type": "text", "text": outcome.text}]


def listed(outcome: Outcome) -> list[str]:
    return [] if outcome.is_error else results_in(outcome.text)


def files_response(outcome: Outcome) -> Json:
    names = listed(outcome)
    return {"filenames": names, "numFiles": len(names), "truncated": CUT in outcome.text}


def change_response(outcome: Outcome) -> Json:
    """Of a private file, it gives no text."""
    change = next((edit for edit in outcome.edits if edit.before is not None), None)
    parts = _HUNK.split(unified_diff(change, Path()))[1:] if change else []
    hunks = [
        {
            "oldStart": int(old_start),
            "oldLines": int(old_lines or 1),
            "newStart": int(new_start),
            "newLines": int(new_lines or 1),
            "lines": text.removesuffix("\n").split("\n"),
        }
        for old_start, old_lines, new_start, new_lines, text in zip(*[iter(parts)] * 5, strict=True)
    ]
    return {"originalFile": change and change.before, "structuredPatch": hunks}
