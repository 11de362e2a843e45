"""What a run prints on standard output, in Claude Code's three formats."""

import json

from lsp_agent.agent import events
from lsp_agent.agent.current import Current
from lsp_agent.agent.events import Event, TurnEnd
from lsp_agent.agent.turn import Turn
from lsp_agent.headless.terminal import say, show_markdown
from lsp_agent.system.json import Json

_SUBTYPES = {"done": "success", "max_turns": "error_max_turns", "max_budget": "error_max_budget_usd"}


class Printer:
    def __init__(self, current: Current, output_format: str) -> None:
        self._current = current
        self._format = output_format
        self._introduced = ""

    def event(self, event: Event) -> None:
        if self._format != "stream-json":
            return
        if isinstance(event, events.Message):
            self._line(
                {"type": event.message["role"], "message": event.message, "parent_tool_use_id": event.parent}
            )
        elif isinstance(event, events.Compacted):
            metadata = {"trigger": event.trigger, "pre_tokens": event.before}
            self._line({"type": "system", "subtype": "compact_boundary", "compact_metadata": metadata})

    def result(self, end: TurnEnd, turn: Turn, seconds: float) -> None:
        if self._format == "text":
            if end.outcome == "done":
                show_markdown(end.text)
            for denial in turn.denials:
                say(f"lsp-agent: refused {denial['tool_name']} {json.dumps(denial['tool_input'])[:200]}")
            return
        spends = turn.spends
        self._line(
            {
                "type": "result",
                "subtype": _SUBTYPES.get(end.outcome, "error_during_execution"),
                "is_error": end.outcome != "done",
                "result": end.text or ("Cancelled." if end.outcome == "cancelled" else ""),
                "num_turns": turn.steps,
                "duration_ms": round(seconds * 1000),
                "total_cost_usd": sum(spend.cost for spend in spends),
                "usage": {
                    "input_tokens": sum(spend.input for spend in spends),
                    "output_tokens": sum(spend.output for spend in spends),
                    "cache_read_input_tokens": sum(spend.cache_read for spend in spends),
                    "cache_creation_input_tokens": sum(spend.cache_write for spend in spends),
                },
                "permission_denials": turn.denials,
            }
        )

    def _line(self, line: Json) -> None:
        current = self._current
        session = current.log.id
        # As late as it can be, when the tool list is settled.
        if self._format == "stream-json" and self._introduced != session:
            self._introduced = session
            self._line(
                {
                    "type": "system",
                    "subtype": "init",
                    "cwd": str(current.project.root),
                    "model": current.conversation.model,
                    "tools": [tool["name"] for tool in current.thread.window.frame.tools],
                    "permissionMode": current.conversation.mode,
                }
            )
        print(json.dumps({**line, "session_id": session}), flush=True)
