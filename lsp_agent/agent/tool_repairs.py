"""Keeps an MCP tool that the service refuses from failing every request, also once the list is frozen."""

from dataclasses import replace

from lsp_agent.agent.server_notes import warn_about_servers
from lsp_agent.agent.state import AgentState
from lsp_agent.log.entries import Frame
from lsp_agent.model import schemas
from lsp_agent.model.types import BadTool
from lsp_agent.system.json import Json


class ToolRepairs:
    def __init__(self, state: AgentState) -> None:
        self._state = state
        self._checked: Frame | None = None

    def before_request(self) -> None:
        warn_about_servers(self._state)  # Of those that have connected during the turn.
        if (frame := self._state.window.frame) is not self._checked:
            self._replace([schemas.valid(tool) if _is_mcp(tool) else tool for tool in frame.tools])
            self._checked = self._state.window.frame

    def after_refusal(self, refusal: BadTool) -> bool:
        """Its schema is only described; refused again, it is left out. False if neither helps."""
        tools: list[Json | None] = []
        for at, tool in enumerate(self._state.window.frame.tools):
            if not (_is_mcp(tool) and refusal.index in (None, at)):
                tools.append(tool)
            else:
                tools.append(
                    None if tool["input_schema"] == schemas.ANY_ARGUMENTS else schemas.described(tool)
                )
        return self._replace(tools)

    def _replace(self, tools: list[Json | None]) -> bool:
        state, frame = self._state, self._state.window.frame
        changed = [(old, new) for old, new in zip(frame.tools, tools, strict=True) if old is not new]
        for old, new in changed:
            what = "Its schema was repaired" if new else "It is left out of this conversation's tool list"
            state.session.warn_once(
                f"The model service rejected the definition of the MCP tool {old['name']}. {what}.", "mcp"
            )
        if changed:
            state.replace_frame(replace(frame, tools=list(filter(None, tools))))
        return bool(changed)


def _is_mcp(tool: Json) -> bool:
    return str(tool["name"]).startswith("mcp__")
