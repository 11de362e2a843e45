"""A call in a transcript and its result, as our entries."""

import base64
import io
import json
import re
import uuid
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from lsp_agent.agent.stored_rows import stored
from lsp_agent.api.files import FileEdit, TextChange
from lsp_agent.context.budget import Budget
from lsp_agent.context.items import first_line
from lsp_agent.context.window import Window
from lsp_agent.log.entries import ANSWERING, Command, Entry, Feedback, Plan, Result
from lsp_agent.session.imported.private_text import (
    WITHHELD,
    PrivateText,
    files_named,
    files_of_command,
    without_text,
)
from lsp_agent.session.imported.rows import as_blocks, get
from lsp_agent.session.past_rows import CALLED_WITH, past_row
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import read_bytes, real, shown
from lsp_agent.system.json import Json
from lsp_agent.system.prompts import prompt
from lsp_agent.tools.images import ACCEPTED
from lsp_agent.workspace.file_edits import file_edit, patch_edit

LARGEST_OUTPUT = 16 << 20
_PREVIEW = 4000  # Characters that are sent of an output that Claude Code saved to a file.
_LARGEST_IMAGE = 5 << 20  # In base64.
_VALID_ID = re.compile(r"[\w-]{1,128}", re.ASCII)
_SUBJECTS = ("command", "pattern", "url", "query", "description", "skill")
_SEARCH = re.compile(r"grep|\b(?:rg|ag|ack)\b")


@dataclass(frozen=True)
class Step:
    call: Json | None  # None for a tool that we lack: its result then says it all, as text.
    result: Result
    facts: list[Entry]


class Calls:
    """`outputs` is the only folder from which a saved output is read."""

    def __init__(
        self, tools: Container[str], outputs: Path, private: PrivateText, window: Window, budget: Budget
    ) -> None:
        self._tools = tools
        self._outputs = outputs
        self._private = private
        self._window = window
        self._budget = budget
        self._ids: set[str] = set()

    def step(self, call: Json, answer: tuple[Json, Json] | None, folder: Path) -> Step:
        row, block = answer or ({}, {"content": prompt(__file__, "no-result"), "is_error": True})
        name = "Agent" if call.get("name") == "Task" else get(str, call, "name") or "Tool"
        call_id, arguments = self._unique(get(str, call, "id")), get(dict, call, "input")
        content, is_error = as_blocks(block.get("content")), bool(block.get("is_error"))
        text = "\n\n".join(get(str, each, "text") for each in content if each.get("type") == "text")
        whole = self._saved_output(text, row)
        text, images, command = whole or text, images_in(content), get(str, arguments, "command")
        paths, original = files_named(arguments, folder), text
        printed, written = files_of_command(command, folder) if command else ([], [])
        if is_private := self._private.covers([*paths, *written]):
            arguments, text, images = without_text(arguments), WITHHELD, []
            command = command and WITHHELD
        elif self._private.covers(printed):
            text, images = WITHHELD, []
        elif name == "Grep" or _SEARCH.search(command):
            text = self._private.without_matches(text, folder)
        subjects = [*(get(str, arguments, key) for key in _SUBJECTS), *(shown(p, folder) for p in paths), ""]
        title = first_line(f"{name} {next(filter(None, subjects), '')}", 120)
        facts = _users_part(name, title, call_id, row, original, is_error)
        said = [each.text for each in facts if isinstance(each, Feedback) and each.text not in text]
        text += "".join(f"\n\nThe user said: {words}" for words in said)
        is_lasting, is_ours = bool(facts), name in self._tools
        was_refused = row.get("toolDenialKind") and not row.get("toolCallEnded")
        if name == "Bash" and command and not was_refused:
            facts.append(Command(command, call_id))
        if not is_ours:
            text = f"{CALLED_WITH}{json.dumps(arguments, ensure_ascii=False)}\n\n{text}"
        result = Result(
            text,
            call_id,
            name,
            title,
            is_error,
            cap=_PREVIEW if whole and len(text) > _PREVIEW else self.cap(text),
            images=images,
            paths=[str(path) for path in paths],
            lasting=is_lasting,
            as_text=not is_ours,
        )
        if paths and not is_error and not is_private and (edit := _edit_in(row, paths[0])):
            shown_call, end = past_row(result, arguments, folder, edits=[edit])
            result = replace(result, row=stored(shown_call, end, title))
        sent = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        return Step(sent if is_ours else None, result, facts)

    def cap(self, text: str) -> int:
        return self._window.cap(text, self._budget.result_tokens, self._budget.result_bytes)

    def _unique(self, call_id: str) -> str:
        if call_id in self._ids or not _VALID_ID.fullmatch(call_id):
            call_id = f"toolu_{uuid.uuid4().hex}"
        self._ids.add(call_id)
        return call_id

    def _saved_output(self, text: str, row: Json) -> str:
        if not text.startswith("<persisted-output>"):
            return ""
        written = get(str, row, "toolUseResult", "persistedOutputPath")
        written = written or text.partition("saved to: ")[2].partition("\n")[0]
        with suppress(UserError, OSError, ValueError):
            # By its name alone, since the folder may have been moved.
            path = real(self._outputs / Path(written).name)
            if path.parent == self._outputs:
                return read_bytes(path, LARGEST_OUTPUT).decode(errors="replace")
        return ""


def _edit_in(row: Json, path: Path) -> FileEdit | None:
    """What a call wrote, if the transcript says."""
    details = get(dict, row, "toolUseResult")
    if details.get("type") == "create":
        return file_edit(TextChange(path, None, get(str, details, "content")))
    hunks = [
        (get(int, hunk, "oldStart"), get(int, hunk, "newStart"), [*map(str, get(list, hunk, "lines"))])
        for hunk in get(list, details, "structuredPatch")
    ]
    return patch_edit(path, hunks) if hunks else None


def _users_part(name: str, title: str, call_id: str, row: Json, text: str, is_error: bool) -> list[Entry]:
    """What the user said on a denial, answered to a question, or approved as the plan."""
    details = get(dict, row, "toolUseResult")
    words = get(str, row, "userFeedback")
    if not words and is_error and text.startswith("The user doesn't want to"):  # Before that field existed.
        words = text.partition("the user said:\n")[2].partition("\n\n<system-reminder>")[0]
    if words.strip():
        return [Feedback(words, f"{'denying' if is_error else 'allowing'}: {title}", call_id)]
    if name == "AskUserQuestion":
        answers = {**get(dict, details, "answers"), "your questions": details.get("response")}
        return [
            Feedback(answer, f"{ANSWERING}{question}", call_id)
            for question, answer in answers.items()
            if get(str, answer).strip()
        ]
    if name == "ExitPlanMode" and not is_error and (plan := get(str, details, "plan")):
        return [Plan(plan)]
    return []


def images_in(blocks: Sequence[Json]) -> list[Json]:
    """Those that the service would take. Only headers are read: a transcript may hold hundreds."""
    images = []
    for data in (get(str, block, "source", "data") for block in blocks if block.get("type") == "image"):
        from PIL import Image

        with suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            image = Image.open(io.BytesIO(base64.b64decode(data)), formats=list(ACCEPTED))
            if len(data) <= _LARGEST_IMAGE and image.format in ACCEPTED:
                source = {"type": "base64", "media_type": f"image/{image.format.lower()}", "data": data}
                images.append({"type": "image", "source": source})
    return images
