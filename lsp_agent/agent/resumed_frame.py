"""A resumed conversation takes the system prompt that this run's flags give, and only this run's schema."""

from dataclasses import replace

from lsp_agent.agent.state import AgentState
from lsp_agent.tools.structured_output import StructuredOutput


def follow_flags(state: AgentState) -> None:
    frame, name = state.window.frame, StructuredOutput.name
    wanted = frame if state.options.system is None else replace(frame, system=state.system)
    specs = state.specs([name] if name in state.tools else [])
    if specs != [tool for tool in frame.tools if tool["name"] == name]:
        wanted = replace(wanted, tools=[*(tool for tool in frame.tools if tool["name"] != name), *specs])
    if wanted != frame:
        state.replace_frame(wanted)
