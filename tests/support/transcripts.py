"""Builds transcripts in the shape that Claude Code writes."""

import json
import os
import uuid
from pathlib import Path

from lsp_agent.instructions.memory_folder import slug
from lsp_agent.system.folders import claude_folder


class Transcript:
    """Each row's parent is `leaf`, which a test may set to fork the chain."""

    def __init__(self, folder):
        self.id = str(uuid.uuid4())
        self.folder = folder
        self.path = claude_folder() / "projects" / slug(str(folder)) / f"{self.id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.leaf = None
        self.line({"type": "queue-operation", "operation": "enqueue", "content": "bookkeeping"})

    def line(self, row):
        with self.path.open("ab") as file:
            file.write(row if isinstance(row, bytes) else json.dumps(row).encode() + b"\n")
        return self

    def row(self, type, **fields):
        row = {"type": type, "uuid": str(uuid.uuid4()), "parentUuid": self.leaf, "isSidechain": False}
        row |= {"cwd": str(self.folder), "sessionId": self.id, "timestamp": "2026-08-01T10:00:00.000Z"}
        row |= fields
        self.leaf = row["uuid"]
        return self.line(row)

    def user(self, content, **fields):
        return self.row("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, *blocks, id=None, model="claude-opus-5-6"):
        """A row for each block."""
        message = {"id": id or f"msg_{uuid.uuid4().hex}", "role": "assistant", "model": model}
        message["usage"] = {"input_tokens": 10, "output_tokens": 10}
        for block in blocks:
            content = [{"type": "text", "text": block} if isinstance(block, str) else block]
            self.row("assistant", message=message | {"content": content})
        return self

    def turn(self, prompt, answer="Noted."):
        return self.user(prompt).assistant(answer)

    def result(self, call, content, is_error=False, **fields):
        block = {"type": "tool_result", "tool_use_id": call["id"], "content": content, "is_error": is_error}
        return self.user([block], **fields)

    def step(self, call, content, **fields):
        return self.assistant(call).result(call, content, **fields)

    def parallel(self, *pairs):
        """Each result's parent is its own call."""
        id, rows = f"msg_{uuid.uuid4().hex}", []
        for call, _ in pairs:
            rows.append(self.assistant(call, id=id).leaf)
        for self.leaf, (call, content) in reversed(list(zip(rows, pairs, strict=True))):
            self.result(call, content)
        return self

    def attachment(self, type, **fields):
        return self.row("attachment", attachment={"type": type, **fields})

    def command(self, name, arguments="", body=None):
        self.user(f"<command-name>/{name}</command-name>\n<command-args>{arguments}</command-args>")
        if body:
            return self.user([{"type": "text", "text": body}], isMeta=True)
        return self.user("<local-command-stdout>Done locally</local-command-stdout>")

    def compact(self, summary, kept=(), keeps_start=False, logical_parent=None):
        boundary, written = str(uuid.uuid4()), str(uuid.uuid4())
        preserved = {"anchorUuid": boundary if keeps_start else written, "uuids": list(kept)}
        self.row(
            "system",
            uuid=boundary,
            parentUuid=None,
            logicalParentUuid=logical_parent or self.leaf,
            subtype="compact_boundary",
            compactMetadata={"trigger": "manual", **({"preservedMessages": preserved} if kept else {})},
        )
        return self.user(summary, uuid=written, isCompactSummary=True)

    def title(self, name):
        return self.line({"type": "custom-title", "customTitle": name, "sessionId": self.id})

    def dated(self, time):
        os.utime(self.path, (time, time))
        return self

    def saved_output(self, name, text):
        path = Path(self.path.with_suffix(""), "tool-results", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path


def use(name, /, **input):
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex[:20]}", "name": name, "input": input}
