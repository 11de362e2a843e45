"""The input that hooks expect, beside the fields of their own event."""

from pathlib import Path

from lsp_agent.agent.state import AgentState
from lsp_agent.log.entries import Reply
from lsp_agent.log.log import Log
from lsp_agent.settings.hooks import STOP_EVENTS
from lsp_agent.system.json import Json


def common_input(state: AgentState, event: str) -> Json:
    main, definition = state.choices.log, state.role.definition
    transcript = state.checkout.project.transcript_path(main.id)
    prompt_id, effort = state.environment.hooks.prompt_id, state.effort
    fields = {
        "session_id": main.id,
        "transcript_path": _written(state, main, transcript),
        "cwd": str(state.root),
        **({"prompt_id": prompt_id} if prompt_id else {}),
        "permission_mode": state.mode,
        **({"effort": {"level": effort}} if effort else {}),
        "model": state.model,
        "context_window": {"context_window_size": state.budget.window},
        **({"agent_type": definition.name} if definition else {}),
        **({"agent_id": state.log.id} if state.is_subagent else {}),
    }
    if event == "SubagentStop":
        own = state.checkout.project.hook_folder(main.id) / f"agent-{state.log.id}.jsonl"
        fields["agent_transcript_path"] = _written(state, state.log, own)
    return fields | (_at_stop(state) if event in STOP_EVENTS else {})


def _at_stop(state: AgentState) -> Json:
    replies = (item.entry for item in reversed(state.window.items) if isinstance(item.entry, Reply))
    jobs = [(job.id, job.command[:1000]) for job in state.environment.shell.jobs() if job.running]
    tasks = [{"id": id, "type": "shell", "description": text, "command": text} for id, text in jobs]
    subagents = (run for run in state.environment.background.running() if run.log is not state.log)
    tasks += [{"id": run.id, "type": "subagent", "description": run.title} for run in subagents]
    return {
        "last_assistant_message": next((reply.said for reply in replies), ""),
        "background_tasks": [task | {"status": "running"} for task in tasks],
        "session_crons": [],
    }


def _written(state: AgentState, log: Log, path: Path) -> str:
    from lsp_agent.extensions.hooks.transcript import Transcript

    transcripts = state.environment.hooks.transcripts
    return str(transcripts.setdefault(log.id, Transcript(log, path, state.root)).updated())
