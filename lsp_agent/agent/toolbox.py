"""The tools that a thread may have."""

import json
from dataclasses import asdict
from functools import partial

from lsp_agent.agent.events import Notice, Offer
from lsp_agent.agent.skills import load_for_model
from lsp_agent.agent.thread import Thread
from lsp_agent.conversation.entries import Frame, Remembered
from lsp_agent.instructions.memory import MemoryChange
from lsp_agent.tools.base import Tool
from lsp_agent.tools.bash import Bash
from lsp_agent.tools.bash_output import BashOutput
from lsp_agent.tools.delete import Delete
from lsp_agent.tools.edit import Edit
from lsp_agent.tools.glob import Glob
from lsp_agent.tools.grep import Grep
from lsp_agent.tools.mcp_call import McpCall
from lsp_agent.tools.mcp_direct import McpDirect
from lsp_agent.tools.mcp_search import McpSearch
from lsp_agent.tools.memory import MemoryTool
from lsp_agent.tools.move import Move
from lsp_agent.tools.navigate import Navigate
from lsp_agent.tools.read import Read
from lsp_agent.tools.recall import Recall
from lsp_agent.tools.skill import SkillTool
from lsp_agent.tools.web_fetch import WebFetch
from lsp_agent.tools.write import Write

_MCP_SHARE = 0.02  # Of the window. A server whose tools do not fit in this is reached through McpSearch.


def common_tools(thread: Thread) -> list[Tool]:
    """Those that a subagent may have too."""
    project, languages = thread.project, thread.project.workspace.languages
    return [
        Read(),
        Write(),
        Edit(),
        Glob(),
        Grep(),
        Move(),
        Delete(),
        Bash(project.shell),
        BashOutput(project.shell),
        *([Navigate()] if languages and languages.can_navigate else []),
        Recall(thread.log, thread.result_cap),
        SkillTool(partial(load_for_model, thread)),
        WebFetch(),
    ]


def mcp_tools(thread: Thread) -> list[Tool]:
    """The two fixed tools, and whole servers as long as they fit. A frozen list keeps what it has."""
    project = thread.project
    tools: list[Tool] = [McpSearch(project.mcp), McpCall(project.mcp)]
    room = thread.budget.share(_MCP_SHARE)
    for state in sorted(project.mcp.states(), key=lambda state: len(state.tools)):
        direct = [McpDirect(project.mcp, tool) for tool in state.tools]
        cost = mcp_cost(thread, direct)
        if cost <= room or thread.log.all(Frame):
            room -= cost
            tools += direct
    return tools


def mcp_cost(thread: Thread, tools: list[McpDirect]) -> int:
    return sum(
        thread.project.tokens(json.dumps([tool.name, tool.description, tool.schema])) for tool in tools
    )


def memory_tool(thread: Thread) -> Tool:
    def announce(change: MemoryChange) -> None:
        (record,) = thread.log.append(Remembered(asdict(change)))
        thread.emit(
            Notice(change.summary, topic="memory", offers=[Offer("Undo", f"/undo memory {record.id}")])
        )
        if change.warning:
            thread.emit(Notice(change.warning, "warning", "memory"))

    return MemoryTool(thread.project.memory, announce)
