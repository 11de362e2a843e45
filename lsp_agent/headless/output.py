"""What a run prints on standard output, in Claude Code's three formats."""

import json

from lsp_agent.api import events
from lsp_agent.api.events import Event, TurnEnd
from lsp_agent.headless.terminal import say, show_markdown
from lsp_agent.session.session import Session
from lsp_agent.system.json import Json

_SUBTYPES = {"done": "success", "max_turns": "error_max_turns", "max_budget": "error_max_budget_usd"}


class Printer:
    def __init__(self, output_format: str) -> None:
        self._spends: list[events.Spent] = []
        self._denials: list[Json] = []
        self._format = output_format
        self._introduced = ""

    def event(self, session: Session, event: Event) -> None:
        if isinstance(event, events.Spent):
            self._spends.append(event)
        elif isinstance(event, events.CallDenied):
            self._denials.append(event.call)
        if self._format != "stream-json":
            return
        if isinstance(event, events.ApiMessage):
            self._line(
                session,
                {"type": event.message["role"], "message": event.message, "parent_tool_use_id": event.parent},
            )
        elif isinstance(event, events.Compacted):
            metadata = {"trigger": event.trigger, "pre_tokens": event.before}
            self._line(
                session, {"type": "system", "subtype": "compact_boundary", "compact_metadata": metadata}
            )

    def result(self, session: Session, end: TurnEnd, seconds: float) -> None:
        spends, denials, self._spends, self._denials = self._spends, self._denials, [], []
        text = "\n\n".join(filter(None, [end.text, *(check.sentence for check in end.broken)]))
        if self._format == "text":
            if end.outcome == "done":
                show_markdown(text)
            for denial in denials:
                say(f"lsp-agent: refused {denial['tool_name']} {json.dumps(denial['tool_input'])[:200]}")
            return
        self._line(
            session,
            {
                "type": "result",
                "subtype": _SUBTYPES.get(end.outcome, "error_during_execution"),
                "is_error": end.outcome != "done",
                "result": text or ("Cancelled." if end.outcome == "cancelled" else ""),
                "num_turns": sum(spend.step for spend in spends),
                "duration_ms": round(seconds * 1000),
                "total_cost_usd": sum(spend.cost for spend in spends),
                "usage": {
                    "input_tokens": sum(spend.input for spend in spends),
                    "output_tokens": sum(spend.output for spend in spends),
                    "cache_read_input_tokens": sum(spend.cache_read for spend in spends),
                    "cache_creation_input_tokens": sum(spend.cache_write for spend in spends),
                },
                "permission_denials": denials,
                **({"broken_checks": [vars(check) for check in end.broken]} if end.broken else {}),
            },
        )

    def _line(self, session: Session, line: Json) -> None:
        # As late as it can be, when the tool list is settled.
        if self._format == "stream-json" and self._introduced != session.id:
            self._introduced = session.id
            self._line(
                session,
                {
                    "type": "system",
                    "subtype": "init",
                    "cwd": str(session.cwd),
                    "model": session.model,
                    "tools": session.tool_names,
                    "permissionMode": session.mode,
                },
            )
        print(json.dumps({**line, "session_id": session.id}), flush=True)
