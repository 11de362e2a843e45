"""Runs the user's hooks for a thread, with the input that they expect."""

import json
from contextlib import nullcontext
from pathlib import Path

from lsp_agent.agent.events import Notice
from lsp_agent.agent.thread import Thread
from lsp_agent.conversation.store import Store
from lsp_agent.extensions.hooks import HookResult
from lsp_agent.system.files import write_atomic


def transcript_path(store: Store, conversation: str) -> Path:
    return store.folder / "transcripts" / f"{conversation}.jsonl"


async def run_hook(
    thread: Thread, event: str, match: str = "", *, after_changes: bool = False, **fields: object
) -> HookResult:
    """What a hook does to files `after_changes`, as a formatter does, counts as part of those changes."""
    project, conversation = thread.project, thread.conversation
    if not project.hooks.has(event, match):
        return HookResult()
    transcript = transcript_path(project.store, conversation.log.id)
    if not thread.role.parent:
        lines = (json.dumps({"type": m["role"], "message": m}) + "\n" for m in thread.window.messages())
        write_atomic(transcript, "".join(lines).encode(), private=True)
    payload = {
        "session_id": conversation.log.id,
        "transcript_path": str(transcript),
        "permission_mode": conversation.mode,
        **fields,
    }
    async with project.checkpoints.watching(thread.changed_by_tool) if after_changes else nullcontext():
        result = await project.hooks.run(event, payload, match)
    if after_changes:
        await project.workspace.refresh()
    for message in result.messages:
        thread.emit(Notice(message, "warning", "hook"))
    if result.stop and event != "UserPromptSubmit":
        conversation.turn.stopped = result.stop
    return result
